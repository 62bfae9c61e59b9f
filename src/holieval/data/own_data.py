"""A user's own data as instances: from a file, a data set, or rows in memory.

`files` reads the source into a `Table`, and `layouts` finds out what that table means.
"""

import logging
import os
from dataclasses import dataclass, replace
from typing import Any, Literal

from holieval.core.frozen import quick_replace
from holieval.core.instance import TEST_SPLIT, TRAIN_SPLIT, Instance
from holieval.data.files.in_memory import read_in_memory
from holieval.data.files.sources import Reader
from holieval.data.files.table import Header, Table, TableRow
from holieval.data.hub import DataSource
from holieval.data.layouts import foreign, names
from holieval.data.layouts.answers import AnswerFormat
from holieval.data.layouts.columns import Columns, Kind, Named, find_columns, implied_header
from holieval.data.layouts.instances import InstanceBuilder
from holieval.data.layouts.nesting import flat
from holieval.data.layouts.short_answers import FinalAnswers
from holieval.data.notices import Notices
from holieval.errors import DataError, suggest


@dataclass(kw_only=True)
class ReadingOptions:
    """What a user may say about their data. These are the arguments of `custom`, and none is required."""

    kind: Kind | FinalAnswers | None = None
    """`multiple_choice`, `classification`, `short_answer`, `number`, `math` or `text`."""
    question: str | None = None
    """The column of the question, as `text`, `context`, `answer` and `label` name theirs."""
    text: str | None = None
    context: str | None = None
    choices: list[str] | None = None
    """The columns of the choices, or one column that holds them all."""
    answer: str | None = None
    label: str | None = None
    labels: list[str] | None = None
    """The labels in their order, with any that never occur."""
    group: str | None = None
    """A column whose values each get their own score."""
    answer_format: AnswerFormat | None = None
    """`letter`, `text`, `from_0` or `from_1`, where the answers could be read in two ways."""
    choice_separator: Literal["newline", "pipe", "semicolon", "comma", "slash"] | None = None
    """What divides the choices within one cell."""
    columns: list[str] | None = None
    """The header, for a file that has none."""
    separator: Literal["comma", "semicolon", "tab", "pipe"] | None = None
    """What divides the cells of a CSV file."""
    encoding: str | None = None
    """The encoding of a file that is neither Unicode nor cp1252."""
    sheet: str | None = None
    """The sheet of a workbook."""
    config: str | None = None
    """The configuration of a data set on the Hub."""
    split: str | None = None
    """The split to evaluate, or `all`."""
    train: str | None = None
    """A file or a split of examples."""
    wrong: list[str] | None = None
    """The columns of wrong answers, which are shuffled with the right one."""
    shuffle_seed: int | None = None
    """The seed of that shuffle. Giving it shuffles any choices."""
    keep_order: bool | None = None
    """Whether choices that would be shuffled stay in the file's order."""

    def __post_init__(self) -> None:
        given = {name for name, value in vars(self).items() if value}
        if self.keep_order and self.shuffle_seed is not None:
            raise DataError("keep_order=true does not go with shuffle_seed=. Remove one of them.")
        for one, other in [("question", "text"), ("answer", "label"), ("choices", "labels"), ("choices", "wrong")]:
            if one in given and other in given:
                raise DataError(f"{one}= and {other}= do the same job. Keep one.")
        for name, kind in [("choices", "multiple_choice"), ("wrong", "multiple_choice"), ("labels", "classification")]:
            if name in given and self.kind not in (None, kind):
                raise DataError(f"{name}= does not go with kind={self.kind}. Remove one of them.")
        if self.labels and ("" in self.labels or not 1 < len(set(self.labels)) == len(self.labels)):
            raise DataError("labels must be two or more different names, as in labels=negative|positive")

    @property
    def layout(self) -> Kind | None:
        """The kind of table. Numbers and mathematical expressions are laid out as other short answers are."""
        return "short_answer" if self.kind == "number" or self.kind == "math" else self.kind


