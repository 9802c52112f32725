"""Shapes that every topic uses."""

from datetime import UTC, datetime, timedelta
from typing import Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")

_EPOCH = datetime.fromtimestamp(0, UTC)


class Request(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An unknown field is refused, so that a misspelt one cannot pass for a default."""


class Page(Struct, Generic[T], frozen=True):
    items: list[T]
    next_cursor: str | None


class Problem(Struct, frozen=True):
    code: str
    message: str


class ErrorReply(Struct, frozen=True):
    error: Problem


class Status(Struct, frozen=True):
    status: str


def as_time(time_us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time_us)


def as_dollars(nanodollars: int | None) -> float | None:
    return None if nanodollars is None else nanodollars / 1e9
