"""A challenge's leaderboards."""

from typing import Annotated

from litestar import Response, Router, get
from litestar.di import NamedDependency, Provide
from litestar.params import FromPath, FromQuery, QueryParameter

from runstone.api.downloads import saved_as
from runstone.api.paging import DEFAULT_LIMIT
from runstone.api.request import ApiRequest, Cursor, Limit
from runstone.api.services import leaderboards
from runstone.api.services.board_tags import board_by_tag
from runstone.api.services.leaderboard_csv import as_csv
from runstone.api.views.common import Page
from runstone.api.views.episodes import Episode
from runstone.api.views.leaderboards import BoardChoice, BoardKind, Leaderboard, RankChange
from runstone.api.views.tags import BoardByTag

Choice = NamedDependency[BoardChoice]
AsOf = Annotated[str | None, QueryParameter(description="A log position, or an ISO 8601 time.")]


async def board_choice(
    board: FromQuery[BoardKind] = "trusted",
    version: Annotated[int | None, QueryParameter(description="A version of the challenge.")] = None,
    environment: Annotated[
        str | None, QueryParameter(description="An environment version, or its start.")
    ] = None,
    as_of: AsOf = None,
) -> BoardChoice:
    return BoardChoice(board, version, environment, as_of)


@get("/leaderboard")
async def show_leaderboard(
    request: ApiRequest,
    id: FromPath[str],
    choice: Choice,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Leaderboard:
    """One board's rows, and a list of the challenge's boards."""
    return await leaderboards.show(request.platform, id, choice, limit=limit, cursor=cursor)


@get("/leaderboard.csv", media_type="text/csv")
async def export_leaderboard(request: ApiRequest, id: FromPath[str], choice: Choice) -> Response[str]:
    """A whole board, for a spreadsheet."""
    board = await leaderboards.show(request.platform, id, choice, limit=None)
    name = f"{board.challenge}-v{board.version}-{board.board}.csv"
    return Response(as_csv(board), media_type="text/csv", headers=saved_as(name))


@get("/leaderboard/tags")
async def show_board_by_tag(
    request: ApiRequest,
    id: FromPath[str],
    choice: Choice,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> BoardByTag:
    """One board's rows, each with its scores by tag."""
    return await board_by_tag(request.platform, request.caller, id, choice, limit=limit, cursor=cursor)


@get("/leaderboard/history")
async def list_rank_changes(
    request: ApiRequest,
    id: FromPath[str],
    choice: Choice,
    entry: Annotated[str | None, QueryParameter(description="The one entry to list among `others`.")] = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Page[RankChange]:
    """Each ending, resumption and disqualification on a board, newest first, with the ranks that it moved."""
    return await leaderboards.history(request.platform, id, choice, entry=entry, limit=limit, cursor=cursor)


@get("/leaderboard/entries/{entry:str}/episodes", scope="read:episodes")
async def list_entry_episodes(
    request: ApiRequest,
    id: FromPath[str],
    entry: FromPath[str],
    as_of: AsOf = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Page[Episode]:
    """Every attempt behind a row, newest first. With `as_of`, those begun by then, as they stood."""
    return await leaderboards.episodes(
        request.platform, request.caller, id, entry, as_of=as_of, limit=limit, cursor=cursor
    )


HANDLERS = [
    Router(
        "/api/challenges/{id:str}",
        route_handlers=[
            show_leaderboard,
            show_board_by_tag,
            export_leaderboard,
            list_rank_changes,
            list_entry_episodes,
        ],
        dependencies={"choice": Provide(board_choice)},
        tags=["Leaderboards"],
        opt={"scope": "read:challenges"},
    )
]
