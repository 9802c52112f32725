"""The scope `audit`, which every signed-in user has, gives no figure that the pages withhold."""

import json

import pytest
from aiohttp import web

from tests.audit.exports import events_of, export, replay, said
from tests.released.stored import EPISODES, as_user
from tests.support.deployment import quiz
from tests.support.judges import RUBRIC, marks

FIGURES = {"totals", "tally", "task_points", "task_passes"}


async def figures_given(api, episode, challenge):
    """The names of the episode's figures that are in its receipt, or in any export that holds it."""
    receipt = await api.call("GET", f"/api/episodes/{episode}/receipt")
    assert receipt.status in (200, 403)
    bodies = [json.loads(receipt.json["ending"]["body"])] if receipt.status == 200 else []
    for subject in ({}, {"challenge": challenge}, {"episode": episode}):
        data = await export(api, **subject)
        assert said(await replay(data)) == ""
        bodies += [line.get("body", {}) for line in events_of(data) if line["stream"] == episode]
    return FIGURES & {name for body in bodies for name in body}


async def test_a_failed_runs_totals_are_its_challenges_owners_alone(deployment):
    refusal = {"error": {"message": "No."}}
    deployment.model.answer = lambda _, prompt: (
        web.json_response(refusal, status=400) if prompt == "Say 3" else prompt[-1]
    )
    owner, runner = await deployment.user("owner"), await deployment.user("runner")
    await owner.publish(quiz(private=2))
    episode = await runner.run("quiz")

    assert episode["status"] == "failed"
    assert await figures_given(owner, episode["id"], "quiz")
    assert await figures_given(runner, episode["id"], "quiz") == set()


async def test_a_private_cases_rubric_marks_are_its_challenges_owners_alone(deployment):
    deployment.model.answer = lambda model, _: marks(deployment.model) if model == "judge" else "An answer."
    owner, runner = await deployment.user("owner"), await deployment.user("runner")
    await owner.publish(quiz(public=0, private=1, judge=RUBRIC))
    episode = await runner.run("quiz")

    assert await figures_given(owner, episode["id"], "quiz") > {"totals"}
    assert await figures_given(runner, episode["id"], "quiz") == {"totals"}


@pytest.mark.parametrize(
    ("name", "challenge"), [("unscored", "quiz"), ("cancelled-midway", "quiz"), ("rubric", "essays")]
)
async def test_so_are_those_in_an_ending_that_the_first_release_stored(released, name, challenge):
    deployment = await released()

    assert "totals" in await figures_given(as_user(deployment, "owner"), EPISODES[name], challenge)
    assert await figures_given(as_user(deployment, "runner"), EPISODES[name], challenge) == set()
