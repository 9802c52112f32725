"""What no request or worker would do: end overdue and abandoned episodes, and offer forgotten ones again."""

import asyncio
import contextlib
import itertools
from collections import Counter

import structlog

from runstone.engine.clock import now_us
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.domain.events.wire import UnreadableEvent
from runstone.engine.gateway.spending import forget_old_spending
from runstone.engine.node import Node
from runstone.engine.trials.image_use import forget_unused_images
from runstone.engine.worker import holds, jobs
from runstone.projections.history import queries as history

ROUND_SECONDS = 1
ROUNDS_PER_PURGE = 3_600

logger = structlog.get_logger()


async def keep_house(node: Node) -> None:
    jobless: set[str] = set()
    for rounds in itertools.count():
        if rounds % ROUNDS_PER_PURGE == 0:
            await node.log.pool.execute(
                "DELETE FROM idempotency_keys WHERE created_at < now() - interval '7 days'"
            )
            await forget_old_spending(node.log.pool)
            await forget_unused_images(node.log.pool)
        await asyncio.sleep(ROUND_SECONDS)
        await holds.end_abandoned(node)
        episodes = await history.unfinished_episodes(node.log.pool)
        for summary in episodes:
            # One that a newer release wrote is left to that release, and must not hold up the rest.
            with contextlib.suppress(UnreadableEvent):
                await _expire(node, summary)
        waiting = [summary for summary in episodes if summary.needs_worker]
        jobless = await _offer_again(node, waiting, jobless) if waiting else set()


async def _expire(node: Node, summary: Summary) -> None:
    """For own-machine runs. A worker keeps the deadline of any other."""
    timeout = node.settings.episodes.runner_timeout_seconds
    earliest_us = summary.opened_us + min(summary.spec.deadline_seconds, timeout) * 1_000_000
    if not (summary.is_open and summary.takes_answers) or now_us() < earliest_us:
        return
    journal = await node.journals.of(summary.id)
    if journal.state.is_open and not decider.expire(journal.state, now_us(), timeout):
        return
    failed, _ = await journal.decide(lambda state: decider.expire(state, now_us(), timeout))
    if failed:
        logger.info("episode expired", episode=summary.id, reason=failed.stop_reason)


async def _offer_again(node: Node, episodes: list[Summary], jobless_before: set[str]) -> set[str]:
    """A worker that was paused past its lease deletes the job that another has taken over.

    History trails the log, so an episode that has just ended also looks jobless for one round.
    """
    await jobs.follow_the_clock(node.log.pool)
    async with node.log.transaction() as connection:
        await connection.execute("SELECT pg_advisory_xact_lock(hashtext('runstone housekeeping'))")
        with_jobs = await jobs.episodes_with_jobs(connection)
        jobless, ahead = set(), Counter[str]()
        for summary in episodes:
            if summary.id not in with_jobs:
                jobless.add(summary.id)
                if summary.id in jobless_before:
                    await jobs.enqueue(connection, summary.id, summary.spec, ahead=ahead[summary.spec.owner])
            ahead[summary.spec.owner] += 1
    return jobless
