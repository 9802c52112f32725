from tests.api.test_privacy import MARKER, holds_marker
from tests.trials.support import REWARD_IS_THE_ANSWER, SOLVE, challenge, task


async def test_a_site_has_every_turn_of_a_public_trial_and_no_private_trial_or_test(server, agent):
    api, commands = server.operator, [f"echo turn$((100 + {n}))" for n in range(30)]
    public = task("open", *commands, SOLVE, test=f"echo {MARKER}; {REWARD_IS_THE_ANSWER}")
    await api.publish(
        challenge(public, task("closed", f"echo {MARKER} > x", visibility="private"), slug="site")
    )
    episode = await api.run("site")

    site = (await api.call("GET", "/api/challenges/site/leaderboard/site")).text

    page = site[site.index(f"runs/{episode['id']}.html\0") :].partition("</html>")[0]
    assert (episode["score"], "turn129" in page, "/app/answer" in page) == (50, True, True)
    assert ('href="/' in page, "<form" in page, holds_marker(site)) == (False, False, False)
