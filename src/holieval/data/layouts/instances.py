"""Rows to instances, once the columns are known."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import median
from typing import TypeVar, get_args

from holieval.core.instance import CORRECT_TAG, Input, Instance, Message, Output, Reference
from holieval.core.thinking import KNOWN_TAGS, split_thought
from holieval.data.files.table import Table, TableRow, refuse
from holieval.data.layouts import cells, chat, choices, foreign, names, short_answers
from holieval.data.layouts.answers import AnswerFormat, ChoiceQuestion, Positions, right_choices
from holieval.data.layouts.choices import Choices
from holieval.data.layouts.columns import Columns
from holieval.errors import DataError

T = TypeVar("T")

_FEW_LABELS = 5
_ENOUGH_ROWS = 10
"""So many rows with their answer in the same place are no accident."""
_LONG_ANSWER = 25  # words


@dataclass
class InstanceBuilder:
    table: Table
    columns: Columns
    is_guess: bool
    """Whether the kind was inferred, and so needs checking against the answers."""
    labels: list[str] | None = None
    answer_format: AnswerFormat | None = None
    choice_separator: str | None = None
    shuffle_seed: int | None = None
    keep_order: bool = False
    with_replies: bool = False
    """Whether the rows hold a model's replies. They may then lack answers, and their choices keep their order."""

    facts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was assumed, and so deserves a warning."""
    final_answers: short_answers.FinalAnswers | None = None
    is_reordered: bool = False
    """Whether the order of the choices is not one that the file gives."""

    def build(self) -> list[Instance]:
        """An instance for each row, with no split yet."""
        instances = self._instances()
        if not (name := self.columns.group):
            return instances
        groups = self._each(lambda row: " ".join(_text(row, name).split()) or "(blank)")
        spellings = _spellings(groups)
        pairs = zip(instances, groups, strict=True)
        return [replace(instance, group=spellings[cells.folded(group)]) for instance, group in pairs]

    def replies(self) -> list[str]:
        """What the model said to each row: the column of replies, or else a conversation's last turn."""
        if name := self.columns.reply:
            return self._each(lambda row: cells.raw_text(row.cells.get(name, ""), name))
        if not self.columns.is_chat:
            listing = ", ".join(map(repr, self.table.names[:30]))
            raise DataError(f"{self.table.source} has no column of replies among {listing}. Name it with reply=NAME.")
        return self._each(self._last_turn)

    def _instances(self) -> list[Instance]:
        if self.columns.kind == "text":
            return [Instance(Input(text), []) for text in self._each(self._document)]
        inputs = self._each(self._input)
        if self.columns.kind == "short_answer":
            references = [[Reference(Output(text), [CORRECT_TAG]) for text in each] for each in self._short_answers()]
        else:
            references = [_references(each) for each in self._marked_choices(inputs)]
        for row, asked in zip(self.table.rows, inputs, strict=True):
            if "\xa0" in asked.text:
                self.notes.append(f"no-break spaces, as in {self.table.unit} {row.number}, go to the model as they are")
                break
        return [Instance(asked, each) for asked, each in zip(inputs, references, strict=True)]

    def _each(self, read: Callable[[TableRow], T], rows: Sequence[TableRow] | None = None) -> list[T]:
        """What `read` makes of each row. The faults of all rows are raised together."""
        found, faults = [], []
        for row in self.table.rows if rows is None else rows:
            try:
                found.append(read(row))
            except ValueError as error:
                faults.append(f"{self.table.place(row)}: {error}")
        refuse(faults)
        return found

    def _document(self, row: TableRow) -> str:
        """The text untouched, since white space counts towards perplexity."""
        parts = [cells.raw_text(row.cells.get(name, ""), name) for name in self.columns.question]
        return cells.required(_joined("\n\n", *parts), self.columns.question[0])

    def _input(self, row: TableRow) -> Input:
        turns = self._turns(row)
        self._check_answer(row)
        if self.columns.is_chat and turns[-1]["role"] == "assistant":
            turns.pop()
        if not turns or turns[-1]["role"] == "assistant":
            raise ValueError(f"{self.columns.question[0]!r} has no turn of the user's before its last answer.")
        instructions = [self._shared(names.SHARED_INSTRUCTION), _text(row, self.columns.instruction)]
        context = cells.passage(row.cells.get(name, ""), name) if (name := self.columns.context) else ""
        asked = _joined("\n\n", *instructions, _joined("\n", context, turns[-1]["content"]))
        turns[-1] = {"role": turns[-1]["role"], "content": cells.required(asked, self.columns.question[0])}
        # The text is for a base model, and for a question with choices, which are listed after it.
        keeps_turns = len(turns) > 1 and self.columns.kind == "short_answer"
        return Input(chat.as_text(turns), turns if keeps_turns else None)

    def _shared(self, keys: frozenset[str]) -> str:
        """The text under these names beside the file's list of rows, as BIG-bench's `task_prefix` is."""
        if not self.table.shared:
            return ""
        found = [cells.passage(cell, name) for name, cell in self.table.shared.items() if names.name_key(name) in keys]
        return _joined("\n\n", *found)

    def _turns(self, row: TableRow) -> list[Message]:
        """The row as a conversation. Most rows are one turn of the user's."""
        columns, turns = self.columns, []
        if system := _text(row, columns.system) or self._shared(names.SYSTEM):
            turns.append({"role": "system", "content": system})
        if columns.history:
            turns += chat.history(row.cells.get(columns.history, ""), columns.history)
        if columns.is_chat:
            return turns + chat.messages(row.cells.get(columns.question[0], ""), columns.question[0])
        if len(columns.question) > 1:
            parts = [(name.rpartition(".")[2], _text(row, name)) for name in columns.question]
            asked = "\n".join(f"{name[:1].upper()}{name[1:]}: {text}" for name, text in parts if text)
        else:
            asked = _text(row, columns.question[0])
        if not _text(row, columns.instruction):  # Alpaca's instruction may be the whole question
            cells.required(asked, columns.question[0])
        return [*turns, {"role": "user", "content": asked}]

    def _last_turn(self, row: TableRow) -> str:
        name, last = self.columns.question[0], self._turns(row)[-1]
        if last["role"] != "assistant":
            raise ValueError(f"{name!r} does not end with the assistant's turn. Add it, or name an answer=COLUMN.")
        if self.with_replies:
            return last["content"]
        _, answer_start = split_thought(last["content"], KNOWN_TAGS)  # as in data for training a reasoning model
        return cells.required(last["content"][answer_start:], name)

    def _check_answer(self, row: TableRow) -> None:
        """Lets a row without an answer be reported together with those without a question."""
        if len(self.columns.answers) == 1 and not self.with_replies:
            name = self.columns.answers[0]
            cells.required("".join(cells.texts(row.cells.get(name, ""), name)), name)

    def _listed(self, name: str, holds_several: bool = False) -> list[list[str]]:
        """Each row's texts in a column of answers."""
        column = [row.cells.get(name, "") for row in self.table.rows]
        if holds_several or self.columns.kind == "short_answer" or self.columns.wrong:
            is_plural = holds_several or short_answers.is_plural(name)
            keeps_whole = self.columns.kind == "short_answer"
            column = short_answers.as_lists(column, is_plural, self.columns.question[0], keeps_whole)
        rows = [TableRow(row.number, {name: cell}) for row, cell in zip(self.table.rows, column, strict=True)]
        return self._each(lambda row: cells.texts(row.cells[name], name), rows)

    def _answers(self) -> list[list[str]]:
        if self.columns.answers:
            answers = self._listed(self.columns.answers[0])
        elif self.with_replies and not (self.columns.is_chat and self.columns.reply):
            return [[] for _ in self.table.rows]
        else:
            self.facts.append("each last turn is the answer")
            answers = self._each(lambda row: [self._last_turn(row)])
        if not self.with_replies:
            rows = zip(self.table.rows, answers, strict=True)
            refuse([f"{self.table.place(row)}: it lists no answer. Add one." for row, each in rows if not each])
        return answers

    def _short_answers(self) -> list[list[str]]:
        answers, self.final_answers = short_answers.final_answers(self._answers())
        if self.final_answers:
            place = "after ####" if self.final_answers == "number" else "in \\boxed{}"
            self.facts.append(f"each answer is what its solution has {place}")
        elif self.is_guess and short_answers.are_formulas(answers):
            self.final_answers = "math"
            self.facts.append("the answers are compared as mathematics")
        if self.columns.aliases:
            answers = [
                each + more for each, more in zip(answers, self._listed(self.columns.aliases, True), strict=True)
            ]
        firsts = [each[0] for each in answers if each]
        if self.is_guess and len(firsts) == len(answers):
            foreign.check_no_choices_are_missed(self.table, self.columns, firsts)
        if firsts and median(len(text.split()) for text in firsts) > _LONG_ANSWER:
            self.notes.append(
                "its answers are long, so hardly a reply will match one. A judge can grade them: add judge=MODEL"
            )
        return [list(dict.fromkeys(each)) for each in short_answers.with_yes_and_no(answers)]

    def _marked_choices(self, inputs: list[Input]) -> list[Choices]:
        """Each row's choices with the right ones marked, in the order in which they are shown."""
        rows = self._right_and_wrong() if self.columns.wrong else self._choices()
        is_marked = all(each.right for each in rows)
        if not is_marked:
            rows = [replace(each, right=right) for each, right in zip(rows, self._right_positions(rows), strict=True)]
        if several := sum(len(each.right or ()) > 1 for each in rows):
            self.facts.append(f"in {several:,} of them several choices are right, and any one counts")
        is_fixed = len(rows) > 1 and all(0 in (each.right or ()) for each in rows)
        # Letters and positions show that the order is meant, as in a test of position bias. A text does not.
        is_unordered = is_fixed and (is_marked or self._answers_repeat_first_choices(rows))
        should_shuffle = self.shuffle_seed is not None or bool(self.columns.wrong) or is_unordered
        if should_shuffle and not self.with_replies and not self.keep_order:
            seed, self.is_reordered = self.shuffle_seed or 0, True
            self.facts.append(f"choices shuffled with shuffle_seed={seed}")
            return [choices.shuffled(each, asked.text, seed) for each, asked in zip(rows, inputs, strict=True)]
        if len(rows) >= _ENOUGH_ROWS and len({each.right for each in rows}) == 1 and not self.keep_order:
            self.notes.append("every right answer is in the same place. Add shuffle_seed=0 to shuffle the choices")
        return rows

    def _answers_repeat_first_choices(self, rows: list[Choices]) -> bool:
        if self.columns.kind == "classification" or len(rows) < _ENOUGH_ROWS:
            return False
        return all(each.texts[0] in answers for each, answers in zip(rows, self._answers(), strict=True))

    def _right_and_wrong(self) -> list[Choices]:
        columns = [self._wrong_answers(name) for name in self.columns.wrong]
        rows = [
            TableRow(row.number, {"right": right, "wrong": [text for each in wrong for text in each]})
            for row, right, *wrong in zip(self.table.rows, self._answers(), *columns, strict=True)
        ]
        return self._each(lambda row: choices.right_and_wrong(*(cells.texts(c, "") for c in row.cells.values())), rows)

    def _wrong_answers(self, name: str) -> list[list[str]]:
        """Each row's texts in a column of wrong answers. The only such column may hold several in a cell."""
        is_plural = short_answers.is_plural(name)
        separator = self._separator(name, may_hold_one=is_plural)
        holds_several = self.choice_separator or is_plural or separator not in (None, ",")
        if len(self.columns.wrong) > 1 or not holds_several:
            return self._listed(name)

        def read(row: TableRow) -> list[str]:
            cell = cells.structure(row.cells.get(name, ""))
            return cells.texts(list(choices.divided(cell, separator)) if isinstance(cell, str) else cell, name)

        return self._each(read)

    def _separator(self, name: str, may_hold_one: bool = False) -> str | None:
        if self.choice_separator:
            return choices.CHOICE_SEPARATORS[self.choice_separator]
        return choices.find_choice_separator([row.cells.get(name, "") for row in self.table.rows], may_hold_one)

    def _choices(self) -> list[Choices]:
        columns = self.columns.choices
        if self.columns.kind == "classification":
            return [Choices(self.labels or self._find_labels())] * len(self.table.rows)
        if len(columns) > 1:
            return choices.without_labels(self._each(lambda row: choices.choices_in_columns(row, columns)))
        name, separator = columns[0], self._separator(columns[0])
        found = self._each(lambda row: choices.choices_in_cell(row.cells.get(name, ""), name, separator))
        return choices.without_labels(found)

    def _right_positions(self, rows: list[Choices]) -> list[Positions]:
        """What the answers mean. Of several columns of answers, all that can be read must agree."""
        if len(self.columns.answers) < 2:
            return self._read_answers(rows, self._answers())
        readings = {}
        for name in self.columns.answers:
            with suppress(DataError):
                readings[name] = self._read_answers(rows, self._listed(name), is_alone=False)
        if not readings:
            return self._read_answers(rows, self._answers())
        for position, row in enumerate(self.table.rows):
            meant = [{rows[position].texts[i] for i in found[position]} for found in readings.values()]
            if any(each != meant[0] for each in meant):
                raise DataError(
                    f"{self.table.place(row)}: {' and '.join(map(repr, readings))} give different answers. "
                    f"Say which is right, as in answer={next(iter(readings))}."
                )
        self.columns = replace(self.columns, answers=list(readings))
        return next(iter(readings.values()))

    def _read_answers(self, rows: list[Choices], answers: list[list[str]], is_alone: bool = True) -> list[Positions]:
        ways: Sequence[str] = get_args(AnswerFormat)
        if self.columns.kind == "classification":
            ways = ["text", "from_0", "from_1"] if self.labels else ["text"]
            self.labels = rows[0].texts
        questions = [
            ChoiceQuestion(self.table.place(row), each, _spelled_out(found, each))
            for row, each, found in zip(self.table.rows, rows, answers, strict=True)
        ]
        positions, meaning = right_choices(questions, [self.answer_format] if self.answer_format else ways)
        if meaning.startswith("positions") and not self.answer_format and is_alone:
            self.notes.append(f"the answers are taken as {meaning}, the only reading that fits every row")
        return positions

    def _find_labels(self) -> list[str]:
        """The classes in alphabetical order, each in its commonest spelling."""
        written = [label for each in self._answers() for label in each]
        spellings = _spellings(written)
        labels = [spellings[key] for key in sorted(spellings)]
        where = f"{self.table.source}: {(self.columns.answers or self.columns.question)[0]!r}"
        example = "|".join(labels[:10])
        most = max(_FEW_LABELS, len(written) // 2) if self.is_guess else len(labels)
        if len(labels) > min(most, choices.MAX_CHOICES):
            other = ", or kind=classification if they are classes" if len(labels) <= choices.MAX_CHOICES else ""
            raise DataError(
                f"{where} has {len(labels):,} values in {len(written):,} rows. Add kind=short_answer{other}."
            )
        if all(re.fullmatch(r"-?\d+(\.\d+)?", label) for label in labels):
            raise DataError(
                f"{where} holds numbers, which tell a model nothing. Name the classes in their order, as in "
                f"labels=negative|positive. To show the numbers themselves, add labels={example}."
            )
        if len(labels) < 2:
            raise DataError(f"{where} is always {labels[0]!r}. List all the classes, as in labels={labels[0]}|other.")
        self.facts.append(f"labels={example}|..." if len(labels) > 10 else f"labels={example}")
        return labels


def _text(row: TableRow, column: str | None) -> str:
    return cells.text(row.cells.get(column, ""), column) if column else ""


def _joined(separator: str, *parts: str) -> str:
    return separator.join(filter(None, parts))


def _references(each: Choices) -> list[Reference]:
    right = each.right or frozenset()
    return [Reference(Output(text), [CORRECT_TAG] if i in right else []) for i, text in enumerate(each.texts)]


def _spellings(written: list[str]) -> dict[str, str]:
    """The commonest spelling of each name, by its folded form."""
    spellings: dict[str, str] = {}
    for name, _ in Counter(written).most_common():
        spellings.setdefault(cells.folded(name), name)
    return spellings


def _spelled_out(answers: list[str], among: Choices) -> list[str]:
    """The items of an answer that is written as a list, as `[2]` is, unless it is a choice's own text."""
    if len(answers) == 1 and answers[0] not in among.texts:
        items = cells.structure(answers[0])
        if isinstance(items, list) and items and all(isinstance(item, str) for item in items):
            return items
    return answers
