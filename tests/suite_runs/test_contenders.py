import pytest

from runstone.api.services.suite_runs.contenders import baselines_of, contenders_of
from runstone.api.views.suite_runs import Contender, NewSuiteRun
from runstone.engine.errors import InvalidInput

CROSSED = contenders_of(NewSuiteRun(models=("a", "b"), harnesses=("x@1", "y@2")))


@pytest.mark.parametrize(
    ("baseline", "pairs"),
    [
        ("a", {"b + x@1": "a + x@1", "b + y@2": "a + y@2"}),
        ("x", {"a + y@2": "a + x@1", "b + y@2": "b + x@1"}),
        ("b + y@2", {"a + x@1": "b + y@2", "a + y@2": "b + y@2", "b + x@1": "b + y@2"}),
    ],
)
def test_a_baseline_is_a_model_a_harness_or_one_column(baseline, pairs):
    assert baselines_of(baseline, CROSSED) == pairs


@pytest.mark.parametrize(("baseline", "models"), [("x", ("a",)), ("a", ("a", Contender("b", harness="z")))])
def test_a_column_with_no_baseline_or_with_two_is_refused(baseline, models):
    with pytest.raises(InvalidInput, match="no one baseline"):
        baselines_of(baseline, contenders_of(NewSuiteRun(models=models, harnesses=("x@1", "x@2"))))
