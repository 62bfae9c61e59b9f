"""Scenarios and rows that a program hands to `holieval.run`. Each is registered, and then run by its name.

An entry may be a list of dicts, a dict of columns, a DataFrame, a `datasets.Dataset`, a `Path`, a list of `Instance`s,
or a `Scenario` class or object. Rows are understood as a file of your own is. The arguments of `custom` go in a dict:
`reading={"question": "ticket", "answer": "team"}`. For prompts that have no right answers, give `reading={"kind":
"prompts"}`, and the first of your `metrics` is the primary score.

A scenario is called after its class. Rows are called after their content, as in `rows-3fa9c1`. To name either, give a
dict: `he.run({"tickets": frame}, ...)`.
"""

import inspect
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from holieval.core.instance import Instance
from holieval.core.plain import digest
from holieval.core.spec import RunEntry
from holieval.core.typed import from_mapping, parameters
from holieval.data.own_data import ReadingOptions
from holieval.errors import DataError, InputError
from holieval.protocols import chat
from holieval.protocols.recipe import Recipe
from holieval.registry import Registry
from holieval.scenarios.custom import Custom
from holieval.scenarios.scenario import SCENARIOS, Scenario

_FORMS = "Give a description such as 'mmlu:subject=anatomy', a Scenario, a list of dicts, a DataFrame or a Dataset."
_ARGUMENTS_IN_PYTHON = (
    "In Python such arguments go in a dict, as in reading={'answer': 'team'}, "
    "or reading={'kind': 'prompts'} if only your metrics score the replies."
)
_GIVEN = "_is_given_object"
"""The attribute that marks a class which stands for a given object."""


def is_text(entry: object) -> bool:
    return isinstance(entry, str | RunEntry)


def one_by_one(given: Any) -> list[tuple[str | None, Any]]:
    """Each description, scenario or set of rows in what was given, with the name that a dict gave it."""
    if type(given) is dict and given and all(map(_is_whole_set, given.values())):
        return [(str(name), each) for name, each in given.items()]
    if given is None:
        return []
    if is_text(given) or isinstance(given, Mapping) or _is_whole_set(given) or not isinstance(given, Iterable):
        return [(None, given)]
    items = list(given)  # it may be a generator
    if len(items) > 1 and all(isinstance(item, list | tuple) and not _is_whole_set(item) for item in items):
        # Each pair of a question and its answer would otherwise be a benchmark of two texts.
        raise InputError(
            f"the row {str(items[0])[:60]} has no names for its parts. "
            "Give each row as a dict, as in {'question': ..., 'answer': ...}."
        )
    return [(None, items)] if _is_whole_set(items) else [(None, item) for item in items]


def _is_whole_set(value: Any) -> bool:
    """Whether it is one scenario or one table, rather than several entries or one column."""
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], Mapping | Instance)
    is_table = not isinstance(value, Mapping) and any(hasattr(value, name) for name in ("columns", "column_names"))
    return is_table or isinstance(value, Scenario | type | os.PathLike)


def as_entries(given: Sequence[tuple[str | None, Any]], reading: Mapping[str, Any] | None) -> list[str | RunEntry]:
    """A description for each item of `one_by_one`. `reading` holds arguments of `custom`, for reading rows."""
    entries: list[str | RunEntry] = []
    has_rows = False
    for name, item in given:
        if is_text(item):
            entries.append(item)
            continue
        if isinstance(item, Scenario | type):
            entry = _of_scenario(name, item)
        else:
            entry, has_rows = _of_rows(name, item, reading or {}), True
        if entry in entries:
            raise InputError(f"two of the entries are called {entry!r}. Name them: run({{'a': ..., 'b': ...}}, ...).")
        entries.append(entry)
    if reading and not has_rows:
        raise InputError(
            "reading= is for rows given as a list, a DataFrame or a Dataset, and there are none. "
            "A file's arguments go in its description, as in 'custom:path=faq.csv,question=NAME'."
        )
    return entries


