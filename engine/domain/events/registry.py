"""One row for each stored event. Whatever a row does not declare public is private."""

from typing import Literal, NamedTuple

from runstone.engine.domain import events
from runstone.engine.domain.events import Event, catalog, released, suite_run, trial

StreamKind = Literal[
    "episode", "trial", "challenge", "skill", "harness", "environment", "submission", "suite_run", "log"
]
# `as_flagged` goes by the event's field `private`. `with_marks` is private if it shows a part mark.
Privacy = Literal["private", "public", "as_flagged", "with_marks"]
TraceKind = Literal["model", "judge", "sandbox", "checker"]


class EventType(NamedTuple):
    """A wire type is a name and a version, and never changes its meaning. `facts` is the event's body."""

    wire_type: str
    shape: type[Event]
    stream: StreamKind
    facts: Privacy = "private"
    content: Privacy = "private"
    trace: TraceKind | None = None


EVENT_TYPES = (
    # The content of `created` is a rejudging's judge, which may be a checker's program, or private cases.
    EventType("created/1", events.Created, "episode", "public"),
    EventType("attempt_started/1", events.AttemptStarted, "episode", "public"),
    EventType("attempt_released/1", events.AttemptReleased, "episode", "public"),
    EventType("time_queued/1", events.TimeQueued, "episode", "public"),
    EventType("task_claimed/1", events.TaskClaimed, "episode", "public"),
    EventType("claims_released/1", events.ClaimsReleased, "episode", "public"),
    EventType("step_started/1", events.StepStarted, "episode", "as_flagged"),
    EventType("model_responded/1", events.ModelResponded, "episode", "as_flagged", "as_flagged", "model"),
    EventType("trial_advanced/1", events.TrialAdvanced, "episode", "as_flagged"),
    EventType("model_failed/1", events.ModelFailed, "episode", "as_flagged", trace="model"),
    EventType("tokens_lost/1", events.TokensLost, "episode", "as_flagged"),
    EventType("sandbox_result/1", events.SandboxResult, "episode", "as_flagged", "as_flagged", "sandbox"),
    EventType("checker_result/1", events.CheckerResult, "episode", "as_flagged", "as_flagged", "checker"),
    EventType("judge_responded/1", events.JudgeResponded, "episode", "as_flagged", "as_flagged", "judge"),
    EventType("judged/1", events.Judged, "episode", "as_flagged", "as_flagged"),
    EventType("step_failed/1", events.StepFailed, "episode", "as_flagged", "as_flagged"),
    EventType("tallied/1", events.Tallied, "episode", "as_flagged"),
    EventType("completed/1", released.Completed1, "episode", "with_marks"),
    EventType("completed/2", events.Completed, "episode", "public"),
    EventType("failed/1", released.Failed1, "episode"),
    EventType("failed/2", events.Failed, "episode", "public"),
    EventType("cancelled/1", released.Cancelled1, "episode"),
    EventType("cancelled/2", events.Cancelled, "episode", "public"),
    EventType("landing_forced/1", events.LandingForced, "episode", "public"),
    EventType("resumed/1", events.Resumed, "episode", "public"),
    EventType("disqualified/1", events.Disqualified, "episode", "public"),
    EventType("trial_opened/1", trial.TrialOpened, "trial", "as_flagged"),
    EventType("trial_taken/1", trial.TrialTaken, "trial", "as_flagged"),
    EventType("trial_released/1", trial.TrialReleased, "trial", "as_flagged"),
    EventType("images_used/1", trial.ImagesUsed, "trial", "as_flagged"),
    EventType("turn_taken/1", trial.TurnTaken, "trial", "as_flagged", "as_flagged"),
    EventType("tokens_counted/1", trial.TokensCounted, "trial", "as_flagged", "as_flagged"),
    EventType("harness_ended/1", trial.HarnessEnded, "trial", "as_flagged"),
    EventType("answer_left/1", trial.AnswerLeft, "trial", "as_flagged", "as_flagged"),
    EventType("call_answered/1", trial.CallAnswered, "trial", "as_flagged", "as_flagged"),
    EventType("trial_restored/1", trial.TrialRestored, "trial", "as_flagged"),
    EventType("trial_paused/1", trial.TrialPaused, "trial", "as_flagged"),
    EventType("trial_resumed/1", trial.TrialResumed, "trial", "as_flagged"),
    EventType("work_ended/1", trial.WorkEnded, "trial", "as_flagged"),
    EventType("files_kept/1", trial.FilesKept, "trial", "as_flagged", "as_flagged"),
    EventType("trial_graded/1", trial.TrialGraded, "trial", "as_flagged"),
    EventType("challenge_part_stored/1", catalog.ChallengePartStored, "challenge", "public", "as_flagged"),
    EventType("challenge_published/1", catalog.ChallengePublished, "challenge", "public"),
    EventType("challenge_checked/1", catalog.ChallengeChecked, "challenge", "public"),
    EventType("environment_bound/1", catalog.EnvironmentBound, "challenge", "public"),
    EventType("skill_published/1", catalog.SkillPublished, "skill", "public", "public"),
    EventType("harness_published/1", catalog.HarnessPublished, "harness", "public"),
    EventType("environment_defined/1", catalog.EnvironmentDefined, "environment", "public"),
    EventType("environment_published/1", catalog.EnvironmentPublished, "environment", "public"),
    EventType("submitted/1", catalog.Submitted, "submission", "public"),
    EventType("suite_run_started/1", suite_run.SuiteRunStarted, "suite_run", "public"),
    EventType("suite_run_recapped/1", suite_run.SuiteRunRecapped, "suite_run", "public"),
    EventType("suite_run_cancelled/1", suite_run.SuiteRunCancelled, "suite_run", "public"),
    EventType("blob_erased/1", catalog.BlobErased, "log", "public"),
)

BY_SHAPE = {each.shape: each for each in EVENT_TYPES}
# The wire types that an export may seal. Any other is in it whole, or not at all.
SEALABLE = frozenset(each.wire_type for each in EVENT_TYPES if each.facts != "public")


def shapes_in(stream: StreamKind) -> tuple[type[Event], ...]:
    return tuple(each.shape for each in EVENT_TYPES if each.stream == stream)


def with_released(*shapes: type[Event]) -> list[type[Event]]:
    """These shapes, and those of earlier releases that are read as them."""
    return [shape for shape in BY_SHAPE if issubclass(shape, shapes)]
