"""The judge that compares as an ICPC package does."""

from collections.abc import Sequence
from importlib.resources.abc import Traversable

from runstone.engine.authoring.files import read_text
from runstone.engine.authoring.importing.draft import Notes
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.judges import CheckerJudge, ExactJudge, TokensJudge
from runstone.sandbox.python.profile import MAX_SOURCE_BYTES

_TOLERANCES = {
    "float_absolute_tolerance": ("float_absolute_tolerance",),
    "float_relative_tolerance": ("float_relative_tolerance",),
    "float_tolerance": ("float_absolute_tolerance", "float_relative_tolerance"),
}
_ADAPTER = '''\
"""Calls an ICPC output validator with input, answer and a feedback folder, and the output on stdin."""

import os
import sys
import tempfile
from pathlib import Path

VALIDATOR = (
{lines})

given, answer, output = sys.argv[1:]
feedback = tempfile.mkdtemp()
os.dup2(os.open(output, os.O_RDONLY), 0)
sys.argv[1:] = [given, answer, feedback + os.sep, *{flags!r}]
ending = None
try:
    exec(compile(VALIDATOR, {name!r}, "exec"), {{"__name__": "__main__", "__file__": sys.argv[0]}})
except SystemExit as stop:
    ending = stop.code
for message in Path(feedback).glob("judgemessage.txt"):
    print(message.read_text(errors="replace"))
# Any other ending is the validator's own failure, even 0.
sys.exit(ending if ending in (42, 43) else 2)
'''


def judge_from(flags: Sequence[str], notes: Notes) -> TokensJudge | ExactJudge:
    """The package's default comparison ignores letter case and the amount of space."""
    tolerances: dict[str, float] = {}
    words = iter(flags)
    for word in words:
        if word in _TOLERANCES:
            try:
                tolerances |= dict.fromkeys(_TOLERANCES[word], float(next(words, "")))
            except ValueError:
                raise InvalidInput(f"the comparison flag {word} must be followed by a number") from None
        elif word not in ("case_sensitive", "space_change_sensitive"):
            raise InvalidInput(f"the comparison flag {quoted(word)} is unknown; choose a judge with --judge")
    case_sensitive = "case_sensitive" in flags
    if "space_change_sensitive" in flags and not tolerances:
        notes.add("space_change_sensitive became the exact judge, which still ignores trailing space")
        return ExactJudge(case_sensitive=case_sensitive)
    if "space_change_sensitive" in flags:
        notes.add("space_change_sensitive was left out, because it cannot go with a tolerance")
    return TokensJudge(case_sensitive, **tolerances)


def checker_from(files: Sequence[Traversable], flags: Sequence[str]) -> CheckerJudge:
    if len(files) != 1 or not files[0].name.endswith(".py"):
        names = ", ".join(file.name for file in files) or "missing"
        raise InvalidInput(
            f"the package has its own output validator ({names}), and only a single Python file can be "
            "carried over. Comparing instead would fail right answers; to do so anyway, use --judge tokens"
        )
    source = read_text(files[0], MAX_SOURCE_BYTES)
    lines = "".join(f"    {line!r}\n" for line in source.splitlines(keepends=True)) or "    ''\n"
    return CheckerJudge(_ADAPTER.format(lines=lines, flags=list(flags), name=files[0].name))
