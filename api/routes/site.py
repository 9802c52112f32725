"""A board as a static site."""

from litestar import get
from litestar.di import Provide
from litestar.params import FromPath
from litestar.response import Stream

from runstone.api.downloads import saved_as
from runstone.api.pages.site import site_archive
from runstone.api.request import ApiRequest
from runstone.api.routes.leaderboards import Choice, board_choice

TAR = "application/x-tar"


@get(
    "/api/challenges/{id:str}/leaderboard/site",
    scope="audit",
    media_type=TAR,
    dependencies={"choice": Provide(board_choice)},
    tags=["Leaderboards"],
)
async def export_site(request: ApiRequest, id: FromPath[str], choice: Choice) -> Stream:
    """The present board as a static site, in a tar file. Whoever asks, it holds a stranger's view."""
    return Stream(
        await site_archive(request.platform, id, choice), media_type=TAR, headers=saved_as("site.tar")
    )


HANDLERS = [export_site]
