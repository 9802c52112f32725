"""What a mathematical answer is made of, once it is parsed."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import assert_never

from msgspec import Struct
from msgspec.structs import replace


class Unreadable(Exception):
    """The text is not maths that the parser knows, or is past one of its limits."""


class Symbol(Struct, frozen=True):
    """A variable, or a constant such as `\\pi`. The name includes any subscript, accent or prime."""

    name: str


class Word(Struct, frozen=True):
    """Letters side by side. `ab` is a product, whereas `east` is `spelled` and differs from `seat`."""

    letters: str
    spelled: bool


class Operation(Struct, frozen=True):
    """Arithmetic or a function. One with no known meaning, like `f(0)`, equals only itself."""

    name: str
    parts: "tuple[Expression, ...]"


class Bracketed(Struct, frozen=True):
    """A tuple or an interval: `(1, 2)` could be either. `ends` are the two brackets."""

    ends: str
    parts: "tuple[Expression, ...]"


class Unordered(Struct, frozen=True):
    """Several answers in no order. In a set, a repeat counts once."""

    is_set: bool
    parts: "tuple[Expression, ...]"


class Relation(Struct, frozen=True):
    """An equation or inequality, with one sign between each two parts."""

    signs: tuple[str, ...]
    parts: "tuple[Expression, ...]"


class Matrix(Struct, frozen=True):
    """The entries come row by row."""

    width: int
    parts: "tuple[Expression, ...]"


Expression = Fraction | Symbol | Word | Operation | Bracketed | Unordered | Relation | Matrix

INFINITY = Symbol("\\infty")
MINUS_INFINITY = Operation("negative", (INFINITY,))
REAL_LINE = Bracketed("()", (MINUS_INFINITY, INFINITY))


def operation(name: str, *parts: Expression) -> Operation:
    return Operation(name, parts)


def negative(node: Expression) -> Expression:
    if isinstance(node, Matrix):
        return with_parts(node, negative)
    return -node if isinstance(node, Fraction) else operation("negative", node)


def minus(left: Expression, right: Expression) -> Expression:
    return operation("sum", left, negative(right))


def is_operation(node: Expression, *names: str) -> bool:
    return isinstance(node, Operation) and node.name in names


def parts_of(node: Expression) -> tuple[Expression, ...]:
    match node:
        case Fraction() | Symbol() | Word():
            return ()
        case Operation() | Bracketed() | Unordered() | Relation() | Matrix():
            return node.parts
        case _:
            assert_never(node)


def with_parts(node: Expression, change: Callable[[Expression], Expression]) -> Expression:
    if isinstance(node, Fraction | Symbol | Word):
        return node
    return replace(node, parts=tuple(map(change, node.parts)))


def walk(*nodes: Expression) -> Iterator[Expression]:
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        pending.extend(parts_of(node))
