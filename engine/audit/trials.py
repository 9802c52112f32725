"""Replays each trial through its rules, and holds its episode to what it cites."""

from collections import deque
from collections.abc import Callable

from msgspec import DecodeError

from runstone.engine.audit.findings import Findings, Gap, Missing
from runstone.engine.audit.library import Content, content_of, opened
from runstone.engine.audit.records import EventLine
from runstone.engine.audit.shelf import Shelf
from runstone.engine.domain import events
from runstone.engine.domain.attempts import require
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.events import chain, trial
from runstone.engine.domain.events.content import Exchange
from runstone.engine.domain.generation import ToolCall
from runstone.engine.domain.trial.answer import reply_in
from runstone.engine.domain.trial.rules import admit_to_trial
from runstone.engine.domain.trial.state import TrialState, evolve_trial, trial_id
from runstone.engine.errors import WrongState
from runstone.sandbox.workspace.results import Grading

# Endings that come only once the worker has heard from every trial.
_ORDERLY_STOPS = ("unscored_steps", "provider_failure", "cost_limit", "token_limit")
TRIALS_IN_MEMORY = 1_000
# With its commands and files, a trial may take megabytes.
TRIALS_WITH_WORK_IN_MEMORY = 16


class ReplayedTrial:
    """`commands` and `files` are kept only to be run again. `gap` is why some of the commands are missing."""

    def __init__(self, opening: trial.TrialOpened, *, keeps_work: bool) -> None:
        self.state, self.hash, self._keeps_work = TrialState(opening), chain.NO_HASH, keeps_work
        self.prompt: str | None = None
        self.answer: str | None = None
        self.commands: list[trial.CallResult] = []
        self.files: Content = "left_out"
        self.gap: Gap | None = None
        self._calls: deque[ToolCall] = deque()

    def chain_on(self, line: EventLine) -> None:
        body = chain.commitment(line.salt or b"", line.body)
        self.hash = chain.event_hash(
            self.hash, line.stream, line.version, line.type, body, line.content_commitment
        )

    def take(self, line: EventLine, event: events.Event) -> None:
        """Raises WrongState."""
        admit_to_trial(self.state, event)
        evolve_trial(self.state, event)
        try:
            self._check_content(event, content_of(line, event))
        except Missing as missing:
            require(missing.gap != "left_out", "Its content is left out, though neither private nor erased.")
            if isinstance(event, trial.CallAnswered):
                self.gap = missing.gap

    def _check_content(self, event: events.Event, content: Content) -> None:
        match event:
            case trial.TurnTaken():
                self._calls.clear()
                turn = opened(content, trial.Turn)
                # A harness runs its own tools, and words its own prompts.
                self._calls.extend(() if turn.relayed else turn.reply.tool_calls)
                described = turn.reply.usage, len(self._calls)
                require(described == (event.usage, event.calls), "Its facts are not those of its reply.")
                if self.state.turns == 1 and turn.sent and not turn.relayed:
                    self.prompt = turn.sent[-1].content
            case trial.CallAnswered():
                call = self._calls.popleft() if self._calls else None
                result = opened(content, trial.CallResult)
                if call and result.command is not None:
                    asked = (call.parsed_arguments() or {}).get("command")
                    require(result.command == asked, "The command is not the one that the model asked for.")
                if self._keeps_work and result.command is not None:
                    self.commands.append(result)
            case trial.AnswerLeft():
                self.answer = opened(content, str)
            case trial.FilesKept():
                require(content != "left_out", "Its content is left out, though neither private nor erased.")
                self.files = content if self._keeps_work else "left_out"
            case trial.TrialGraded():
                grading, reward = opened(content, Grading), event.reward
                agree = (grading.reward, grading.problem) == (reward.value, reward.problem)
                require(agree, "Its reward is not what the tests gave.")


