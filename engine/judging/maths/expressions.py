"""The grammar of one expression, from sums down to single symbols."""

from abc import ABC, abstractmethod
from fractions import Fraction

from runstone.engine.judging.maths.cursor import TokenCursor
from runstone.engine.judging.maths.numerals import take_numeral
from runstone.engine.judging.maths.spelling import GREEK
from runstone.engine.judging.maths.syntax import (
    Bracketed,
    Expression,
    Matrix,
    Symbol,
    Unreadable,
    Word,
    negative,
    operation,
    with_parts,
)
from runstone.engine.judging.maths.words import FUNCTIONS

MAX_DEPTH = 30

_NAMED_SYMBOLS = frozenset({*GREEK, "\\infty", "\\hbar", "\\ell", "\\mathbb{Z}", "\\mathbb{N}"})
_ACCENTS = frozenset({"\\vec", "\\hat", "\\dot", "\\ddot", "\\tilde", "\\overline", "\\overrightarrow"})
_BEGINS_A_FACTOR = _NAMED_SYMBOLS | _ACCENTS | {"(", "[", "{", "⌊", "⌈", "\\frac", "\\sqrt", "\\binom"}
_ENCLOSING = {"|": ("|", "abs"), "⌊": ("⌋", "floor"), "⌈": ("⌉", "ceil")}
_POSTFIX = {"!": "factorial", "°": "degrees", "%": "percent"}


