"""The audit commands that talk to a server."""

from pathlib import Path

from runstone.cli.audit_files import read_kept
from runstone.cli.connection import connect
from runstone.cli.output import AsJson, note, print_json, say
from runstone.cli.saving import save
from runstone.engine.audit.receipt import verify_receipt
from runstone.engine.audit.trust import require_same_log, trusted_checkpoint
from runstone.engine.proof.merkle import proves_consistency
from runstone.engine.proof.statements import NotProved
from runstone.engine.wording import counted


def key(*, as_json: AsJson = False) -> None:
    """Print the public key that signs checkpoints."""
    with connect() as client:
        found = client.audit.key()
    if as_json:
        print_json(found)
    else:
        say(found.key)


def rotate_key(*, after_loss: bool = False, as_json: AsJson = False) -> None:
    """Sign with a new key from now on, and print it. Whoever kept an earlier key can still verify.

    Parameters
    ----------
    after_loss
        Go on although the key is lost, or a restore lost events that were signed. Auditors will see it.
    """
    with connect() as client:
        rotated = client.audit.rotate_key(after_loss=after_loss)
    if as_json:
        print_json(rotated)
    else:
        say(rotated.key)


def checkpoint(*, since: Path | None = None, as_json: AsJson = False) -> None:
    """Print a signed checkpoint to keep.

    Parameters
    ----------
    since
        A checkpoint or receipt kept earlier. The server must prove that history extends it.
    """
    kept = None if since is None else read_kept(since)
    with connect() as client:
        signed = client.audit.checkpoint()
        now, lineage = trusted_checkpoint(signed, None)
        if kept:
            require_same_log(kept, now, lineage)
            if kept.size:
                proof = client.audit.consistency(kept.size, now.size).proof
                if not proves_consistency(kept.size, kept.root, now.size, now.root, proof):
                    raise NotProved(
                        f"History was rewritten: the first {kept.size} events are not those kept."
                    )
            note(f"History extends the kept checkpoint of {counted(kept.size, 'event')}.")
    if as_json:
        print_json(signed)
    else:
        say(signed.note.removesuffix("\n"))


def receipt(episode: str, /, *, as_json: AsJson = False) -> None:
    """Print the proof that an episode's ending is in the log. It is JSON, for `audit verify`."""
    with connect() as client:
        found = client.audit.receipt(episode)
    verify_receipt(found, None)
    print_json(found)


def export(
    *, out: Path, episode: str | None = None, challenge: str | None = None, as_json: AsJson = False
) -> None:
    """Write history to a file that can be checked offline.

    Parameters
    ----------
    out
        The file. It is written whole or not at all, and only you can read it.
    episode
        Show only this episode, with its challenge version and skill.
    challenge
        Show only this challenge, with its episodes and boards.
    """
    save(out, lambda client: client.audit.export(episode=episode, challenge=challenge), as_json=as_json)


def erase(position: int, /, *, reason: str, as_json: AsJson = False) -> None:
    """Erase one event's content for good, on the record.

    Parameters
    ----------
    position
        The event's position in the log, as an export or an episode's events show it.
    reason
        Why. Every auditor sees it, and it cannot be erased.
    """
    with connect() as client:
        erased = client.audit.erase(position, reason)
    if as_json:
        print_json(erased)
    else:
        say(f"The content of event {erased.position} is erased, by {erased.by}: {erased.reason}")
