"""The files that `start` puts in a folder. Their hashes in the manifest tell a user's edits from ours."""

from hashlib import sha256
from pathlib import Path

import msgspec

from runstone.api.views.challenges import ChallengeEntry
from runstone.cli.records.files import json_bytes, write_atomically
from runstone.cli.records.formats import FORMAT
from runstone.cli.records.surroundings import BRIEF, EXAMPLES, MANIFEST
from runstone.engine.domain.challenge import Case
from runstone.engine.errors import InvalidInput


class ChallengeManifest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """It holds no time or address, so one challenge version gives the same bytes on every machine."""

    format: int = FORMAT
    slug: str
    version: int
    digest: str
    files: dict[str, str]


def read_manifest() -> ChallengeManifest | None:
    """None where the file is absent, or is not as this release would have written it."""
    try:
        manifest = msgspec.json.decode(MANIFEST.read_text(encoding="utf-8-sig"), type=ChallengeManifest)
    except (FileNotFoundError, UnicodeDecodeError, msgspec.DecodeError):
        return None
    return manifest if manifest.format == FORMAT else None


def write_challenge(
    challenge: ChallengeEntry, brief: str, examples: list[Case], *, force: bool
) -> ChallengeManifest:
    """Writes every file, or none if that would lose an edit."""
    contents = {BRIEF: brief.encode()} | ({EXAMPLES: json_bytes(examples)} if examples else {})
    files = {str(path): _hash(content) for path, content in contents.items()}
    manifest = ChallengeManifest(
        slug=challenge.slug, version=challenge.version, digest=challenge.digest, files=files
    )
    earlier = read_manifest()
    written_earlier = earlier.files if earlier else {}
    outdated = [EXAMPLES] if str(EXAMPLES) in written_earlier and not examples else []

    def is_edited(path: Path) -> bool:
        ours = (written_earlier.get(str(path)), files.get(str(path)))
        return path.exists() and _hash(path.read_bytes()) not in ours

    edited = [str(path) for path in (*contents, *outdated) if is_edited(path)]
    if earlier is None and MANIFEST.exists():
        edited.append(str(MANIFEST))
    if edited and not force:
        raise InvalidInput(
            f"Nothing was written, because your edits to {', '.join(edited)} would be lost. "
            "Move them, or pass --force.",
            code="LOCAL_EDITS",
        )
    for path, content in contents.items():
        write_atomically(path, content)
    for path in outdated:
        path.unlink(missing_ok=True)
    write_atomically(MANIFEST, json_bytes(manifest))
    return manifest


def _hash(content: bytes) -> str:
    return "sha256:" + sha256(content).hexdigest()
