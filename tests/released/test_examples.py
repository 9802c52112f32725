"""What the first release wrote for the challenges in examples/."""

from pathlib import Path

import msgspec
import pytest

from runstone.cli.audit_files import read_kept, read_key
from runstone.engine.audit.receipt import Receipt, verify_receipt
from runstone.engine.log import migrate
from runstone.engine.log.database import own_connection
from tests.audit.exports import export, replay, said, verify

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
