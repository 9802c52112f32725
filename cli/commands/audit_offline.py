"""`audit verify` and `audit replay`. They need no server and no database, and import neither."""

import asyncio
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from runstone.cli.audit_files import is_receipt, open_file, read_kept, read_key, read_receipt
from runstone.cli.audit_reports import show_attested, show_report, show_verified
from runstone.cli.output import AsJson, print_json
from runstone.engine.audit import verifying
from runstone.engine.audit.receipt import verify_receipt
from runstone.engine.errors import InvalidInput


def verify(
    file: Path,
    /,
    *,
    key: str,
    checkpoint: Annotated[list[Path] | None, Parameter(consume_multiple=False)] = None,
    as_json: AsJson = False,
) -> int:
    """Check an export's hashes and signature.

    Parameters
    ----------
    file
        An export, or a receipt.
    key
        The line that `audit key` printed, or a file that holds it. An earlier key of the log will do.
    checkpoint
        A checkpoint or receipt kept earlier, which the export must extend. Repeat it for several.
    """
    trusted, kept = read_key(key), [read_kept(path) for path in checkpoint or ()]
    with open_file(file) as opened:
        if not is_receipt(opened):
            show_verified(verifying.verify(opened, trusted, kept), as_json=as_json)
        elif kept:
            raise InvalidInput(
                "Only an export can be checked against a kept checkpoint, and this is a receipt."
            )
        else:
            show_attested(verify_receipt(read_receipt(opened), trusted), as_json=as_json)
    return 0


def replay(
    file: Path,
    /,
    *,
    key: str | None = None,
    episode: str | None = None,
    at: int | None = None,
    reexecute: bool = False,
    trust_tasks: bool = False,
    as_json: AsJson = False,
) -> int:
    """Recompute an export's verdicts, scores and ranks.

    Parameters
    ----------
    file
        An export.
    key
        Also check who signed it, as `audit verify` does.
    episode
        Recompute this episode's verdicts alone, and show its timeline.
    at
        Show the episode's state after its event of this number, counted from 1.
    reexecute
        Run the recorded programs, and trials' commands and tests, again in a sandbox on this machine.
    trust_tasks
        Let the tasks that are run again pull and build images, and use a network that you allow.
    """
    from runstone.engine.audit import replaying

    trusted = None if key is None else read_key(key)

    async def run() -> replaying.Report:
        with open_file(file) as opened:
            if not opened.seekable():
                raise InvalidInput("A replay reads the export twice, so it needs a file and not a pipe.")
            if not reexecute:
                return await replaying.replay(opened, trusted, episode=episode, at=at)
            from runstone.engine.audit.reexecution import Sandboxes
            from runstone.engine.home import home
            from runstone.engine.settings import load_settings

            own = load_settings(home())
            async with Sandboxes(own.sandbox, own.workspace, trusted=trust_tasks) as sandboxes:
                return await replaying.replay(opened, trusted, episode=episode, at=at, reruns=sandboxes)

    report = asyncio.run(run())
    if as_json:
        print_json(report)
    else:
        show_report(report, key_checked=trusted is not None, reexecuted=reexecute)
    return 0 if report.ok else 1
