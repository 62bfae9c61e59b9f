"""From a ScenarioSpec to checked instances with ids."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from holieval.core.frozen import quick_replace
from holieval.core.instance import ALL_SPLITS, Instance
from holieval.core.plain import digest
from holieval.core.settings import Settings
from holieval.core.spec import ScenarioSpec
from holieval.data.hub import DataSource
from holieval.data.notices import Notices
from holieval.errors import DataError, describe, reported_as, suggest, unknown
from holieval.scenarios.scenario import SCENARIOS, Scenario


@dataclass(frozen=True)
class ScenarioData:
    scenario: Scenario
    instances: list[Instance]
    paths: list[Path]
    """The local files and folders that the instances came from."""
    revisions: dict[str, str]
    """The commit of each data set that was read from the Hub."""

    @cached_property
    def digest(self) -> str:
        return digest(self.instances)


def create_scenario(spec: ScenarioSpec) -> Scenario:
    cls = SCENARIOS.get(spec.class_name)
    with reported_as(DataError, f"cannot create the scenario {spec.class_name}"):
        return cls(**spec.args)


class ScenarioLoader:
    """Loads each scenario once, however many runs and models use it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._loaded: dict[str, ScenarioData | DataError] = {}
        self._notices: dict[str, Notices] = {}

    def notices(self, spec: ScenarioSpec) -> Notices:
        """What this command has said about the scenario's data."""
        return self._notices.setdefault(digest(spec), Notices())

    def load(self, spec: ScenarioSpec) -> ScenarioData:
        key = digest(spec)
        if key not in self._loaded:
            try:
                self._loaded[key] = self._reword(spec) if spec.wording else self._read(spec)
            except DataError as error:
                self._loaded[key] = error
        loaded = self._loaded[key]
        if isinstance(loaded, DataError):
            raise loaded
        return loaded

    def _read(self, spec: ScenarioSpec) -> ScenarioData:
        scenario = create_scenario(spec)
        name = scenario.name or type(scenario).__name__
        scenario.data = DataSource(
            self.settings.data_roots, wants_examples=self.settings.num_shots != 0, helm_python=self.settings.helm_python
        )
        scenario.data.notices = self.notices(spec)
        downloads = Path(self.settings.output_path).expanduser() / "scenarios" / name
        with reported_as(DataError, f"{type(scenario).__name__}.get_instances failed"):
            if not type(scenario).__module__.startswith("holieval."):
                downloads.mkdir(parents=True, exist_ok=True)
            instances = list(scenario.get_instances(str(downloads)))
        for position, instance in enumerate(instances):
            if fault := _fault(instance):
                raise DataError(f"instance {position} of the scenario {name} {fault}")
        return ScenarioData(scenario, _with_ids(instances, name), sorted(scenario.data.paths), scenario.data.revisions)

    def _reword(self, spec: ScenarioSpec) -> ScenarioData:
        plain = self.load(replace(spec, wording=None))
        reword = getattr(plain.scenario, spec.wording or "", None)
        if not callable(reword):
            raise unknown("wording", spec.wording, [], f"It must be a method of {type(plain.scenario).__name__}.")
        instances: list[Instance] = []
        for position, instance in enumerate(plain.instances):
            try:
                instances.append(reword(instance))
            except Exception as error:
                raise DataError(
                    f"the wording {spec.wording} failed on instance {instance.id}: {describe(error)}"
                ) from error
            if fault := _fault(instances[-1]):
                raise DataError(f"instance {position} in the wording {spec.wording} {fault}")
        return replace(plain, instances=instances)


def _fault(instance: object) -> str | None:
    if not isinstance(instance, Instance):
        return f"is a {type(instance).__name__}, not an Instance. Build it with Instance.choice or Instance.answer."
    if instance.split not in ALL_SPLITS:
        return f"has the split {instance.split!r}. {suggest(str(instance.split), ALL_SPLITS)}"
    try:
        texts = [instance.input.text, *(reference.output.text for reference in instance.references)]
    except (AttributeError, TypeError):
        return "must hold an Input and a list of Reference(Output(text))."
    wrong = [text for text in texts if not isinstance(text, str)]
    return f"holds {wrong[0]!r} where text belongs. Convert it with str()." if wrong else None


def _with_ids(instances: list[Instance], name: str) -> list[Instance]:
    has_ids = all(instance.id is not None for instance in instances)
    seen: Counter[str | None] = Counter()
    numbered = []
    for position, instance in enumerate(instances):
        own = str(instance.id) if has_ids else None
        key = instance.key or own or f"{instance.split}/{seen[instance.split]}"
        numbered.append(quick_replace(instance, id=own or f"id{position}", key=key))
        seen[instance.split] += 1
    repeated = [id_ for (id_, _), count in Counter((i.id, i.split) for i in numbered).items() if count > 1]
    if repeated:
        raise DataError(f"the scenario {name} gives the id {repeated[0]!r} to several instances. Make them distinct.")
    return numbered
