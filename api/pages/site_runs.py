"""The runs on a published site, and their transcripts, as a stranger may read them."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from runstone.api.pages.trials import ShownTrial, shown_trial
from runstone.api.paging import every_item
from runstone.api.platform import Platform
from runstone.api.services import leaderboards, steps, transcripts
from runstone.api.services.episodes import present_whole
from runstone.api.services.reading import read_episode
from runstone.api.services.step_details import StepDetails
from runstone.api.views.episodes import Episode
from runstone.api.views.steps import Step, StepDetail
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.privacy import Access

# No user has this name, so it keeps nothing.
STRANGER = Caller("", frozenset({"read:challenges", "read:episodes", "audit"}))
STEPS_ON_A_PAGE = 100
TRIALS_ON_A_PAGE = 10


async def runs_of(platform: Platform, challenge_id: str, entry: str, as_of: str | None) -> list[Episode]:
    listed = partial(leaderboards.episodes, platform, STRANGER, challenge_id, entry, as_of=as_of)
    return [episode async for episode in every_item(listed)]


async def run_pages(platform: Platform, episode_id: str) -> AsyncIterator[tuple[int, dict[str, object]]]:
    """Each page's number and values. A page holds many steps, since file hosts limit a site's files."""
    access = await read_episode(platform, STRANGER, episode_id)
    episode = await present_whole(platform, access)
    size = TRIALS_ON_A_PAGE if access.summary.spec.runs_trials else STEPS_ON_A_PAGE
    details, number, cursor = StepDetails(platform, access), 0, None
    while cursor or not number:
        page = await steps.list_(platform, STRANGER, episode.id, limit=size, cursor=cursor)
        number, cursor = number + 1, page.next_cursor
        shown = [(await details.of(step), await _trial(platform, access, step)) for step in page.items]
        repeated = _repeated_turns([detail for detail, _ in shown])
        yield number, {"episode": episode, "steps": shown, "repeated": repeated, "has_more": bool(cursor)}


def _repeated_turns(details: list[StepDetail]) -> dict[int, tuple[int, int]]:
    """By step: an earlier step that opens with the same turns, such as worked examples, and how many."""
    # For each opening: the first step that had it, and what has followed it.
    openings: dict[tuple[str, str], Any] = {}
    repeated = {}
    for detail in details:
        step, following = detail.step.step, openings
        for count, turn in enumerate(detail.earlier_turns, 1):
            first, following = following.setdefault((turn.role, turn.content), (step, {}))
            if first != step:
                repeated[step] = first, count
    return repeated


async def _trial(platform: Platform, access: Access, step: Step) -> ShownTrial | None:
    """With all of its turns, which the run page would show a few at a time."""
    if not access.summary.spec.runs_trials or step.visibility == "private":
        return None
    which = platform, STRANGER, access.summary.id, step.step
    shown = await shown_trial(*which, at=None, after=0)
    if shown and len(shown.turns) < shown.trial.turns:
        return shown._replace(turns=[turn async for turn in every_item(partial(transcripts.turns, *which))])
    return shown
