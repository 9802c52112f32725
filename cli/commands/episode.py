"""Starting, following and stopping episodes."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from runstone.api.views.common import Page
from runstone.api.views.episodes import Episode
from runstone.cli.client import Client
from runstone.cli.connection import BorrowedClient, connect
from runstone.cli.episodes import print_events, print_steps, print_summary, report, watch
from runstone.cli.harness_option import harness_from
from runstone.cli.judge_file import judge_in
from runstone.cli.options import EVERY_CASE, NO_SETTINGS, GenerationOptions, Selection, cap_from, skill_from
from runstone.cli.output import AsJson, note, print_json, print_table, say
from runstone.cli.steps import print_step
from runstone.cli.trials import print_unfinished, show_trial
from runstone.cli.wording import model_with, score_text
from runstone.engine.domain.episode.lifecycle import EpisodeStatus
from runstone.engine.domain.episode.provenance import ProvenanceLevel
from runstone.engine.errors import Forbidden, InvalidInput

STEPS_SHOWN = 50


def start(
    slug: str,
    /,
    *,
    model: str,
    skill: str | None = None,
    harness: str | None = None,
    repeats: int = 1,
    deadline: int | None = None,
    max_cost: float | None = None,
    no_wait: bool = False,
    selection: Selection = EVERY_CASE,
    generation: GenerationOptions = NO_SETTINGS,
    as_json: AsJson = False,
) -> int:
    """Run a model on a challenge.

    Parameters
    ----------
    model
        PROVIDER:NAME, such as ollama:llama3.2.
    skill
        A file of instructions to send as the system prompt, or NAME@VERSION of a published one.
    harness
        An agent of your own to do the work: a folder with a harness.toml, or a published NAME[@VERSION].
    repeats
        How many times to run each case.
    deadline
        Seconds after which the episode fails. By default, the server's setting.
    max_cost
        US dollars after which the episode stops. It can be resumed. The model needs a price.
    no_wait
        Return as soon as it is queued.
    """
    text, settings, subset = skill_from(skill), generation.settings(), selection.fields()
    cap = cap_from(max_cost)
    with connect(worker=True, idle=no_wait) as client:
        episode = client.episodes.start(
            slug,
            model,
            skill=text,
            harness=None if harness is None else harness_from(client, harness),
            settings=settings,
            repeats=repeats,
            deadline_seconds=deadline,
            max_cost_usd=cap,
            **subset,
        )
        return _follow(client, episode, no_wait=no_wait, as_json=as_json)


def resume(
    episode_id: str, /, *, max_cost: float | None = None, no_wait: bool = False, as_json: AsJson = False
) -> int:
    """Run a failed episode's unscored steps. No recorded answer is asked for again.

    Parameters
    ----------
    max_cost
        A new cap in US dollars, on all that the episode costs. With none, one that stopped at its cap is
        allowed as much again as it began with.
    """
    with connect(worker=True, idle=no_wait) as client:
        episode = client.episodes.resume(episode_id, max_cost_usd=cap_from(max_cost))
        if episode.provenance_level == "self_reported" and episode.rejudges is None:
            note(f"Its answers come from your machine: runstone challenge run {episode.challenge.slug} ...")
            no_wait = True
        return _follow(client, episode, no_wait=no_wait, as_json=as_json)


def rejudge(
    episode_id: str,
    /,
    *,
    judge: Path | None = None,
    judge_model: str | None = None,
    no_wait: bool = False,
    as_json: AsJson = False,
) -> int:
    """Judge an episode's answers again, as a new episode. The model is not called.

    Parameters
    ----------
    judge
        A challenge folder, or a TOML file with a judge table. By default, the latest version's judge.
    judge_model
        Another model for a rubric judge.
    """
    chosen = judge_in(judge) if judge else None
    with connect(worker=True, idle=no_wait) as client:
        episode = client.episodes.rejudge(episode_id, judge=chosen, judge_model=judge_model)
        return _follow(client, episode, no_wait=no_wait, as_json=as_json)


def list_(
    *,
    challenge: str | None = None,
    model: str | None = None,
    owner: str | None = None,
    status: EpisodeStatus | None = None,
    provenance: ProvenanceLevel | None = None,
    limit: int = 50,
    as_json: AsJson = False,
) -> None:
    """List episodes, newest first."""
    filters = {
        "challenge": challenge,
        "model": model,
        "owner": owner,
        "status": status,
        "provenance_level": provenance,
    }
    if limit < 1:
        raise InvalidInput("--limit must be at least 1.")
    with connect() as client:
        pages = list(client.http.pages("/api/episodes", Episode, filters, limit))
        if challenge and not any(each.items for each in pages):
            # Refuses a name that no challenge has, if this key may know.
            with suppress(Forbidden):
                client.challenges.get(challenge)
    page = Page([episode for each in pages for episode in each.items], pages[-1].next_cursor)
    if as_json:
        print_json(page)
    elif not page.items and any(filters.values()):
        say("No episodes match.")
    elif not page.items:
        say("No episodes. Start one with: runstone episode start SLUG --model PROVIDER:NAME")
    else:
        rows = [
            (
                each.id,
                each.challenge.slug,
                model_with(each.model, each.harness, each.skill),
                each.shown_status,
                score_text(each.score),
                f"{each.counts.passed:,}/{each.counts.total:,}",
                each.provenance_level + (", subset" if each.evaluation_scope == "subset" else ""),
            )
            for each in page.items
        ]
        print_table(["Episode", "Challenge", "Model", "Status", "Score", "Passed", "Provenance"], rows)
        if page.next_cursor:
            note(f"These are the newest {limit:,}. --limit shows more.")


def show(
    episode_id: str,
    /,
    *,
    steps: bool = False,
    unscored: bool = False,
    search: str | None = None,
    events: bool = False,
    step: int | None = None,
    turn: int | None = None,
    follow: bool = False,
    as_json: AsJson = False,
) -> None:
    """Show one episode and its first steps.

    Parameters
    ----------
    steps
        Show every step. With --json, adds them as "steps".
    unscored
        Show the steps that have no score, as --steps does.
    search
        Show the steps whose case has this in its id, tags or text, as --steps does.
    events
        Show every event. With --json, adds them as "history".
    step
        Show this step instead: its prompt, reply and verdict, or its trial's turns, files and tests.
    turn
        With --step, show this turn alone.
    follow
        With --step, print turns as they come, until the trial is graded or pauses.
    """
    if step is None and (follow or turn is not None):
        raise InvalidInput("--turn and --follow need --step, to say which trial.")
    with connect() as client:
        episode, steps = client.episodes.get(episode_id), steps or unscored or bool(search)
        if step is not None:
            if episode.has_trials:
                show_trial(client, episode_id, step, turn=turn, follow=follow, as_json=as_json)
            elif follow or turn is not None:
                raise InvalidInput("--turn and --follow are for an agent's trials. This episode has none.")
            else:
                (print_json if as_json else print_step)(client.episodes.step(episode_id, step))
            return
        chosen = partial(client.episodes.steps, episode_id, unscored=unscored or None, search=search)
        if as_json:
            added = {"steps": list(chosen())} if steps else {}
            history = {"history": list(client.episodes.events(episode_id))} if events else {}
            print_json({**msgspec.structs.asdict(episode), **added, **history})
            return
        print_summary(episode)
        say()
        if events:
            print_events(client.episodes.events(episode_id))
        if steps or not events:
            print_steps(chosen(limit=None if steps else STEPS_SHOWN))
            if not steps and episode.settled > STEPS_SHOWN:
                note(f"These are the first {STEPS_SHOWN} steps. --steps shows them all.")
        if episode.has_trials:
            print_unfinished(client.episodes.unfinished_trials(episode_id))
            note(f"For a step's transcript: runstone episode show {episode_id} --step NUMBER")


def cancel(episode_id: str, /, *, force: bool = False, as_json: AsJson = False) -> None:
    """Stop an episode for good.

    Parameters
    ----------
    force
        Destroy an execution in flight at once, and judge no more. Answers left unjudged count 0 on the board.
    """
    with connect() as client:
        status = client.episodes.cancel(episode_id, force=force)
    print_json(status) if as_json else say(f"Cancelled {episode_id}.")


def disqualify(episode_id: str, /, *, reason: str, as_json: AsJson = False) -> None:
    """Take an episode off its board. The episode and the reason stay visible."""
    with connect() as client:
        report(client.episodes.disqualify(episode_id, reason), as_json=as_json)


def _follow(client: Client, episode: Episode, *, no_wait: bool, as_json: bool) -> int:
    if not no_wait:
        episode = watch(client, episode)
    elif isinstance(client, BorrowedClient):
        note("No server is running on this home, so the episode waits for `runstone serve`.")
    return report(episode, as_json=as_json)
