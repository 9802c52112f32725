"""Links to solutions. They are kept for their owner, and never fetched or scored."""

import contextlib
import re

from runstone.api.paging import cut, number_in, page_size
from runstone.api.platform import Platform
from runstone.api.views.catalog import NewSubmission, Submission
from runstone.api.views.common import Page, as_time
from runstone.engine.accounts.caller import Caller
from runstone.engine.domain.events.catalog import Submitted
from runstone.engine.domain.events.content import SubmissionLink
from runstone.engine.errors import InvalidInput
from runstone.engine.log.appending import Blob, Conflict, Head, NewEvent
from runstone.projections.catalog import queries as catalog


async def submit(platform: Platform, caller: Caller, asked: NewSubmission, token: str) -> Submission:
    if not (re.fullmatch(r"(?i)https?://[^\s/?#]+\S*", asked.url) and asked.url.isprintable()):
        raise InvalidInput("The url must be an http:// or https:// address.")
    if not asked.title.strip():
        raise InvalidInput("The title is blank.")
    slug = (await platform.challenges.find(asked.challenge)).published.slug if asked.challenge else None
    link = Blob.of(SubmissionLink(asked.url, asked.title, asked.toolchain))
    with contextlib.suppress(Conflict):
        await platform.log.append(Head(f"sub_{token}"), [NewEvent(Submitted(caller.user, slug), link)])
    return await _read(platform, f"sub_{token}")


async def list_(
    platform: Platform, caller: Caller, *, limit: int, cursor: str | None = None
) -> Page[Submission]:
    await platform.projector.caught_up("catalog")
    found = await catalog.submissions(
        platform.pool, owner=caller.user, before=number_in(cursor), limit=page_size(limit) + 1
    )
    listed, next_cursor = cut(found, limit, lambda each: each.position)
    return Page([await _read(platform, each.id) for each in listed], next_cursor)


async def _read(platform: Platform, stream: str) -> Submission:
    (row,) = await platform.log.read_stream(stream, content=True)
    event, link = row.decoded().event, row.content_as(SubmissionLink)
    assert isinstance(event, Submitted)
    url, title, toolchain = (link.url, link.title, link.toolchain) if link else (None, None, None)
    return Submission(stream, event.owner, event.challenge, url, title, toolchain, as_time(row.time_us))
