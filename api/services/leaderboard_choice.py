"""Which board a request means, and as of when."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from runstone.api.platform import Platform
from runstone.api.views.common import as_time
from runstone.api.views.leaderboards import BoardChoice, BoardKind
from runstone.engine.domain.events import wire
from runstone.engine.domain.events.catalog import ChallengePublished
from runstone.engine.domain.ranking.entries import Board
from runstone.engine.errors import InvalidInput, NotFound
from runstone.projections.leaderboard.boards import Revision, position_at, revisions


class Chosen(NamedTuple):
    """`revision` is None where nothing had run there by `as_of`."""

    slug: str
    version: int
    as_of: int
    revision: Revision | None
    all_revisions: list[Revision]


def kind_of(board: Board) -> BoardKind:
    return "trusted" if board.provenance_level == "platform_verified" else "self_reported"


async def choose(platform: Platform, id_or_slug: str, choice: BoardChoice) -> Chosen:
    """By default, of the version that was then the latest, the board on which a run had last been started."""
    challenge = await platform.challenges.find(id_or_slug, choice.version)
    as_of, version = await platform.log.size() - 1, challenge.published.version
    if choice.as_of:
        as_of = min(as_of, await position_of(platform, choice.as_of))
        published = await platform.log.read_stream(challenge.id, types=wire.wire_types(ChallengePublished))
        version = choice.version or sum(row.position <= as_of for row in published) or 1
    await platform.projector.caught_up("leaderboard")
    found = await revisions(platform.pool, challenge.id, as_of)

    candidates = [each for each in found if kind_of(each.board) == choice.board]
    if choice.environment:
        environment = await _environment(platform, challenge.id, choice.environment)
        candidates = [each for each in candidates if each.board.environment_version == environment]
        if candidates and choice.version is None:
            version = candidates[0].board.challenge.version
    revision = next((each for each in candidates if each.board.challenge.version == version), None)
    return Chosen(challenge.published.slug, version, as_of, revision, found)


def parse_time(text: str) -> int:
    """Microseconds. A time with no zone is UTC."""
    spelling = re.sub(r" ?(UTC|GMT)$", "", text.strip().upper().replace("/", "-"))
    # An offset may follow a space, and a + that was not escaped in a URL arrives as one.
    spelling = re.sub(r"(?<=\d\d:\d\d)([:.,\d]*) +\+?(?=\d\d(:?\d\d)?$)", r"\1+", spelling)
    try:
        time = datetime.fromisoformat(spelling)
    except ValueError:
        message = f"as_of must be a log position, or a time such as 2026-05-31T14:00:00Z, not {text[:100]!r}."
        raise InvalidInput(message) from None
    return (time.replace(tzinfo=time.tzinfo or UTC) - as_time(0)) // timedelta(microseconds=1)


async def position_of(platform: Platform, as_of: str) -> int:
    """The last position that `as_of` takes in. It is -1 before the first event."""
    if re.fullmatch(r"-1|[0-9]{1,30}|[0-9]{1,3}(,[0-9]{3}){1,9}", as_of.strip()):
        return int(as_of.replace(",", ""))
    # Times are shown cut to the second, so such a time takes in the whole of its second.
    rest_of_second = 999_999 if re.match(r"[^:]*\d\d:\d\d:\d\d(?![.,]\d)", as_of[:100]) else 0
    return await position_at(platform.pool, parse_time(as_of[:100]) + rest_of_second)


async def _environment(platform: Platform, challenge: str, given: str) -> str:
    start = "sha256:" + given.strip().lower().removeprefix("sha256:")
    used = {each.board.environment_version for each in await revisions(platform.pool, challenge)}
    matches = [version for version in used if version.startswith(start)]
    if not matches:
        raise NotFound(
            f"This challenge has no board in the environment {given[:100]!r}.", code="BOARD_NOT_FOUND"
        )
    if len(matches) > 1:
        raise InvalidInput(f"{len(matches)} environment versions start with {given!r}. Give more of it.")
    return matches[0]
