"""What an episode's steps add up to, as its endings and tallies store it."""

from msgspec import Struct


class Totals(Struct, frozen=True):
    """`points` is the sum over `units`: the scored steps, or under task scoring the decided tasks."""

    passed: int
    failed: int
    unscored: int
    points: int
    units: int
    input_tokens: int
    output_tokens: int
    cost_nanodollars: int | None


class Tally(Struct, frozen=True, omit_defaults=True, gc=False):
    """An episode's draws, as its board counts them. For each task: how many, their points, how many passed.

    `unjudged` draws lack a verdict, and so far earn nothing for it. The first release kept no count of
    `cut_off` replies, or of those with `no_answer`. Only trials count their `calls`.
    """

    draws: tuple[int, ...]
    points: tuple[int, ...]
    passes: tuple[int, ...]
    unjudged: int
    cut_off: int | None
    no_answer: int | None
    input_tokens: int
    output_tokens: int
    cost_nanodollars: int | None
    calls: int = 0
    trials_without_calls: int = 0
