"""Run history."""

from msgspec.structs import replace

from runstone.api.paging import cut, number_in, page_size
from runstone.api.platform import Platform
from runstone.api.services.episode_tags import scores_by_tag
from runstone.api.services.reading import access_to, read_episode
from runstone.api.views.common import Page, as_dollars, as_time
from runstone.api.views.episodes import Counts, Episode, Grounds, Spent
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain import events
from runstone.engine.domain.case import ExecutionMode
from runstone.engine.domain.digests import challenge_id
from runstone.engine.domain.episode.causes import Holdup, cause
from runstone.engine.domain.episode.lifecycle import Spending, roughly
from runstone.engine.domain.episode.provenance import Provenance, is_checked_in_process
from runstone.engine.domain.events import wire
from runstone.engine.domain.privacy import Access
from runstone.engine.judging.versions import calls_a_model
from runstone.engine.worker import holdups
from runstone.projections.history import queries as history
from runstone.projections.provenance.queries import provenance

ENDINGS = wire.wire_types(events.Completed, events.Failed, events.Cancelled)


async def show(platform: Platform, caller: Caller, episode_id: str, *, wait: float = 0) -> Episode:
    """With `wait`, returns as soon as the episode ends, or after that many seconds."""
    with platform.feed.watch(episode_id.replace("\0", "")) as watch:
        access = await read_episode(platform, caller, episode_id, "provenance")
        if wait and access.summary.is_open:
            await platform.wait_for_event(watch, access.summary.version, wait, ENDINGS)
            access = await read_episode(platform, caller, episode_id, "provenance")
    return await present_whole(platform, access)


async def present_whole(platform: Platform, access: Access) -> Episode:
    """With its scores by tag, for which a list would have to read the cases of every challenge in it."""
    (episode,) = await present(platform, [access])
    return replace(episode, by_tag=await scores_by_tag(platform, access))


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
    return Page(await present(platform, [access_to(caller, summary) for summary in summaries]), next_cursor)


async def present(platform: Platform, accesses: list[Access]) -> list[Episode]:
    ids = [access.summary.id for access in accesses]
    labels = await provenance(platform.pool, ids)
    if len(labels) < len(ids):
        # Created since the projections were last known to be level.
        await platform.projector.caught_up("provenance")
        labels = await provenance(platform.pool, ids)
    summaries = [access.summary for access in accesses]
    waiting = {each.id: each.spec for each in summaries if each.is_open and each.needs_worker}
    held_up = await holdups.of(platform.pool, waiting) if waiting else {}
    return [_episode(each, labels[each.summary.id], held_up.get(each.summary.id)) for each in accesses]


def _episode(access: Access, label: Provenance, holdup: Holdup | None) -> Episode:
    summary, spec = access.summary, access.summary.spec
    shows_totals, settled = access.sees_totals, summary.settled
    outcomes = dict(settled.public)
    for kind, count in settled.private.items() if shows_totals else ():
        outcomes[kind] = outcomes.get(kind, 0) + count
    passed, scored = outcomes.get("passed", 0), sum(outcomes.values())
    spent, lost, calls = summary.model_spending, summary.lost_spending, summary.trial_calls
    if not access.sees_exact_totals:
        spent, calls = spent.rounded(), roughly(calls)
    if not access.sees_everything:
        # It may be of a single private call.
        lost = lost.rounded()
    return Episode(
        id=summary.id,
        status=summary.status,
        challenge=spec.challenge,
        model=spec.model,
        owner=spec.owner,
        score=summary.score,
        counts=Counts(summary.total, passed, scored - passed, summary.total - scored),
        outcomes=outcomes,
        withheld=0 if shows_totals else sum(settled.private.values()),
        settled=sum(settled.public.values()) + sum(settled.private.values()) + settled.failed,
        landing=summary.landing,
        stop_reason=summary.stop_reason,
        stop_message=summary.stop_message,
        causes=[cause(*each) for each in access.failures().most_common()],
        holdup=holdup,
        execution_mode=_execution_mode(spec),
        provenance_level=label.level,
        provenance=Grounds(label.platform_answers, label.reported_answers, label.answered_by, label.workers),
        evaluation_scope=label.scope,
        environment_version=label.environment_version,
        environment=spec.environment,
        judge=spec.judge,
        checked_in_process=is_checked_in_process(spec),
        scoring=spec.scoring,
        skill=spec.skill,
        harness=spec.harness,
        settings=spec.settings,
        repeats=spec.repeats,
        rejudges=spec.rejudges,
        regraded_by=spec.regrade.by if spec.regrade else None,
        disqualified_for=summary.disqualified_for,
        usage=_spent(spent) if shows_totals else None,
        judge_usage=_spent(summary.judge_spending) if shows_totals and calls_a_model(spec.judge) else None,
        lost_usage=_spent(lost) if shows_totals and lost != Spending() else None,
        calls=calls if shows_totals and spec.runs_trials else None,
        trials_without_calls=summary.trials_without_calls if shows_totals and spec.runs_trials else None,
        max_cost_usd=as_dollars(summary.max_cost_nanodollars if shows_totals else spec.max_cost_nanodollars),
        events=summary.shown_version,
        created_at=as_time(summary.created_us),
        started_at=as_time(summary.started_us) if summary.started_us else None,
        ended_at=as_time(summary.ended_us) if summary.ended_us else None,
        duration_ms=summary.worked_us // 1000 if summary.started_us and summary.ended_us else None,
    )


def _execution_mode(spec: events.EpisodeSpec) -> ExecutionMode:
    if spec.has_workspace:
        return "agent"
    return "sandbox" if spec.environment.runtime and not spec.model_only else "llm_only"


def _spent(spending: Spending) -> Spent:
    return Spent(spending.input_tokens, spending.output_tokens, as_dollars(spending.cost_nanodollars))
