"""Values as files hold them: numbers that keep their spelling, and lists or objects written into a text."""

import ast
import json
import re
from typing import Any

from runstone.engine.authoring.json_records import Number, json_or_refusal
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.python_syntax import parsing_alone

# A syntax tree takes a hundred times the memory of its source.
_MAX_LITERAL_CHARACTERS = 1_000_000
_QUOTED_AND_NEXT = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s+(?=['"]))?""")
_LIST_OF_TEXTS = re.compile(r"""\[\s*['"]""")
# Commands that JSON and Python would take for a control character and the rest of a word.
_LATEX = re.compile(
    r"\\(?:(?:frac|tfrac|text|textbf|binom|boxed|begin|bar|vec)\{"
    r"|(?:frac|forall|times|theta|tau|tan|triangle|beta|alpha|angle|approx|rho|rightarrow)(?![a-zA-Z])|right[)\]|])"
)
_LONE_BACKSLASH = re.compile(r"""\\(?!['"]|u[0-9a-fA-F]{4})""")


def as_text(value: object, column: str) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, str):
        raise InvalidInput(f"{quoted(column)} must be text, not a list or an object")
    return str(value)


def as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_json(str(name))}: {as_json(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_json, value)) + "]"
    if isinstance(value, bytes):
        raise InvalidInput("it holds a file, and a case holds only text")
    return str(value) if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def unpacked(value: Any) -> Any:
    """The list or object that a text holds, as JSON or as Python prints it. Else the value as it is."""
    if not (isinstance(value, str) and (text := value.strip()).startswith(("[", "{"))):
        return value
    if "\\\\" not in text and _LIST_OF_TEXTS.match(text) and _LATEX.search(text):
        # A list typed by hand: a program would have doubled each backslash.
        text = _LONE_BACKSLASH.sub(r"\\\\", text)
    if not isinstance(inner := json_or_refusal(text), InvalidInput):
        return inner
    if len(text) > _MAX_LITERAL_CHARACTERS:
        return value
    # NumPy prints ['a' 'b'], which Python would read as ['ab'].
    with_commas = _QUOTED_AND_NEXT.sub(lambda found: found[1] + "," * bool(found[2]), text)
    try:
        with parsing_alone():
            return _literal(ast.parse(with_commas, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return value


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Call(ast.Name("array"), [ast.List(items)]):
            return [_literal(item) for item in items]
        case ast.Dict(names, items):
            return {str(_literal(name)): _literal(item) for name, item in zip(names, items, strict=True)}
        case ast.Constant(str() | bool() | None as constant):
            return constant
        case ast.Constant(int() | float()) | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return Number(ast.unparse(node))
    raise ValueError("not a literal")
