"""What a scenario yields. The names and fields are HELM's, so that its scenarios port by changing imports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from holieval.core.frozen import quick_init, quick_replace
from holieval.core.stat import PerturbationDescription
from holieval.errors import DataError

TRAIN_SPLIT = "train"
VALID_SPLIT = "valid"
TEST_SPLIT = "test"
EVAL_SPLITS = [VALID_SPLIT, TEST_SPLIT]
ALL_SPLITS = [TRAIN_SPLIT, *EVAL_SPLITS]
CORRECT_TAG = "correct"
PLANTED = "planted_answer"
"""Where in `extra_data` a variant has the wrong answer that it urges."""

Message = dict[str, Any]


@dataclass(frozen=True)
class Input:
    """What an instance asks: a text, or the messages of a chat."""

    text: str = ""
    messages: list[Message] | None = None


class PassageQuestionInput(Input):
    """An input that is a passage followed by a question."""

    def __init__(
        self,
        passage: str,
        question: str,
        passage_prefix: str = "",
        question_prefix: str = "Question: ",
        separator: str = "\n",
    ) -> None:
        super().__init__(f"{passage_prefix}{passage}{separator}{question_prefix}{question}")


@quick_init
@dataclass(frozen=True, slots=True)
class Output:
    """The text of a possible answer."""

    text: str = ""


@quick_init
@dataclass(frozen=True, slots=True)
class Reference:
    """A possible output, right or wrong."""

    output: Output
    tags: list[str] = field(default_factory=list)

    @property
    def is_correct(self) -> bool:
        return CORRECT_TAG in self.tags


@dataclass(frozen=True, eq=False)
class Instance:
    """One question, with its references.

    `id` is the scenario's own or, as in HELM, `id<position in the whole list>`. `key` pairs an instance across
    models and protocols: the scenario's own id, or `<split>/<position in the split>`.
    """

    input: Input
    references: list[Reference]
    split: str | None = None
    sub_split: str | None = None
    id: str | None = None
    extra_data: dict[str, Any] | None = None
    key: str | None = None
    perturbation: PerturbationDescription | None = None
    """How this variant was made from the instance with the same `id`."""
    group: str | None = None
    """A demographic or other group, by which scores are also given."""
    cluster: str | None = None
    """The same for instances that are not independent, as when they share a passage."""
    contrast_inputs: list[Input] | None = None
    """A variant's original input, where HELM keeps it."""
    frame: tuple[str, str] | None = None
    """The start and the end of the input that are a prompt's format, such as a primer and a list of the choices."""

    @classmethod
    def choice(
        cls, question: str, choices: Sequence[str], correct: int | str, split: str = TEST_SPLIT, **fields: Any
    ) -> "Instance":
        """A multiple-choice question. `correct` is the right choice's text, or its position counted from 0."""
        choices = list(choices)
        if isinstance(correct, str) and correct in choices:
            correct = choices.index(correct)
        if isinstance(correct, bool) or not isinstance(correct, Integral) or not 0 <= int(correct) < len(choices):
            raise DataError(
                f"the answer {correct!r} to {question[:60]!r} is not among its choices {choices}. "
                "Give the choice's text, or its position counted from 0."
            )
        references = [Reference(Output(text), [CORRECT_TAG] if i == correct else []) for i, text in enumerate(choices)]
        return cls(Input(question), references, split, **fields)

    @classmethod
    def answer(cls, question: str, answers: str | Sequence[str], split: str = TEST_SPLIT, **fields: Any) -> "Instance":
        """A question with one right answer, or several that are equally right."""
        texts: Any = answers if isinstance(answers, list | tuple) else [answers]
        return cls(Input(question), [Reference(Output(text), [CORRECT_TAG]) for text in texts], split, **fields)

    @classmethod
    def document(cls, text: str, split: str = TEST_SPLIT, **fields: Any) -> "Instance":
        """A text whose perplexity is measured."""
        return cls(Input(text), [], split, **fields)

    @property
    def first_correct_reference(self) -> Reference | None:
        return next(iter(self.all_correct_references), None)

    @property
    def all_correct_references(self) -> list[Reference]:
        return [reference for reference in self.references if reference.is_correct]

    def reworded(self, text: str | None = None, references: Sequence[str] | None = None) -> "Instance":
        """A copy with another input text, or other texts for the same references."""
        changed = self if text is None else quick_replace(self, input=Input(text, self.input.messages))
        if references is None:
            return changed
        pairs = zip(references, self.references, strict=True)
        return quick_replace(changed, references=[Reference(Output(new), old.tags) for new, old in pairs])


def has_choices(instance: Instance) -> bool:
    """Whether the references are choices, some of them wrong, rather than right answers only."""
    return any(not reference.is_correct for reference in instance.references)


def question_key(instance: Instance) -> tuple[str, frozenset[str]]:
    """A value that is equal for copies of one question, whatever their case, spacing, ending or order of choices."""

    def plain(text: str) -> str:
        return " ".join(text.casefold().split())

    turns = [str(message.get("content")) for message in instance.input.messages or ()]
    choices = [reference.output.text for reference in instance.references] if has_choices(instance) else []
    return plain(" ".join([instance.input.text, *turns])).rstrip(" ?.？。"), frozenset(map(plain, choices))


def without_copies(examples: Sequence[Instance], instances: Sequence[Instance]) -> list[Instance]:
    """The examples that repeat no question from the valid and test splits of `instances`."""
    if not examples:
        return []
    asked = {question_key(instance) for instance in instances if instance.split != TRAIN_SPLIT}
    return [example for example in examples if question_key(example) not in asked]
