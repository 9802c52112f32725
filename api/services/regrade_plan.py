"""Every run on a challenge's earlier boards, and how far each has come towards the current one."""

import asyncio
from typing import NamedTuple

from runstone.api.platform import Platform
from runstone.api.services.reading import episodes_before, is_keeper
from runstone.api.services.runtimes import placement, require_environment
from runstone.api.views.leaderboards import Leaderboard
from runstone.api.views.regrading import RunState
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.challenges import PublishedVersion, Suite
from runstone.engine.catalog.matching import Asking, matching_tasks
from runstone.engine.domain import events
from runstone.engine.domain.environment import Environment
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.errors import Forbidden, WrongState


class EarlierBoard(NamedTuple):
    """An earlier board. Its runs all move, or else `why_not` says why none can."""

    asking: Asking | None
    why_not: str | None


class PlannedRun(NamedTuple):
    original: Summary
    source: EarlierBoard
    regrade: Summary | None

    @property
    def has_more(self) -> bool:
        """Whether the original has gone on since it was regraded."""
        original, regrade = self.original, self.regrade
        return regrade is not None and (original.is_open or original.tallied_us > regrade.opened_us)

    @property
    def state(self) -> RunState:
        if (regrade := self.regrade) is None:
            return "cannot_move" if self.source.why_not else "to_move"
        if regrade.is_open or (regrade.landing and regrade.stop_reason != "regrade_stopped"):
            return "moving"
        if regrade.status != "failed" or regrade.disqualified_at:
            return "moved"
        if self.has_more or regrade.unjudged or regrade.stop_reason not in ("unscored_steps", "erased"):
            return "stopped"
        return "moved" if regrade.stop_reason == "unscored_steps" else "cannot_move"


class Plan(NamedTuple):
    """`moves` are oldest first, and take in every episode created before the position `as_of`."""

    challenge: PublishedVersion
    suite: Suite
    environment: Environment
    as_of: int
    moves: list[PlannedRun]

    def asking(self, runner: events.RunnerKind) -> Asking:
        return Asking(self.suite, self.environment.evaluator, runner)

    def is_current(self, spec: events.EpisodeSpec) -> bool:
        return (spec.challenge, spec.environment) == (self.challenge.ref, self.environment)

    def takes(self, spec: events.EpisodeSpec) -> bool:
        is_original = spec.challenge.id == self.challenge.id and spec.is_on_a_board and not spec.regrade
        return is_original and not self.is_current(spec)


async def plan(platform: Platform, caller: Caller, id_or_slug: str) -> Plan:
    challenge = await platform.challenges.find(id_or_slug)
    if not is_keeper(caller, challenge.published.owner):
        raise Forbidden("Only the challenge's owner or an operator can regrade its boards.")
    environment, as_of = await require_environment(platform, challenge), await platform.log.size()
    found = Plan(challenge, await platform.challenges.suite(challenge.ref), environment, as_of, [])
    await platform.projector.caught_up("history", "leaderboard")
    episodes = [each async for page in episodes_before(platform.pool, challenge.id, as_of) for each in page]
    episodes.reverse()
    regrades = {
        each.spec.rejudges: each for each in episodes if each.spec.regrade and found.is_current(each.spec)
    }
    sources: dict[object, EarlierBoard] = {}
    for original in episodes:
        spec = original.spec
        if found.takes(spec):
            key = spec.challenge, spec.environment.evaluator, spec.runner
            if key not in sources:
                sources[key] = await _source(platform, spec, found.asking(spec.runner))
            found.moves.append(PlannedRun(original, sources[key], regrades.get(original.id)))
    return found


async def has_earlier_boards(platform: Platform, leaderboard: Leaderboard) -> bool:
    challenge = await platform.challenges.find(leaderboard.challenge)
    _, environment = await placement(platform, challenge)
    current = challenge.published.version, environment and environment.digest
    return bool(environment) and any(
        (each.version, each.environment_version) != current for each in leaderboard.boards
    )


async def _source(platform: Platform, spec: events.EpisodeSpec, target: Asking) -> EarlierBoard:
    version = spec.challenge.version
    try:
        asking = Asking(
            await platform.challenges.suite(spec.challenge), spec.environment.evaluator, spec.runner
        )
    except WrongState:
        return EarlierBoard(None, f"The cases of version {version} were erased.")
    if await asyncio.to_thread(matching_tasks, asking, target) is None:
        return EarlierBoard(None, f"The current version has prompts that version {version} did not.")
    return EarlierBoard(asking, None)