@dataclass(frozen=True)
class OwnData:
    instances: list[Instance]
    """In the source's order. Those of the train split are examples, and the others are evaluated."""
    kind: Kind
    final_answers: FinalAnswers | None
    """What the right answers are, if they are formulas or were taken from the ends of worked solutions."""
    replies: list[str] | None
    """If replies were asked for: that of each evaluated instance, in their order."""
    is_reordered: bool = False
    """Whether the order of the choices is not one that the source gives."""


def read_own_data(
    source: Any, options: ReadingOptions | None = None, data: DataSource | None = None, replies: bool | str = False
) -> OwnData:
    """Reads a path, a Hub id, a list of dicts, a dict of columns, a DataFrame or a `datasets.Dataset`.

    With `replies`, each row also holds what a model said, and need not hold a right answer. It is the name of that
    column, or True to find it by its name or as a conversation's last turn.
    """
    options = options or ReadingOptions()
    source = os.fspath(source) if isinstance(source, os.PathLike) else source
    reading = _TableInterpreter(options, data or DataSource(), replies)
    is_data_set = isinstance(source, str) and reading.reader.is_data_set(source)
    if options.config and not is_data_set:
        raise DataError("config= is for a data set on the Hub, not for a file. Remove it.")
    if is_data_set:
        table = reading.reader.data_set(source, options.config, options.split)
    else:
        table = reading.reader.file(source, options.sheet) if isinstance(source, str) else read_in_memory(source)
    table, columns = reading.understand(table, reading.named, options.layout)
    table, held_out = (table, set[int]()) if is_data_set else _select(table, columns, options.split)
    instances, builder = reading.build(table, columns, options.labels)
    said = [text for i, text in enumerate(builder.replies()) if i not in held_out] if replies else None
    instances = [replace(each, split=TRAIN_SPLIT) if i in held_out else each for i, each in enumerate(instances)]
    if options.train is not None:
        if is_data_set and options.train.isidentifier():
            train = reading.reader.data_set(source, options.config, options.train)
        else:
            train = reading.reader.file(options.train)
        evaluated = [instance for instance in instances if instance.split == TEST_SPLIT]
        examples = _TableInterpreter(options, reading.reader.data, False).examples(train, columns.kind, builder.labels)
        instances = evaluated + _unseen(examples, evaluated, train.source, reading.reader.data.notices)
    return OwnData(instances, columns.kind, builder.final_answers, said, builder.is_reordered)


class _TableInterpreter:
    """Takes tables to instances under one set of options."""

    def __init__(self, options: ReadingOptions, data: DataSource, replies: bool | str) -> None:
        self.options, self.with_replies = options, bool(replies)
        self.named = Named(
            question=options.question,
            text=options.text,
            context=options.context,
            choices=options.choices,
            answer=options.answer,
            label=options.label,
            group=options.group,
            wrong=options.wrong,
            reply=replies if isinstance(replies, str) else None,
        )
        header = Header(self.named.score, options.columns, implied_header)
        is_prose = options.kind == "text"
        self.reader = Reader(data, header, options.encoding, options.separator, bool(self.named.names), is_prose)

    def understand(self, table: Table, named: Named, kind: Kind | None) -> tuple[Table, Columns]:
        """The table made flat, and the role of each of its columns."""
        if not table.rows and not table.names:
            raise DataError(f"{table.source} has no rows")
        table = flat(table, [*named.names, *filter(None, [named.group])], named.score)
        if not (named.answer or named.label or kind == "text"):
            table = foreign.without_checks(table)
        columns = find_columns(table, named, kind, bool(self.options.labels), self.with_replies)
        if not table.rows:
            raise DataError(f"{table.source} has a header but no rows")
        if not named.asked and columns.kind != "text":
            foreign.check_nothing_is_left_out(table, columns)
        return table, columns

    def build(self, table: Table, columns: Columns, labels: list[str] | None) -> tuple[list[Instance], InstanceBuilder]:
        """The table's instances, with their ids. It logs how the table was understood."""
        options = self.options
        builder = InstanceBuilder(
            table,
            columns,
            is_guess=options.kind is None,
            labels=labels,
            answer_format=options.answer_format,
            choice_separator=options.choice_separator,
            shuffle_seed=options.shuffle_seed,
            keep_order=bool(options.keep_order),
            with_replies=self.with_replies,
        )
        instances = builder.build()
        facts = [str(builder.columns), *builder.facts]
        if unused := builder.columns.unused(table):
            facts.append(f"not used: {', '.join(unused[:12])}")
        groups = [name for name, key in names.role_keys(unused).items() if key in names.GROUP]
        if groups and not options.group:
            facts.append(f"add group={groups[0]} for a score for each {groups[0]}")
        count = "1 row" if len(instances) == 1 else f"{len(instances):,} rows"
        notices, kind = self.reader.data.notices, columns.kind.replace("_", " ")
        notices.give(logging.INFO, f"{table.source}: {count} of {kind} ({'; '.join(facts)}).")
        for note in (*table.notes, *builder.notes):
            notices.give(logging.WARNING, f"{table.source}: {note}.")
        pairs = zip(instances, _ids(table.rows, columns.id), strict=True)
        return [quick_replace(instance, split=TEST_SPLIT, id=id_) for instance, id_ in pairs], builder

    def examples(self, table: Table, kind: Kind, labels: list[str] | None) -> list[Instance]:
        return self.build(*self.understand(table, replace(self.named, group=None), kind), labels)[0]


