import asyncio
import re
import sys
from pathlib import Path

import psutil
import pytest

from runstone.cli.home_server import HomeServer, advertised
from runstone.cli.main import COMMANDS, build_app
from runstone.cli.output import print_table
from runstone.engine.errors import InvalidInput
from tests.support.deployment import quiz, run_command
from tests.support.processes import write_settings

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_json(command, capsys):
    build_app()([*command.split(), "--help"], result_action="return_value")

    assert "--json" in capsys.readouterr().out


async def test_with_no_server_a_command_starts_one_for_its_own_length(deploy, tmp_path):
    write_settings(tmp_path, (await deploy(worker=False)).model_url, sandbox={"enabled": False})
    env = {"RUNSTONE_HOME": str(tmp_path)}
    skill = tmp_path / "be brief.md"
    skill.write_text("Be brief.")

    await run_command("challenge", "publish", ROOT / "examples/unit-sums", env=env)
    ran = await run_command(
        "episode", "start", "unit-sums", "--model", "lab:m", "--skill", skill, "--json", env=env
    )

    assert (ran.exit_code, ran.json["status"], ran.json["skill"]["name"], ran.stderr) == (
        0,
        "completed",
        "be-brief",
        "",
    )
    assert not [each for each in psutil.process_iter(["cwd"]) if str(tmp_path) in (each.info["cwd"] or "")]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["episode", "start", "missing", "--model", "lab:m"], "missing"),
        (["episode", "start", "quiz", "--model", "nameless"], "PROVIDER:NAME"),
        (["episode", "start", "quiz", "--model", "lab:m", "--temperature", "9"], "temperature"),
        (["episode", "start", "quiz", "--model", "lab:m", "--skill", "absent.md"], "absent.md"),
        (["episode", "start", "quiz", "--model", "lab:m", "--skill", "Be brief. " * 50], "cannot be read"),
        (["episode", "show", "ep_?#"], "ep_?#"),
        (["episode", "start", "quiz"], "--model"),
    ],
)
async def test_a_wrong_call_exits_2_and_names_the_cause(deployment, arguments, named):
    await deployment.operator.publish(quiz())

    ran = await deployment.operator.command(*arguments, "--json")

    assert ran.exit_code == 2
    assert named in ran.json["error"]["message"]


@pytest.mark.parametrize(
    "url", ["postgresql://runstone@/absent?host={host}", "postgresql://u:secret@h:port/x"]
)
async def test_a_wrong_database_url_is_named_without_its_password(database_url, url):
    host = re.search(r"host=([^&]+)", database_url)[1]

    ran = await run_command("migrate", env={"RUNSTONE_DATABASE_URL": url.format(host=host)})

    assert (ran.exit_code, "RUNSTONE_DATABASE_URL" in ran.stderr, "secret" in ran.stderr) == (2, True, False)


async def test_a_misspelt_setting_is_refused(tmp_path):
    (tmp_path / "runstone.toml").write_text("[sandbox]\nenabeld = false")

    ran = await run_command("serve", env={"RUNSTONE_HOME": str(tmp_path)})

    assert (ran.exit_code, "enabeld" in ran.stderr) == (2, True)


async def test_a_models_text_cannot_drive_the_terminal(deployment):
    api = deployment.operator
    deployment.model.answer = lambda model, prompt: "\x1b[2J[bold]gone"
    await api.publish(quiz())
    episode = await api.run("quiz")
    await api.post(f"/api/episodes/{episode['id']}/disqualify", {"reason": "\x1b]0;title\x07"})

    shown = (await api.command("episode", "show", episode["id"])).stdout

    assert "[bold]gone" in shown
    assert not re.search("[\x07\x1b]", shown)


