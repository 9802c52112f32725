import codecs

import pytest

from runstone.api.failures import failure_of
from tests.support.deployment import quiz


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/api/episodes", None, "JSON body"),
        ("/api/episodes", b'{"skill": "' + b"x" * 200_000, "truncated"),
        ("/api/episodes", {"challenge": "quiz", "model": "new:model"}, "restarted"),
        ("/api/api/episodes", None, "/api/api/episodes"),
    ],
    ids=["no body", "a large body cut short", "an unknown provider", "an unknown route"],
)
async def test_a_refusal_names_its_cause(deployment, path, body, named):
    await deployment.operator.publish(quiz())

    assert named in (await deployment.operator.call("POST", path, body)).json["error"]["message"]


async def test_a_body_may_start_with_a_byte_order_mark(deployment):
    body = codecs.BOM_UTF8 + b'{"name": "brief", "instructions": "Be brief."}'

    assert (await deployment.operator.post("/api/skills", body))["name"] == "brief"


def test_an_outage_does_not_say_where_the_database_is():
    status, problem, _ = failure_of(OSError("Connect call failed ('db.internal', 5432)"))

    assert (status, problem.code, "db.internal" in problem.message) == (503, "DATABASE_UNAVAILABLE", False)


@pytest.mark.parametrize("wrong", [{"image_digest": "x" * 201}, {"memory_mb": -1}], ids=["text", "number"])
async def test_a_runtime_that_no_worker_could_have_is_refused(deployment, wrong):
    owner = await deployment.signed_in("owner")
    await owner.post("/api/v1/environments", {"name": "pinned"})
    runtime = {"backend": "docker", "image_digest": "sha256:0", "python_version": "3.11.7", "hash_seed": 0}
    runtime |= {"memory_mb": 512, "processes": 64, "disk_mb": 64, "container_per_execution": False}
    path = "/api/v1/environments/pinned/versions"

    assert (await owner.call("POST", path, {"runtime": runtime | wrong})).status == 400
    assert (await owner.call("POST", path, {"runtime": runtime})).status == 201


async def test_an_unknown_name_gets_the_names_that_its_caller_may_have_meant(deployment):
    api, narrow = deployment.operator, await deployment.user("narrow", ["run:episodes"])
    for slug in ("sums-easy", "sums-hard"):
        await api.publish(quiz(slug))
    await api.post("/api/skills", {"name": "terse", "instructions": "Be brief."})

    async def said(caller, **asked):
        reply = await caller.call("POST", "/api/episodes", {"model": "lab:model"} | asked)
        return reply.json["error"]["message"].partition("'. ")[2]

    assert await said(api, challenge="smus-easy") == "Did you mean 'sums-easy'?"
    assert await said(api, challenge="SUMS") == "Did you mean 'sums-easy' or 'sums-hard'?"
    assert await said(api, challenge="sums-easy", skill="trese") == "Did you mean 'terse'?"
    assert await said(api, challenge="sums-easy", skill="terse@7") == "Did you mean 'terse'?"
    assert await said(api, challenge="unlike-any") == await said(narrow, challenge="sums") == ""
    assert "Did you mean" in (await api.call("GET", "/challenges/sums-esy")).text
