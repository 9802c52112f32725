"""What judging needs from outside. It does no I/O of its own, so a run and its replay agree."""

from typing import Protocol

from msgspec import Struct

from runstone.engine.domain.generation import ModelRequest, Reply
from runstone.sandbox.python.profile import Execution, Outcome


class AskRubric(Struct, frozen=True):
    """A request to a judge model."""

    model: str
    request: ModelRequest


class Instruments(Protocol):
    """An episode's instruments also record each result, and a replay's give the recorded ones back."""

    async def run_program(self, execution: Execution) -> Outcome: ...
    async def run_checker(self, execution: Execution) -> Outcome: ...
    async def ask_judge(self, ask: AskRubric) -> Reply: ...
