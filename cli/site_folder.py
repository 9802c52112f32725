"""Writing a published site to a folder. Only files that an earlier publication wrote are ever replaced."""

import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

from runstone.cli.client.transport import cut_short
from runstone.engine.errors import InvalidInput
from runstone.engine.proof.files import replacing

# It lists what was written, a name to a line.
MANIFEST = ".runstone-site"
_LAST_FILE = "index.html"
_PLAIN_NAME = re.compile(r"([a-z]+/)?[a-z0-9_-]+\.[a-z]+")


def earlier_files(folder: Path) -> set[str]:
    """Refuses a folder that holds anything, unless a site was published to it."""
    if (folder / MANIFEST).is_file():
        return set(filter(_PLAIN_NAME.fullmatch, (folder / MANIFEST).read_text(errors="replace").split()))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InvalidInput(f"{folder} exists, and is not a site that Runstone made. Name a new folder.")
    return set()


def write_site(folder: Path, archive: Iterable[bytes]) -> int:
    """Returns how many files it wrote. Nothing changes until the whole archive has come."""
    with tempfile.TemporaryFile() as spool:
        spool.writelines(archive)
        spool.seek(0)
        try:
            with tarfile.open(fileobj=spool, mode="r:") as site:
                return _unpack(site, folder)
        except tarfile.TarError:
            raise cut_short() from None


def _unpack(site: tarfile.TarFile, folder: Path) -> int:
    members, earlier = site.getmembers(), earlier_files(folder)
    names = {member.name for member in members}
    if _LAST_FILE not in names or not all(
        each.isfile() and _PLAIN_NAME.fullmatch(each.name) for each in members
    ):
        raise tarfile.ReadError
    for name in sorted(names | earlier):
        path = folder / name
        leads_elsewhere = path.is_symlink() or ("/" in name and path.parent.is_symlink())
        if leads_elsewhere or (name not in earlier and path.exists()):
            raise InvalidInput(f"{path} is in the way, and Runstone did not make it. Move it first.")
    folder.mkdir(parents=True, exist_ok=True)
    # Both old and new are listed meanwhile, so that the next run can finish one that was interrupted.
    _list(folder, names | earlier)
    for member in members:
        (path := folder / member.name).parent.mkdir(exist_ok=True)
        if content := site.extractfile(member):
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
    for name in earlier - names:
        (folder / name).unlink(missing_ok=True)
    _list(folder, names)
    return len(names)


def _list(folder: Path, names: set[str]) -> None:
    # Whatever copies the folder to a host may run as another user.
    with replacing(folder / MANIFEST, private=False) as file:
        file.write("".join(f"{name}\n" for name in sorted(names)).encode())
