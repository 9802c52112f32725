"""What the run page shows of one trial. Only some turns are read, however long the transcript is."""

import asyncio
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from runstone.api.platform import Platform
from runstone.api.services import transcripts, trials
from runstone.api.views.trial_text import diff_lines, why_no_diff
from runstone.api.views.trials import ChangedFile, TranscriptTurn, Trial, TrialGrading
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.episode.lifecycle import Spending
from runstone.engine.errors import NotFound

TURNS_SHOWN = 25
FILES_SHOWN = 50
DIFF_LINES_OF_A_FILE = 1_000
DIFF_LINES = 3_000


class FileDiff(NamedTuple):
    file: ChangedFile
    remark: str | None
    lines: list[str]
    is_cut: bool


class ShownTrial(NamedTuple):
    """In a replay `at` is a turn's number, `turns` holds that one, and `spent` is summed up to it."""

    trial: Trial
    at: int | None
    spent: Spending
    turns: list[TranscriptTurn]
    earlier: int | None
    grading: TrialGrading | None
    diffs: list[FileDiff]

    @property
    def latest(self) -> int:
        """How many turns come before the page that ends with the last."""
        return max(0, self.trial.turns - TURNS_SHOWN)


async def shown_trial(
    platform: Platform, caller: Caller, episode_id: str, step: int, *, at: int | None, after: int | None
) -> ShownTrial | None:
    """By default its first turns, or its latest while it is at work. None if the reader can see no trial."""
    try:
        trial = await trials.show(platform, caller, episode_id, step)
    except NotFound:
        return None
    at, spent = min(at, trial.turns) if at and trial.turns else None, Spending().plus(trial.usage)
    if at:
        after, spent = at - 1, await transcripts.spent_by_turn(platform, caller, episode_id, step, at)
    elif after is None or after >= trial.turns:
        after = max(0, trial.turns - TURNS_SHOWN) if trial.status == "running" else 0
    limit = 1 if at else TURNS_SHOWN
    turns = await transcripts.turns(platform, caller, episode_id, step, limit=limit, cursor=str(after))
    grading, diffs = None, []
    if trial.status == "graded" and at in (None, trial.turns):
        grading = await _grading(platform, caller, episode_id, step)
    if grading and grading.files:
        diffs = await asyncio.to_thread(_diffs, grading.files)
    earlier = max(0, after - TURNS_SHOWN) if after and not at else None
    return ShownTrial(trial, at, spent, turns.items, earlier, grading, diffs)


async def _grading(platform: Platform, caller: Caller, episode_id: str, step: int) -> TrialGrading | None:
    try:
        return await trials.grading(platform, caller, episode_id, step)
    except NotFound:
        return None


def _diffs(files: Sequence[ChangedFile]) -> list[FileDiff]:
    """What the agent edited comes first, since what it installed or compiled can be thousands of files."""
    diffs, room = [], DIFF_LINES
    ordered = sorted(files, key=lambda file: (file.kind == "added", file.after is None))
    for file in ordered[:FILES_SHOWN]:
        most = min(room, DIFF_LINES_OF_A_FILE)
        lines = list(islice(diff_lines(file), most + 1))
        diffs.append(FileDiff(file, why_no_diff(file), lines[:most], len(lines) > most))
        room -= len(diffs[-1].lines)
    return diffs
