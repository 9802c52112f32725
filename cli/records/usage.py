"""What a run's calls used, and the conditions that bound how much more a candidate may use."""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Literal

from runstone.cli.records.formats import CallTotals, Condition, Run
from runstone.engine.errors import InvalidInput
from runstone.engine.wording import counted

Measure = Literal["calls", "tokens", "cost"]
MEASURES: tuple[Measure, ...] = ("calls", "tokens", "cost")


def totals_of(run: Run) -> CallTotals | None:
    """A sum is unknown if any answered call's figure is."""
    if not isinstance(run.calls, list):
        return None
    answered = [call for call in run.calls if call.status == 200]
    has_counts = all(call.input_tokens is not None and call.output_tokens is not None for call in answered)
    priced = all(call.cost_usd is not None for call in answered)
    nanodollars = sum(round((call.cost_usd or 0) * 1e9) for call in run.calls)
    return CallTotals(
        calls=len(run.calls),
        tokens=sum((c.input_tokens or 0) + (c.output_tokens or 0) for c in run.calls) if has_counts else None,
        cost_usd=Decimal(nanodollars) / 10**9 if priced else None,
    )


def in_words(totals: CallTotals) -> str:
    tokens = "" if totals.tokens is None else f", {totals.tokens:,} tokens"
    cost = "" if totals.cost_usd is None else f", ${totals.cost_usd:f}"
    return counted(totals.calls, "call") + tokens + cost


def changes(baseline: CallTotals | None, candidate: CallTotals | None) -> Iterator[str]:
    for measure in MEASURES:
        before, after = _amount(baseline, measure), _amount(candidate, measure)
        if before is not None and after is not None:
            yield f"{measure.capitalize()}: {_change(measure, before, after)}."


def bounded(measure: Measure, percent: Decimal, baseline: Run, candidate: Run) -> Condition:
    before, after = _amount(totals_of(baseline), measure), _amount(totals_of(candidate), measure)
    if before is None or after is None:
        run = baseline if before is None else candidate
        cause = "has a call with no token counts" + (
            ", or a model with no price" if measure == "cost" else ""
        )
        cause = (
            cause if isinstance(run.calls, list) else "was not recorded to its end with --model or --replay"
        )
        raise InvalidInput(f"--max-{measure}-increase cannot be checked: {run.id} {cause}.")
    met = Fraction(after) <= Fraction(before) * (1 + Fraction(percent) / 100)
    detail = f"The {measure} went {_change(measure, before, after)}, and the most allowed is {percent:+f}%."
    return Condition(f"max_{measure}_increase", met, detail)


def _amount(totals: CallTotals | None, measure: Measure) -> Decimal | None:
    if totals is None:
        return None
    amount = {"calls": totals.calls, "tokens": totals.tokens, "cost": totals.cost_usd}[measure]
    return None if amount is None else Decimal(amount)


def _change(measure: Measure, before: Decimal, after: Decimal) -> str:
    unit = "$" if measure == "cost" else ""
    share = f" ({(after - before) / before:+.1%})" if before else ""
    return f"{unit}{before:,f} → {unit}{after:,f}{share}"
