"""The rules that choose the program among a reply's snippets."""

import re
import textwrap
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from runstone.engine.judging.reading.programs.completions import as_a_body, completed, last_signature
from runstone.engine.judging.reading.programs.demos import without_demo
from runstone.engine.judging.reading.programs.joining import with_corrections, with_helpers
from runstone.engine.judging.reading.programs.snippets import Snippet, snippets_of
from runstone.engine.judging.reading.programs.source import indentation
from runstone.engine.judging.reading.programs.statements import (
    Statement,
    definitions_in,
    names_used_by,
    reached,
)
from runstone.sandbox.python.profile import MAX_SOURCE_BYTES

_MENTIONS_INPUT = re.compile(r"\binput\(|\bstdin\b|\bopen\(0")
_IMPORT = re.compile(r"^(?:from [\w.]++ )?import [\w., *]++$", re.MULTILINE)
_DEFINITION = re.compile(r"^(?:async )?(?:def|class) ", re.MULTILINE)


class Program(NamedTuple):
    """`rule` names each rule that had a part, as in "python_block, defines_names, without_demo"."""

    source: str
    rule: str


class _Activity(NamedTuple):
    """What a script does when it runs. The better script is the greater."""

    prints: bool
    reads_input: bool
    is_valid: bool


def find_program(
    text: str, *, truncated: bool, checks: Sequence[str] | None, prompt: str, completes_prompt: bool
) -> Program | None:
    """With `checks` the program is a module for them to call, and with None a script that reads its input."""
    snippets = snippets_of(text, truncated=truncated)
    if checks is None:
        return _script(snippets) or _last_block(snippets)
    wanted = frozenset[str]().union(*map(names_used_by, checks))
    if completes_prompt:
        return _completion(snippets, wanted, prompt) or _last_block(snippets)
    # A reply to starter code may count on that code's imports.
    imports = [Snippet("\n".join(lines), "prompt")] if (lines := _IMPORT.findall(prompt)) else []
    return _module([*imports, *snippets], wanted) or _last_block(snippets)


def _script(snippets: list[Snippet]) -> Program | None:
    if [one.rule for one in snippets if one.is_python] == ["python_block"]:
        return None
    joined = {one: _joined(one, one.statements, snippets, set()) for one in snippets}
    activities = {one: _activity(one, statements) for one, (statements, _) in joined.items()}
    candidates = {
        one: (activity.prints and activity.reads_input, *activity)
        for one, activity in activities.items()
        if activity.prints or (one.is_python and (activity.reads_input or one.statements))
    }
    if (chosen := _best(candidates)) is None:
        return None
    if chosen.is_python and not chosen.is_valid:
        return Program(chosen.code, chosen.rule)
    statements, rules = joined[chosen]
    choice = ["reads_input"] if len(candidates) > 1 and activities[chosen].reads_input else []
    return _program(chosen, statements, [*choice, *rules])


def _activity(snippet: Snippet, statements: list[Statement]) -> _Activity:
    if snippet.is_python and not snippet.is_valid:
        # A broken solution must still win over a working example, so it is judged by its looks.
        return _Activity("print(" in snippet.code, bool(_MENTIONS_INPUT.search(snippet.code)), False)
    run = [one for one in statements if not (one.is_definition or one.is_import)]
    run += reached({name for one in run for name in one.reads}, definitions_in(statements))
    reads_input = any(one.takes_input for one in run) and not any(one.fakes_input for one in run)
    return _Activity(any(one.prints for one in run), reads_input, True)


def _module(snippets: list[Snippet], wanted: Set[str]) -> Program | None:
    # An example's variable may happen to share a name with the check's, so functions and classes come first.
    candidates = [one for one in snippets if (one.defines | one.broken_definitions) & wanted]
    candidates = candidates or [one for one in snippets if one.assigns & wanted]
    # Where the wanted names are spread over blocks, any one of them draws the others in.
    if (chosen := _best({one: (not one.broken_definitions & wanted,) for one in candidates})) is None:
        return None
    own = without_demo(chosen.statements, wanted)
    if chosen.broken_definitions & set(wanted).union(*(one.reads for one in own)):
        return Program(chosen.code, chosen.rule)
    statements, rules = _joined(chosen, own, snippets, wanted)
    choice = ["defines_names"] if sum(one.is_python for one in snippets) > 1 else []
    trimmed = ["without_demo"] if own != chosen.statements or not chosen.is_valid else []
    return _program(chosen, statements, [*choice, *rules, *trimmed])


