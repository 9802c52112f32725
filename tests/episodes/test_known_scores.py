"""Public data sets with known results, through the public API."""

import pytest
from msgspec.structs import replace

from runstone.engine.domain.challenge import Blueprint
from tests.support import datasets


async def replay(deployment, challenge, replies):
    deployment.model.answer = lambda model, prompt: replies[prompt]
    await deployment.operator.publish(challenge)
    episode = await deployment.operator.run(challenge.slug)
    assert episode["status"] == "completed"
    return episode, await deployment.operator.steps(episode, limit=1000, content="false")


@pytest.mark.parametrize(("model", "passes"), datasets.GSM8K_PASSES.items())
async def test_gsm8k_gives_its_published_verdicts(sandboxed, model, passes):
    episode, steps = await replay(sandboxed, datasets.gsm8k(), datasets.gsm8k_replies(model))

    assert episode["counts"]["passed"] == passes
    assert {step["case_id"]: step["passed"] for step in steps} == datasets.gsm8k_verdicts(model)


async def test_every_canonical_humaneval_solution_passes(sandboxed):
    episode, steps = await replay(sandboxed, datasets.humaneval(), datasets.humaneval_replies())

    assert (episode["counts"]["passed"], episode["checked_in_process"]) == (164, False)
    assert {step["sandbox"]["status"] for step in steps} == {"completed"}


async def test_no_empty_humaneval_body_passes(sandboxed):
    episode, _ = await replay(sandboxed, datasets.humaneval(), datasets.humaneval_empty_replies())

    assert episode["counts"] == {"total": 164, "passed": 0, "failed": 164, "unscored": 0}


async def test_apps_gives_exactly_its_solved_problems(sandboxed):
    # One unsolved problem's program never ends, on each of its cases.
    apps = replace(datasets.apps(), blueprint=Blueprint("python", timeout_seconds=1))

    _, steps = await replay(sandboxed, apps, datasets.apps_replies())

    problems = {step["case_id"].split("/")[0] for step in steps}
    unsolved = {step["case_id"].split("/")[0] for step in steps if not step["passed"]}
    assert problems - unsolved == datasets.apps_solved()
    assert len(problems - unsolved) == 10
