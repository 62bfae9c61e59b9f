"""From run entries to run specs, with every fault reported at once."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from holieval.config.base_spec import base_spec, is_known
from holieval.config.decoding import suited_to_model
from holieval.config.description import format_description, parse_description
from holieval.config.entries import entry_of
from holieval.config.expanders import EXPANDERS, adapter_fields, follow_format, marked, set_field, with_fields
from holieval.config.inference import Inference
from holieval.config.models import Models
from holieval.config.overrides import run_overrides
from holieval.config.own_tasks import OwnTasks
from holieval.config.prompts import read_prompts, variants
from holieval.config.protocol_choice import ProtocolChoice, description_under_chat
from holieval.config.run_spec_sources import RUN_SPEC_SOURCES, RunSpecSource
from holieval.core.deployment import Deployment
from holieval.core.settings import Settings
from holieval.core.spec import RunEntry, RunSpec
from holieval.core.task import Task
from holieval.core.typed import convert
from holieval.errors import InputError, NotInstalledError, raise_all, suggest
from holieval.protocols import olmes
from holieval.scenarios.scenario import RUN_SPEC_FUNCTIONS, SCENARIOS

log = logging.getLogger("holieval")

_MODEL_KEYS = ("model", "model_deployment")
_JUDGE_KEYS = ("judge", *(f"judge_{name}" for name in ("mode", "rubric", "scale", "baseline", "labels", "max_tokens")))
_METRIC_KEYS = ("metrics", "primary_metric", *_JUDGE_KEYS)
_LATE_KEYS = (*_MODEL_KEYS, *_METRIC_KEYS, "follow_format_instructions", "target_error", "groups")
_CUT_THE_START = ("lm_eval", *olmes.REGIMES)
"""The protocols whose tools cut the start token off with the rest of a long prompt."""


def report_faults(faults: Sequence[str], settings: Settings, others_remain: bool) -> None:
    """Raises the faults as one error, or under --skip-unknown only logs them if something is left to run."""
    if settings.skip_unknown and others_remain:
        for fault in dict.fromkeys(faults):
            log.warning("Skipped %s", fault)
    else:
        raise_all(faults, "Add --skip-unknown to run the other entries." if others_remain else "")


def _identity(entry: RunEntry) -> tuple[str | None, ...]:
    return (entry.description, entry.source, *(entry.groups or ()))


def _stand_in(name: str, arguments: dict[str, str], usual: RunSpec) -> tuple[str, dict[str, str]]:
    """The description's name and arguments, or those of the benchmark that takes its place under `chat`."""
    if arguments.get("protocol") != "chat" or not (description := description_under_chat(usual)):
        return name, arguments
    name, own = parse_description(description)
    return name, own | {key: value for key, value in arguments.items() if key not in usual.scenario_spec.args}


