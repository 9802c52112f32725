"""How to run a challenge: as options for a form, as commands, and as a statement to read."""

import re
import shlex

from runstone.api.platform import Platform
from runstone.api.services import challenges
from runstone.api.services.runtimes import placement
from runstone.api.views.challenges import Recipe, RunOptions, Way
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.challenges import PublishedVersion
from runstone.engine.domain.availability import sandbox_label
from runstone.engine.domain.case import Case, lettered

EXAMPLES_SHOWN = 3


async def run_options(platform: Platform, id_or_slug: str) -> RunOptions:
    return await _options(platform, await platform.challenges.find(id_or_slug))


async def _options(platform: Platform, challenge: PublishedVersion) -> RunOptions:
    runtime, environment = await placement(platform, challenge)
    return RunOptions(
        execution_mode=challenge.published.blueprint.execution_mode,
        label=sandbox_label(challenge.published.blueprint.sandbox_type),
        runtime=runtime,
        environment_version=environment.digest if environment else None,
        providers=sorted(platform.settings.providers),
        allow_local_execution=challenge.published.allow_local_execution,
        workers=len(await platform.workers()),
    )


def connecting(site_url: str) -> list[str]:
    """What points a shell on any machine at this server. A key that is already set is kept."""
    return [
        f"export RUNSTONE_URL={shlex.quote(site_url)}",
        'export RUNSTONE_API_KEY="${RUNSTONE_API_KEY:-YOUR_KEY}"',
    ]


async def recipe(platform: Platform, id_or_slug: str, site_url: str) -> Recipe:
    challenge = await platform.challenges.find(id_or_slug)
    facts, options = challenge.published, await _options(platform, challenge)
    blocked = None
    if options.environment_version is None:
        blocked = options.runtime.message if options.runtime else "This release lacks its bound evaluator."
    own_machine_blocked = blocked
    if facts.blueprint.has_workspace:
        own_machine_blocked = "A workspace challenge runs only on the platform."
    elif not facts.allow_local_execution:
        own_machine_blocked = "The challenge's owner has not allowed local execution."
    elif not platform.settings.features.run_protocol:
        own_machine_blocked = "An operator has switched own-machine runs off."
    elif not facts.public_cases:
        own_machine_blocked = "The challenge has no public cases."
    ways = [
        _way(
            "platform",
            "Runstone calls the model on every case. The score goes on the trusted leaderboard.",
            blocked,
            *connecting(site_url),
            f"runstone episode start {facts.slug} --model PROVIDER:MODEL",
        ),
        _way(
            "own_machine",
            "Your machine calls the model on the public cases, and sends its answers here to be judged.",
            own_machine_blocked,
            *connecting(site_url),
            f"runstone challenge run {facts.slug} --model ollama:TAG",
        ),
        _way(
            "local_records",
            "Your harness and your check run in a folder of yours. Nothing is sent.",
            None,
            *connecting(site_url),
            f"runstone start {facts.slug}",
            "runstone run --command YOUR_HARNESS",
            "runstone evaluate --command YOUR_CHECK",
        ),
    ]
    return Recipe(facts.slug, facts.version, options.execution_mode, options.runtime, ways)


async def markdown(platform: Platform, caller: Caller, id_or_slug: str, version: int | None = None) -> str:
    found = await challenges.show(platform, id_or_slug, version)
    examples = await challenges.cases(platform, caller, found.id, version=found.version, limit=EXAMPLES_SHOWN)
    facts = [
        f"- Challenge: `{found.slug}`, version {found.version}",
        f"- Cases: {found.cases:,}, {found.public_cases:,} of them public",
        f"- Runs as: {sandbox_label(found.blueprint.sandbox_type)}",
        f"- Judge: `{found.judge_type}`" + (", checked in-process" if found.checked_in_process else ""),
        f"- Score: the mean over {found.scoring}s"
        + (", each all or nothing" if found.scoring == "task" else ""),
    ]
    if found.execution_mode == "sandbox":
        libraries = ", ".join(("the standard library", *found.blueprint.packages))
        facts.append(f"- Limits: {found.blueprint.timeout_seconds} s a case, {libraries}, no network")
    blocks = [f"# {found.title}", found.instructions.strip(), "## Rules", "\n".join(facts)]
    blocks += found.judge.markdown()
    for number, case in enumerate(examples.items, 1):
        blocks.append(f"## Example {number}")
        fields = {
            "Prompt": as_asked(case),
            "Input": case.input,
            "Expected": case.expected,
            "Check": case.check,
        }
        blocks += [f"{name}:\n\n{_fenced(text)}" for name, text in fields.items() if text]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_asked(case: Case) -> str:
    """A case's chat, its question and its choices."""
    chat = (f"[{message.role}] {message.content}" for message in case.messages)
    return "\n\n".join(filter(None, (*chat, case.prompt, lettered(case.choices))))


def _way(name: str, description: str, blocked: str | None, *commands: str) -> Way:
    return Way(name, description, blocked is None, blocked, list(commands))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    return "\n".join([fence, text.removesuffix("\n"), fence])
