"""Stage 1: from what the user typed to run specs."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from holieval.config.entries import gather_entries
from holieval.config.expand import Expansion
from holieval.config.given_data import as_entries, is_text, one_by_one
from holieval.config.inference import Inference
from holieval.config.models import Models
from holieval.config.overrides import model_options
from holieval.config.own_tasks import OwnTasks
from holieval.config.peer_arguments import understand_peer
from holieval.config.protocol_choice import spelling
from holieval.core.garbage import rare_collection
from holieval.core.keywords import given_keywords, make_settings
from holieval.core.settings import Settings
from holieval.core.spec import RunEntry, RunSpec
from holieval.pipeline.baseline import find_baseline
from holieval.registry import load_plugins
from holieval.scenarios.loader import ScenarioLoader

Entries = str | RunEntry | Iterable[str | RunEntry]
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | RunEntry | os.PathLike) else list(value or ())


def _only_model(models: Any, settings: Settings) -> str | None:
    """The name of the command's model, if there is just one."""
    names = list(models) if isinstance(models, list | tuple) else [models]
    name = model_options(settings).get("pretrained") or (names[0] if len(names) == 1 else None)
    return name if isinstance(name, str) else None


class Plan:
    """A command's run specs and tasks, with the models and the scenario loader that go with them."""

    @rare_collection()
    def __init__(
        self,
        entries: Entries,
        conf_paths: Paths,
        tasks: Entries,
        models: Any,
        settings: Settings,
        helpers: Any = None,
        flags: Iterable[str] = (),
        baseline: Any = None,
    ) -> None:
        """`flags` are the options' names as the user spelt them: as flags, or as Python keywords.

        `baseline` is the value of --until-decided, as `holieval.run` was given it.
        """
        models, settings = understand_peer(models, settings)
        load_plugins(settings.plugins)
        faults: list[str] = []
        own = OwnTasks(settings, _only_model(models, settings))
        gathered, asked = gather_entries(_listed(entries), _listed(conf_paths), _listed(tasks), own, faults)
        self.settings, self.loader = settings, ScenarioLoader(settings)
        self.models = Models(settings, own.unaliased(models), helpers)
        self.baseline = find_baseline(settings.until_decided if baseline is None else baseline, self.models, own)
        self.inference = Inference(self.loader)
        expansion = Expansion(settings, self.models, self.inference, own, spelling(flags, models))
        self.specs = expansion.run_specs(gathered, faults)
        self.tasks = expansion.tasks(asked)

    def is_candidate(self, spec: RunSpec) -> bool:
        """Whether --until-decided holds the run against a baseline."""
        return self.baseline is not None and spec.adapter_spec.model_deployment != self.baseline.deployment


def plan_of(
    entries: Any = (),
    conf_paths: Paths = (),
    tasks: Any = (),
    models: Any = None,
    helper_models: Mapping[str, Any] | None = None,
    **options: Any,
) -> Plan:
    """The plan for the arguments of `holieval.run`. Scenarios, rows and metrics given as objects get names here."""
    keys, given = [], one_by_one(entries)
    for name, task in one_by_one(tasks):
        if is_text(task):
            keys.append(task)
        else:
            given.append((name, task))
    descriptions = as_entries(given, options.pop("reading", None))
    if options.get("metrics") is not None:
        from holieval.config.given_metrics import metric_names

        options["metrics"] = metric_names(options["metrics"])
    baseline = options.pop("until_decided", None)
    settings, flags = make_settings(options), given_keywords(options)
    return Plan(descriptions, conf_paths, keys, models, settings, helper_models, flags, baseline)
