"""What a check has put in place of a stream, `input` or a patched attribute, for the program to use too."""

import builtins
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_USUAL = ((sys, "stdin"), (sys, "stdout"), (sys, "stderr"), (builtins, "input"), (builtins, "print"))


class StandIns:
    def __init__(self, source: bytes) -> None:
        self._originals = {(module, name): getattr(module, name) for module, name in _USUAL}
        if b"patch" in source and b"mock" in source:
            self._watch_patches()

    def __call__(self) -> tuple[tuple[str, str, Any], ...]:
        return tuple(
            (module.__name__, name, now)
            for (module, name), original in self._originals.items()
            if (now := getattr(module, name, original)) is not original
        )

    def _watch_patches(self) -> None:
        patch = import_module("unittest.mock")._patch
        enter = patch.__enter__

        def entering(patcher: Any) -> Any:
            stand_in = enter(patcher)
            if type(patcher.target) is ModuleType and patcher.target.__name__ != "__main__":
                self._originals.setdefault((patcher.target, patcher.attribute), patcher.temp_original)
            return stand_in

        patch.__enter__ = entering
