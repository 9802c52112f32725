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
    parts: "tuple[Node, ...]"


class Bracketed(Struct, frozen=True):
    """A tuple or an interval: `(1, 2)` could be either. `ends` are the two brackets."""

    ends: str
    parts: "tuple[Node, ...]"


class Listing(Struct, frozen=True):
    """Several answers in no order. In a set, a repeat counts once."""

    is_set: bool
    parts: "tuple[Node, ...]"


class Relation(Struct, frozen=True):
    """An equation or inequality, with one sign between each two parts."""

    signs: tuple[str, ...]
    parts: "tuple[Node, ...]"


class Matrix(Struct, frozen=True):
    """The entries come row by row."""

    width: int
    parts: "tuple[Node, ...]"


Node = Fraction | Symbol | Word | Operation | Bracketed | Listing | Relation | Matrix

INFINITY = Symbol("\\infty")
MINUS_INFINITY = Operation("negative", (INFINITY,))
REAL_LINE = Bracketed("()", (MINUS_INFINITY, INFINITY))


def operation(name: str, *parts: Node) -> Operation:
    return Operation(name, parts)


def negative(node: Node) -> Node:
    if isinstance(node, Matrix):
        return with_parts(node, negative)
    return -node if isinstance(node, Fraction) else operation("negative", node)


def minus(left: Node, right: Node) -> Node:
    return operation("sum", left, negative(right))


def is_operation(node: Node, *names: str) -> bool:
    return isinstance(node, Operation) and node.name in names


def parts_of(node: Node) -> tuple[Node, ...]:
    match node:
        case Fraction() | Symbol() | Word():
            return ()
        case Operation() | Bracketed() | Listing() | Relation() | Matrix():
            return node.parts
        case _:
            assert_never(node)


def with_parts(node: Node, change: Callable[[Node], Node]) -> Node:
    if isinstance(node, Fraction | Symbol | Word):
        return node
    return replace(node, parts=tuple(map(change, node.parts)))


def walk(*nodes: Node) -> Iterator[Node]:
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        pending.extend(parts_of(node))
