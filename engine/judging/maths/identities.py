"""Whether two expressions are the same function of their letters, by their values at fixed points."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

from runstone.engine.judging.maths.arithmetic import Undefined, Value, scattered
from runstone.engine.judging.maths.calculator import CONSTANTS, Calculator
from runstone.engine.judging.maths.syntax import (
    Expression,
    Operation,
    Symbol,
    Word,
    is_operation,
    minus,
    operation,
    walk,
    with_parts,
)

# These range over all the reals. Other letters mostly name lengths, masses and counts, so they are positive,
# and `\sqrt{mv^2/k}` equals `v\sqrt{m/k}`, unless the expression itself deals in signs.
_SIGNED = frozenset("xyz")
_SCALES = tuple(map(Fraction, ("1/3", "1", "-1/3", "5", "-3", "1/20", "70", "-70")))
# With every remainder up to 6, since `\lfloor n/6 \rfloor` differs from its rivals at only one of them.
_COUNTS = (7, 8, 9, 10, 11, 12, 3, 4, 5, 29, 62, 101)
_FEWEST_POINTS = 2
_STEPS_TO_SET_UP = 20


def variables_of(*nodes: Expression) -> set[str]:
    names: set[str] = set()
    for node in walk(*nodes):
        if isinstance(node, Symbol):
            names.add(node.name)
        elif isinstance(node, Word):
            names.update(node.letters)
    return names - CONSTANTS


def same_function(left: Expression, right: Expression, calculator: Calculator) -> bool:
    calculator.spend(_STEPS_TO_SET_UP)
    agreed = 0
    for difference in _values(minus(left, right), calculator):
        if difference:
            return False
        agreed += 1
    if agreed >= (_FEWEST_POINTS if variables_of(left, right) else 1):
        return True
    # Too large to work out, as `2^{2^{100}} - 1` is, or infinite.
    return _in_fixed_order(left) == _in_fixed_order(right)


def sign_of_constant_ratio(left: Expression, right: Expression, calculator: Calculator) -> int | None:
    """1 or -1 where `left` is a constant multiple of `right`, as two forms of one equation are."""
    quotient = operation("product", left, operation("reciprocal", right))
    with suppress(Undefined):
        ratios = [calculator.arithmetic.real(ratio) for ratio in _values(quotient, calculator)]
        if len(ratios) >= _FEWEST_POINTS and all(ratios):
            apply = calculator.arithmetic.apply
            spreads = (apply("product", [ratio, 1 / ratios[0]]) - 1 for ratio in ratios)
            if all(abs(spread) * 2**128 < 1 for spread in spreads):
                return 1 if ratios[0] > 0 else -1
    return None


def _values(node: Expression, calculator: Calculator) -> Iterator[Value]:
    """At each point where it has one, less those where a negative letter takes it out of the reals."""
    names = variables_of(node)
    for point in _points(node, names):
        with suppress(Undefined):
            value = calculator.value(node, point)
            if not (calculator.arithmetic.left_the_reals and _has_negatives(point)):
                yield value


def _has_negatives(point: dict[str, Fraction]) -> bool:
    return any(value < 0 for value in point.values())


def _points(node: Expression, names: set[str]) -> Iterator[dict[str, Fraction]]:
    if not names:
        yield {}
        return
    operations = [part for part in walk(node) if isinstance(part, Operation)]
    deals_in_signs = any(part.name in ("abs", "max", "min") for part in operations)
    counts = variables_of(*(part for part in operations if _needs_whole_numbers(part)))
    counts |= variables_of(*(part for part in operations if part.name in ("floor", "ceil"))) - _SIGNED
    for index in range(len(_COUNTS) if counts else len(_SCALES)):
        point = {}
        for place, name in enumerate(sorted(names)):
            if name in counts:
                point[name] = Fraction(_COUNTS[(index + place * (1 + index // 3)) % len(_COUNTS)])
                continue
            # The letters are of like size at the first points, and of mixed sizes and signs at the others.
            scale = _SCALES[(index + place * (index // 3)) % len(_SCALES)]
            signed = deals_in_signs or name in _SIGNED
            point[name] = (scale if signed else abs(scale)) * scattered(f"{name} {index}")
        yield point


def _needs_whole_numbers(node: Operation) -> bool:
    if node.name == "power":
        return isinstance(node.parts[0], Fraction) and node.parts[0] < 0
    return node.name in ("factorial", "double factorial", "binomial")


def _in_fixed_order(node: Expression) -> Expression:
    node = with_parts(node, _in_fixed_order)
    if isinstance(node, Operation) and is_operation(node, "sum", "product"):
        return operation(node.name, *sorted(node.parts, key=repr))
    return node
