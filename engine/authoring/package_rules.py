"""What a challenge's list of packages must be."""

from collections.abc import Iterator

from msgspec.structs import replace

from runstone.engine.domain.case import Blueprint
from runstone.engine.domain.challenge import Definition
from runstone.engine.judging.candidate import quoted

MAX_PACKAGES = 500


def package_faults(definition: Definition) -> Iterator[str]:
    """A published version has none, even under a later judge that runs no code."""
    blueprint = definition.blueprint
    if not blueprint.packages or blueprint.wheels:
        return
    from runstone.sandbox.packages.requirements import requirement_fault

    if blueprint.has_workspace:
        yield "blueprint.packages is for the Python sandbox; a task installs its own in its Dockerfile"
    elif not definition.needs_runtime:
        yield 'blueprint.packages needs code to run; set blueprint.sandbox_type = "python", or use a checker'
    if len(blueprint.packages) > MAX_PACKAGES:
        yield f"blueprint.packages lists over {MAX_PACKAGES} requirements"
        return
    for text in blueprint.packages:
        if fault := requirement_fault(text):
            yield f"blueprint.packages lists {quoted(text)}: {fault}"


def with_normal_packages(blueprint: Blueprint) -> Blueprint:
    if not 0 < len(blueprint.packages) <= MAX_PACKAGES:
        return blueprint
    from runstone.sandbox.packages.requirements import in_normal_spelling

    return replace(blueprint, packages=in_normal_spelling(blueprint.packages))
