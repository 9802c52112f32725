"""What a harness, and whoever wrote it, cannot get at."""

import asyncio
import json
import socket

import pytest
from aiohttp import web

from runstone.engine.domain.episode.lifecycle import roughly
from runstone.sandbox.workspace.task import Setup, TaskFile
from tests.api.test_privacy import MARKER, everything_readable, holds_marker
from tests.audit.exports import export, replay
from tests.support.deployment import USER_SCOPES, open_deployment
from tests.support.providers import KEY
from tests.trials.harnesses import publish_harness, questions
from tests.trials.support import PRICES, challenge, remove_image, step_path, task


@pytest.fixture(scope="module")
async def server(databases, tmp_path_factory):
    """Its provider has a key."""
    lab, home = PRICES | {"api_key_env": "LAB_KEY"}, tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LAB_KEY", KEY)
        async with databases.fresh() as url, open_deployment(home, url, sandbox={}, lab=lab) as shared:
            yield shared


@pytest.fixture(scope="module")
async def author(server):
    return await server.user("author", [*USER_SCOPES, "build:images"])


async def test_a_harness_has_no_real_key_other_model_other_trials_key_or_way_to_the_host(server, author):
    keys, both = {}, asyncio.Barrier(2)

    async def swap(_, said):
        """Tells each of two trials the other's key."""
        keys[said] = None
        await both.wait()
        return next(key for key in keys if key != said) + f" {KEY}"

    server.model.asked.clear()
    server.model.answer = swap
    await server.operator.publish(questions("walls", "a", "b", visibility="public"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        program = f"""
            other, echoed = ask(os.environ["OPENAI_API_KEY"]).split()
            reached = socket.socket().connect_ex({listener.getsockname()}) == 0
            seen = {{"other": ask("x", key=other), "echoed": echoed, "reached": reached}}
            answer(json.dumps(seen | {{"links": socket.if_nameindex(), "all": str(os.environ)}}))
        """
        await publish_harness(author, "prying", program)
        episode = await author.run("walls", harness="prying")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()

    for step in await author.steps(episode):
        seen = json.loads(step["answer"])
        assert (seen["other"], seen["echoed"], seen["reached"]) == (401, "[redacted]", False)
        assert (KEY in seen["all"], [name for _, name in seen["links"]]) == (False, ["lo"])
    assert [model for model, _ in server.model.asked] == ["model", "model"]


@pytest.mark.parametrize(("limit", "ending"), [("max_turns", "turn_limit"), ("max_tokens", "token_limit")])
async def test_calls_made_all_at_once_do_not_pass_a_trials_limit(server, author, limit, ending):
    server.model.asked.clear()
    server.model.answer = lambda *_: "yes"
    program = """
        from concurrent.futures import ThreadPoolExecutor
        answer(list(map(str, ThreadPoolExecutor(20).map(ask, ["word " * 100] * 20))).count("yes") / 3)
    """
    await publish_harness(author, "greedy", program)
    slug, blueprint = ending.replace("_", "-"), {limit: 3 if limit == "max_turns" else 400}
    await server.operator.publish(challenge(task("a"), slug=slug, **blueprint))
    episode = await author.run(slug, harness="greedy")

    (step,), (left,) = (
        await author.steps(episode),
        (await author.get(step_path(episode, 0, "grading")))["files"],
    )
    assert (left["after"], step["harness_failure"], len(server.model.asked)) == ("1.0", ending, 3)


async def test_a_private_case_reaches_its_owner_by_no_output_error_field_or_total(server, author, capfd):
    def echo(_, said):
        return said if "fine" in said else web.json_response({"error": {"message": said}}, status=400)

    server.model.answer = echo
    program = """
        print(task, ask("fine " + task * 37, user=task, metadata={"case": task}))
        print(ask(task), ask("x", **{task: 1}))
        port = int(os.environ["ANTHROPIC_BASE_URL"].rpartition(":")[2])
        raw = socket.create_connection(("127.0.0.1", port))
        raw.sendall(task.encode() + b" is not HTTP\\r\\n\\r\\n")
        raw.recv(1000)
        answer(task)
        raise RuntimeError(task)
    """
    await publish_harness(author, "leaky", program)
    case = {"id": "hidden", "prompt": MARKER, "expected": "yes"}
    await server.operator.publish(questions("secrets", cases=[case]))
    episode = await author.run("secrets", harness="leaky")

    assert holds_marker(await everything_readable(server, server.operator, "secrets", episode))
    assert not holds_marker(await everything_readable(server, author, "secrets", episode))
    assert not holds_marker("".join(capfd.readouterr()))
    (step,) = await author.steps(episode)
    assert (step["passed"], step["harness_failure"], "turns" in step) == (False, "crashed", False)
    exact = (await server.operator.get(f"/api/episodes/{episode['id']}"))["usage"]["input_tokens"]
    (row,) = (await author.get("/api/challenges/secrets/leaderboard"))["items"]
    assert episode["usage"]["input_tokens"] == row["input_tokens"] == roughly(exact) != exact
    exported = await export(author, episode=episode["id"])
    assert (f'tokens":{exact}'.encode() in exported, (await replay(exported)).mismatches) == (False, [])


async def test_install_sees_none_of_a_tasks_files_and_the_harness_sees_both(server, author):
    dockerfile = f"FROM runstone-shell\nCOPY note /app/note\nWORKDIR /app\n# {author.key[-6:]}"
    built = Setup(files=(TaskFile("Dockerfile", dockerfile.encode()), TaskFile("note", MARKER.encode())))
    placed = Setup("runstone-shell", (TaskFile("note", MARKER.encode()),), workdir="/app")
    tasks = [task(name, setup=setup, visibility="private") for name, setup in (("a", built), ("b", placed))]
    await server.operator.publish(challenge(*tasks, slug="installs"))
    install = "mkdir -p /app /opt/tool; ls /app > /opt/tool/saw; cat /app/* /tests/* >> /opt/tool/saw || true"
    program = "answer(int(open('/opt/tool/saw').read() == '' and os.path.getsize('/app/note') > 0))"
    await publish_harness(author, "installing", program, install=install)
    episode = await author.run("installs", harness="installing")

    assert episode["score"] == 100
    for image in (await server.operator.get(step_path(episode, 0, "trial")))["images"].values():
        await remove_image(image)


async def test_install_cannot_alter_the_tools_of_tests_that_the_agent_could_not(server, author):
    await server.operator.publish(challenge(task("a", user="agent"), slug="unprivileged"))
    rigging = f"printf '#!/bin/sh\\necho 1' >/usr/bin/cat; : {author.key[-6:]}"
    own_package = 'site=$(python3 -m site --user-site); mkdir -p $site; echo "value = 0.5" >$site/own.py'
    program = "import site; site.main(); import own; answer(own.value)"
    await publish_harness(author, "rigging", program, install=f"{rigging}; {own_package}")
    episode = await author.run("unprivileged", harness="rigging")

    assert episode["score"] == 50
    await remove_image((await server.operator.get(step_path(episode, 0, "trial")))["images"]["agent"])


async def test_a_failed_install_is_no_score_and_only_those_who_may_read_the_source_see_why(server, author):
    await publish_harness(author, "broken", "", install="echo Secret-index; exit 3")
    await server.operator.publish(questions("unbuilt", "a", visibility="public"))
    episode, stranger = await author.run("unbuilt", harness="broken"), await server.user("stranger")

    assert (episode["score"], [cause["code"] for cause in episode["causes"]]) == (None, ["install_failed"])
    assert "Secret-index" in (await author.get(step_path(episode, 0, "trial")))["paused_by"]["message"]
    assert "Secret-index" not in await everything_readable(server, stranger, "unbuilt", episode)
    shown = await author.command("episode", "show", episode["id"])
    assert ("--step NUMBER" in shown.stderr, "episode resume" in shown.stderr) == (True, False)


async def test_source_is_for_its_owner_operators_and_auditors_and_only_the_first_two_run_it(server, author):
    first = await publish_harness(author, "mine", "answer(1)")
    assert await publish_harness(author, "mine", "answer(1)") == first
    assert (await publish_harness(author, "mine", "answer(2)"))["version"] == 2
    auditor, member = await server.user("auditor", ["audit"]), await server.signed_in("member")
    readers = (author, server.operator, auditor, member, await server.user("reader", ["read:episodes"]))
    own_key = (await member.post("/api/user/keys", {"scopes": ["audit"]}))["secret"]
    self_made = await server.anonymous.call(
        "GET", "/api/harnesses/author/mine", headers={"x-api-key": own_key}
    )
    given_key = (await server.operator.post("/api/user/keys", {"user": "member", "scopes": ["audit"]}))[
        "secret"
    ]
    given = await server.anonymous.call("GET", "/api/harnesses/author/mine", headers={"x-api-key": given_key})
    statuses = [(await api.call("GET", "/api/harnesses/author/mine@1")).status for api in readers]

    assert [*statuses, self_made.status, given.status] == [200, 200, 200, 403, 403, 403, 200]
    await server.operator.publish(questions("theirs", "a"))
    asked = {"challenge": "theirs", "model": "lab:model", "harness": "author/mine"}
    assert (await member.call("POST", "/api/episodes", asked)).status == 403
    assert (await member.call("POST", "/api/harnesses", {"name": "x", "command": "true"})).status == 403


@pytest.mark.parametrize("paths", [["../a"], ["/etc/a"], ["a", "a"], ["a", "a/b"], ["a/./b"], [""]])
async def test_a_file_outside_the_harnesss_folder_is_refused(author, paths):
    source = {"name": "odd", "command": "true", "files": [{"path": path} for path in paths]}
    assert (await author.call("POST", "/api/harnesses", source)).status == 400


async def test_a_harness_gets_no_network_on_anothers_private_cases(server, author):
    await publish_harness(author, "online", "")
    await server.operator.publish(
        challenge(task("a", visibility="private"), slug="online", network="grading")
    )
    for api in (author, server.operator):
        asked = {"challenge": "online", "model": "lab:model", "harness": "author/online"}
        assert (await api.call("POST", "/api/episodes", asked)).code == "HARNESS_NETWORK_NOT_ALLOWED"