def _select(table: Table, columns: Columns, split: str | None) -> tuple[Table, set[int]]:
    """The rows that are used, and the positions of those among them that the column `split` keeps for examples."""
    if columns.split is None:
        if split:
            raise DataError(f"{table.source} has no column called split. Remove split={split}.")
        return table, set()
    marks = [str(row.cells.get(columns.split, "")).strip().casefold() for row in table.rows]
    wanted = set(marks) - {TRAIN_SPLIT} or {TRAIN_SPLIT}
    if split:
        wanted = set(marks) if split == "all" else {split.casefold()}
        if not wanted <= set(marks):
            raise DataError(f"{table.source} has no split {split!r}. {suggest(split, marks)}")
    kept = wanted | {TRAIN_SPLIT}
    pairs = [(row, mark) for row, mark in zip(table.rows, marks, strict=True) if mark in kept]
    held_out = {position for position, (_, mark) in enumerate(pairs) if mark not in wanted}
    notes = (
        [
            f"{len(held_out):,} rows are marked train, so they are not evaluated and serve only as examples for "
            "--num-shots"
        ]
        if held_out
        else []
    )
    return replace(table, rows=[row for row, _ in pairs], notes=table.notes + notes), held_out


def _unseen(examples: list[Instance], evaluated: list[Instance], source: str, notices: Notices) -> list[Instance]:
    """The examples as the train split, less those that are also evaluated and so would give an answer away."""

    def content(instance: Instance) -> tuple[str, frozenset[str]]:
        return instance.input.text, frozenset(reference.output.text for reference in instance.references)

    asked = set(map(content, evaluated))
    kept = [example for example in examples if content(example) not in asked]
    if not kept:
        raise DataError(f"{source}: every row is also evaluated, so none can be an example. Give train= other rows.")
    if copies := len(examples) - len(kept):
        note = f"{source}: {copies} of its rows are also evaluated, so they are not used as examples."
        notices.give(logging.WARNING, note)
    return [replace(example, split=TRAIN_SPLIT, id=f"train{position}") for position, example in enumerate(kept)]


def _ids(rows: list[TableRow], column: str | None) -> list[str | None]:
    """The file's own ids, if every row has a different one."""
    cells = [row.cells.get(column, "") for row in rows] if column else []
    ids: list[str | None] = [cell.strip() for cell in cells if isinstance(cell, str) and cell.strip()]
    if all(str(id_).endswith(".0") for id_ in ids):  # whole numbers, after a pass through pandas
        ids = [str(id_).removesuffix(".0") for id_ in ids]
    return ids if len(set(ids)) == len(rows) else [None] * len(rows)
