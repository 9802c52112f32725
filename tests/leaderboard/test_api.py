import csv
import io
from datetime import datetime, timedelta, timezone

import pytest

from runstone.api.services.leaderboard_choice import parse_time
from runstone.engine.errors import InvalidInput
from tests.leaderboard.given import FOUR_CASES, cancelled, completed, in_turn
from tests.support.deployment import open_deployment, quiz
from tests.support.histories import SANDBOXED, SKILL, Suite, append

BOARD = "/api/challenges/sums/leaderboard"
CHECKED = Suite("checked", ("o",), judge="check", sandboxed=True)
SECOND = Suite("checked", ("o", "o"), judge="check", sandboxed=True, version=2)
FORMULA = '=HYPERLINK("x");@SUM(1)\r+1\x1b[2J'


@pytest.fixture(scope="module")
async def served(databases, tmp_path_factory):
    """Tests that share this write nothing."""
    history = in_turn(
        completed("++--"),
        completed("+++-", model="lab:large"),
        completed("-+++", skill=SKILL),
        completed("++++").disqualify(FORMULA),
        cancelled("+--", model="lab:large"),
        cancelled("", model="lab:never", owner="owner"),
        completed("++", runner="own_machine"),
        completed("+", CHECKED),
        completed("-", CHECKED, environment=FOUR_CASES.environment),
    )
    history = [FOUR_CASES.published(), CHECKED.published(), *history, SECOND.published()]
    home = tmp_path_factory.mktemp("home")
    async with databases.fresh() as url, open_deployment(home, url, worker=False) as deployment:
        await append(deployment.platform.log, history)
        yield deployment


@pytest.fixture(scope="module")
async def reader(served):
    return await served.user("other")


def scores(rows):
    return [(row["rank"], row["model"], round(row["score"]), row["attempts"]) for row in rows]


async def test_runs_through_the_api_are_on_the_board_as_soon_as_they_end(deployment):
    user = await deployment.user("runner")
    await user.publish(quiz())
    empty = await user.get("/api/challenges/quiz/leaderboard")
    assert (empty["items"], empty["next_cursor"], empty["shown"]) == ([], None, None)
    deployment.model.answer = lambda model, prompt: prompt[-1] if model == "good" else "0"
    bad, good = await user.run("quiz", "lab:bad"), await user.run("quiz", "lab:good")
    first = await user.get("/api/challenges/quiz/leaderboard", limit=1)
    assert scores(first["items"]) == [(1, "lab:good", 100, 1)]
    diff = await user.get(f"/api/episodes/{good['id']}/diff/{bad['id']}", vary="model")
    assert [change["case_id"] for change in diff["regressions"]] == ["c1", "c2"]

    await user.run("quiz", "lab:bad")
    second = await user.get("/api/challenges/quiz/leaderboard", limit=1, cursor=first["next_cursor"])
    assert (scores(second["items"]), second["next_cursor"]) == ([(2, "lab:bad", 33, 1)], None)


async def test_the_trusted_board_is_the_default_and_never_holds_a_self_reported_run(reader):
    board = await reader.get(BOARD)
    assert scores(board["items"]) == [
        (1, "lab:small", 75, 1),
        (2, "lab:large", 50, 2),
        (2, "lab:small", 50, 2),
    ]
    assert [row["model"] for row in board["unranked"]] == ["lab:never"]
    assert scores(await reader.items(BOARD, board="self_reported")) == [(1, "lab:small", 100, 1)]
    assert await reader.items(BOARD, limit=2) == board["items"]


async def test_earlier_boards_stay_listed_and_can_be_chosen(reader):
    path = "/api/challenges/checked/leaderboard"
    latest = await reader.get(path)
    assert (latest["version"], latest["items"], len(latest["boards"])) == (2, [], 2)
    assert (await reader.items(path, version=1))[0]["score"] == 0
    assert (await reader.get(path, as_of=latest["as_of"] - 1))["version"] == 1
    sandboxed = await reader.get(path, environment=SANDBOXED.digest[7:15].upper())
    assert (sandboxed["items"][0]["score"], sandboxed["shown"]["checked_in_process"]) == (100, True)


async def test_history_names_the_event_behind_each_rank_and_as_of_shows_the_board_then(reader):
    changes = await reader.items(f"{BOARD}/history", limit=2)
    assert [
        (each["episode"], each["event"], each["rank_before"], each["rank_after"]) for each in changes
    ] == [
        ("ep_5", "cancelled", None, None),
        ("ep_4", "cancelled", 1, 2),
        ("ep_3", "disqualified", 1, 3),
        ("ep_3", "completed", 3, 1),
        ("ep_2", "completed", None, 1),
        ("ep_1", "completed", None, 1),
        ("ep_0", "completed", None, 1),
    ]
    overtaking = changes[-2]
    elsewhere = datetime.fromisoformat(overtaking["time"]).astimezone(timezone(timedelta(hours=2)))
    for as_of in (overtaking["position"], overtaking["time"], str(elsewhere)):
        assert scores(await reader.items(BOARD, as_of=as_of)) == [
            (1, "lab:large", 75, 1),
            (2, "lab:small", 50, 1),
        ]
    assert len(await reader.items(BOARD, as_of=overtaking["position"] - 1)) == 1
    assert await reader.items(BOARD, as_of="1999-01-01") == []
    assert await reader.items(BOARD, as_of="9" * 25) == await reader.items(BOARD)


