"""Refusals that reach a user: a stable code, and a message that names the cause."""

from typing import Literal

NamedKind = Literal["challenge", "environment", "harness", "skill"]


class Refusal(Exception):
    code = "REFUSED"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code is not None:
            self.code = code


class InvalidInput(Refusal):
    code = "INVALID_REQUEST"


class TooLarge(InvalidInput):
    code = "TOO_LARGE"


class Unauthenticated(Refusal):
    code = "UNAUTHENTICATED"


class Forbidden(Refusal):
    code = "FORBIDDEN"


class NotFound(Refusal):
    code = "NOT_FOUND"


class UnknownName(NotFound):
    def __init__(self, kind: NamedKind, name: str) -> None:
        super().__init__(f"There is no {kind} {name[:200]!r}.", code=f"{kind.upper()}_NOT_FOUND")
        self.kind, self.name = kind, name[:200]


class WrongState(Refusal):
    code = "CONFLICT"


class Unavailable(Refusal):
    code = "UNAVAILABLE"


class LimitReached(Refusal):
    code = "LIMIT_REACHED"

    def __init__(self, message: str, *, retry_after: int, code: str | None = None) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after
