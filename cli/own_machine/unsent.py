"""Replies that the server has not confirmed, kept in a file from one command to the next."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from runstone.engine.domain.generation import Reply
from runstone.engine.proof.files import replacing

# By the id of the task's first case, and the repeat. One that did arrive is never claimed again.
Unsent = dict[tuple[str, int], Reply]


class _Kept(msgspec.Struct):
    episode_id: str
    replies: list[tuple[tuple[str, int], Reply]]


@contextlib.contextmanager
def keeping_unsent(path: Path, episode_id: str) -> Iterator[Unsent]:
    unsent: Unsent = {}
    with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
        kept = msgspec.json.decode(path.read_bytes(), type=_Kept)
        unsent = dict(kept.replies) if kept.episode_id == episode_id else {}
    try:
        yield unsent
    finally:
        if unsent:
            with replacing(path) as file:
                file.write(msgspec.json.encode(_Kept(episode_id, list(unsent.items()))))
        else:
            path.unlink(missing_ok=True)
