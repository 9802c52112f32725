"""What tells one environment version from another, in words."""

from typing import Any

import msgspec

from runstone.engine.domain.environment import Environment

_NAMES = {"memory_mb": "memory", "disk_mb": "disk", "image_digest": "image", "python_version": "Python"}


def environment_changes(old: Environment, new: Environment, joined_by: str = "now") -> list[str]:
    """Such as "memory 512 MB, now 256 MB"."""
    if (old.runtime is None) != (new.runtime is None):
        kinds = ["a sandbox" if each.runtime else "model-only" for each in (old, new)]
        return [f"{kinds[0]}, {joined_by} {kinds[1]}"]
    before, after = _facts(old), _facts(new)
    return [
        f"{_NAMES.get(name) or name.replace('_', ' ')} {_spelt(name, before.get(name))}, "
        f"{joined_by} {_spelt(name, after.get(name))}"
        for name in before | after
        if before.get(name) != after.get(name)
    ]


def _facts(environment: Environment) -> dict[str, Any]:
    facts = msgspec.structs.asdict(environment)
    runtime, wheels = facts.pop("runtime"), facts.pop("packages")
    packages = {f"package {wheel.name}": f"{wheel.version} ({wheel.sha256[:8]})" for wheel in wheels}
    return (msgspec.structs.asdict(runtime) if runtime else {}) | facts | packages


def _spelt(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int):
        return f"{value:,}{' MB' if name.endswith('_mb') else ''}"
    if isinstance(value, tuple | list):
        return " ".join(map(str, value)) or "none"
    text = "none" if value is None else str(value)
    return text.removeprefix("sha256:")[:12] if text.startswith("sha256:") else text
