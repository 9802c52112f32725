"""The names that answers give to their values: the `x` of `x = 5`, and the `f(n)` of `f(n) = 2n`."""

from collections.abc import Sequence

from runstone.engine.judging.maths.identities import variables_of
from runstone.engine.judging.maths.syntax import (
    Bracketed,
    Expression,
    Operation,
    Relation,
    Symbol,
    Word,
    is_operation,
    parts_of,
    with_parts,
)


def is_an_application(node: Expression) -> bool:
    return isinstance(node, Operation) and node.name.endswith("()")


def is_a_name(node: Expression) -> bool:
    if isinstance(node, Bracketed):
        return all(map(is_a_name, node.parts))
    if is_operation(node, "product"):
        return _is_a_derivative(parts_of(node))
    return (isinstance(node, Symbol | Word) and node != Symbol("\\pi")) or is_an_application(node)


def _is_a_derivative(factors: Sequence[Expression]) -> bool:
    """`\\frac{dy}{dx}`."""
    sides = [factors[0], *parts_of(factors[1])] if len(factors) == 2 else []
    return len(sides) == 2 and all(isinstance(side, Word) and side.letters[0] == "d" for side in sides)


def _names(items: Sequence[Expression]) -> list[Expression]:
    return [item.parts[0] for item in items if isinstance(item, Relation) and is_a_name(item.parts[0])]


def repeats_a_name(items: Sequence[Expression]) -> bool:
    names = _names(items)
    return len(set(names)) < len(names)


def names_each_item(items: Sequence[Expression]) -> bool:
    """As `a = 1, b = 2` does. `x_1` and `x_2` only number the values of one letter."""
    letters = {name.name.partition("_")[0] if isinstance(name, Symbol) else name for name in _names(items)}
    return len(letters) == len(items)


def by_name(items: Sequence[Expression]) -> Sequence[Expression]:
    """`y = 2, x = 1` is the point (1, 2). Other letters keep the order in which they come."""
    names = _names(items)
    if len(names) == len(items) and set(names) <= set(map(Symbol, "xyz")):
        return sorted(items, key=lambda item: repr(parts_of(item)[0]))
    return items


def with_arguments_renamed(definition: Relation, like: Expression) -> Relation:
    """`f(x) = 2x` as `f(n) = 2n`, to compare it with something that defines `f(n)`."""
    head = definition.parts[0]
    if not (is_an_application(head) and isinstance(like, Operation) and is_operation(head, like.name)):
        return definition
    renamed = dict(zip(parts_of(head), like.parts, strict=False))
    others = variables_of(definition) - variables_of(head)
    if not all(isinstance(name, Symbol) for name in (*renamed, *like.parts)) or others & variables_of(like):
        return definition

    def rename(node: Expression) -> Expression:
        return renamed.get(node) or with_parts(node, rename)

    return Relation(definition.signs, tuple(map(rename, definition.parts)))
