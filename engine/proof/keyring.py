"""The key file: an Ed25519 key in PEM, then the hand-overs that led to it, each a line of JSON.

They share a file so that a rotation is one atomic write, and so that no restore of the database undoes it.
"""

import os
from pathlib import Path
from typing import NamedTuple

import msgspec
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock

from runstone.engine.errors import Unavailable
from runstone.engine.proof.files import replacing
from runstone.engine.proof.notes import Signer, sign
from runstone.engine.proof.statements import HandOver, Lineage

KEY_FILE_VARIABLE = "RUNSTONE_SIGNING_KEY_FILE"

_PEM_END = b"-----END PRIVATE KEY-----"


class Keyring(NamedTuple):
    signer: Signer
    lineage: Lineage


def key_file(home: Path) -> Path:
    return Path(os.environ.get(KEY_FILE_VARIABLE) or home / "signing-key.pem")


def load(path: Path, origin: str) -> Keyring:
    """Makes the key if there is none."""
    try:
        if not path.exists():
            with FileLock(f"{path}.lock"):
                if not path.exists():
                    _save(path, Ed25519PrivateKey.generate(), [])
        private, notes = _read(path)
    except (OSError, ValueError, TypeError) as error:
        raise _unusable(path, error) from None
    signer = Signer(origin, private)
    # A key's name is its log's. A home that now serves another database starts a new line of keys.
    same_log = [note for note in notes if HandOver.parse(note).new.name == origin]
    return Keyring(signer, Lineage(signer.public, same_log))


def rotate(path: Path, keyring: Keyring, abandons: int | None) -> Keyring:
    old = keyring.signer
    new = Signer(old.public.name, Ed25519PrivateKey.generate())
    notes = [*keyring.lineage.notes, sign(HandOver(old.public, new.public, abandons).text, old, new)]
    try:
        _save(path, new.private, notes)
    except OSError as error:
        raise _unusable(path, error) from None
    return Keyring(new, Lineage(new.public, notes))


def _read(path: Path) -> tuple[Ed25519PrivateKey, list[str]]:
    pem, end, rest = path.read_bytes().partition(_PEM_END)
    private = serialization.load_pem_private_key(pem + end, password=None)
    if not isinstance(private, Ed25519PrivateKey):
        raise ValueError("it is not an Ed25519 key")
    return private, msgspec.json.Decoder(str).decode_lines(rest)


def _save(path: Path, private: Ed25519PrivateKey, notes: list[str]) -> None:
    pem = private.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with replacing(path.resolve()) as file:
        file.write(pem + msgspec.json.Encoder().encode_lines(notes))


def _unusable(path: Path, error: Exception) -> Unavailable:
    return Unavailable(f"The signing key at {path} cannot be used: {error}", code="SIGNING_KEY_UNUSABLE")
