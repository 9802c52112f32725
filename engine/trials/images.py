"""Giving every trial of a challenge version the same images, on whichever engine it runs.

The first worker to need an image builds or pulls it, and pins its id. Where workers have several engines,
images in use go through the database to the others. Only one that no engine has any more is made again.
"""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from weakref import WeakValueDictionary

import structlog

from runstone.engine.catalog.harnesses import harness_source
from runstone.engine.domain.digests import digest_of
from runstone.engine.domain.events import HarnessRef
from runstone.engine.log.database import Queryable, own_connection
from runstone.engine.node import Node
from runstone.engine.trials.image_use import IN_USE
from runstone.engine.worker import roster
from runstone.sandbox.harness.images import with_harness
from runstone.sandbox.workspace.provider import Workspaces
from runstone.sandbox.workspace.results import BadImage
from runstone.sandbox.workspace.task import Setup, TaskImages, TaskSetting

SHARE_EVERY_SECONDS = 1
# With no sign of an upload for this long, no other engine has the image.
PATIENCE_SECONDS = 8
# So that an `install` which fails is not run again for each of an episode's trials.
FAILURE_KEPT_SECONDS = 60
CHUNK_BYTES = 4 * 2**20

# Classes of advisory lock: the making of one image, the upload of one, and any upload.
_MAKING, _UPLOAD, _ANY_UPLOAD = 3, 4, 5

logger = structlog.get_logger()


class PinnedImages:
    def __init__(self, node: Node, workspaces: Workspaces) -> None:
        self._pool, self._url, self._workspaces = node.log.pool, node.url, workspaces
        self._log = node.log
        self._failed: dict[str, tuple[float, str]] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def provide(self, version_digest: str, task: TaskSetting) -> TaskImages:
        """They are on this worker's engine on return. Raises BadImage."""
        setups = filter(None, (task.task.setup, task.tests.setup))
        inputs = digest_of((version_digest, [setup.image or setup.files for setup in setups]))
        return await self._provide(inputs, partial(self._workspaces.provide, task))

    async def with_harness(
        self, images: TaskImages, setup: Setup, harness: HarnessRef, *, as_root: bool
    ) -> TaskImages:
        """A separate verifier keeps the task's own image, in which the harness has planted nothing."""

        async def make() -> TaskImages:
            now = time.monotonic()
            self._failed = {key: each for key, each in self._failed.items() if each[0] > now}
            if inputs in self._failed:
                raise BadImage(self._failed[inputs][1])
            source = await harness_source(self._log, harness)
            try:
                agent = await with_harness(
                    self._workspaces.images, images.agent, setup, source, as_root=as_root
                )
            except BadImage as problem:
                self._failed[inputs] = time.monotonic() + FAILURE_KEPT_SECONDS, str(problem)
                raise
            return TaskImages(agent, images.verifier or images.agent)

        inputs = digest_of((images, harness.digest, as_root))
        return await self._provide(inputs, make)

    async def _provide(self, inputs: str, make: Callable[[], Awaitable[TaskImages]]) -> TaskImages:
        async with self._turns.setdefault(inputs, asyncio.Lock()):
            pinned = await self._pinned(inputs)
            if pinned and await self._obtain(pinned):
                return pinned
            async with own_connection(self._url) as connection:
                await connection.execute("SELECT pg_advisory_lock($1, hashtext($2))", _MAKING, inputs)
                if (latest := await self._pinned(inputs)) and latest != pinned and await self._obtain(latest):
                    return latest
                made = await make()
                if latest and made != latest:
                    logger.warning("image made again", lost=latest.agent, made=made.agent)
                await connection.execute(
                    "INSERT INTO image_pins VALUES ($1, $2, $3)"
                    " ON CONFLICT (inputs) DO UPDATE SET agent = $2, verifier = $3",
                    *(inputs, made.agent, made.verifier),
                )
                return made

    async def share(self) -> None:
        """Uploads what this engine has and another may need, so that a trial can outlive its machine."""
        if await self._has_other_engines():
            wanted = f"SELECT image FROM ({IN_USE}) used WHERE NOT EXISTS"
            for (image,) in await self._pool.fetch(
                f"{wanted} (SELECT FROM image_chunks WHERE image = used.image)"
            ):
                if await self._workspaces.images.has(image):
                    await self._upload(image)

    async def _pinned(self, inputs: str) -> TaskImages | None:
        # Not waiting for the disk: a time of use that a crash forgets does no harm.
        rows = await self._pool.fetch(
            "UPDATE image_pins SET used_at = now() WHERE inputs = $1"
            " RETURNING agent, verifier, set_config('synchronous_commit', 'off', true)",
            inputs,
        )
        return TaskImages(rows[0][0], rows[0][1]) if rows else None

    async def _obtain(self, pinned: TaskImages) -> bool:
        for image in filter(None, (pinned.agent, pinned.verifier)):
            if not await self._workspaces.images.has(image):
                if not await self._is_coming(image):
                    return False
                await self._workspaces.images.load(image, self._download(image))
        return True

    async def _is_coming(self, image: str) -> bool:
        """Returns once the image is in the database, or never will be."""
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while not await _is_uploaded(self._pool, image):
            if not await self._pool.fetchval("SELECT pg_try_advisory_xact_lock($1, 0)", _ANY_UPLOAD):
                give_up_at = time.monotonic() + PATIENCE_SECONDS
            if time.monotonic() > give_up_at or not await self._has_other_engines():
                return False
            await asyncio.sleep(0.2)
        return True

    async def _has_other_engines(self) -> bool:
        return any(
            offer.engine != self._workspaces.engine_id for offer in await roster.live_offers(self._pool)
        )

    async def _upload(self, image: str) -> None:
        async with own_connection(self._url) as connection, connection.transaction():
            # An engine writes the whole archive to its disk before it sends the first byte.
            await connection.execute("SET LOCAL idle_in_transaction_session_timeout = '10min'")
            await connection.execute("SELECT pg_advisory_xact_lock_shared($1, 0)", _ANY_UPLOAD)
            take = "SELECT pg_try_advisory_xact_lock($1, hashtext($2))"
            if await connection.fetchval(take, _UPLOAD, image) and not await _is_uploaded(connection, image):
                numbers = itertools.count()
                async for chunk in _in_chunks(self._workspaces.images.save(image)):
                    await connection.execute(
                        "INSERT INTO image_chunks VALUES ($1, $2, $3)", image, next(numbers), chunk
                    )

    async def _download(self, image: str) -> AsyncIterator[bytes]:
        for number in itertools.count():
            query = "SELECT data FROM image_chunks WHERE image = $1 AND number = $2"
            if (chunk := await self._pool.fetchval(query, image, number)) is None:
                return
            yield chunk


async def _is_uploaded(database: Queryable, image: str) -> bool:
    return bool(await database.fetchval("SELECT EXISTS (SELECT FROM image_chunks WHERE image = $1)", image))


async def _in_chunks(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    gathered = bytearray()
    async for piece in pieces:
        gathered += piece
        if len(gathered) >= CHUNK_BYTES:
            yield bytes(gathered)
            gathered.clear()
    if gathered:
        yield bytes(gathered)
