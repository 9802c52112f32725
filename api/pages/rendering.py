"""Templates in, responses out. Every value is escaped unless `markup.py` made it."""

import re
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from litestar import Request, Response

from runstone import __version__
from runstone.api.access import SESSION_COOKIE
from runstone.api.failures import failure_of
from runstone.api.idempotency import new_token
from runstone.api.pages import explanations, formats, markup
from runstone.api.pages.charts import cost_chart
from runstone.api.pages.differences import environment_changes
from runstone.api.request import ApiRequest
from runstone.api.services.recipes import connecting
from runstone.api.views import trial_text
from runstone.engine.accounts import sessions
from runstone.engine.domain.availability import sandbox_label

if TYPE_CHECKING:
    from jinja2 import Environment

Html = Response[bytes]

STATIC = Path(__file__).parent / "static"

_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
# A browser would drop these or draw nothing, and they are often why an output is wrong.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
_CONTROL_PICTURES = 0x2400


def render(
    request: Request[Any, Any, Any], template: str, /, *, error: Exception | None = None, **values: object
) -> Html:
    """With an `error`, the page shows its message and has its status."""
    failure = failure_of(error) if error else None
    html = as_html(
        template,
        {
            "caller": request.scope.get("user"),
            "csrf_token": sessions.csrf_token(request.cookies.get(SESSION_COOKIE, "")),
            "path": request.scope["path"],
            "query": dict(request.query_params.items()),
            "connecting": connecting(cast("ApiRequest", request).site_url),
            "form_token": new_token(),
            "failure": failure,
            "form": {},
        }
        | values,
    )
    return Response(
        html,
        media_type="text/html",
        status_code=failure.status if failure else 200,
        headers=_HEADERS | (failure.headers if failure else {}),
    )


def as_html(template: str, values: Mapping[str, object]) -> bytes:
    html = _templates().get_template(f"{template}.html").render(values)
    return _CONTROLS.sub(lambda found: chr(_CONTROL_PICTURES + ord(found[0])), html).encode(errors="replace")


def redirect(location: str) -> Html:
    return Response(b"", media_type="text/html", status_code=303, headers=_HEADERS | {"location": location})


@cache
def _templates() -> "Environment":
    # Commands that start a server for their own length never render a page.
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= formats.FILTERS | {
        "breakable": markup.breakable,
        "markdown": markup.markdown,
        "python": markup.python,
        "prose": markup.prose,
        "score_notes": explanations.score_notes,
        "how_it_ended": explanations.how_it_ended,
        "caveats": trial_text.caveats,
        "cost_chart": cost_chart,
        "where_it_diverged": trial_text.where_it_diverged,
        "why_it_ended": trial_text.why_it_ended,
        "how_it_was_restored": trial_text.how_it_was_restored,
        "sandbox_label": sandbox_label,
    }
    assets = sha256(b"".join(file.read_bytes() for file in sorted(STATIC.iterdir()))).hexdigest()[:12]
    templates.globals |= {
        "link": formats.link,
        "environment_changes": environment_changes,
        "assets": assets,
        "release": __version__,
    }
    return templates
