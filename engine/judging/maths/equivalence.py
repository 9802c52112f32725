"""Whether two texts are the same mathematical answer."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import product

from runstone.engine.judging.maths.calculator import Calculator, Conventions, OutOfWork
from runstone.engine.judging.maths.comparing import Comparer
from runstone.engine.judging.maths.forms import MAX_CHARACTERS, Form, forms_of, spelling_of
from runstone.engine.judging.maths.solved import is_solved
from runstone.engine.judging.maths.syntax import (
    Operation,
    Symbol,
    Unordered,
    Word,
    walk,
)
from runstone.engine.judging.reading.asking import rules_out_a_percentage

_QUICK_CHARACTERS = 400
_ONE_CALCULATOR = threading.Lock()


def equivalent(
    expected: str,
    answer: str,
    before_long_work: Callable[[], None] = lambda: None,
    tolerance: float | None = None,
    question: str = "",
) -> bool:
    """What cannot be parsed, or is past a limit of size or work, equals only its own spelling.

    `before_long_work` is called once the comparison needs more than a few milliseconds, and may raise.
    Each number of the answer may be as far as `tolerance` from the expected one.
    The question tells whether `5%` may stand for 5, and whether `2x = 5` gives the 5 that was asked for.
    """
    if max(len(expected), len(answer)) > MAX_CHARACTERS:
        return expected.split() == answer.split()
    if (spelling := spelling_of(expected)) and spelling == spelling_of(answer):
        return True
    if len(expected) + len(answer) > _QUICK_CHARACTERS:
        before_long_work()
    pairs = product(forms_of(expected, from_a_model=False), forms_of(answer, from_a_model=True))
    calculator = Calculator(before_long_work)
    with _ONE_CALCULATOR, suppress(OutOfWork):
        for wanted, given in pairs:
            if not is_solved(given, wanted, question, calculator):
                continue
            if wanted.units <= given.units or given.units <= wanted.units:
                for calculator.conventions in _conventions_that_matter(wanted, given, question):
                    if Comparer(calculator, tolerance).same(wanted.node, given.node):
                        return True
    return False


def is_readable(expected: str) -> bool:
    """Whether it parses, so that other ways of writing it can pass too. Plain words do."""
    return len(expected) <= MAX_CHARACTERS and bool(forms_of(expected, from_a_model=False))


def offers_several(expected: str, answer: str) -> bool:
    """Whether the answer lists values, as `3 or 4` does, where one is expected."""
    if max(len(expected), len(answer)) > MAX_CHARACTERS:
        return False
    wanted, given = (forms_of(text, from_a_model=False) for text in (expected, answer))
    is_one = bool(wanted) and isinstance(wanted[0].node, Fraction | Symbol | Word | Operation)
    return is_one and bool(given) and isinstance(given[0].node, Unordered) and not given[0].node.is_set


def _conventions_that_matter(wanted: Form, given: Form, question: str) -> Iterator[Conventions]:
    expected, answered = (
        {node.name for node in walk(form.node) if isinstance(node, Operation)} for form in (wanted, given)
    )
    degrees, percent, log = (
        (False, True) if name in expected | answered else (False,) for name in ("degrees", "percent", "log")
    )
    if "rad" in wanted.units | given.units:
        degrees = (True,)
    if "percent" in answered - expected and ("degrees" in expected or rules_out_a_percentage(question)):
        percent = (True,)
    return (Conventions(*choice) for choice in product(degrees, percent, log))
