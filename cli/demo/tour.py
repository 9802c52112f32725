"""The main job, shown step by step through the public API."""

from collections.abc import Sequence

from msgspec import Struct

from runstone.api.views.episodes import Episode
from runstone.api.views.leaderboards import BoardChoice, Leaderboard
from runstone.cli.boards import print_board
from runstone.cli.client import Client
from runstone.cli.episodes import print_events, print_steps, tally, watch
from runstone.cli.output import say
from runstone.cli.trials import show_trial
from runstone.cli.wording import score_text
from runstone.engine.domain.challenge import Challenge
from runstone.engine.errors import Unavailable
from runstone.engine.wording import counted


class Tour(Struct, frozen=True):
    episodes: list[Episode]
    leaderboards: list[Leaderboard]
    rebuilt_the_same: bool


def tour(client: Client, challenges: Sequence[Challenge], models: Sequence[str]) -> Tour:
    say("\n1. Publish the example challenges")
    for challenge in challenges:
        published = client.challenges.publish(challenge)
        say(f"   {published.slug}: {counted(published.cases, 'case')}, {published.execution_mode}")

    say("\n2. Run each model on them")
    episodes = []
    challenges = [challenge for challenge in challenges if _can_run(client, challenge)]
    for challenge in challenges:
        for model in models:
            episode = watch(client, client.episodes.start(challenge.slug, model))
            score = score_text(episode.score) or episode.status
            say(f"   {challenge.slug:<13} {model:<17} {score:>6}  {episode.stop_message or tally(episode)}")
            episodes.append(episode)

    shown = episodes[-1]
    say(f"\n3. The steps of {shown.model} on {shown.challenge.slug}, and the events behind them\n")
    print_steps(client.episodes.steps(shown.id))
    say()
    print_events(client.episodes.events(shown.id))

    if worked := next((each for each in episodes if each.has_trials and each.score is not None), None):
        say(f"\n   An agent's step is a trial. This is one of {worked.model} on {worked.challenge.slug}:\n")
        show_trial(client, worked.id, 0, turn=None, follow=False, as_json=False)

    say("\n4. The leaderboards")
    boards = [client.leaderboards.get(challenge.slug) for challenge in challenges]
    for board in boards:
        say()
        print_board(board)

    say("\n5. Rebuild every projection from the events")
    *_, job = client.projections.follow(client.projections.rebuild())
    if job.state != "succeeded":
        raise Unavailable(f"The rebuild did not succeed: {job.error}")
    same = all(
        client.leaderboards.get(board.challenge, BoardChoice(as_of=str(board.as_of))).items == board.items
        for board in boards
    ) and all(client.episodes.get(episode.id) == episode for episode in episodes)
    say(f"   The rebuilt run history and leaderboards are {'the same' if same else 'DIFFERENT'}.")
    return Tour(episodes, boards, same)


def _can_run(client: Client, challenge: Challenge) -> bool:
    """Workspaces need Docker, where the other examples can do with bubblewrap."""
    runtime = (
        client.challenges.run_options(challenge.slug).runtime if challenge.blueprint.has_workspace else None
    )
    if runtime and not runtime.available:
        say(f"   {challenge.slug:<13} is left out. {runtime.message}")
    return runtime is None or runtime.available
