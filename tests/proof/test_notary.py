import asyncio
import stat
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from runstone.engine.domain.events.catalog import LOG_STREAM, BlobErased, Submitted
from runstone.engine.errors import InvalidInput, NotFound, Unavailable, WrongState
from runstone.engine.log.appending import Blob, Head, NewEvent
from runstone.engine.proof import keyring, merkle, notary, tree
from runstone.engine.proof.erasure import erase_content
from runstone.engine.proof.notary import Notary
from tests.proof import superuser


async def write(log, count):
    await log.append(Head(f"sub_{uuid.uuid4().hex}"), [NewEvent(Submitted("owner", None))] * count)


async def leaves_of(log):
    rows = await log.pool.fetch(
        r"""
        SELECT sha256('\x00'::bytea || int8send(position) || CASE version
            WHEN 1 THEN '\x02'::bytea || sha256(hash || veil) ELSE '\x01'::bytea || previous_hash END || veil)
        FROM events, sha256(sha256(salt || int8send(time_us)) || hash) veil ORDER BY position
        """
    )
    return [row[0] for row in rows]


async def refusal_of(signer):
    with pytest.raises(Unavailable) as refused:
        await signer.checkpoint()
    return refused.value.code


async def test_checkpoints_and_proofs_from_the_stored_tree_agree_with_the_events(log, tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "PAGE_LEAVES", 512)
    signer = Notary(log, tmp_path)
    assert (await signer.checkpoint()).root == merkle.EMPTY_ROOT
    kept = []
    for count in (1, 254, 1, 1, 511, 1500):
        await write(log, count)
        kept.append(await signer.checkpoint())
    leaves, last = await leaves_of(log), kept[-1]
    assert (await signer.keys()).signer.public.signed(last.note)
    for old in kept:
        assert old.root == merkle.root_of(leaves[: old.size])
        proof = await signer.consistency_proof(old.size, last.size)
        assert merkle.proves_consistency(old.size, old.root, last.size, last.root, proof)
        for position in {0, old.size // 2, old.size - 1}:
            proof = await signer.inclusion_proof(position, old.size)
            assert merkle.proves_inclusion(leaves[position], position, old.size, proof, old.root)
    assert await log.pool.fetchval("SELECT count(*) FROM subtrees") == 8 + 4 + 2 + 1
    for beyond in (
        signer.inclusion_proof(5, 5),
        signer.inclusion_proof(0, 9999),
        signer.consistency_proof(0, 5),
    ):
        with pytest.raises(InvalidInput):
            await beyond


async def test_the_loop_signs_as_the_log_grows(log, tmp_path, monkeypatch):
    monkeypatch.setattr(notary, "SIGN_EVERY_SECONDS", 0.01)
    signer = Notary(log, tmp_path)
    await signer.checkpoint()
    running = asyncio.create_task(signer.run())
    await write(log, 3)
    async with asyncio.timeout(20):
        while (await signer.latest()).size < 3:
            await asyncio.sleep(0.01)
    running.cancel()


def test_signers_that_start_at_once_share_one_key_that_only_its_owner_can_read(tmp_path):
    path = keyring.key_file(tmp_path)
    with ThreadPoolExecutor(8) as threads:
        keys = set(threads.map(lambda _: keyring.load(path, "runstone/test").signer.public, range(8)))
    assert len(keys) == 1
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


async def test_a_second_host_signs_only_with_the_logs_own_key(log, tmp_path, monkeypatch):
    (second := tmp_path / "second").mkdir()
    first = await Notary(log, tmp_path).checkpoint()
    assert await refusal_of(Notary(log, second)) == "SIGNING_KEY_MISMATCH"
    monkeypatch.setenv(keyring.KEY_FILE_VARIABLE, str(keyring.key_file(tmp_path)))
    assert await Notary(log, second).checkpoint() == first


async def test_a_rotation_reaches_every_process_and_keeps_the_line_of_keys(log, tmp_path):
    signer, other_process = Notary(log, tmp_path), Notary(log, tmp_path)
    old = (await other_process.notarise())[1].signer.public
    await signer.rotate_key()
    new = (await signer.rotate_key()).signer.public
    checkpoint, keys = await other_process.notarise()
    assert (new.signed(checkpoint.note), old.signed(checkpoint.note)) == (True, False)
    assert keys.lineage.keys[::2] == [old, new]


async def test_a_fork_is_never_signed_until_an_operator_admits_the_loss(log, tmp_path):
    await write(log, 10)
    await Notary(log, tmp_path).checkpoint()
    await superuser.restore_to(log, 6)
    signer = Notary(log, tmp_path)
    assert await refusal_of(signer) == "LOG_FORKED"
    await write(log, 9)
    assert await refusal_of(signer) == "LOG_FORKED"
    with pytest.raises(Unavailable, match="--after-loss"):
        await signer.rotate_key()
    keys = await signer.rotate_key(after_loss=True)
    assert [hand_over.abandons for hand_over in keys.lineage.hand_overs] == [10]
    assert (await signer.checkpoint()).size == 15
    await superuser.restore_to(log, 14)
    assert await refusal_of(signer) == "LOG_FORKED"


async def test_a_lost_key_is_replaced_only_when_an_operator_says_so(log, tmp_path):
    await write(log, 3)
    signer = Notary(log, tmp_path)
    await signer.checkpoint()
    keyring.key_file(tmp_path).unlink()
    assert await refusal_of(signer) == "SIGNING_KEY_MISMATCH"
    keys = await signer.rotate_key(after_loss=True)
    assert keys.signer.public.signed((await signer.checkpoint()).note)
    assert keys.lineage.hand_overs[0].abandons is None


async def test_a_damaged_key_file_is_named_and_left_alone(log, tmp_path):
    keyring.key_file(tmp_path).write_text("not a key")
    assert await refusal_of(Notary(log, tmp_path)) == "SIGNING_KEY_UNUSABLE"
    assert keyring.key_file(tmp_path).read_text() == "not a key"


async def test_content_is_erased_once_and_on_the_record(log):
    submitted = Submitted("owner", None)
    await log.append(Head("sub_1"), [NewEvent(submitted, Blob.of("a secret")), NewEvent(submitted)])
    erasure = BlobErased(0, "operator", "It held a password.")
    assert await asyncio.gather(erase_content(log, erasure), erase_content(log, erasure)) == [erasure] * 2
    assert await erase_content(log, BlobErased(0, "other", "Again.")) == erasure
    assert await log.read_content("sub_1", 1, str) is None
    assert [each.event for each in await log.history(LOG_STREAM)] == [erasure]
    for position, refusal in ((1, WrongState), (99, NotFound)):
        with pytest.raises(refusal):
            await erase_content(log, BlobErased(position, "operator", "No."))
