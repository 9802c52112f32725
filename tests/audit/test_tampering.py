"""A dishonest or broken deployment, whose exports are all properly signed."""

import shutil

import msgspec
import pytest
from msgspec.structs import replace

from runstone.engine.audit.records import ABSENT
from runstone.engine.domain.generation import Message
from runstone.engine.judging.judges import ExactJudge
from runstone.engine.judging.step import Evaluator
from runstone.engine.proof.statements import NotProved
from runstone.engine.solving.copy import Copy
from runstone.projections.leaderboard.projection import decode_draws
from tests.audit.exports import checkpoint_of, doctored, export, key_of, replay, said, seal, verify
from tests.proof import superuser
from tests.support.deployment import quiz


@pytest.fixture
async def api(deployment):
    """The operator, after publishing a quiz on which the model gets one public case of three cases wrong."""
    deployment.model.answer = lambda model, prompt: "no idea" if prompt == "Say 0" else prompt.split()[-1]
    await deployment.operator.publish(quiz())
    return deployment.operator


async def rewrite(deployment, stream, old, new):
    await deployment.platform.projector.caught_up()
    await superuser.rewrite(deployment.platform.log, stream, lambda _, body: body.replace(old, new))
    shutil.rmtree(deployment.platform.home / "checkpoints")


async def test_history_rewritten_and_signed_again_fails_against_a_kept_checkpoint(deployment, api, tmp_path):
    episode = await api.run("quiz")
    key, kept = await key_of(api), await checkpoint_of(api)
    await rewrite(deployment, episode["id"], b"lab:model", b"lab:other")
    await api.run("quiz")
    data = await export(api)
    assert verify(data, key).events > kept.size
    with pytest.raises(NotProved, match="History was rewritten"):
        verify(data, key, kept)
    (tmp_path / "kept").write_text(kept.note)
    ran = await api.command("audit", "checkpoint", "--since", tmp_path / "kept")
    assert (ran.exit_code, ran.stdout) == (1, "")
    assert "History was rewritten" in ran.stderr


async def test_an_event_edited_in_the_database_is_named(deployment, api):
    episode = await api.run("quiz")
    position = (await api.events(episode))[-1]["position"]
    statement = (
        "UPDATE events SET body = convert_to(replace(convert_from(body, 'UTF8'), ':2,', ':3,'), 'UTF8')"
    )
    await superuser.execute(deployment.platform.log, f"{statement} WHERE position = {position}")
    with pytest.raises(NotProved, match=f"^Event {position} is bad"):
        verify(await export(api), await key_of(api))


async def test_after_a_restore_nothing_is_exported_until_the_loss_is_admitted_for_all_to_see(deployment, api):
    size = await deployment.platform.log.size()
    await api.publish(quiz("lost"))
    key, kept = await key_of(api), await checkpoint_of(api)
    await superuser.restore_to(deployment.platform.log, size)
    await api.publish(quiz("instead"))
    assert (await api.call("GET", "/api/audit/export")).code == "LOG_FORKED"
    await api.post("/api/audit/key/rotate", {"after_loss": True})
    data = await export(api)
    assert verify(data, key).abandoned == [kept.size]
    with pytest.raises(NotProved, match="History was rewritten"):
        verify(data, key, kept)


async def test_an_edited_leaderboard_row_is_found_by_replay_and_mended_by_a_rebuild(deployment, api):
    await api.run("quiz")
    assert (await replay(await export(api))).ok
    pool = deployment.platform.pool
    position, stored = await pool.fetchrow(
        "SELECT position, tally FROM leaderboard.tallies ORDER BY position DESC"
    )
    better = msgspec.json.encode(replace(decode_draws(stored), points=[1_000_000] * 3))
    await pool.execute("UPDATE leaderboard.tallies SET tally = $2 WHERE position = $1", position, better)
    assert "score is published as 100.0 and recomputed as 66.6" in said(await replay(await export(api)))
    await deployment.platform.projector.jobs.run("rebuild")
    assert (await replay(await export(api))).ok


async def test_a_board_that_leaves_out_an_episode_is_found(deployment, api):
    shown = await api.run("quiz")
    await api.run("quiz")
    await api.run("quiz", "lab:rival")
    await deployment.platform.projector.caught_up()
    last = (await api.events(shown))[-1]["position"]
    await deployment.platform.pool.execute("DELETE FROM leaderboard.tallies WHERE position > $1", last)
    found = said(await replay(await export(api, challenge="quiz")))
    assert "attempts is published as 1 and recomputed as 2" in found
    assert "leaves out lab:rival" in found
    await deployment.platform.pool.execute("DELETE FROM leaderboard.boards")
    assert "is not published" in said(await replay(await export(api)))


