"""Rounds of faults under steady traffic, with every check after each round."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path
from unittest.mock import patch

import aiohttp
import tomli_w

from ops.faults import checks
from ops.faults.cluster import Cluster
from ops.faults.injection import Injector
from ops.faults.postgres import open_postgres
from ops.faults.relay import open_relay
from ops.faults.terminals import share_a_home
from ops.faults.traffic import CHALLENGES, Model, Traffic
from runstone.engine.accounts import keys
from runstone.engine.accounts.caller import SCOPES
from runstone.engine.domain import events
from runstone.engine.domain.events import trial
from runstone.engine.log.database import open_pool
from runstone.engine.log.migrate import migrate
from runstone.engine.providers.scripted import scripted_endpoint
from runstone.sandbox.backends.docker_discovery import connect

CLIENTS = ("quiz", "quiz", "quiz", "quiz", "echo", "echo", "chores")
LANES = 8
# A container that was created but never started waits for a worker's next sweep.
SWEEP_SECONDS = 75


class Suite:
    def __init__(self, cluster: Cluster, traffic: Traffic, injector: Injector, model: Model) -> None:
        self.model = model
        self.cluster, self.traffic, self.injector = cluster, traffic, injector
        self.undisturbed: dict[str, str] = {}
        self.streams: checks.Streams = {}
        self.trials: checks.Streams = {}
        self.key = ""

    async def round(self, faults: int) -> list[str]:
        """Returns what is wrong afterwards."""
        cluster, told = self.cluster, self.traffic.told
        async with cluster.running(cluster.workers):
            await cluster.until_up(cluster.apis + cluster.workers)
            if not self.undisturbed:
                await self._run_undisturbed()
            async with asyncio.TaskGroup() as group:
                injecting = group.create_task(self.injector.inject(faults))
                for slug in CLIENTS:
                    group.create_task(self._keep_busy(slug, injecting))
            await cluster.until_up(cluster.apis + cluster.workers)
            audit, rebuild, unswept = await asyncio.gather(
                checks.audit(cluster, self.key),
                checks.rebuild(cluster),
                checks.no_containers(cluster, SWEEP_SECONDS, "created", "exited", "dead"),
            )
        self.streams = await checks.read_streams(cluster.url, "ep_")
        self.trials = await checks.read_streams(cluster.url, "tr_")
        return [
            *checks.acknowledged(self.streams, told),
            *checks.one_verdict(self.streams, told),
            *checks.one_ending(self.streams),
            *checks.same_scores(self.streams, told, self.undisturbed),
            *checks.nothing_bought_twice(self.streams, self.model.calls, self.injector.silenced, LANES),
            *checks.no_turn_bought_twice(self.streams, self.trials, self.model.calls),
            *await share_a_home(cluster.home / f"terminals-{self.injector.counts.total()}"),
            *audit,
            *rebuild,
            *(unswept or await checks.no_containers(cluster, 10)),
            *told.server_errors,
        ]

    def figures(self) -> dict[str, object]:
        told, injector = self.traffic.told, self.injector
        waits = list(checks.takeovers(self.streams, injector.silenced))
        stored = [row.event for rows in (self.streams | self.trials).values() for row in rows]
        return {
            "faults": dict(self.injector.counts),
            "episodes": len(self.streams),
            "events": sum(map(len, self.streams.values())),
            "model calls made": self.model.calls.total(),
            "model calls recorded": sum(map(_is_a_call, stored)),
            "trials": len(self.trials),
            "restores of trials": sum(isinstance(event, trial.TrialRestored) for event in stored),
            "events seen by clients": len(told.events),
            "cancels that won": sum(told.cancels.values()),
            "cancels that came too late": list(told.cancels.values()).count(False),
            "episodes resumed after worker_failure": told.resumed,
            "episodes held by a killed or paused worker": len(waits),
            "seconds to move on": _spread(checks.seconds_to_move_on(waits, injector.database_faults)),
            "seconds with the database's faults": _spread(checks.seconds_to_move_on(waits, [])),
        }

    async def _run_undisturbed(self) -> None:
        self.key = (await self.traffic.call("GET", "/api/audit/key"))[1]["key"]
        for challenge in CHALLENGES.values():
            status, reply = await self.traffic.call("POST", "/api/challenges", challenge)
            assert status == 201, reply
        episodes = await asyncio.gather(*map(self.traffic.run, CHALLENGES))
        self.undisturbed = dict(zip(CHALLENGES, episodes, strict=True))
        assert all(0 < (score or 0) < 100 for score in self.traffic.told.scores.values())

    async def _keep_busy(self, slug: str, injecting: asyncio.Task[None]) -> None:
        while not injecting.done():
            await self.traffic.run(slug)


def _spread(ordered: list[float]) -> dict[str, float] | None:
    return (
        {"median": round(ordered[len(ordered) // 2], 1), "most": round(ordered[-1], 1)} if ordered else None
    )


def _is_a_call(event: events.Event) -> bool:
    return isinstance(event, trial.TurnTaken) or (
        isinstance(event, events.ModelResponded) and not event.trial
    )


@contextlib.asynccontextmanager
async def open_suite(folder: Path, *, seed: int, lease: float, workers: int) -> AsyncIterator[Suite]:
    """`folder` must have a short path, since it holds a socket."""
    async with contextlib.AsyncExitStack() as stack:
        docker, address = await connect()
        stack.push_async_callback(docker.close)
        stack.enter_context(patch.dict(os.environ, DOCKER_HOST=address))
        postgres = await stack.enter_async_context(open_postgres(folder / "postgres"))
        relay, model = await stack.enter_async_context(open_relay(postgres.url)), Model()
        model_url = await stack.enter_async_context(scripted_endpoint(model))
        settings = {
            "providers": {"lab": {"type": "openai-compatible", "base_url": model_url, "concurrency": LANES}},
            "sandbox": {"backend": "docker"},
            "worker": {"lease_seconds": lease},
        }
        (folder / "runstone.toml").write_text(tomli_w.dumps(settings))
        await migrate(postgres.url)
        async with open_pool(postgres.url, 1) as pool:
            installation = await pool.fetchval("SELECT id FROM installation")
            _, key = await keys.create(pool, "owner", [scope for scope in SCOPES if scope != "admin"])
        cluster = Cluster(folder, relay.url, installation, docker, workers=workers)
        await stack.enter_async_context(cluster.running(cluster.apis))
        http = await stack.enter_async_context(aiohttp.ClientSession())
        traffic = Traffic(cluster, http, key, seed)
        yield Suite(cluster, traffic, Injector(cluster, postgres, relay, traffic, seed, lease), model)
