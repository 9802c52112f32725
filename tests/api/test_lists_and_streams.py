import asyncio
import json

from runstone.api.services import challenges, steps
from runstone.engine.accounts import keys
from tests.support.deployment import quiz

SSE = {"accept": "text/event-stream"}


def streamed(text):
    return [json.loads(line[6:]) for line in text.split("\n") if line.startswith("data: ")]


async def test_history_filters_and_pages_stably_while_it_grows(deployment):
    api = deployment.operator
    await api.publish(quiz())
    ids = [(await api.run("quiz", f"lab:m{n % 2}"))["id"] for n in range(5)]
    first = await api.get("/api/episodes", limit=2)
    await api.run("quiz")

    rest = await api.get("/api/episodes", cursor=first["next_cursor"])

    assert [each["id"] for each in first["items"] + rest["items"]] == ids[::-1]
    assert [each["id"] for each in await api.items("/api/episodes", model="lab:m1", challenge="quiz")] == [
        ids[3],
        ids[1],
    ]
    assert await api.items("/api/episodes", status="failed") == []
    assert (await api.call("GET", "/api/episodes", cursor="nonsense")).status == 400


async def test_a_page_of_large_steps_ends_early_and_loses_none(deployment, monkeypatch):
    monkeypatch.setattr(steps, "PAGE_BYTES", 100)
    api = deployment.operator
    await api.publish(quiz(public=120, private=0))
    episode = await api.run("quiz")

    assert len((await api.get(f"/api/episodes/{episode['id']}/steps"))["items"]) == steps.FIRST_READ_STEPS
    assert [step["step"] for step in await api.steps(episode)] == list(range(120))


async def test_a_page_of_large_cases_ends_early_and_loses_none(deployment, monkeypatch):
    api, path = deployment.operator, "/api/challenges/quiz/cases"
    await api.publish(quiz(public=3, private=2))
    whole = (await api.get(path))["items"]
    monkeypatch.setattr(challenges, "PAGE_BYTES", 10)

    assert (await api.get(path))["items"] == whole[:1]
    assert await api.items(path) == whole


async def test_events_stream_live_and_resume_after_the_last_one_seen(deployment):
    api, released = deployment.operator, asyncio.Event()

    async def answer(model, prompt):
        await released.wait()
        return prompt[-1]

    deployment.model.answer = answer
    await api.publish(quiz())
    episode = await api.start("quiz")
    path = f"/api/episodes/{episode['id']}/events"

    async with api.http.get(api.url + path, headers=api.headers | SSE) as reply:
        early = await reply.content.readuntil(b"event: step_started\n")
        released.set()
        live = streamed((early + await reply.read()).decode())

    assert live == await api.events(episode)
    assert streamed((await api.call("GET", path, headers=SSE | {"Last-Event-ID": "4"})).text) == live[4:]


async def test_revoking_a_key_ends_its_stream(deploy):
    deployment = await deploy(worker=False)
    await deployment.operator.publish(quiz())
    runner = await deployment.user("runner")
    path, pool = f"/api/episodes/{(await runner.start('quiz'))['id']}", deployment.platform.pool

    async with runner.http.get(f"{runner.url}{path}/events", headers=runner.headers | SSE) as reply:
        await reply.content.readuntil(b"event: created\n")
        await keys.revoke(pool, (await keys.list_(pool))[0].id)
        await deployment.operator.post(f"{path}/cancel")

        assert b"cancelled" not in await reply.read()


async def test_a_creating_call_sent_again_creates_nothing(deployment):
    api, run = deployment.operator, {"challenge": "quiz", "model": "lab:model"}
    key = {"Idempotency-Key": "once"}
    assert (await api.call("POST", "/api/episodes", run, headers=key)).status == 404
    await api.publish(quiz())

    replies = await asyncio.gather(*(api.call("POST", "/api/episodes", run, headers=key) for _ in range(5)))
    replies.append(await api.call("POST", "/api/episodes", run, headers=key))

    (episode,) = await api.items("/api/episodes")
    assert {(reply.status, reply.json["id"]) for reply in replies} == {(201, episode["id"])}
    assert (
        await api.call("POST", "/api/episodes", run | {"repeats": 2}, headers=key)
    ).code == "IDEMPOTENCY_KEY_REUSED"


async def test_submissions_are_their_owners_and_must_be_links(deployment):
    runner, other = await deployment.user("runner"), await deployment.user("other")
    link = {"url": "https://example.com/solution", "title": "Mine", "toolchain": "make"}

    made = await runner.post("/api/challenges/submissions", link)

    assert await runner.items("/api/user/submissions") == [made]
    assert made.items() >= link.items()
    assert await other.items("/api/user/submissions") == []
    assert (
        await runner.call("POST", "/api/challenges/submissions", link | {"url": "javascript:1"})
    ).status == 400