async def test_run_history_that_was_edited_or_thinned_is_found(deployment, api):
    await api.post("/api/challenges", quiz(allow_local_execution=True))
    local = await api.post("/api/v1/runs", {"challenge": "quiz", "provider": "ollama", "model": "tiny"})
    await api.post(f"/api/episodes/{local['id']}/cancel")
    scored, dropped = await api.run("quiz"), await api.run("quiz")
    await deployment.platform.projector.caught_up()
    pool = deployment.platform.pool
    edit = "SET document = convert_to(replace(convert_from(document, 'UTF8'), $2, $3), 'UTF8') WHERE id = $1"
    await pool.execute(
        f"UPDATE provenance.episodes {edit}", local["id"], "self_reported", "platform_verified"
    )
    await pool.execute(f"UPDATE history.episodes {edit}", scored["id"], ",66.6", ",96.6")
    await pool.execute("DELETE FROM history.episodes WHERE id = $1", dropped["id"])
    found = {each.about: each.message for each in (await replay(await export(api))).mismatches}
    assert found.keys() == {local["id"], scored["id"], dropped["id"]}
    assert "provenance_level is published as platform_verified" in found[local["id"]]
    assert "score is published as 96" in found[scored["id"]]
    assert "leaves this episode out" in found[dropped["id"]]


async def test_a_wrong_verdict_that_was_properly_signed_is_found_and_cannot_be_hidden(
    deployment, api, monkeypatch
):
    with monkeypatch.context() as crooked:
        crooked.setattr(ExactJudge, "difference", lambda *_: None)
        assert (await api.run("quiz"))["score"] == 100
    data = await export(api)
    wrong = "Case c0: it is recorded as passed (100), and the evidence gives wrong_answer (0)."
    assert said(await replay(data, key=await key_of(api))) == wrong
    assert said(await replay(await export(await deployment.user("other")))) == wrong

    def withhold_answer(line):
        if b"no idea" in bytes(line.content):
            line.content, line.content_salt, line.omitted = ABSENT, None, "private"

    def seal_verdict(line):
        if line.type == "judged/1" and b'"c0"' in bytes(line.body):
            seal(line)

    assert "evidence is left out" in said(await replay(await doctored(deployment, data, withhold_answer)))
    assert "public case is sealed" in said(await replay(await doctored(deployment, data, seal_verdict)))


async def test_a_made_up_evaluator_version_excuses_no_wrong_verdict(deployment, api, monkeypatch):
    with monkeypatch.context() as crooked:
        crooked.setattr(ExactJudge, "difference", lambda *_: None)
        episode = await api.run("quiz")
    await checkpoint_of(api)
    await rewrite(deployment, episode["id"], b'"evaluator":"2"', b'"evaluator":"0"')
    assert "has no evaluator 0" in said(await replay(await export(api)))


async def test_a_public_answer_cannot_be_withheld_by_calling_it_private(deployment, api):
    episode = await api.run("quiz")
    await checkpoint_of(api)
    await rewrite(deployment, episode["id"], b'"call":0,"private":false', b'"call":0,"private":true')

    def withhold(line):
        if b"no idea" in bytes(line.content):
            line.content, line.content_salt, line.omitted = ABSENT, None, "private"

    assert "evidence is left out" in said(
        await replay(await doctored(deployment, await export(api), withhold))
    )


async def test_a_rejudging_that_mended_an_answer_as_it_copied_it_is_found(api, monkeypatch):
    episode, honest = await api.run("quiz"), Copy.answer

    async def mended(*arguments):
        responded, exchange = await honest(*arguments)
        return responded, replace(exchange, reply=replace(exchange.reply, text=exchange.prompt.split()[-1]))

    monkeypatch.setattr(Copy, "answer", mended)
    assert (await api.wait(await api.post(f"/api/episodes/{episode['id']}/rejudge", {})))["score"] == 100
    assert (
        said(await replay(await export(api))) == f"Draw 0: this is not an answer that {episode['id']} gave."
    )


async def test_a_prompt_that_gave_the_answer_away_is_found(api, monkeypatch):
    with monkeypatch.context() as crooked:
        crooked.setattr(Evaluator, "messages", lambda _, cases, *__: (Message("user", cases[0].expected),))
        assert (await api.run("quiz"))["score"] == 100
    assert said(await replay(await export(api))).count("the recorded prompt is not") == 3


@pytest.mark.parametrize(
    ("old", "new", "found_by_owner", "found_by_anyone"),
    [
        (b'"points":2000000', b'"points":3000000', "do not follow from the verdicts", "cannot follow"),
        (b'"points":[0,', b'"points":[9,', "tally does not follow", "cannot follow"),
        (b'"attempt":1', b'"attempt":2', "Attempts are numbered in order", "Attempts are numbered in order"),
        (b'"wrong_answer"', b'"passed"', "scores a pass 100", "scores a pass 100"),
        (b"[[1,3]]", b"[[1,2]]", "not its challenge's cases", "not its challenge's cases"),
        (b'"case_id":"c0"', b'"case_id":"c1"', "judged twice", "judged twice"),
    ],
)
async def test_a_history_that_the_decider_would_refuse_is_found(
    deployment, api, old, new, found_by_owner, found_by_anyone
):
    episode = await api.run("quiz")
    await checkpoint_of(api)
    await rewrite(deployment, episode["id"], old, new)
    assert found_by_owner in said(await replay(await export(api)))
    assert found_by_anyone in said(await replay(await export(await deployment.user("other"))))


async def test_todays_runs_cannot_be_passed_off_under_the_first_ranking_rule(deployment, api):
    await api.run("quiz")
    data = (await export(api)).replace(b'"ranking":2', b'"ranking":1', 1)
    assert "ranking rule 1" in said(await replay(await doctored(deployment, data)))
