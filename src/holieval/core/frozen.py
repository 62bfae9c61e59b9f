"""Makes frozen dataclasses quicker to build. A large run builds millions."""

import inspect
from dataclasses import MISSING, fields
from functools import wraps
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)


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
    return cls
