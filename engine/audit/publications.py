"""Compares what a deployment published with what its events give."""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct

from runstone.engine.audit.boards import Boards
from runstone.engine.audit.episode import EpisodeReplay
from runstone.engine.audit.findings import Findings
from runstone.engine.audit.records import Published, PublishedBoard, PublishedEpisode
from runstone.engine.audit.shelf import Shelf
from runstone.engine.domain.ranking.rows import Row

# Intervals rest on the C library's logarithms, whose last digits differ between machines.
INTERVAL_TOLERANCE = 1e-6
# Named one by one, so that a field which a later release adds is never expected of an earlier export.
_EPISODE_FIELDS = (
    *("id", "version", "owner", "challenge", "model", "status", "disqualified"),
    *("provenance_level", "evaluation_scope", "environment_version"),
)
_BOARD_FIELDS = (
    *("id", "challenge", "environment_version", "provenance_level", "evaluation_scope"),
    *("judge", "scoring", "task_sizes"),
)


class Publications:
    """With `episode`, they are that episode and its challenge's boards alone."""

    def __init__(self, published: Iterable[Published], findings: Findings, episode: str | None) -> None:
        self._findings = findings
        self._episodes: Shelf[str, PublishedEpisode] = Shelf()
        self._boards: dict[str, PublishedBoard] = {}
        # The versions at which episodes were published, of those that went on afterwards.
        self._compared: Shelf[str, int] = Shelf()
        for each in published:
            name = each.id if isinstance(each, PublishedEpisode) else each.board.id
            if name in self._boards or self._episodes.peek(name):
                findings.mismatch(name, None, "It is published twice.")
            if isinstance(each, PublishedBoard):
                self._boards[name] = each
            elif episode in (None, name):
                self._episodes[name] = each
        if episode:
            challenge = self.challenge_of(episode)
            self._boards = {
                k: each for k, each in self._boards.items() if each.board.challenge.id == challenge
            }

    def challenge_of(self, episode: str) -> str | None:
        published = self._episodes.peek(episode)
        return published.challenge if published else None

    def compare_episode(self, replay: EpisodeReplay, position: int, *, is_due: bool, is_last: bool) -> None:
        """Call it after each event. `is_due` says that the published results claim to take this one in."""
        episode, version = replay.summary.id, replay.summary.version
        published = self._episodes.get(episode)
        if published and published.version == version:
            self._episodes.discard(episode)
            if not is_last:
                self._compared[episode] = version
            self._findings.counts["published_episodes"] += 1
            fields = _EPISODE_FIELDS if replay.score_is_sealed else (*_EPISODE_FIELDS, "score", "passed")
            if differences := _differences(published, replay.as_published(), fields):
                self._findings.mismatch(episode, position, f"Run history differs: {differences}.")
        elif not published and is_due and (self._compared.peek(episode) or 0) == version - 1:
            what = "leaves this episode out" if version == 1 else "stops short of this event"
            self._findings.mismatch(episode, position, f"Run history {what}.")

    def finish(self, recomputed: Boards) -> list[PublishedBoard]:
        """Returns the boards as recomputed."""
        for episode in self._episodes.values():
            message = (
                f"Run history shows it at version {episode.version}, an event that the log does not have."
            )
            self._findings.mismatch(episode.id, None, message)
        for invented in self._boards.keys() - recomputed.by_id.keys():
            self._findings.mismatch(invented, None, "This board is published, and no episode is on it.")
        boards = []
        for board in recomputed.by_id.values():
            published = self._boards.get(board.id)
            boards.append(PublishedBoard(board, recomputed.rows(board, published.rows if published else ())))
            for problem in self._board_problems(boards[-1], recomputed.row_fields):
                challenge = f"{board.challenge.slug} version {board.challenge.version}"
                self._findings.mismatch(
                    board.id, None, f"The {board.provenance_level} board of {challenge} {problem}."
                )
        return boards

    def _board_problems(self, recomputed: PublishedBoard, row_fields: Sequence[str]) -> Iterable[str]:
        if (published := self._boards.get(recomputed.board.id)) is None:
            yield "is not published"
            return
        self._findings.counts["published_rows"] += len(published.rows)
        if differences := _differences(published.board, recomputed.board, _BOARD_FIELDS):
            yield f"is mislabelled: {differences}"
        shown = {row.entry: row for row in published.rows}
        rows_agree = True
        for row in recomputed.rows:
            if (found := shown.pop(row.entry, None)) is None:
                rows_agree = False
                yield f"leaves out {_named(row)}"
            elif differences := _differences(found, row, row_fields):
                rows_agree = False
                yield f"differs for {_named(row)}: {differences}"
        for row in shown.values():
            rows_agree = False
            yield f"has a row for {_named(row)} that no episode bears out"
        if rows_agree and [row.entry for row in published.rows] != [row.entry for row in recomputed.rows]:
            yield "has its rows out of order, or one of them twice"


def _named(row: Row) -> str:
    return f"{row.model} by {row.owner}"


def _differences(published: Struct, recomputed: Struct, fields: Sequence[str]) -> str:
    pairs = ((name, getattr(published, name), getattr(recomputed, name)) for name in fields)
    return "; ".join(
        f"{name} is published as {shown} and recomputed as {found}"
        for name, shown, found in pairs
        if shown != found and not (name == "interval" and shown and found and _are_close(shown, found))
    )


def _are_close(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return math.dist(one, other) <= INTERVAL_TOLERANCE
