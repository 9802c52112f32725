"""A challenge as the log stores it: parts that can each be shown, withheld or erased."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from runstone.engine.domain.challenge import Case, Challenge, Definition
from runstone.engine.domain.digests import digest_of
from runstone.engine.domain.events import wire
from runstone.engine.domain.events.catalog import ChallengePartStored
from runstone.sandbox.workspace.task import TaskTests

PART_CHARACTERS = 4_000_000

_decode_cases = msgspec.json.Decoder(list[tuple[int, Case]]).decode
_decode_tests = msgspec.json.Decoder(list[tuple[int, TaskTests]]).decode


class Part(NamedTuple):
    event: ChallengePartStored
    content: object


def split(challenge: Challenge) -> Iterator[Part]:
    """The definition comes first. The part called "checker" holds the judge's private option."""
    fields = asdict(challenge)
    del fields["cases"]
    secret = challenge.judge.private_option
    if secret:
        fields["judge"] = replace(challenge.judge, **{secret: ""})
    yield Part(ChallengePartStored("definition", private=False), Definition(**fields))
    if secret:
        yield Part(ChallengePartStored("checker", private=True), getattr(challenge.judge, secret))
    for visibility in ("public", "private"):
        numbered = (pair for pair in enumerate(challenge.cases) if pair[1].visibility == visibility)
        for chunk in _chunks(numbered):
            cases = [(ordinal, without_tests(case)) for ordinal, case in chunk]
            yield Part(ChallengePartStored("cases", private=visibility == "private"), cases)
            if tests := [(ordinal, case.tests) for ordinal, case in chunk if case.tests]:
                yield Part(ChallengePartStored("tests", private=True), tests)


def assemble(parts: Iterable[tuple[ChallengePartStored, bytes]]) -> Challenge:
    """From encoded parts, the definition among them. Without the private parts, it is the public suite."""
    contents = list(parts)
    named = {event.kind: content for event, content in contents}
    definition = msgspec.json.decode(named["definition"], type=Definition)
    if "checker" in named and (secret := definition.judge.private_option):
        value = msgspec.json.decode(named["checker"], type=str)
        definition = replace(definition, judge=replace(definition.judge, **{secret: value}))
    numbered = [
        pair for event, content in contents if event.kind == "cases" for pair in _decode_cases(content)
    ]
    numbered.sort(key=lambda pair: pair[0])
    tests = dict(
        pair for event, content in contents if event.kind == "tests" for pair in _decode_tests(content)
    )
    cases = (replace(case, tests=tests[ordinal]) if ordinal in tests else case for ordinal, case in numbered)
    return Challenge(**asdict(definition), cases=tuple(cases))


def without_tests(case: Case) -> Case:
    """A case as those may read it who do not keep its challenge."""
    return replace(case, tests=None) if case.tests else case


def respelled(event: object, content: bytes) -> bytes:
    """A stored part as it would be stored today: a definition spells out options that came later."""
    if isinstance(event, ChallengePartStored) and event.kind == "definition":
        return wire.encode(msgspec.json.decode(content, type=Definition))
    return content


def digests(commitments: Sequence[tuple[ChallengePartStored, bytes]]) -> tuple[str, str]:
    """The digest of a version and of its cases. The commitments are salted, so neither reveals a case."""
    of_cases = [commitment for event, commitment in commitments if event.kind in ("cases", "tests")]
    return digest_of([commitment for _, commitment in commitments]), digest_of(of_cases)


def _chunks(numbered: Iterable[tuple[int, Case]]) -> Iterator[list[tuple[int, Case]]]:
    chunk: list[tuple[int, Case]] = []
    size = 0
    for ordinal, case in numbered:
        chunk.append((ordinal, case))
        # Counting a field that stored cases already have would move their parts, and so their digests.
        texts = (case.id, case.prompt, case.input, case.expected, case.check, *case.choices)
        size += sum(len(text) for text in texts if text) + sum(len(turn.content) for turn in case.messages)
        if case.workspace:
            size += len(wire.encode((case.workspace, case.tests)))
        if size >= PART_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
