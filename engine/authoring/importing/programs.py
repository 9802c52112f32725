"""Problems that are answered by a program, and their tests."""

import ast
import builtins
import sys
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from runstone.engine.authoring.cells import as_json, as_text, unpacked
from runstone.engine.authoring.importing.columns import Columns
from runstone.engine.authoring.importing.draft import Draft, Notes
from runstone.engine.authoring.rows import FileRow, text_in, texts_in
from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.judges import CheckJudge, TokensJudge
from runstone.engine.judging.reading.programs import names_used_by, parsed

# MBPP's code that runs before the assertions.
SET_UP_COLUMNS = ("test_imports", "test_setup_code")

_BLUEPRINT = Blueprint("python", timeout_seconds=10)
# How CodeContests marks it. Python 2 often parses too, and then divides otherwise.
_PYTHON_3 = ("3", "PYTHON3")
_CALLS = """\
import json

for arguments, expected in zip(*json.loads({tests!r})):
    result = json.loads(json.dumps({function}(*arguments)))
    # The data set wraps most results in a list of one.
    assert expected in (result, [result]), arguments
"""


def cases_of(problem: Case, row: FileRow, columns: Columns, *, shows_a_test: bool) -> list[Case]:
    """A case for each test of input and output, or one case whose check holds every assertion."""
    if starter := (text_in(row, columns.parts.get("starter")) or "").strip():
        problem = replace(
            problem, prompt=f"{problem.prompt}\n\nStart from this code:\n```python\n{starter}\n```"
        )
    if "entry_point" in columns.parts and problem.check:
        entry_point = text_in(row, columns.parts["entry_point"]) or ""
        if not entry_point.isidentifier():
            raise InvalidInput(f"entry_point {quoted(entry_point)} is not the name of a function")
        return [replace(problem, check=f"{problem.check}\n\ncheck({entry_point})\n")]
    if not columns.tests:
        return [problem]
    groups = [unpacked(row.fields.get(name) or []) for name in columns.tests]
    if isinstance(groups[0], dict) and groups[0].get("fn_name"):
        return [_with_calls(problem, groups[0], starter)]
    tests = [test for group in groups for test in _tests(group)]
    if not tests:
        raise InvalidInput("it has no tests")
    if all(isinstance(test, str) for test in tests):
        return [_with_assertions(problem, tests, row, reference_in(row, columns), shows_a_test=shows_a_test)]
    return [_with_test(problem, number, test) for number, test in enumerate(tests, 1)]


def reference_in(row: FileRow, columns: Columns) -> str | None:
    """The row's own solution, or the first of its list that is Python 3."""
    column = columns.parts.get("solution")
    value = row.fields.get(column or "")
    if column == "solutions" or isinstance(value, list):
        listed = unpacked(value)
        match listed:
            case {"language": list(languages), "solution": list(sources)}:
                pairs = zip(languages, sources, strict=False)
                programs: Any = [source for language, source in pairs if language in _PYTHON_3]
            case _:
                programs = listed.get("solution") if isinstance(listed, dict) else listed
        texts = (each for each in programs if isinstance(each, str)) if isinstance(programs, list) else ()
        return next((text for text in texts if parsed(text) and "raw_input" not in text), None)
    return value if isinstance(value, str) else None


def as_programs(draft: Draft, notes: Notes) -> None:
    draft.blueprint = _BLUEPRINT
    checked = {place for case, place in zip(draft.cases, draft.places, strict=True) if case.check}
    if 2 * len(checked) > len(set(draft.places)) or "check" in draft.columns:
        completes = "entry_point" in draft.columns
        draft.kind, draft.judge = "functions with tests", CheckJudge(completes_prompt=completes)
        return
    draft.kind, draft.judge = "programs with input and output", TokensJudge()
    draft.scoring = "task" if "tests" in draft.columns else "case"
    first_row: dict[str | None, str] = {}
    for case, place in zip(draft.cases, draft.places, strict=True):
        if "tests" in draft.columns and first_row.setdefault(case.prompt, place) != place:
            notes.add("Problems that repeat an earlier one's prompt count as one task with it", place)