class ReplayedTrials:
    """`keeps_work` says, of an episode, whether its trials are to be run again, if any are."""

    def __init__(self, findings: Findings, keeps_work: Callable[[str], bool] | None) -> None:
        self._findings, self._keeps_work = findings, keeps_work
        size = TRIALS_WITH_WORK_IN_MEMORY if keeps_work else TRIALS_IN_MEMORY
        self._trials: Shelf[str, ReplayedTrial] = Shelf(size)

    def find(self, stream: str) -> ReplayedTrial | None:
        """None for a trial that is hidden or sealed, or that broke a rule."""
        return self._trials.get(stream)

    def take(self, line: EventLine, event: events.Event | None, episode_id: str) -> None:
        """`event` is None where the line is sealed."""
        trials = self._trials
        known: ReplayedTrial | None
        try:
            if isinstance(event, trial.TrialOpened) and line.version == 1:
                require(line.stream == trial_id(event.episode, event.draw), "It is another draw's trial.")
                keeps_work = bool(self._keeps_work and self._keeps_work(episode_id))
                known = trials[line.stream] = ReplayedTrial(event, keeps_work=keeps_work)
            elif known := trials.get(line.stream):
                require(event is not None, "It is sealed, though the start of its trial is not.")
                known.take(line, event or events.Event())
            else:
                require(event is None or line.version > 1, "A trial begins with its opening.")
                return
            known.chain_on(line)
        except (WrongState, DecodeError) as problem:
            trials.discard(line.stream)
            self._findings.mismatch(
                line.stream, line.position, f"This event could not have happened. {problem}"
            )

    def admit(self, line: EventLine, event: events.Event, episode: EpisodeState) -> None:
        """For an event of the episode's own. Raises WrongState unless its trials bear it out."""
        match event:
            case events.TrialAdvanced() if not episode.spec.rejudges:
                turns = self._of_draw(line, event.draw, private=event.private).state.turns
                require(0 < event.turns <= turns, "Its trial has not had those turns.")
            case events.ModelResponded() if event.trial and (episode.spec.has_workspace or not event.copied):
                self._admit_answer(line, event, event.trial)
                self._admit_agent(line, event, episode.spec)
            case events.Failed() if event.stop_reason in _ORDERLY_STOPS:
                self._require_all_counted(line, episode)
            case events.AttemptReleased() if event.idle:
                self._require_all_counted(line, episode)

    def _admit_answer(
        self, line: EventLine, answer: events.ModelResponded, cited: events.TrialCitation
    ) -> None:
        own = self._of_draw(line, answer.draw, private=answer.private)
        is_cited = own.state.is_over and (own.hash.hex(), own.state.images) == (
            cited.hash,
            cited.images,
        )
        require(is_cited, "It does not cite the end of its trial.")
        regrades = own.state.opened.regrades
        is_source = cited.worked_in == (regrades or trial_id(line.stream, answer.draw))
        require(is_source and answer.copied == bool(regrades), "It cites other work than was graded.")
        # The original of a public copy may have been private.
        if work := self.find(cited.worked_in):
            state = work.state
            told = answer.usage, cited.turns, cited.restores, cited.ending
            is_true = told == (state.usage, state.turns, state.restores, state.ending)
            require(is_true and cited.diverged_at == state.diverged_at, "It misreports its trial.")
        if line.content:
            exchange = opened(bytes(line.content), Exchange)
            require(exchange.reward == own.state.reward, "Its reward is not its trial's.")
            require(not work or work.prompt in (None, exchange.prompt), "Its trial was asked something else.")
        self._findings.counts["trials"] += 1

    def _admit_agent(self, line: EventLine, answer: events.ModelResponded, spec: events.EpisodeSpec) -> None:
        own = self._of_draw(line, answer.draw, private=answer.private)
        by_a_harness = own.state.harness_ended_at > 0
        require(answer.copied or by_a_harness == bool(spec.harness), "Another agent worked in its trial.")
        require((own.state.answer_at == 0) == spec.has_workspace, "Its trial did not end as its task asks.")
        if line.content and own.answer is not None:
            reply = opened(bytes(line.content), Exchange).reply
            left = reply_in(own.answer, answer.usage, offers_tools=bool(reply.tool_calls))
            require(reply == left, "Its answer is not the one that the harness left.")

    def _of_draw(self, line: EventLine, draw: int, *, private: bool) -> ReplayedTrial:
        found = self.find(trial_id(line.stream, draw))
        if found is None or found.state.private != private:
            raise WrongState("Its trial is not in the export, or is not in order.")
        return found

    def _require_all_counted(self, line: EventLine, episode: EpisodeState) -> None:
        for draw, answered_at in enumerate(episode.answered_at):
            if not (answered_at or draw in episode.begun):
                own = self._trials.peek(trial_id(line.stream, draw))
                has_replies = own is not None and own.state.turns > 0
                require(
                    not has_replies, f"The trial of draw {draw} has replies on record, and is not counted."
                )
