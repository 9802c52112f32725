import asyncio
import base64
import functools
import re

from aiohttp import web

from runstone.api.app import create_app
from runstone.api.openapi import routes_of
from tests.support.deployment import echo, eventually, program, quiz
from tests.support.judges import RUBRIC, marks

MARKER = "PRIVATE7MARKER"
# However it is aligned in base64, one of these shows.
SPELLINGS = [MARKER, *(base64.b64encode(MARKER[shift:].encode())[:12].decode() for shift in range(3))]
OF_SOMETHING_ELSE = re.compile(
    r"/static/|/users/|/suites/|/schema/openapi.json/"
    r"|/api/(skills|harnesses|suites|v1/environments|projections/jobs)/"
)
ECHOING = program(
    "import sys\ntext = input()\nprint(text)\nprint(text, file=sys.stderr)\nraise ValueError(text)"
)


@functools.cache
def routes(platform):
    return list(routes_of(create_app(platform)))


async def everything_readable(deployment, api, slug, episode):
    """The replies of every GET route and page. One that is not found has not been checked, and so fails."""
    board = await api.get(f"/api/challenges/{slug}/leaderboard")
    names = {
        "entry": (board["items"] + board["unranked"])[0]["entry"],
        "candidate": episode["id"],
    }
    query = {"episode": episode["id"], "baseline": episode["id"], "candidate": episode["id"]}
    texts = []
    for path, method, _ in routes(deployment.platform):
        if method != "GET" or OF_SOMETHING_ELSE.match(path):
            continue
        names["id"] = slug if "challenge" in path else episode["id"]
        for step in range(episode["counts"]["total"] if "{step}" in path else 1):
            target = path.format_map(names | {"step": step})
            reply = await api.call("GET", target, **query)
            is_withheld = "{step}" in path and episode["status"] != "completed"
            assert reply.status < 500, target
            assert reply.status != 404 or is_withheld or reply.code.startswith("TRIAL_NOT_"), target
            texts.append(reply.text)
    stream = await api.call(
        "GET", f"/api/episodes/{episode['id']}/events", headers={"accept": "text/event-stream"}
    )
    return "\n".join([*texts, stream.text])


def holds_marker(text):
    return any(spelling in text for spelling in SPELLINGS)


async def test_what_a_program_and_a_judge_echo_reaches_no_one_else(sandboxed, capfd):
    def answer(model, prompt):
        return marks(sandboxed.model, reason=prompt) if model == "judge" else ECHOING

    sandboxed.model.answer = answer
    owner, runner = await sandboxed.user("owner"), await sandboxed.signed_in("runner")
    cases = [
        {"id": "open", "input": "plain\n", "expected": "plain", "visibility": "public"},
        {"id": "secret", "input": f"{MARKER}\n", "expected": MARKER},
    ]
    checker = {"type": "checker", "program": f"import sys\nraise ValueError('{MARKER}'[:0])"}
    for slug, judge in (("tokens", {"type": "tokens"}), ("judged", RUBRIC), ("checked", checker)):
        await owner.publish(echo(slug, cases=cases, judge=judge))
        if slug == "checked":
            sandboxed.model.answer = lambda model, prompt: program("print(input())")
        episode = await runner.run(slug)

        assert not holds_marker(await everything_readable(sandboxed, runner, slug, episode)), slug
        assert holds_marker(str(await owner.steps(episode)))
    assert not holds_marker(str([messages for model, messages in sandboxed.model.asked if model != "judge"]))
    assert not holds_marker("".join(capfd.readouterr()))


async def test_a_provider_that_quotes_a_private_prompt_in_an_error_reaches_no_one_else(deployment):
    owner, runner = await deployment.user("owner"), await deployment.user("runner")
    await owner.publish(quiz(cases=[{"id": "secret", "prompt": MARKER, "expected": "1"}]))

    for status in (400, 401):
        reply = {"error": {"message": f"Cannot take {MARKER}"}}
        deployment.model.answer = lambda model, prompt: web.json_response(reply, status=status)  # noqa: B023
        episode = await runner.run("quiz")

        assert not holds_marker(await everything_readable(deployment, runner, "quiz", episode))
        assert holds_marker(str(await owner.steps(episode)))


