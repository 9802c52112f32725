import asyncio

import pytest

from tests.support.deployment import echo, quiz


async def test_a_version_is_immutable_and_the_same_content_keeps_it(deployment):
    api = deployment.operator
    first, same = await api.publish(quiz()), await api.publish(quiz())
    second = await api.publish(quiz(title="Renamed", public=3))

    assert same == first
    assert (second["version"], second["id"]) == (2, first["id"])
    assert second["digest"] != first["digest"]
    assert await api.get("/api/challenges/quiz", version=1) == first | {"latest_version": 2}
    assert await api.get(f"/api/challenges/{first['id']}") == second


async def test_unchanged_cases_keep_their_digest_in_a_new_version(deployment):
    api = deployment.operator
    await api.publish(quiz())
    before = (await api.run("quiz"))["challenge"]
    await api.publish(quiz(title="Renamed"))
    after = (await api.run("quiz"))["challenge"]

    assert (after["version"], after["cases_digest"]) == (2, before["cases_digest"])


async def test_a_slug_belongs_to_its_first_publisher(deployment):
    await (await deployment.user("owner")).publish(quiz())

    assert (
        await (await deployment.user("other")).call("POST", "/api/challenges", quiz(title="Mine"))
    ).status == 403


async def test_gold_items_are_the_public_cases_of_one_version(deployment):
    api = deployment.operator
    await api.publish(quiz(public=5))
    first = await api.get("/api/challenges/quiz/gold-items", limit=2)
    await api.publish(quiz(public=1))

    rest = await api.get("/api/challenges/quiz/gold-items", cursor=first["next_cursor"])

    assert [case["id"] for case in first["items"] + rest["items"]] == ["c0", "c1", "c2", "c3", "c4"]


async def test_the_list_pages_and_searches(deployment):
    api = deployment.operator
    for slug in ("beta", "alpha", "gamma"):
        await api.publish(quiz(slug))

    assert [each["slug"] for each in await api.items("/api/challenges", limit=2)] == [
        "alpha",
        "beta",
        "gamma",
    ]
    assert [each["slug"] for each in await api.items("/api/challenges", search="AMM")] == ["gamma"]


async def test_a_challenge_may_be_larger_than_other_requests(deployment):
    cases = [{"id": str(n), "input": "x" * 200_000, "expected": "x" * 200_000} for n in range(90)]

    assert (await deployment.operator.publish(echo(cases=cases)))["cases"] == 90


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"cases": []}, "case"),
        ({"cases": [{"id": "a", "prompt": "p", "expceted": "1"}]}, "expceted"),
        ({"cases": [{"id": "twin", "prompt": "p", "expected": "1"}] * 2}, "twin"),
        ({"judge": {"type": "rubric", "dimensions": [{"name": "right"}]}}, "model"),
    ],
)
async def test_a_faulty_challenge_is_refused_with_its_cause(deployment, fields, named):
    reply = await deployment.operator.call("POST", "/api/challenges", quiz(**fields))

    assert (reply.status, await deployment.platform.log.size()) == (400, 0)
    assert named in reply.json["error"]["message"]


@pytest.mark.parametrize(
    ("tables", "sandbox_type", "reason"),
    [
        ({}, "python", "runtime_disabled"),
        ({"sandbox": {}, "worker": False}, "docker", "worker_not_configured"),
        ({}, "e2b", "unsupported_sandbox_type"),
    ],
)
async def test_an_unavailable_runtime_is_explained_alike_everywhere(deploy, tables, sandbox_type, reason):
    deployment = await deploy(**tables)
    api = deployment.operator
    await api.publish(echo(blueprint={"sandbox_type": sandbox_type}, allow_local_execution=True))
    size = await deployment.platform.log.size()

    runtime = (await api.get("/api/challenges/echo/run-options"))["runtime"]

    assert (runtime["available"], runtime["reason"]) == (False, reason)
    assert (await api.get("/api/challenges/echo/recipe"))["runtime"] == runtime
    run = {"challenge": "echo", "model": "lab:model", "skill": "Be brief."}
    for path, body in (("/api/episodes", run), ("/api/v1/runs", run | {"provider": "ollama"})):
        refused = await api.call("POST", path, body)
        assert refused.status == 409
        assert refused.json["error"] == {"code": "SANDBOX_RUNTIME_UNAVAILABLE", "message": runtime["message"]}
    assert await deployment.platform.log.size() == size
    if sandbox_type != "e2b":
        assert (await api.command("doctor", "--json")).json["runtime"] == runtime


async def test_a_model_only_challenge_has_no_runtime(deployment):
    await deployment.operator.publish(quiz())

    options = await deployment.operator.get("/api/challenges/quiz/run-options")

    assert (options["runtime"], options["execution_mode"], options["label"]) == (
        None,
        "llm_only",
        "Model-only evaluation",
    )


async def test_a_suite_is_loaded_once_and_dropped_when_memory_is_short(deployment, monkeypatch):
    catalog = deployment.platform.challenges
    for slug in ("one", "two"):
        await deployment.operator.publish(quiz(slug))
    one, two = (await catalog.find("one")).ref, (await catalog.find("two")).ref

    first, second = await asyncio.gather(catalog.suite(one), catalog.suite(one))
    monkeypatch.setattr("runstone.engine.catalog.challenges.BYTES_IN_MEMORY", 1)
    await catalog.suite(two)

    assert first is second
    assert await catalog.suite(one) is not first
