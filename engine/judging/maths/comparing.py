"""Whether a parsed answer says what the parsed expected value says."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise

from runstone.engine.judging.maths.arithmetic import Undefined
from runstone.engine.judging.maths.calculator import Calculator
from runstone.engine.judging.maths.identities import same_function, sign_of_constant_ratio, variables_of
from runstone.engine.judging.maths.names import (
    by_name,
    is_a_name,
    is_an_application,
    names_each_item,
    repeats_a_name,
    with_arguments_renamed,
)
from runstone.engine.judging.maths.regions import MIRRORED, intervals_of, speaks_of_a_region, subjects_of
from runstone.engine.judging.maths.syntax import (
    Bracketed,
    Expression,
    Matrix,
    Relation,
    Symbol,
    Unordered,
    Word,
    is_operation,
    minus,
    operation,
    parts_of,
)


class Comparer:
    def __init__(self, calculator: Calculator, tolerance: float | None = None) -> None:
        self._calculator = calculator
        self._tolerance = Fraction(repr(tolerance or 0))

    def same(self, expected: Expression, answer: Expression) -> bool:
        self._calculator.spend(1)
        if expected == answer:
            return True
        if isinstance(expected, Fraction) and isinstance(answer, Fraction):
            return abs(expected - answer) <= self._tolerance
        if (speaks_of_a_region(expected) or speaks_of_a_region(answer)) and self._same_region(
            expected, answer
        ):
            return True
        if isinstance(expected, Relation) or isinstance(answer, Relation):
            return self._same_statement(expected, answer)
        if isinstance(expected, Unordered) or isinstance(answer, Unordered):
            return self._same_items(expected, answer)
        if isinstance(expected, Bracketed | Matrix) or isinstance(answer, Bracketed | Matrix):
            return _shapes_fit(expected, answer) and self._in_order(parts_of(expected), parts_of(answer))
        if is_operation(expected, "ratio") or is_operation(answer, "ratio"):
            return self._same_ratio(expected, answer)
        if isinstance(expected, Word) and isinstance(answer, Word) and (expected.spelled or answer.spelled):
            return expected.letters.casefold() == answer.letters.casefold()
        if same_function(expected, answer, self._calculator):
            return True
        if not self._tolerance or variables_of(expected) or variables_of(answer):
            return False
        with suppress(Undefined):
            return self._is_at_most(operation("abs", minus(expected, answer)), self._tolerance)
        return False

    def _in_order(self, expected: Sequence[Expression], answers: Sequence[Expression]) -> bool:
        return len(expected) == len(answers) and all(map(self.same, expected, answers))

    def _in_any_order(self, expected: Sequence[Expression], answers: Sequence[Expression]) -> bool:
        if len(expected) != len(answers):
            return False
        unmatched = list(answers)
        for item in expected:
            match = next((answer for answer in unmatched if self.same(item, answer)), None)
            if match is None:
                return False
            unmatched.remove(match)
        return True

    def _same_region(self, expected: Expression, answer: Expression) -> bool:
        wanted, given = intervals_of(expected), intervals_of(answer)
        about_one_letter = len(subjects_of(expected) | subjects_of(answer)) < 2
        return (
            wanted is not None
            and given is not None
            and about_one_letter
            and self._in_any_order(wanted, given)
        )

    def _same_items(self, expected: Expression, answer: Expression) -> bool:
        wanted, given = _items(expected), _items(answer)
        if isinstance(expected, Bracketed) and expected.ends == "()" and _is_a_list(answer):
            # A pair without its brackets, or as `x = 1, y = 2`. But `x = 1, x = 2` are two roots.
            return not repeats_a_name(given) and self._in_order(expected.parts, by_name(given))
        if _is_a_list(expected) and names_each_item(wanted) and not names_each_item(given):
            is_a_tuple = isinstance(answer, Bracketed) and answer.ends == "()"
            return self._in_order(wanted, parts_of(answer) if is_a_tuple else given)
        if _is_a_list(expected) and isinstance(answer, Bracketed) and _is_no_interval(answer):
            return self._in_order(wanted, answer.parts)
        if len(wanted) == 1 and given and not any(isinstance(item, Relation) for item in given):
            # "1/2 or 0.5" is one answer.
            return all(self.same(wanted[0], item) for item in given)
        if any(isinstance(node, Unordered) and node.is_set for node in (expected, answer)):
            wanted, given = list(dict.fromkeys(wanted)), list(dict.fromkeys(given))
        return self._in_any_order(wanted, given)

    def _same_statement(self, expected: Expression, answer: Expression) -> bool:
        if isinstance(expected, Relation) and isinstance(answer, Relation):
            answer = with_arguments_renamed(answer, expected.parts[0])
            if self._same_relation(expected, answer):
                return True
            # With a name on both, the names must agree, although `y` may stand for `f(x)`.
            names = expected.parts[0], answer.parts[0]
            if not (names[0] == names[1] or (Symbol("y") in names and any(map(is_an_application, names)))):
                return False
        if isinstance(expected, Relation):
            if not is_a_name(expected.parts[0]):
                return False
            return any(self.same(value, answer) for value in self._values_given_by(expected))
        return any(self.same(expected, value) for value in self._values_given_by(answer))

    def _values_given_by(self, statement: Expression) -> list[Expression]:
        """The 5 of `x = 2 + 3 = 5`, and both the last of `x = 1/3 ≈ 0.33`. Nothing if a step is false."""
        if not isinstance(statement, Relation) or not set(statement.signs) <= {"=", "≈", "∈"}:
            return []
        if "∈" in statement.signs:
            return [statement.parts[1]] if len(statement.signs) == 1 else []
        values = [statement.parts[0]]
        for sign, (left, right) in zip(statement.signs, pairwise(statement.parts), strict=True):
            if variables_of(left) or variables_of(right) or is_a_name(left):
                if (
                    variables_of(left) & variables_of(right)
                    and not is_a_name(left)
                    and not self.same(left, right)
                ):
                    return []
                values = [right]
            elif self._is_near(left, right) and (sign == "≈" or self.same(left, right)):
                values.append(right)
            else:
                return []
        return values

    def _is_near(self, left: Expression, right: Expression) -> bool:
        with suppress(Undefined):
            gap = operation("product", Fraction(20), operation("abs", minus(left, right)))
            return self._is_at_most(gap, operation("abs", left))
        return self.same(left, right)

    def _is_at_most(self, value: Expression, bound: Expression) -> bool:
        return bool(self._calculator.arithmetic.real(self._calculator.value(minus(bound, value), {})) >= 0)

    def _same_relation(self, expected: Relation, answer: Relation) -> bool:
        mirrored = tuple(MIRRORED.get(sign) for sign in reversed(answer.signs))
        if expected.signs == answer.signs and self._in_order(expected.parts, answer.parts):
            return True
        if expected.signs == mirrored and self._in_order(expected.parts, answer.parts[::-1]):
            return True
        if len(expected.signs) != 1 or len(answer.signs) != 1 or expected.signs[0] not in MIRRORED:
            return False
        sign = sign_of_constant_ratio(minus(*expected.parts), minus(*answer.parts), self._calculator)
        return sign is not None and expected.signs == (answer.signs if sign > 0 else mirrored)

    def _same_ratio(self, expected: Expression, answer: Expression) -> bool:
        wanted, given = (
            parts_of(node) if is_operation(node, "ratio") else (node, Fraction(1))
            for node in (expected, answer)
        )
        if len(wanted) != len(given) or self._in_order(wanted, given):
            return len(wanted) == len(given)
        if _could_be_a_time(wanted) and _could_be_a_time(given):
            return False
        shares = (
            [operation("product", part, operation("reciprocal", parts[-1])) for part in parts]
            for parts in (wanted, given)
        )
        return self._in_order(*shares)


def _shapes_fit(expected: Expression, answer: Expression) -> bool:
    """A vector may be written as a tuple, and as a row or a column."""
    if isinstance(expected, Bracketed) and isinstance(answer, Bracketed):
        return expected.ends == answer.ends or (
            len(expected.parts) > 2 and {expected.ends, answer.ends} == {"()", "[]"}
        )
    if isinstance(expected, Matrix) and isinstance(answer, Matrix):
        return expected.width == answer.width
    return all(
        node.ends in ("()", "[]")
        if isinstance(node, Bracketed)
        else isinstance(node, Matrix) and node.width in (1, len(node.parts))
        for node in (expected, answer)
    )


def _could_be_a_time(parts: Sequence[Expression]) -> bool:
    """4:30 is not 2:15."""
    hours, minutes = parts[0], parts[1]
    return (
        isinstance(hours, Fraction) and isinstance(minutes, Fraction) and hours <= 24 and 10 <= minutes < 60
    )


def _is_no_interval(node: Bracketed) -> bool:
    first, last = node.parts[0], node.parts[-1]
    falls = isinstance(first, Fraction) and isinstance(last, Fraction) and first >= last
    return node.ends in ("()", "[]") and (len(node.parts) > 2 or falls)


def _is_a_list(node: Expression) -> bool:
    return isinstance(node, Unordered) and not node.is_set


def _items(node: Expression) -> Sequence[Expression]:
    return node.parts if isinstance(node, Unordered) else (node,)
