"""A published site: what it holds, in a browser and under `audit replay`, and the folder that it goes to."""

import asyncio
import contextlib
import io
import re
import sys
import tarfile
from unittest.mock import AsyncMock

import pytest
from playwright.async_api import expect

from runstone.api.services import step_details
from runstone.cli.site_folder import write_site
from runstone.engine.errors import InvalidInput, Unavailable
from tests.api.test_privacy import MARKER, holds_marker
from tests.pages.browsing import link
from tests.support.deployment import Api, echo, program, quiz, run_command

HOSTILE = "../<img src=x onerror=alert(1)>"


@contextlib.asynccontextmanager
async def file_host(folder):
    arguments = ("-u", "-m", "http.server", "0", "--bind", "127.0.0.1", "--directory", folder)
    host = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdout=asyncio.subprocess.PIPE)
    try:
        yield Api(None, re.search(r"http://[\d.:]+", (await host.stdout.readline()).decode())[0], {})
    finally:
        host.terminate()
        await host.wait()


def archive(**files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as site:
        for name, text in (files | {"index.html": "board"}).items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            site.addfile(member, io.BytesIO(text.encode()))
    return [packed.getvalue()]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


async def test_an_operator_s_site_holds_a_stranger_s_view_works_in_a_browser_and_verifies(
    deployment, visit, tmp_path
):
    api, cases = deployment.operator, quiz(public=101, private=0)["cases"]
    cases[0] |= {"id": HOSTILE, "prompt": f"{HOSTILE} 0", "tags": {"kind": HOSTILE}}
    cases.append({"id": "secret", "prompt": MARKER, "expected": MARKER, "tags": {"kind": MARKER}})
    await api.publish(quiz(title=HOSTILE, cases=cases))
    await api.publish(quiz(MARKER.lower(), title=MARKER, instructions=MARKER))
    await api.post(
        "/api/suites", {"challenges": [MARKER.lower()], "models": [f"lab:{MARKER}"], "skill": f"A {MARKER}"}
    )
    own = [await api.run("quiz", f"lab:{name}") for name in (HOSTILE, "plain")]
    folder = tmp_path / "www" / "board"

    published = await api.command("leaderboard", "quiz", "--publish", folder)

    assert published.exit_code == 0, published.stderr
    everything = str(contents(folder))
    assert holds_marker(str(await api.steps(own[0])))
    assert not holds_marker(everything)
    assert MARKER.lower() not in everything
    async with file_host(folder.parent) as host:
        page = await visit(host, "/board/")
        await expect(page.locator("h1")).to_have_text(HOSTILE)
        await expect(page.locator("svg.ranks path")).to_have_count(2)
        await expect(page.locator("#limits")).to_contain_text("1 of the 102")
        command = (await page.locator("#check pre").inner_text()).split()
        await link(page, f"lab:{HOSTILE}").click()
        await page.locator("tbody a").click()
        await expect(page.locator("#step-0 pre").first).to_contain_text(HOSTILE)
        await expect(page.locator(".by-tag")).to_contain_text(HOSTILE)
        await link(page, "Next page →").click()
        await expect(page.locator("#step-101")).to_contain_text("secret Passed private")
        await link(page, "Board").click()
        await expect(page.locator("#board tbody tr")).to_have_count(2)
        await page.close()
    checked = await run_command(
        *command[1:], "--json", env={"RUNSTONE_HOME": str(tmp_path / "new")}, cwd=folder
    )
    counts = checked.json["counts"]
    assert (checked.exit_code, counts["verdicts"], counts["published_rows"]) == (0, 202, 2)


async def test_a_page_holds_worked_examples_once_and_each_step_s_own_turns(deployment):
    api, cases = deployment.operator, quiz(public=3, private=0)["cases"]
    cases[2]["messages"] = [
        {"role": "user", "content": "Own turn"},
        {"role": "assistant", "content": "Go on"},
    ]
    examples = [{"id": "e", "prompt": "Worked example", "expected": "9", "reply": "9"}]
    await api.publish(quiz(cases=cases, few_shot={"examples": examples}))
    episode = await api.run("quiz")

    site = (await api.call("GET", "/api/challenges/quiz/leaderboard/site")).text

    page = site.partition(f"runs/{episode['id']}.html\0")[2].partition("</html>")[0]
    assert [page.count(each) for each in ("Worked example", "same 2 turns as in step 0", "Own turn")] == [
        1,
        2,
        1,
    ]


async def test_an_empty_board_and_an_earlier_one_are_refused(deployment):
    await deployment.operator.publish(quiz())
    path = "/api/challenges/quiz/leaderboard/site"
    assert (await deployment.operator.call("GET", path)).code == "BOARD_IS_EMPTY"
    assert (await deployment.operator.call("GET", path, as_of="1")).status == 400


def test_publishing_again_replaces_its_own_files_and_keeps_the_rest(tmp_path):
    write_site(tmp_path, archive(**{"runs/old.html": "erased since", "key.txt": "first"}))
    (tmp_path / "CNAME").write_text("example.org")

    write_site(tmp_path, archive(**{"key.txt": "second"}))

    kept = {"CNAME": "example.org", "index.html": "board", "key.txt": "second"}
    assert contents(tmp_path) == kept | {".runstone-site": "index.html\nkey.txt\n"}


def test_a_folder_or_a_file_that_it_did_not_make_is_left_as_it_is(tmp_path):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    theirs.mkdir()
    (theirs / "notes.txt").write_text("mine")
    write_site(ours, archive())
    (ours / "key.txt").write_text("mine")
    (ours / "runs").symlink_to(theirs)
    before = contents(tmp_path)

    for folder, name in ((theirs, "a.html"), (ours, "key.txt"), (ours, "runs/a.html")):
        with pytest.raises(InvalidInput, match="Runstone"):
            write_site(folder, archive(**{name: "new"}))
    for broken in (archive(**{"../outside.html": "new"}), [archive(**{"a.html": "new"})[0][:1024]]):
        with pytest.raises(Unavailable, match="cut short"):
            write_site(ours, broken)

    assert contents(tmp_path) == before


async def test_a_runs_tasks_are_gone_through_once_however_many_steps_it_has(sandboxed, monkeypatch):
    sandboxed.model.answer, api = lambda *_: program("print(input())"), sandboxed.operator
    await api.publish(echo(public=3))
    await api.run("echo")
    monkeypatch.setattr(step_details, "load_tasks", loads := AsyncMock(side_effect=step_details.load_tasks))
    site = await api.call("GET", "/api/challenges/echo/leaderboard/site")
    assert (site.text.count("<h3>Program</h3>"), loads.call_count) == (3, 1)
