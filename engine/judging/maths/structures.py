"""The grammar above expressions: lists, relations, tuples, intervals, sets and matrices."""

from collections.abc import Iterable, Iterator
from itertools import product

from runstone.engine.judging.maths.expressions import ExpressionParser
from runstone.engine.judging.maths.regions import as_one_condition
from runstone.engine.judging.maths.syntax import (
    REAL_LINE,
    Bracketed,
    Expression,
    Matrix,
    Operation,
    Relation,
    Symbol,
    Unordered,
    Unreadable,
    negative,
    operation,
    walk,
    with_parts,
)
from runstone.engine.judging.maths.tokens import Token

MAX_PLUS_MINUS_SIGNS = 3
# Each ± doubles its item, and sets within sets would double it again.
MAX_PARTS = 2_000

_MATRICES = ("pmatrix", "bmatrix", "matrix", "smallmatrix", "array")
_SYSTEMS = ("cases", "aligned")
_DOMAINS = (REAL_LINE, Symbol("\\mathbb{Z}"), Symbol("\\mathbb{N}"))


def parse_answer(tokens: Iterable[Token], *, from_a_model: bool = False) -> Expression:
    """Raises Unreadable."""
    parser = _Parser(tokens)
    parser.from_a_model = from_a_model
    items = parser.items()
    if parser.peek().kind != "end":
        raise Unreadable
    return _answer_of(items)


class _Parser(ExpressionParser):
    from_a_model = False

    def items(self) -> list[Expression]:
        items = [self._relation()]
        while separator := self.accept(",", ";", "and", "or"):
            separator = self.accept("and", "or") or separator
            if self.peek().kind == "end" and separator in (",", ";"):
                break
            item = self._relation()
            if both := as_one_condition(items[-1], separator, item, strictly=self.from_a_model):
                items[-1] = both
            else:
                items.append(item)
        return items

    def structure(self) -> Expression:
        opening = self.take().text
        if opening in ("(", "[", "⟨"):
            items = self.items()
            ends = (opening + self.expect(")", "]", "⟩")).replace("⟨⟩", "()")
            if ends == "[]" and (matrix := _matrix_of_rows(items)):
                return matrix
            if len(items) > 1:
                return Bracketed(ends, tuple(items))
            if ends in ("()", "[]"):
                return items[0]
        elif opening == "{":
            return self._group()
        elif opening == "\\{":
            return self._set()
        elif opening == "\\mathbb{R}":
            return REAL_LINE
        elif opening.startswith("\\begin{"):
            return self._environment(opening.removeprefix("\\begin{").removesuffix("}"))
        raise Unreadable

    def _relation(self) -> Expression:
        self.accept("≈")
        parts, signs = [self._joined()], []
        while sign := self.accept("=", "≈", "<", ">", "≤", "≥", "≠", "∈"):
            signs.append(sign)
            parts.append(self._joined())
        return Relation(tuple(signs), tuple(parts)) if signs else parts[0]

    def _joined(self) -> Expression:
        parts = [self.sum()]
        for sign, name in ((":", "ratio"), ("∪", "union"), ("∖", "without")):
            while self.accept(sign):
                parts.append(self.sum())
            if len(parts) > 1:
                return operation(name, *parts)
        return parts[0]

    def _group(self) -> Expression:
        items = self.items()
        if len(items) == 1 and (infix := self.accept("\\over", "\\choose")):
            below = self.sum()
            if infix == "\\over":
                items = [operation("product", items[0], operation("reciprocal", below))]
            else:
                items = [operation("binomial", items[0], below)]
        self.expect("}")
        return items[0] if len(items) == 1 else Unordered(True, _each_sign(items))

    def _set(self) -> Expression:
        if self.accept("\\}"):
            return Unordered(True, ())
        # `\{x \mid x > 1\}` and `\{x \in \mathbb{R} : x > 1\}` say no more than their condition.
        head = 3 if (self.peek(1).text, self.peek(2).text) == ("∈", "\\mathbb{R}") else 1
        has_condition = self.peek().kind == "letter" and self.peek(head).text in ("|", ":")
        self.at += head + 1 if has_condition else 0
        items = self.items()
        if self.accept("|"):
            # In `\{3k \mid k \in \mathbb{Z}\}` the condition comes as one more item.
            items, has_condition = [*items, *self.items()], True
        self.expect("\\}")
        return _answer_of(items) if has_condition else Unordered(True, _each_sign(items))

    def _environment(self, name: str) -> Expression:
        if name == "array":
            self.take_verbatim()
        end = f"\\end{{{name}}}"
        rows = []
        while not self.accept(end):
            rows.append([self._relation()])
            while self.accept("&"):
                rows[-1].append(self._relation())
            self.accept(",")
            if self.peek().text != end:
                self.expect("\\\\")
        widths = set(map(len, rows))
        if name in _SYSTEMS and widths == {1}:
            return Unordered(False, tuple(row[0] for row in rows))
        if name not in _MATRICES or len(widths) != 1:
            raise Unreadable
        return Matrix(len(rows[0]), tuple(entry for row in rows for entry in row))


def _matrix_of_rows(items: list[Expression]) -> Matrix | None:
    """`[[1, 2], [3, 4]]`."""
    rows = [item.parts for item in items if isinstance(item, Bracketed) and item.ends == "[]"]
    if len(rows) < len(items) or len(set(map(len, rows))) > 1:
        return None
    return Matrix(len(rows[0]), tuple(entry for row in rows for entry in row))


def _states_a_domain(item: Expression) -> bool:
    return isinstance(item, Relation) and item.signs == ("∈",) and item.parts[1] in _DOMAINS


def _answer_of(items: list[Expression]) -> Expression:
    # The `k \in \mathbb{Z}` after a formula says what its letter is, and is no second answer.
    parts = _each_sign([items[0], *(item for item in items[1:] if not _states_a_domain(item))])
    return parts[0] if len(parts) == 1 else Unordered(False, parts)


def _each_sign(items: list[Expression]) -> tuple[Expression, ...]:
    """`1 ± 2` is two items. Several ± vary freely, unless a ∓ shows that they go together."""
    spelled_out: list[Expression] = []
    for item in items:
        signs = [node.name for node in walk(item) if isinstance(node, Operation) and node.name in ("±", "∓")]
        if len(signs) > MAX_PLUS_MINUS_SIGNS:
            raise Unreadable
        choices = list(product((True, False), repeat=len(signs)))
        if "∓" in signs:
            choices = [choices[0], choices[-1]]
        spelled_out += (_with_signs(item, iter(upper)) if signs else item for upper in choices)
    if len(spelled_out) > len(items) and sum(1 for _ in walk(*spelled_out)) > MAX_PARTS:
        raise Unreadable
    return tuple(spelled_out)


def _with_signs(node: Expression, upper: Iterator[bool]) -> Expression:
    node = with_parts(node, lambda part: _with_signs(part, upper))
    if isinstance(node, Operation) and node.name in ("±", "∓"):
        return node.parts[0] if next(upper) == (node.name == "±") else negative(node.parts[0])
    return node
