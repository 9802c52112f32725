"""Signs checkpoints of the log, and never one that contradicts an earlier one."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import structlog

from runstone.engine.errors import InvalidInput, Unavailable
from runstone.engine.log.database import Connection, Queryable
from runstone.engine.log.store import EventLog
from runstone.engine.proof import keyring, merkle, tree
from runstone.engine.proof.files import replacing
from runstone.engine.proof.keyring import KEY_FILE_VARIABLE, Keyring
from runstone.engine.proof.notes import sign
from runstone.engine.proof.statements import Checkpoint, checkpoint_text

SIGN_EVERY_SECONDS = 3.0

_WAY_ON = "`runstone audit rotate-key --after-loss`"


class Notary:
    def __init__(self, log: EventLog, home: Path) -> None:
        self._log = log
        self._key_file = keyring.key_file(home)
        self._memory = home / "checkpoints"
        # Requests that wait their turn here hold no connection.
        self._turn = asyncio.Lock()
        self.refusal: Unavailable | None = None

    async def run(self) -> None:
        """While signing is refused, `refusal` says why, and episodes go on running."""
        signed_size = None
        while True:
            if await self._log.size() != signed_size:
                try:
                    signed_size = (await self.checkpoint()).size
                except Unavailable as refusal:
                    if self.refusal is None or self.refusal.code != refusal.code:
                        structlog.get_logger().error("checkpoints_refused", reason=refusal.message)
                    self.refusal = refusal
            await asyncio.sleep(SIGN_EVERY_SECONDS)

    async def checkpoint(self) -> Checkpoint:
        """Covers every event that was committed before the call."""
        return (await self.notarise())[0]

    async def latest(self) -> Checkpoint:
        return await _published(self._log.pool) or await self.checkpoint()

    async def notarise(self) -> tuple[Checkpoint, Keyring]:
        """A checkpoint of the present, and the keys that go with it."""
        async with self._signing() as (connection, keys, size):
            await self._require_right_to_sign(connection, keys, size)
            return await self._sign(connection, keys, size), keys

    async def keys(self) -> Keyring:
        published = await _published(self._log.pool)
        keys = await self._load_keys(self._log.pool)
        self._require_own(published, keys)
        return keys

    async def rotate_key(self, *, after_loss: bool = False) -> Keyring:
        """`after_loss` goes on from a lost key or lost events, and admits the latter in the hand-over."""
        async with self._signing() as (connection, keys, size):
            abandons = None
            if after_loss:
                abandons = await self._lost_size(connection, keys, size)
            else:
                await self._require_right_to_sign(connection, keys, size)
            keys = await asyncio.to_thread(keyring.rotate, self._key_file, keys, abandons)
            await self._sign(connection, keys, size)
            return keys

    async def inclusion_proof(self, position: int, size: int) -> list[bytes]:
        if not 0 <= position < size:
            raise InvalidInput(f"A log of {size} events has no position {position}.")
        return await self._proof(merkle.inclusion_spans(position, size), size)

    async def consistency_proof(self, old_size: int, size: int) -> list[bytes]:
        if not 0 < old_size <= size:
            raise InvalidInput(f"The older size must be from 1 to the newer size, {size}.")
        return await self._proof(merkle.consistency_spans(old_size, size), size)

    async def _proof(self, spans: Sequence[merkle.Span], size: int) -> list[bytes]:
        if size > (present := await self._log.size()):
            raise InvalidInput(f"The log has only {present} events.")
        await tree.grow(self._log.pool, size)
        return await tree.hashes(self._log.pool, spans)

    @contextlib.asynccontextmanager
    async def _signing(self) -> AsyncIterator[tuple[Connection, Keyring, int]]:
        """One signer at a time, over all processes and hosts. It holds up no append."""
        async with self._turn:
            await tree.grow(self._log.pool, await self._log.size())
            async with self._log.transaction() as connection:
                await connection.execute("SELECT pg_advisory_xact_lock(hashtext('runstone notary'))")
                size = await connection.fetchval("SELECT size FROM log_head")
                await tree.grow(connection, size)
                yield connection, await self._load_keys(connection), size

    async def _load_keys(self, database: Queryable) -> Keyring:
        origin = "runstone/" + await database.fetchval("SELECT id FROM installation")
        return await asyncio.to_thread(keyring.load, self._key_file, origin)

    async def _require_right_to_sign(self, connection: Connection, keys: Keyring, size: int) -> None:
        self._require_own(await _published(connection), keys)
        if (lost := await self._lost_size(connection, keys, size)) is not None:
            raise Unavailable(
                f"The log does not extend the checkpoint of {lost} events signed earlier, so nothing "
                f"more is signed. An operator must restore a backup that holds those events, or admit the "
                f"loss with {_WAY_ON}.",
                code="LOG_FORKED",
            )

    def _require_own(self, published: Checkpoint | None, keys: Keyring) -> None:
        if published and not keys.lineage.signed(published):
            raise Unavailable(
                f"This log is signed with another key than the one at {self._key_file}. An operator must put "
                f"that key there or name it in {KEY_FILE_VARIABLE}, or, if it is gone, run {_WAY_ON}.",
                code="SIGNING_KEY_MISMATCH",
            )

    async def _lost_size(self, connection: Connection, keys: Keyring, size: int) -> int | None:
        """The size of the largest earlier checkpoint that the log no longer extends."""
        earlier = filter(None, {self._remembered(keys), await _published(connection)})
        for promise in sorted(earlier, reverse=True):
            if keys.lineage.disowns(promise):
                continue
            if promise.size > size or await tree.hashes(connection, [(0, promise.size)]) != [promise.root]:
                return promise.size
        return None

    async def _sign(self, connection: Connection, keys: Keyring, size: int) -> Checkpoint:
        [root] = await tree.hashes(connection, [(0, size)])
        note = sign(checkpoint_text(keys.signer.public.name, size, root), keys.signer)
        checkpoint = Checkpoint.parse(note)
        # On disk before anyone can see it.
        if checkpoint != self._remembered(keys):
            await asyncio.to_thread(self._remember, keys, note)
        await connection.execute(
            "INSERT INTO latest_checkpoint (note) VALUES ($1)"
            " ON CONFLICT (only_row) DO UPDATE SET note = $1 WHERE latest_checkpoint.note <> $1",
            note,
        )
        self.refusal = None
        return checkpoint

    def _memory_file(self, keys: Keyring) -> Path:
        return self._memory / keys.signer.public.name.rpartition("/")[2]

    def _remembered(self, keys: Keyring) -> Checkpoint | None:
        path = self._memory_file(keys)
        try:
            return Checkpoint.parse(path.read_text("utf-8", errors="replace"))
        except FileNotFoundError:
            return None
        except InvalidInput:
            raise Unavailable(f"{path} should hold the last signed checkpoint, and is damaged.") from None

    def _remember(self, keys: Keyring, note: str) -> None:
        self._memory.mkdir(parents=True, exist_ok=True)
        with replacing(self._memory_file(keys)) as file:
            file.write(note.encode())


async def _published(database: Queryable) -> Checkpoint | None:
    note = await database.fetchval("SELECT note FROM latest_checkpoint")
    return Checkpoint.parse(note) if note else None
