"""Skills: the instructions under test. Each user has their own names."""

from collections.abc import Sequence

from runstone.engine.catalog.references import check_name, parse_reference
from runstone.engine.domain.digests import derived_id, digest_of
from runstone.engine.domain.events import SkillRef
from runstone.engine.domain.events.catalog import SkillPublished
from runstone.engine.domain.events.wire import Recorded
from runstone.engine.errors import InvalidInput, TooLarge, UnknownName, WrongState
from runstone.engine.log.appending import Blob, NewEvent
from runstone.engine.log.store import EventLog

MAX_SKILL_BYTES = 1_000_000


async def publish_skill(log: EventLog, owner: str, name: str, instructions: str) -> SkillRef:
    """Text that was published before keeps its version, so its runs stay one entry on a board."""
    check_name(name, "skill")
    if not instructions.strip():
        raise InvalidInput("The skill has no instructions.")
    if len(instructions.encode()) > MAX_SKILL_BYTES:
        raise TooLarge(f"A skill may have at most {MAX_SKILL_BYTES:,} bytes.")
    text = instructions.replace("\r\n", "\n")
    digest = digest_of(text)

    def decide(history: list[Recorded]) -> Sequence[NewEvent]:
        if any(ref.digest == digest for ref in _refs(history)):
            return []
        return [NewEvent(SkillPublished(owner, name, len(history) + 1, digest), Blob.of(text))]

    history = await log.update(derived_id("sk", owner, name), decide)
    return next(ref for ref in _refs(history) if ref.digest == digest)


async def find_skill(log: EventLog, reference: str, user: str) -> SkillRef:
    if not (named := parse_reference(reference, user)):
        raise InvalidInput(
            'Name a skill as NAME, NAME@VERSION or OWNER/NAME, or give {"name", "instructions"}.'
        )
    refs = _refs(await log.history(derived_id("sk", named.owner, named.name)))
    if not (found := named.among(refs)):
        raise UnknownName("skill", reference)
    return found


def is_skill_of(skill: SkillRef, user: str) -> bool:
    return skill.id == derived_id("sk", user, skill.name)


async def skill_instructions(log: EventLog, skill: SkillRef) -> str:
    text = await log.read_content(skill.id, skill.version, str)
    if text is None:
        raise WrongState(f"The skill {skill.name}@{skill.version} was erased.", code="CONTENT_ERASED")
    return text


def _refs(history: list[Recorded]) -> list[SkillRef]:
    return [
        SkillRef(each.stream, event.name, event.version, event.digest)
        for each in history
        if isinstance(event := each.event, SkillPublished)
    ]
