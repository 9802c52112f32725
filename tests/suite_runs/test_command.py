"""`suite run`, from slugs and from a file."""

import pytest

from ops.faults.terminals import CASES, LANES, open_terminals, working_in
from runstone.api.views.episodes import SkillText
from runstone.cli.suite_file import suite_run_from
from runstone.engine.errors import InvalidInput
from tests.suite_runs.support import run_suite, scores, with_quizzes
from tests.support.deployment import eventually

FILE = """
challenges = ["first", { slug = "second", repeats = 2 }]
baseline = "lab:20"
fail_on_regression = true
models = ["lab:20", { name = "terse", model = "lab:2", skill = "skills/terse.md" }]

[settings]
seed = 7
"""


@pytest.fixture
def suite_file(tmp_path):
    (tmp_path / "skills").mkdir()
    (tmp_path / "skills" / "terse.md").write_text("Be terse.")
    (tmp_path / "nightly.toml").write_text("\ufeff" + FILE, newline="\r\n")
    return tmp_path / "nightly.toml"


async def test_a_file_runs_from_any_folder_and_a_regression_fails_the_job(deployment, suite_file):
    await with_quizzes(deployment, "first", "second", cases=20)

    ran = await deployment.operator.command("suite", "run", suite_file, cwd="/")

    assert (ran.exit_code, ran.stdout.split()[0]) == (1, "nightly")
    assert "-90.00*" in ran.stdout
    assert "terse on second is 90.00 points below its baseline" in ran.stderr
    assert {messages[0]["content"] for model, messages in deployment.model.asked if model == "2"} == {
        "Be terse."
    }
    await run_suite(deployment.operator, ["first"], ["lab:20", "lab:2"], baseline="lab:20")
    gated = {"baseline": "lab:2", "fail_on_regression": True}
    await run_suite(deployment.operator, ["first"], ["lab:20", "lab:2"], **gated)
    listed = await deployment.operator.items("/api/suites")
    assert [each["gate_passed"] for each in listed] == [True, None, False]
    assert "completed, gate failed" in (await deployment.operator.command("suite", "list")).stdout


def test_flags_replace_the_file_s_values_and_may_choose_among_its_models(suite_file):
    asked = suite_run_from(
        [str(suite_file)], {"models": ("terse", "lab:3"), "repeats": 1, "settings": {"temperature": 0}}
    )

    assert asked.challenges[1].repeats == 1
    terse, other = asked.models
    assert (terse.skill, other) == (SkillText("terse", "Be terse."), "lab:3")
    assert (asked.settings.seed, asked.settings.temperature, asked.baseline) == (7, 0, "lab:20")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('challenges = ["a"]\nmodel = ["lab:a"]', "unknown field `model`"),
        ('challenges = ["a"]', "Name the models"),
        ('challenges = ["a"]\nmodels = ["lab:a"]\nskill = "gone.md"', "gone.md"),
        ('challenges = ["a"]\nmodels = ["lab:a"]\nmax_cost_usd = nan', "max_cost_usd"),
        ("challenges = [", "nightly.toml"),
    ],
)
def test_a_faulty_file_is_refused_by_its_fault(suite_file, text, said):
    suite_file.write_text(text)
    with pytest.raises(InvalidInput, match=said):
        suite_run_from([str(suite_file)], {})


async def test_a_killed_command_s_suite_run_goes_on_and_buys_no_recorded_answer_again(tmp_path):
    async with open_terminals(tmp_path / "home", 2) as (killed, later):
        later.may_finish.set()
        command = await killed.begin("suite", "run", "count", "--model", "openai:a", "--model", "openai:b")
        suite_run_id = (await command.stderr.readline()).split()[2].decode().rstrip(":")
        await killed.is_halfway.wait()
        recorded = sum(cell["settled"] for cell in (await later.run("suite", "show", suite_run_id))["cells"])
        command.kill()
        await eventually(lambda: not working_in(killed.home))

        resumed = await later.run("suite", "resume", suite_run_id)

    assert scores(resumed) == {("count", "openai:a"): 100, ("count", "openai:b"): 100}
    assert (recorded, len(later.asked)) == (LANES, 2 * CASES - LANES)


async def test_with_no_server_a_resume_runs_the_cells_that_were_left_for_one(tmp_path):
    async with open_terminals(tmp_path / "home", 1) as (terminal,):
        terminal.may_finish.set()
        queued = await terminal.run("suite", "run", "count", "--model", "openai:a", "--no-wait")
        assert (queued["status"], terminal.asked) == ("queued", [])
        assert (await terminal.run("suite", "resume", queued["id"]))["status"] == "completed"