async def test_a_private_step_shows_only_its_id_verdict_and_status(sandboxed):
    sandboxed.model.answer = lambda model, prompt: program("print(input())")
    await (await sandboxed.user("owner")).publish(echo(public=0, private=1))
    runner = await sandboxed.user("runner")

    episode = await runner.run("echo")

    assert await runner.steps(episode) == [
        {
            "step": 0,
            "case_id": "c0",
            "visibility": "private",
            "passed": True,
            "score": 100,
            "verdict": "passed",
            "sandbox": {"status": "completed", "stdout": None, "stderr": None},
            **dict.fromkeys(("extracted", "expected", "tags")),
        }
    ]
    events = await runner.events(episode)
    assert [event["type"] for event in events] == [
        "created",
        "attempt_started",
        "judged",
        "tallied",
        "completed",
    ]
    assert events[2]["time"] is None
    trace = await runner.get(f"/api/episodes/{episode['id']}/trace")
    assert (trace["items"], trace["incomplete_because"]) == ([], "private_calls_withheld")


async def test_private_verdicts_stay_hidden_until_the_episode_completes(deployment):
    async def answer(model, prompt):
        await asyncio.sleep(300 if prompt.endswith("3") else 0)
        return prompt[-1]

    deployment.model.answer = answer
    owner, runner = await deployment.user("owner"), await deployment.user("runner")
    await owner.publish(quiz(public=1, private=3))
    episode = await runner.start("quiz")
    path = f"/api/episodes/{episode['id']}"

    async def three_are_judged():
        return (await owner.get(path))["counts"]["passed"] == 3

    await eventually(three_are_judged)
    seen = await runner.get(path)
    assert (seen["counts"]["passed"], seen["settled"], seen["usage"]) == (1, 3, None)
    await runner.post(f"{path}/cancel")

    seen = await runner.get(path)
    assert (seen["counts"]["passed"], seen["withheld"], seen["usage"]) == (1, 2, None)
    assert "totals" not in (await runner.events(episode))[-1]["data"]
    assert [step["case_id"] for step in await runner.steps(episode)] == ["c0"]
    assert len(await runner.events(episode, type="judged")) == 1
    assert (await runner.call("GET", f"{path}/steps/1")).status == 404


async def test_a_judge_that_does_not_fit_quotes_private_cases_to_their_owner_alone(deployment):
    owner, runner = await deployment.user("owner"), await deployment.user("runner")
    await owner.publish(quiz(cases=[{"id": "secret", "prompt": "Say it", "expected": f"{MARKER} 8 or 9"}]))
    rejudge = f"/api/episodes/{(await runner.run('quiz'))['id']}/rejudge"
    await owner.publish(quiz(judge={"type": "numeric"}))

    refused = await runner.call("POST", rejudge)

    assert (refused.status, holds_marker(refused.text)) == (409, False)
    assert holds_marker((await owner.call("POST", rejudge)).text)


async def test_a_judges_refusal_on_a_private_step_is_not_quoted_on_a_public_one(deployment):
    refusal, started = {"error": {"message": f"Cannot take {MARKER}"}}, []
    public_step_began = asyncio.Event()

    async def answer(model, prompt):
        if model == "judge":
            # The refusal halts the episode, after which no step begins.
            await public_step_began.wait()
            return web.json_response(refusal, status=401)
        if prompt == "p":
            public_step_began.set()
            await eventually(
                lambda: deployment.operator.events(started[0], type="step_failed") if started else None
            )
        return "An answer."

    deployment.model.answer = answer
    cases = [{"id": "secret", "prompt": MARKER}, {"id": "open", "prompt": "p", "visibility": "public"}]
    await deployment.operator.publish(quiz(cases=cases, judge=RUBRIC))
    runner = await deployment.user("runner")

    started.append(await runner.start("quiz"))
    (step,) = await runner.steps(await runner.wait(started[0]))

    assert (step["error"]["code"], holds_marker(str(step))) == ("judge_bad_key", False)
