"""Replies that continue their prompt's code, as in HumanEval."""

import ast
import re
import textwrap
from collections.abc import Iterator

from runstone.engine.judging.reading.programs.source import indentation, parsed, valid_start

_FUTURE_IMPORT = re.compile(r"^from __future__ import [\w, ]++(?:#.*)?$", re.MULTILINE)
_SIGNATURE = re.compile(r"^([ \t]*+)(?:async )?def (\w++)", re.MULTILINE)
_RETURNS = re.compile(r"\b(?:return|yield)\b")


def completed(prompt: str, program: str) -> str:
    """The prompt's code followed by the reply's: a body continues its last function, a `def` replaces it."""
    start = _with_line_end(prompt)
    depth = last_signature(prompt)[0]
    if len(indentation(program)) > len(depth):
        return start + program
    if start.rstrip().endswith(":"):
        start += f"{depth}    pass\n"
    # Python takes these only at the top of a file.
    futures = "".join(f"{line}\n" for line in _FUTURE_IMPORT.findall(program))
    return f"{futures}{start}\n{_FUTURE_IMPORT.sub('', program)}"


def last_signature(prompt: str) -> tuple[str, str]:
    """The indentation and the name of the prompt's last function. Both are empty if it has none."""
    signatures: list[tuple[str, str]] = _SIGNATURE.findall(prompt)
    return signatures[-1] if signatures else ("", "")


def as_a_body(prompt: str, code: str) -> tuple[str, str] | None:
    """The code as the rest of the prompt's last function, and whatever follows it at the top level."""
    code = code.lstrip("\n")
    signature = _SIGNATURE.search(code)
    if signature and signature[2] == last_signature(prompt)[1] and signature[1] == indentation(code):
        return None
    if not indentation(code) and not _returns_from_the_top(code):
        return None
    start = _with_line_end(prompt)
    prompt_lines = start.count("\n")
    for layout in _layouts(code, _inner_indentation(prompt)):
        if found := valid_start(start + layout):
            end = max(
                (node.end_lineno or 0 for node in found[1].body if node.lineno <= prompt_lines), default=0
            )
            if end > prompt_lines:
                lines = layout.split("\n")
                return "\n".join(lines[: end - prompt_lines]) + "\n", "\n".join(lines[end - prompt_lines :])
    return None


def _layouts(code: str, indent: str) -> Iterator[str]:
    """A body may be indented otherwise than the prompt, or not at all, and its first line unlike the rest."""
    first, _, rest = code.partition("\n")
    if indentation(code):
        yield code
    yield textwrap.indent(textwrap.dedent(code), indent)
    yield f"{indent}{first.lstrip()}\n{rest}"


def _inner_indentation(prompt: str) -> str:
    last_line, outer = prompt.rstrip().rpartition("\n")[2], last_signature(prompt)[0]
    inner = indentation(last_line) + ("    " if last_line.endswith(":") else "")
    return inner if len(inner) > len(outer) else f"{outer}    "


def _returns_from_the_top(code: str) -> bool:
    """Whether unindented code can only be a body, or is one that lost its first line's indentation."""
    if not _RETURNS.search(code):
        return False
    module = parsed(code)
    if module is None:
        return not _SIGNATURE.match(code) and valid_start(f"def _():\n    {code}") is not None
    nodes: list[ast.AST] = [module]
    for node in nodes:
        if isinstance(node, ast.Return | ast.Yield):
            return True
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            nodes.extend(ast.iter_child_nodes(node))
    return False


def _with_line_end(prompt: str) -> str:
    return prompt if prompt.endswith("\n") else f"{prompt}\n"
