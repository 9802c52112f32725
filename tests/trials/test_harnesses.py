"""Harnesses on the platform: publishing, running, ranking, and going on after a stop."""

import asyncio

from aiohttp import web

from runstone.engine.audit.reexecution import Sandboxes
from runstone.sandbox.settings import SandboxSettings
from tests.audit.exports import export, replay
from tests.support.deployment import eventually
from tests.support.processes import started
from tests.trials.harnesses import EXAMPLE, publish_harness, questions
from tests.trials.support import PRICES, SOLVE, challenge, containers, kill_containers, step_path, task
from tests.trials.test_workers import home_of, is_available, nothing_is_left


def always(server, text):
    server.model.asked.clear()
    server.model.answer = lambda *_: text


async def test_the_example_solves_a_workspace_task_and_is_ranked_apart_from_the_model_alone(server, agent):
    api = server.operator
    await api.publish(challenge(task("a", "echo hello", SOLVE), slug="example"))
    alone = await api.run("example")
    ran = await api.command(
        "episode", "start", "example", "--model", "lab:model", "--harness", str(EXAMPLE), "--json"
    )

    episode = ran.json
    assert (episode["score"], episode["provenance_level"], episode["calls"]) == (100, "platform_verified", 3)
    assert (await api.command("harness", "publish", str(EXAMPLE), "--json")).json == episode["harness"]
    turns = await api.items(step_path(episode, 0, "turns"))
    assert [(each["role"], each["content"]) for each in turns[1]["sent"]] == [("tool", "hello\n")]
    assert "`bash` tool" not in turns[0]["sent"][0]["content"]
    row = (await api.call("GET", f"/api/episodes/{episode['id']}/export")).json
    assert (row["harness"], row["turns"]) == ("small-harness@1", 3)
    assert row["prompt"] in turns[0]["sent"][0]["content"]
    assert [file["path"] for file in (await api.get(step_path(episode, 0, "grading")))["files"]] == [
        "/app/answer"
    ]
    rows = (await api.get("/api/challenges/example/leaderboard"))["items"]
    assert {(row["harness"] and row["harness"]["name"], row["calls"]) for row in rows} == {
        (alone["harness"], 3),
        ("small-harness", 3),
    }
    assert await containers(server.platform.pool) == []
    board = (await api.call("GET", "/challenges/example/leaderboard")).text
    assert (board.count("for $"), "harness small-harness@1" in board) == (2, True)
    assert "<option>small-harness@1" in (await api.call("GET", "/challenges/example")).text
    async with Sandboxes(SandboxSettings()) as reruns:
        report = await replay(await export(api, challenge="example"), reruns=reruns)
    assert (report.mismatches, report.counts["trials_graded_again"]) == ([], 2)


async def test_starting_a_harness_that_fails_says_where_to_see_why_and_an_audit_names_it(server, tmp_path):
    api = server.operator
    await publish_harness(api, "broken", 'sys.exit("It broke.")')
    await api.publish(questions("one", "fine"))
    ran = await api.command("episode", "start", "one", "--model", "lab:model", "--harness", "broken")
    assert "To see how the harness ended: runstone episode show ep_" in ran.stderr
    history = str(tmp_path / "history.jsonl")
    await api.command("audit", "export", "--out", history)
    assert "lab:model with broken@1" in (await api.command("audit", "replay", history)).stdout


