import asyncio

from runstone.projections import advancing
from tests.support import histories
from tests.support.deployment import eventually, quiz


async def test_an_operator_sees_an_edited_board_mends_it_and_goes_back(deployment):
    operator, pool = deployment.operator, deployment.platform.pool
    await operator.publish(quiz())
    await operator.run("quiz")
    await deployment.platform.projector.caught_up()
    await pool.execute(
        "UPDATE leaderboard.entries"
        " SET definition = convert_to(replace(convert_from(definition, 'UTF8'), 'lab:', 'forged:'), 'UTF8')"
    )

    dry = await operator.command("projections", "rebuild", "--dry-run")
    assert (dry.exit_code, dry.stderr) == (0, "")
    assert "model forged:model -> lab:model" in dry.stdout
    rebuilt = await operator.command("projections", "rebuild", "leaderboard", "--json")
    assert (rebuilt.exit_code, rebuilt.json["state"], rebuilt.json["names"]) == (
        0,
        "succeeded",
        ["leaderboard"],
    )
    assert "the same as" in (await operator.command("projections", "rebuild", "--dry-run")).stdout

    assert (
        await operator.command("projections", "rollback")
    ).stdout == "The rollback of leaderboard succeeded.\n"
    status = (await operator.command("projections", "status", "--json")).json
    (board,) = (each for each in status["projections"] if each["name"] == "leaderboard")
    assert (board["generation"], board["previous_generation"], board["position"]) == (1, 2, status["events"])
    assert status["latest_job"]["kind"] == "rollback"


async def test_a_running_rebuild_shows_its_progress_and_refuses_a_second(deployment, monkeypatch):
    operator, released, real = deployment.operator, asyncio.Event(), advancing.advance

    async def held_up(connection, projections, role, batch):
        if batch.start:
            await released.wait()
        return await real(connection, projections, role, batch)

    await histories.append(deployment.platform.log, histories.catalog_history())
    monkeypatch.setattr(advancing, "BATCH_EVENTS", 8)
    monkeypatch.setattr(advancing, "advance", held_up)
    job = await operator.post("/api/projections/rebuild", {"names": ["catalog"]})
    path = f"/api/projections/jobs/{job['id']}"

    async def shows(**fields):
        return fields.items() <= (await operator.get(path)).items()

    await eventually(lambda: shows(progress={"read": 8, "events": len(histories.catalog_history())}))
    assert (await operator.call("POST", "/api/projections/rebuild", {})).code == "REBUILD_RUNNING"
    released.set()
    await eventually(lambda: shows(state="succeeded", progress=None))


async def test_a_halted_projection_answers_503_and_status_says_why(deployment):
    operator = deployment.operator
    await deployment.platform.pool.execute("DROP TABLE catalog.listings")
    await histories.append(deployment.platform.log, histories.catalog_history())
    reply = await operator.call("GET", "/api/challenges")
    assert (reply.status, reply.code) == (503, "PROJECTION_HALTED")
    status = await operator.command("projections", "status")
    assert status.exit_code == 1
    assert 'catalog halted at event 0: UndefinedTableError: relation "catalog.listings"' in status.stdout

    assert (await operator.command("projections", "rebuild", "catalog")).exit_code == 0
    assert len(await operator.items("/api/challenges")) == 3


async def test_only_operators_may_and_wrong_calls_are_named(deployment):
    operator, user = deployment.operator, await deployment.user("runner")
    assert (await user.call("GET", "/api/projections")).status == 403
    assert (await user.call("POST", "/api/projections/rebuild", {})).status == 403
    assert (await operator.call("POST", "/api/projections/rollback", {})).status == 409
    assert (await operator.call("GET", f"/api/projections/jobs/{10**30}")).status == 404
    wrong = await operator.command("projections", "rebuild", "boards")
    assert (wrong.exit_code, "There is no projection 'boards'" in wrong.stderr) == (2, True)
