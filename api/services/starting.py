"""Creating an episode. Every way of starting one ends in `admit`."""

import asyncio

from msgspec.structs import replace

from runstone.api.platform import Platform
from runstone.api.services import episodes, harnesses, usage
from runstone.api.services.admission import admit
from runstone.api.services.reading import is_keeper, read_episode
from runstone.api.services.runtimes import require_environment
from runstone.api.services.subsets import places_asked
from runstone.api.views.episodes import Episode, NewEpisode, Rejudging, SkillText
from runstone.engine.accounts.caller import Caller
from runstone.engine.authoring.validation import validated
from runstone.engine.catalog.assignment import creation_of, load_tasks, tasks_of
from runstone.engine.catalog.challenges import PublishedVersion, Suite
from runstone.engine.catalog.skills import find_skill, is_skill_of, publish_skill
from runstone.engine.domain import events
from runstone.engine.domain.challenge import Judge
from runstone.engine.domain.environment import Environment
from runstone.engine.domain.episode import layout
from runstone.engine.domain.episode.summary import Summary
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.domain.subset import Places, tasks_at
from runstone.engine.errors import Forbidden, InvalidInput, WrongState
from runstone.engine.judging.step import Evaluator
from runstone.engine.log.appending import Blob, NewEvent
from runstone.engine.providers.settings import check_settings, provider_named, split_model

_RESTART = "A running server must be restarted to see a new provider."


async def start(
    platform: Platform, caller: Caller, asked: NewEpisode, token: str, environment: Environment | None = None
) -> Episode:
    return await create(platform, caller, f"ep_{token}", await planned(platform, caller, asked, environment))


async def planned(
    platform: Platform, caller: Caller, asked: NewEpisode, environment: Environment | None = None
) -> NewEvent:
    """The first event of the platform run that is asked for. A skill that comes as text is published."""
    challenge = await platform.challenges.find(asked.challenge, asked.challenge_version)
    provider_name, _ = split_model(asked.model)
    try:
        provider = provider_named(platform.settings.providers, provider_name)
    except InvalidInput as unknown:
        raise InvalidInput(f"{unknown.message} {_RESTART}") from None
    check_settings(provider.type, asked.settings or GenerationSettings())
    return await _planned_as(platform, caller, asked, challenge, "platform", environment)


async def start_on_own_machine(
    platform: Platform, caller: Caller, asked: NewEpisode, token: str, challenge: PublishedVersion
) -> Episode:
    first = await _planned_as(platform, caller, asked, challenge, "own_machine", None)
    return await create(platform, caller, f"ep_{token}", first)


async def _planned_as(
    platform: Platform,
    caller: Caller,
    asked: NewEpisode,
    challenge: PublishedVersion,
    runner: events.RunnerKind,
    environment: Environment | None,
) -> NewEvent:
    suite = await platform.challenges.suite(challenge.ref)
    places = await places_asked(platform, caller, asked, challenge.ref, suite, runner)
    task_sizes = await task_sizes_of(suite, runner, places)
    if (steps := layout.case_count(task_sizes) * asked.repeats) > layout.MAX_STEPS:
        raise InvalidInput(f"That makes {steps:,} steps, and an episode may have {layout.MAX_STEPS:,}.")
    harness = (
        await harnesses.to_run(platform, caller, asked, challenge, places) if runner == "platform" else None
    )
    environment = await require_environment(platform, challenge, environment)
    judge = suite.challenge.judge
    require_judge(platform, judge, suite, environment)
    spec = events.EpisodeSpec(
        owner=caller.user,
        challenge=challenge.ref,
        model=asked.model,
        runner=runner,
        environment=environment,
        judge=challenge.published.judge,
        scoring=challenge.published.scoring,
        repeats=asked.repeats,
        deadline_seconds=asked.deadline_seconds or platform.settings.episodes.deadline_seconds,
        settings=(asked.settings or GenerationSettings()).normalised(),
        subset=events.Subset(len(places.public), len(places.private)) if places else None,
        harness=harness,
    )
    cap = usage.cost_cap(platform.settings, asked.max_cost_usd, spec, judge.judge_model)
    skill = await _skill(platform, caller, asked.skill)
    if skill and challenge.has_private_cases_online(places):
        _require_trusted(skill, caller, challenge.published.owner)
    spec = replace(_judged_by(spec, judge, challenge), max_cost_nanodollars=cap, skill=skill)
    public, private = places or ((), ())
    return NewEvent(events.Created(spec, task_sizes, public), Blob.of(private) if private else None)


