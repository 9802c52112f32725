"""Publishing and reading harnesses, and the checks before one is run."""

from runstone.api.paging import cut, page_size
from runstone.api.platform import Platform
from runstone.api.services.reading import is_keeper
from runstone.api.views.common import Page
from runstone.api.views.episodes import NewEpisode
from runstone.engine.accounts import keys, users
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.challenges import PublishedVersion
from runstone.engine.catalog.harnesses import find_harness, harness_source, publish_harness
from runstone.engine.domain import privacy
from runstone.engine.domain.availability import workspace_availability
from runstone.engine.domain.events import HarnessRef
from runstone.engine.domain.subset import Places
from runstone.engine.errors import Forbidden, InvalidInput, WrongState
from runstone.projections.catalog import queries as catalog
from runstone.sandbox.harness.source import HarnessSource


async def publish(platform: Platform, caller: Caller, source: HarnessSource) -> HarnessRef:
    return await publish_harness(platform.log, caller.user, source)


async def list_(
    platform: Platform, *, owner: str | None = None, limit: int, cursor: str | None = None
) -> Page[HarnessRef]:
    await platform.projector.caught_up("catalog")
    found = await catalog.harnesses(
        platform.pool, owner=owner or None, after=cursor, limit=page_size(limit) + 1
    )
    refs = [each.event.ref(each.id) for each in found]
    return Page(*cut(refs, limit, lambda ref: f"{ref.owner}/{ref.name}"))


async def source_of(platform: Platform, caller: Caller, owner: str, name: str) -> HarnessSource:
    """`name` may end in @VERSION."""
    harness = await find_harness(platform.log, f"{owner}/{name}", caller.user)
    if not (is_keeper(caller, harness.owner) or await _is_an_auditor(platform, caller)):
        raise Forbidden("A harness's source is for its owner, operators and auditors to read.")
    return await harness_source(platform.log, harness)


async def to_run(
    platform: Platform, caller: Caller, asked: NewEpisode, challenge: PublishedVersion, subset: Places | None
) -> HarnessRef | None:
    """The harness that is asked for, if any. Raises a Refusal unless the caller may run it there now."""
    if asked.harness is None:
        return None
    harness, published = await find_harness(platform.log, asked.harness, caller.user), challenge.published
    if not is_keeper(caller, harness.owner):
        # A task of one's own could print it.
        raise Forbidden("Only a harness's owner or an operator can run it.")
    network, keeper = published.blueprint.network, published.owner
    is_trusted = privacy.may_have_a_network(
        harness.owner, caller.user, operator=caller.operator, keeper=keeper
    )
    if challenge.has_private_cases_online(subset) and not is_trusted:
        raise Forbidden(
            "This challenge gives its trials a network, over which a harness could send its private cases. "
            "Only the challenge's owner or an operator can run their own harness on those.",
            code="HARNESS_NETWORK_NOT_ALLOWED",
        )
    if asked.settings and asked.settings.context_tokens is not None:
        raise InvalidInput(
            "A harness reaches Ollama by its OpenAI-style routes, which have no context_tokens."
        )
    await platform.engine_tested()
    found = workspace_availability(
        network, enabled=platform.settings.has_workspaces, workers=await platform.workers()
    )
    if not found.available:
        raise WrongState(
            f"A harness runs in a workspace. {found.message}", code="SANDBOX_RUNTIME_UNAVAILABLE"
        )
    return harness


async def _is_an_auditor(platform: Platform, caller: Caller) -> bool:
    """Whoever can sign in can give themselves the scope, so it counts only where an operator gave it."""
    if not (caller.has("audit") and caller.key_id):
        return False
    # Only an operator can make another user's key.
    if (await keys.get(platform.pool, caller.key_id)).created_by not in (None, caller.user):
        return True
    return not (await users.get(platform.pool, caller.user)).has_password
