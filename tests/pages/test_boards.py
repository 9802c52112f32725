"""Links keep to their board, and a board and a comparison say what they are of."""

import re

from playwright.async_api import expect

from runstone.api.pages import history
from runstone.api.pages.differences import environment_changes
from runstone.engine.domain.environment import current_environment
from runstone.sandbox.python.profile import Runtime
from tests.pages.browsing import address_of, button, link, submit, text_of
from tests.support.deployment import echo, eventually, quiz

BOARD = "/challenges/quiz/leaderboard"


async def test_a_run_leads_to_its_own_board_and_disqualifying_it_moves_no_default(deploy):
    deployment = await deploy(sandbox={})
    operator = await deployment.signed_in("operator", operator=True)
    await operator.publish(echo("quiz", title="First title"))
    old = await operator.run("quiz", "lab:old")
    smaller = await deploy(
        database_url=deployment.platform.url, home=deployment.platform.home, sandbox={"memory_mb": 256}
    )
    await smaller.operator.run("quiz", "lab:new")

    await submit(operator, f"/episodes/{old['id']}/disqualify", reason="It saw the answers.")

    assert [row["model"] for row in (await operator.get(f"/api{BOARD}"))["items"]] == ["lab:new"]
    await operator.publish(echo("quiz", title="Second title"))
    page = await text_of(operator, await address_of(operator, f"/episodes/{old['id']}", "Leaderboard"))
    for shown in ("lab:old", "memory 512 MB, now 256 MB", "disqualified by operator: It saw the answers."):
        assert shown in page
    assert ("First title" in page, "Second title" in page, "No completed run" in page) == (True, False, False)


def test_environments_are_told_apart_in_words():
    old = current_environment(Runtime("docker", f"sha256:{'a' * 64}", "3.11.2", 512, 64, 64))
    new = current_environment(Runtime("docker", f"sha256:{'b' * 64}", "3.11.2", 2048, 64, 64))

    assert environment_changes(old, new) == [
        f"image {'a' * 12}, now {'b' * 12}",
        "memory 512 MB, now 2,048 MB",
    ]
    assert environment_changes(old, current_environment(None)) == ["a sandbox, now model-only"]


async def test_a_past_board_takes_a_time_as_shown_and_its_links_stay_in_the_past(deployment):
    api = deployment.operator
    await api.publish(quiz())
    first = await api.run("quiz")
    shown = first["ended_at"][:19].replace("T", " ")
    assert (await api.get(f"/api{BOARD}", as_of=shown))["items"][0]["completed"] == 1
    past = f"{BOARD}?as_of={(await api.get(f'/api{BOARD}'))['as_of']}"
    csv_of_then = await address_of(api, BOARD, "CSV")
    before = (await api.call("GET", csv_of_then)).text

    second = await api.run("quiz")

    runs = (await api.call("GET", await address_of(api, past, "lab:model"))).text
    assert (first["id"] in runs, second["id"] in runs) == (True, False)
    assert (await api.call("GET", csv_of_then)).text == before
    assert "before the first event" in await text_of(api, BOARD, as_of="2001-01-01 00:00:00")


async def test_a_past_row_s_runs_stand_as_they_did_and_tell_of_no_single_private_step(deployment):
    api, stranger = deployment.operator, await deployment.user("stranger")
    await api.publish(quiz())
    episode = await api.run("quiz")
    await api.post(f"/api/episodes/{episode['id']}/disqualify", {"reason": "Leaked."})
    board = await api.get(f"/api{BOARD}")
    runs = f"/api{BOARD}/entries/{board['unranked'][0]['entry']}/episodes"

    seen = [
        (each["status"], each["settled"], each["score"], each["disqualified_for"])
        for position in range(board["as_of"] + 1)
        for each in await stranger.items(runs, as_of=position)
    ]

    assert list(dict.fromkeys(seen)) == [
        ("queued", 0, None, None),
        ("running", 0, None, None),
        ("running", 3, None, None),
        ("completed", 3, 100, None),
        ("completed", 3, 100, "Leaked."),
    ]


async def test_a_row_says_what_lowered_it(deployment):
    api = deployment.operator
    await api.publish(quiz(public=2, private=0, judge={"type": "numeric"}))
    await api.run("quiz")

    async def answer(model, prompt):
        await eventually(lambda: prompt.endswith("0") or stopped)
        return "I cannot say."

    stopped, deployment.model.answer = [], answer
    episode = await api.start("quiz")
    await eventually(lambda: len(deployment.model.asked) == 4)
    stopped.append(await api.post(f"/api/episodes/{episode['id']}/cancel"))

    async def landed():
        return not (await api.get(f"/api/episodes/{episode['id']}"))["landing"]

    await eventually(landed)
    page = await text_of(api, BOARD)

    assert "Stopped runs gave 2 of its 4 draws. Without them the score is 100.00." in page
    assert "Replies that held no answer: 2." in page


async def test_cases_that_share_only_an_id_are_never_paired(deployment):
    api, deployment.model.answer = deployment.operator, lambda model, prompt: "0"
    await api.publish(quiz(public=12, private=0))
    easy = [
        case | {"prompt": f"Say nought, not {case['id']}", "expected": "0"}
        for case in quiz(public=12, private=0)["cases"]
    ]
    baseline = await api.run("quiz")
    await api.publish(quiz("unrelated", cases=easy))
    await api.publish(quiz(cases=[*quiz(public=2, private=0)["cases"], *easy[2:]]))
    unrelated, revised = await api.run("unrelated"), await api.run("quiz")

    async def compared(candidate):
        return await api.get(f"/api/episodes/{baseline['id']}/diff/{candidate['id']}", vary="cases")

    assert [(await compared(unrelated))[name] for name in ("comparable", "difference")] == [False, None]
    assert (await compared(revised))["counts"] == {
        "regressed": 0,
        "improved": 0,
        "unchanged": 2,
        "unpaired": 0,
        "replaced": 10,
    }
    page = await text_of(api, "/compare", baseline=baseline["id"], candidate=unrelated["id"], vary="cases")
    assert ("Not comparable" in page, "is better" in page) == (True, False)


async def test_runs_on_different_pages_and_under_different_filters_are_ticked_together(
    deployment, visit, monkeypatch
):
    monkeypatch.setattr(history, "RUNS_SHOWN", 1)
    await deployment.operator.publish(quiz())
    oldest, _, newest = [
        await deployment.operator.run("quiz", f"lab:{name}") for name in ("Ash", "birch", "cedar")
    ]
    page = await visit(await deployment.signed_in("reader"), "/episodes")

    await page.get_by_label(f"Compare {newest['id']}").check()
    await link(page, "Next page →").click()
    await expect(page.locator("tbody .name > a[id]")).to_have_text(["lab:cedar", "lab:birch"])
    await page.get_by_label("Model").fill("ASH")
    await button(page, "Filter").click()
    await page.get_by_label(f"Compare {oldest['id']}").check()
    await button(page, "Compare").click()

    await expect(page).to_have_url(f"/compare?baseline={oldest['id']}&candidate={newest['id']}")


async def test_a_filter_suggests_names_and_asks_which_a_part_of_one_means(deployment):
    await deployment.operator.publish(quiz())
    for name in ("small", "smaller"):
        await deployment.operator.run("quiz", f"lab:{name}")

    html = (await deployment.operator.call("GET", "/episodes")).text

    assert {"quiz", "lab:small", "lab:smaller", "operator"} <= set(re.findall('<option value="(.*?)">', html))
    assert "Which model? lab:small lab:smaller" in await text_of(
        deployment.operator, "/episodes", model="sma"
    )
