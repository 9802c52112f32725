"""Few-shot examples, from a second data set in the layout of the first."""

from runstone.engine.authoring.few_shot_rules import question_of
from runstone.engine.authoring.importing.draft import Draft, ImportOptions, Notes
from runstone.engine.domain.case import Case
from runstone.engine.domain.challenge import Challenge, Definition
from runstone.engine.domain.few_shot import FewShot, WorkedExample
from runstone.engine.domain.generation import Reply
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.step import Evaluator

USUAL_COUNT = 5


def few_shot_from(
    pool: Draft, challenge: Challenge, options: ImportOptions, notes: Notes
) -> tuple[FewShot, list[str]]:
    """And the row of each example."""
    if pool.blueprint.sandboxed != challenge.sandboxed:
        raise InvalidInput("The examples must ask for programs if the cases do, and not otherwise.")
    taken = {question_of(challenge, case) for case in challenge.cases}
    seen, examples, places = set(), [], []
    for case, place in zip(pool.cases, pool.places, strict=True):
        question = question_of(challenge, case)
        if question in taken and options.skip_unreadable:
            notes.add("Left out of the examples, since they are also cases", place)
        elif question not in seen and (case.id in pool.solutions or not challenge.sandboxed):
            seen.add(question)
            reply = _reply(challenge, case, pool.solutions.get(case.id))
            examples.append(WorkedExample.of(case, reply))
            places.append(place)
    notes.add("The examples are public, even where the cases are private")
    count = options.shots if options.shots is not None else min(USUAL_COUNT, len(examples)) or None
    return FewShot(tuple(examples), count, options.match_tag), places


def _reply(definition: Definition, case: Case, solution: str | None) -> str | None:
    if solution is None or not definition.sandboxed:
        return solution
    # A solution may be only the body of the prompt's function, and the model is asked for all of it.
    evaluator = Evaluator(definition)
    execution = evaluator.execution_for(case, evaluator.read(Reply(solution), [case]))
    if execution is None:
        return None
    source = execution.source.decode().strip("\n")
    fence = "````" if "```" in source else "```"
    return f"{fence}python\n{source}\n{fence}"
