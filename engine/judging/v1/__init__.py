"""Evaluator 1, frozen: episodes that recorded it run and replay under exactly these rules.

Never edit a rule here, even a wrong one. This package imports only stored shapes and the types of the
interface, which gain fields but never change their meaning.
"""

JUDGE_TYPES = frozenset({"exact", "tokens", "numeric", "contains", "regex", "check", "checker", "rubric"})
