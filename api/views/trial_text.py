"""Trials and their tasks in words and diffs, as both the pages and the command line show them."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple, assert_never

from runstone.api.views.leaderboards import TaskMarks
from runstone.api.views.trials import ChangedFile, Restore
from runstone.engine.domain.events import WorkEnding
from runstone.engine.wording import counted

CONTEXT_LINES = 3
# Matching takes time by the product of two lengths. Past this, a stretch is shown as replaced whole.
MAX_LINE_PAIRS = 1_000_000


class Caveat(NamedTuple):
    name: str
    heading: str
    meaning: str
    tasks: list[str]


_CAVEATS = {
    "cheatable": ("{} can still be cheated", "A known cheat earns a reward with no work done, in:"),
    "keep_services": (
        "{} graded with services running",
        "The agent's processes live on while the tests run, and could tamper with them, in:",
    ),
    "cheats_untried": ("{} not checked for cheats", "Nobody has tried the known cheats on:"),
}


def caveats(marks: TaskMarks | None) -> list[Caveat]:
    return [
        Caveat(name, heading.format(counted(len(tasks), "task")), meaning, tasks)
        for name, (heading, meaning) in _CAVEATS.items()
        if marks and (tasks := getattr(marks, name))
    ]


def why_it_ended(ending: WorkEnding) -> str:
    match ending:
        case "finished":
            return "The agent finished."
        case "turn_limit":
            return "The agent reached the limit of turns."
        case "token_limit":
            return "The agent reached the limit of tokens."
        case "time_limit":
            return "The agent ran out of time."
        case "context_full":
            return "The model's context was full."
        case "stopped":
            return "The run was stopped while the agent worked."
        case "crashed":
            return "The harness ended with an error."
        case "no_answer_file":
            return "The harness left no file of at most 4 MB at RUNSTONE_ANSWER."
        case "wrong_protocol":
            return "The harness speaks another protocol than the model's provider, so it made no call."
        case _:
            assert_never(ending)


def how_it_was_restored(restore: Restore) -> str:
    if restore.by_a_harness:
        return "Restored in a new container: the harness began again, and got its recorded replies."
    differed = f"{restore.differed:,} gave another result" if restore.differed else "with the same results"
    return f"Restored in a new container: {counted(restore.commands, 'command')} ran again, {differed}."


def where_it_diverged(turn: int) -> str:
    return f"After a restore the harness went another way: it did not ask for turn {turn:,} again."


def why_no_diff(file: ChangedFile) -> str | None:
    """What there is to say of a change that `diff_lines` cannot show whole."""
    if file.type == "folder":
        return "A folder."
    if file.type == "link":
        return f"A link to {file.after}." if file.after else "A link."
    if file.kind == "deleted":
        return None if file.before else "Its text was not kept, or it had none."
    if file.after is None:
        return f"{file.size:,} bytes, which are not text or were too many to keep."
    if file.kind == "modified" and file.before is None:
        return "Its earlier text was not kept, so this is the whole file."
    if file.after == (file.before or ""):
        return "An empty file." if file.kind == "added" else "Its text is the same."
    return None


def diff_lines(file: ChangedFile) -> Iterator[str]:
    """The hunks of a unified diff, without line ends."""
    if file.type in ("folder", "link") or (file.after is None and file.kind != "deleted"):
        return
    old, new = _lines(file.before), _lines(file.after)
    start = max(0, _common_start(old, new) - CONTEXT_LINES)
    old, new = old[start:], new[start:]
    end = max(0, _common_start(old[::-1], new[::-1]) - CONTEXT_LINES)
    old, new = old[: len(old) - end], new[: len(new) - end]
    whole = [[("replace", 0, len(old), 0, len(new))]]
    too_long = len(old) * len(new) > MAX_LINE_PAIRS
    for hunk in whole if too_long else SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        first, last = hunk[0], hunk[-1]
        yield f"@@ -{_span(start, first[1], last[2])} +{_span(start, first[3], last[4])} @@"
        for change, old_from, old_to, new_from, new_to in hunk:
            yield from _marked(" " if change == "equal" else "-", old[old_from:old_to])
            if change != "equal":
                yield from _marked("+", new[new_from:new_to])


def _lines(text: str | None) -> list[str]:
    """`splitlines` would also break at characters that no editor takes for a line end."""
    *ended, rest = (text or "").split("\n")
    return [f"{line}\n" for line in ended] + [rest] * bool(rest)


def _common_start(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((number for number, (left, right) in pairs if left != right), min(len(old), len(new)))


def _span(offset: int, start: int, stop: int) -> str:
    return f"{offset + start + (stop > start)},{stop - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line.removesuffix("\n")
        if not line.endswith("\n"):
            yield "\\ No newline at end of file"
