"""What a regrade has moved: each run's verdicts, and each entry's rank."""

from collections import Counter
from typing import get_args

from runstone.api.paging import cut, number_in, page_size
from runstone.api.platform import Platform
from runstone.api.services.leaderboard_choice import kind_of
from runstone.api.services.regrade_plan import Plan, PlannedRun
from runstone.api.views.regrading import ChangedVerdicts, RankMove, RegradedRun, Regrading, RunState
from runstone.engine.catalog.matching import Asking
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.domain.ranking.entries import Board
from runstone.engine.domain.ranking.rows import Row
from runstone.projections.history import queries as history
from runstone.projections.leaderboard.boards import remembered_table, revisions
from runstone.projections.leaderboard.timeline import entries_of

CASES_NAMED = 10


async def report(platform: Platform, plan: Plan, *, limit: int, cursor: str | None = None) -> Regrading:
    after = number_in(cursor) or -1
    later = [move for move in plan.moves if move.original.position > after]
    page, next_cursor = cut(later[: page_size(limit) + 1], limit, lambda move: move.original.position)
    states = Counter(move.state for move in plan.moves)
    return Regrading(
        challenge=plan.challenge.published.slug,
        version=plan.challenge.published.version,
        environment_version=plan.environment.digest,
        counts={state: states[state] for state in get_args(RunState)},
        judge_model=plan.suite.challenge.judge.judge_model,
        judge_calls=judge_calls(plan),
        ranks=await _ranks(platform, plan),
        items=[await _run(platform, plan, move) for move in page],
        next_cursor=next_cursor,
    )


def judge_calls(plan: Plan) -> int:
    if plan.suite.challenge.judge.judge_model is None:
        return 0
    facts, calls = plan.challenge.published, 0
    for move in plan.moves:
        spec = move.original.spec
        if move.state == "to_move" and not move.original.disqualified_at:
            calls += (facts.cases if spec.runner == "platform" else facts.public_cases) * spec.repeats
        elif move.state == "stopped" and move.regrade:
            settled = move.regrade.settled
            calls += move.regrade.total - sum(settled.public.values()) - sum(settled.private.values())
    return calls


async def _run(platform: Platform, plan: Plan, move: PlannedRun) -> RegradedRun:
    original, regrade = move.original, move.regrade
    verdicts = None
    if regrade and move.source.asking and not regrade.is_open:
        verdicts = await _changed(
            platform, original, move.source.asking, regrade, plan.asking(regrade.spec.runner)
        )
    return RegradedRun(
        original=original.id,
        episode=regrade.id if regrade else None,
        model=original.spec.model,
        owner=original.spec.owner,
        state=move.state,
        reason=_reason(move),
        score_before=original.score,
        score_after=regrade.score if regrade else None,
        verdicts=verdicts,
    )


async def _changed(
    platform: Platform, original: Summary, earlier: Asking, regrade: Summary, later: Asking
) -> ChangedVerdicts:
    """Steps are paired by case id and repeat."""
    old_ids, new_ids = ([case.id for task in each.tasks for case in task] for each in (earlier, later))
    old_place = {case_id: place for place, case_id in enumerate(old_ids)}
    before = await history.verdicts(platform.pool, original)
    changed: dict[bool, list[str]] = {True: [], False: []}
    for step, passed in (await history.verdicts(platform.pool, regrade)).items():
        repeat, place = divmod(step, len(new_ids))
        if (old := old_place.get(new_ids[place])) is not None and before.get(repeat * len(old_ids) + old) is (
            not passed
        ):
            changed[passed].append(new_ids[place])
    passing, failing = (list(dict.fromkeys(changed[passed]))[:CASES_NAMED] for passed in (True, False))
    return ChangedVerdicts(len(changed[True]), len(changed[False]), passing, failing)


async def _ranks(platform: Platform, plan: Plan) -> list[RankMove]:
    ended = [
        (move.original, move.regrade) for move in plan.moves if move.regrade and not move.regrade.is_open
    ]
    entries = await entries_of(platform.pool, [episode for pair in ended for episode in pair])
    pairs = {(entries.get(old.position), entries.get(new.position)) for old, new in ended}
    rows: dict[str | None, tuple[Board, Row]] = {}
    for revision in await revisions(platform.pool, plan.challenge.id) if pairs else ():
        standings = (await remembered_table(platform.pool, revision)).standings()
        rows |= {row.entry: (revision.board, row) for row in standings.rows + standings.unranked}
    moves = [_rank_move(*rows[old], rows[new][1]) for old, new in pairs if old in rows and new in rows]
    return sorted(
        moves,
        key=lambda each: (
            each.board != "trusted",
            each.rank_after is None,
            each.rank_after,
            each.entry_before,
        ),
    )


def _rank_move(board: Board, old: Row, new: Row) -> RankMove:
    return RankMove(
        board=kind_of(board),
        model=old.model,
        owner=old.owner,
        from_version=board.challenge.version,
        from_environment=board.environment_version,
        entry_before=old.entry,
        entry_after=new.entry,
        rank_before=old.rank,
        rank_after=new.rank,
        score_before=old.score,
        score_after=new.score,
    )


def _reason(move: PlannedRun) -> str | None:
    if not (regrade := move.regrade):
        return move.source.why_not
    if regrade.disqualified_at:
        return f"Disqualified: {regrade.disqualified_for}"
    if move.state == "stopped" and move.has_more:
        return "The earlier run has gone on since. Regrade again to bring the rest."
    return regrade.stop_message
