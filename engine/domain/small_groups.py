"""Keeping figures over groups of private cases from adding up to a figure over only a few of them."""

from collections import Counter

SMALLEST_GROUP = 10


class Cells:
    """The sets of private cases that no figure shown so far tells apart. The overall score is the first.

    Groups of 20 and 19 can differ by one case, whose mark a subtraction would give. While every cell is
    large enough, any sum or difference of the figures covers a whole cell or none of it.
    """

    def __init__(self, private: list[int]) -> None:
        self._cell_of = dict.fromkeys(private, 0)
        self._sizes = [len(private)]

    def split(self, group: list[int]) -> bool:
        """Divides the cells by the group, unless that would leave one too small."""
        inside = Counter(self._cell_of[index] for index in group)
        parts = (part for cell, count in inside.items() for part in (count, self._sizes[cell] - count))
        if any(0 < part < SMALLEST_GROUP for part in parts):
            return False
        new_cell = {}
        for cell, count in inside.items():
            self._sizes[cell] -= count
            new_cell[cell] = len(self._sizes)
            self._sizes.append(count)
        for index in group:
            self._cell_of[index] = new_cell[self._cell_of[index]]
        return True
