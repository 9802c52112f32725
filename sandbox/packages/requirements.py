"""What a challenge may ask for: a name, with extras, versions and a marker, and nothing else."""

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

_MAX_CHARACTERS = 500
_ARCHIVES = (".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz")


def requirement_fault(text: str) -> str | None:
    form = 'write a name and its versions, such as "numpy>=2,<3", with no URL, path or option'
    if len(text) > _MAX_CHARACTERS:
        return f"it is over {_MAX_CHARACTERS} characters long"
    try:
        requirement = Requirement(text.strip())
    except (InvalidRequirement, RecursionError):
        return form
    # `===` takes any text for a version.
    is_loose = any(each.operator == "===" for each in requirement.specifier)
    return form if requirement.url or is_loose or requirement.name.lower().endswith(_ARCHIVES) else None


def in_normal_spelling(requirements: tuple[str, ...]) -> tuple[str, ...]:
    """Sorted, with each once. One that has a fault stays as it is."""
    return tuple(sorted({text if requirement_fault(text) else _normal(text) for text in requirements}))


def _normal(text: str) -> str:
    requirement = Requirement(text.strip())
    requirement.name = canonicalize_name(requirement.name)
    return str(requirement)
