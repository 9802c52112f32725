"""Python source as text: parsing it, and its indentation."""

import ast
import re
import textwrap

from runstone.engine.judging.python_syntax import parsing_alone
from runstone.sandbox.python.profile import MAX_SOURCE_BYTES

_FIRST_CODE_LINE = re.compile(r"^([ \t]*+)[^\s#]", re.MULTILINE)
_TOP_LEVEL_LINE = re.compile(r"(?![\s#)\]}]|$|(?:else|elif|except|finally)\b)")
_MOST_CUTS = 4


def parsed(source: str) -> ast.Module | None:
    found = _module_or_faulty_line(source)
    return found if isinstance(found, ast.Module) else None


def valid_start(source: str) -> tuple[str, ast.Module] | None:
    """The top-level statements before the first that is broken. No statement is ever cut short."""
    for _ in range(_MOST_CUTS):
        found = _module_or_faulty_line(source)
        if isinstance(found, ast.Module):
            return source, found
        lines = source.split("\n")
        cut = min(found, len(lines)) - 1
        while cut > 0 and (not _TOP_LEVEL_LINE.match(lines[cut]) or lines[cut - 1].startswith("@")):
            cut -= 1
        if cut <= 0:
            break
        source = "\n".join(lines[:cut]) + "\n"
    return None


def does_something(module: ast.Module) -> bool:
    """`Sorry`, `42` and `Answer: no` all parse, and none of them does anything."""
    return not all(map(_could_be_prose, module.body))


def indentation(code: str) -> str:
    first = _FIRST_CODE_LINE.search(code)
    return first[1] if first else ""


def dedented(code: str) -> str:
    return textwrap.dedent(code).lstrip(" \t") if indentation(code) else code


def _module_or_faulty_line(source: str) -> ast.Module | int:
    if len(source) > MAX_SOURCE_BYTES + 100:
        return 0
    try:
        with parsing_alone():
            return ast.parse(source)
    except SyntaxError as error:
        return error.lineno or 0
    except (ValueError, MemoryError, RecursionError):
        return 0


def _could_be_prose(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    return isinstance(statement, ast.Expr) and not any(isinstance(n, ast.Call) for n in ast.walk(statement))
