"""Signed notes and their Ed25519 keys, as c2sp.org/signed-note defines them."""

from base64 import b64decode, b64encode
from hashlib import sha256
from typing import NamedTuple, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from runstone.engine.errors import InvalidInput

_ED25519 = b"\x01"


def to_base64(data: bytes) -> str:
    return b64encode(data).decode()


def from_base64(text: str) -> bytes:
    """Raises ValueError for any spelling but the standard one, so that no note has two forms."""
    data = b64decode(text, validate=True)
    if to_base64(data) != text:
        raise ValueError("not canonical base64")
    return data


def text_of(note: str) -> str:
    """What a note says, whoever signed it."""
    return note.rpartition("\n\n")[0] + "\n"


class PublicKey(NamedTuple):
    """Written as NAME+ID+KEY, the verifier key that other transparency-log tools read."""

    name: str
    raw: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            name, _, material = text.split("+", 2)
            key = cls(name, from_base64(material)[1:])
            if len(key.raw) == 32 and str(key) == text:
                return key
        except ValueError:
            pass
        raise InvalidInput("That is not a public key. Give the whole line that `runstone audit key` prints.")

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.raw).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{to_base64(_ED25519 + self.raw)}"

    def signed(self, note: str) -> bool:
        """Other signatures, such as a witness's, may stand beside this key's."""
        prefix = f"— {self.name} "
        *lines, unterminated = note.rpartition("\n\n")[2].split("\n")
        for line in () if unterminated else lines:
            try:
                if line.startswith(prefix) and (found := from_base64(line[len(prefix) :]))[:4] == self.id:
                    Ed25519PublicKey.from_public_bytes(self.raw).verify(found[4:], text_of(note).encode())
                    return True
            except (ValueError, InvalidSignature):
                return False
        return False


class Signer:
    def __init__(self, name: str, private: Ed25519PrivateKey) -> None:
        self.private = private
        self.public = PublicKey(name, private.public_key().public_bytes_raw())

    def signature_line(self, text: str) -> str:
        return f"— {self.public.name} {to_base64(self.public.id + self.private.sign(text.encode()))}\n"


def sign(text: str, *signers: Signer) -> str:
    return text + "\n" + "".join(signer.signature_line(text) for signer in signers)
