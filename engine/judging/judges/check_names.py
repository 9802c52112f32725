"""Which of a check's names are the prompt's, and which are the program's although Python has them too."""

import ast
import builtins
import re
import sys

from runstone.engine.judging.reading.programs import parsed
from runstone.sandbox.python.profile import Apart

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_SIGNATURE = re.compile(r"^[ \t]*(?:async )?def (\w+)\(", re.MULTILINE)
_LAST_INDENT = re.compile(r"^[ \t]*", re.MULTILINE)
_BUILTINS = frozenset(vars(builtins))


def names_apart(check: str, prompt: str, *, is_code: bool) -> Apart:
    """Never looks at the program, which would then choose what the check trusts."""
    module = _parsed_prompt(prompt) if is_code else None
    if module is None:
        return Apart(asked_for=(*_SIGNATURE.findall(prompt), *_subject(check, prompt, [])))
    definitions = [statement for statement in module.body if isinstance(statement, _Definition)]
    asked = [definition.name for definition in definitions if _is_unfinished(definition)]
    if not asked and definitions and definitions[-1].end_lineno == prompt.rstrip().count("\n") + 1:
        # The reply continues it.
        asked = [definitions[-1].name]
    if not any(name in check and re.search(rf"\b{name}\b", check) for name in asked):
        asked += _subject(check, prompt, [definition.name for definition in definitions])
    module.body = [s for s in module.body if not (isinstance(s, _Definition) and s.name in asked)]
    classes = tuple(statement.name for statement in module.body if isinstance(statement, ast.ClassDef))
    lines = prompt.split("\n")
    kept: list[int] = []
    for statement in module.body:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        kept += range(first - 1, statement.end_lineno or first)
    helpers = "\n".join(lines[number] for number in dict.fromkeys(kept) if number < len(lines))
    return Apart(helpers.encode(), classes, tuple(asked))


def _parsed_prompt(prompt: str) -> ast.Module | None:
    if module := parsed(prompt):
        return module
    # It may end with a bare signature.
    code = prompt.rstrip()
    return parsed(f"{code}\n{_LAST_INDENT.findall(code)[-1]}    pass")


def _is_unfinished(definition: ast.stmt) -> bool:
    if isinstance(definition, ast.ClassDef):
        return any(map(_is_unfinished, definition.body))
    if not isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    return all(
        isinstance(statement, ast.Pass | ast.Import | ast.ImportFrom)
        or (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        or (isinstance(statement, ast.Raise) and "NotImplemented" in ast.dump(statement))
        for statement in definition.body
    )


def _subject(check: str, prompt: str, helpers: list[str]) -> list[str]:
    """What a check tests, if each of its names is a builtin, a module or a helper, as MBPP's `sum` is."""
    module = parsed(check)
    if module is None:
        return []
    nodes = list(ast.walk(module))
    free = {node.id for node in nodes if isinstance(node, ast.Name)} - {_bound_by(node) for node in nodes}
    if free.difference(_BUILTINS, helpers, sys.stdlib_module_names) or _imports_the_program(nodes):
        return []
    if used := [name for name in helpers if name in free]:
        return used[-1:]
    # The walk goes from the outside in, so in `abs(sum(1, 2) - 3)` the last call is the tested one.
    tests = [node for node in nodes if isinstance(node, ast.Assert) or _is_assert_method(node)]
    called = [_callee(node) for test in tests[:1] or [module] for node in ast.walk(test)]
    candidates = [name for name in called if name in free]
    named = [
        name for name in candidates if re.search(rf"`{name}\b|\b{name}\(|(named|called) {name}\b", prompt)
    ]
    return (named or candidates)[-1:]


def _bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return node.arg if isinstance(node, ast.arg) else getattr(node, "name", None)


def _imports_the_program(nodes: list[ast.AST]) -> bool:
    return any(
        (isinstance(node, ast.alias) and node.name == "main")
        or (isinstance(node, ast.ImportFrom) and node.module in ("main", "__main__"))
        or _callee(node) in ("globals", "locals", "vars", "eval", "exec", "open")
        for node in nodes
    )


def _is_assert_method(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "").startswith("assert")


def _callee(node: ast.AST) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""
