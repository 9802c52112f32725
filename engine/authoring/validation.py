"""What a challenge must be before it is published, wherever it came from."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from runstone.engine.authoring.case_rules import case_faults
from runstone.engine.authoring.few_shot_rules import examined_few_shot
from runstone.engine.authoring.limits import MAX_CASES, MAX_CHALLENGE_BYTES, MAX_IO_BYTES, MAX_TEXT_BYTES
from runstone.engine.authoring.package_rules import package_faults, with_normal_packages
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.tasks.rules import (
    blueprint_faults,
    task_faults,
    unsettled_faults,
    with_verifier_asked_for,
)
from runstone.engine.domain.challenge import Case, Challenge, Definition
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.faults import label_faults
from runstone.engine.judging.text import with_lf, without_surrogates
from runstone.sandbox.python.profile import MAX_SOURCE_BYTES

_SLUG = re.compile(r"[a-z0-9][a-z0-9._-]{0,99}")


def validated(challenge: Challenge) -> Challenge:
    """The challenge in its one normal spelling. Refuses it with all its problems if it has any."""
    problems = Problems()
    definition = Definition(**{name: getattr(challenge, name) for name in Definition.__struct_fields__})
    challenge = examined(definition, challenge.cases, problems)
    for name, fault in unsettled_faults(challenge):
        problems.add(name, fault)
    problems.refuse_if_any()
    return challenge


def examined(
    definition: Definition,
    cases: Sequence[Case],
    problems: Problems,
    *,
    place: str = "challenge",
    place_of_case: Callable[[int], str] = lambda index: f"cases row {index + 1}",
    place_of_example: Callable[[int], str] = lambda index: f"few_shot.examples row {index + 1}",
) -> Challenge:
    """As `validated`, for a caller that knows the files and has problems of its own to add."""
    try:
        # Constructors check nothing, and would let 1 and 1.0 have different digests.
        definition = msgspec.convert(_normal(msgspec.to_builtins(definition)), Definition)
    except msgspec.ValidationError as error:
        problems.add(place, str(error))
    for fault in (
        *_definition_faults(definition),
        *blueprint_faults(definition, cases),
        *package_faults(definition),
    ):
        problems.add(place, fault)
    _check_size(problems, place, "instructions", definition.instructions, MAX_TEXT_BYTES)
    if secret := definition.judge.private_option:
        _check_size(problems, place, f"judge.{secret}", getattr(definition.judge, secret), MAX_SOURCE_BYTES)
    if len(cases) > MAX_CASES:
        problems.add(place, f"there are over {MAX_CASES:,} cases", too_large=True)
        cases = ()

    normal_cases = []
    first_with_id: dict[str, int] = {}
    size = len(msgspec.json.encode(definition)) + len(',"cases":[]')
    limits = _text_limits(definition)
    for index, given in enumerate(cases):
        case, row = with_verifier_asked_for(definition.blueprint, _normal_case(given)), place_of_case(index)
        normal_cases.append(case)
        if case.id and (first := first_with_id.setdefault(case.id, index)) != index:
            problems.add(row, f"the id {quoted(case.id)} is already used by {place_of_case(first)}")
        for name, limit in limits.items():
            _check_size(problems, row, name, getattr(case, name), limit)
        _check_size(problems, row, "choices", "".join(case.choices), MAX_TEXT_BYTES)
        _check_size(
            problems, row, "messages", "".join(turn.content for turn in case.messages), MAX_TEXT_BYTES
        )
        for fault in (*case_faults(definition, case), *task_faults(definition.blueprint, case)):
            problems.add(row, fault)
        size += len(msgspec.json.encode(case)) + 1
        if size > MAX_CHALLENGE_BYTES:
            problems.add(
                row, f"the challenge passes its limit of {MAX_CHALLENGE_BYTES:,} bytes", too_large=True
            )
            break
    if not cases and not problems.count:
        problems.add(place, "there are no cases")
    for fault in _public_tag_faults(definition, normal_cases):
        problems.add(place, fault)
    few_shot = examined_few_shot(definition, normal_cases, problems, place, place_of_example)
    definition = replace(
        definition,
        blueprint=with_normal_packages(definition.blueprint),
        few_shot=few_shot,
        public_tags=tuple(sorted(set(definition.public_tags))),
    )
    return Challenge(**asdict(definition), cases=tuple(normal_cases))


def _definition_faults(definition: Definition) -> Iterator[str]:
    slug, judge = definition.slug, definition.judge
    if not _SLUG.fullmatch(slug):
        yield (
            f"the slug {quoted(slug)} must be 1 to 100 lower-case letters, digits, '-', '_' and '.', "
            "and start with a letter or digit"
        )
    elif slug == "submissions" or slug.startswith("ch_"):
        yield f"the slug {slug!r} is reserved: it may not be 'submissions' or start with 'ch_'"
    yield from label_faults("title", definition.title)
    for name, value in asdict(judge).items():
        if isinstance(value, float) and not math.isfinite(value):
            yield f"judge.{name} must be a finite number"
    yield from judge.faults(definition.blueprint)


def _public_tag_faults(definition: Definition, cases: Sequence[Case]) -> Iterator[str]:
    names = {name for case in cases for name in case.tags} if definition.public_tags else set()
    for name in definition.public_tags:
        if name not in names:
            yield f"public_tags names {quoted(name)}, and no case has that tag"


def _text_limits(definition: Definition) -> dict[str, int]:
    limits = dict.fromkeys(("prompt", "input", "expected", "check"), MAX_TEXT_BYTES)
    if definition.sandboxed:
        limits |= dict.fromkeys(("input", "expected"), definition.blueprint.max_io_bytes)
    return limits


def _check_size(problems: Problems, place: str, name: str, text: str | None, limit: int) -> None:
    if text and len(text) > limit // 4 and (size := len(text.encode(errors="replace"))) > limit:
        raisable = name in ("input", "expected") and limit != MAX_TEXT_BYTES and size <= MAX_IO_BYTES
        advice = "; raise blueprint.max_io_bytes" if raisable else ""
        problems.add(place, f"{name} is {size:,} bytes, over the limit of {limit:,}{advice}", too_large=True)


def _normal(value: Any) -> Any:
    if isinstance(value, str):
        return with_lf(without_surrogates(value))
    if isinstance(value, dict):
        return {name: _normal(item) for name, item in value.items()}
    return tuple(map(_normal, value)) if isinstance(value, list | tuple) else value


def _normal_case(case: Case) -> Case:
    return replace(
        case,
        id=without_surrogates(case.id).strip(" "),
        prompt=_normal(case.prompt or None),
        input=_normal(case.input or None),
        expected=_normal(case.expected),
        also_accepted=_normal(case.also_accepted),
        check=_normal(case.check or None),
        choices=_normal(case.choices),
        messages=tuple(replace(turn, content=_normal(turn.content)) for turn in case.messages),
        tags={_normal(name): _normal(value) for name, value in sorted(case.tags.items())},
    )
