"""What a name means to a check that has not defined it: the prompt's, Python's own, or else the program's."""

import ast
import builtins
from importlib import import_module
from types import ModuleType
from typing import Any

from runstone.sandbox.python.inside.checking.common_types import is_provided
from runstone.sandbox.python.inside.checking.containment import note_name
from runstone.sandbox.python.inside.checking.link import Link
from runstone.sandbox.python.inside.checking.mirror_type import is_dunder


class Names(dict[str, Any]):
    """Takes the place of the check's builtins, where Python looks last."""

    def __init__(self, link: Link) -> None:
        super().__init__(vars(builtins))
        self._link = link
        self.used_program = False

    def begin(self, source: bytes, asked_for: tuple[str, ...]) -> None:
        """Returns once the program is loaded."""
        for name in asked_for:
            self.pop(name, None)
        self._source, self._asked_for, self._not_modules = source, asked_for, set(asked_for)
        self.program, functions, aliases = self._link.take_offer()
        self._functions, self._aliases = dict(functions), dict(aliases)

    def __missing__(self, name: str) -> Any:
        if is_dunder(name):
            raise KeyError(name)
        if name not in self._not_modules and is_provided(name):
            if module := self._as_module(name):
                return self.setdefault(name, module)
            self._not_modules.add(name)
        if name in self._aliases and name not in self._asked_for and is_provided(self._aliases[name]):
            return self.setdefault(name, import_module(self._aliases[name]))
        self.used_program = True
        if name in self._functions:
            return self._functions[name]
        try:
            # Asked each time, since the program may have changed it.
            return self.from_the_program(name)
        except AttributeError:
            raise KeyError(name) from None

    def from_the_program(self, name: str) -> Any:
        note_name(self._link, name, value := self._link.ask("getattr", self.program, name))
        return value

    def _as_module(self, name: str) -> ModuleType | None:
        """`math.pi` means the module. `datetime.now()` and `select(rows)` mean what the program has."""
        wanted = [
            node.attr
            for node in ast.walk(ast.parse(self._source))
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == name
        ]
        try:
            module = import_module(name) if wanted else None
        except ImportError:
            return None
        for attribute in wanted:
            if hasattr(module, "__path__") and not hasattr(module, attribute):
                try:
                    import_module(f"{name}.{attribute}")
                except ImportError:
                    continue
        return module if any(hasattr(module, attribute) for attribute in wanted) else None

    def take_from_prompt(self, helpers: bytes) -> None:
        defined: dict[str, Any] = {"__name__": "main", "__builtins__": self}
        exec(compile(helpers, "<prompt>", "exec"), defined)
        for name, value in defined.items():
            is_variable = not (callable(value) or isinstance(value, ModuleType) or name.isupper())
            if not (is_variable or is_dunder(name) or name in self._asked_for):
                self[name] = value
                if isinstance(value, type) and value.__module__ == "main":
                    self._link.packer.prompt_types[name] = value
        self.used_program = False

    def of_the_program(self) -> dict[str, Any]:
        """Its functions, for a check that looks through its own globals."""
        self.used_program = True
        return {
            name: self[name] for name in self._functions if not (is_dunder(name) or hasattr(builtins, name))
        }

    def module(self) -> Any:
        """What `import main` gives."""
        names = self

        class Main(ModuleType):
            def __getattr__(self, name: str) -> Any:
                if name == "__all__":
                    return [*names.of_the_program()]
                if name == "__path__":
                    raise AttributeError(name)
                names.used_program = True
                return names._link.packer.prompt_types.get(name) or names.from_the_program(name)

            def __setattr__(self, name: str, value: Any) -> None:
                setattr(names.program, name, value)

            def __delattr__(self, name: str) -> None:
                delattr(names.program, name)

        return Main("main")