def free_name(name: str, registry: Registry[Any], taken: Iterable[str] = ()) -> str:
    """The name as one word, with `my_` before it if it would hide something that is registered for its own sake."""
    name = re.sub(r"[^\w-]+", "_", name).strip("_") or "unnamed"
    is_taken = name in taken or (name in registry and _GIVEN not in vars(registry.get(name)))
    return free_name(f"my_{name}", registry) if is_taken else name


def register_subclass(name: str, base: Any, module: str, members: Mapping[str, Any]) -> str:
    """Registers a class that stands for a given object, and returns its name. `module` says whose code it is."""
    base.registry.register(name)(
        type(base)(name, (base,), {"name": name, "__module__": module, _GIVEN: True, **members})
    )
    return name


def copying(given: object) -> Any:
    """A constructor without arguments, which gives the new object the attributes of `given`."""

    def __init__(self: object) -> None:
        vars(self).update(vars(given))

    return __init__


def _register_scenario(name: str, base: type[Scenario], members: Mapping[str, Any]) -> str:
    # Task keys would be those of the class that it extends, and would replace them.
    own = {"tasks": staticmethod(dict), "task_groups": staticmethod(dict), "has_fixed_data": False}
    return register_subclass(free_name(name, SCENARIOS), base, base.__module__, own | dict(members))


def _of_scenario(name: str | None, given: Scenario | type) -> str:
    cls = given if isinstance(given, type) else type(given)
    if not issubclass(cls, Scenario):
        raise InputError(f"the class {cls.__name__} is not a Scenario. {_FORMS}")
    if inspect.isabstract(cls):
        raise InputError(f"the scenario {cls.__name__} has no get_instances(self, output_path). Define it.")
    own_name = vars(cls).get("name") or cls.__name__
    if given is not cls:
        return _register_scenario(name or _with_arguments(own_name, given), cls, {"__init__": copying(given)})
    if name is None and own_name in SCENARIOS and SCENARIOS.get(own_name) is cls:
        return own_name
    if required := [key for key, parameter in parameters(cls).items() if parameter.is_required]:
        raise InputError(f"the scenario {own_name} needs arguments. Give an object: {cls.__name__}({required[0]}=...)")
    return _register_scenario(name or own_name, cls, {})


def _with_arguments(name: str, scenario: object) -> str:
    """The name with those of the constructor's arguments that the object kept, so that two objects differ in it."""
    kept = [vars(scenario).get(key) for key in parameters(type(scenario))]
    return "-".join([name, *(str(value)[:30] for value in kept if isinstance(value, str | int | float | os.PathLike))])


class _Rows(Scenario):
    """Instances that are already read."""

    instances: list[Instance]

    def get_instances(self, output_path: str) -> list[Instance]:
        return self.instances


class _Prompts(_Rows):
    """Prompts that have no right answers. Only the metrics that the user adds score the replies."""

    def chat_recipe(self) -> Recipe:
        return Recipe(chat.adapter_spec(), [])


def _of_rows(name: str | None, rows: Any, reading: Mapping[str, Any]) -> str:
    """Rows without a name are named after their content, so that the results of other rows never replace theirs."""
    if not isinstance(rows, Iterable | os.PathLike) and not _is_whole_set(rows):
        raise InputError(f"a value of type {type(rows).__name__} is not a run entry. {_FORMS}")
    if not isinstance(reading, Mapping):
        raise InputError("reading must be a dict, as in reading={'question': 'ticket', 'answer': 'team'}")
    are_prompts = reading.get("kind") == "prompts"
    scenario = _Prompts() if are_prompts else _Rows()
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], Instance):
        scenario.instances = list(rows)
    else:
        options = from_mapping(
            ReadingOptions, {**reading, "kind": "text"} if are_prompts else reading, "key of reading"
        )
        custom = Custom("the given rows", **vars(options))
        try:
            scenario.instances = custom.instances_in(rows)
        except DataError as error:
            if "=" not in str(error):  # it names no argument
                raise
            raise DataError(f"{error} {_ARGUMENTS_IN_PYTHON}") from error
        scenario.answer_kind, scenario.reorders_choices = custom.answer_kind, custom.reorders_choices
    usual_name = f"rows-{digest(scenario.instances)[:6]}"
    return _register_scenario(name or usual_name, type(scenario), {"__init__": copying(scenario)})
