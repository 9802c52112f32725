import asyncio

import pytest

from tests.support.deployment import quiz

RUN = {"challenge": "quiz", "model": "lab:model"}


async def test_episodes_started_together_cannot_pass_the_limit_on_open_ones(deploy):
    deployment = await deploy(worker=False, limits={"concurrent_episodes": 3})
    twin = await deploy(
        database_url=deployment.platform.url,
        home=deployment.platform.home,
        worker=False,
        limits={"concurrent_episodes": 3},
    )
    await deployment.operator.publish(quiz())
    runners = [await deployment.user("runner"), await twin.user("runner")]

    replies = await asyncio.gather(*(runner.call("POST", "/api/episodes", RUN) for runner in runners * 5))

    assert sorted(reply.status for reply in replies) == [201] * 3 + [429] * 7
    assert all(int(reply.headers["Retry-After"]) >= 1 for reply in replies if reply.status == 429)
    await (await deployment.user("other")).start("quiz")
    started = next(reply.json for reply in replies if reply.status == 201)
    await runners[0].post(f"/api/episodes/{started['id']}/cancel")
    await runners[0].start("quiz")


@pytest.mark.parametrize(
    ("limits", "code"),
    [({"episodes_per_day": 1}, "DAILY_EPISODE_LIMIT"), ({"tokens_per_day": 5}, "DAILY_TOKEN_LIMIT")],
)
async def test_a_daily_limit_says_when_it_lifts(deploy, limits, code):
    api = (await deploy(limits=limits)).operator
    await api.publish(quiz())
    await api.run("quiz")

    reply = await api.call("POST", "/api/episodes", RUN)

    assert (reply.status, reply.code) == (429, code)
    assert 86_000 < int(reply.headers["Retry-After"]) <= 86_401


@pytest.mark.parametrize("limit", ["episodes_per_day", "concurrent_episodes"])
async def test_a_batch_is_told_to_wait_only_if_it_could_ever_fit(deploy, limit):
    api = (await deploy(worker=False, limits={limit: 2})).operator
    await api.publish(quiz())
    await api.start("quiz")

    fits, never = [
        await api.call("POST", "/api/suites", {"challenges": ["quiz"], "models": models})
        for models in (["lab:1", "lab:2"], ["lab:1", "lab:2", "lab:3"])
    ]

    assert (fits.status, "Retry-After" in fits.headers) == (429, True)
    assert (never.status, never.code, "Retry-After" in never.headers) == (400, "TOO_MANY_EPISODES", False)


async def test_the_request_rate_is_each_users_own(deploy):
    deployment = await deploy(limits={"requests_per_second": 2})
    runner, other = await deployment.user("runner"), await deployment.user("other")

    replies = await asyncio.gather(*(runner.call("GET", "/api/challenges") for _ in range(30)))

    assert {(reply.status, reply.headers.get("Retry-After")) for reply in replies} == {
        (200, None),
        (429, "1"),
    }
    await other.get("/api/challenges")


async def test_a_body_over_the_limit_is_refused_unread(deployment):
    reader, writer = await asyncio.open_connection(*deployment.url.removeprefix("http://").split(":"))
    head = f"POST /api/episodes HTTP/1.1\r\nHost: x\r\nx-api-key: {deployment.operator.key}\r\n"
    writer.write(f"{head}Content-Length: 999999999\r\n\r\n".encode())

    assert b" 413 " in await reader.readline()
    writer.close()
