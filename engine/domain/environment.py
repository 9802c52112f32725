"""What a run was judged in, frozen under a digest."""

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.domain.digests import digest_of
from runstone.engine.judging.versions import VERIFIERS, evaluator_version
from runstone.sandbox.packages.wheel import Wheels
from runstone.sandbox.python.profile import Runtime

_ENVIRONMENT_1 = frozenset({"runtime", "verifier", "evaluator"})
_RUNTIME_1 = frozenset(
    {
        *("backend", "image_digest", "python_version", "memory_mb", "processes", "disk_mb"),
        *("hash_seed", "container_per_execution", "oci_runtime"),
    }
)


class Environment(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`runtime` is None for a model-only challenge.

    `verifier` is the rules by which a sandbox reports a status and proves that a check reached its end.
    """

    runtime: Runtime | None
    verifier: str
    evaluator: str
    packages: Wheels = ()

    @property
    def of_worker(self) -> "Environment":
        """What a worker must have to take it. Any worker can fetch the packages."""
        return replace(self, packages=()) if self.packages else self

    @property
    def digest(self) -> str:
        """Fields that were added later count only where they are set, so no released digest moves."""
        runtime = self.runtime and _as_digested(self.runtime, _RUNTIME_1)
        return digest_of(_as_digested(self, _ENVIRONMENT_1) | {"runtime": runtime})


def current_environment(runtime: Runtime | None, judge_type: str | None = None) -> Environment:
    """What a new episode with that judge records. With no judge, what a named environment freezes."""
    evaluator = evaluator_version(judge_type)
    return Environment(runtime, VERIFIERS[evaluator], evaluator)


def environments_with(runtime: Runtime | None) -> list[Environment]:
    """All that a worker with this runtime can run."""
    return [Environment(runtime, verifier, evaluator) for evaluator, verifier in VERIFIERS.items()]


def _as_digested(shape: Struct, released: frozenset[str]) -> dict[str, object]:
    names, defaults = shape.__struct_fields__, shape.__struct_defaults__
    default_of = dict(zip(reversed(names), reversed(defaults), strict=False))
    return {
        name: value
        for name in names
        if (value := getattr(shape, name)) != default_of.get(name) or name in released
    }
