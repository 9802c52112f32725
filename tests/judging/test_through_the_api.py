import msgspec
import pytest

from tests.support.deployment import quiz

CHECKER = "import sys\nsys.exit(open(sys.argv[3]).read().split()[-1] != open(sys.argv[2]).read())"


async def test_a_checker_on_a_plain_reply_runs_in_a_sandbox(sandboxed):
    sandboxed.model.answer = lambda model, prompt: (
        "No" if prompt.endswith("1") else f"I say {prompt.split()[-1]}"
    )
    await sandboxed.operator.publish(quiz("plain-checker", judge={"type": "checker", "program": CHECKER}))

    steps = await sandboxed.operator.steps(await sandboxed.operator.run("plain-checker"))

    assert [(step["passed"], step["sandbox"]) for step in steps] == [
        (True, None),
        (False, None),
        (True, None),
    ]


async def test_a_checker_on_a_plain_reply_cannot_start_with_no_sandbox(deployment):
    await deployment.operator.publish(quiz(judge={"type": "checker", "program": CHECKER}))

    options = await deployment.operator.get("/api/challenges/quiz/run-options")

    assert (options["execution_mode"], options["runtime"]["available"]) == ("llm_only", False)


async def test_publishing_what_the_first_release_stored_gives_the_same_version(released):
    deployment = await released()
    challenges, listed = deployment.platform.challenges, await deployment.operator.items("/api/challenges")

    # That one has had a part erased.
    for old in (each for each in listed if each["slug"] != "retired"):
        suite = await challenges.suite((await challenges.find(old["slug"])).ref)
        new = await deployment.operator.publish(msgspec.to_builtins(suite.challenge))
        assert (new["version"], new["digest"]) == (old["version"], old["digest"])
    assert {"check", "checker", "exact"} <= {old["judge_type"] for old in listed}


@pytest.mark.parametrize(
    ("judge", "shown"),
    [
        ({"type": "json", "schema": {"description": "A whole number"}}, "A whole number"),
        ({"type": "rubric", "model": "lab:judge", "dimensions": [{"name": "tidiness"}]}, "tidiness"),
    ],
)
async def test_a_challenges_page_shows_its_judges_options(deployment, judge, shown):
    await deployment.operator.publish(quiz(judge=judge))
    reader = await deployment.signed_in("reader")

    assert shown in (await reader.call("GET", "/challenges/quiz")).text
