"""The run spec that a description names, before any expander."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from holieval.config.description import format_description
from holieval.config.inference import Inference
from holieval.config.run_spec_sources import RunSpecSource
from holieval.config.tasks import task_key
from holieval.core.spec import RunSpec, ScenarioSpec
from holieval.core.typed import bind, convert, parameters
from holieval.errors import InputError, reported_as, unknown
from holieval.protocols import chat, default, olmes
from holieval.protocols.recipe import PROTOCOLS, Recipe
from holieval.registry import is_built_in
from holieval.scenarios.loader import ScenarioData, create_scenario
from holieval.scenarios.scenario import RUN_SPEC_FUNCTIONS, SCENARIOS, Scenario, is_inferred

log = logging.getLogger("holieval")

FILE_ENDINGS = (".conf", ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".txt")
_REFUSED = {"only_contrast": "HELM's contrast sets are not supported. Remove it to run the ordinary instances."}


def is_known(name: str) -> bool:
    return name in SCENARIOS or name in RUN_SPEC_FUNCTIONS


def base_spec(
    name: str,
    given: Mapping[str, str],
    other_keys: Collection[str],
    inference: Inference,
    sources: Collection[RunSpecSource] = (),
) -> tuple[RunSpec, set[str]]:
    """The spec, and the keys that went into it. Keys that it does not take must be among `other_keys`.

    A name that holieval lacks is looked for in the `sources`.
    """
    if not is_known(name):
        if name.endswith(FILE_ENDINGS):
            flag = f"--conf-paths {name}" if name.endswith(".conf") else f"custom:path={name}"
            raise InputError(f"{name!r} is a file, not a scenario. Give it as {flag}")
        known = SCENARIOS.names() + RUN_SPEC_FUNCTIONS.names()
        for source in sources:
            if borrowed := source.find(name, given, other_keys):
                return borrowed
            known += source.names()
        raise unknown("scenario", name, known, "`holieval list` shows them all; load your own with --plugins FILE.py.")
    if name in RUN_SPEC_FUNCTIONS:
        function = RUN_SPEC_FUNCTIONS.get(name)
        used = check_keys(given, parameters(function), other_keys)
        spec = _call(function, bind(function, given))
        if not isinstance(spec, RunSpec):
            raise InputError(f"the run spec function {name} returned {type(spec).__name__}, not a RunSpec")
    else:
        spec, used = _from_recipe(SCENARIOS.canonical(name) or name, given, other_keys, inference)
    method = given["method"] if "method" in given.keys() - used else spec.adapter_spec.method  # an expander will set it
    return replace(spec, primary_metric=spec.primary_metric or _main_metric(spec, method)), used


def _main_metric(spec: RunSpec, method: str) -> str | None:
    """The main metric that a ported scenario's `get_metadata` names, if the run is sure to compute it."""
    if SCENARIOS.get(spec.scenario_spec.class_name).get_metadata is None:
        return None
    from holieval.metrics.metric import declarations

    with reported_as(InputError, "get_metadata failed"):
        try:
            main: str = create_scenario(spec.scenario_spec).get_metadata().main_metric
        except NotImplementedError:
            return None
    adapter_spec = replace(spec.adapter_spec, method=method)
    if any(main in declarations(metric, adapter_spec) for metric in spec.metric_specs):
        return main
    if main != "unknown":  # HELM's word for none
        log.warning(
            "%s: no metric of the run is known to give %s, its scenario's main metric, so its first score is the "
            "primary one. To choose another, give --primary-metric NAME.",
            *(spec.name, main),
        )
    return None


def _from_recipe(
    name: str, given: Mapping[str, str], other_keys: Collection[str], inference: Inference
) -> tuple[RunSpec, set[str]]:
    cls = SCENARIOS.get(name)
    recipes = _offered(cls)
    protocol = given.get("protocol", next(iter(recipes)))
    if protocol not in recipes:
        if protocol in PROTOCOLS:
            raise InputError(f"{name} has no {protocol} protocol. Choose from: {', '.join(recipes)}.")
        raise unknown("protocol", protocol, recipes)

    function = recipes[protocol]
    switches = ["protocol", "full"] if protocol in olmes.REGIMES else ["protocol"]
    used = check_keys(given, {*switches, *parameters(cls), *parameters(function)}, other_keys)
    scenario_spec, recipe_arguments = ScenarioSpec(name, bind(cls, given)), bind(function, given)
    if function in (_default_recipe, _chat_recipe):
        infer = partial(_call, function, recipe_arguments)
        recipe = inference.answer(scenario_spec, [protocol, recipe_arguments], Recipe, infer)
    else:
        recipe = _call(function, recipe_arguments, create_scenario(scenario_spec))
    if full := "full" in switches and convert("full", given.get("full", "false"), bool):
        recipe, recipe_arguments = recipe.with_fields(max_eval_instances=None), recipe_arguments | {"full": True}

    shown = scenario_spec.args | ({} if protocol in ("helm", "default") else {"protocol": protocol}) | recipe_arguments
    run_name = format_description(name, {key: value for key, value in shown.items() if value is not None})
    task = recipe.task or task_key(cls, scenario_spec.args, protocol, recipe_arguments.get("variant"), full)
    return replace(recipe.run_spec(scenario_spec, protocol, run_name), task=task), used


def _offered(cls: type[Scenario]) -> dict[str, Callable[..., Recipe]]:
    """A scenario's recipes, the usual one first, with those that can be worked out from its instances."""
    recipes = cls.recipes()
    if is_inferred(cls):
        return {"default": _default_recipe, "chat": _chat_recipe} | recipes
    if "chat" not in recipes and not is_built_in(cls):
        return recipes | {"chat": _chat_recipe}
    return recipes


# These two are shaped like a scenario's recipe methods, with its loaded data for `self`.
def _default_recipe(self: ScenarioData, method: default.Method | None = None) -> Recipe:
    return default.recipe(self.instances, method, self.scenario.answer_kind)


def _chat_recipe(self: ScenarioData) -> Recipe:
    kind = self.scenario.answer_kind or chat.kind_of(self.instances)
    if kind is None:
        raise InputError("protocol=chat needs single questions with right answers, which this data lacks. Remove it.")
    return chat.recipe_for(self.instances, kind)


def check_keys(given: Mapping[str, str], own: Collection[str], other_keys: Collection[str]) -> set[str]:
    """The given keys that are among `own`. A key that is not among `other_keys` either is an error."""
    for key in given:
        if key not in own and key not in other_keys:
            if key in _REFUSED:
                raise InputError(f"{key} does not apply: {_REFUSED[key]}")
            takes = ", ".join(sorted(own))
            raise unknown("argument", key, [*own, *other_keys], f"Its own arguments are: {takes}." if takes else "")
    return set(given) & set(own)


def _call(function: Callable[..., Any], arguments: dict[str, Any], *first: Any) -> Any:
    with reported_as(InputError, f"{function.__name__} failed"):
        return function(*first, **arguments)
