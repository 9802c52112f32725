"""A trial on the command line, and its files as diffs."""

import asyncio
import subprocess
from datetime import datetime, timedelta

from hypothesis import example, given, settings
from hypothesis import strategies as st

from runstone.api.views.trial_text import diff_lines
from runstone.api.views.trials import ChangedFile
from tests.trials.support import SOLVE, challenge, step_path, task

TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n", "-", "\f"]), max_size=30).map("".join)


async def test_a_followed_trial_is_printed_once_and_cannot_drive_the_terminal(server, agent):
    api = server.operator
    await api.publish(challenge(task("loud", r"printf '\033c\rTurn 9'", SOLVE, "true"), slug="shown"))
    has_come, may_go = agent.hold("loud", 2)
    episode = await api.start("shown")
    await asyncio.wait_for(has_come.wait(), 60)
    show = ("episode", "show", episode["id"], "--step", "0")
    following = asyncio.create_task(api.command(*show, "--follow"))
    so_far = (await api.command(*show, "--json")).json
    assert (so_far["trial"]["status"], len(so_far["turns"]), so_far["grading"]) == ("running", 2, None)
    may_go.set()

    lines = (await following).stdout.split("\n")
    assert [line[:6] for line in lines if line.startswith("Turn ")] == [f"Turn {n}" for n in range(1, 5)]
    assert {r"  | \x1bc\rTurn 9", f"  $ {SOLVE}", "Added '/app/answer'", "  | +1", "Reward       1"} < {
        *lines
    }
    assert [turn["turn"] for turn in (await api.command(*show, "--turn", "2", "--json")).json["turns"]] == [2]
    (call,) = await api.items(f"/api/episodes/{episode['id']}/trace")
    turns = await api.items(step_path(episode, 0, "turns"))
    began, first, last = map(
        datetime.fromisoformat, (call["started_at"], turns[0]["time"], turns[-1]["time"])
    )
    assert began < first < last < began + timedelta(milliseconds=call["duration_ms"] + 1)
    assert "1 task not checked for cheats" in (await api.command("leaderboard", "shown")).stdout


@settings(max_examples=40, deadline=None, derandomize=True)
@given(TEXTS, TEXTS)
@example("".join(f"{n}\n" for n in range(3000)), "".join(f"{n * 2}\n" for n in range(3000)))
@example("a\n" * 50 + "b\n" + "a\n" * 50, "a\n" * 100)
def test_git_turns_the_old_text_into_the_new_by_a_diff(tmp_path_factory, before, after):
    lines = list(diff_lines(ChangedFile("f", "modified", "file", len(after), before, after)))
    file = tmp_path_factory.mktemp("diff") / "f"
    file.write_text(before)
    if lines:
        patch = "\n".join(["--- a/f", "+++ b/f", *lines, ""])
        subprocess.run(["git", "apply"], input=patch, text=True, cwd=file.parent, check=True)
    assert file.read_text() == after
