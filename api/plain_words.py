"""What is wrong with a form's field or a query's parameter, for someone who has never seen our types."""

import re

_KINDS = {"int": "a whole number", "float": "a number", "bool": "true or false", "str": "text"}
_BOUNDS = {">=": "at least", "<=": "at most", ">": "more than", "<": "less than"}


def in_plain_words(complaint: str) -> str:
    """Takes msgspec's complaint about one value, and gives what follows the value's name in a sentence."""
    if found := re.match(r"Expected `(\w+)` (of length )?([<>]=?) (-?[\d.e+]+)", complaint):
        kind, is_length, comparison, bound = found.groups()
        amount = f"{_BOUNDS[comparison]} {float(bound):,.12g}"
        if not is_length:
            return f"must be {amount}"
        return f"must have {amount} {'character' if kind == 'str' else 'item'}{'' if bound == '1' else 's'}"
    if (found := re.match(r"Expected `(\w+)[^`]*`, got", complaint)) and found[1] in _KINDS:
        return f"must be {_KINDS[found[1]]}"
    if found := re.match(r"Invalid enum value (.*?)( - at `.*)?$", complaint):
        return f"cannot be {found[1][:100]}"
    if complaint.startswith("Object missing required field"):
        return "is needed"
    return f"is not valid: {complaint.partition(' - at `')[0]}"
