from collections import Counter

from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.provenance import level_of
from runstone.engine.domain.episode.scoring import as_score, mean, totals
from runstone.engine.domain.episode.state import UNSCORED, evolve, initial_state
from runstone.engine.domain.generation import Usage
from runstone.projections.history import queries
from runstone.projections.provenance.queries import provenance
from runstone.projections.traces.queries import calls
from tests.support import histories
from tests.support.histories import SUITES, Script


async def shown(log, projector, script, stream="ep_1"):
    await histories.append(log, script.on(stream)[len(await log.read_stream(stream)) :])
    await projector.caught_up()
    return await queries.episode(log.pool, stream)


async def steps(log, summary, after=-1, limit=99, public_only=False, **choice):
    found = await queries.settled_steps(
        log.pool, summary, queries.StepChoice(public_only, **choice), beyond=after, limit=limit
    )
    return [step for step, _ in found]


async def test_every_summary_agrees_with_the_deciders_own_state(log, projector):
    history, states = histories.history(1), {}
    await histories.append(log, history)
    await projector.caught_up("history")
    for stream, event in history:
        if isinstance(event, events.Created):
            states[stream] = initial_state(event, 0)
        elif stream in states:
            evolve(states[stream], event, 0)

    for stream, state in states.items():
        summary, counted = await queries.episode(log.pool, stream), totals(state)
        verdicts = Counter(summary.settled.public) + Counter(summary.settled.private)
        assert (summary.status, summary.version, summary.total) == (
            state.status,
            state.version,
            len(state.phases),
        )
        assert (verdicts["passed"], verdicts["wrong_answer"]) == (counted.passed, counted.failed)
        assert summary.score == (as_score(mean(counted)) if state.status == "completed" else None)
        assert summary.model_spending.input_tokens == counted.input_tokens
        assert await steps(log, summary) == [n for n, phase in enumerate(state.phases) if phase >= UNSCORED]
    still_open = [stream for stream, state in states.items() if state.is_open or state.landing]
    assert [summary.id for summary in await queries.unfinished_episodes(log.pool)] == still_open != []
    assert await queries.episode(log.pool, "ep_\0") is None


async def test_each_filter_pages_through_its_episodes_newest_first(log, projector):
    await histories.append(log, histories.history(2))
    await projector.caught_up("history")
    everything = await queries.episodes(log.pool, limit=99)
    assert [each.position for each in everything] == sorted(
        (each.position for each in everything), reverse=True
    )
    assert len(everything) == 30
    for filters, keeps in [
        ({}, lambda _: True),
        ({"owner": "other"}, lambda each: each.spec.owner == "other"),
        ({"challenge_id": SUITES[0].ref.id}, lambda each: each.spec.challenge.slug == "sums"),
        ({"model": "lab:large"}, lambda each: each.spec.model == "lab:large"),
        ({"provenance": "self_reported"}, lambda each: level_of(each.spec) == "self_reported"),
        (
            {"owner": "runner", "status": "completed"},
            lambda each: (each.spec.owner, each.status) == ("runner", "completed"),
        ),
    ]:
        paged, before = [], None
        while page := await queries.episodes(log.pool, **filters, before=before, limit=2):
            paged, before = paged + page, page[-1].position
        assert paged == list(filter(keeps, everything)) != []


async def test_a_resume_drops_the_failed_steps_and_a_later_verdict_takes_their_place(log, projector):
    script = Script().play("+?-?").finish()
    failed = await shown(log, projector, script)
    assert await steps(log, failed) == [0, 1, 2, 3]
    assert await steps(log, await shown(log, projector, script.resume())) == [0, 2]

    summary = await shown(log, projector, script.play("+?").finish())
    settled = await queries.settled_steps(log.pool, summary, queries.StepChoice(False), beyond=-1, limit=9)
    settling = [script.events[version - 1] for _, version in settled]
    assert [type(event) for event in settling] == [events.Judged] * 3 + [events.StepFailed]
    assert [event.step for event in settling] == [0, 1, 2, 3]
    assert settled[3][1] > failed.version
    assert await steps(log, failed) == [0, 1, 2, 3]


async def test_steps_are_filtered_by_verdict_and_privacy_and_paged(log, projector):
    summary = await shown(log, projector, Script().play("+-+?").finish())
    assert await steps(log, summary, passed=True) == [0, 2]
    assert await steps(log, summary, passed=False) == [1]
    assert await steps(log, summary, public_only=True) == [0, 1]
    assert await steps(log, summary, after=0, limit=2) == [1, 2]


async def test_a_users_starts_are_counted_since_a_time(log, projector):
    first = await shown(log, projector, Script().play("+"), "ep_1")
    await shown(log, projector, Script(owner="other").play("+"), "ep_2")
    last = await shown(log, projector, Script().cancel(), "ep_3")

    starts = await queries.starts(log.pool, "runner", first.created_us)
    assert (sum(each.amount for each in starts), starts[-1].latest_us) == (2, last.created_us)
    assert await queries.starts(log.pool, "runner", last.created_us + 1) == []
    assert await queries.count_open(log.pool, "runner") == 1


async def test_what_lands_after_a_stop_shows_only_once_the_episode_is_resumed(log, projector):
    script = Script().play("+").ask(2)
    script.record(decider.expire(script.state, script.state.deadline_us, 60)).land("+-")
    stopped = await shown(log, projector, script, "ep_1")
    assert (stopped.settled.public, await steps(log, stopped)) == ({"passed": 1}, [0])
    assert stopped.model_spending.output_tokens == 15
    resumed = await shown(log, projector, script.resume(), "ep_2")
    assert (resumed.settled.public, await steps(log, resumed)) == ({"passed": 2}, [0, 1, 2])


async def test_odd_names_and_huge_numbers_halt_nothing(log, projector):
    model = "lab:\0" + "".join(chr(0x20000 + 7 * n) for n in range(3_000))
    script = Script(model=model).start()
    script.report(events.ModelResponded(0, False, Usage(answered_by="\0", input_tokens=10**30)))
    summary = await shown(log, projector, script.play("+").cancel())
    assert summary.spec.model == model
    assert await queries.episodes(log.pool, model=model, limit=1) == [summary]


async def test_provenance_follows_from_who_answered(log, projector):
    await shown(log, projector, Script().play("++--").finish(), "ep_1")
    await shown(log, projector, Script(runner="own_machine").play("++").finish(), "ep_2")
    labels = await provenance(log.pool, ["ep_1", "ep_2", "ep_3"])
    assert {
        stream: (label.level, label.scope, label.platform_answers, label.reported_answers, label.answered_by)
        for stream, label in labels.items()
    } == {
        "ep_1": ("platform_verified", "full_suite", 4, 0, ["small"]),
        "ep_2": ("self_reported", "public_suite", 0, 2, []),
    }


async def test_a_trace_lists_the_calls_of_a_platform_run_alone(log, projector):
    script = Script(SUITES[2]).play("+-+?")
    summary = await shown(log, projector, script)

    async def traced(**options):
        versions = await calls(log.pool, summary, **{"limit": 99, "public_only": False} | options)
        return [type(script.events[version - 1]).__name__ for version in versions]

    assert await traced() == ["ModelResponded", *["SandboxResult", "CheckerResult"] * 3, "ModelFailed"]
    assert await traced(public_only=True) == [
        "ModelResponded",
        "SandboxResult",
        "CheckerResult",
        "ModelFailed",
    ]
    assert await traced(after=5, limit=2) == ["CheckerResult", "SandboxResult"]
    summary = await shown(log, projector, Script(SUITES[2], runner="own_machine").play("++"), "ep_2")
    assert await traced() == []
