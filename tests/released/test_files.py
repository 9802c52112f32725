"""What auditors and harness authors kept from the first release."""

import json
import shutil
from pathlib import Path

import pytest

from runstone.cli.audit_files import open_file, read_receipt
from runstone.engine.audit.receipt import verify_receipt
from tests.audit.exports import replay, said, verify
from tests.released.stored import EPISODES, FOLDER, KEPT, KEY, as_far_as, unzipped
from tests.support.deployment import run_command

SHOWN = json.loads(unzipped("api.json"))


@pytest.mark.parametrize(
    ("name", "verdicts", "not_recomputed"),
    [
        ("owner-log", 115, {"private": 1, "erased": 1}),
        ("owner-challenge", 73, {"erased": 1}),
        ("owner-episode", 2, {}),
        ("stranger-log", 60, {"private": 56, "erased": 1}),
        ("stranger-challenge", 35, {"private": 38, "erased": 1}),
        ("stranger-episode", 1, {"private": 1}),
    ],
)
async def test_an_export_verifies_and_replays_to_the_boards_that_were_shown(name, verdicts, not_recomputed):
    data = unzipped(f"exports/{name}.jsonl")
    assert verify(data, KEY, KEPT).extends == [KEPT.size]

    report = await replay(data, key=KEY)

    assert (said(report), report.remarks) == ("", [])
    assert (report.counts["verdicts"], report.not_recomputed) == (verdicts, not_recomputed)
    slug = "essays" if name.endswith("episode") else "quiz"
    *_, latest = (
        each
        for each in report.boards
        if (each.board.challenge.slug, each.board.provenance_level) == (slug, "platform_verified")
    )
    assert [(row.rank, row.model, row.score) for row in latest.rows if row.rank] == [
        (row["rank"], row["model"], row["score"]) for row in SHOWN["boards"][slug]["trusted"]["items"]
    ]


@pytest.mark.parametrize("path", sorted((FOLDER / "receipts").iterdir()), ids=lambda path: path.stem)
def test_a_receipt_proves_the_ending_that_was_shown(path):
    with open_file(path) as file:
        attested = verify_receipt(read_receipt(file), KEY)

    shown = SHOWN["episodes"]["operator"][path.stem]
    assert attested.episode == EPISODES[path.stem]
    assert (attested.status, attested.score) == (shown["status"], shown["score"])


async def test_local_records_are_listed_as_they_were(tmp_path):
    stored = Path(__file__).with_name("records_with_logs")
    shutil.copytree(stored, tmp_path / ".runstone")

    listed = await run_command("records", "--json", env={}, cwd=tmp_path)

    then = json.loads(stored.with_suffix(".json").read_bytes())
    assert as_far_as(then, listed.json) == then
