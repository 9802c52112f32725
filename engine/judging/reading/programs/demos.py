"""Telling a module's solution from the examples and tests that follow it in the same block."""

import ast
import sys
from collections.abc import Sequence, Set

from runstone.engine.judging.reading.programs.statements import Statement, definitions_in, reached

# Each statement is followed through the definitions. A block where that could take more steps stays whole.
MAX_STEPS = 500_000


def without_demo(statements: Sequence[Statement], wanted: Set[str]) -> list[Statement]:
    """Drops what the wanted names do not depend on and that calls them, asks for input or runs tests.

    Everything else stays, such as `sys.setrecursionlimit(...)` and a loop that fills a table.
    """
    definitions = definitions_in(statements)
    actions = [one for one in statements if not (one.is_definition or one.is_import or one.is_main_guard)]
    if len(actions) * sum(1 + len(one.reads) for one in definitions.values()) > MAX_STEPS:
        return list(statements)
    solution = wanted & definitions.keys()
    demos = {one for one in actions if _demonstrates(one, definitions, solution)}
    needed = _needed(statements, demos, wanted)
    read = set[str]().union(*(one.reads for one in statements))
    kept: list[Statement] = []
    bound, gone = set[str](), set[str]()
    for one in statements:
        is_demo = one in demos or one.reads & gone or (one.binds & read and _imports_a_package(one))
        if is_demo and one not in needed and not one.is_main_guard:
            gone |= one.binds - bound
        else:
            kept.append(one)
            bound |= one.binds
            gone -= one.binds
    return kept


def _demonstrates(statement: Statement, definitions: dict[str, Statement], solution: Set[str]) -> bool:
    called = reached(statement.calls, definitions)
    if statement.tests or any(one.takes_input or one.calls & solution for one in (statement, *called)):
        return True
    # `run_tests(solve)` hands the solution on, but so does `register(solve)`.
    return bool(statement.reads & solution) and any(one.tests or one.prints for one in (statement, *called))


def _needed(statements: Sequence[Statement], demos: Set[Statement], wanted: Set[str]) -> set[Statement]:
    definitions = definitions_in(statements)
    fixed = {name for one in statements if one.is_definition or one.is_import for name in one.binds}
    providers: dict[str, list[Statement]] = {}
    for one in statements:
        if one.is_definition or one.is_import:
            provided = one.binds
        elif one in demos:
            # A table may be built by calling the solution. But `gcd = gcd(12, 18)` only spoils the function.
            provided = (one.binds | one.changes) - fixed
        else:
            provided = one.binds.union(
                one.changes, *(part.changes for part in reached(one.calls, definitions))
            )
        for name in () if one.is_main_guard else provided:
            providers.setdefault(name, []).append(one)
    needed: set[Statement] = set()
    names = list(wanted)
    for name in names:
        for one in set(providers.pop(name, ())) - needed:
            needed.add(one)
            names += one.reads
    return needed


def _imports_a_package(statement: Statement) -> bool:
    """Such as `pytest`, which the sandbox may well lack."""
    match statement.node:
        case ast.ImportFrom(module=str(module)) | ast.Import(names=[ast.alias(name=module), *_]):
            return module.partition(".")[0] not in sys.stdlib_module_names
    return False
