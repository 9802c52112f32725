"""Events as bytes. A wire type is a name and a version; a stored type never changes its meaning."""

import msgspec

from runstone.engine.domain import events
from runstone.engine.domain.events import Event, catalog

WIRE_TYPES: dict[type[Event], str] = {
    events.Created: "created/1",
    events.AttemptStarted: "attempt_started/1",
    events.AttemptReleased: "attempt_released/1",
    events.TaskClaimed: "task_claimed/1",
    events.ClaimsReleased: "claims_released/1",
    events.StepStarted: "step_started/1",
    events.ModelResponded: "model_responded/1",
    events.ModelFailed: "model_failed/1",
    events.SandboxResult: "sandbox_result/1",
    events.CheckerResult: "checker_result/1",
    events.JudgeResponded: "judge_responded/1",
    events.Judged: "judged/1",
    events.StepFailed: "step_failed/1",
    events.Completed: "completed/1",
    events.Failed: "failed/1",
    events.Resumed: "resumed/1",
    events.Cancelled: "cancelled/1",
    events.Disqualified: "disqualified/1",
    catalog.ChallengePartStored: "challenge_part_stored/1",
    catalog.ChallengePublished: "challenge_published/1",
    catalog.ChallengeChecked: "challenge_checked/1",
    catalog.EnvironmentBound: "environment_bound/1",
    catalog.SkillPublished: "skill_published/1",
    catalog.EnvironmentDefined: "environment_defined/1",
    catalog.EnvironmentPublished: "environment_published/1",
    catalog.Submitted: "submitted/1",
    catalog.BlobErased: "blob_erased/1",
}

_DECODERS = {wire_type: msgspec.json.Decoder(shape).decode for shape, wire_type in WIRE_TYPES.items()}
encode = msgspec.json.Encoder().encode


class UnreadableEvent(Exception):
    """Most likely written by a newer release."""


class Recorded(msgspec.Struct, frozen=True, gc=False):
    """An event, and where and when the log took it. Positions count from 0 and versions from 1."""

    position: int
    time_us: int
    stream: str
    version: int
    event: Event


def decode(wire_type: str, body: bytes | msgspec.Raw) -> Event:
    try:
        return _DECODERS[wire_type](body)
    except KeyError:
        raise UnreadableEvent(f"this release does not know the event type {wire_type!r}") from None
    except msgspec.DecodeError as error:
        raise UnreadableEvent(f"a {wire_type} event is malformed: {error}") from None


def name_of(event: Event) -> str:
    return WIRE_TYPES[type(event)].partition("/")[0]


def wire_types(*shapes: type[Event]) -> list[str]:
    return [WIRE_TYPES[shape] for shape in shapes]
