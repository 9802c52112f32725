"""The run protocol: a user's machine claims a public task and sends an answer, which the platform judges."""

import re
import time

from msgspec.structs import replace

from runstone.api.platform import Platform
from runstone.api.services import episodes, starting, steps
from runstone.api.services.control import decide_and_queue, hand_to, own_journal
from runstone.api.views.common import Status, as_time
from runstone.api.views.episodes import Episode
from runstone.api.views.runs import Answer, Answered, Claim, NewRun
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.assignment import load_assignment
from runstone.engine.catalog.challenges import PublishedVersion
from runstone.engine.clock import now_us
from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.events.content import Exchange
from runstone.engine.domain.generation import MAX_ANSWER_BYTES, Reply, Usage
from runstone.engine.errors import Forbidden, InvalidInput, TooLarge, WrongState
from runstone.engine.providers.settings import split_model
from runstone.engine.running.journal import Journal


async def open_to_runners(
    platform: Platform, id_or_slug: str, version: int | None = None
) -> PublishedVersion:
    challenge = await platform.challenges.find(id_or_slug, version)
    if challenge.published.blueprint.has_workspace:
        message = "A workspace challenge runs only on the platform. Use `runstone episode start`."
        raise Forbidden(message, code="LOCAL_EXECUTION_NOT_ALLOWED")
    if not challenge.published.allow_local_execution:
        message = "This challenge runs only on the platform. Its owner can set allow_local_execution = true."
        raise Forbidden(message, code="LOCAL_EXECUTION_NOT_ALLOWED")
    return challenge


async def start(platform: Platform, caller: Caller, asked: NewRun, token: str) -> Episode:
    challenge = await open_to_runners(platform, asked.challenge, asked.challenge_version)
    model = f"{asked.provider}:{asked.model.removeprefix(f'{asked.provider}:')}"
    split_model(model)
    if not challenge.published.public_cases:
        raise WrongState(
            "An own-machine run answers public cases, and this challenge has none.", code="NO_PUBLIC_CASES"
        )
    return await starting.start_on_own_machine(
        platform, caller, replace(asked, model=model), token, challenge
    )


async def claim(platform: Platform, caller: Caller, episode_id: str) -> Claim | None:
    journal = await _runners_journal(platform, caller, episode_id)
    assignment = await load_assignment(platform.log, platform.challenges, episode_id, journal.state)
    lasts_us = round(platform.settings.episodes.claim_seconds * 1_000_000)
    claimed, version = await journal.decide(lambda state: decider.claim(state, now_us(), lasts_us))
    if claimed is None:
        return None
    case_ids = [case.id for case in assignment.cases_of(claimed.draw)]
    request, expires_at = assignment.request(claimed.draw), as_time(claimed.expires_us)
    claim_id, repeat = f"{claimed.draw}-{version}", claimed.draw // assignment.layout.tasks + 1
    return Claim(claim_id, request.messages, request.settings, case_ids, expires_at, request.tools, repeat)


async def release(platform: Platform, caller: Caller, episode_id: str) -> Status:
    """Frees every unanswered claim at once, for a runner that starts again."""
    journal = await _runners_journal(platform, caller, episode_id)
    await journal.decide(lambda _: events.ClaimsReleased())
    return Status("released")


async def answer(
    platform: Platform, caller: Caller, episode_id: str, given: Answer, *, wait: float
) -> Answered:
    journal = await _runners_journal(platform, caller, episode_id)
    named = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", given.claim_id)
    if not named or int(named[1]) >= journal.state.layout.draws:
        raise InvalidInput("The claim_id is not one that this run gave out.")
    if sum(len(text.encode()) for text in _texts_in(given)) > MAX_ANSWER_BYTES:
        raise TooLarge(f"An answer may have at most {MAX_ANSWER_BYTES:,} bytes.")
    draw = int(named[1])
    assignment = await load_assignment(platform.log, platform.challenges, episode_id, journal.state)
    usage = Usage(given.finish_reason, None, given.input_tokens, given.output_tokens, None, given.latency_ms)
    exchange = assignment.exchange(draw, Reply(given.answer, usage, tool_calls=given.tool_calls))
    responded = events.ModelResponded(draw, False, usage, claim=int(named[2]))
    recorded = await decide_and_queue(
        platform, journal, lambda state: decider.answer(state, responded, now_us()), exchange
    )
    if recorded is None:
        first = await platform.log.read_content(episode_id, journal.state.answered_at[draw], Exchange)
        if first is None or (first.reply.text, first.reply.tool_calls) != (given.answer, given.tool_calls):
            raise WrongState("This task has another answer already, which stands.", code="ALREADY_ANSWERED")
    await _until_judged(platform, journal, draw, wait)
    numbers = journal.state.layout.steps_of(draw)
    cursor = str(numbers.start - 1) if numbers.start else None
    page = (
        await steps.list_(platform, caller, episode_id, limit=len(numbers), cursor=cursor) if wait else None
    )
    judged = [step for step in page.items if step.step in numbers] if page else []
    return Answered(given.claim_id, judged, await episodes.show(platform, caller, episode_id))


def _texts_in(given: Answer) -> list[str]:
    return [
        given.answer,
        *(text for call in given.tool_calls for text in (call.id, call.name, call.arguments)),
    ]


async def _until_judged(platform: Platform, journal: Journal, draw: int, seconds: float) -> None:
    def is_judged(state: EpisodeState) -> bool:
        """The last verdict is followed at once by the episode's end, which is worth waiting for."""
        return not state.is_open or not (state.unsettled_steps(draw) or state.settled == state.layout.steps)

    give_up_at = time.monotonic() + seconds
    with platform.feed.watch(journal.id) as watch:
        while (left := give_up_at - time.monotonic()) > 0 and not is_judged(await journal.refresh()):
            if not await platform.wait_for_event(watch, journal.state.version, left):
                return


async def _runners_journal(platform: Platform, caller: Caller, episode_id: str) -> Journal:
    journal = await own_journal(platform, caller, episode_id)
    if not journal.state.takes_answers:
        raise WrongState(
            "This is not an own-machine run, so it takes no answers.", code="NOT_AN_OWN_MACHINE_RUN"
        )
    if platform.holder and episode_id not in platform.adopted:
        # This command goes on with a run that an earlier one began.
        await journal.refresh()
        await hand_to(platform, journal, platform.holder)
        platform.adopted.add(episode_id)
    return journal
