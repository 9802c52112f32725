"""Answering a challenge's public cases from this machine."""

import asyncio
import contextlib
from pathlib import Path

from runstone.api.views.runs import NewRun
from runstone.cli.client import Client
from runstone.cli.connection import BorrowedClient, connect
from runstone.cli.episodes import progress_bar, report, watch
from runstone.cli.options import EVERY_CASE, NO_SETTINGS, GenerationOptions, Selection, skill_from
from runstone.cli.output import AsJson, note
from runstone.cli.own_machine.answering import Answering
from runstone.cli.own_machine.bookmark import run_to_answer
from runstone.cli.own_machine.sources import AnswerSource, file_source, model_source
from runstone.engine.errors import Forbidden, InvalidInput, LimitReached, Unavailable

FAILURES_SHOWN = 5


def run(
    slug: str,
    /,
    *,
    model: str | None = None,
    answers: Path | None = None,
    label: str | None = None,
    skill: str | None = None,
    repeats: int | None = None,
    selection: Selection = EVERY_CASE,
    generation: GenerationOptions = NO_SETTINGS,
    as_json: AsJson = False,
) -> int:
    """Answer the public cases from this machine, and send the answers to the server to be judged.

    Parameters
    ----------
    model
        PROVIDER:NAME, such as ollama:llama3.2. It is called from here.
    answers
        A file of answers made elsewhere: JSON Lines, JSON, CSV or TSV, with an id and an answer in each row.
        Several answers for each case are run as repeats.
    label
        The name of the model that made --answers. By default, the file's name.
    skill
        A file of instructions to send as the system prompt, or NAME@VERSION of a published one.
    repeats
        How many times to ask the model for each task.
    """
    if (model is None) == (answers is None):
        raise InvalidInput("Give either --model or --answers.")
    if (answers and selection != EVERY_CASE) or (model and label):
        raise InvalidInput("A subset goes with --model, and --label with --answers.")
    settings, text, subset = generation.settings(), skill_from(skill), selection.fields()

    async def answer_all(client: Client) -> int:
        version = given = None
        async with contextlib.AsyncExitStack() as stack:
            if answers:
                from runstone.engine.authoring.answers import read_samples

                found = client.challenges.get(slug)
                given = read_samples(answers, lists=not found.judge.expects_json)
                cases = list(client.challenges.public_cases(slug, version=found.version))
                # Where no run can start, the server's own refusal says why.
                wanted = cases if found.allow_local_execution else []
                source, version = (
                    file_source(label or answers.stem, given if wanted else {}, found, wanted),
                    found.version,
                )
            else:
                source = await stack.enter_async_context(model_source(model or "", settings))
                with contextlib.suppress(Forbidden):
                    version = client.challenges.get(slug).version
            times = _repeats(repeats, source)
            asked = NewRun(slug, source.name, text, settings, times, provider=source.provider, **subset)
            return await _answer(client, asked, source, (model, version, given), as_json)

    with connect(worker=True) as client:
        return asyncio.run(answer_all(client))


def _repeats(asked: int | None, source: AnswerSource) -> int:
    if source.samples is None:
        return 1 if asked is None else asked
    if asked not in (None, source.samples):
        raise InvalidInput(f"--repeats is {asked:,}, and the file's answers make {source.samples:,}.")
    if source.samples > 1:
        note(f"The file has {source.samples:,} answers for each task, which are run as repeats.")
    return source.samples


async def _answer(
    client: Client, asked: NewRun, source: AnswerSource, identity: object, as_json: bool
) -> int:
    with run_to_answer(client, asked, identity) as (episode, unsent):
        server = "this home's server" if isinstance(client, BorrowedClient) else client.http.url
        note(f"Answers are sent to {server}, which judges them. The score is self-reported.")
        try:
            with progress_bar(episode) as show:
                failures = await Answering(client, episode.id, source, unsent, show).run()
        except (asyncio.CancelledError, KeyboardInterrupt):
            note(f"Interrupted. The same command goes on with {episode.id}.")
            raise
        except (Unavailable, LimitReached):
            note(f"The same command goes on with {episode.id}, and sends the answers that it has kept.")
            raise
        if not failures:
            return report(watch(client, episode), as_json=as_json)
        for message in list(dict.fromkeys(failure.message for failure in failures))[:FAILURES_SHOWN]:
            note(f"error: {message}")
        note(f"Some tasks have no answer. The same command goes on with {episode.id}.")
        report(client.episodes.get(episode.id), as_json=as_json)
        return 1
