"""What the first release wrote for the challenges in examples/."""

from base64 import b64decode
from hashlib import sha256
from pathlib import Path

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from runstone.cli.audit_files import read_kept, read_key
from runstone.engine.audit.receipt import Receipt, verify_receipt
from runstone.engine.log import migrate
from runstone.engine.log.database import own_connection
from tests.audit.exports import export, lines_of, replay, said, verify

STORED = Path(__file__).parent / "examples"
EXPORT = (STORED / "export.jsonl").read_bytes()
MIGRATIONS_THEN = (1, 2, 3, 4)
UNIT_SUMS = [("lab:careful", 87.5), ("lab:sloppy", 50)]


async def test_a_version_1_export_and_receipt_verify_and_replay():
    key, receipt = read_key(str(STORED / "key.txt")), STORED / "receipt.json"
    assert verify_receipt(msgspec.json.decode(receipt.read_bytes(), type=Receipt), key).score == 87.5
    assert verify(EXPORT, key, read_kept(receipt)).events == 100
    report = await replay(EXPORT, key=key)
    assert (said(report), report.counts["verdicts"]) == ("", 9)
    assert report.not_recomputed == {"private": 15, "erased": 1}
    assert [(row.model, row.score) for row in report.boards[0].rows] == UNIT_SUMS


@pytest.fixture
async def url(databases):
    async with databases.fresh(migrated=False) as empty:
        yield empty


async def test_a_first_release_database_migrates_rebuilds_and_gives_its_board(url, deploy, monkeypatch):
    then = {number: migrate.migrations()[number] for number in MIGRATIONS_THEN}
    with monkeypatch.context() as first_release:
        first_release.setattr(migrate, "migrations", lambda: then)
        await migrate.migrate(url)
    async with own_connection(url) as connection:
        for table in ("events", "blobs"):
            dump = STORED / f"{table}.csv"
            columns = dump.read_text().partition("\n")[0].split(",")
            await connection.copy_to_table(table, source=dump, columns=columns, format="csv", header=True)
        await connection.execute(
            "UPDATE log_head SET (size, time_us) = (SELECT count(*), max(time_us) FROM events)"
        )

    api = (await deploy(database_url=url, worker=False)).operator
    rows = await api.items("/api/challenges/unit-sums/leaderboard")
    assert [(row["model"], row["score"]) for row in rows] == UNIT_SUMS
    report = await replay(await export(api))
    assert (said(report), report.counts["verdicts"], report.not_recomputed) == ("", 24, {"erased": 1})


def test_a_checker_written_from_the_formats_page_alone_accepts_an_export():
    def hashed(*parts):
        return sha256(b"".join(parts)).digest()

    def root(leaves):
        if len(leaves) == 1:
            return leaves[0]
        split = 1 << (len(leaves) - 1).bit_length() - 1
        return hashed(b"\1", root(leaves[:split]), root(leaves[split:]))

    def signed_lines(note, key):
        text, signature = note.split("\n\n")
        public = Ed25519PublicKey.from_public_bytes(b64decode(key.split("+", 2)[2])[1:])
        public.verify(b64decode(signature.split()[-1])[4:], f"{text}\n".encode())
        return text.split("\n")

    lines, heads, leaves = lines_of(EXPORT), {}, []
    for line in lines:
        each, raw = msgspec.json.decode(line), msgspec.json.decode(line, type=dict[str, msgspec.Raw])
        if each.get("record") == "checkpoint":
            checkpoint = each
        if "position" not in each:
            continue
        if "salt" in each:
            salt = b64decode(each["salt"])
            body, time = hashed(salt, raw["body"]), hashed(salt, each["time_us"].to_bytes(8))
        else:
            body, time = b64decode(each["body_commitment"]), b64decode(each["time_commitment"])
        content = b64decode(each.get("content_commitment", "")) or bytes(32)
        if "content" in each:
            assert hashed(b64decode(each["content_salt"]), raw["content"]) == content
        stream, name = each["stream"], "{stream} {version} {type}".format(**each)
        heads[stream] = hashed(heads.get(stream, bytes(32)), body, content, name.encode())
        leaves.append(hashed(b"\0", each["position"].to_bytes(8), time, heads[stream]))

    _, size, signed_root = signed_lines(checkpoint["note"], checkpoint["key"])
    assert (int(size), b64decode(signed_root)) == (len(leaves), root(leaves))
    assert signed_lines(each["note"], checkpoint["key"]) == ["runstone export 1", hashed(*lines[:-1]).hex()]