async def test_a_harness_that_crashes_hangs_or_calls_no_model_is_graded_on_what_it_left(server):
    api = server.operator
    always(server, "yes")
    program = """
        if "silent" not in task:
            answer("yes" if "guess" in task else ask(task))
        if "silent" in task and "foreign" in task:
            ask(task, path="/v1/messages")
        if "crash" in task:
            sys.exit("It broke.")
        time.sleep(1000 * ("hang" in task))
    """
    await publish_harness(api, "moody", program)
    prompts = ("fine", "crash", "hang", "silent", "guess", "silent-foreign")
    await api.publish(questions("moods", *prompts, blueprint={"max_seconds": 4}))
    episode = await api.run("moods", harness="moody")

    outcomes = [(step["passed"], step.get("harness_failure")) for step in await api.steps(episode)]
    assert outcomes == [
        (True, None),
        (True, "crashed"),
        (True, "time_limit"),
        (False, "no_answer_file"),
        (True, None),
        (False, "wrong_protocol"),
    ]
    crashed = (await api.get(step_path(episode, 1, "trial")))["harness"]
    assert (crashed["exit_code"], crashed["output"].splitlines()[0]) == (1, "It broke.")
    (row,) = (await api.get("/api/challenges/moods/leaderboard"))["items"]
    assert (round(row["score"]), row["calls"], row["trials_without_calls"]) == (67, 3, 3)
    page = (await api.call("GET", f"/episodes/{episode['id']}/steps/1")).text
    assert all(words in page for words in ("It broke.", "The harness ended with an error.", "Expected"))
    rejudged = await api.wait(await api.post(f"/api/episodes/{episode['id']}/rejudge", {}))
    assert (rejudged["score"], len(server.model.asked)) == (episode["score"], 3)
    exported = await export(api, challenge="moods")
    async with Sandboxes(SandboxSettings()) as reruns:
        assert (await replay(exported, reruns=reruns)).mismatches == []


async def test_one_trial_writes_the_program_for_all_of_a_tasks_cases_or_makes_its_tool_calls(server):
    api = server.operator
    program = """answer('[{"name": "add", "arguments": {"a": 1}}]' if '"add"' in task else ask(task))"""
    await publish_harness(api, "plain", program)
    always(server, "```python\nprint(input())\n```")
    cases = [{"id": n, "prompt": f"Copy {n[0]}", "input": n, "expected": n} for n in ("a1", "a2", "b1", "b2")]
    await api.publish(questions("programs", cases=cases, blueprint={"sandbox_type": "python"}))
    episode = await api.run("programs", harness="plain")

    assert (episode["score"], episode["execution_mode"], episode["calls"]) == (100, "sandbox", 2)
    assert "Copy b" in (await api.items(step_path(episode, 3, "turns")))[0]["sent"][0]["content"]
    parameters = {"type": "object", "properties": {"a": {"type": "integer"}}}
    tools = [{"type": "function", "function": {"name": "add", "parameters": parameters}}]
    case = {
        "id": "a",
        "prompt": "Add.",
        "tools": tools,
        "expected": '[{"name": "add", "arguments": {"a": 1}}]',
    }
    await api.publish(questions("calls", cases=[case], judge={"type": "tool_calls"}))
    assert (await api.run("calls", harness="plain"))["score"] == 100


async def test_after_a_crash_recorded_calls_are_not_bought_and_a_change_of_course_is_told(server):
    api, held, may_go = server.operator, asyncio.Barrier(3), asyncio.Event()

    async def reply(_, said):
        if said.startswith("last") and not may_go.is_set():
            await held.wait()
            await may_go.wait()
        return "yes"

    server.model.asked.clear()
    server.model.answer = reply
    program = """
        ask("first " + task)
        ask(f"second {task} {time.time() * ('fickle' in task)}")
        answer(ask("last " + task))
    """
    await publish_harness(api, "three", program)
    await api.publish(questions("crashes", "steady", "fickle"))
    episode = await api.start("crashes", harness="three")
    await held.wait()
    await kill_containers(server.platform.pool)
    may_go.set()

    assert (await api.wait(episode))["score"] == 100
    steps = [(step["turns"], step["restores"], step.get("diverged_at")) for step in await api.steps(episode)]
    assert (steps, len(server.model.asked)) == ([(3, 1, None), (4, 1, 2)], 7)
    assert "messages[0].content" in (await api.get(step_path(episode, 1, "trial")))["harness"]["difference"]
    assert (await replay(await export(api, episode=episode["id"]))).mismatches == []