def _completion(snippets: list[Snippet], wanted: Set[str], prompt: str) -> Program | None:
    depth, name = last_signature(prompt)
    bodies = {one: found for one in snippets if (found := as_a_body(prompt, one.written))}
    # A reply that goes straight on from the prompt has answered with that, whatever it rambles on to.
    continuations = [one for one in bodies if one.starts_the_reply and indentation(one.written)]
    if not continuations:
        rewrites = [one for one in snippets if name in one.defines | one.broken_definitions]
        if depth and (method := _best({one: () for one in rewrites if name in one.defines})):
            return Program(textwrap.indent(method.valid_code, depth), f"{method.rule}, defines_names")
        if (rewrites or depth or not name) and (program := _module(snippets, wanted | {name})):
            return program
    if (chosen := _best({one: ("return" in bodies[one][0],) for one in continuations or bodies})) is None:
        return None
    body, rest = bodies[chosen]
    others = [Snippet(rest, chosen.rule) if one is chosen else one for one in snippets]
    function = Snippet(completed(prompt, body), chosen.rule).statements
    helpers = [one for one in with_helpers(function, set(), others, []) if one not in function]
    rules = [chosen.rule, "function_body", *(["with_helpers"] if helpers else [])]
    return Program(body + "".join(f"\n{one.text}\n" for one in helpers), ", ".join(rules))


def _best(merits: Mapping[Snippet, tuple[bool, ...]]) -> Snippet | None:
    """Among equals, the last that the reply stands by: no aside, no outline, and no excerpt of another."""
    answers = [one for place, one in enumerate(merits) if not (place and one.digresses)]

    def standing(snippet: Snippet) -> tuple[bool, ...]:
        is_an_excerpt = not snippet.corrects and any(snippet.lines < other.lines for other in answers)
        is_whole = not snippet.cut_off, not snippet.elides, not is_an_excerpt
        return *merits[snippet], *is_whole, snippet in answers, snippet.is_python

    return max((one for one in reversed(list(merits)) if not one.is_disowned), key=standing, default=None)


def _joined(
    chosen: Snippet, own: list[Statement], snippets: list[Snippet], wanted: Set[str]
) -> tuple[list[Statement], list[str]]:
    if not own:
        return [], []
    place = snippets.index(chosen)
    earlier, later = snippets[:place], snippets[place + 1 :]
    corrected = with_corrections(own, later)
    joined = with_helpers(corrected, wanted, earlier, later)
    applied = {"with_correction": corrected != own, "with_helpers": len(joined) > len(corrected)}
    return joined, [rule for rule, applies in applied.items() if applies]


def _program(chosen: Snippet, statements: list[Statement], rules: list[str]) -> Program:
    """The code stays exactly as it was written unless a rule adds or removes a statement."""
    is_unchanged = statements == chosen.statements
    source = chosen.valid_code if is_unchanged else "".join(f"{one.text}\n" for one in statements)
    return Program(source, ", ".join([chosen.rule, *rules]))


def _last_block(snippets: list[Snippet]) -> Program | None:
    """For when no other rule applies. It runs as it is, so that Python says what is wrong with it."""
    if blocks := [one for one in reversed(snippets) if one.is_python and not one.is_disowned]:
        last = max(blocks, key=lambda one: (bool(_DEFINITION.search(one.code)), one.rule == "python_block"))
        return Program(last.code, last.rule)
    for snippet in snippets:
        # A reply too large to run is not worth parsing: it is scored as too large.
        is_a_program = len(snippet.code) > MAX_SOURCE_BYTES or (snippet.is_valid and snippet.statements)
        if snippet.rule == "whole_reply" and is_a_program:
            return Program(snippet.code, snippet.rule)
    return None
