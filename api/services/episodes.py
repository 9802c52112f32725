"""Run history."""

from runstone.api.paging import cut, number_in, page_size
from runstone.api.platform import Platform
from runstone.api.services.reading import Reading, read_episode, reading_of
from runstone.api.views.common import Page, as_time
from runstone.api.views.episodes import Counts, Episode, Grounds, Spent
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain import events
from runstone.engine.domain.digests import challenge_id
from runstone.engine.domain.episode.provenance import Provenance
from runstone.engine.domain.episode.summary import Spending
from runstone.engine.domain.events import wire
from runstone.engine.domain.ranking.entries import is_checked_in_process
from runstone.projections.history import queries as history
from runstone.projections.provenance.queries import provenance

ENDINGS = wire.wire_types(events.Completed, events.Failed, events.Cancelled)


async def show(platform: Platform, caller: Caller, episode_id: str, *, wait: float = 0) -> Episode:
    """With `wait`, returns as soon as the episode ends, or after that many seconds."""
    with platform.feed.watch(episode_id.replace("\0", "")) as watch:
        reading = await read_episode(platform, caller, episode_id, "provenance")
        if wait and reading.summary.is_open:
            await platform.wait_for_event(watch, reading.summary.version, wait, ENDINGS)
            reading = await read_episode(platform, caller, episode_id, "provenance")
    return (await present(platform, [reading]))[0]


async def list_(
    platform: Platform,
    caller: Caller,
    *,
    challenge: str | None = None,
    model: str | None = None,
    owner: str | None = None,
    status: str | None = None,
    provenance_level: str | None = None,
    limit: int,
    cursor: str | None = None,
) -> Page[Episode]:
    caller.require("read:episodes")
    await platform.projector.caught_up("history", "provenance")
    found = await history.episodes(
        platform.pool,
        owner=owner or None,
        challenge_id=challenge_id(challenge) if challenge else None,
        model=model or None,
        status=status or None,
        provenance=provenance_level or None,
        before=number_in(cursor),
        limit=page_size(limit) + 1,
    )
    summaries, next_cursor = cut(found, limit, lambda summary: summary.position)
    return Page(await present(platform, [reading_of(caller, summary) for summary in summaries]), next_cursor)


async def present(platform: Platform, readings: list[Reading]) -> list[Episode]:
    ids = [reading.summary.id for reading in readings]
    labels = await provenance(platform.pool, ids)
    if len(labels) < len(ids):
        # Created since the projections were last known to be level.
        await platform.projector.caught_up("provenance")
        labels = await provenance(platform.pool, ids)
    return [_episode(reading, labels[reading.summary.id]) for reading in readings]


def _episode(reading: Reading, label: Provenance) -> Episode:
    summary, spec = reading.summary, reading.summary.spec
    # Totals before the end would give away private verdicts, and private answers' sizes, one at a time.
    shows_totals = reading.sees_private_verdicts or label.scope == "public_suite"
    outcomes = dict(summary.public_verdicts)
    for kind, count in summary.private_verdicts.items() if shows_totals else ():
        outcomes[kind] = outcomes.get(kind, 0) + count
    passed, scored = outcomes.get("passed", 0), sum(outcomes.values())
    return Episode(
        id=summary.id,
        status=summary.status,
        challenge=spec.challenge,
        model=spec.model,
        owner=spec.owner,
        score=summary.score,
        counts=Counts(summary.total, passed, scored - passed, summary.total - scored),
        outcomes=outcomes,
        withheld=0 if shows_totals else sum(summary.private_verdicts.values()),
        settled=sum(summary.public_verdicts.values())
        + sum(summary.private_verdicts.values())
        + summary.failed_steps,
        stop_reason=summary.stop_reason,
        stop_message=summary.stop_message,
        execution_mode="sandbox" if spec.environment.runtime else "llm_only",
        provenance_level=label.level,
        provenance=Grounds(label.platform_answers, label.reported_answers, label.answered_by, label.workers),
        evaluation_scope=label.scope,
        environment_version=label.environment_version,
        environment=spec.environment,
        judge=spec.judge,
        checked_in_process=is_checked_in_process(spec.judge),
        scoring=spec.scoring,
        skill=spec.skill,
        settings=spec.settings,
        repeats=spec.repeats,
        rejudges=spec.rejudges,
        disqualified_for=summary.disqualified_for,
        usage=_spent(summary.model_spending) if shows_totals else None,
        judge_usage=_spent(summary.judge_spending) if shows_totals and spec.judge == "rubric" else None,
        events=summary.version,
        created_at=as_time(summary.created_us),
        started_at=as_time(summary.started_us) if summary.started_us else None,
        ended_at=as_time(summary.ended_us) if summary.ended_us else None,
    )


def dollars(nanodollars: int | None) -> float | None:
    return None if nanodollars is None else nanodollars / 1e9


def _spent(spending: Spending) -> Spent:
    return Spent(spending.input_tokens, spending.output_tokens, dollars(spending.cost_nanodollars))
