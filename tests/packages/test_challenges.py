import json
import shutil

import pytest

from runstone.engine.domain.digests import digest_of
from runstone.engine.domain.environment import current_environment
from runstone.sandbox.packages import store
from runstone.sandbox.python import package_stocks
from tests.packages.support import challenge
from tests.support.deployment import eventually, open_deployment, quiz
from tests.trials.harnesses import publish_harness

REPLY = "```python\nimport counting\ndef f(): return counting.VERSION\n```"


@pytest.fixture(scope="module")
async def sandboxed(databases, index, tmp_path_factory):
    """Under bubblewrap, since a Docker engine would keep images from one run of these tests to the next."""
    index.add("counting", "1.0", "VERSION = 1")
    async with (
        databases.fresh() as url,
        open_deployment(tmp_path_factory.mktemp("home"), url, sandbox={"backend": "bubblewrap"}) as shared,
    ):
        yield shared


def test_an_environment_without_packages_keeps_its_digest():
    environment = current_environment(None, "exact")
    released = {"runtime": None, "verifier": environment.verifier, "evaluator": environment.evaluator}
    assert environment.digest == digest_of(released)


async def test_listing_packages_needs_the_scope(sandboxed):
    refused = await (await sandboxed.user("ann")).call(
        "POST", "/api/challenges", challenge("a", ["counting"])
    )
    assert refused.status == 403
    assert "build:images" in refused.text


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (challenge("bad", ["counting>=9"]), "counting>=9 (from versions: 1.0)"),
        (challenge("bad", ["counting @ file:///x.whl"]), "no URL, path or option"),
        (quiz(blueprint={"packages": ["counting"]}), "needs code to run"),
        (quiz(blueprint={"wheels": [{"file": "a", "sha256": "b"}]}), "filled in by publishing"),
    ],
)
async def test_what_cannot_be_met_is_refused_with_its_cause(sandboxed, given, cause):
    refused = await sandboxed.operator.call("POST", "/api/challenges", given)
    assert refused.status == 400
    assert cause in refused.json["error"]["message"]


async def test_a_later_release_changes_nothing_until_the_requirements_do(sandboxed, index):
    api = sandboxed.operator
    index.add("moving", "1.0", "VERSION = 1")
    sandboxed.model.answer = lambda *_: REPLY.replace("counting", "moving")
    first = await api.publish(challenge("moving", ["moving"]))
    index.add("moving", "2.0", "VERSION = 2")
    assert (await api.publish(challenge("moving", ["Moving "])))["version"] == 1
    retitled = await api.publish(challenge("moving", ["moving"], title="Another"))
    assert retitled["blueprint"]["wheels"] == first["blueprint"]["wheels"]
    before = await api.run("moving")
    assert before["score"] == 100
    assert before["environment"]["packages"] == first["blueprint"]["wheels"]
    prompt = sandboxed.model.asked[-1][1][-1]["content"]
    assert prompt.endswith("You may use the standard library and these packages: moving.")

    await api.publish(challenge("moving", ["moving>=2"]))
    after = await api.run("moving")
    assert after["score"] == 0
    assert after["environment_version"] != before["environment_version"]
    assert "moving 2.0" in (await api.call("GET", f"/episodes/{after['id']}/proof")).text


async def test_a_checker_of_a_plain_reply_imports_them(sandboxed):
    checker = "import counting\nassert counting.VERSION == 1"
    judge = {"type": "checker", "program": checker}
    await sandboxed.operator.publish(quiz("checked", judge=judge, blueprint={"packages": ["counting"]}))
    sandboxed.model.answer = lambda *_: "anything"
    assert (await sandboxed.operator.run("checked"))["score"] == 100
    assert "packages" not in sandboxed.model.asked[-1][1][-1]["content"]


async def test_a_harness_is_run_on_such_a_challenge(sandboxed):
    api = sandboxed.operator
    await api.publish(challenge("harnessed", ["counting"]))
    await publish_harness(api, "relay", "answer(ask(task))")
    sandboxed.model.answer = lambda *_: REPLY
    assert (await api.run("harnessed", harness="relay"))["score"] == 100


async def test_a_worker_without_the_wheels_says_why_and_does_other_work(sandboxed, index, monkeypatch):
    api, wheel = sandboxed.operator, index.add("scarce", "1.0", "VERSION = 1")
    monkeypatch.setattr(package_stocks, "RETRY_SECONDS", 3)
    sandboxed.model.answer = lambda *_: "```python\ndef f(): return 1\n```"
    await api.publish(challenge("scarce", ["scarce"]))
    await api.publish(challenge("plain", []))
    shutil.rmtree(store._store())
    wheel.rename(hidden := wheel.with_suffix(".gone"))
    episode = await api.start("scarce")

    async def says_why():
        holdup = (await api.get(f"/api/episodes/{episode['id']}"))["holdup"]
        return holdup and "scarce==1.0" in holdup["message"]

    await eventually(says_why)
    assert (await api.run("plain"))["score"] == 100
    assert sandboxed.model.asked[-1][1][-1]["content"].endswith("Use only the standard library.")
    hidden.rename(wheel)
    assert (await api.wait(episode))["score"] == 100


async def test_a_folder_is_tried_published_and_audited_with_its_packages(sandboxed, index, tmp_path):
    api = sandboxed.operator
    index.add("tried", "1.0", "VERSION = 1")
    manifest = 'slug = "tried"\ntitle = "T"\nsolution = "solution.py"\n[judge]\ntype = "check"\n'
    (tmp_path / "challenge.toml").write_text(
        f'{manifest}[blueprint]\nsandbox_type = "python"\npackages = ["tried"]\n'
    )
    case = {"id": "a", "prompt": "Write f.", "check": "import tried\nassert f() == tried.VERSION == 1"}
    (tmp_path / "cases.jsonl").write_text(json.dumps(case | {"visibility": "public"}))
    (tmp_path / "solution.py").write_text("import tried\ndef f(): return tried.VERSION\n")
    published = await api.command("challenge", "publish", tmp_path, "--json")
    assert published.json["checked"], published

    index.add("tried", "2.0", "VERSION = 2")
    again = await api.command("challenge", "publish", tmp_path)
    assert "version 1:" in again.stdout, again
    assert "tried 1.0" in again.stdout
    checked = await api.command("challenge", "check", tmp_path)
    assert "resolve to tried 2.0" in checked.stdout
    assert checked.exit_code == 1

    sandboxed.model.answer = lambda *_: REPLY.replace("counting", "tried")
    episode = await api.run("tried")
    assert episode["score"] == 100
    exported = await api.command("audit", "export", "--episode", episode["id"], "--out", tmp_path / "export")
    assert exported.exit_code == 0, exported
    replayed = await api.command("audit", "replay", tmp_path / "export", "--reexecute", "--json")
    assert replayed.exit_code == 0, replayed
    assert replayed.json["counts"]["programs_run_again"] == 1
