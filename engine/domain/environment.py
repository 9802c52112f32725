"""What a run was judged in, frozen under a digest."""

from msgspec import Struct

from runstone.engine.domain.digests import digest_of
from runstone.sandbox.profile import Runtime

# The rules by which a sandbox reports a status and proves that a check reached its end.
VERIFIER_VERSION = "1"


class Environment(Struct, frozen=True, forbid_unknown_fields=True):
    """`runtime` is None for a model-only challenge."""

    runtime: Runtime | None
    verifier: str
    evaluator: str

    @property
    def digest(self) -> str:
        return digest_of(self)
