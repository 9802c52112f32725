"""The cap on cost with which an episode, or a suite run, is resumed."""

from runstone.engine.errors import WrongState

_CENT = 10**7


def next_cap(
    cap: int | None, first: int | None, given: int | None, *, spent: int, withheld: int | None = None
) -> int | None:
    """In nanodollars, or None where the cap stays. One that was reached is raised by the `first` cap.

    `withheld` is the part of `spent` that whoever resumes may not know. It is rounded up, or they could
    find it by trying one cap after another, or from a cap that is raised by a tiny amount.
    """
    at_most = spent if withheld is None else spent - withheld + _rounded_up(withheld)
    if given is not None and given <= at_most:
        raise WrongState(
            f"A cap includes what is already spent, up to ${at_most / 1e9:,.4f}. Give a higher one."
        )
    if given is not None or cap is None or spent < cap:
        return given
    allowance = first or cap
    return cap + allowance * (1 + (at_most - cap) // allowance)


def _rounded_up(nanodollars: int) -> int:
    """To just under the next cent, or from a dollar on the next amount of two digits."""
    step = max(_CENT, 10 ** (len(str(nanodollars)) - 2))
    return (nanodollars // step + 1) * step - 1
