"""The whole deployment's state as Prometheus gauges, beside what this process has measured."""

from collections.abc import Mapping

from prometheus_client import REGISTRY, CollectorRegistry, Gauge, generate_latest

from runstone.api.platform import Platform
from runstone.api.services.queue import queue_depth
from runstone.engine.log.database import Queryable
from runstone.engine.proof.statements import Checkpoint
from runstone.projections import generations


async def exposition(platform: Platform) -> bytes:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, value: float) -> None:
        Gauge(f"runstone_{name}", meaning, registry=registry).set(value)

    def gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> None:
        family = Gauge(f"runstone_{name}", meaning, [label], registry=registry)
        for key, value in values.items():
            family.labels(key).set(value)

    pool = platform.pool
    queued, running = await queue_depth(platform)
    workers, live = await platform.workers(), await generations.read(pool, "live")
    ready = sum(worker.runtime is not None for worker in workers)
    lags = {name: generation.lag for name, generation in live.items()}
    halted = {name: generation.halted is not None for name, generation in live.items()}

    gauges("queue_depth", "Episodes in the queue.", "state", {"queued": queued, "running": running})
    gauges("workers", "Live workers.", "sandbox", {"ready": ready, "none": len(workers) - ready})
    gauges("projection_lag_events", "Events that a projection has yet to read.", "projection", lags)
    gauges("projection_halted", "1 if a projection has stopped at an event.", "projection", halted)
    gauge("log_events", "Events in the log.", await platform.log.size())
    gauge("checkpoint_age_seconds", "How long an event has waited to be signed.", await _unsigned_for(pool))
    gauge("signing_refused", "1 if this process refuses to sign.", platform.notary.refusal is not None)
    return generate_latest(registry) + generate_latest(REGISTRY)


async def _unsigned_for(database: Queryable) -> float:
    """An idle log is not signed again, so the time since the last signature would raise false alarms."""
    note = await database.fetchval("SELECT note FROM latest_checkpoint")
    seconds = await database.fetchval(
        "SELECT extract(epoch FROM clock_timestamp()) - time_us / 1e6 FROM events WHERE position = $1",
        Checkpoint.parse(note).size if note else 0,
    )
    return max(float(seconds or 0), 0)
