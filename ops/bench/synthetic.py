"""Fills a log with completed episodes far faster than running them would.

A few episodes of each challenge go through the real evaluator and decider, and the rest repeat those
under other owners and models. So the log verifies and replays like any other.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from random import Random
from typing import Any

from msgspec.structs import replace

from runstone.engine.catalog.challenges import ChallengeCatalog
from runstone.engine.domain import events
from runstone.engine.domain.challenge import Case, Challenge
from runstone.engine.domain.digests import derived_id
from runstone.engine.domain.environment import current_environment
from runstone.engine.domain.episode import decider, rules
from runstone.engine.domain.episode.state import evolve, initial_state
from runstone.engine.domain.events.content import Exchange
from runstone.engine.domain.generation import Reply, Usage
from runstone.engine.domain.verdict import FULL_POINTS, Verdict
from runstone.engine.judging.judges import ExactJudge
from runstone.engine.judging.step import Evaluator
from runstone.engine.log.appending import Append, Blob, Head, NewEvent
from runstone.engine.log.store import EventLog, lock_head

OWNERS = [f"user-{number}" for number in range(20)]
MODELS = [f"lab:model-{number}" for number in range(5)]
SLUGS = [f"synthetic-{number}" for number in range(5)]
OVERLAPPING_EPISODES = 8
COPY_EVENTS = 20_000

_Template = tuple[events.Created, list[NewEvent]]
_RIGHT = Verdict("passed", FULL_POINTS, extracted="even", rule="whole_reply")
_WRONG = Verdict("wrong_answer", 0, "Line 1: expected 'even', got 'odd'.")


def events_in_an_episode(cases: int) -> int:
    return 4 + 3 * cases


async def fill(
    log: EventLog, *, episodes: int, cases: int, seed: int = 0, slugs: Sequence[str] = SLUGS
) -> list[str]:
    """Adds that many episodes of that many cases, one in five of them private. Returns their ids."""
    rng = Random(seed)
    templates = []
    for slug in slugs:
        challenge = sums(slug, cases)
        published = await ChallengeCatalog(log).publish(challenge, "owner", operator=True)
        environment = current_environment(None, "exact")
        spec = events.EpisodeSpec("", published.ref, "", "platform", environment, "exact", "case", 1, 3600)
        templates += [_episode(challenge, spec, rng) for _ in range(min(8, episodes // len(slugs) + 1))]
    size = await log.size()
    streams = [derived_id("ep", seed, size, number) for number in range(episodes)]
    rows = _rows(streams, templates, rng)
    while some := list(islice(rows, COPY_EVENTS)):
        await _copy(log, some)
    await log.pool.execute("VACUUM ANALYZE events")
    return streams


def sums(slug: str, cases: int) -> Challenge:
    questions = (
        Case(f"sum-{n}", f"{n} + {n}", expected=str(2 * n), visibility="private" if n % 5 == 4 else "public")
        for n in range(cases)
    )
    return Challenge(slug=slug, title=slug, instructions="Add.", judge=ExactJudge(), cases=tuple(questions))


def _episode(challenge: Challenge, spec: events.EpisodeSpec, rng: Random) -> _Template:
    created = events.Created(spec, ((1, len(challenge.cases)),))
    state, entries = initial_state(created, 0), []

    def record(event: events.Event, content: object = None) -> None:
        for each in decider.with_tally(state, event):
            rules.admit(state, each)
            evolve(state, each, 0)
            entries.append(NewEvent(each, None if content is None else Blob.of(content)))

    evaluator = Evaluator(challenge, state.spec.environment.evaluator)
    record(events.AttemptStarted(1, "synthetic"))
    for step, case in enumerate(challenge.cases):
        private = case.visibility == "private"
        usage = Usage("stop", "synthetic", rng.randrange(50, 500), rng.randrange(1, 200), 1_000, 200)
        right = rng.random() < 0.7
        reply = Reply(str(case.expected) if right else "odd", usage)
        judged = events.Judged(
            step, case.id, private, "passed" if right else "wrong_answer", FULL_POINTS * right
        )
        record(events.StepStarted(step, case.id, private))
        record(
            events.ModelResponded(step, private, usage),
            Exchange(evaluator.messages([case])[-1].content, reply),
        )
        record(decider.report(state, state.attempt, judged), _RIGHT if right else _WRONG)
    record(decider.finish(state, state.attempt))
    return created, entries


def _rows(streams: list[str], templates: list[_Template], rng: Random) -> Iterator[tuple[Any, ...]]:
    def of_episode(stream: str) -> list[tuple[Any, ...]]:
        created, entries = rng.choice(templates)
        spec = replace(created.spec, owner=rng.choice(OWNERS), model=rng.choice(MODELS))
        hashed = Append(Head(stream), [NewEvent(replace(created, spec=spec)), *entries])
        return [(version, stream, *row) for version, row in enumerate(hashed.rows, 1)]

    for first in range(0, len(streams), OVERLAPPING_EPISODES):
        for turn in zip_longest(*map(of_episode, streams[first : first + OVERLAPPING_EPISODES])):
            yield from filter(None, turn)


async def _copy(log: EventLog, rows: list[tuple[Any, ...]]) -> None:
    async with log.transaction() as connection:
        await lock_head(connection)
        ((size, time_us),) = await connection.fetch("SELECT size, time_us FROM log_head")
        time_us = max(time_us, time.time_ns() // 1_000)
        numbered = list(enumerate(rows, size))
        await connection.copy_records_to_table(
            "events", records=[(position, time_us, *row[:-2]) for position, row in numbered]
        )
        await connection.copy_records_to_table(
            "blobs", records=[(position, *row[-2:]) for position, row in numbered if row[-1]]
        )
        await connection.execute("UPDATE log_head SET size = $1, time_us = $2", size + len(rows), time_us)
