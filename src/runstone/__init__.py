"""Runstone: a run engine for AI evaluations, with scores that anyone can recompute."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"
__all__ = ["Client", "GenerationSettings", "Refusal", "read_folder"]

if TYPE_CHECKING:
    from runstone.cli.client import Client
    from runstone.engine.authoring.folder import read_folder
    from runstone.engine.domain.generation import GenerationSettings
    from runstone.engine.errors import Refusal
else:
    _MODULES = {
        "Client": "cli.client",
        "GenerationSettings": "engine.domain.generation",
        "Refusal": "engine.errors",
        "read_folder": "engine.authoring.folder",
    }

    def __getattr__(name: str) -> object:
        """Each name loads on first use, since every command imports this module."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
