"""What one episode may still spend: its own cap on cost, and its owner's limits for the day."""

from runstone.engine.domain import events
from runstone.engine.domain.episode.lifecycle import Lifecycle
from runstone.engine.domain.generation import Usage
from runstone.engine.errors import LimitReached
from runstone.engine.gateway.spending import Account
from runstone.engine.halting import Halt
from runstone.engine.log.feed import Signal
from runstone.engine.providers.adapters.reader import Tokens
from runstone.engine.providers.replies import cost_of
from runstone.engine.providers.settings import Price


class OverBudget(Exception):
    def __init__(self, reason: events.StopReason, message: str) -> None:
        super().__init__(message)
        self.reason, self.message = reason, message


class Budget:
    """Every `reserve` that returns must be followed by one `free`."""

    def __init__(self, episode: Lifecycle, account: Account) -> None:
        self.account = account
        self._cap, self._spent = episode.max_cost_nanodollars, episode.cost_nanodollars
        self._in_flight = 0
        self._dearest: dict[str, int] = {}
        self._unpriced: str | None = None
        self._freed = Signal()

    @property
    def is_capped(self) -> bool:
        return self._cap is not None

    async def reserve(self, model: str, halt: Halt) -> None:
        """Returns when one more call may begin. Raises OverBudget, or Halted."""
        while True:
            await self._require_allowance()
            halt.check()
            self._require_under_cap()
            if self._has_room(model):
                self._in_flight += 1
                return
            async with halt.interrupting():
                await self._freed.until(lambda: self._has_room(model))

    async def confirm(self) -> None:
        """For a reserved call that has had to wait since. Raises OverBudget."""
        await self._require_allowance()
        self._require_under_cap()

    def charge(self, model: str, usage: Usage, tokens: Tokens, price: Price | None) -> None:
        """`tokens` has an estimate for each count that `usage` lacks."""
        cost = usage.cost_nanodollars
        self.account.charge(tokens.in_all, (cost_of(tokens, price) or 0) if cost is None else cost)
        if cost is not None:
            self._spent += cost
            self._dearest[model] = max(self._dearest.get(model, 0), cost)
        elif tokens.output or usage.finish_reason != "content_filter":
            # Only a prompt that was blocked is free. A reply with no text may have reasoned at length.
            self._unpriced = model

    def charge_lost(self, tokens: Tokens, nanodollars: int) -> None:
        """Part of a response does not show what a whole one costs."""
        self.account.charge(tokens.in_all, nanodollars)
        self._spent += nanodollars

    def free(self) -> None:
        self._in_flight -= 1
        if self._cap is not None:
            self._freed.fire()

    async def flush(self) -> None:
        await self.account.flush()

    async def _require_allowance(self) -> None:
        try:
            await self.account.require_room()
        except LimitReached as limit:
            reason: events.StopReason = "cost_limit" if limit.code == "DAILY_COST_LIMIT" else "token_limit"
            raise OverBudget(reason, f"{limit.message} Resume the episode then.") from None

    def _has_room(self, model: str) -> bool:
        """Near the cap, and until a call's cost is known, calls go one at a time, so few can overshoot it."""
        if self._cap is None or not self._in_flight:
            return True
        return (
            model in self._dearest and self._spent + self._in_flight * max(self._dearest.values()) < self._cap
        )

    def _require_under_cap(self) -> None:
        if self._cap is None:
            return
        if self._spent >= self._cap:
            raise OverBudget(
                "cost_limit",
                f"The episode reached its cost cap of ${self._cap / 1e9:g}. Resuming it allows as "
                "much again as it began with, unless you give it another cap.",
            )
        if self._unpriced:
            message = (
                f"The cost cap cannot be kept: a reply of {self._unpriced} had no price or no token counts."
            )
            raise OverBudget("cost_limit", message)