async def rejudge(
    platform: Platform, caller: Caller, episode_id: str, asked: Rejudging, token: str
) -> Episode:
    """The original's cases and answers, under another judge."""
    original, is_challenge_keeper = await read_episode(platform, caller, episode_id)
    if not (is_challenge_keeper or is_keeper(caller, original.spec.owner)):
        raise Forbidden("Only the episode's owner, the challenge's owner or an operator can rejudge it.")
    if (asked.judge or asked.judge_model) and not is_challenge_keeper:
        # A judge of one's own could be used to read private cases, one verdict at a time.
        raise Forbidden("Only the challenge's owner or an operator can choose the judge.")
    latest = await platform.challenges.find(original.spec.challenge.id)
    judge = asked.judge or (await platform.challenges.suite(latest.ref)).challenge.judge
    if asked.judge_model:
        if not judge.judge_model:
            raise InvalidInput("Only a rubric judge has a model.")
        judge = replace(judge, model=asked.judge_model)
    suite = await platform.challenges.suite(original.spec.challenge)
    try:
        judge = (await asyncio.to_thread(validated, replace(suite.challenge, judge=judge))).judge
    except InvalidInput:
        if is_challenge_keeper:
            raise
        # The faults quote cases, private ones too.
        message = "The latest version's judge does not fit this episode's cases. Start a new episode."
        raise WrongState(message, code="JUDGE_UNAVAILABLE") from None
    if original.is_open:
        raise WrongState("Let the episode end before rejudging it.")
    challenge = await platform.challenges.find(original.spec.challenge.id, original.spec.challenge.version)
    environment = await require_environment(platform, challenge, judge_type=judge.type_name())
    require_judge(platform, judge, suite, environment)
    spec = replace(judged_again(platform, original, judge, challenge, environment), owner=caller.user)
    # This refuses a subset whose list of cases was erased.
    await load_tasks(platform.log, suite, original.id, original.spec)
    created = replace(await creation_of(platform.log, original.id), spec=spec)
    return await create(platform, caller, f"ep_{token}", NewEvent(created, Blob.of(judge)))


def judged_again(
    platform: Platform, original: Summary, judge: Judge, challenge: PublishedVersion, environment: Environment
) -> events.EpisodeSpec:
    """That of an episode which copies the original's answers."""
    subset = original.spec.subset
    return replace(
        _judged_by(original.spec, judge, challenge),
        environment=environment,
        deadline_seconds=platform.settings.episodes.deadline_seconds,
        rejudges=original.id,
        regrade=None,
        subset=subset and replace(subset, listed_in=subset.listed_in or original.id),
        max_cost_nanodollars=None,
    )


def _judged_by(spec: events.EpisodeSpec, judge: Judge, challenge: PublishedVersion) -> events.EpisodeSpec:
    return replace(
        spec,
        challenge=challenge.ref,
        scoring=challenge.published.scoring,
        judge=judge.type_name(),
        in_process=judge.checks_in_process,
        model_only=judge.runs_code and not challenge.sandboxed,
    )


async def create(platform: Platform, caller: Caller, episode_id: str, first: NewEvent) -> Episode:
    await admit(platform, caller.user, {episode_id: first})
    return await episodes.show(platform, caller, episode_id)


async def task_sizes_of(
    suite: Suite, runner: events.RunnerKind, places: Places | None = None
) -> layout.TaskSizes:
    def sizes() -> layout.TaskSizes:
        tasks = tasks_at(suite.challenge, suite.ordinals, places) if places else tasks_of(suite, runner)
        return layout.compress(map(len, tasks))

    return await asyncio.to_thread(sizes)


def require_judge(platform: Platform, judge: Judge, suite: Suite, environment: Environment) -> None:
    if judge.judge_model and split_model(judge.judge_model)[0] not in platform.settings.providers:
        message = f"The judge's model, {judge.judge_model}, has no provider here. An operator can add it."
        raise WrongState(f"{message} {_RESTART}", code="JUDGE_UNAVAILABLE")
    if not Evaluator(replace(suite.challenge, judge=judge), environment.evaluator).can_judge(
        suite.challenge.cases
    ):
        message = (
            "The challenge uses something newer than its bound environment's evaluator. Bind a new version."
        )
        raise WrongState(message, code="ENVIRONMENT_UNAVAILABLE")


async def _skill(platform: Platform, caller: Caller, skill: str | SkillText | None) -> events.SkillRef | None:
    if isinstance(skill, str) and any(character.isspace() for character in skill):
        # No name holds a space, so this can only be the instructions themselves.
        skill = SkillText("unnamed", skill)
    if isinstance(skill, SkillText):
        return await publish_skill(platform.log, caller.user, skill.name, skill.instructions)
    return await find_skill(platform.log, skill, caller.user) if skill else None


def _require_trusted(skill: events.SkillRef, caller: Caller, keeper: str) -> None:
    if not (is_skill_of(skill, keeper) or (is_keeper(caller, keeper) and is_skill_of(skill, caller.user))):
        raise Forbidden(
            "This challenge gives its trials a network, over which a skill could send its private cases. "
            "Run it with no skill, or with one of the challenge's owner's.",
            code="SKILL_NETWORK_NOT_ALLOWED",
        )
