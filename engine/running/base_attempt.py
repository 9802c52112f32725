"""What every attempt does: it runs its work until that ends, the worker stops or another takes over."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from typing import Any, Generic

from runstone.engine.domain.episode.causes import Holdup
from runstone.engine.halting import Halt
from runstone.engine.running.recorder import J, Recorder


class BaseAttempt(ABC, Generic[J]):
    """Once `halt` is set, the work begins nothing more."""

    def __init__(self, recorder: Recorder[J], episode_id: str, halt: Halt) -> None:
        self.episode_id = episode_id
        self._recorder, self._journal, self._halt = recorder, recorder.journal, halt
        self._drain_seconds: float | None = None

    @abstractmethod
    async def run(self) -> None:
        """Raises Superseded if another attempt took over."""

    @abstractmethod
    def holdup(self) -> Holdup | None: ...

    @abstractmethod
    def _obey_ending(self) -> None:
        """Called whenever the journal's `changed` fires."""

    def drain(self, seconds: float) -> None:
        """Starts nothing more, gives work in flight that long, and then hands the rest back."""
        self._drain_seconds = seconds
        self._halt.set()
        self._journal.changed.fire()

    async def _supervise(self, working: Coroutine[Any, Any, None]) -> None:
        """All that it recorded is durable on return."""
        changed, recorder = self._journal.changed, self._recorder
        self._obey_ending()
        work = asyncio.create_task(working)
        work.add_done_callback(lambda _: changed.fire())

        def is_over() -> bool:
            self._obey_ending()
            state = self._journal.state
            superseded = state.attempt != recorder.attempt or not state.attempt_is_live
            return work.done() or superseded or recorder.failure is not None

        try:
            await changed.until(lambda: is_over() or self._drain_seconds is not None)
            await changed.until(is_over, self._drain_seconds)
        finally:
            work.cancel()
            await asyncio.wait([work])
            recorder.flush()
        if not work.cancelled() and (error := work.exception()):
            raise _first_of(error)
        await recorder.durable()


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
