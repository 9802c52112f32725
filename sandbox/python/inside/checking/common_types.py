"""The types and modules that each side has of its own, so that a name is enough to pass one."""

import sys
from importlib import import_module
from types import MappingProxyType

from runstone.sandbox.python.inside.checking.forms import FORMS, full_name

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
_NEVER_IMPORTED = frozenset({"unittest", "antigravity", "this", "idlelib", "__main__"})


def is_standard(module: str) -> bool:
    path = module.split(".")
    return path[0] in sys.stdlib_module_names and _NEVER_IMPORTED.isdisjoint(path)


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
        and is_standard(module)
        and getattr(sys.modules.get(module), kind.__name__, None) is kind
    )


def common_type(name: str) -> type:
    module, _, last = name.rpartition(".")
    if name in _UNNAMED:
        return _UNNAMED[name]
    kind = getattr(import_module(module), last) if is_standard(module) else None
    if not (isinstance(kind, type) and is_common(kind)):
        raise TypeError(f"{name} is no type of plain data")
    return kind
