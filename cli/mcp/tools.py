"""What an agent can do. Each docstring is the description that the agent reads."""

from typing import Annotated, Any

import msgspec
from pydantic import Field

from runstone.api.views.catalog import Submission
from runstone.api.views.challenges import ChallengeEntry, RunOptions
from runstone.api.views.common import Page, Status
from runstone.api.views.episodes import Episode, SkillText
from runstone.api.views.leaderboards import BoardKind, Leaderboard
from runstone.api.views.steps import SandboxRun, Step
from runstone.cli.client import Client
from runstone.cli.client.transport import segment
from runstone.cli.mcp.replies import text_page
from runstone.engine.domain.challenge import Case
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.errors import InvalidInput

MAX_WAIT_SECONDS = 45  # Some agents give up on a tool after 60.

# More would not fit in a reply.
MAX_TAG_GROUPS = 60

Slug = Annotated[str, Field(description="The challenge's slug or id.")]
RunId = Annotated[str, Field(description="The id that start_run gave.")]
ToolLimit = Annotated[int, Field(ge=1, le=100)]
ToolCursor = Annotated[str | None, Field(description="The last reply's next_cursor, for the next page.")]


class Tools:
    def __init__(self, client: Client) -> None:
        self._client = client

    def find_challenges(
        self, search: str | None = None, limit: ToolLimit = 20, cursor: ToolCursor = None
    ) -> Page[ChallengeEntry]:
        """List the published challenges, or those that match the search text."""
        query = {"search": search, "limit": limit, "cursor": cursor}
        return self._client.http.get("/api/challenges", Page[ChallengeEntry], query)

    def read_challenge(self, challenge: Slug, offset: Annotated[int, Field(ge=0)] = 0) -> str:
        """Read a challenge's instructions, rules and first examples, as Markdown."""
        return text_page(self._client.challenges.markdown(challenge), offset)

    def read_public_cases(
        self, challenge: Slug, limit: ToolLimit = 10, cursor: ToolCursor = None
    ) -> Page[Case]:
        """Read the public cases with their expected answers. A lower limit cuts less of long texts."""
        path = f"/api/challenges/{segment(challenge)}/gold-items"
        return self._client.http.get(path, Page[Case], {"limit": limit, "cursor": cursor})

    def read_run_options(self, challenge: Slug) -> RunOptions:
        """See which model providers are on offer, and whether the challenge's sandbox is available."""
        return self._client.challenges.run_options(challenge)

    def start_run(
        self,
        challenge: Slug,
        model: Annotated[str, Field(description="PROVIDER:NAME, such as ollama:llama3.2.")],
        skill: Annotated[str | None, Field(description="A published skill: NAME or NAME@VERSION.")] = None,
        instructions: Annotated[
            str | None, Field(description="A system prompt, to publish as the next version of `skill`.")
        ] = None,
        settings: Annotated[
            dict[str, Any] | None,
            Field(description=f"Any of: {', '.join(GenerationSettings.__struct_fields__)}."),
        ] = None,
        repeats: int = 1,
        harness: Annotated[
            str | None, Field(description="A published harness to do the work: NAME or NAME@VERSION.")
        ] = None,
    ) -> Episode:
        """Start a model on every case of a challenge, and return at once. Then call follow_run.

        This spends the provider's tokens, and the attempt is counted on the leaderboard for good.
        """
        if instructions is not None and not skill:
            raise InvalidInput("With `instructions`, give `skill` as the name to publish them under.")
        try:
            generation = msgspec.convert(settings or {}, GenerationSettings)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"A generation setting is wrong: {error}") from None
        chosen = SkillText(skill, instructions) if skill and instructions is not None else skill
        return self._client.episodes.start(
            challenge, model, skill=chosen, settings=generation, repeats=repeats, harness=harness
        )

    def follow_run(
        self, run_id: RunId, wait_seconds: Annotated[int, Field(ge=0, le=MAX_WAIT_SECONDS)] = 30
    ) -> Episode:
        """Wait for a run to end, and get its counts and score. Call again while it is queued or running."""
        episode = self._client.episodes.get(run_id, wait=wait_seconds)
        fits = sum(map(len, (episode.by_tag or {}).values())) <= MAX_TAG_GROUPS
        return episode if fits else msgspec.structs.replace(episode, by_tag=None)

    def read_run_steps(
        self,
        run_id: RunId,
        passed: Annotated[bool | None, Field(description="False lists only the wrong answers.")] = None,
        limit: ToolLimit = 10,
        cursor: ToolCursor = None,
    ) -> Page[Step]:
        """Read a run's answers and verdicts, case by case. A private case shows only its verdict."""
        query = {"passed": passed, "limit": limit, "cursor": cursor}
        page = self._client.http.get(f"/api/episodes/{segment(run_id)}/steps", Page[Step], query)
        return Page([_held_out(step) for step in page.items], page.next_cursor)

    def cancel_run(self, run_id: RunId) -> Status:
        """Stop a run for good. It still counts as an attempt."""
        return self._client.episodes.cancel(run_id)

    def read_leaderboard(
        self,
        challenge: Slug,
        board: BoardKind = "trusted",
        limit: ToolLimit = 20,
        cursor: ToolCursor = None,
    ) -> Leaderboard:
        """Read a challenge's ranking. On the trusted board, Runstone itself called the model."""
        path = f"/api/challenges/{segment(challenge)}/leaderboard"
        return self._client.http.get(path, Leaderboard, {"board": board, "limit": limit, "cursor": cursor})

    def submit_solution(
        self,
        challenge: Slug,
        url: Annotated[str, Field(description="Where the solution is, such as its repository.")],
        title: str,
        toolchain: Annotated[str | None, Field(description="What built it. This is only a label.")] = None,
    ) -> Submission:
        """Submit a link to a solution. The link is recorded, and is neither fetched nor scored."""
        return self._client.submissions.submit(url, title, toolchain=toolchain, challenge=challenge)


def _held_out(step: Step) -> Step:
    """The key may be an operator's, but an agent that has read a private case can tune a skill to it."""
    if step.visibility == "public":
        return step
    sandbox = SandboxRun(step.sandbox.status, None, None) if step.sandbox else None
    return Step(
        step.step,
        step.case_id,
        step.visibility,
        step.passed,
        step.score,
        step.verdict,
        sandbox,
        None,
        None,
        None,
        harness_failure=step.harness_failure,
    )
