import asyncio
import json
import stat
from base64 import b64decode

import msgspec
import pytest

from runstone.api.services.audit_results import published_results
from runstone.cli.audit_files import read_kept, read_key
from runstone.engine.audit import exporting
from runstone.engine.audit.disclosure import Disclosure
from runstone.engine.audit.receipt import Receipt, verify_receipt
from runstone.engine.audit.records import Subject
from runstone.engine.errors import InvalidInput, WrongState
from runstone.engine.proof.merkle import proves_inclusion
from runstone.engine.proof.statements import NotProved
from tests.audit.exports import checkpoint_of, export, key_of, replay, said, verify
from tests.support.deployment import USER_SCOPES, eventually, quiz


@pytest.fixture
async def episode(deployment):
    await deployment.operator.publish(quiz())
    return await deployment.operator.run("quiz")


async def test_an_auditor_keeps_a_checkpoint_then_exports_verifies_and_replays(deployment, episode, tmp_path):
    auditor = await deployment.user("other", ["audit", "read:episodes"])

    async def run(*arguments, exit_code=0):
        ran = await auditor.command("audit", *arguments, cwd=tmp_path)
        assert ran.exit_code == exit_code, ran.stderr
        return ran.stdout

    key, kept, receipt = await asyncio.gather(run("key"), run("checkpoint"), run("receipt", episode["id"]))
    (tmp_path / "kept").write_text(kept)
    (tmp_path / "receipt").write_text(receipt)
    assert (await deployment.operator.command("audit", "rotate-key")).stdout not in ("", key)
    await deployment.operator.run("quiz")
    await run("export", "--episode", episode["id"], "--out", "export")
    assert stat.S_IMODE((tmp_path / "export").stat().st_mode) == 0o600
    (tmp_path / "bad").write_bytes((tmp_path / "export").read_bytes().replace(b"Say 0", b"Say 9"))

    verified, attested, replayed, refused, _ = await asyncio.gather(
        run("verify", "export", "--key", key, "--checkpoint", "kept", "--checkpoint", "receipt"),
        run("verify", "receipt", "--key", key),
        run("replay", "export"),
        run("verify", "bad", "--key", key, "--json", exit_code=1),
        run("checkpoint", "--since", "receipt"),
    )
    assert verified.count("History extends the kept checkpoint") == 2
    assert "completed with a score of 100" in attested
    assert "1 verdicts rest on private content" in replayed
    assert "--reexecute" not in replayed
    assert replayed.endswith("No mismatch.\n")
    assert json.loads(refused)["error"]["message"].startswith("Event 1 is bad")


async def test_a_mismatch_makes_replay_exit_1(deployment, episode, tmp_path):
    await deployment.platform.projector.caught_up()
    await deployment.platform.pool.execute("DELETE FROM leaderboard.entries")
    (tmp_path / "export").write_bytes(await export(deployment.operator))
    ran = await deployment.operator.command("audit", "replay", tmp_path / "export")
    assert ran.exit_code == 1
    assert "leaves out lab:model by operator" in ran.stdout


@pytest.mark.parametrize("ends_cleanly", [False, True])
async def test_a_cut_export_fails_and_leaves_the_old_file(deployment, tmp_path, monkeypatch, ends_cleanly):
    whole = exporting.export

    async def cut(*arguments):
        for chunk in [chunk async for chunk in whole(*arguments)][:-1]:
            yield chunk
        if not ends_cleanly:
            raise ConnectionResetError

    monkeypatch.setattr(exporting, "export", cut)
    (out := tmp_path / "export").write_text("yesterday's")
    ran = await deployment.operator.command("audit", "export", "--out", out, "--json")
    assert (ran.exit_code, ran.json["error"]["code"]) == (1, "EXPORT_CUT_SHORT")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["yesterday's"]


async def test_erased_content_is_gone_and_the_rest_still_verifies_and_replays(deployment, episode):
    api = deployment.operator
    answer = next(each for each in await api.events(episode) if each["type"] == "model_responded")
    kept, before = await checkpoint_of(api), await export(api)
    assert (
        await api.command("audit", "erase", answer["position"], "--reason", "Personal data.")
    ).exit_code == 0
    after = await export(api)
    assert after.count(b'"reply"') == before.count(b'"reply"') - 1
    assert b"Personal data." in after
    assert verify(after, await key_of(api), kept).withheld.erased_contents == 1
    report = await replay(after)
    assert (said(report), report.not_recomputed) == ("", {"erased": 1})


async def test_an_export_overtaken_by_an_erasure_is_never_signed(deployment, episode):
    api, platform = deployment.operator, deployment.platform
    answer = next(each for each in await api.events(episode) if each["type"] == "model_responded")
    disclosure = Disclosure(Subject(), "operator", operator=True)
    results = published_results(platform.pool, Subject(), 0)
    chunks = exporting.export(platform.pool, platform.notary, disclosure, 0, results)
    while b'"checkpoint"' not in await anext(chunks):
        pass
    await api.post("/api/audit/erasures", {"position": answer["position"], "reason": "Personal data."})
    with pytest.raises(WrongState, match="Export again"):
        [chunk async for chunk in chunks]