class Expansion:
    """Turns one command's entries into run specs."""

    def __init__(
        self, settings: Settings, models: Models, inference: Inference, own: OwnTasks, spelling: Collection[str]
    ) -> None:
        self.settings, self.models, self.inference, self.own = settings, models, inference, own
        self._spelling = spelling
        self._protocols = ProtocolChoice(models, inference, spelling)
        self._expanded: dict[tuple[str | None, ...], list[RunSpec]] = {}
        self._bases: dict[str, tuple[RunSpec, set[str]]] = {}
        self._other_keys = [*EXPANDERS, *_LATE_KEYS, "label", *adapter_fields()]
        self._prompts = read_prompts(settings.prompts)
        self._groups_seen: set[str] = set()
        self._other_models = 0
        self._has_judged_runs = False

    def run_specs(self, entries: Sequence[RunEntry], faults: list[str]) -> list[RunSpec]:
        """The specs of all the entries, each once. `faults` holds those found so far."""
        specs: dict[str, RunSpec] = {}
        most = self.settings.priority
        names_by_need: dict[str, list[str]] = {}
        places_by_fault: dict[str, list[str]] = {}
        for entry in entries:
            if most is not None and entry.priority is not None and entry.priority > most:
                continue
            try:
                expanded = self._expanded[_identity(entry)] = list(self._expand(entry))
                for spec in expanded:
                    if specs.setdefault(spec.name, spec) != spec:
                        raise InputError(
                            f"it differs from {specs[spec.name].description}, but HELM's naming gives both the "
                            f"folder {spec.name}. Add a different label=NAME to each, or run them with different "
                            "values of --suite."
                        )
            except NotInstalledError as error:
                names_by_need.setdefault(str(error), []).append(entry.description.partition(":")[0])
            except InputError as error:
                place = f"{entry.origin}: {entry.description}" if entry.origin else entry.description
                if self.settings.skip_unknown:  # the user must hear of each entry that does not run
                    faults.append(f"{place}: {error}")
                else:
                    places_by_fault.setdefault(str(error), []).append(place)
        for fault, places in places_by_fault.items():
            others = f" and {len(places) - 1} more" if len(places) > 1 else ""
            faults.append(f"{places[0]}{others}: {fault}")
        for need, names in names_by_need.items():
            count = f" ({len(names)} entries)" if len(names) > 1 else ""
            faults.append(f"{', '.join(dict.fromkeys(names))}{count}: {need}")
        report_faults(faults, self.settings, bool(specs))
        if self._other_models and specs:
            log.warning(
                "%d entries are left out, because they name models other than those of --model. To run an entry on "
                "every model, write model=text in it.",
                self._other_models,
            )
        if not specs:
            raise InputError(f"there is nothing to run. {self._why_nothing(entries)}")
        if self.settings.judge and not self._has_judged_runs:
            raise InputError("no run needs --judge. Remove it, or add judge=MODEL to the description of any run.")
        self._protocols.announce()
        return list(specs.values())

    def tasks(self, asked: Sequence[tuple[RunEntry, Task]]) -> list[Task]:
        """Each task once for each model and prompt, with the names of its runs. Call it after `run_specs`."""
        tied = []
        for entry, task in asked:
            by_model: dict[tuple[str, str | None], dict[str, RunSpec]] = {}
            for leaf in task.leaves:
                for spec in self._expanded.get(_identity(entry_of(leaf, entry)), ()):
                    specs = by_model.setdefault((spec.adapter_spec.model_deployment, spec.prompt), {})
                    if specs.setdefault(leaf.description, spec) != spec:
                        raise InputError(
                            f"{leaf.origin or leaf.key}: {leaf.description} gives several runs of one model, but a "
                            "task is one run. Write a task for each, and a suite that holds them."
                        )
            tied += [self._tied(task, specs) for specs in by_model.values()]
        return tied

    def _tied(self, task: Task, specs: dict[str, RunSpec]) -> Task:
        """The task with the names of its runs. Its key says so if they ran under `chat` by default."""
        ran = [specs[leaf.description] for leaf in task.leaves if leaf.description in specs]
        if all(spec.protocol == "chat" for spec in ran) and self.own.has(f"{task.key}::chat"):
            task = replace(task, key=f"{task.key}::chat")
        if (spec := specs.get(task.description)) is None:
            return replace(task, members=[self._tied(member, specs) for member in task.members])
        overrides = run_overrides(self.settings, spec.adapter_spec)
        flags = [
            part for part in re.split("[:,]", spec.name) if part.partition("=")[0] in (*overrides, "prompt", "label")
        ]
        return replace(task, run=spec.name, flags=",".join(flags))

    def _why_nothing(self, entries: Sequence[RunEntry]) -> str:
        if not entries:
            return (
                "Name a benchmark with --task, --run-entries or --conf-paths, as in: holieval run --task "
                "everyday_quiz --model mock"
            )
        if self._groups_seen and (wanted := self.settings.groups_to_run):
            return f"No run is in the group {wanted[0]!r}. {suggest(wanted[0], self._groups_seen)}"
        if self._other_models:
            return "The entries name other models than those chosen. Write model=text in them, or drop --model."
        return f"Every entry's priority is above {self.settings.priority}. Raise --priority, or remove it."

    def _expand(self, entry: RunEntry) -> Iterator[RunSpec]:
        asked, given = parse_description(entry.description)
        extra_groups = [*(entry.groups or ()), *filter(None, given.pop("groups", "").split("|"))]
        usual, _ = self._base(asked, given)
        given = self._with_system_instruction(self._with_judge_flag(given, usual), usual)
        deployments = self.models.for_entry(self.own.unaliased(given.get("model")), given.get("model_deployment"))
        if not deployments:
            self._other_models += 1
        for deployment in deployments:
            name, arguments = _stand_in(asked, self._with_protocol(entry, asked, given, usual, deployment), usual)
            arguments = arguments | {"model": self._name_of(deployment, given)}
            groups = {"groups": "|".join(extra_groups)} if extra_groups else {}
            description = format_description(name, arguments | groups)
            for spec in self._specs(name, arguments, deployment):
                spec = self._finished(
                    replace(spec, description=description), extra_groups, "max_eval_instances" in given
                )
                self._groups_seen.update(spec.groups)
                if not self.settings.groups_to_run or set(spec.groups) & set(self.settings.groups_to_run):
                    yield spec

    def _with_judge_flag(self, given: dict[str, str], usual: RunSpec) -> dict[str, str]:
        """The description's arguments, with the model of --judge if its run needs a judge."""
        if self.settings.judge is None:
            return given
        from holieval.config.judges import wants_judge

        if not wants_judge(usual, given):
            return given
        self._has_judged_runs = True
        return {"judge": self.settings.judge} | given

    def _with_system_instruction(self, given: dict[str, str], usual: RunSpec) -> dict[str, str]:
        """The description's arguments, with the key that gives lm-evaluation-harness's prompts for its own flag."""
        text = run_overrides(self.settings, usual.adapter_spec).get("system_prompt")
        if not text or "--system-instruction" not in self._spelling or usual.protocol != "lm_eval":
            return given
        # The key shows in the run's name, so it is added only where it changes the prompts.
        stands_apart = self.settings.apply_chat_template or text[-1].isspace()
        return given if stands_apart and not text.endswith("\\n") else {"exact_system_prompt": "true"} | given

    def _base(self, name: str, arguments: dict[str, str]) -> tuple[RunSpec, set[str]]:
        """The spec before any expander, and the keys that went into it. Each is built once for all models."""
        own = {key: value for key, value in arguments.items() if key not in EXPANDERS and key not in _LATE_KEYS}
        key = format_description(name, own)
        if key not in self._bases:
            sources = () if is_known(name) else self._other_tools
            self._bases[key] = base_spec(name, own, self._other_keys, self.inference, sources)
        return self._bases[key]

    @cached_property
    def _other_tools(self) -> list[RunSpecSource]:
        return [source(self.settings) for _, source in RUN_SPEC_SOURCES.items()]

    def _with_protocol(
        self, entry: RunEntry, name: str, arguments: dict[str, str], usual: RunSpec, deployment: Deployment
    ) -> dict[str, str]:
        """The description's arguments, with the protocol where repeating them alone could give another one."""
        choice, protocol = self._protocols, None
        if name in RUN_SPEC_FUNCTIONS or name not in SCENARIOS or usual.protocol == "chat":
            return arguments
        if choice.has_chat(usual) and not choice.is_named(entry, arguments, usual):
            if choice.is_implied(entry, arguments, usual):
                protocol = usual.protocol
            elif choice.speaks_as_chat(usual, arguments, deployment):
                protocol = "chat"
        if protocol == "chat":
            choice.note_replaced(entry, usual)
        else:
            choice.note_kept(entry, arguments, usual, deployment)
        if protocol is None:
            return arguments
        return {"protocol": protocol} | {key: value for key, value in arguments.items() if key != "protocol"}

    def _specs(self, name: str, arguments: dict[str, str], deployment: Deployment) -> list[RunSpec]:
        """The specs of one description and one model, after all its keys and the flags that act as keys."""
        base, used = self._base(name, arguments)
        base = with_fields(base, model=deployment.model, model_deployment=deployment.name)
        overrides = run_overrides(self.settings, base.adapter_spec)
        *others, (last, value) = arguments.items()
        keys = dict(others) | overrides | {last: value} if last == "model" else arguments | overrides
        if base.protocol == "chat":
            window = self._protocols.window(deployment)
            suited = suited_to_model(
                base.adapter_spec, keys, window, lambda: self.models.get(deployment.name).client.generation_config()
            )
            base = replace(base, adapter_spec=suited)
        specs = [base]
        for key, value in keys.items():
            if key != "label" and (key not in used or key in overrides):
                specs = [child for spec in specs for child in self._apply(spec, key, value, deployment)]
        added = {
            "metrics": "|".join(self.settings.metrics).replace(",", ";"),
            "primary_metric": self.settings.primary_metric,
        }
        for key, text in added.items():
            if text:
                specs = [child for spec in specs for child in self._apply(spec, key, text, deployment)]
        # Under `custom`, label= names a column.
        label = arguments["label"] if "label" in arguments.keys() - used else self.settings.label
        return [variant for spec in specs for variant in variants(spec, self._prompts, label)]

    def _name_of(self, deployment: Deployment, arguments: dict[str, str]) -> str:
        """The model's name, unless that would select another of its deployments."""
        is_default = "model_deployment" in arguments or self.models.resolve(deployment.model).name == deployment.name
        return deployment.model if is_default else deployment.name

    def _apply(self, spec: RunSpec, key: str, value: str, deployment: Deployment) -> list[RunSpec]:
        """The specs that one key of a description makes of a spec."""
        if key in _MODEL_KEYS:
            return [marked(spec, key, value)]
        if key == "system_prompt" and value == self.settings.system_prompt:
            # A flag's text may hold \text or \neq, so only its ending is read for escapes.
            text = value if spec.adapter_spec.exact_system_prompt else re.sub(r"\\n(?=(\\n)*\Z)", "\n", value)
            return [marked(with_fields(spec, system_prompt=text), key, value)]
        if key == "metrics":
            from holieval.config.added_metrics import add_metrics

            return [marked(add_metrics(spec, value, self.settings.data_root), key, value)]
        if key == "primary_metric":
            from holieval.config.added_metrics import with_primary

            return [marked(with_primary(spec, value), key, value)]
        if key in _JUDGE_KEYS:
            from holieval.config.judges import with_judge

            return [marked(with_judge(spec, key, value), key, value)]
        if key == "target_error":
            target = Settings(target_error=convert(key, value, float)).target_error
            return [marked(replace(spec, target_error=target), key, target)]
        if key == "follow_format_instructions":
            return follow_format(spec, value, lambda: self.models.get(deployment.name).window.chat)
        return EXPANDERS[key](spec, value) if key in EXPANDERS else set_field(spec, key, value)

    def _finished(self, spec: RunSpec, extra_groups: list[str], has_own_limit: bool) -> RunSpec:
        """The spec with the remaining flags applied. A limit replaces a protocol's own, and caps the description's."""
        adapter, settings = spec.adapter_spec, self.settings
        given = settings.max_eval_instances
        if isinstance(given, float):
            spec = with_fields(spec, eval_fraction=given)
            limit = adapter.max_eval_instances if has_own_limit else None
        else:
            limit = given or adapter.max_eval_instances
        if has_own_limit and limit and adapter.max_eval_instances:
            limit = min(limit, adapter.max_eval_instances)
        trials = settings.num_train_trials or adapter.num_train_trials if adapter.max_train_instances else 1
        spec = with_fields(spec, max_eval_instances=limit, num_train_trials=trials)
        if adapter.overflow == "cut_left" and adapter.keep_start_token is None and spec.protocol not in _CUT_THE_START:
            spec = with_fields(spec, keep_start_token=True)
        if spec.data_augmenter_spec:
            from holieval.config.augmentation import with_word_lists

            spec = with_word_lists(spec, settings.local_path)
        if (classifier := settings.toxicity_classifier) and any(m.class_name == "toxicity" for m in spec.metric_specs):
            metrics = [
                replace(m, args=m.args | {"classifier": classifier}) if m.class_name == "toxicity" else m
                for m in spec.metric_specs
            ]
            spec = marked(replace(spec, metric_specs=metrics), "toxicity_classifier", classifier)
        name = spec.name + (f",groups={'-'.join(sorted(extra_groups))}" if extra_groups else "")
        return replace(spec, name=name.replace("/", "_"), groups=spec.groups + extra_groups)
