"""Completing the chosen code with what it takes from the reply's other blocks."""

import ast
from collections.abc import Sequence, Set

from runstone.engine.judging.reading.programs.snippets import BUILTINS, Snippet
from runstone.engine.judging.reading.programs.statements import Statement


def with_corrections(statements: Sequence[Statement], later: Sequence[Snippet]) -> list[Statement]:
    """A later block that is introduced as a correction replaces the functions that it defines again."""
    corrected = {
        frozenset(one.binds): one
        for snippet in later
        if snippet.corrects and not (snippet.cut_off or snippet.elides)
        for one in snippet.statements
        if one.is_definition and not one.is_stub
    }
    revised = [corrected.get(frozenset(one.binds), one) if one.is_definition else one for one in statements]
    # "To try it, replace `main` with this" swaps the input for an example, and corrects nothing.
    return [
        old if old.takes_input > new.takes_input else new
        for old, new in zip(statements, revised, strict=True)
    ]


def with_helpers(
    statements: Sequence[Statement], wanted: Set[str], earlier: Sequence[Snippet], later: Sequence[Snippet]
) -> list[Statement]:
    """Adds the statements that define each missing name, from the nearest block that does, and no others."""
    nearest_first = [*(one for one in reversed(later) if one.corrects), *reversed(earlier), *later]
    nearest_first.sort(key=lambda snippet: snippet.digresses)
    providers: dict[str, list[Statement]] = {}
    for snippet in nearest_first:
        for name, provider in snippet.providers.items():
            providers.setdefault(name, provider)
    for statement in statements:
        for name in statement.binds - (set() if statement.is_definition else statement.reads):
            providers.pop(name, None)
    helpers: set[Statement] = set()
    names = [*wanted, *(name for one in statements for name in one.reads)]
    for name in names:
        for helper in set(providers.pop(name, ())) - helpers:
            helpers.add(helper)
            names += helper.reads
    if set(names) - BUILTINS - {name for one in (*statements, *helpers) for name in one.binds}:
        helpers.update(providers.get("*", ()))
    helpers.update(one for snippet in earlier if _only_sets_up(snippet) for one in snippet.statements)
    before, after = (
        [one for part in side for one in part.statements if one in helpers] for side in (earlier, later)
    )
    # A later helper comes first, in case the chosen code calls it as it loads, unless it builds on that code.
    own = {name for one in statements if one.is_definition for name in one.binds}
    last = [one for one in after if one.reads & own and not isinstance(one.node, ast.FunctionDef)]
    early = set(after) - set(last)
    joined = [*before, *(one for one in after if one in early), *statements, *last]
    return sorted(joined, key=lambda one: not one.text.startswith("from __future__"))


def _only_sets_up(snippet: Snippet) -> bool:
    """Imports, and a setting such as `sys.setrecursionlimit`, which no name would draw in."""
    settings = [one for one in snippet.statements if not one.is_import]
    return len(snippet.statements) > len(settings) > 0 and all(
        one.text.startswith("sys.set") for one in settings
    )
