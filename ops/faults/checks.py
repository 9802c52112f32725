"""What must hold after any faults. Each check returns what it found wrong."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from ops.faults.cluster import Cluster
from ops.faults.traffic import CHALLENGES, Told
from runstone.engine.domain import events
from runstone.engine.domain.events import trial, wire
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.domain.trial.state import episode_of
from runstone.engine.log.database import own_connection

Streams = dict[str, list[Recorded]]
_ENDING = events.Completed | events.Failed | events.Cancelled


async def read_streams(url: str, prefix: str) -> Streams:
    async with own_connection(url) as connection:
        rows = await connection.fetch(
            "SELECT position, time_us, stream, version, type, body FROM events"
            " WHERE starts_with(stream, $1) ORDER BY position",
            prefix,
        )
    streams = defaultdict(list)
    for position, time_us, stream, version, wire_type, body in rows:
        streams[stream].append(Recorded(position, time_us, stream, version, wire.decode(wire_type, body)))
    return dict(streams)


def acknowledged(streams: Streams, told: Told) -> Iterator[str]:
    for episode in told.started.keys() ^ streams.keys():
        yield f"{episode} was {'lost' if episode in told.started else 'made twice'}."
    stored = {
        (row.stream, row.version, wire.name_of(row.event), position)
        for rows in streams.values()
        for row in rows
        for position in (row.position, None)
    }
    for episode, version, kind, _ in told.events - stored:
        yield f"{episode} has lost event {version} ({kind}), which a client had seen."
    for episode, accepted in told.cancels.items():
        if accepted and not any(isinstance(row.event, events.Cancelled) for row in streams.get(episode, [])):
            yield f"{episode} has lost an accepted cancel."


def one_verdict(streams: Streams, told: Told) -> Iterator[str]:
    for episode, slug in told.started.items():
        rows = streams.get(episode, [])
        verdicts = Counter(row.event.step for row in rows if isinstance(row.event, events.Judged))
        allowed = (0, 1) if any(isinstance(row.event, events.Cancelled) for row in rows) else (1,)
        for step in range(len(CHALLENGES[slug]["cases"])):
            if verdicts[step] not in allowed:
                yield f"Step {step} of {episode} has {verdicts[step]} verdicts."


def one_ending(streams: Streams) -> Iterator[str]:
    """A stopped episode may still land the calls that it had in flight. A completed one is silent."""
    for episode, rows in streams.items():
        ended: events.Event | None = None
        for row in rows:
            is_ending, is_resume = isinstance(row.event, _ENDING), isinstance(row.event, events.Resumed)
            if isinstance(ended, events.Completed) or (is_ending if ended else is_resume):
                yield f"{episode} has {wire.name_of(row.event)} out of turn, at event {row.version}."
            if is_ending or is_resume:
                ended = row.event if is_ending else None
        if not ended:
            yield f"{episode} never ended."


def same_scores(streams: Streams, told: Told, undisturbed: dict[str, str]) -> Iterator[str]:
    """`undisturbed` names each challenge's episode that met no fault."""

    def verdicts(episode: str) -> set[tuple[int, str, int]]:
        judged = (row.event for row in streams.get(episode, []))
        return {(each.step, each.kind, each.points) for each in judged if isinstance(each, events.Judged)}

    for episode, slug in told.started.items():
        if differing := verdicts(episode) - verdicts(undisturbed[slug]):
            yield f"{episode} has verdicts that an undisturbed run has not: {sorted(differing)}."
        score, expected = told.scores[episode], told.scores[undisturbed[slug]]
        if score != expected and not (score is None and episode in told.cancels):
            yield f"{episode} scored {score}, and an undisturbed run {expected}."


def nothing_bought_twice(
    streams: Streams, calls: Counter[str], silenced: list[tuple[str, int]], lanes: int
) -> Iterator[str]:
    """Each call is recorded, apart from one for each lane of a worker that was killed or paused."""
    for episode, rows in streams.items():
        created = rows[0].event
        assert isinstance(created, events.Created)
        if created.spec.runs_trials:
            continue
        made = calls[created.spec.model]
        recorded = sum(isinstance(row.event, events.ModelResponded) for row in rows)
        excused = lanes * len(list(takeovers({episode: rows}, silenced)))
        if not recorded <= made <= recorded + excused:
            yield f"{episode} made {made} calls and recorded {recorded}, with {excused} excused."


def no_turn_bought_twice(streams: Streams, trials: Streams, calls: Counter[str]) -> Iterator[str]:
    """Each call is recorded, apart from one for each attempt at a trial that ended without a word."""
    counts: defaultdict[str, Counter[type]] = defaultdict(Counter)
    for stream, rows in trials.items():
        counts[episode_of(stream) or ""].update(type(row.event) for row in rows)
    for episode, count in counts.items():
        created = streams[episode][0].event
        assert isinstance(created, events.Created)
        made, recorded = calls[created.spec.model], count[trial.TurnTaken]
        excused = count[trial.TrialTaken] - count[trial.TrialReleased] - count[trial.TrialGraded]
        if not recorded <= made <= recorded + excused:
            yield f"{episode} made {made} calls and recorded {recorded} turns, with {excused} excused."


async def audit(cluster: Cluster, key: str) -> list[str]:
    export = cluster.home / "export.jsonl"
    export.unlink(missing_ok=True)
    failed, said = await cluster.command("audit", "export", "--out", export)
    return [f"audit export: {said}"] if failed else await audit_file(cluster, export, key)


async def audit_file(cluster: Cluster, export: Path, key: str) -> list[str]:
    names = ("verify", "replay")
    results = await asyncio.gather(*(cluster.command("audit", name, export, "--key", key) for name in names))
    return [f"audit {name}: {said}" for name, (failed, said) in zip(names, results, strict=True) if failed]


async def rebuild(cluster: Cluster) -> list[str]:
    failed, said = await cluster.command("projections", "rebuild", "--dry-run", "--json")
    return [f"A rebuild differs: {said}"] if failed or json.loads(said)["differences"] != [] else []


async def no_containers(cluster: Cluster, seconds: float, *statuses: str) -> list[str]:
    for _ in range(round(seconds * 5)):
        if not await cluster.containers(*statuses):
            return []
        await asyncio.sleep(0.2)
    return [f"Container {left.id[:12]} was left." for left in await cluster.containers(*statuses)]


def takeovers(streams: Streams, silenced: list[tuple[str, int]]) -> Iterator[tuple[int, int]]:
    """For each episode of a worker: when that was killed or paused, and the next attempt or the end."""
    turns = events.AttemptStarted | events.AttemptReleased | _ENDING
    for rows in streams.values():
        # A cancelled episode's worker stays, to land the calls that it has in flight.
        marks = [
            row
            for row in rows
            if isinstance(row.event, turns) and not isinstance(row.event, events.Cancelled)
        ]
        for held, following in pairwise(marks):
            for worker, time_us in silenced:
                was_its = isinstance(held.event, events.AttemptStarted) and held.event.worker == worker
                if was_its and held.time_us <= time_us < following.time_us:
                    yield time_us, following.time_us


def seconds_to_move_on(waits: Iterable[tuple[int, int]], database_faults: list[int]) -> list[float]:
    """From the worker's fault or a later one of the database, after which every worker gets a new lease."""
    return sorted(
        (moved_us - max([lost_us, *(each for each in database_faults if each < moved_us)])) / 1e6
        for lost_us, moved_us in waits
    )
