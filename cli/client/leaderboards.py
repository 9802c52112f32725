"""Reading and regrading a challenge's boards."""

from collections.abc import Iterator

from msgspec.structs import asdict, replace

from runstone.api.views.common import Page
from runstone.api.views.leaderboards import BoardChoice, Leaderboard, RankChange
from runstone.api.views.regrading import NewRegrade, Regrading
from runstone.api.views.tags import BoardByTag
from runstone.cli.client.transport import PAGE_ITEMS, Topic, segment

DEFAULT_BOARD = BoardChoice()


def _path(challenge: str, rest: str = "") -> str:
    return f"/api/challenges/{segment(challenge)}/leaderboard{rest}"


class Leaderboards(Topic):
    def get(
        self, challenge: str, choice: BoardChoice = DEFAULT_BOARD, *, limit: int | None = None
    ) -> Leaderboard:
        """The whole board, or with `limit` its first page."""
        query = asdict(choice) | {"limit": PAGE_ITEMS if limit is None else limit}
        board = self._http.get(_path(challenge), Leaderboard, query)
        while limit is None and board.next_cursor:
            page = self._http.get(_path(challenge), Leaderboard, query | {"cursor": board.next_cursor})
            board = replace(page, items=board.items + page.items, unranked=board.unranked + page.unranked)
        return board

    def by_tag(
        self, challenge: str, choice: BoardChoice = DEFAULT_BOARD, *, limit: int | None = None
    ) -> BoardByTag:
        """Every row's scores by tag, or with `limit` those of the first page."""
        path, query = _path(challenge, "/tags"), asdict(choice) | {"limit": limit}
        board = self._http.get(path, BoardByTag, query)
        while limit is None and board.next_cursor:
            page = self._http.get(path, BoardByTag, query | {"cursor": board.next_cursor})
            board = replace(page, items=board.items + page.items)
        return board

    def csv(self, challenge: str, choice: BoardChoice = DEFAULT_BOARD) -> str:
        return self._http.send("GET", _path(challenge, ".csv"), asdict(choice)).data.decode()

    def site(self, challenge: str, choice: BoardChoice = DEFAULT_BOARD) -> Iterator[bytes]:
        """The present board as a static site: a tar file, which is whole if it ends in index.html."""
        return self._http.download(_path(challenge, "/site"), asdict(choice))

    def regrade(self, challenge: str, *, confirm_judge_calls: bool = False) -> Regrading:
        """Starts to bring the earlier boards' runs onto the current one, or goes on with that."""
        return self._http.post(_path(challenge, "/regrade"), Regrading, NewRegrade(confirm_judge_calls))

    def regrading(self, challenge: str, *, limit: int | None = None) -> Regrading:
        """How far it has come, with every run, or with `limit` the first page of them."""
        path, query = _path(challenge, "/regrade"), {"limit": PAGE_ITEMS if limit is None else limit}
        found = self._http.get(path, Regrading, query)
        while limit is None and found.next_cursor:
            page = self._http.get(path, Regrading, query | {"cursor": found.next_cursor})
            found = replace(page, items=found.items + page.items)
        return found

    def history(
        self, challenge: str, choice: BoardChoice = DEFAULT_BOARD, *, limit: int = PAGE_ITEMS
    ) -> Page[RankChange]:
        """The latest changes, newest first."""
        return self._http.get(
            _path(challenge, "/history"), Page[RankChange], asdict(choice) | {"limit": limit}
        )
