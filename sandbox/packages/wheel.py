"""What is recorded of a package."""

import re

from msgspec import Struct


class Wheel(Struct, frozen=True, forbid_unknown_fields=True):
    """The file's name holds the package's name and version, and the Pythons that it is for."""

    file: str
    sha256: str

    @property
    def name(self) -> str:
        """In the normal spelling."""
        return re.sub(r"[_.]+", "-", self.file.partition("-")[0]).lower()

    @property
    def version(self) -> str:
        return self.file.partition("-")[2].partition("-")[0]

    @property
    def release(self) -> str:
        return f"{self.name} {self.version}"


Wheels = tuple[Wheel, ...]


class PackagesUnavailable(Exception):
    """These packages cannot be had here, and the message says why. The sandbox itself still works."""