class ExpressionParser(TokenCursor, ABC):
    _depth = 0
    _within_bars = False

    @abstractmethod
    def structure(self) -> Expression:
        """Whatever begins with a bracket or with `\\begin`."""

    def sum(self) -> Expression:
        terms = [self._term()]
        while self.peek().text in ("+", "-", "±", "∓"):
            terms.append(self._term())
        return terms[0] if len(terms) == 1 else operation("sum", *terms)

    def _term(self) -> Expression:
        sign = self.accept("+", "-", "±", "∓")
        term = self._product()
        if sign in ("±", "∓"):
            return operation(str(sign), term)
        return negative(term) if sign == "-" else term

    def _product(self) -> Expression:
        start = self.at
        factors = [self._signed_power()]
        while True:
            if sign := self.accept("*", "/"):
                factor = self._signed_power()
                factors.append(operation("reciprocal", factor) if sign == "/" else factor)
            elif self._factor_follows():
                factors.append(self._power())
            else:
                break
        if len(factors) == 1:
            return factors[0]
        tokens = self.tokens[start : self.at]
        if all(token.kind in ("letter", "prose") for token in tokens):
            run_together = len(tokens) > 2 and not any(token.after_space for token in tokens[1:])
            return Word("".join(token.text for token in tokens), run_together or tokens[0].kind == "prose")
        if isinstance(factors[-1], Matrix):
            return with_parts(factors[-1], lambda entry: operation("product", *factors[:-1], entry))
        return operation("product", *factors)

    def _factor_follows(self) -> bool:
        token = self.peek()
        if token.kind == "number":
            # Two numbers side by side, as in `2 3`, are no product.
            return self.peek(-1).kind != "number"
        if token.text == "|":
            return not self._within_bars and any(later.text == "|" for later in self.tokens[self.at + 1 :])
        begins_a_factor = token.text in _BEGINS_A_FACTOR or token.text.startswith("\\begin")
        return begins_a_factor or token.text in FUNCTIONS or token.kind in ("letter", "prose")

    def _signed_power(self) -> Expression:
        return negative(self._power()) if self.accept("-") else self._power()

    def _power(self) -> Expression:
        outer = self._depth
        node = self._atom()
        while sign := self.accept("^", *_POSTFIX):
            self._deepen()
            if sign == "^":
                node = operation("power", node, self._exponent())
            elif sign == "!" and self.accept("!"):
                node = operation("double factorial", node)
            else:
                node = operation(_POSTFIX[sign], node)
        self._depth = outer
        return node

    def _exponent(self) -> Expression:
        exponent = negative(self._argument()) if self.accept("-") else self._argument()
        if not self.accept("^"):
            return exponent
        self._deepen()
        return operation("power", exponent, self._exponent())

    def _argument(self) -> Expression:
        """That of a command or of `^`. A number or a letter there takes nothing after it along."""
        if self.peek().kind == "number":
            return Fraction(self.take().text)
        return Symbol(self.take().text) if self.peek().kind in ("letter", "prose") else self._atom()

    def _two_arguments(self) -> tuple[Expression, Expression]:
        self.split_off_digit()
        first = self._argument()
        self.split_off_digit()
        return first, self._argument()

    def _deepen(self) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Unreadable

    def _atom(self) -> Expression:
        self._deepen()
        token = self.peek()
        node: Expression
        if token.kind == "number":
            node = take_numeral(self)
        elif token.kind in ("letter", "prose") or token.text in _NAMED_SYMBOLS or token.text in _ACCENTS:
            node = self._symbol()
        elif token.text in FUNCTIONS:
            node = self._function()
        elif token.text in _ENCLOSING:
            node = self._enclosed()
        elif self.accept("\\frac"):
            top, bottom = self._two_arguments()
            node = operation("product", top, operation("reciprocal", bottom))
        elif self.accept("\\binom"):
            node = operation("binomial", *self._two_arguments())
        elif self.accept("\\sqrt"):
            index = self._until("]") if self.accept("[") else Fraction(2)
            node = operation("power", self._argument(), operation("reciprocal", index))
        else:
            node = self.structure()
        self._depth -= 1
        return node

    def _until(self, closing: str) -> Expression:
        node = self.sum()
        self.expect(closing)
        return node

    def _enclosed(self) -> Expression:
        closing, name = _ENCLOSING[self.take().text]
        outer, self._within_bars = self._within_bars, closing == "|"
        node = operation(name, self._until(closing))
        self._within_bars = outer
        return node

    def _symbol(self) -> Expression:
        name = self.take().text
        if name in _ACCENTS:
            name += f" {self.take_verbatim()}"
        while mark := self.accept("_", "'"):
            name += f"_{self.take_verbatim()}" if mark == "_" else mark
        # `f(x)`, `f(0)` and `f(x, y)` apply a function, but `n(n + 1)` and `\pi(2)` multiply.
        if name != "\\pi" and self.peek().text == "(" and self.peek(2).text in (")", ","):
            return operation(f"{name}()", *_arguments(self.structure()))
        return Symbol(name)

    def _function(self) -> Expression:
        name = self.take().text.removeprefix("\\")
        base = exponent = None
        while mark := self.accept("_", "^"):
            if mark == "^":
                exponent = self._exponent()
                continue
            if self.peek().text != "10":
                self.split_off_digit()
            base = self._argument()
        if exponent == -1 and f"\\arc{name}" in FUNCTIONS:
            name, exponent = f"arc{name}", None
        arguments = _arguments(self._atom()) if self.peek().text in ("(", "[") else (self._bare_argument(),)
        node = operation(name, *arguments)
        if base is not None:
            if name != "log":
                raise Unreadable
            node = operation(
                "product", operation("ln", *arguments), operation("reciprocal", operation("ln", base))
            )
        return node if exponent is None else operation("power", node, exponent)

    def _bare_argument(self) -> Expression:
        """The `2x` of `\\sin 2x \\cos x`."""
        is_enclosed = self.peek().text in ("{", "|")
        factors = [self._signed_power()]
        while not is_enclosed and self._factor_follows() and self.peek().text not in {"(", *FUNCTIONS}:
            factors.append(self._power())
        return operation("product", *factors)


def _arguments(node: Expression) -> tuple[Expression, ...]:
    return node.parts if isinstance(node, Bracketed) else (node,)
