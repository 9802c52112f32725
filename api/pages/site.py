"""A board as a static site: the pages that a stranger could read, and the export that checks them."""

import asyncio
import tarfile
import tempfile
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import IO

import msgspec
from msgspec.structs import replace

from runstone.api.pages.leaderboards import charted_changes
from runstone.api.pages.rendering import STATIC, as_html
from runstone.api.pages.site_runs import STRANGER, run_pages, runs_of
from runstone.api.platform import Platform
from runstone.api.services import audit, challenges, leaderboards
from runstone.api.services.board_tags import board_by_tag
from runstone.api.services.leaderboard_csv import as_csv
from runstone.api.views.leaderboards import BoardChoice
from runstone.engine.audit.records import Header
from runstone.engine.errors import InvalidInput, WrongState

CHUNK_BYTES = 2**20
ENTRIES_BY_TAG = 20

File = tuple[str, bytes]


async def site_archive(platform: Platform, id_or_slug: str, choice: BoardChoice) -> AsyncIterator[bytes]:
    """A tar file whose last member is index.html. Whatever can be refused is, before the first byte.

    It takes no caller, so that it cannot depend on who asked.
    """
    if choice.as_of:
        raise InvalidInput("A site shows the board that its export recomputes, which is the present one.")
    board = await leaderboards.show(platform, id_or_slug, choice, limit=1)
    if board.shown is None:
        message = f"Nothing has run on this board of {board.challenge}, so there is nothing to publish."
        raise WrongState(message, code="BOARD_IS_EMPTY")
    challenge = await challenges.show(platform, id_or_slug, board.version)
    key = (await audit.key(platform)).key
    export = await audit.export(platform, STRANGER, episode=None, challenge=challenge.id)
    choice = replace(choice, version=board.version, environment=board.shown.environment_version)

    async def chunks() -> AsyncIterator[bytes]:
        # A member's size comes before it.
        with tempfile.TemporaryFile() as spool:
            async for chunk in export:
                spool.write(chunk)
            size = spool.tell()
            spool.seek(0)
            as_of = msgspec.json.decode(spool.readline(), type=Header).results_size - 1
            async for chunk in _member_from("export.jsonl", spool, size):
                yield chunk
        shared = {"challenge": challenge, "key": key, "export_bytes": size}
        async for name, content in _files(platform, challenge.id, replace(choice, as_of=str(as_of)), shared):
            yield _heading(name, len(content)) + content + _padding(len(content))
        yield bytes(2 * tarfile.BLOCKSIZE)

    return chunks()


async def _files(
    platform: Platform, challenge_id: str, choice: BoardChoice, shared: dict[str, object]
) -> AsyncIterator[File]:
    """Files are named by ids that Runstone made, and never by anything that a user chose."""
    board = await leaderboards.show(platform, challenge_id, choice, limit=None)

    async def page(name: str, template: str, **values: object) -> File:
        root = "../" * name.count("/")
        addresses: dict[str, Callable[[str], str]] = {
            "entry_address": partial("{}entries/{}.html".format, root),
            "run_address": partial("{}runs/{}.html".format, root),
        }
        common = {"board": board, "root": root, "query": {}, "failure": None}
        return name, await asyncio.to_thread(
            as_html, f"site/{template}", shared | common | addresses | values
        )

    for row in (*board.items, *board.unranked):
        episodes = await runs_of(platform, challenge_id, row.entry, choice.as_of)
        yield await page(f"entries/{row.entry}.html", "entry", row=row, episodes=episodes)
        for episode in episodes:
            async for number, values in run_pages(platform, episode.id):
                name = f"runs/{episode.id}{f'-{number}' if number > 1 else ''}.html"
                yield await page(name, "run", row=row, number=number, **values)
    for asset in ("pages.css", "trials.css", "icon.svg"):
        yield asset, (STATIC / asset).read_bytes()
    yield "key.txt", f"{shared['key']}\n".encode()
    yield "board.csv", as_csv(board).encode()
    changes, chart = await charted_changes(platform, board, choice)
    by_tag = await board_by_tag(platform, None, challenge_id, choice, limit=ENTRIES_BY_TAG)
    ranked = [entry for entry in by_tag.items if entry.rank]
    yield await page("index.html", "index", changes=changes, chart=chart, entries=ranked)


async def _member_from(name: str, file: IO[bytes], size: int) -> AsyncIterator[bytes]:
    yield _heading(name, size)
    file.seek(0)
    while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
        yield chunk
    yield _padding(size)


def _heading(name: str, size: int) -> bytes:
    member = tarfile.TarInfo(name)
    member.size = size
    return member.tobuf()


def _padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)
