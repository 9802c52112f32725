"""The first release's database, under this one."""

import json

import msgspec
import pytest

from runstone.engine.log.database import open_pool, own_connection
from runstone.engine.log.migrate import migrate
from runstone.engine.log.store import EventLog
from runstone.sandbox.python.pool import Sandbox
from runstone.sandbox.python.profile import Runtime
from tests.audit.exports import export, replay, said, verify
from tests.proof import superuser
from tests.released.stored import EPISODES, FOLDER, KEPT, KEY, as_far_as, as_user, unzipped
from tests.support.judges import marks

SHOWN = json.loads(unzipped("api.json"))

SCHEMA = """
    SELECT concat_ws(' ', attrelid::regclass, attname, format_type(atttypid, atttypmod), attnotnull,
                     attcollation, pg_get_expr(adbin, adrelid))
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE relnamespace = 'public'::regnamespace AND attnum > 0 AND NOT attisdropped
    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    UNION ALL SELECT concat_ws(' ', conrelid::regclass, pg_get_constraintdef(oid)) FROM pg_constraint
    WHERE connamespace = 'public'::regnamespace
"""


async def test_a_migrated_schema_equals_a_fresh_one(restored, pool):
    await migrate(restored["database_url"])

    async with own_connection(restored["database_url"]) as migrated:
        old, fresh = [sorted(row[0] for row in await each.fetch(SCHEMA)) for each in (migrated, pool)]
    assert old == fresh
    assert any("append_events" in definition for definition in fresh)


async def test_every_episode_opens_with_the_same_steps_and_verdicts(released):
    deployment = await released()
    operator, runner = deployment.operator, as_user(deployment, "runner")

    assert {each["id"] for each in await operator.items("/api/episodes")} == set(EPISODES.values())
    for name in EPISODES:
        episode, steps = SHOWN["episodes"]["operator"][name], SHOWN["steps"]["operator"][name]
        assert as_far_as(episode, await operator.get(f"/api/episodes/{episode['id']}")) == episode, name
        assert as_far_as(steps, await operator.steps(episode)) == steps, name
        assert verdicts(await runner.steps(episode)) == verdicts(SHOWN["steps"]["runner"][name]), name


def verdicts(steps):
    return [(step["case_id"], step["passed"]) for step in steps]


@pytest.mark.parametrize("reader", ["owner", "stranger"])
async def test_new_exports_extend_the_kept_checkpoint_and_replay(released, reader):
    api = as_user(await released(), reader)

    for subject, verdicts in (
        ({}, 117),
        ({"challenge": "quiz"}, 74),
        ({"challenge": "essays"}, 2),
        ({"episode": EPISODES["rejudged"]}, 4),
    ):
        data = await export(api, **subject)
        assert verify(data, KEY, KEPT).extends == [KEPT.size]
        report = await replay(data, key=KEY)
        assert (said(report), report.remarks) == ("", []), subject
        unseen = sum(report.not_recomputed.get(gap, 0) for gap in ("private", "erased"))
        assert report.counts["verdicts"] + unseen == verdicts


@pytest.mark.parametrize(
    ("name", "recorded", "forged"),
    [
        ("numeric", b'"kind":"passed","points":1000000', b'"kind":"wrong_answer","points":0'),
        ("usage-example", b'"kind":"wrong_answer","points":0', b'"kind":"passed","points":1000000'),
    ],
)
async def test_an_old_verdict_forged_to_what_a_later_judge_gives_is_a_mismatch(
    restored, released, name, recorded, forged
):
    def forge(_, body):
        return body.replace(recorded, forged) if b'"case_id":"c0"' in body else body

    await migrate(restored["database_url"])
    async with open_pool(restored["database_url"], 4) as pool:
        await superuser.rewrite(EventLog(pool), EPISODES[name], forge)

    report = await replay(await export((await released()).operator, episode=EPISODES[name]))

    assert "Case c0: it is recorded as" in said(report)


async def test_open_episodes_finish_and_no_recorded_answer_is_asked_for_again(released, monkeypatch):
    # No machine of today has the image of that day, so this one's sandbox answers to its name.
    recorded = SHOWN["episodes"]["operator"]["open-sandbox"]["environment"]["runtime"]
    runtime = property(lambda _: msgspec.convert(recorded, Runtime), lambda *_: None)
    monkeypatch.setattr(Sandbox, "runtime", runtime, raising=False)
    serving = await released()
    runner, asked = as_user(serving, "runner"), serving.model.asked

    def answer(model, prompt):
        if model == "judge":
            return marks(serving.model)
        return r"The answer is $5\sqrt{2}$." if model == "chatty" else prompt.split()[-1]

    serving.model.answer = answer
    await released(
        worker={"lease_seconds": 1}, sandbox={"backend": "bubblewrap"}, lab={"base_url": serving.model_url}
    )
    path = f"/api/v1/runs/{EPISODES['open-own-machine']}"
    if (await runner.get(f"/api/episodes/{EPISODES['open-own-machine']}"))["status"] == "failed":
        await runner.post(f"/api/episodes/{EPISODES['open-own-machine']}/resume")
    claim = await runner.post(f"{path}/claim")
    await runner.post(f"{path}/answers", {"claim_id": claim["claim_id"], "answer": "1"})
    await runner.post(f"/api/episodes/{EPISODES['unscored']}/resume")

    names = [name for name in EPISODES if name.startswith("open-")] + ["unscored"]
    scores = {name: (await runner.wait({"id": EPISODES[name]}))["score"] for name in names}

    assert scores == {
        "open-released": 100,
        "open-own-machine": 100,
        "open-midway": 100,
        "open-unjudged": 87.5,
        "open-sandbox": 100,
        # Begun under the first evaluator, which takes the last number that it sees.
        "open-queued": 25,
        "unscored": 75,
    }
    assert claim["case_ids"] == ["c1"]
    calls = sorted((model, messages[-1]["content"][-1]) for model, messages in asked if model != "judge")
    assert calls == [("chatty", "?")] * 4 + [("patchy", "3")] + [("slow", "1")] * 2 + [("slow", "3")] * 2
    for reader in (serving.operator, as_user(serving, "stranger")):
        for subject in ({}, {"challenge": "quiz"}, {"episode": EPISODES["open-midway"]}):
            data = await export(reader, **subject)
            assert verify(data, KEY, KEPT).extends == [KEPT.size]
            assert said(await replay(data)) == "", subject


async def test_the_kept_checkpoint_extends_by_a_short_proof(released):
    api = as_user(await released(), "stranger")

    ran = await api.command("audit", "checkpoint", "--since", FOLDER / "checkpoint.txt")

    assert ran.exit_code == 0, ran.stderr
