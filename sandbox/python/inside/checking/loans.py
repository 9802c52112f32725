"""Objects that stay on one side, and that the other uses by key."""

from collections.abc import Callable
from itertools import count
from typing import Any
from weakref import ref


class Loans:
    """Both sides count how often an object crossed, so that it is freed only when none is on its way."""

    def __init__(self) -> None:
        self.keys = count()
        self.gives_back = True
        # Own objects: by key, and by id with the key and the count.
        self.lent: dict[int, Any] = {}
        self._loans: dict[int, list[int]] = {}
        # The same of the other side's.
        self._borrowed: dict[int, Any] = {}
        self._debts: dict[int, list[int]] = {}
        self._given_back: list[list[int]] = []

    def is_lent(self, value: Any) -> bool:
        return id(value) in self._loans

    def key_of_borrowed(self, value: Any) -> int | None:
        return debt[0] if (debt := self._debts.get(id(value))) else None

    def lend(self, value: Any) -> int:
        loan = self._loans.get(id(value)) or self._loans.setdefault(id(value), [next(self.keys), 0])
        loan[1] += 1
        self.lent[loan[0]] = value
        return loan[0]

    def borrow(self, key: int, make: Callable[[], Any], *, for_good: bool) -> Any:
        """One that is not kept `for_good` calls `give_back` when it is freed."""
        held = self._borrowed.get(key)
        if (value := held() if type(held) is ref else held) is None:
            value = make()
            self._borrowed[key] = value if for_good else ref(value, lambda _: self._borrowed.pop(key, None))
            self._debts[id(value)] = [key, 0]
        self._debts[id(value)][1] += 1
        return value

    def give_back(self, value: Any) -> None:
        if (debt := self._debts.pop(id(value), None)) and self.gives_back:
            self._given_back.append(debt)

    def given_back(self) -> list[list[int]]:
        """Since the last message."""
        debts, self._given_back = self._given_back, []
        return debts if self.gives_back else []

    def take_back(self, debts: list[list[int]]) -> None:
        for key, times in debts:
            # A fork of this side may have lent it.
            if key in self.lent:
                loan = self._loans[id(self.lent[key])]
                loan[1] -= times
                if not loan[1]:
                    del self._loans[id(self.lent.pop(key))]
