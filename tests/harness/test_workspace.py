import asyncio
import json
import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.harness.commands import git, runstone
from tests.support.deployment import open_deployment, quiz

ROOT = Path(__file__).parents[2]
PAGES = (ROOT / "docs/how-to/gate-in-ci.md", ROOT / "docs/reference/local-records.md")
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", "".join(map(Path.read_text, PAGES)), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
async def server(databases, tmp_path_factory):
    async with databases.fresh() as url, open_deployment(tmp_path_factory.mktemp("home"), url) as deployment:
        yield deployment


def blocks(language):
    return [text for tag, text in BLOCKS if tag == language]


async def shell(*arguments, user=None):
    variables = {"RUNSTONE_URL": user.url, "RUNSTONE_API_KEY": user.key} if user else {}
    options = {"env": os.environ | variables, "capture_output": True, "text": True}
    return await asyncio.to_thread(subprocess.run, ["bash", "-e", *arguments], **options)


def without_ids(text):
    return re.sub(r"run_[0-9a-f]+", "", text)


async def test_the_manuals_commands_gate_a_change_in_a_new_repository(server):
    published = await server.operator.command("challenge", "publish", ROOT / "examples/sort-numbers")
    assert published.exit_code == 0, published.stderr
    runner = await server.user("runner")
    (fetch, *offline), (recipe, submit) = blocks("sh"), blocks("bash")

    assert (await shell("-c", fetch, user=runner)).returncode == 0
    gate = await shell("-c", "\n".join(offline))
    assert (gate.returncode, without_ids(gate.stdout)) == (0, without_ids(blocks("text")[0])), gate.stderr

    Path("gate.sh").write_text(recipe)
    Path("harness").mkdir()
    Path("candidate.sh").rename("harness/run.sh")
    git("add", ".")
    git("commit", "-qm", "Add a harness")
    Path("baseline.sh").rename("harness/run.sh")
    assert (await shell("gate.sh", "HEAD")).returncode == 1
    assert "### Regressions" in Path("gate.md").read_text()
    assert ElementTree.parse("gate.xml").find(".//testcase[@name='min_delta']/failure") is not None

    assert (await shell("-c", submit, user=runner)).returncode == 0
    (submission,) = await runner.items("/api/user/submissions")
    assert (submission["challenge"], submission["toolchain"]) == ("sort-numbers", "my-agent")


async def test_start_moves_to_a_new_version_but_never_loses_an_edit_unasked(server):
    operator, examples = server.operator, Path("eval/examples.json")
    await operator.publish(quiz(public=2))
    await operator.command("start", "quiz")
    assert [case["id"] for case in json.loads(examples.read_text())] == ["c0", "c1"]

    await operator.publish(quiz(public=3))
    assert (await operator.command("start", "quiz", "--json")).json["version"] == 2

    await operator.publish(quiz(public=0))
    examples.write_text("mine")
    refused = await operator.command("start", "quiz")
    assert (refused.exit_code, examples.read_text()) == (2, "mine")
    assert "eval/examples.json" in refused.stderr
    assert "version 2" in Path("CHALLENGE.md").read_text()

    assert (await operator.command("start", "quiz", "--force")).exit_code == 0
    assert "version 3" in Path("CHALLENGE.md").read_text()
    assert not examples.exists()


def test_submit_does_not_guess_the_challenge_from_a_damaged_manifest():
    Path(".runstone.json").write_text("{")
    outcome = runstone("submit", "--url", "https://example.com", "--title", "Mine")

    assert outcome.code == 2
    assert "--challenge" in outcome.stderr
