"""An episode's status and spending. The decider's state and run history's summary both build on this."""

from typing import Literal, assert_never

from msgspec import Struct

from runstone.engine.domain import events
from runstone.engine.domain.generation import Usage

EpisodeStatus = Literal["queued", "running", "completed", "failed", "cancelled"]
OPEN_STATUSES = ("queued", "running")


def roughly(total: int) -> int:
    """To two digits. A harness chooses what it spends, and could spell a private case in the rest."""
    return round(total, min(0, 2 - len(str(total))))


class Spending(Struct, frozen=True, array_like=True, gc=False):
    """The cost is None until a call has had a price."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_nanodollars: int | None = None

    def plus(self, usage: Usage) -> "Spending":
        cost = self.cost_nanodollars
        return Spending(
            self.input_tokens + (usage.input_tokens or 0),
            self.output_tokens + (usage.output_tokens or 0),
            cost if usage.cost_nanodollars is None else (cost or 0) + usage.cost_nanodollars,
        )

    def rounded(self) -> "Spending":
        cost = self.cost_nanodollars
        return Spending(roughly(self.input_tokens), roughly(self.output_tokens), cost and roughly(cost))

    def since(self, earlier: "Spending | None") -> Usage:
        """What must be added to `earlier` to give this."""
        earlier, cost = earlier or Spending(), self.cost_nanodollars
        return Usage(
            input_tokens=self.input_tokens - earlier.input_tokens,
            output_tokens=self.output_tokens - earlier.output_tokens,
            cost_nanodollars=None if cost is None else cost - (earlier.cost_nanodollars or 0),
        )


class Lifecycle(Struct, array_like=True, kw_only=True, gc=False):
    """`opened_us` is when it was created or last resumed."""

    spec: events.EpisodeSpec
    opened_us: int
    version: int = 1
    status: EpisodeStatus = "queued"
    attempt_is_live: bool = False
    # Whether a worker would find nothing to do: an own-machine run, until its next answer comes.
    idle: bool = False
    # Whether it was stopped with draws in flight, which a worker is still to land and judge for the board.
    landing: bool = False
    max_cost_nanodollars: int | None = None
    model_spending: Spending = Spending()
    judge_spending: Spending = Spending()
    lost_spending: Spending = Spending()
    # Of the trials that have given their answers.
    trial_calls: int = 0
    trials_without_calls: int = 0

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_STATUSES

    @property
    def takes_answers(self) -> bool:
        return self.spec.runner == "own_machine" and self.spec.rejudges is None

    @property
    def needs_worker(self) -> bool:
        return not self.idle if self.is_open else self.landing

    @property
    def cost_nanodollars(self) -> int:
        spent = self.model_spending, self.judge_spending, self.lost_spending
        return sum(each.cost_nanodollars or 0 for each in spent)

    def __post_init__(self) -> None:
        if self.version == 1:
            self.idle, self.max_cost_nanodollars = self.takes_answers, self.spec.max_cost_nanodollars


_Spent = events.ModelResponded | events.TrialAdvanced | events.JudgeResponded | events.TokensLost


def advance(episode: Lifecycle, event: _Spent | events.Transition, time_us: int) -> None:
    match event:
        case events.ModelResponded():
            episode.idle = False
            if event.trial:
                episode.trial_calls += event.trial.turns
                episode.trials_without_calls += not event.trial.turns
            if not (event.copied or event.trial):
                episode.model_spending = episode.model_spending.plus(event.usage)
        case events.TrialAdvanced():
            episode.model_spending = episode.model_spending.plus(event.usage)
        case events.JudgeResponded():
            episode.judge_spending = episode.judge_spending.plus(event.usage)
        case events.TokensLost():
            episode.lost_spending = episode.lost_spending.plus(event.usage)
        case events.AttemptStarted():
            episode.attempt_is_live, episode.idle = True, False
            if episode.is_open:
                episode.status = "running"
        case events.Tallied():
            episode.landing = event.landing
            episode.attempt_is_live &= event.landing
        case events.Completed():
            _end(episode, "completed")
        case events.TaskClaimed():
            episode.status = "running"
        case events.AttemptReleased():
            episode.attempt_is_live, episode.idle = False, event.idle
        case events.Failed():
            _end(episode, "failed")
        case events.Cancelled():
            _end(episode, "cancelled")
        case events.Resumed():
            episode.status, episode.opened_us, episode.idle, episode.landing = "queued", time_us, False, False
            episode.max_cost_nanodollars = event.max_cost_nanodollars or episode.max_cost_nanodollars
        case events.ClaimsReleased() | events.TimeQueued() | events.LandingForced() | events.Disqualified():
            pass
        case _:
            assert_never(event)


def _end(episode: Lifecycle, status: EpisodeStatus) -> None:
    episode.status = status
    episode.attempt_is_live &= episode.landing
