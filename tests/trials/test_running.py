import pytest
from aiohttp import web

from runstone.engine.domain.generation import Reply, ToolCall
from runstone.engine.domain.trial.state import trial_id
from runstone.engine.trials.tool_loop import MAX_CALLS_OF_A_REPLY
from runstone.sandbox.workspace.task import Artifact, Setup, TaskFile
from tests.support.deployment import eventually
from tests.trials.support import SOLVE, bash, challenge, containers, step_path, task


async def test_trials_are_worked_graded_scored_and_readable(server, agent):
    api = server.operator
    tasks = (
        task("right", "cd /tmp; X=kept", "echo $X $PWD", f"cd /app; {SOLVE}"),
        task("half", "echo 0.5 > answer"),
    )
    await api.publish(challenge(*tasks, task("idle"), slug="basic"))
    episode = await api.run("basic")

    assert (episode["status"], episode["score"], episode["execution_mode"]) == ("completed", 50, "agent")
    steps = await api.steps(episode)
    assert [(step["score"], step["turns"], step["restores"]) for step in steps] == [
        (100, 4, 0),
        (50, 2, 0),
        (0, 1, 0),
    ]
    assert set(agent.calls.values()) == {1}
    turns = await api.items(step_path(episode, 0, "turns"), limit=3)
    assert [turn["turn"] for turn in turns] == [1, 2, 3, 4]
    assert [len(turn["sent"]) for turn in turns] == [1, 0, 0, 0]
    assert turns[1]["calls"][0]["result"].startswith("kept /tmp")
    assert steps[0]["usage"]["output_tokens"] == sum(turn["usage"]["output_tokens"] for turn in turns)
    assert episode["usage"]["output_tokens"] == sum(step["usage"]["output_tokens"] for step in steps)
    grading = await api.get(step_path(episode, 0, "grading"))
    assert [(file["path"], file["after"]) for file in grading["files"]] == [("/app/answer", "1\n")]
    assert (await api.get("/api/challenges/basic/leaderboard"))["items"][0]["score"] == 50
    assert await containers(server.platform.pool) == []


async def test_calls_that_cannot_be_run_get_an_error_and_the_trial_goes_on(server, agent):
    api = server.operator
    await api.publish(challenge(task("a", "", "", SOLVE), slug="calls"))
    bad = (
        ToolCall("1", "unreadable_call", "ls"),
        ToolCall("2", "bash", "{"),
        ToolCall("3", "bash", '{"command": 1}'),
    )
    agent.instead["a", 0] = Reply("", tool_calls=(*bad, *bash("echo a\0b", "echo \ud83c").tool_calls))
    agent.instead["a", 1] = bash(*["echo x"] * 70)
    episode = await api.run("calls")

    first, second, *_ = await api.items(step_path(episode, 0, "turns"))
    assert episode["score"] == 100
    assert [(call["command"], call["result"][:6]) for call in first["calls"][:3]] == [(None, "Error:")] * 3
    assert sum(call["command"] is not None for call in second["calls"]) == MAX_CALLS_OF_A_REPLY
    assert sum(message["role"] == "tool" for message in agent.requests["a"]) == 5 + 70 + 1


@pytest.mark.parametrize(
    ("ending", "blueprint", "turns"),
    [
        ("turn_limit", {"max_turns": 1}, 1),
        ("token_limit", {"max_tokens": 50}, 1),
        ("time_limit", {"max_seconds": 2}, 2),
        ("context_full", {}, 1),
    ],
)
async def test_work_is_graded_at_each_of_its_limits(server, agent, ending, blueprint, turns):
    api, slug = server.operator, ending.replace("_", "-")
    await api.publish(challenge(task("a", SOLVE, "sleep 60", "rm answer"), slug=slug, **blueprint))
    if ending == "context_full":
        error = {
            "code": "context_length_exceeded",
            "message": "This model's maximum context length is 8 tokens.",
        }
        agent.instead["a", 1] = web.json_response({"error": error}, status=400)
    episode = await api.run(slug)

    trial = await api.get(step_path(episode, 0, "trial"))
    assert (episode["score"], trial["ending"], trial["turns"]) == (100, ending, turns)


