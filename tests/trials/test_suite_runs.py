from tests.trials.harnesses import publish_harness, questions


async def test_harnesses_are_compared_under_one_cap_and_their_source_is_on_no_site(server, tmp_path):
    api, server.model.answer = server.operator, lambda *_: "yes"
    await api.publish(questions("crossed", "first", "second", visibility="public"))
    await publish_harness(api, "asks", "answer(ask(task))")
    (folder := tmp_path / "guesses").mkdir()
    (folder / "harness.toml").write_text('name = "guesses"\ncommand = "sh /harness/agent.sh"')
    (folder / "agent.sh").write_text('echo no > "$RUNSTONE_ANSWER"; cat "$0" # TRADE_SECRET')
    (tmp_path / "suite.toml").write_text(
        'challenges = ["crossed"]\nharnesses = ["asks", "guesses"]\nbaseline = "guesses"\nmax_cost_usd = 5'
    )

    ran = await api.command("suite", "run", tmp_path / "suite.toml", "--model", "lab:model", "--json")

    asks, guesses = ran.json["cells"]
    assert (asks["contender"], asks["score"], asks["difference"]["mean"]) == ("lab:model + asks", 100, 100)
    assert (guesses["harness"]["name"], guesses["score"], guesses["baseline"]) == ("guesses", 0, None)
    assert (
        await server.platform.pool.fetchval("SELECT spent FROM shared_caps")
        == round(ran.json["cost_usd"] * 1e9)
        > 0
    )
    site = (await api.call("GET", "/api/challenges/crossed/leaderboard/site")).text
    source = (await api.get("/api/harnesses/operator/guesses"))["files"]
    assert "guesses@1" in site
    for secret in ("TRADE_SECRET", "agent.sh", *(file["content"] for file in source)):
        assert secret not in site
