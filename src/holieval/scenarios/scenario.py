"""The Scenario base class, and the registries that descriptions are looked up in."""

import hashlib
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

from holieval.core.instance import CORRECT_TAG, TRAIN_SPLIT, Instance, Reference
from holieval.core.spec import RunSpec
from holieval.data.hub import DataSource, Row
from holieval.errors import DataError
from holieval.protocols import chat
from holieval.protocols.recipe import Recipe
from holieval.registry import Registry
from holieval.scenarios.checked import CheckedProtocols

SCENARIOS: Registry[type["Scenario"]] = Registry("scenario", "holieval.scenarios", "holieval.harness.scenario")
RUN_SPEC_FUNCTIONS: Registry[Callable[..., RunSpec]] = Registry("run spec function", "holieval.scenarios")

OptionalMethod = Any
"""None, until a subclass defines a method of that name."""


class Scenario(ABC):
    """A source of instances. The arguments of `__init__` are the arguments of its description.

    A scenario follows a protocol by overriding that protocol's recipe, such as `helm_recipe`, with a method that
    returns the prompts and metrics. The method's arguments join the description's. A scenario without any recipe gets
    prompts and metrics that suit its instances.
    """

    registry: ClassVar[Registry[type["Scenario"]]] = SCENARIOS

    name: str = ""
    description: str = ""
    tags: list[str] = []
    version: str = "1"
    """Raise it whenever a change can move a score."""
    source: str = ""
    credit: str = ""
    licence: str = ""
    checked = CheckedProtocols()
    """The protocols that a test compares with the other tool."""
    caveat: str = ""
    """What the catalogue should add, such as what was left unchecked."""
    olmes_name: str = ""
    """Its name in OLMES's task keys, where that is another."""
    shares_names_with_lm_eval: bool = False
    """Whether lm-evaluation-harness has other tasks under its names. Ours are then asked for as NAME::chat."""
    group_average: Literal["micro", "macro"] | None = "micro"
    """How the tasks of each of its `task_groups` are averaged: by their sizes, equally, or not at all."""

    has_fixed_data: bool = True
    """If not, even a finished run reads its data again, to see whether it has changed."""

    data: DataSource = DataSource()
    """Set before `get_instances` is called."""

    helm_recipe: OptionalMethod = None
    lm_eval_recipe: OptionalMethod = None
    olmes_recipe: OptionalMethod = None
    olmo1_recipe: OptionalMethod = None
    default_recipe: OptionalMethod = None
    """For a scenario that follows no other tool."""
    chat_recipe: OptionalMethod = None
    """For a scenario that needs more than `answer_kind` says, such as another split or a wording."""
    answer_kind: chat.Kind | None = None
    """The kind of answer that its test split has. Stating it gives the scenario the protocol `chat`."""
    reorders_choices: bool = False
    """Whether it chooses the order of the choices, so that a letter means nothing in a reply to another prompt."""
    under_chat: OptionalMethod = None
    """For a scenario whose arguments decide whether `chat` can be its default: the description to run, or None."""
    get_metadata: OptionalMethod = None
    """As in HELM. Its `main_metric` becomes the primary metric."""

    @abstractmethod
    def get_instances(self, output_path: str) -> list[Instance]:
        """All instances, of all splits. `output_path` is a folder for downloads."""

    @classmethod
    def summary(cls) -> str:
        return cls.description or inspect.cleandoc(cls.__doc__ or "").split("\n")[0]

    @classmethod
    def recipes(cls) -> dict[str, Callable[..., Recipe]]:
        """The recipe of each protocol that the scenario follows, as a function of the scenario and its arguments."""
        peers = {
            "helm": cls.helm_recipe,
            "lm_eval": cls.lm_eval_recipe,
            "olmes": cls.olmes_recipe,
            "olmo1": cls.olmo1_recipe,
        }
        recipes = {protocol: recipe for protocol, recipe in peers.items() if recipe}
        if not recipes and cls.default_recipe:
            recipes["default"] = cls.default_recipe
        if cls.chat_recipe or cls.answer_kind:
            recipes["chat"] = cls.chat_recipe or _chat_recipe_by_kind
        return recipes

    @classmethod
    def protocols(cls) -> list[str]:
        """The named protocols that the scenario follows."""
        return [protocol for protocol in cls.recipes() if protocol != "default"]

    @classmethod
    def tasks(cls) -> dict[str, dict[str, Any]]:
        """The names that `--task` takes, each with the arguments that it stands for."""
        return {cls.name: {}}

    @classmethod
    def task_groups(cls) -> dict[str, list[str]]:
        """Names that stand for several tasks, or for other groups."""
        return {}

    @classmethod
    def olmes_task_groups(cls) -> dict[str, list[str]]:
        """The same groups, with the members that OLMES gives them."""
        return cls.task_groups()

    def rows(self, splits: Mapping[str, str], config: str | None = None) -> Iterator[tuple[str, Row]]:
        """Yields (split, row) from the data set `source`. `splits` maps our split names to the data set's.

        The train split may be absent: a run that wants examples then says so, and others do not need it.
        """
        for split, theirs in splits.items():
            for row in self.data.rows(self.source, config, theirs, required=split != TRAIN_SPLIT):
                yield split, row

    def stripped(self, instance: Instance) -> Instance:
        """A wording without the white space round the question."""
        return instance.reworded(instance.input.text.strip())

    def same_text_is_correct(self, instance: Instance) -> Instance:
        """A wording: a choice that repeats the right answer's text is right too."""
        right = {reference.output.text for reference in instance.all_correct_references}
        references = [
            Reference(reference.output, [CORRECT_TAG]) if reference.output.text in right else reference
            for reference in instance.references
        ]
        return replace(instance, references=references)


def is_inferred(scenario: type[Scenario]) -> bool:
    """Whether a scenario's usual prompts and metrics are chosen from its instances, since it has no recipe method."""
    return scenario.recipes().keys() <= {"chat"} and not scenario.chat_recipe


def _chat_recipe_by_kind(self: Scenario) -> Recipe:
    assert self.answer_kind
    return chat.recipe(self.answer_kind)


def run_spec_function(name: str) -> Callable[[Callable[..., RunSpec]], Callable[..., RunSpec]]:
    """Register a function that builds a whole RunSpec from a description's arguments, as in HELM."""
    return RUN_SPEC_FUNCTIONS.register(name)


def labelled_choice(question: str, answer: str, row: Row, split: str) -> Instance:
    """An instance from a row with an `id`, and `choices` that hold a `label` for each `text`. `answer` is a label."""
    choices = row["choices"]
    correct = choices["label"].index(answer)
    return Instance.choice(question, choices["text"], correct, split, extra_data={"source_id": row["id"]})


def within(name: str, value: int, least: int, most: int) -> int:
    """An argument's value, after checking that it lies in its range."""
    if not least <= value <= most:
        raise DataError(f"{name} is {value}, but must be from {least} to {most}")
    return value


def text_id(text: str) -> str:
    """An id for a row that has none, so that a recipe can name the row without holding its text."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]