async def test_a_missing_reward_or_a_bad_image_is_unscored_and_never_a_zero(server, agent):
    api, absent = (
        server.operator,
        Setup(None, (TaskFile("Dockerfile", b"FROM runstone-shell\nRUN exit 3\n"),)),
    )
    tasks = (
        task("none", test="true"),
        task("junk", "echo high > answer"),
        task("image", setup=absent),
        task("ok", SOLVE),
    )
    await api.publish(challenge(*tasks, slug="unscored"))
    episode = await api.run("unscored")

    steps = await api.steps(episode)
    assert (episode["status"], episode["score"]) == ("failed", None)
    assert [step.get("error", {}).get("code") for step in steps] == [
        *["invalid_judgment"] * 2,
        "bad_image",
        None,
    ]
    assert "without writing a reward" in steps[0]["error"]["message"]
    assert "exit 3" in (await api.get(step_path(episode, 2, "trial")))["paused_by"]["message"]
    assert (await api.get("/api/challenges/unscored/run-options"))["runtime"]["available"]


async def test_the_agent_is_told_which_files_runstone_chose_and_boards_mark_doubtful_tasks(server, agent):
    api, chosen = server.operator, {"separate": True, "artifacts": (Artifact("/app/answer"),), "cheats": ()}
    tasks = (
        task("chosen", SOLVE, artifacts_chosen=True, **chosen),
        task("weak", SOLVE, cheats=("planted_conftest",)),
        task("served", SOLVE),
    )
    await api.publish(challenge(*tasks, slug="marks", keep_services=["served"]))
    assert (await api.run("marks"))["score"] == 100

    told = {name: "- /app/answer" in messages[0]["content"] for name, messages in agent.requests.items()}
    assert told == {"chosen": True, "weak": False, "served": False}
    marks = (await api.get("/api/challenges/marks/leaderboard"))["task_marks"]
    assert marks == {"cheatable": ["weak"], "cheats_untried": ["served"], "keep_services": ["served"]}


async def test_a_running_trial_shows_its_turns_and_spending_and_has_no_tests_in_it(server, agent):
    api = server.operator
    await api.publish(challenge(task("a", "ls /tests/test.sh", SOLVE), slug="live"))
    has_come, may_go = agent.hold("a", 1)
    episode = await api.start("live")
    await has_come.wait()

    trial = await eventually(lambda: api.items(f"/api/episodes/{episode['id']}/trials"))
    assert [(each["case_id"], each["status"], each["turns"]) for each in trial] == [("a", "running", 1)]
    assert (await api.get(f"/api/episodes/{episode['id']}"))["usage"]["cost_usd"] > 0
    await api.get(step_path(episode, 0, "trial"), after=4, wait=10)
    (turn,) = await api.items(step_path(episode, 0, "turns"))
    assert "No such file" in turn["calls"][0]["result"]
    may_go.set()
    assert (await api.wait(episode))["score"] == 100


async def test_a_long_trial_is_stored_in_proportion_to_its_transcript(server, agent):
    api, sizes = server.operator, []
    for turns in (50, 500):
        await api.publish(challenge(task("a"), slug=f"long-{turns}", max_turns=turns, max_tokens=10**9))
        server.model.answer = lambda *_: server.model.asked.clear() or bash("echo $((++N))")
        episode = await api.run(f"long-{turns}")
        transcript = await api.items(step_path(episode, 0, "turns"), limit=1000)
        assert [turn["calls"][0]["result"].split()[0] for turn in transcript] == [
            str(n + 1) for n in range(turns)
        ]
        stored = await server.platform.log.read_stream(trial_id(episode["id"], 0), content=True)
        sizes.append(sum(len(row.body) + len(row.content or b"") for row in stored))
    # Ten times the turns, whose counts have one more digit. Storing each request whole would give 100.
    assert sizes[1] < 11 * sizes[0]


async def test_a_run_that_cannot_start_says_why_and_writes_nothing(server, deploy):
    async def refusal(deployment, **blueprint):
        await deployment.operator.publish(challenge(task("a"), slug="refused", **blueprint))
        options = await deployment.operator.get("/api/challenges/refused/run-options")
        reply = await deployment.operator.call(
            "POST", "/api/episodes", {"challenge": "refused", "model": "lab:model"}
        )
        assert (options["execution_mode"], reply.status, reply.code) == (
            "agent",
            409,
            "SANDBOX_RUNTIME_UNAVAILABLE",
        )
        assert not await deployment.operator.items("/api/episodes", challenge="refused")
        return options["runtime"]["reason"], options["runtime"]["message"].split(".")[0]

    assert await refusal(await deploy()) == ("runtime_disabled", "Workspaces are switched off")
    assert await refusal(await deploy(sandbox={}, worker=False)) == (
        "worker_not_configured",
        "No worker is running",
    )
    assert "needs a network" in (await refusal(server, network="grading"))[1]
    own = {"challenge": "refused", "provider": "ollama", "model": "m"}
    reply = await server.operator.call("POST", "/api/v1/runs", own)
    assert (reply.code, "only on the platform" in reply.text) == ("LOCAL_EXECUTION_NOT_ALLOWED", True)
