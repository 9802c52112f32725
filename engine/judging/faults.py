"""Rules of validation that challenges, cases and judges share."""

import re
from collections.abc import Iterator

from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.python_syntax import parsing_alone
from runstone.sandbox.python.profile import MAX_SOURCE_BYTES

MAX_LABEL_CHARACTERS = 200

_CONTROL = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def label_faults(name: str, label: str) -> Iterator[str]:
    if not label.strip():
        yield f"{name} is missing"
    elif len(label) > MAX_LABEL_CHARACTERS:
        yield f"{name} is over the limit of {MAX_LABEL_CHARACTERS} characters"
    elif not label.isprintable() and re.search(_CONTROL, label):
        yield f"{name} {quoted(label)} holds a control character"


def python_faults(name: str, source: str) -> Iterator[str]:
    import ast

    if not source.strip():
        yield f"{name} is missing"
    # A syntax tree takes a hundred times the memory of its source, so a very long one is taken on trust.
    elif len(source) <= MAX_SOURCE_BYTES:
        try:
            with parsing_alone():
                ast.parse(source)
        except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
            cause = str(error).replace("<unknown>, ", "") or "it is nested too deeply"
            yield f"{name} is not valid Python: {cause}"
