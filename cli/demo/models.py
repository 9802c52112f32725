"""Three scripted stand-ins for models. Only their replies are scripted: the rest of a run is real."""

from collections.abc import Sequence
from typing import Any

from runstone.cli.demo.chores import next_turn
from runstone.engine.domain.challenge import Challenge
from runstone.engine.domain.generation import Reply

PROVIDER = "scripted"

_PROGRAMS = {
    "careful": "print(*sorted(map(int, input().split())))",
    # Sorts the numbers as text.
    "sloppy": "print(*sorted(input().split()))",
    # Loses repeats, crashes on an empty line, and never finishes a long one.
    "hasty": """\
from itertools import permutations

numbers = list(dict.fromkeys(map(int, input().split())))
smallest = min(numbers)
for order in permutations(numbers):
    if order[0] == smallest and all(a <= b for a, b in zip(order, order[1:])):
        print(*order)
        break""",
}
_SLIPS_ON_EVERY = {"careful": 8, "sloppy": 2, "hasty": 3}

MODELS = [f"{PROVIDER}:{name}" for name in _PROGRAMS]


class ScriptedModels:
    def __init__(self, examples: Sequence[Challenge]) -> None:
        self._questions = [case for example in examples if not example.sandboxed for case in example.cases]

    def __call__(self, model: str, messages: list[dict[str, Any]]) -> str | Reply:
        name = model if model in _PROGRAMS else "careful"
        if turn := next_turn(name, messages):
            return turn
        for number, case in enumerate(self._questions, 1):
            if case.prompt and case.prompt in messages[-1]["content"]:
                slip = 10 if number % _SLIPS_ON_EVERY[name] == 0 else 1
                return f"Converting the units gives {int(case.expected or 0) * slip:,}."
        return f"This program sorts the numbers.\n\n```python\n{_PROGRAMS[name]}\n```"
