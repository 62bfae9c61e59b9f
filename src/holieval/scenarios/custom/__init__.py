r"""`custom:path=questions.csv`: the user's own data, which `data.own_data` reads.

`path` is a CSV, TSV, JSON, JSONL, YAML, Parquet, xlsx or text file, as it is or in gzip or zip; a data set's folder; or
a Hub id (`org/name`, `org/name@revision`). Like any value in a description, it cannot hold a comma.

The argument `kind` is usually found from the columns:

- `multiple_choice` is recognised by a question, choices and an answer. The model scores each letter, and the headline
  is `acc`.
- `classification` is recognised by a text and a label. The model scores a letter for each label, and the headline is
  `acc`.
- `short_answer` is recognised by a question and an answer. The model writes one line, of up to 256 tokens or as many as
  the longest answer may need, and the headline is `normalized_exact_match`.
- `number` and `math` are recognised by worked solutions that end in `#### 18` or hold a `\boxed{}`, which are cut to
  that answer, or by answers in LaTeX. The model writes one line, equal values count as equal, and the headline is
  `correct`.
- `text` is recognised by a text alone, or a `.txt` file, which is one text. The model scores the text, and the headline
  is `bits_per_byte`.

Every row is evaluated, with no examples. With more than 26 choices, each choice's own text is scored (`acc_norm`). If
some answers have several lines, the model may write several too.

That is for base models. A chat model runs under the protocol `chat`: it may reason as long as it likes, its answer is
found in the reply, and the headline is `correct`. Answers that are all plain numbers are then compared as numbers.
`protocol=default` asks a chat model in the way of a base model.

`method=multiple_choice_joint` has a base model write its letter. `method=multiple_choice_separate_original` scores the
choices' texts, which suits small base models. Any field of the adapter spec can be set too, as in `global_prefix=Name
the team.\n` or `max_tokens=32`.

Examples come from one of these:

- `train=examples.csv`: up to five of its rows go before each question; `--num-shots` sets the number. A row that is
  also evaluated is no example.
- a column `split`: rows marked `train` are not evaluated, and are the examples for `--num-shots`. `split=test`
  evaluates only those rows; `split=all` evaluates every row.
- a Hub id: `config=` and `split=` choose; by default the first there is of test, validation and train. `train=train`
  takes examples from that split.
"""

from dataclasses import dataclass, replace
from typing import Any

from holieval.answers import numbers
from holieval.answers.reply import ReplyText
from holieval.core.instance import TRAIN_SPLIT, Instance
from holieval.data.own_data import ReadingOptions, read_own_data
from holieval.errors import DataError
from holieval.protocols.default import ON_REQUEST
from holieval.registry import register
from holieval.scenarios.scenario import Scenario


@register("custom")
@dataclass
class Custom(ReadingOptions, Scenario):
    """Your own questions or texts: CSV, TSV, JSON, JSONL, YAML, Parquet, xlsx or a Hub id."""

    version = "2"
    has_fixed_data = False

    path: str

    def __post_init__(self) -> None:
        if not self.path.strip():
            raise DataError("path is empty. Give a file or a Hub id, as in custom:path=questions.csv.")
        super().__post_init__()

    @classmethod
    def tasks(cls) -> dict[str, dict[str, Any]]:
        return {}

    def get_instances(self, output_path: str) -> list[Instance]:
        return self.instances_in(self.path)

    def instances_in(self, source: Any) -> list[Instance]:
        """The instances in a file, a data set or rows in memory. It also sets `answer_kind` and `reorders_choices`."""
        own = read_own_data(source, self, self.data)
        instances, self.reorders_choices = own.instances, own.is_reordered
        self.answer_kind = self.kind if self.kind == "number" or self.kind == "math" else own.final_answers
        if self.kind == "number":
            _check_numbers(instances, self.path)
        if self.train is not None:
            return instances
        # A column that marks rows as train keeps them from being evaluated. It does not ask for examples.
        return [replace(each, sub_split=ON_REQUEST) if each.split == TRAIN_SPLIT else each for each in instances]


def _check_numbers(instances: list[Instance], path: str) -> None:
    """An answer without a number would mark every reply wrong."""
    for instance in instances:
        answers = [reference.output.text for reference in instance.references]
        if not any(numbers.find(ReplyText.of(answer), "")[0] for answer in answers):
            raise DataError(
                f"{path}: kind=number, but the answer to {instance.input.text[:60]!r} is {' | '.join(answers)[:60]!r}, "
                "which holds no number. Correct it, or use kind=math or kind=short_answer."
            )
