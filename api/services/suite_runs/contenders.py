"""The columns of a suite run's table, and which is compared with which."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from runstone.api.views.suite_runs import Contender, NewSuiteRun
from runstone.engine.errors import InvalidInput


class Column(NamedTuple):
    """`given_as` is the contender's name before it was crossed with the harnesses."""

    given_as: str
    contender: Contender


def contenders_of(asked: NewSuiteRun) -> dict[str, Column]:
    """By name. A name mentions a harness only where that tells columns apart."""
    named = []
    for each in asked.models:
        given = Contender(each) if isinstance(each, str) else each
        name, harnesses = given.name or given.model, () if given.harness else asked.harnesses
        for harness in harnesses or (given.harness,):
            column = Column(name, replace(given, harness=harness))
            named.append((f"{name} + {harness}" if len(harnesses) > 1 else name, column))
    require_distinct(name for name, _ in named)
    return dict(named)


def baselines_of(baseline: str | None, columns: dict[str, Column]) -> dict[str, str]:
    """For each column that is compared, the one that it is compared with.

    A model is the baseline of the others under the same harness, and a harness of those with the same model.
    """
    if baseline is None:
        return {}
    if baseline in columns:
        return {name: baseline for name in columns if name != baseline}
    of_model = {each.contender.harness: name for name, each in columns.items() if each.given_as == baseline}
    of_harness = [
        (each.given_as, name) for name, each in columns.items() if _names(baseline, each.contender.harness)
    ]
    if not (of_model or of_harness):
        known = ", ".join(columns)[:1000]
        raise InvalidInput(f"The baseline {baseline[:200]!r} is not in this suite run. It has: {known}.")
    found = {}
    for name, (given_as, contender) in columns.items():
        alike = [other for model, other in of_harness if model == given_as]
        if of_model:
            alike = [of_model[contender.harness]] if contender.harness in of_model else []
        if len(alike) != 1:
            # Left out, it would pass a gate without a comparison.
            raise InvalidInput(
                f"{name[:200]!r} has no one baseline in {baseline[:200]!r}. Name a single column."
            )
        if alike != [name]:
            found[name] = alike[0]
    return found


def _names(baseline: str, harness: str | None) -> bool:
    return harness is not None and baseline in (harness, harness.partition("@")[0])


def require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            message = f"{name[:200]!r} is in the suite run twice. Leave one out, or give each its own `name`."
            raise InvalidInput(message)
