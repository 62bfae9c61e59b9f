"""Makes frozen dataclasses quicker to build. A large run builds millions."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, fields, replace
from functools import wraps
from operator import attrgetter
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)
Frozen = TypeVar("Frozen")

_LAYOUTS: dict[type, tuple[Callable[[Any], tuple[Any, ...]], dict[str, int]]] = {}
"""For each class with a quick `__init__`: a function that gives its fields' values, and each field's position."""


def quick_init(cls: Class) -> Class:
    """Gives a frozen dataclass an equivalent `__init__` that takes less than half the time.

    The one that `dataclass` writes looks up and calls `object.__setattr__` for each field. This one stores each value
    straight into its slot, or into the object's dict. It is for classes without `__post_init__` or keyword-only fields.
    """
    usual = vars(cls)["__init__"]
    parameters = inspect.signature(usual).parameters
    names: dict[str, Any] = {}
    lines = [f"def __init__({', '.join(parameters)}):"]
    for field in fields(cls):
        name = field.name
        if field.default_factory is not MISSING:
            names |= {"_absent": parameters[name].default, f"_new_{name}": field.default_factory}
            lines.append(f"if {name} is _absent: {name} = _new_{name}()")
        if "__slots__" in vars(cls):
            names[f"_set_{name}"] = vars(cls)[name].__set__
            lines.append(f"_set_{name}(self, {name})")
        else:
            lines.append(f"self.__dict__[{name!r}] = {name}")
    exec("\n    ".join(lines), names)
    names["__init__"].__defaults__ = usual.__defaults__
    cls.__init__ = wraps(usual)(names["__init__"])  # type: ignore[misc]
    if len(positions := {field.name: position for position, field in enumerate(fields(cls))}) > 1:
        _LAYOUTS[cls] = attrgetter(*positions), positions
    return cls


def quick_replace(original: Frozen, **changes: Any) -> Frozen:
    """What `dataclasses.replace` returns. For a class with a quick `__init__` it takes less than half the time."""
    cls: Any = type(original)
    if cls not in _LAYOUTS:  # such as a user's subclass
        return replace(original, **changes)  # type: ignore[type-var]
    values_of, positions = _LAYOUTS[cls]
    values = list(values_of(original))
    for name, value in changes.items():
        values[positions[name]] = value
    return cls(*values)
