"""Quicker ways to build and copy frozen dataclasses. A large run builds millions."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, fields, replace
from functools import cache, cached_property, wraps
from operator import attrgetter
from typing import Any, Self, TypeVar, overload

Class = TypeVar("Class", bound=type)
T = TypeVar("T")


def quick_init(cls: Class) -> Class:
    """Gives a frozen dataclass with slots an equivalent `__init__` that takes half the time.

    The one that `dataclass` writes calls `object.__setattr__` for each field. This one stores each value straight into
    its slot. It is for classes without `__post_init__` or keyword-only fields.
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
        names[f"_set_{name}"] = vars(cls)[name].__set__
        lines.append(f"_set_{name}(self, {name})")
    exec("\n    ".join(lines), names)
    names["__init__"].__defaults__ = usual.__defaults__
    cls.__init__ = wraps(usual)(names["__init__"])  # type: ignore[misc]
    return cls


def quick_replace(original: T, **changes: Any) -> T:
    """What `dataclasses.replace` returns, in about half the time."""
    cls: Any = type(original)
    if (layout := _layout(cls)) is None:
        return replace(original, **changes)  # type: ignore[type-var]
    values_of, positions = layout
    values = list(values_of(original))
    for name, value in changes.items():
        values[positions[name]] = value
    return cls(*values)


@cache
def _layout(cls: Any) -> tuple[Callable[[Any], tuple[Any, ...]], dict[str, int]] | None:
    """A getter of all fields, and each field's position. None if the constructor does not take them in order."""
    names = [field.name for field in fields(cls)]
    taken = [each.name for each in inspect.signature(cls).parameters.values() if each.kind != each.KEYWORD_ONLY]
    if taken != names or len(names) < 2:
        return None
    return attrgetter(*names), {name: position for position, name in enumerate(names)}


class kept_property(cached_property[T]):
    """A `cached_property` that takes no lock, and leaves the object's `__dict__` alone.

    In Python 3.11 and 3.12, an object's attributes are four times slower to read once that dict has been asked for.
    """

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> T: ...
    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        value = self.func(instance)
        object.__setattr__(instance, self.func.__name__, value)
        return value
