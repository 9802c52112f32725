"""An episode's trials, read from their own streams, and so as fresh while they run as afterwards."""

import contextlib
from typing import NamedTuple

from runstone.api.paging import cut, number_in, page_size
from runstone.api.platform import Platform
from runstone.api.services.reading import read_episode
from runstone.api.views.common import Page, Problem
from runstone.api.views.trials import ChangedFile, HarnessWork, TestRun, Trial, TrialGrading, TrialStatus
from runstone.engine.accounts.caller import Caller
from runstone.engine.catalog.assignment import Assignment, load_assignment
from runstone.engine.domain.episode.causes import cause
from runstone.engine.domain.events.trial import TrialGraded
from runstone.engine.domain.privacy import Access
from runstone.engine.domain.trial.state import TrialState, trial_id
from runstone.engine.errors import NotFound, WrongState
from runstone.engine.running.trial_journal import TrialJournal
from runstone.sandbox.workspace.results import Change, Changes, Grading


class Found(NamedTuple):
    """`work` has the transcript and files. It is the step's `own` trial, unless that regrades another."""

    access: Access
    own: TrialJournal
    work: TrialJournal


async def find(platform: Platform, access: Access, step: int) -> Found:
    """A trial that the reader may not see is not told apart from one that has not begun."""
    with contextlib.suppress(NotFound):
        own = work = await platform.journals.trial(await _trial_of(platform, access, step))
        if original := own.state.opened.regrades:
            work = await platform.journals.trial(original)
        if access.sees_whole(own.state.opened) and access.sees_whole(work.state.opened):
            for journal in {own, work}:
                await journal.refresh()
            return Found(access, own, work)
    raise NotFound(f"Step {step} has no trial that you can see.", code="TRIAL_NOT_FOUND")


async def show(
    platform: Platform, caller: Caller, episode_id: str, step: int, *, after: int = 0, wait: float = 0
) -> Trial:
    """With `wait`, returns once the trial has more events than `after`, or in that many seconds."""
    access = await read_episode(platform, caller, episode_id)
    with platform.feed.watch(await _trial_of(platform, access, step)) as watch:
        found = await find(platform, access, step)
        if wait and found.own.state.version <= after and not found.own.state.is_over:
            await platform.wait_for_event(watch, after, wait)
            await found.own.refresh()
    return await _present(found, caller, await assignment_of(platform, episode_id))


async def unfinished(
    platform: Platform, caller: Caller, episode_id: str, *, limit: int, cursor: str | None = None
) -> Page[Trial]:
    """Those with a reply on record and no grading yet: at work, or paused."""
    access, after = await read_episode(platform, caller, episode_id), number_in(cursor)
    episode = await (await platform.journals.of(episode_id)).refresh()
    seen: list[Found] = []
    for draw in sorted(draw for draw in episode.begun if after is None or draw > after):
        if len(seen) <= page_size(limit):
            with contextlib.suppress(NotFound):
                seen.append(await find(platform, access, episode.layout.steps_of(draw).start))
    page, next_cursor = cut(seen, limit, lambda found: found.own.state.opened.draw)
    assignment = await assignment_of(platform, episode_id) if page else None
    return Page([await _present(found, caller, assignment) for found in page], next_cursor)


async def grading(platform: Platform, caller: Caller, episode_id: str, step: int) -> TrialGrading:
    access, own, work = await find(platform, await read_episode(platform, caller, episode_id), step)
    if own.state.reward is None:
        raise NotFound(f"The trial of step {step} has not been graded.", code="TRIAL_NOT_GRADED")
    (row,) = (await platform.log.read_versions(own.id, [own.state.version])).values()
    graded, changes = row.decoded().event, await work.content_at(work.state.files_at, Changes)
    assert isinstance(graded, TrialGraded)
    tests = row.content_as(Grading) if access.sees_content(graded) else None
    return TrialGrading(
        reward=graded.reward.value,
        problem=graded.reward.problem,
        duration_ms=graded.duration_ms,
        files=[_file(change) for change in changes.files] if changes else None,
        unlisted_files=changes.unlisted if changes else 0,
        can_be_regraded=changes is not None and work.state.has_all_files,
        tests=TestRun(tests.output, tests.exit_code, tests.rewards, tests.message) if tests else None,
    )


async def _trial_of(platform: Platform, access: Access, step: int) -> str:
    """Cases that share a prompt share a trial."""
    layout = (await platform.journals.of(access.summary.id)).state.layout
    return trial_id(access.summary.id, layout.draw_of(step) if 0 <= step < layout.steps else -1)


async def assignment_of(platform: Platform, episode_id: str) -> Assignment | None:
    """None where the challenge's cases were erased. Its trials are still worth reading."""
    with contextlib.suppress(WrongState):
        episode = await platform.journals.of(episode_id)
        return await load_assignment(platform.log, platform.challenges, episode_id, episode.state)
    return None


async def _present(found: Found, caller: Caller, assignment: Assignment | None) -> Trial:
    paused_by, own, work = await _paused_by(found, caller), found.own.state, found.work.state
    return Trial(
        id=found.own.id,
        step=assignment.layout.steps_of(own.opened.draw).start if assignment else own.opened.draw,
        case_id=assignment.cases_of(own.opened.draw)[0].id if assignment else None,
        status=_status(own),
        turns=work.turns,
        restores=work.restores,
        ending=work.ending,
        paused_by=paused_by,
        reward=own.reward.value if own.reward else None,
        usage=work.usage,
        worked_ms=work.worked_ms,
        images=own.images,
        regrades=own.opened.regrades,
        events=own.version,
        harness=await _harness_work(found, caller),
    )


async def _harness_work(found: Found, caller: Caller) -> HarnessWork | None:
    if not (version := found.work.state.harness_ended_at):
        return None
    ended, said = await found.work.harness_ending(version)
    said = said if found.access.sees_harness_output(caller.user) else None
    output, difference = (said.output, said.difference) if said else (None, None)
    return HarnessWork(ended.exit_code, output, ended.diverged_at, difference)


def _status(state: TrialState) -> TrialStatus:
    if not state.needs_worker:
        return "paused" if state.paused else "ended" if state.answer_at else "graded"
    if not state.attempt_is_live:
        return "queued"
    return "grading" if state.ending or state.opened.regrades else "running"


async def _paused_by(found: Found, caller: Caller) -> Problem | None:
    if (paused := found.own.state.paused) is None:
        return None
    if paused.code is None:
        return Problem(paused.stop_reason or "stopped", paused.stop_message or "Its episode was stopped.")
    is_own = paused.code == "install_failed" and found.access.sees_harness_output(caller.user)
    is_told = is_own or found.access.sees_content(paused)
    message = await found.own.content_at(found.own.state.paused_at, str) if is_told else None
    return Problem(paused.code, message or cause(paused.code, 1).message)


def _file(change: Change) -> ChangedFile:
    after, text = change.after, None
    if after and after.kind != "folder" and b"\0" not in after.content:
        with contextlib.suppress(UnicodeDecodeError):
            text = after.content.decode()
    return ChangedFile(
        change.path, change.kind, after.kind if after else None, change.size, change.before, text
    )
