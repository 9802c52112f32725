"""What a challenge's worked examples must be, and which of them it keeps."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from runstone.engine.authoring.case_rules import question_faults
from runstone.engine.authoring.problems import Problems
from runstone.engine.domain.case import Case
from runstone.engine.domain.challenge import Definition, sharing_a_program
from runstone.engine.domain.few_shot import MAX_EXAMPLES_SHOWN, FewShot, WorkedExample
from runstone.engine.judging.candidate import quoted
from runstone.engine.wording import counted

MAX_EXAMPLES_BYTES = 4_000_000


def question_of(definition: Definition, case: Case) -> tuple[str, ...]:
    """Equal for cases that ask the same, whatever their spacing, letter case and order of choices."""
    turns = (turn.content for turn in case.messages if turn.role != "system")
    asked = " ".join(filter(None, (*turns, case.prompt, None if definition.sandboxed else case.input)))
    text, *choices = (" ".join(each.casefold().split()) for each in (asked, *case.choices))
    return (text, *sorted(choices))


def examined_few_shot(
    definition: Definition,
    cases: Sequence[Case],
    problems: Problems,
    place: str,
    place_of_example: Callable[[int], str],
) -> FewShot | None:
    """With a reply in each example, and without those that no case could be shown."""
    if (few_shot := definition.few_shot) is None:
        return None
    if definition.judge.grades_trials or definition.judge.reads_tool_calls:
        problems.add(place, f"few_shot cannot show what the {definition.judge.type_name()} judge grades")
        return few_shot
    asked_by = {question_of(definition, case): case for case in cases}
    kept, pools = [], Counter[str | None]()
    for index, example in enumerate(few_shot.examples):
        reply = example.reply or _reply_from_expected(definition, example)
        for fault in _example_faults(definition, few_shot, example, reply):
            problems.add(place_of_example(index), fault)
        if twin := asked_by.get(question_of(definition, example)):
            fault = f"it asks what the case {quoted(twin.id)} asks, and would give away the answer"
            problems.add(place_of_example(index), fault)
        pools[pool := few_shot.pool_of(example)] += 1
        if few_shot.count is None or pools[pool] <= few_shot.count:
            kept.append(replace(example, reply=reply))
    few_shot = replace(few_shot, examples=tuple(kept))
    for fault in (*_drawing_faults(few_shot, pools, cases), *_sharing_faults(definition, few_shot, cases)):
        problems.add(place, fault)
    if silent := next((case for (text, *_), case in asked_by.items() if not text), None):
        problems.add(place, f"with few_shot each case needs a prompt, and {quoted(silent.id)} has none")
    return few_shot


def _reply_from_expected(definition: Definition, example: WorkedExample) -> str | None:
    """What a program prints is not the program, and what a checker expects need not be an answer."""
    return None if definition.needs_runtime else definition.judge.example_reply(example)


def _example_faults(
    definition: Definition, few_shot: FewShot, example: WorkedExample, reply: str | None
) -> Iterator[str]:
    if not question_of(definition, example)[0]:
        yield "the example needs a prompt"
    elif not (reply or "").strip():
        yield "the example needs a reply: all that the model should have said"
    else:
        yield from question_faults(definition, example)
        if not example.reply:
            yield from definition.judge.case_faults(example)
    if example.tools or example.workspace or example.tests:
        yield "an example cannot have tools or a workspace"
    if few_shot.match_tag and few_shot.match_tag not in example.tags:
        yield f"the example lacks the tag {quoted(few_shot.match_tag)}, which few_shot.match_tag names"


def _drawing_faults(few_shot: FewShot, pools: Counter[str | None], cases: Sequence[Case]) -> Iterator[str]:
    wanted = few_shot.count or 1
    for pool, case in {few_shot.pool_of(case): case for case in reversed(cases)}.items():
        if few_shot.match_tag and pool is None:
            yield f"the case {quoted(case.id)} lacks the tag that few_shot.match_tag names"
        elif pools[pool] < wanted:
            which = f" whose {few_shot.match_tag} is {quoted(pool)}" if pool else ""
            yield f"few_shot has {counted(pools[pool], 'example')}{which}, and needs {wanted:,}"
    if few_shot.count is None and max(pools.values(), default=0) > MAX_EXAMPLES_SHOWN:
        yield f"a case would be shown over {MAX_EXAMPLES_SHOWN:,} examples; set few_shot.count"
    elif len(msgspec.json.encode(few_shot)) > MAX_EXAMPLES_BYTES:
        yield f"the examples that few_shot shows are over the limit of {MAX_EXAMPLES_BYTES:,} bytes"


def _sharing_faults(definition: Definition, few_shot: FewShot, cases: Sequence[Case]) -> Iterator[str]:
    """Else what a task is asked would depend on which of its cases a run holds, or a reader may see."""
    if not (definition.sandboxed and few_shot.match_tag):
        return
    for first, *others in sharing_a_program(cases):
        if other := next(
            (each for each in others if few_shot.pool_of(each) != few_shot.pool_of(first)), None
        ):
            both = f"the cases {quoted(first.id)} and {quoted(other.id)} share one program"
            yield f"{both}, so they need the same value for the tag that few_shot.match_tag names"
