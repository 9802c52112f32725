"""The value of an expression: exact while it is rational, and otherwise to hundreds of bits.

Work is counted and never timed, and nothing uses the machine's floating point, so a result is the same on
any machine under any load.
"""

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import NamedTuple, assert_never

from mpmath import MPContext  # type: ignore[import-untyped]

from runstone.engine.judging.maths.arithmetic import MAX_EXACT_BITS, Arithmetic, Undefined, Value, bits_of
from runstone.engine.judging.maths.syntax import (
    Bracketed,
    Expression,
    Matrix,
    Operation,
    Relation,
    Symbol,
    Unordered,
    Word,
)

CONSTANTS = frozenset({"\\pi", "e", "i", "\\infty"})
MAX_PRECISION = 4_000
# A step is about one operation on small fractions.
MAX_STEPS = 40_000
_QUICK_STEPS = 1_500
_SIGNIFICANT_BITS = 192
_TRIGONOMETRIC = frozenset({"sin", "cos", "tan", "cot", "sec", "csc"})


class OutOfWork(Exception):
    """The calculator has taken all the steps that it may."""


class Conventions(NamedTuple):
    """What notation leaves open: whether `30°` is π/6 or 30, `5%` is 0.05 or 5, and `\\log` is `\\ln`."""

    degrees_scale: bool = False
    percent_scales: bool = False
    natural_log: bool = False


class Calculator:
    """mpmath keeps its precision and its caches in shared state, so use one calculator at a time."""

    _mp = MPContext()

    def __init__(self, before_long_work: Callable[[], None]) -> None:
        self._before_long_work = before_long_work
        self.conventions = Conventions()
        self.arithmetic = Arithmetic(self._mp)
        self._variables: Mapping[str, Fraction] = {}
        self._steps = self._range = 0
        self._rounded = False

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _QUICK_STEPS:
            self._before_long_work()
        if self._steps > MAX_STEPS:
            raise OutOfWork

    def value(self, node: Expression, variables: Mapping[str, Fraction]) -> Value:
        """Exactly 0 where terms cancel. Raises Undefined or OutOfWork.

        The precision grows with the range of the numbers met, so that the 1 in `2^{500}\\pi + 1` is not lost.
        """
        self._variables = variables
        precision = 2 * _SIGNIFICANT_BITS
        while precision <= MAX_PRECISION:
            self._mp.prec, self._range = precision, 0
            self._rounded = self.arithmetic.left_the_reals = False
            try:
                value = self._evaluated(node, within_an_angle=False)
            except (ArithmeticError, ValueError) as error:
                raise Undefined from error
            needed = _SIGNIFICANT_BITS + 2 * self._range
            if not self._rounded or needed <= precision:
                return value
            precision = needed
        raise Undefined

    def _evaluated(self, node: Expression, within_an_angle: bool) -> Value:
        match node:
            case Fraction():
                # A decimal of very many places must not pass for the irrational number that it rounds.
                self._range = max(self._range, bits_of(node))
                return self._counted(node)
            case Symbol():
                return self._symbol(node.name)
            case Word():
                return self._counted(self.arithmetic.apply("product", list(map(self._symbol, node.letters))))
            case Operation():
                within_an_angle |= node.name in _TRIGONOMETRIC
                values = [self._evaluated(part, within_an_angle) for part in node.parts]
                return self._counted(self.arithmetic.apply(self._meant(node.name, within_an_angle), values))
            case Bracketed() | Unordered() | Relation() | Matrix():
                raise Undefined
            case _:
                assert_never(node)

    def _meant(self, name: str, within_an_angle: bool) -> str:
        """A sign that does not scale is the sum of its one operand."""
        if name == "degrees" and not (within_an_angle or self.conventions.degrees_scale):
            return "sum"
        if name == "percent" and not self.conventions.percent_scales:
            return "sum"
        if name == "log":
            return "ln" if self.conventions.natural_log else "lg"
        return name

    def _symbol(self, name: str) -> Value:
        if name in self._variables:
            return self._counted(self._variables[name])
        if name == "\\infty":
            raise Undefined
        return self._counted(+{"\\pi": self._mp.pi, "e": self._mp.e, "i": self._mp.j}[name])

    def _counted(self, value: Value) -> Value:
        if isinstance(value, Fraction):
            size = bits_of(value)
            self.spend(1 + (size // 500) ** 2)
            if size > MAX_EXACT_BITS:
                raise Undefined
            magnitude = value.numerator.bit_length() - value.denominator.bit_length()
        else:
            self.spend(8 + (self._mp.prec // 150) ** 2)
            self._rounded = True
            if not value:
                return Fraction(0)
            if not self._mp.isfinite(value) or abs(magnitude := self._mp.mag(value)) > MAX_PRECISION:
                raise Undefined
        self._range = max(self._range, abs(magnitude))
        return value
