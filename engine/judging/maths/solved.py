"""Telling an equation that names its value, as `a + b = 5` does, from one still to be solved, as `2x = 5`."""

import re

from runstone.engine.judging.maths.calculator import Calculator
from runstone.engine.judging.maths.forms import Form, forms_of
from runstone.engine.judging.maths.identities import same_function, variables_of
from runstone.engine.judging.maths.names import is_a_name
from runstone.engine.judging.maths.syntax import Expression, Operation, Relation, Unordered, walk
from runstone.engine.judging.reading.asking import formulas_asked_about

_USUAL_UNKNOWNS = frozenset({"x", "y", "z", "\\theta"})
_ASKED_IN_WORDS = {
    "abs": r"magnitude|modulus|absolute value|length|norm\b|distance",
    "power": r"square of|square root of|cube of",
    "sin": r"\bsine",
    "cos": "cosine",
    "tan": "tangent of",
}


def is_solved(given: Form, wanted: Form, question: str, calculator: Calculator) -> bool:
    """False for `2x = 5`, alone or in a list, unless an equation is expected or 2x was asked for."""
    items = given.node.parts if isinstance(given.node, Unordered) else (given.node,)
    lefts = [item.parts[0] for item in items if isinstance(item, Relation) and item.signs[0] == "="]
    # A unit, as in "2x = 16 apples", shows that the value is the amount meant.
    if not lefts or given.units or any(isinstance(node, Relation) for node in walk(wanted.node)):
        return True
    return all(
        not _holds_the_unknown(left, question) or _is_asked(left, question, calculator) for left in lefts
    )


def _holds_the_unknown(left: Expression, question: str) -> bool:
    """A letter of the model's own, as in `2\\pi r`, is no unknown of the question's. Capitals name things."""
    if is_a_name(left) or len(letters := variables_of(left)) != 1:
        return False
    letter = letters.pop()
    in_question = rf"(?<![A-Za-z\\'’]){re.escape(letter)}(?![A-Za-z]| [a-z]{{2}})"
    return letter in _USUAL_UNKNOWNS or (letter.islower() and re.search(in_question, question) is not None)


def _is_asked(left: Expression, question: str, calculator: Calculator) -> bool:
    words = _ASKED_IN_WORDS.get(left.name) if isinstance(left, Operation) else None
    if words and re.search(words, question, re.IGNORECASE):
        return True
    forms = (form for text in formulas_asked_about(question) for form in forms_of(text, from_a_model=False))
    return any(same_function(form.node, left, calculator) for form in forms)
