"""Sets of real numbers as unions of intervals, however they are written: `x > 1` is `(1, \\infty)`."""

from fractions import Fraction
from itertools import pairwise

from runstone.engine.judging.maths.identities import variables_of
from runstone.engine.judging.maths.names import is_a_name
from runstone.engine.judging.maths.syntax import (
    INFINITY,
    MINUS_INFINITY,
    REAL_LINE,
    Bracketed,
    Expression,
    Operation,
    Relation,
    Unordered,
    is_operation,
    operation,
    parts_of,
)

MIRRORED = {"<": ">", ">": "<", "≤": "≥", "≥": "≤", "=": "=", "≠": "≠"}
_LEFT_END = {"<": "(", "≤": "["}
_RIGHT_END = {"<": ")", "≤": "]"}


def speaks_of_a_region(node: Expression) -> bool:
    """Whether it is surely a set of numbers, which `(1, 2)` and `x = 1` by themselves are not."""
    if isinstance(node, Unordered):
        return any(map(speaks_of_a_region, node.parts))
    if isinstance(node, Relation):
        return bool(set(node.signs) - {"=", "≈"})
    return is_operation(node, "union", "without")


def subjects_of(node: Expression) -> set[Expression]:
    """The letters that its inequalities are about."""
    relations = parts_of(node) if isinstance(node, Unordered) or is_operation(node, "without") else (node,)
    return {part.parts[_place_of_subject(part)] for part in relations if isinstance(part, Relation)}


def intervals_of(node: Expression) -> list[Bracketed] | None:
    """None if it is no set of numbers. A single number `a` is `[a, a]`."""
    if isinstance(node, Bracketed):
        return [node] if len(node.parts) == 2 else None
    if isinstance(node, Relation):
        return _satisfying(node)
    if isinstance(node, Unordered):
        if node.is_set:
            return [Bracketed("[]", (part, part)) for part in node.parts]
        return _united(node.parts) if len(subjects_of(node)) < 2 else None
    if isinstance(node, Operation) and node.name == "union":
        return _united(node.parts)
    if isinstance(node, Operation) and node.name == "without":
        whole, removed = node.parts[0], node.parts[-1]
        if len(node.parts) == 2 and isinstance(removed, Unordered) and removed.parts:
            return _without_points(intervals_of(whole), removed.parts)
        if len(node.parts) == 2 and whole == REAL_LINE and isinstance(removed, Bracketed):
            return _outside(removed)
    return None


def as_one_condition(
    first: Expression, joint: str, second: Expression, *, strictly: bool
) -> Expression | None:
    """`x > 1 and x < 3` as `1 < x < 3`, and `x > 1, x ≠ 2` as an interval less a point.

    `x < 1 and x > 3` holds for no number. Data sets write it for a union, so it is one unless `strictly`.
    """
    if joint == "or" or isinstance(first, Unordered) or not speaks_of_a_region(first):
        return None
    if isinstance(second, Fraction) and (_excludes(first) or is_operation(first, "without")):
        return _less(first, second) if subjects_of(first) else None
    if not (isinstance(second, Relation) and speaks_of_a_region(second)):
        return None
    if subjects_of(first) != subjects_of(second):
        return None
    if _excludes(second):
        return _less(first, second.parts[1])
    if _excludes(first):
        return _less(second, parts_of(first)[1])
    if joint != "and" or not isinstance(first, Relation) or "∈" in (*first.signs, *second.signs):
        return None
    upper, lower = sorted(map(_subject_first, (first, second)), key=lambda side: side.signs[0] in ">≥")
    if lower.signs in [(">",), ("≥",)] and upper.signs in [("<",), ("≤",)]:
        (subject, low), high = lower.parts, upper.parts[1]
        if strictly or not (isinstance(low, Fraction) and isinstance(high, Fraction) and low >= high):
            return Relation((MIRRORED[lower.signs[0]], *upper.signs), (low, subject, high))
    return operation("intersection", first, second) if strictly else None


def _excludes(node: Expression) -> bool:
    return isinstance(node, Relation) and node.signs == ("≠",)


def _less(region: Expression, point: Expression) -> Expression:
    whole, points = region, tuple[Expression, ...]()
    if isinstance(region, Operation) and region.name == "without":
        whole, points = region.parts[0], parts_of(region.parts[1])
    return operation("without", whole, Unordered(True, (*points, point)))


def _subject_first(relation: Relation) -> Relation:
    if len(relation.signs) == 1 and _place_of_subject(relation):
        return Relation((MIRRORED[relation.signs[0]],), relation.parts[::-1])
    return relation


def _united(parts: tuple[Expression, ...]) -> list[Bracketed] | None:
    united = []
    for part in parts:
        if (intervals := intervals_of(part)) is None:
            return None
        united += intervals
    return united


def _without_points(whole: list[Bracketed] | None, points: tuple[Expression, ...]) -> list[Bracketed] | None:
    """Right for points that rise within the last interval. Others give intervals that match nothing."""
    if not whole:
        return None
    *others, last = whole
    cuts = list(pairwise((last.parts[0], *points, last.parts[1])))
    ends = last.ends[0] + ")(" * len(points) + last.ends[1]
    return [*others, *(Bracketed(ends[2 * at : 2 * at + 2], cut) for at, cut in enumerate(cuts))]


def _outside(interval: Bracketed) -> list[Bracketed] | None:
    if len(interval.parts) != 2:
        return None
    low, high = interval.parts
    below = Bracketed("()" if interval.ends[0] == "[" else "(]", (MINUS_INFINITY, low))
    above = Bracketed("()" if interval.ends[1] == "]" else "[)", (high, INFINITY))
    return [side for side in (below, above) if side.parts[0] != side.parts[1]]


def _place_of_subject(relation: Relation) -> int:
    if len(relation.parts) == 3:
        return 1
    first, last = relation.parts[0], relation.parts[-1]
    return len(relation.parts) - 1 if variables_of(last) and not variables_of(first) else 0


def _satisfying(relation: Relation) -> list[Bracketed] | None:
    signs, parts = relation.signs, relation.parts
    place = _place_of_subject(relation)
    subject = parts[place]
    if signs == ("∈",):
        return intervals_of(parts[1])
    if not is_a_name(subject) or not set(signs) <= set(MIRRORED) or len(signs) > 2:
        return None
    if len(signs) == 2:
        if signs[0] in (">", "≥"):
            signs, parts = (MIRRORED[signs[1]], MIRRORED[signs[0]]), parts[::-1]
        if not set(signs) <= set(_LEFT_END):
            return None
        return [Bracketed(_LEFT_END[signs[0]] + _RIGHT_END[signs[1]], (parts[0], parts[2]))]
    sign, bound = (MIRRORED[signs[0]], parts[0]) if place else (signs[0], parts[1])
    if sign == "=":
        return [Bracketed("[]", (bound, bound))]
    if sign == "≠":
        return _without_points([REAL_LINE], (bound,))
    if sign in _RIGHT_END:
        return [Bracketed("(" + _RIGHT_END[sign], (MINUS_INFINITY, bound))]
    return [Bracketed(_LEFT_END[MIRRORED[sign]] + ")", (bound, INFINITY))]