async def test_a_harness_whose_prompt_holds_the_time_gets_its_work_back_after_a_pause(server):
    api, replies = server.operator, ["0", ".", web.Response(status=401), "5"]
    server.model.answer = lambda *_: replies.pop(0)
    program = """
        messages = [{"role": "user", "content": f"{task} The time is {time.time_ns()}."}]
        for _ in range(3):
            said = ask("", messages=messages)
            open("/app/answer", "a").write(str(said))
            messages += [{"role": "assistant", "content": said}, {"role": "user", "content": "Go on."}]
    """
    await publish_harness(api, "timely", program)
    await api.publish(challenge(task("a"), slug="timely"))
    episode = await api.run("timely", harness="timely")
    await api.post(f"/api/episodes/{episode['id']}/resume")

    assert (await api.wait(episode))["score"] == 50
    assert [(step["turns"], step["diverged_at"]) for step in await api.steps(episode)] == [(3, 1)]
    assert (await replay(await export(api, episode=episode["id"]))).mismatches == []


async def test_a_providers_failure_or_a_spent_cap_pauses_the_trial_and_a_resume_buys_nothing_twice(server):
    api, replies = server.operator, ["one", web.Response(status=401), "two", "yes"]
    server.model.answer = lambda *_: replies.pop(0)
    await publish_harness(api, "patient", "answer([ask(n) for n in 'abc'][-1])")
    await api.publish(questions("pauses", "a"))
    episode, reasons = await api.run("pauses", harness="patient", max_cost_usd=0.0015), []
    while episode["status"] == "failed":
        reasons.append((episode["stop_reason"], episode["counts"]["unscored"]))
        await api.post(f"/api/episodes/{episode['id']}/resume", {})
        episode = await api.wait(episode)

    assert (reasons, episode["score"], replies) == ([("provider_failure", 1), ("cost_limit", 1)], 100, [])


async def test_a_cancelled_harness_is_judged_for_the_board_as_it_stands(server):
    api, has_come, may_go = server.operator, asyncio.Event(), asyncio.Event()

    async def reply(_, said):
        if said == "b":
            has_come.set()
            await may_go.wait()
        return "yes"

    server.model.answer = reply
    await publish_harness(api, "endless", "ask('a'); answer(ask('b'))\nwhile True: ask('c')")
    await api.publish(questions("cancelled", "a"))
    episode = await api.start("cancelled", harness="endless")
    await has_come.wait()
    await api.post(f"/api/episodes/{episode['id']}/cancel", {})
    may_go.set()
    await api.landed(episode)

    (row,) = (await api.get("/api/challenges/cancelled/leaderboard"))["items"]
    assert (row["score"], row["stopped_draws"], row["unjudged_draws"]) == (100, 1, 0)


async def test_a_killed_worker_buys_no_recorded_call_again(deploy, tmp_path):
    server, has_come = await deploy(sandbox={}, worker=False, lab=dict(PRICES)), asyncio.Event()

    async def reply(_, said):
        if said == "c" and not has_come.is_set():
            has_come.set()
            await asyncio.Event().wait()
        return "yes"

    api, server.model.answer = server.operator, reply
    await publish_harness(api, "steady", "answer(int([ask(n) for n in 'abc'] == ['yes'] * 3))")
    await api.publish(challenge(task("a")))
    async with started("worker", env=home_of(server, tmp_path, worker={"lease_seconds": 2})) as (doomed, _):
        await eventually(lambda: is_available(api))
        episode = await api.start("tasks", harness="steady")
        await has_come.wait()
        doomed.kill()
    other = {
        "lab": dict(PRICES) | {"base_url": server.model_url},
        "sandbox": {},
        "worker": {"lease_seconds": 2},
    }
    await deploy(database_url=server.platform.url, home=server.platform.home, **other)

    assert (await api.wait(episode))["score"] == 100
    assert [said[-1]["content"] for _, said in server.model.asked] == ["a", "b", "c", "c"]
    assert (await replay(await export(api))).mismatches == []
    await eventually(lambda: nothing_is_left(server.platform.pool))
