"""Where this machine's answers come from: a model that it calls, or a file."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from runstone.api.views.challenges import ChallengeDetail
from runstone.api.views.runs import Claim
from runstone.cli.output import note
from runstone.cli.wording import some_of
from runstone.engine.domain.challenge import Case, Challenge, group_into_tasks
from runstone.engine.domain.generation import GenerationSettings, ModelRequest, ProviderType, Reply
from runstone.engine.errors import InvalidInput, Unavailable
from runstone.engine.home import home
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.providers.settings import provider_named, split_model
from runstone.engine.settings import load_settings

FILE_LANES = 8
NAMES_SHOWN = 10


class AnswerSource(NamedTuple):
    provider: ProviderType
    name: str
    lanes: int
    answer: Callable[[Claim], Awaitable[Reply]]
    # How many answers it holds for each task. None where it can give any number.
    samples: int | None = None


@contextlib.asynccontextmanager
async def model_source(model: str, settings: GenerationSettings) -> AsyncIterator[AnswerSource]:
    """Refuses where a call is sure to fail, so that no doomed attempt reaches a leaderboard."""
    from runstone.engine.providers.client import ModelClient

    providers, (provider_name, name) = load_settings(home()).providers, split_model(model)
    provider = provider_named(providers, provider_name)
    async with ModelClient(providers) as client:
        try:
            await client.check(model, settings)
        except ProviderFailure as failure:
            raise Unavailable(failure.message, code=failure.code.upper()) from None

        async def answer(claim: Claim) -> Reply:
            return await client.complete(
                model, ModelRequest(claim.messages, claim.settings, tools=claim.tools)
            )

        yield AnswerSource(provider.type, name, provider.concurrency, answer)


def file_source(
    name: str, answers: Mapping[str, list[str]], found: ChallengeDetail, cases: Sequence[Case]
) -> AnswerSource:
    """A task's answer may stand under the id of any of its cases."""
    challenge = Challenge(
        slug=found.slug, title="", blueprint=found.blueprint, judge=found.judge, cases=tuple(cases)
    )
    by_first_case, missing = {}, []
    for task in group_into_tasks(challenge):
        given = {tuple(answers[case.id]): case.id for case in task if case.id in answers}
        if len(given) > 1:
            ids = _some(list(given.values()))
            raise InvalidInput(
                f"The cases {ids} are one task, so they take one program, and the file has several."
            )
        if given:
            by_first_case[task[0].id] = next(iter(given))
        else:
            missing.append(task[0].id)
    strays = sorted(answers.keys() - {case.id for case in cases})
    if missing:
        hint = f" It has answers for {_some(strays)}, which are not public cases." if strays else ""
        raise InvalidInput(
            f"The file has no answer for {_some(missing)}. An empty answer counts as wrong.{hint}"
        )
    counts = {len(samples): case_id for case_id, samples in by_first_case.items()}
    if len(counts) > 1:
        most, fewest = max(counts), min(counts)
        raise InvalidInput(
            f"The file has {most:,} answers for {counts[most]!r}, and {fewest:,} for {counts[fewest]!r}."
            " Several answers are run as repeats, so every task needs as many."
        )
    if strays:
        note(f"Not sent, since they are not public cases: {_some(strays)}.")

    async def answer(claim: Claim) -> Reply:
        return Reply(by_first_case[claim.case_ids[0]][claim.repeat - 1])

    return AnswerSource("openai-compatible", name, FILE_LANES, answer, max(counts, default=1))


def _some(ids: Sequence[str]) -> str:
    return some_of([*map(repr, ids)], NAMES_SHOWN)
