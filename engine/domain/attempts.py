"""What episodes and trials share: workers take turns at them, and only the latest attempt may write."""

from typing import Protocol, Self

from runstone.engine.errors import WrongState

# Attempts that may end without a word and without progress before the work itself is taken to be the cause.
MAX_FRUITLESS_ATTEMPTS = 4


class Attempted(Protocol):
    version: int
    attempt: int
    attempt_is_live: bool
    fruitless_attempts: int

    @property
    def needs_worker(self) -> bool: ...
    def draft(self) -> Self: ...


class Superseded(WrongState):
    """The attempt that reported this is no longer the latest."""


def require_attempt(state: Attempted, attempt: int) -> None:
    if attempt != state.attempt or not state.attempt_is_live:
        raise Superseded(f"Attempt {attempt} is over.")


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise WrongState(otherwise)