@pytest.mark.parametrize(
    "spelling",
    [
        "1970-01-02",
        "1970/01/02 00:00",
        " 1970-01-02t00:00:00.000z ",
        "19700102T000000Z",
        "1970-01-02 00:00:00 UTC",
        "1970-01-02T02:00:00 02:00",
        "1970-01-02 02:00:00 +0200",
        "1970-01-01 19:00:00 -0500",
    ],
)
def test_times_are_read_in_their_usual_spellings(spelling):
    assert parse_time(spelling) == 86_400_000_000


def test_a_date_that_could_be_read_two_ways_is_refused():
    with pytest.raises(InvalidInput, match="such as"):
        parse_time("01/02/2026")


async def test_a_row_leads_to_every_attempt_behind_it(reader):
    entry = (await reader.items(BOARD))[2]["entry"]
    episodes = await reader.items(f"{BOARD}/entries/{entry}/episodes", limit=1)
    assert [(each["id"], each["disqualified_for"]) for each in episodes] == [
        ("ep_3", FORMULA),
        ("ep_0", None),
    ]


async def test_the_csv_holds_every_row_and_no_formula(reader):
    reply = await reader.call("GET", f"{BOARD}.csv")
    rows = list(csv.DictReader(io.StringIO(reply.text, newline="")))
    assert reply.headers["content-type"].startswith("text/csv")
    assert [(row["rank"], row["score"][:4]) for row in rows] == [
        ("1", "75.0"),
        ("2", "50.0"),
        ("2", "50.0"),
        ("", ""),
    ]
    assert rows[2]["disqualified_for"].startswith("'=HYPERLINK(\"x\");'@SUM(1)\n'+1")


@pytest.mark.parametrize(
    ("path", "status"),
    [
        (f"{BOARD}?as_of=yesterday", 400),
        (f"{BOARD}?as_of=-2", 400),
        (f"{BOARD}?board=best", 400),
        (f"{BOARD}?cursor=7", 400),
        (f"{BOARD}/history?cursor=-x", 400),
        (f"{BOARD}?version=2", 404),
        (f"{BOARD}?environment=zz", 404),
        (f"{BOARD}/entries/en_0/episodes", 404),
        ("/api/challenges/none/leaderboard", 404),
        ("/api/challenges/checked/leaderboard?environment=sha256:", 400),
        ("/api/episodes/ep_0/diff/ep_none", 404),
        ("/api/episodes/ep_0/diff/ep_1?vary=modle", 400),
    ],
)
async def test_a_wrong_request_is_refused(reader, path, status):
    assert (await reader.call("GET", path)).status == status


async def test_each_route_needs_its_scope(served):
    user = await served.user("runner", ["submit:solutions"])
    paths = (
        BOARD,
        f"{BOARD}.csv",
        f"{BOARD}/history",
        f"{BOARD}/entries/x/episodes",
        "/api/episodes/ep_0/diff/ep_1",
    )
    assert [(await user.call("GET", path)).status for path in paths] == [403] * 5


async def test_a_diff_gives_no_difference_until_what_differs_is_named(reader):
    blocked = await reader.get("/api/episodes/ep_0/diff/ep_1")
    assert (blocked["comparable"], blocked["difference"], "model" in blocked["why_not"]) == (
        False,
        None,
        True,
    )
    varied = await reader.get("/api/episodes/ep_0/diff/ep_1", vary="model", limit=0)
    assert (varied["difference"]["mean"], varied["improvements"], varied["counts"]["improved"]) == (25, [], 1)


async def test_only_the_challenges_owner_sees_an_unfinished_episodes_private_verdicts_in_a_diff(
    served, reader
):
    path, owner = "/api/episodes/ep_1/diff/ep_4", await served.user("owner")
    assert [change["case_id"] for change in (await reader.get(path))["regressions"]] == ["t1c0"]
    assert [change["case_id"] for change in (await owner.get(path))["regressions"]] == ["t1c0", "t2c0"]


async def test_the_command_prints_a_table_json_csv_and_history(reader):
    table = (await reader.command("leaderboard", "sums")).stdout
    assert all(text in table for text in ("1 (1-3)", "careful@1", "2 (1 cancelled)", "unranked", "HYPERLINK"))
    assert "\x1b" not in table
    own = await reader.command("leaderboard", "sums", "--board", "self_reported", "--json")
    assert scores(own.json["items"]) == [(1, "lab:small", 100, 1)]
    exported = await reader.command("leaderboard", "checked", "--version", "1", "--csv")
    assert [row["checked_in_process"] for row in csv.DictReader(exported.stdout.splitlines())] == ["True"]
    assert "1 -> 3" in (await reader.command("leaderboard", "sums", "--history")).stdout


async def test_the_diff_command_puts_regressions_first_and_fails_when_not_comparable(reader):
    same_model = await reader.command("episode", "diff", "ep_0", "ep_2")
    assert same_model.exit_code == 0
    assert same_model.stdout.index("Regressed") < same_model.stdout.index("Improved")
    assert "+25.00 points" in same_model.stdout
    blocked = await reader.command("episode", "diff", "ep_0", "ep_1")
    assert (blocked.exit_code, "--vary model" in blocked.stdout) == (1, True)
    assert (await reader.command("episode", "diff", "ep_0", "ep_1", "--vary", "model", "--json")).json[
        "comparable"
    ]
