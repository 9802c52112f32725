"""A case, and the blueprint of the sandbox that it runs in: what a judge is told of a challenge."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from runstone.engine.domain.generation import Message, Tool

Visibility = Literal["public", "private"]
SandboxType = Literal["none", "python", "cloud_run", "docker", "local", "e2b", "browser", "api_only"]

CHOICE_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


class Case(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    prompt: str | None = None
    input: str | None = None
    expected: str | None = None
    also_accepted: tuple[str, ...] = ()
    check: str | None = None
    visibility: Visibility = "private"
    choices: tuple[str, ...] = ()
    messages: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()
    tags: dict[str, str] = {}


class Blueprint(Struct, frozen=True, forbid_unknown_fields=True):
    sandbox_type: SandboxType = "none"
    timeout_seconds: Annotated[int, Meta(ge=1, le=300)] = 120
    max_io_bytes: Annotated[int, Meta(ge=1, le=32 * 2**20)] = 200_000

    @property
    def sandboxed(self) -> bool:
        """Whether the model's answer is a program, which is run."""
        return self.sandbox_type != "none"


def lettered(choices: tuple[str, ...]) -> str:
    """As a model sees them."""
    return "\n".join(f"{letter}. {choice}" for letter, choice in zip(CHOICE_LETTERS, choices, strict=False))
