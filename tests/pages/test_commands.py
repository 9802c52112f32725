"""Each command that a page shows is run as shown, in a shell that knows nothing but a key."""

import asyncio
import os
import re
import sys
from html import unescape
from pathlib import Path

import msgspec
import pytest

from runstone.api.app import create_app
from runstone.api.openapi import routes_of
from tests.pages.browsing import link, submit
from tests.support.deployment import PASSWORD, quiz

COMMANDS = re.compile(r'<pre class="commands"><code>(.*?)</code>', re.DOTALL)


@pytest.fixture
def elsewhere(tmp_path):
    """`await elsewhere(script, **variables)` gives its output, and insists that it made no installation."""

    async def run(script, **variables):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = {"PATH": path, "HOME": str(tmp_path), "RUNSTONE_HOME": str(tmp_path / "home")} | variables
        shell = await asyncio.create_subprocess_exec(
            *("sh", "-ec", script),
            env=env,
            cwd=tmp_path,
            start_new_session=True,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output = (await shell.communicate())[0].decode()
        assert shell.returncode == 0, f"{script}\n{output}"
        assert not list(tmp_path.glob("home/**/PG_VERSION"))
        return output

    return run


async def commands_on(api, path, **values):
    """With the user's own values for the words in capitals."""
    html = (await api.call("GET", path)).text
    blocks = map(unescape, COMMANDS.findall(html))
    return [re.sub("|".join(values) or "$^", lambda word: values[word[0]], block) for block in blocks]


async def test_the_first_page_and_the_recipe_publish_and_run_from_another_machine(
    deployment, elsewhere, tmp_path
):
    user = await deployment.user("runner")
    (tmp_path / "sums.csv").write_text("question,answer\nSay 1,1\nSay 2,2\n")
    (publishing,) = await commands_on(user, "/", YOUR_KEY=user.key, YOUR_FILE="sums.csv")
    await elsewhere(publishing)
    assert len(await user.items("/api/challenges")) == 1
    await user.publish(quiz(allow_local_execution=True))
    values = {"PROVIDER:MODEL": "lab:model", "YOUR_HARNESS": "true", "YOUR_CHECK": "true"}

    ways = await commands_on(user, "/challenges/quiz", **values, **{"ollama:TAG": "openai:model"})

    assert len(ways) == 3
    for way in ways:
        await elsewhere(
            way, RUNSTONE_API_KEY=user.key, OPENAI_BASE_URL=deployment.model_url, OPENAI_API_KEY="unused"
        )
    scopes = [(each["evaluation_scope"], each["score"]) for each in await user.items("/api/episodes")]
    assert scopes == [("public_suite", 100), ("full_suite", 100)]


async def test_the_proof_is_checked_from_fetched_files_and_from_downloads_with_no_key(
    deployment, elsewhere, visit, tmp_path
):
    await deployment.operator.publish(quiz())
    reader, path = (
        await deployment.user("reader"),
        f"/episodes/{(await deployment.operator.run('quiz'))['id']}/proof",
    )
    fetching, checking = await commands_on(reader, path)
    await elsewhere(fetching, RUNSTONE_API_KEY=reader.key)
    fetched = {file.name for file in tmp_path.glob("ep_*")}

    page = await visit(await deployment.signed_in("reader"), path)
    for name in ("Download receipt", "Download export"):
        async with page.expect_download() as started:
            await link(page, name).click()
        download = await started.value
        fetched.remove(download.suggested_filename)
        await download.save_as(tmp_path / download.suggested_filename)

    assert "audit verify" in checking
    await elsewhere(checking)
    assert (fetched, list(tmp_path.glob("key*"))) == (set(), [])


async def test_every_example_in_the_reference_is_a_well_formed_request_of_its_route(deploy, elsewhere):
    deployment = await deploy(features={"environment_runs": True}, worker=False)
    api, session = await deployment.user("owner", ["admin"]), await deployment.signed_in("owner")
    await api.publish(quiz())
    paths = (await api.get("/schema/openapi.json"))["paths"]
    for path, method, handler in routes_of(create_app(deployment.platform)):
        if handler.parsed_data_field and path in paths:
            example = paths[path][method.lower()]["requestBody"]["content"]["application/json"]["example"]
            msgspec.convert(example, handler.parsed_data_field.annotation)
    values = {
        "YOUR_SESSION": session.headers["cookie"].partition("=")[2],
        "YOUR_CSRF_TOKEN": session.headers["x-csrf-token"],
    }
    values |= {"YOUR_KEY": api.key, "ollama:llama3.2": "lab:model", "GRANTED": "admin"}
    connecting, *examples = await commands_on(api, "/schema", **values, OLD_SIZE="1", SIZE="2", POSITION="1")
    examples.sort(key=lambda example: 'DELETE "$RUNSTONE_URL/api/session' in example)

    report = " -s -o /dev/null -w '%{http_code} %{method} %{url}\\n'"
    replies = (await elsewhere("\n".join([connecting, *(each + report for each in examples)]))).splitlines()

    assert len(replies) == sum(map(len, paths.values()))
    assert f"201 POST {deployment.url}/api/episodes" in replies
    # Ids and passwords were left as shown, so those are not found or not accepted.
    assert [
        each for each in replies if not re.match(r"20|40[49]|40[13].*(session|accept|password)$", each)
    ] == []


async def test_the_reference_gives_bounds_and_defaults(deployment):
    html = (await deployment.operator.call("GET", "/schema")).text

    for terms in (
        "optional; 0 to 2<",
        "optional; 1 to 1,000; default 1<",
        "in the query; at least 1; default 100.",
    ):
        assert terms in html


async def test_a_new_keys_commands_sign_another_machine_in_and_it_can_change_the_password(
    deployment, elsewhere
):
    made = await submit(await deployment.signed_in("runner"), "/account", **{"scope:audit": "on"})
    connecting = unescape(COMMANDS.search(made.text)[1])
    typed, new = (
        f"{PASSWORD}\\n" + "a new long password\\n" * 2,
        {"user": "runner", "password": "a new long password"},
    )

    await elsewhere(f"{connecting}\nprintf '{typed}' | runstone users password")

    assert (await deployment.anonymous.call("POST", "/api/session", new)).status == 200