async def test_exports_taken_while_episodes_run_replay_without_a_mismatch(deployment):
    api = deployment.operator
    await api.publish(quiz(public=15, private=15))
    running = asyncio.gather(*(api.run("quiz", repeats=2) for _ in range(4)))
    other, exports = await deployment.user("other"), []
    while not running.done():
        exports += await asyncio.gather(export(api), export(other))
    assert exports
    for data in exports:
        assert said(await replay(data)) == ""


async def test_a_receipt_proves_the_ending_and_no_other(deployment, episode):
    api = deployment.operator
    await api.post(f"/api/episodes/{episode['id']}/disqualify", {"reason": "Leaked."})
    key, text = await key_of(api), (await api.call("GET", f"/api/episodes/{episode['id']}/receipt")).text
    attested = verify_receipt(msgspec.json.decode(text, type=Receipt), key)
    assert (attested.model, attested.status, attested.score) == ("lab:model", "completed", 100)
    for old, new in (("lab:model", "lab:other"), ("3000000", "2000000"), (episode["id"], "ep_1")):
        with pytest.raises(NotProved):
            verify_receipt(msgspec.json.decode(text.replace(old, new), type=Receipt), key)


async def test_an_unfinished_episode_gives_no_receipt_that_counts_private_verdicts(deployment):
    deployment.model.answer = lambda *_: asyncio.Event().wait()
    runner = await deployment.user("runner", ["run:episodes", "audit"])
    await deployment.operator.publish(quiz())
    path = f"/api/episodes/{(await runner.start('quiz'))['id']}"
    await eventually(lambda: deployment.model.asked)
    assert (await runner.call("GET", f"{path}/receipt")).code == "EPISODE_NOT_ENDED"
    await runner.post(f"{path}/cancel")
    ending = (await runner.get(f"{path}/receipt"))["ending"]
    assert (ending["type"], ending["body"]) == ("cancelled/2", '{"by":"runner","force":false}')


async def test_an_inclusion_proof_is_served_for_any_event(deployment, episode):
    api = deployment.operator
    signed = await checkpoint_of(api)
    found = await api.get("/api/audit/inclusion", position=5, size=signed.size)
    proof = [b64decode(hashed) for hashed in found["proof"]]
    assert proves_inclusion(b64decode(found["leaf"]), 5, signed.size, proof, signed.root)
    for position, size in ((-1, 5), (5, 5), (0, 10**30)):
        assert (await api.call("GET", "/api/audit/inclusion", position=position, size=size)).status == 400


async def test_each_route_needs_its_scope_and_names_a_wrong_subject(deployment):
    unscoped = await deployment.user("other", [scope for scope in USER_SCOPES if scope != "audit"])
    auditor = await deployment.user("runner", ["audit"])
    calls = [
        (deployment.anonymous.call("GET", "/api/audit/checkpoint"), 401),
        (unscoped.call("GET", "/api/audit/export"), 403),
        (auditor.call("POST", "/api/audit/key/rotate"), 403),
        (auditor.call("POST", "/api/audit/erasures", {"position": 0, "reason": "No."}), 403),
        (auditor.call("GET", "/api/audit/export", episode="ep_1"), 404),
        (auditor.call("GET", "/api/audit/export", episode=""), 404),
        (auditor.call("GET", "/api/audit/export", challenge="none"), 404),
        (auditor.call("GET", "/api/audit/export", challenge="a", episode="b"), 400),
    ]
    assert [(await call).status for call, _ in calls] == [status for _, status in calls]
    assert (await replay(await export(auditor))).verified.events == 0


def test_a_key_file_that_is_missing_is_told_apart_from_one_that_holds_no_key(tmp_path):
    path = tmp_path / "key.txt"
    with pytest.raises(InvalidInput, match="no file of that name"):
        read_key(str(path))
    path.write_text("<html>Not found</html>")
    with pytest.raises(InvalidInput, match="That is not a public key"):
        read_key(str(path))


async def test_kept_files_are_read_as_shells_and_editors_save_them(deployment, tmp_path):
    signed, path = await deployment.operator.get("/api/audit/checkpoint"), tmp_path / "kept"
    note = signed["note"]
    for text in (note, note.strip(), "\ufeff" + note.replace("\n", "\r\n") + "\r\n", json.dumps(signed)):
        path.write_bytes(text.encode())
        assert read_kept(path).note == note
    path.write_text(signed["key"] + "\r\n")
    assert str(read_key(str(path))) == signed["key"]
    with pytest.raises(InvalidInput, match="not a checkpoint"):
        read_kept(path)
