"""A task's task.toml. Whatever Runstone cannot honour is refused by name."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import shortened

_TEMPLATE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
_SIZE = re.compile(r"\s*(\d{1,12}(?:\.\d+)?)\s*([KMG])\s*", re.IGNORECASE)
_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}


class _Table(Struct, forbid_unknown_fields=True):
    pass


class _Networked(_Table):
    network_mode: Literal["no-network", "public", "allowlist"] | None = None
    allowed_hosts: list[str] = []


class HealthcheckTable(_Table):
    command: str
    interval_sec: float = 5.0
    timeout_sec: float = 30.0
    start_period_sec: float = 0.0
    start_interval_sec: float = 5.0
    retries: int = 3


class EnvironmentTable(_Networked):
    build_timeout_sec: float = 600.0
    docker_image: str | None = None
    os: str = "linux"
    cpus: float | None = None
    memory_mb: int | None = None
    memory: str | None = None
    storage_mb: int | None = None
    storage: str | None = None
    env: dict[str, str] = {}
    healthcheck: HealthcheckTable | None = None
    workdir: str | None = None
    allow_internet: bool | None = None
    gpus: int | None = None
    gpu_types: Any = None
    tpu: Any = None
    mcp_servers: Any = None
    skills_dir: Any = None

    def forbids_network(self, phase: "AgentTable | VerifierTable") -> bool:
        mode = phase.network_mode or self.network_mode
        return mode == "no-network" if mode else self.allow_internet is False


class AgentTable(_Networked):
    timeout_sec: float | None = None
    user: str | int | None = None


class VerifierTable(_Networked):
    timeout_sec: float = 600.0
    env: dict[str, str] = {}
    user: str | int | None = None
    environment_mode: Literal["shared", "separate"] | None = None
    environment: EnvironmentTable | None = None
    collect: Any = None


class SolutionTable(_Table):
    env: dict[str, str] = {}


class ArtifactTable(_Table):
    source: str
    # Where Harbor keeps its copy on the host, which has no bearing on grading.
    destination: str | None = None
    exclude: list[str] = []
    service: str | None = None


class TaskToml(_Table):
    version: Any = None
    schema_version: Any = None
    source: Any = None
    task: Any = None
    metadata: dict[str, Any] = {}
    agent: AgentTable = field(default_factory=AgentTable)
    verifier: VerifierTable = field(default_factory=VerifierTable)
    environment: EnvironmentTable = field(default_factory=EnvironmentTable)
    solution: SolutionTable = field(default_factory=SolutionTable)
    artifacts: list[str | ArtifactTable] = []
    steps: Any = None
    multi_step_reward_strategy: Any = None


def read_task_toml(text: str) -> TaskToml:
    try:
        table = msgspec.convert(tomllib.loads(text), TaskToml, strict=False)
    except msgspec.ValidationError as error:
        fault, _, place = str(error).partition(" - at `$.")
        fault = fault.replace("Object contains unknown field", "Runstone does not know the key")
        raise InvalidInput(f"{place.rstrip('`')}: " * bool(place) + shortened(fault)) from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"not valid TOML: {error}") from None
    if unsupported := list(_unsupported(table)):
        raise InvalidInput(f"Runstone cannot honour {'; '.join(unsupported)}")
    if table.verifier.environment and table.verifier.environment_mode == "shared":
        raise InvalidInput('[verifier.environment] needs environment_mode = "separate"')
    return table


def _unsupported(table: TaskToml) -> Iterator[str]:
    if table.steps:
        yield "[[steps]]: a multi-step task. Make a task of each step"
    if table.verifier.collect:
        yield "verifier.collect"
    if any(
        isinstance(each, ArtifactTable) and each.service not in (None, "main") for each in table.artifacts
    ):
        yield "artifacts from another service"
    environments = {"environment": table.environment, "verifier.environment": table.verifier.environment}
    for name, each in environments.items():
        if each and each.os.lower() != "linux":
            yield f"{name}.os = {shortened(each.os)}"
        for key in ("gpus", "gpu_types", "tpu", "mcp_servers", "skills_dir"):
            if getattr(each, key, None):
                yield f"{name}.{key}"
    for name, networked in (*environments.items(), ("agent", table.agent), ("verifier", table.verifier)):
        if networked and (networked.network_mode == "allowlist" or networked.allowed_hosts):
            yield f"{name}.allowed_hosts: an allowlist of hosts"


def without_templates(variables: dict[str, str], table: str) -> dict[str, str]:
    """`${NAME:-default}` is its default. The host's own variables, which hold its keys, are never read."""
    filled = {}
    for name, value in sorted(variables.items()):
        if (template := _TEMPLATE.fullmatch(value)) and template[2] is None:
            raise InvalidInput(
                f"{table}.env.{shortened(name)} is {shortened(value)}, and Runstone fills in nothing from "
                "the host. Write the value, or a default as in ${NAME:-value}"
            )
        filled[name] = template[2] if template else value
    return filled


def megabytes(key: str, number: int | None, text: str | None) -> int | None:
    """From `memory_mb = 2048` or its older spelling, `memory = "2G"`."""
    if text is None:
        return number
    if not (size := _SIZE.fullmatch(text)):
        raise InvalidInput(f'{key} must be a size such as "2G" or "512M"')
    spelt = int(float(size[1]) * _MEGABYTES[size[2].upper()])
    if number not in (None, spelt):
        raise InvalidInput(f"{key} and {key}_mb disagree")
    return spelt
