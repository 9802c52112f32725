import pytest
from msgspec.structs import replace

from runstone.engine.domain import events
from runstone.engine.domain.case import Case
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.domain.ranking.comparison import Side, compare, parse_aspects, unlike_cases
from runstone.engine.errors import InvalidInput
from tests.leaderboard.given import cancelled, completed
from tests.support.histories import SANDBOXED, SKILL, Script, Suite


def side(script, shows_private=True):
    found = Side(script.events[0])
    for event in script.events:
        if isinstance(event, events.Judged) and (shows_private or not event.private):
            found.add(event)
    return found


def ids(changes):
    return [change.case_id for change in changes]


def test_a_new_skill_is_listed_and_does_not_stand_in_the_way():
    comparison = compare(side(completed("++--")), side(completed("-+++", skill=SKILL)))
    assert (comparison.comparable, [each.aspect for each in comparison.differences]) == (True, ["skill"])
    assert (ids(comparison.pairing.regressions), ids(comparison.pairing.improvements)) == (
        ["t0c0"],
        ["t2c0", "t3c0"],
    )
    assert comparison.pairing.difference.mean == 25


@pytest.mark.parametrize(
    ("aspect", "spec"),
    [
        ("model", {"model": "lab:other"}),
        ("settings", {"settings": GenerationSettings(temperature=0.5)}),
        ("environment", {"environment": SANDBOXED}),
        ("scope", {"runner": "own_machine"}),
        ("cases", {"suite": Suite(version=2, tasks=("o", "o", "x"))}),
    ],
)
def test_what_must_match_blocks_a_comparison_unless_it_is_the_thing_compared(aspect, spec):
    sides = side(completed("++++")), side(completed("++++", **spec))
    assert [each.aspect for each in compare(*sides).differences if each.blocks] == [aspect]
    assert not compare(*sides).comparable
    assert compare(*sides, vary=[aspect]).comparable


def test_cases_of_unrelated_challenges_are_not_paired():
    assert compare(side(completed("++++")), side(completed("----", Suite("other")))).pairing is None


def test_an_unscored_step_is_left_out_and_is_no_regression():
    pairing = compare(side(completed("++++")), side(completed("+??+"))).pairing
    assert (pairing.regressions, pairing.only_in_baseline, pairing.difference.mean) == (
        (),
        ("t1c0", "t2c0"),
        0,
    )


def test_hidden_private_verdicts_leave_no_trace():
    baseline = side(completed("++++"))
    wrong, right, unjudged = (compare(baseline, side(cancelled(m), False)) for m in ("+--", "+-+", "+-"))
    assert wrong == right == unjudged
    assert ids(wrong.pairing.regressions) == ["t1c0"]


def test_a_fraction_of_a_point_is_a_change():
    suite = Suite(tasks=("o",), judge="rubric")
    before, after = (side(Script(suite).start().settle(0, points).finish()) for points in (700_001, 700_000))
    (change,) = compare(before, after).pairing.regressions
    assert (change.baseline_score, change.candidate_score) == (70.0001, 70)


def test_aspects_are_read_from_lists_and_a_misspelling_is_refused():
    assert parse_aspects(["Settings, model", "skill", ""]) == ["model", "settings", "skill"]
    with pytest.raises(InvalidInput, match=r"'modle'.*model"):
        parse_aspects(["modle"])


def test_a_case_is_unlike_its_namesake_if_its_question_or_answer_differs_or_may_not_be_read():
    old = [Case(name, "Two and two?", expected="4", visibility="public") for name in "abcde"]
    changes = [
        {"tags": {"level": "easy"}},
        {"prompt": "Six less two?"},
        {"expected": "5"},
        {"visibility": "private"},
    ]
    new = [replace(case, **change) for case, change in zip(old, changes, strict=False)]

    assert unlike_cases(old, new, public_only=False) == {"b", "c"}
    assert unlike_cases(old, new, public_only=True) == {"b", "c", "d"}
