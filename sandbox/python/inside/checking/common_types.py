"""The types and modules that each side has of its own, so that a name is enough to pass one."""

import sys
from importlib import import_module
from types import MappingProxyType

from runstone.sandbox.python.inside.checking.forms import FORMS, form_of, full_name, is_exact

_UNNAMED = {
    "builtins.NoneType": type(None),
    "builtins.ellipsis": type(...),
    "builtins.NotImplementedType": type(NotImplemented),
    "builtins.mappingproxy": MappingProxyType,
    **{
        f"builtins.{o}dict_{view}": type(getattr({}, view)())
        for o in ("", "o")
        for view in ("keys", "values", "items")
    },
}
_INTERFACES, _BARE_INTERFACES = ("collections.abc", "numbers"), ("abc.ABC", "numbers.Number")
_WITHOUT_FORM = ("builtins.object", "builtins.bool", "builtins.NoneType")
# A test runner's exceptions would skip or stop a test. The others do things when they are imported.
_NEVER_IMPORTED = frozenset({"unittest", "antigravity", "this", "idlelib", "__main__", "pytest", "_pytest"})
# The modules of the challenge's packages.
INSTALLED: set[str] = set()


def is_provided(module: str) -> bool:
    """By the sandbox, and not by the program."""
    path = module.split(".")
    return (path[0] in sys.stdlib_module_names or path[0] in INSTALLED) and _NEVER_IMPORTED.isdisjoint(path)


def is_common(kind: type) -> bool:
    """Whether each side has this type of its own, so that its name is enough."""
    name = full_name(kind)
    if name in FORMS or name in _WITHOUT_FORM:
        return True
    module = str(kind.__module__)
    is_interface = name in _BARE_INTERFACES or (
        module in _INTERFACES and bool(vars(kind).get("__abstractmethods__"))
    )
    return bool(
        (issubclass(kind, BaseException) or is_interface)
        and is_provided(module)
        and getattr(sys.modules.get(module), kind.__name__, None) is kind
    )


def class_in_a_package(mirror: type) -> type | None:
    """This side's own copy of the nearest such ancestor, for `isinstance`. It is never one of plain data."""
    for base in mirror.__mro__ if INSTALLED else ():
        if (module := str(base.__module__)).partition(".")[0] in INSTALLED and module in sys.modules:
            kind = vars(sys.modules[module]).get(base.__name__)
            if isinstance(kind, type):
                return None if any(map(is_exact, kind.__mro__)) or form_of(kind) else kind
    return None


def common_type(name: str) -> type:
    module, _, last = name.rpartition(".")
    if name in _UNNAMED:
        return _UNNAMED[name]
    kind = getattr(import_module(module), last) if is_provided(module) else None
    if not (isinstance(kind, type) and is_common(kind)):
        raise TypeError(f"{name} is no type of plain data")
    return kind
