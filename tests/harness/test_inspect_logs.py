"""A log of Inspect AI gives the score in its own header, or is refused."""

import json
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest

from runstone.cli.records.cases import mean_score
from runstone.cli.records.inspect_log import zipfile
from runstone.cli.records.results_file import read_results
from runstone.engine.errors import InvalidInput
from tests.support.shared_data import shared_data


def log_of(values, stated, *, metrics=None, **fields):
    score = {"name": "match", "scorer": "match", "metrics": metrics or {"accuracy": {"value": stated}}}
    samples = [{"sample_id": number, "value": value} for number, value in enumerate(values)]
    reductions = [{"scorer": "match", "samples": samples}]
    header = {"eval": {"task": "t"}, "status": "success", "results": {"scores": [score]}}
    return header | {"reductions": reductions} | fields


def score_of(log, suffix, max_score=None):
    path = Path(f"log{suffix}")
    if suffix == ".json":
        path.write_text(json.dumps(log))
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive:
            for name, part in (("reductions", "reductions"), ("summaries", "samples")):
                archive.writestr(f"{name}.json", json.dumps(log.get(part)))
            header = {name: part for name, part in log.items() if name not in ("reductions", "samples")}
            archive.writestr("header.json", json.dumps(header))
    return mean_score(read_results(path, max_score))


def test_real_logs_give_their_own_scores_and_one_with_none_is_refused():
    unscored, popularity, mmlu = sorted(shared_data("inspect-ai/logs").glob("*.eval"))
    assert [mean_score(read_results(path, None)) for path in (popularity, mmlu)] == [80, 0]
    with pytest.raises(InvalidInput, match="has no score"):
        read_results(unscored, None)
    Path("cut.eval").write_bytes(popularity.read_bytes()[:5000])
    with pytest.raises(InvalidInput, match="cannot be read"):
        read_results(Path("cut.eval"), None)


@pytest.mark.parametrize("suffix", [".json", ".eval"])
def test_every_spelling_of_a_samples_score_is_read(suffix):
    values = ["C", "I", "P", "N", "Yes", True, "0.5", 2 / 3, float("nan"), {"match": 1, "other": 0}]
    assert score_of(log_of(values, 17 / 27), suffix) == Fraction(1700, 27)
    spread_first = {"stderr": {"value": 2}, "mean": {"value": 6}}
    assert score_of(log_of([4, 8], None, metrics=spread_first), suffix, Decimal(10)) == 60
    epochs = [{"id": 1, "scores": {"match": {"value": value}}} for value in "CI"]
    assert score_of(log_of([], 0.5, reductions=None, samples=epochs), suffix) == 50


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (log_of([1], 1, status="error"), "did not finish"),
        (log_of([1], 1, results=None), "has no score"),
        (log_of([1, 0], 0.9), "its samples' mean is 0.5"),
        (log_of([7], 7), "--max-score"),
        (log_of(["good"], 0), "is not a number"),
        (log_of([], 0), "no sample's score"),
    ],
)
def test_a_log_that_could_give_a_wrong_score_is_refused(log, cause):
    with pytest.raises(InvalidInput, match=cause):
        score_of(log, ".json")
