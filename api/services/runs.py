"""The run protocol: a user's machine claims a public task and sends an answer, which the platform judges."""

import re
import time

from msgspec.structs import replace

from runstone.api.platform import Platform
from runstone.api.services import episodes, starting, steps
from runstone.api.services.control import own_journal
from runstone.api.views.common import Status, as_time
from runstone.api.views.episodes import Episode
from runstone.api.views.runs import Answer, Answered, Claim, NewRun
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.challenges import PublishedVersion
from runstone.engine.domain import events
from runstone.engine.domain.episode import decider
from runstone.engine.domain.episode.state import EpisodeState
from runstone.engine.domain.events.content import Exchange
from runstone.engine.domain.generation import MAX_ANSWER_BYTES, Reply, Usage
from runstone.engine.errors import Forbidden, InvalidInput, TooLarge, WrongState
from runstone.engine.providers.settings import split_model
from runstone.engine.running.journal import Journal, now_us
from runstone.engine.running.script import load_script


async def open_to_runners(platform: Platform, id_or_slug: str) -> PublishedVersion:
    challenge = await platform.challenges.find(id_or_slug)
    if not challenge.published.allow_local_execution:
        message = "This challenge runs only on the platform. Its owner can set allow_local_execution = true."
        raise Forbidden(message, code="LOCAL_EXECUTION_NOT_ALLOWED")
    return challenge


async def start(platform: Platform, caller: Caller, asked: NewRun, token: str) -> Episode:
    caller.require("run:episodes")
    challenge = await open_to_runners(platform, asked.challenge)
    model = f"{asked.provider}:{asked.model.removeprefix(f'{asked.provider}:')}"
    split_model(model)
    if not challenge.published.public_cases:
        raise WrongState(
            "An own-machine run answers public cases, and this challenge has none.", code="NO_PUBLIC_CASES"
        )
    return await starting.start_as(
        platform, caller, replace(asked, model=model), token, challenge, "own_machine"
    )


async def claim(platform: Platform, caller: Caller, episode_id: str) -> Claim | None:
    journal = await _runners_journal(platform, caller, episode_id)
    script = await load_script(platform.log, platform.challenges, episode_id, journal.state)
    lasts_us = round(platform.settings.episodes.claim_seconds * 1_000_000)
    claimed, version = await journal.decide(lambda state: decider.claim(state, now_us(), lasts_us))
    if claimed is None:
        return None
    case_ids = [case.id for case in script.cases_of(claimed.call)]
    messages, expires_at = script.messages(claimed.call), as_time(claimed.expires_us)
    return Claim(f"{claimed.call}-{version}", messages, script.spec.settings, case_ids, expires_at)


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
    if not named or int(named[1]) >= journal.state.layout.calls:
        raise InvalidInput("The claim_id is not one that this run gave out.")
    if len(given.answer.encode()) > MAX_ANSWER_BYTES:
        raise TooLarge(f"An answer may have at most {MAX_ANSWER_BYTES:,} bytes.")
    call = int(named[1])
    script = await load_script(platform.log, platform.challenges, episode_id, journal.state)
    usage = Usage(given.finish_reason, None, given.input_tokens, given.output_tokens, None, given.latency_ms)
    reply = Reply(given.answer, usage)
    rule = script.evaluator.read(reply, script.cases_of(call)).rule
    exchange = Exchange(script.messages(call)[-1].content, reply, extraction_rule=rule)
    responded = events.ModelResponded(call, False, usage, claim=int(named[2]))
    recorded, _ = await journal.decide(lambda state: decider.answer(state, responded, now_us()), exchange)
    if recorded is None:
        first = await platform.log.read_content(episode_id, journal.state.answered_at[call], Exchange)
        if first is None or first.reply.text != given.answer:
            raise WrongState("This task has another answer already, which stands.", code="ALREADY_ANSWERED")
    await _until_judged(platform, journal, call, wait)
    numbers = journal.state.layout.steps_of(call)
    cursor = str(numbers.start - 1) if numbers.start else None
    page = (
        await steps.list_(platform, caller, episode_id, limit=len(numbers), cursor=cursor) if wait else None
    )
    judged = [step for step in page.items if step.step in numbers] if page else []
    return Answered(given.claim_id, judged, await episodes.show(platform, caller, episode_id))


async def _until_judged(platform: Platform, journal: Journal, call: int, seconds: float) -> None:
    def is_judged(state: EpisodeState) -> bool:
        """The last verdict is followed at once by the episode's end, which is worth waiting for."""
        return not state.is_open or not (state.unsettled_steps(call) or state.settled == state.layout.steps)

    give_up_at = time.monotonic() + seconds
    with platform.feed.watch(journal.id) as watch:
        while (left := give_up_at - time.monotonic()) > 0 and not is_judged(await journal.refresh()):
            if not await platform.wait_for_event(watch, journal.state.version, left):
                return


async def _runners_journal(platform: Platform, caller: Caller, episode_id: str) -> Journal:
    journal = await own_journal(platform, caller, episode_id)
    if not decider.takes_answers(journal.state):
        raise WrongState(
            "This is not an own-machine run, so it takes no answers.", code="NOT_AN_OWN_MACHINE_RUN"
        )
    return journal
