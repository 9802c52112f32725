"""Single operations on values. Each refuses, before it starts, a result that would be too large."""

import hashlib
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from mpmath import MPContext  # type: ignore[import-untyped]

# Enough for 2025! and 2025^{2025}, which competitions are fond of.
MAX_EXACT_BITS = 40_000
_MAX_FACTORIAL = 3_000
_MAX_EXPONENT = 4_000
_ROUNDING_BITS = 32

# A Fraction, or one of mpmath's real or complex numbers.
Value = Any

_QUOTIENTS = {"tan": ("sin", "cos"), "cot": ("cos", "sin")}
_RECIPROCALS = {"sec": "cos", "csc": "sin"}
_INVERSES = {"arcsin": "asin", "arccos": "acos", "arctan": "atan", "arccot": "acot"}


class Undefined(Exception):
    """The expression has no value here, or one that is too large to work out."""


def bits_of(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def scattered(key: str) -> Fraction:
    """A number between 1 and 2 that depends on nothing but the key."""
    return 1 + Fraction(int.from_bytes(hashlib.sha256(key.encode(errors="replace")).digest()[:3]), 2**24 + 43)


class Arithmetic:
    """`left_the_reals` notes an even root or a logarithm of a negative number, or the like."""

    def __init__(self, mp: MPContext) -> None:
        self._mp = mp
        self.left_the_reals = False

    def apply(self, name: str, values: Sequence[Value]) -> Value:
        match name, values:
            case "sum", _:
                return self._sum(values)
            case "product", _:
                return self._product(values)
            case "power", [base, exponent]:
                return self._power(base, exponent)
            case "binomial", [top, bottom]:
                return self._binomial(self._whole(top), self._whole(bottom))
            case "max" | "min", _:
                return (max if name == "max" else min)(self._alike([self.real(value) for value in values]))
            case _ if name.endswith("()"):
                return scattered(f"{name}{[self._mp.nstr(self._inexact(value), 40) for value in values]}")
            case _, [value]:
                return self._of_one(name, value)
        raise Undefined

    def real(self, value: Value) -> Value:
        if isinstance(value, Fraction):
            return value
        if not self._is_noise(value.imag, value.real):
            raise Undefined
        return value.real

    def _of_one(self, name: str, value: Value) -> Value:
        match name:
            case "negative":
                return -value
            case "reciprocal":
                return 1 / value
            case "percent":
                return value / 100
            case "degrees":
                return self._inexact(value) * self._mp.pi / 180
            case "abs":
                return abs(value)
            case "floor":
                return Fraction(self._floor(value))
            case "ceil":
                return Fraction(-self._floor(-value))
            case "factorial" | "double factorial":
                if not 0 <= (whole := self._whole(value)) <= _MAX_FACTORIAL:
                    raise Undefined
                return Fraction(
                    math.factorial(whole) if name == "factorial" else math.prod(range(whole, 0, -2))
                )
        return self._transcendental(name, self._inexact(value))

    def _transcendental(self, name: str, value: Value) -> Value:
        if name in _QUOTIENTS:
            top, bottom = (self._transcendental(part, value) for part in _QUOTIENTS[name])
            return top / bottom
        if name in _RECIPROCALS:
            return 1 / self._transcendental(_RECIPROCALS[name], value)
        if name == "lg":
            return self._transcendental("ln", value) / self._mp.ln10
        if name not in ("ln", *_INVERSES):
            if name not in ("sin", "cos", "sinh", "cosh", "tanh", "coth", "exp"):
                raise Undefined
            if abs(value.imag if name in ("sin", "cos") else value.real) > _MAX_EXPONENT:
                raise Undefined
        result = getattr(self._mp, _INVERSES.get(name, name))(value)
        self.left_the_reals |= bool(result.imag) and not value.imag
        has_zeros = name in ("sin", "cos", "ln")
        return self._mp.zero if has_zeros and self._is_noise(result, 1 if name == "ln" else value) else result

    def _sum(self, values: Sequence[Value]) -> Value:
        values = self._alike(values)
        total = values[0]
        for value in values[1:]:
            total = _within_size(total + value)
        if isinstance(total, Fraction) or not self._is_noise(total, max(map(abs, values))):
            return total
        return Fraction(0)

    def _product(self, values: Sequence[Value]) -> Value:
        total, *others = self._alike(values)
        for value in others:
            total = _within_size(total * value)
        return total

    def _power(self, base: Value, exponent: Value) -> Value:
        if not base:
            if self.real(exponent) <= 0:
                raise Undefined
            return Fraction(0)
        if isinstance(exponent, Fraction) and isinstance(base, Fraction) and exponent.denominator == 1:
            if abs(base) == 1:
                return base ** (exponent.numerator % 2)
            if (bits_of(base) - 1) * abs(exponent) > MAX_EXACT_BITS:
                raise Undefined
            return base**exponent.numerator
        inexact = self._inexact(base)
        if abs(self._inexact(exponent)) * (abs(self._mp.mag(inexact)) + 1) > 4 * _MAX_EXPONENT:
            raise Undefined
        is_negative = not inexact.imag and inexact.real < 0
        if is_negative and isinstance(exponent, Fraction) and exponent.denominator % 2:
            # The cube root of -8 is -2, where mpmath would give the complex one.
            return (-1) ** (exponent.numerator % 2) * (-inexact) ** self._inexact(exponent)
        self.left_the_reals |= is_negative
        return inexact ** self._inexact(exponent)

    def _binomial(self, top: int, bottom: int) -> Fraction:
        if top < 0 or min(bottom, top - bottom) * top.bit_length() > MAX_EXACT_BITS:
            raise Undefined
        return Fraction(math.comb(top, bottom) if bottom >= 0 else 0)

    def _floor(self, value: Value) -> int:
        if isinstance(value := self.real(value), Fraction):
            return math.floor(value)
        nearest = self._mp.nint(value)
        return int(nearest if self._is_noise(value - nearest, value) else self._mp.floor(value))

    def _whole(self, value: Value) -> int:
        if (whole := self._floor(value)) != -self._floor(-value):
            raise Undefined
        return whole

    def _alike(self, values: Sequence[Value]) -> Sequence[Value]:
        exact = all(isinstance(value, Fraction) for value in values)
        return values if exact else [self._inexact(value) for value in values]

    def _inexact(self, value: Value) -> Value:
        if not isinstance(value, Fraction):
            return value
        if abs(value.numerator.bit_length() - value.denominator.bit_length()) > _MAX_EXPONENT:
            raise Undefined
        return self._mp.fdiv(value.numerator, value.denominator)

    def _is_noise(self, value: Value, scale: Value) -> bool:
        """Whether `value` is only what rounding leaves of numbers as large as `scale`."""
        return bool(abs(value) <= self._mp.ldexp(abs(scale), _ROUNDING_BITS - self._mp.prec))


def _within_size(value: Value) -> Value:
    if isinstance(value, Fraction) and bits_of(value) > MAX_EXACT_BITS:
        raise Undefined
    return value