async def test_one_step_is_shown_with_its_reply_unless_it_is_private(deployment):
    deployment.model.answer = lambda model, prompt: "\x1b[2JMARKER"
    await deployment.operator.publish(quiz(public=1, private=1))
    stranger = await deployment.user("stranger")
    show = ("episode", "show", (await stranger.run("quiz"))["id"], "--step")

    public, private, owners, as_json, turn = await asyncio.gather(
        stranger.command(*show, "0"),
        stranger.command(*show, "1"),
        deployment.operator.command(*show, "1"),
        stranger.command(*show, "0", "--json"),
        stranger.command(*show, "0", "--turn", "1"),
    )

    for shown in (public, owners):
        assert "Reply\n  | \\x1b[2JMARKER\n" in shown.stdout
    assert private.stdout.startswith("The prompt and the reply are private")
    assert private.stdout.endswith("Step 1, case c1: wrong_answer, score 0\n")
    assert as_json.json["step"]["answer"] == "\x1b[2JMARKER"
    assert (turn.exit_code, "This episode has none" in turn.stderr) == (2, True)


async def test_the_example_in_the_clients_docs_runs(deployment):
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/client.md").read_text(), re.S)
    env = {"RUNSTONE_URL": deployment.url, "RUNSTONE_API_KEY": deployment.operator.key}

    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-c",
        source.replace("ollama:llama3.2", "lab:m"),
        env=env,
        cwd=ROOT,
        stdout=asyncio.subprocess.PIPE,
    )

    lines = (await process.communicate())[0].decode().splitlines()
    assert (lines[0], lines[-1]) == ("completed 0.0", "1 lab:m 0.0")


def test_every_link_in_the_docs_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, (page.name, anchor)


def test_the_manuals_index_lists_every_page():
    docs = ROOT / "docs"
    listed = set(re.findall(r"\]\(([^)#]+)", (docs / "README.md").read_text()))

    assert {str(page.relative_to(docs)) for page in docs.rglob("*.md")} - listed == {"README.md"}


def test_the_manual_lists_every_command_and_no_other():
    listed = set()
    for cell in re.findall(r"^\| (`.*?) \|", (ROOT / "docs/reference/commands.md").read_text(), re.M):
        for part in cell.split(";"):
            first, *others = re.findall("`(.*?)`", part)
            listed |= {first, *(f"{first.rpartition(' ')[0]} {other}".strip() for other in others)}

    assert listed == set(COMMANDS)


def test_a_narrow_terminal_leaves_an_id_whole(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)

    print_table(["Episode", "Model", "Steps"], [("ep_" + "a" * 24, "m" * 30, "some words " * 4)])

    assert "ep_" + "a" * 24 in capsys.readouterr().out


def test_a_home_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()

    with (
        pytest.raises(InvalidInput, match="RUNSTONE_HOME"),
        advertised(tmp_path / "file", HomeServer("", "")),
    ):
        pass


async def test_a_list_of_episodes_runs_over_pages_and_says_when_there_are_more(deployment, monkeypatch):
    monkeypatch.setattr("runstone.api.paging.MAX_LIMIT", 2)
    await deployment.operator.publish(quiz())
    for _ in range(4):
        await deployment.operator.start("quiz")

    ran = await deployment.operator.command("episode", "list", "--limit", 3)

    assert (ran.stdout.count("ep_"), "--limit" in ran.stderr) == (3, True)


async def test_a_list_of_episodes_tells_a_misspelt_challenge_from_one_with_no_runs(deployment):
    await deployment.operator.publish(quiz())

    unrun, misspelt = [
        await deployment.operator.command("episode", "list", "--challenge", name)
        for name in ("quiz", "quizz")
    ]

    assert (unrun.exit_code, unrun.stdout) == (0, "No episodes match.\n")
    assert (misspelt.exit_code, "Did you mean 'quiz'?" in misspelt.stderr) == (2, True)


async def test_doctor_reports_a_lost_signing_key(deployment):
    await deployment.platform.notary.checkpoint()
    (deployment.platform.home / "signing-key.pem").unlink()
    await deployment.operator.publish(quiz())

    checks = (await deployment.operator.command("doctor", "--json")).json["checks"]

    assert {check["name"]: check["status"] for check in checks}["signing"] == "problem"