def _tests(value: Any) -> Iterator[Any]:
    match value:
        case {"inputs": list(inputs), "outputs": list(outputs)} | {
            "input": list(inputs),
            "output": list(outputs),
        } if len(inputs) == len(outputs):
            # Here a list is the lines of one text.
            yield from (
                {"input": _lines(i), "output": _lines(o)} for i, o in zip(inputs, outputs, strict=True)
            )
        case list():
            yield from value
        case str() if "assert" in value:
            yield value
        case _:
            raise InvalidInput('the tests must be assertions, or a list of {"input": ..., "output": ...}')


def _lines(value: Any) -> str:
    return (
        "".join(f"{as_text(line, 'tests')}\n" for line in value)
        if isinstance(value, list)
        else as_text(value, "tests")
    )


def _with_test(problem: Case, number: int, test: Any) -> Case:
    if not isinstance(test, dict) or test.get("testtype", "stdin") != "stdin":
        raise InvalidInput(f'test {number} must be {{"input": ..., "output": ...}}, for stdin and stdout')
    output = test.get("output", test.get("expected"))
    accepted = [as_text(item, "output") for item in (output if isinstance(output, list) else [output])]
    return replace(
        problem,
        id=f"{problem.id}/{number}",
        input=_lines(test.get("input", "")),
        expected=accepted[0] if accepted else None,
        also_accepted=tuple(accepted[1:]),
    )


def _with_calls(problem: Case, tests: dict[str, Any], starter: str) -> Case:
    """APPS tests some problems by calling a function, or a method of the class Solution."""
    name, inputs, outputs = str(tests["fn_name"]), tests.get("inputs"), tests.get("outputs")
    are_paired = isinstance(inputs, list) and isinstance(outputs, list) and 0 < len(inputs) == len(outputs)
    if not (name.isidentifier() and are_paired and all(isinstance(given, list) for given in tests["inputs"])):
        raise InvalidInput(f"its calls of {quoted(name)} need a list of arguments for each output")
    function = f"Solution().{name}" if "class Solution" in starter else name
    check = _CALLS.format(function=function, tests=as_json([inputs, outputs]))
    prompt = problem.prompt if name in starter else f"{problem.prompt}\n\nName the function `{name}`."
    return replace(problem, prompt=prompt, check=check)


def _with_assertions(
    problem: Case, assertions: list[str], row: FileRow, reference: str | None, *, shows_a_test: bool
) -> Case:
    """The task's text does not name the function that the tests call, so its signature is added."""
    set_up = [line for name in SET_UP_COLUMNS for line in texts_in(row, name) if line.strip()]
    check = "\n".join([*set_up, *(assertion.strip() for assertion in assertions)]) + "\n"
    tree = parsed(check)
    if tree is None or not any(isinstance(node, ast.Assert) for node in ast.walk(tree)):
        raise InvalidInput(f"its tests are not assertions in Python: {quoted(assertions[0])}")
    defined = _signatures(reference)
    wanted = sorted(names_used_by(check), key=lambda name: (check.find(name), name))
    calls = {
        node.func.id: node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    }
    modules = [
        name
        for name in wanted
        if name in sys.stdlib_module_names and name not in calls and name not in defined
    ]
    needed = [
        defined.get(name)
        or f"def {name}({', '.join(f'arg{n}' for n in range(1, len(calls[name].args) + 1))}):"
        for name in wanted
        if name in defined or (name in calls and not hasattr(builtins, name))
    ]
    asked = [problem.prompt or ""]
    if needed:
        asked.append("Define:\n```python\n" + "\n".join(f"{line} ..." for line in needed) + "\n```")
    if shows_a_test:
        asked.append(f"For example:\n```python\n{assertions[0].strip()}\n```")
    return replace(
        problem, prompt="\n\n".join(asked), check="".join(f"import {name}\n" for name in modules) + check
    )


def _signatures(source: str | None) -> dict[str, str]:
    module = parsed(source or "")
    signatures = {}
    for node in module.body if module else ():
        if isinstance(node, ast.FunctionDef):
            signatures[node.name] = _signature(node)
        elif isinstance(node, ast.ClassDef):
            makers = [
                each for each in node.body if isinstance(each, ast.FunctionDef) and each.name == "__init__"
            ]
            signatures[node.name] = "\n    ".join([f"class {node.name}:", *map(_signature, makers)])
    return signatures


def _signature(function: ast.FunctionDef) -> str:
    return f"def {function.name}({ast.unparse(function.args)}):"
