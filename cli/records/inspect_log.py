"""Per-case results from a log of Inspect AI, which must add up to the score in the log's own header."""

import json
import math
import sys
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from runstone.engine.authoring.files import read_named_text, read_text
from runstone.engine.authoring.rows import row_format
from runstone.engine.domain.ranking.pairing import CaseResult
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.text import without_surrogates

# Inspect compresses its archives with Zstandard.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_LETTERS = {"C": 1, "P": 0.5, "I": 0, "N": 0}
_WORDS = {"yes": 1, "true": 1, "no": 0, "false": 0}
_SPREADS = ("stderr", "std", "var", "bootstrap_stderr", "bootstrap_std")
# A mean over epochs, such as 2/3, is logged as the nearest float.
_LARGEST_DENOMINATOR = 10**9


class _Metric(Struct):
    value: float | None


class _Score(Struct):
    name: str
    scorer: str | None = None
    reducer: str | None = None
    metrics: dict[str, _Metric] = {}


class _Headline(Struct):
    scorer: str | None = None
    score: str | None = None
    reducer: str | None = None
    metric: str | None = None


class _Value(Struct):
    value: Any = None
    sample_id: str | int | None = None


class _Reduction(Struct):
    scorer: str
    samples: list[_Value]
    reducer: str | None = None


class _Results(Struct):
    scores: list[_Score] = []
    headline: _Headline | None = None
    sample_reductions: list[_Reduction] | None = None


class _Sample(Struct):
    id: str | int
    scores: dict[str, _Value] | None = None


class InspectLog(Struct):
    """`reductions` hold each sample's score over its epochs. Older logs have them in `results`."""

    status: str = "started"
    results: _Results | None = None
    reductions: list[_Reduction] | None = None
    samples: list[_Sample] | None = None


def open_log(path: Path) -> InspectLog | None:
    """None for a file of any other kind."""
    document = _archive(path) if row_format(path) == ".eval" else _json_log(path)
    try:
        return None if document is None else msgspec.convert(document, InspectLog)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{path.name} is not a log as Inspect AI writes them: {error}") from None


def logged_results(log: InspectLog, name: str, max_score: Decimal | None) -> list[CaseResult]:
    """By its headline scorer. Samples that it left unscored are left out, as they are of its own score."""
    if log.status != "success":
        raise InvalidInput(f"{name} has no score: its run did not finish, and is {quoted(log.status)}.")
    if not (log.results and log.results.scores):
        raise InvalidInput(f"{name} has no score. Give its task a scorer, or run `inspect score` on it.")
    score, metric = _headline(log.results, name)
    full_marks, by_id = Fraction(max_score or 1), dict[str, list[Fraction]]()
    for sample_id, value in _values(log, log.results, score):
        if (number := _number(value.get(score.name) if isinstance(value, dict) else value, name)) is None:
            continue
        if not 0 <= number <= full_marks:
            raise InvalidInput(
                f"{name}: the score {float(number):g} is outside 0 to {float(full_marks):g};"
                " --max-score sets full marks."
            )
        by_id.setdefault(without_surrogates(str(sample_id)), []).append(number)
    if not by_id:
        raise InvalidInput(f"{name} holds no sample's score for {quoted(score.name)}.")
    means = {case_id: sum(numbers, Fraction()) / len(numbers) for case_id, numbers in by_id.items()}
    mean, stated = float(sum(means.values()) / len(means)), score.metrics[metric].value
    if stated is None or not math.isclose(mean, stated, abs_tol=1e-7):
        raise InvalidInput(
            f"{name} gives its {quoted(metric)} as {stated}, and its samples' mean is {mean:g}."
            " Only a mean can be compared case by case. To record another figure, give it with --score."
        )
    return [CaseResult(id_, id_, 100 * each / full_marks, each == full_marks) for id_, each in means.items()]


def _json_log(path: Path) -> dict[str, Any] | None:
    if row_format(path) != ".json" or '"eval"' not in (text := read_named_text(path)):
        return None
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return None  # The reader of rows says what is wrong.
    is_log = (
        isinstance(document, dict) and isinstance(document.get("eval"), dict) and "task" in document["eval"]
    )
    return document if is_log else None


def _archive(path: Path) -> dict[str, Any]:
    """Its few small files, and no transcript. The header is written when the run ends."""
    try:
        with zipfile.ZipFile(path) as archive:

            def member(name: str) -> Any:
                found = zipfile.Path(archive, name)
                return json.loads(read_text(found)) if found.exists() else None

            reductions = member("reductions.json")
            samples = None if reductions else member("summaries.json")
            return {**(member("header.json") or {}), "reductions": reductions, "samples": samples}
    except (
        InvalidInput,
        OSError,
        ValueError,
        TypeError,
        RecursionError,
        zipfile.BadZipFile,
        ZstdError,
    ) as error:
        raise InvalidInput(f"{path.name} cannot be read as a log of Inspect AI: {error}") from None


def _headline(results: _Results, name: str) -> tuple[_Score, str]:
    """The one that the log names, or else the first. A spread is never the score."""
    wanted = results.headline or _Headline()
    for score in results.scores:
        names = (wanted.scorer, score.scorer), (wanted.score, score.name), (wanted.reducer, score.reducer)
        metrics = [each for each in (wanted.metric, *score.metrics) if each in score.metrics]
        metric = next((each for each in metrics if each not in _SPREADS), None)
        if metric and all(asked in (None, own) for asked, own in names):
            return score, metric
    raise InvalidInput(f"{name} has no score: its scorer reports no metric, such as accuracy or mean.")


def _values(log: InspectLog, results: _Results, score: _Score) -> Iterator[tuple[object, Any]]:
    scorer = score.scorer or score.name
    for reduction in log.reductions or results.sample_reductions or ():
        if (reduction.scorer, reduction.reducer or "mean") == (scorer, score.reducer or "mean"):
            return ((each.sample_id, each.value) for each in reduction.samples)
    scored = ((sample.id, (sample.scores or {}).get(scorer)) for sample in log.samples or ())
    return ((sample_id, each.value) for sample_id, each in scored if each)


def _number(value: object, name: str) -> Fraction | None:
    """As Inspect reads it. None is a sample with no score, which it logs as NaN."""
    if value is None:
        return None
    given = _LETTERS.get(value, _WORDS.get(value.lower(), value)) if isinstance(value, str) else value
    try:
        number = float(given)  # type: ignore[arg-type]
        return None if math.isnan(number) else Fraction(number).limit_denominator(_LARGEST_DENOMINATOR)
    except (TypeError, ValueError, OverflowError):
        raise InvalidInput(f"{name}: a sample's score, {quoted(str(value))}, is not a number.") from None
