"""The challenges, skills and harnesses that an export holds, as far as it holds them."""

from functools import lru_cache
from typing import NamedTuple, TypeVar

import msgspec

from runstone.engine.audit import subsets
from runstone.engine.audit.findings import Findings, Gap, Missing
from runstone.engine.audit.records import EventLine
from runstone.engine.audit.shelf import Shelf
from runstone.engine.domain import privacy
from runstone.engine.domain.challenge import Case, Challenge, group_into_tasks
from runstone.engine.domain.digests import digest_of
from runstone.engine.domain.episode import layout
from runstone.engine.domain.events import (
    ChallengeRef,
    Created,
    EpisodeSpec,
    Event,
    HarnessRef,
    SkillRef,
    parts,
)
from runstone.engine.domain.events.catalog import (
    ChallengePartStored,
    ChallengePublished,
    HarnessPublished,
    PartKind,
    SkillPublished,
)
from runstone.engine.judging.versions import has_judge

T = TypeVar("T")

VERSIONS_IN_MEMORY = 16
PARTS_IN_MEMORY = 4

# An event's content, or why it is not there.
Content = bytes | Gap


def content_of(line: EventLine, event: Event) -> Content:
    if line.content:
        return bytes(line.content)
    # A private result is sealed whole, so one that shows its body has no excuse.
    may_be_private = privacy.has_private_content(event) and not privacy.has_private_facts(event)
    if line.omitted == "erased" or (line.omitted and may_be_private):
        return line.omitted
    return "left_out"


def opened(content: Content, shape: type[T]) -> T:
    if isinstance(content, str):
        raise Missing(content)
    return msgspec.json.decode(content, type=shape)


class KnownSuite(NamedTuple):
    """`tasks` gives each case's task, by its id. `gaps` says why parts are missing, by kind and privacy."""

    challenge: Challenge
    cases: dict[str, Case]
    tasks: dict[str, list[Case]]
    gaps: dict[tuple[PartKind, bool], Gap]


class Library:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._parts: dict[tuple[str, int], tuple[ChallengePartStored, bytes]] = {}
        self._contents: Shelf[str, Content] = Shelf(PARTS_IN_MEMORY)
        self._versions: dict[ChallengeRef, ChallengePublished] = {}
        self._skills: set[SkillRef] = set()
        self._harnesses: set[HarnessRef] = set()
        self.suite = lru_cache(VERSIONS_IN_MEMORY)(self._assemble)

    def learn(self, line: EventLine, event: Event) -> None:
        stream = line.stream
        match event:
            case ChallengePartStored():
                self._parts[stream, line.version] = event, line.content_commitment or b""
                self._contents[f"{stream} {line.version}"] = content_of(line, event)
            case ChallengePublished():
                found = [self._parts[stream, at] for at in event.parts if (stream, at) in self._parts]
                digests = (event.digest, event.cases_digest)
                if len(found) == len(event.parts) and parts.digests(found) == digests:
                    ref = ChallengeRef(stream, event.slug, event.owner, event.version, *digests)
                    self._versions[ref] = event
                else:
                    self._findings.mismatch(stream, line.position, "The digests are not those of its parts.")
            case SkillPublished():
                self._skills.add(SkillRef(stream, event.name, event.version, event.digest))
                if line.content and digest_of(msgspec.json.decode(line.content)) != event.digest:
                    self._findings.mismatch(stream, line.position, "The digest is not that of its text.")
            case HarnessPublished():
                self._harnesses.add(event.ref(stream))
                if line.content and digest_of(msgspec.json.decode(line.content)) != event.digest:
                    self._findings.mismatch(stream, line.position, "The digest is not that of its source.")

    def public_cases(self, spec: EpisodeSpec) -> int:
        return (spec.subset or self._versions[spec.challenge]).public_cases

    def objection_to(self, created: Created) -> str | None:
        """Why an episode could not have begun like this."""
        spec = created.spec
        if (published := self._versions.get(spec.challenge)) is None:
            return "It names a challenge version that was never published."
        if spec.skill and spec.skill not in self._skills:
            return "It names a skill version that was never published."
        if spec.harness and (spec.harness not in self._harnesses or spec.runner != "platform"):
            return "It names a harness version that was never published, or that it cannot have run."
        if not has_judge(spec.environment.evaluator, spec.judge):
            return f"This release has no evaluator {spec.environment.evaluator[:20]} for its judge."
        if spec.environment.packages != (published.blueprint.wheels if spec.environment.runtime else ()):
            return "Its packages are not those that its challenge recorded."
        if spec.regrade and not spec.rejudges:
            return "It is a regrade of no episode."
        on_platform = spec.runner == "platform"
        cases = published.cases if on_platform else published.public_cases
        if spec.subset:
            cases = spec.subset.public_cases + spec.subset.private_cases
        tasks = layout.task_count(created.task_sizes)
        if (
            layout.case_count(created.task_sizes) != cases
            or not subsets.is_possible(created, published)
            or (on_platform and not spec.subset and tasks != published.tasks)
            or any(min(run) < 1 for run in created.task_sizes)
            or not 1 <= cases * spec.repeats <= layout.MAX_STEPS
        ):
            return "Its steps are not its challenge's cases."
        if spec.scoring != published.scoring or (spec.judge != published.judge and not spec.has_own_judge):
            return "It is not judged and scored as its challenge says."
        return None

    def _assemble(self, ref: ChallengeRef) -> KnownSuite:
        held = [
            (self._parts[ref.id, version][0], self._contents.peek(f"{ref.id} {version}"))
            for version in self._versions[ref].parts
        ]
        gaps = {(part.kind, part.private): content for part, content in held if isinstance(content, str)}
        if gap := gaps.get(("definition", False)):
            raise Missing(gap)
        challenge = parts.assemble((part, content) for part, content in held if isinstance(content, bytes))
        tasks = {case.id: task for task in group_into_tasks(challenge) for case in task}
        return KnownSuite(challenge, {case.id: case for case in challenge.cases}, tasks, gaps)
