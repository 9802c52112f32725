"""Finding the program in a reply."""

import ast
import re
import textwrap
import warnings

from runstone.engine.judging.reading.fences import PYTHON_TAGS, Block, fenced_blocks
from runstone.sandbox.python.profile import MAX_SOURCE_BYTES

_FIRST_CODE_LINE = re.compile(r"^([ \t]*+)[^\s#]", re.MULTILINE)
_FUTURE_IMPORT = re.compile(r"^from __future__ import [\w, ]++(?:#.*)?$", re.MULTILINE)


def find_program(text: str, *, may_be_a_body: bool) -> tuple[str, str] | tuple[None, None]:
    """The last Python block, else the last untagged block, else the whole reply if it is a program."""
    blocks = fenced_blocks(text)
    aligned = _indented_if_a_body if may_be_a_body else _dedented
    if not blocks or _may_be_in_a_string(text, blocks[0]):
        program = aligned(text)
        # A reply too large to run is not worth parsing: it is scored as too large.
        too_large = not blocks and len(program) > MAX_SOURCE_BYTES and not program.isspace()
        if too_large or _is_program(f"def _():\n{program}" if _is_indented(program) else program):
            return program, "whole_reply"
    rules: tuple[tuple[str, frozenset[str]], ...] = (
        ("python_block", PYTHON_TAGS),
        ("untagged_block", frozenset({""})),
    )
    for rule, languages in rules:
        for block in reversed(blocks):
            if block.language in languages and (code := block.code(text)).strip():
                return aligned(code), rule
    return None, None


def completed(prompt: str, program: str) -> str:
    """The prompt's code followed by the reply's: a body continues its last function, a `def` replaces it."""
    start = prompt if prompt.endswith("\n") else f"{prompt}\n"
    if _is_indented(program):
        return start + program
    if start.rstrip().endswith(":"):
        start += "    pass\n"
    # Python takes these only at the top of a file.
    futures = "".join(f"{line}\n" for line in _FUTURE_IMPORT.findall(program))
    return f"{futures}{start}\n{_FUTURE_IMPORT.sub('', program)}"


def parsed(source: str) -> ast.Module | None:
    if len(source) > MAX_SOURCE_BYTES + 100:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return None


def _is_program(source: str) -> bool:
    module = parsed(source)
    return module is not None and not all(map(_could_be_prose, module.body))


def _could_be_prose(statement: ast.stmt) -> bool:
    """`Sorry`, `42` and `Answer: no` all parse, and none of them does anything."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    return isinstance(statement, ast.Expr) and not any(isinstance(n, ast.Call) for n in ast.walk(statement))


def _may_be_in_a_string(text: str, block: Block) -> bool:
    return text.find('"""', 0, block.start) >= 0 or text.find("'''", 0, block.start) >= 0


def _is_indented(code: str) -> bool:
    first = _FIRST_CODE_LINE.search(code)
    return bool(first and first[1])


def _dedented(code: str) -> str:
    return textwrap.dedent(code).lstrip(" \t") if _is_indented(code) else code


def _indented_if_a_body(code: str) -> str:
    """A function's body may come with no indentation, or have lost that of its first line to a `strip`."""
    if _is_indented(code) or "return" not in code:
        return code
    module = parsed(code)
    if module is None:
        return f"    {code}" if parsed(f"def _():\n    {code}") else code
    nodes: list[ast.AST] = [module]
    for node in nodes:
        if isinstance(node, ast.Return):
            return textwrap.indent(code, "    ")
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            nodes.extend(ast.iter_child_nodes(node))
    return code
