"""Scores by tag agree with the steps, and with one another, and single out no private case."""

import json
import random
from collections import defaultdict
from statistics import mean

import pytest
from aiohttp import web

from runstone.engine.domain.case import Case
from runstone.engine.domain.episode.layout import Layout
from runstone.engine.domain.privacy import tag_groups
from runstone.engine.domain.ranking.tags import board_group, episode_by_tag
from runstone.engine.domain.verdict import FULL_POINTS
from tests.subsets.test_export import exported
from tests.support.deployment import quiz

BOARD = "/api/challenges/quiz/leaderboard"


@pytest.fixture
async def api(deployment):
    """The operator. c0 to c5 are public. Of the 24 private cases, 15 are `large` and 9 `small`."""
    challenge = quiz(public=6, private=24, public_tags=["size"])
    for number, case in enumerate(challenge["cases"]):
        size = "small" if number < 3 or number > 20 else "large"
        case["tags"] = {"size": size, "source": "open" if number < 12 else "MARKER"}
    await deployment.operator.publish(challenge)

    def answer(model, prompt):
        number = int(prompt.split()[-1])
        if model == "flaky" and number > 6:
            return web.Response(status=400)
        return "no" if number % {"model": 3, "better": 6}.get(model, 99) == 0 else str(number)

    deployment.model.answer = answer
    return deployment.operator


def sizes(by_tag):
    return {f"{name}={value}": group["cases"] for name in by_tag for value, group in by_tag[name].items()}


async def test_an_episodes_groups_have_the_means_of_its_steps_and_its_entrys_have_the_same(api):
    episode, scores = await api.run("quiz", repeats=2), defaultdict(list)
    for row in await exported(api, episode):
        for tag in row["tags"].items():
            scores[tag].append(row["score"])
    assert len(scores) == len(sizes(episode["by_tag"])) == 4
    for (name, value), each in scores.items():
        group = episode["by_tag"][name][value]
        assert (group["score"], group["cases"]) == (pytest.approx(mean(each)), len(each) / 2)
        assert group["interval"][0] < group["score"] < group["interval"][1]
    assert (await api.items(f"{BOARD}/tags"))[0]["by_tag"] == episode["by_tag"]
    assert "MARKER" in (await api.command("episode", "show", episode["id"])).stdout
    assert "MARKER" in (await api.command("leaderboard", "quiz", "--by-tag")).stdout


async def test_a_stranger_gets_private_cases_only_under_a_public_tag_in_tens(deployment, api):
    stranger = await deployment.user("stranger")
    baseline, candidate = await stranger.run("quiz"), await stranger.run("quiz", "lab:better")
    ran = await stranger.command(
        "episode", "diff", baseline["id"], candidate["id"], "--vary", "model", "--json"
    )
    board = await stranger.items(f"{BOARD}/tags")
    for by_tag in (baseline["by_tag"], board[0]["by_tag"], ran.json["by_tag"]):
        assert sizes(by_tag) == {"size=large": 18, "size=small": 3, "source=open": 6}
    assert "MARKER" not in json.dumps([baseline, board, ran.json])
    large = ran.json["by_tag"]["size"]["large"]
    assert (large["improved"], large["difference"]["mean"]) == (3, pytest.approx(100 / 6, abs=0.001))
    # What the owner read is remembered apart.
    assert len(sizes((await api.wait(baseline))["by_tag"])) == 4
    assert (await stranger.wait(baseline))["by_tag"] == baseline["by_tag"]


async def test_a_stopped_run_or_a_subset_shows_a_stranger_nothing_of_private_groups(deployment, api):
    stranger = await deployment.user("stranger")
    stopped, subset = await api.run("quiz", "lab:flaky"), await api.run("quiz", tags={"size": "large"})
    assert stopped["by_tag"]["size"]["large"] == {"score": None, "cases": 18, "interval": None}
    for episode in (stopped, subset):
        assert sizes((await stranger.wait(episode))["by_tag"])["size=large"] == 3

    await api.run("quiz")
    before, usual = (await api.get(BOARD))["as_of"], deployment.model.answer
    deployment.model.answer = lambda _, prompt: usual("flaky", prompt)
    await api.run("quiz")

    async def large(user, **query):
        return (await user.items(f"{BOARD}/tags", **query))[0]["by_tag"]["size"]["large"]["score"]

    assert await large(api) > await large(api, as_of=before) == await large(stranger, as_of=before)
    assert await large(stranger) is None


def test_under_part_marks_no_two_figures_differ_by_only_a_few_private_cases():
    chance, shown = random.Random(0), 0
    for _ in range(200):
        count = chance.randint(10, 80)
        cuts = {name: chance.randint(0, count) for name in "abc"}
        cases = [Case(str(n), tags={name: str(n < cut) for name, cut in cuts.items()}) for n in range(count)]
        groups = tag_groups(cases, "abc", sees_everything=False, part_marks=True)
        figures = [set(group) for values in groups.values() for group in values.values()]
        alike = defaultdict(int)
        for index in range(count):
            alike[tuple(index in figure for figure in figures)] += 1
        assert min(alike.values()) >= 10
        shown += len(figures)
    assert shown > 200


def test_under_task_scoring_a_group_passes_a_task_only_with_all_its_cases_in_it():
    layout, groups = Layout(((2, 2),), repeats=2), {"tag": {"whole": [0, 1, 2, 3], "firsts": [0, 2]}}
    marks = [(step, FULL_POINTS * (step != 1), step != 1) for step in range(8)]
    scores = episode_by_tag(groups, layout, "task", marks)["tag"]
    assert (scores["whole"].score, scores["firsts"].score) == (75, 100)
    assert board_group([0, 2], layout, "task") is None
