"""What a run was judged in, frozen under a digest."""

from msgspec import Struct

from runstone.engine.domain.digests import digest_of
from runstone.engine.judging.versions import VERIFIERS, evaluator_version
from runstone.sandbox.python.profile import Runtime


class Environment(Struct, frozen=True, forbid_unknown_fields=True):
    """`runtime` is None for a model-only challenge.

    `verifier` is the rules by which a sandbox reports a status and proves that a check reached its end.
    """

    runtime: Runtime | None
    verifier: str
    evaluator: str

    @property
    def digest(self) -> str:
        return digest_of(self)


def current_environment(runtime: Runtime | None, judge_type: str | None = None) -> Environment:
    """What a new episode with that judge records. With no judge, what a named environment freezes."""
    evaluator = evaluator_version(judge_type)
    return Environment(runtime, VERIFIERS[evaluator], evaluator)


def environments_with(runtime: Runtime | None) -> list[Environment]:
    """All that a worker with this runtime can run."""
    return [Environment(runtime, verifier, evaluator) for evaluator, verifier in VERIFIERS.items()]
