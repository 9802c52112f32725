"""The tool calls that a case accepts, and how a reply's calls differ from them.

A case's `expected` is a JSON list of calls, each with a `name` and `arguments`. At any depth a value may be
`{"$one_of": [...]}`, and `"$optional": true` beside that lets its argument or key be left out.
"""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from runstone.engine.domain.generation import ToolCall
from runstone.engine.judging.candidate import quoted, shortened
from runstone.engine.wording import counted

ONE_OF, OPTIONAL = "$one_of", "$optional"
MAX_CALLS = 100
MAX_DEPTH = 50

# Separators say nothing, but a number keeps its sign and its decimal point.
_SEPARATOR = re.compile(r"((?:^|(?<=[,(\[=]))-(?=\d)|(?<=\d)\.(?=\d))|[,./_*^-]")


class ExpectedCall(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any] = {}


def expected_calls(text: str) -> list[ExpectedCall]:
    """Raises ValueError, which says what is wrong."""
    try:
        found = msgspec.json.decode(text, type=list[ExpectedCall] | ExpectedCall)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(shortened(str(error))) from None
    calls: list[ExpectedCall] = found if isinstance(found, list) else [found]
    if len(calls) > MAX_CALLS:
        raise ValueError(f"it has over {MAX_CALLS} calls")
    for call in calls:
        _check(list(call.arguments.values()), MAX_DEPTH)
    return calls


def first_accepted(accepted: Any) -> Any:
    """One value that would pass."""
    if _is_choice(accepted):
        return first_accepted(accepted[ONE_OF][0])
    if isinstance(accepted, dict):
        return {name: first_accepted(value) for name, value in accepted.items()}
    return [first_accepted(item) for item in accepted] if isinstance(accepted, list) else accepted


def calls_difference(
    made: Sequence[ToolCall], expected: Sequence[ExpectedCall], normalize: bool
) -> str | None:
    """None if each expected call is made once, in any order, and no other."""
    if len(made) != len(expected):
        return f"Expected {counted(len(expected), 'tool call')}, got {len(made):,}."
    given = [(call.name, call.parsed_arguments()) for call in made]
    differences = [[_call_difference(*call, wanted, normalize) for call in given] for wanted in expected]
    taken_by: dict[int, int] = {}

    def find_call_for(wanted: int, tried: set[int]) -> bool:
        """A call that fits two expected ones is given up by the one that has another to take."""
        for call, difference in enumerate(differences[wanted]):
            if difference is None and call not in tried:
                tried.add(call)
                if call not in taken_by or find_call_for(taken_by[call], tried):
                    taken_by[call] = wanted
                    return True
        return False

    unmet = [wanted for wanted in range(len(expected)) if not find_call_for(wanted, set())]
    if not unmet:
        return None
    spare = [call for call in range(len(made)) if call not in taken_by]
    nearest = next((call for call in spare if made[call].name == expected[unmet[0]].name), spare[0])
    return differences[unmet[0]][nearest]


def _call_difference(
    name: str, arguments: dict[str, Any] | None, expected: ExpectedCall, normalize: bool
) -> str | None:
    if name != expected.name:
        return f"Expected a call of {quoted(expected.name)}, got {quoted(name)}."
    if arguments is None:
        return f"The arguments of {quoted(name)} are not a JSON object."
    difference = _keys_difference(arguments, expected.arguments, normalize)
    return difference and f"In the call of {quoted(name)}, {difference}."


def _keys_difference(given: dict[str, Any], accepted: dict[str, Any], normalize: bool) -> str | None:
    for name, wanted in accepted.items():
        if name not in given:
            if not (_is_choice(wanted) and wanted.get(OPTIONAL)):
                return f"{quoted(name)} is missing"
        elif not _fits(given[name], wanted, normalize):
            options = " or ".join(map(_shown, wanted[ONE_OF] if _is_choice(wanted) else [wanted]))
            return f"{quoted(name)} is {_shown(given[name])}, and should be {shortened(options)}"
    return next((f"{quoted(name)} is not expected" for name in given if name not in accepted), None)


def _fits(value: Any, accepted: Any, normalize: bool) -> bool:
    if _is_choice(accepted):
        return any(_fits(value, option, normalize) for option in accepted[ONE_OF])
    match value, accepted:
        case dict(), dict():
            return _keys_difference(value, accepted, normalize) is None
        case list(), list():
            pairs = zip(value, accepted, strict=False)
            return len(value) == len(accepted) and all(_fits(*pair, normalize) for pair in pairs)
        case str(), str() if normalize:
            return _normalized(value) == _normalized(accepted)
    # As in JSON, 1 equals 1.0 and does not equal true.
    return isinstance(value, bool) == isinstance(accepted, bool) and bool(value == accepted)


def _normalized(text: str) -> str:
    return _SEPARATOR.sub(r"\1", text.replace(" ", "")).lower().replace("'", '"') or text


def _is_choice(accepted: Any) -> bool:
    return isinstance(accepted, dict) and ONE_OF in accepted


def _check(accepted: Any, depth: int) -> None:
    if depth < 0:
        raise ValueError(f"it is nested over {MAX_DEPTH} deep")
    if isinstance(accepted, dict) and accepted.keys() & {ONE_OF, OPTIONAL}:
        options = accepted.get(ONE_OF)
        if not (options and isinstance(options, list)) or accepted.keys() - {ONE_OF, OPTIONAL}:
            raise ValueError(f"{ONE_OF} needs a list of values, and only {OPTIONAL} may stand beside it")
    if isinstance(accepted, dict | list):
        for inner in accepted.values() if isinstance(accepted, dict) else accepted:
            _check(inner, depth - 1)


def _shown(value: Any) -> str:
    try:
        return shortened(msgspec.json.encode(value).decode())
    except RecursionError:
        return "nested too deeply to show"
