"""A row's choices, from a column for each or from one cell. A ValueError says what is wrong with them."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase

from holieval.data.files.table import Cell, TableRow
from holieval.data.layouts.cells import folded, required, structure, text
from holieval.data.layouts.names import name_key

MAX_CHOICES = 1000
CHOICE_SEPARATORS = {"newline": "\n", "pipe": "|", "semicolon": ";", "comma": ",", "slash": "/"}

# "(A)oak", "A) oak", "A. oak", "1. oak", but not "A.D. 79" or "1.5"
_LABELLED = re.compile(
    r"[(\[（]?(?:([A-Za-z]) ?(?:[)\]）、．：]|[.:](?![A-Za-z]\.))\s*|([0-9]{1,2})[.)]\s+)(\S.*)", re.DOTALL
)
_LETTER_IN_LINE = re.compile(r"(?:^|\s*[,;|]\s*|\s+)(\(?([A-Za-z]) ?(?:\)|[.:]\s))")
_ABOUT_THOSE_ABOVE = re.compile(r"\b(of|all) the above\b", re.IGNORECASE)
_ABOUT_LETTERS = re.compile(r"((Both|Neither|Either|Only) )?\(?[A-E]\)?((,|,? (and|n?or|&)) \(?[A-E]\)?)+( only)?\.?")
_MARKS = {"1": True, "1.0": True, "100": True, "true": True, "0": False, "0.0": False, "false": False}
_TEXT_FIELDS = ("text", "option", "choice", "answer", "value", "content")
_MARK_FIELDS = ("correct", "iscorrect", "isright", "score", "weight", "fraction")


@dataclass(frozen=True)
class Choices:
    texts: list[str]
    labels: list[str] | None = None
    """The file's own names for them, if it has any."""
    right: frozenset[int] | None = None
    """The positions of the right ones, where the choices themselves are marked."""


def choices_in_columns(row: TableRow, columns: Sequence[str]) -> Choices:
    texts = [text(row.cells.get(column, ""), column) for column in columns]
    is_numbered = all(column.isdigit() for column in columns)
    return checked(texts, [repr(column) for column in columns], list(columns) if is_numbered else None)


def choices_in_cell(cell: Cell, column: str, separator: str | None) -> Choices:
    items, labels, marks = _parts(cell, column)
    if not isinstance(items, list):
        items = divided(required(text(items, column), column), separator)
    names = [f"choice {position} in {column!r}" for position in range(1, len(items) + 1)]
    own = [text(label, column) for label in labels] if labels and len(labels) == len(items) else None
    choices = checked([text(item, column) for item in items], names, own)
    if marks is None:
        return choices
    right = marked(marks, len(choices.texts))
    if not right:
        raise ValueError(f"{column!r} must mark each choice 1 or 0, and at least one of them 1, but has {marks}.")
    return replace(choices, right=right)


def is_keyed_by_labels(mapping: dict[str, Cell]) -> bool:
    """Whether a mapping's keys are A, B, C or 1, 2, 3, so that its values are choices."""
    count, keys = len(mapping), {key.upper() for key in mapping}
    series = [set(ascii_uppercase[:count]), *({str(first + step) for step in range(count)} for first in (0, 1))]
    return count > 1 and keys in series


def has_marks(cell: Cell, column: str) -> bool:
    """Whether a cell of choices also says which of them are right."""
    return _parts(cell, column)[2] is not None


def marked(marks: Sequence[Cell], count: int) -> frozenset[int]:
    """The positions that a list such as [0, 1, 0] marks. There are none unless it has a mark for each choice."""
    known = [_MARKS.get(str(mark).casefold()) for mark in marks]
    if len(known) != count or None in known:
        return frozenset()
    return frozenset(position for position, is_right in enumerate(known) if is_right)


def _parts(cell: Cell, column: str) -> tuple[Cell, list[Cell] | None, list[Cell] | None]:
    """The choices' texts, their labels and their marks, as far as the cell has them."""
    cell = structure(cell)
    if isinstance(cell, list) and cell and all(isinstance(item, dict) for item in cell):
        cell = {field: [item.get(field, "") for item in cell] for field in {f: 0 for item in cell for f in item}}
    if not isinstance(cell, dict):
        return cell, None, None
    lists = {name_key(field): items for field, items in cell.items() if isinstance(items, list)}
    if "choices" in lists and "labels" in lists:  # TruthfulQA
        return lists["choices"], None, lists["labels"]
    if field := next((field for field in _TEXT_FIELDS if field in lists), None):  # ARC, and quiz programs
        marks = next(([mark or "0" for mark in lists[field]] for field in _MARK_FIELDS if field in lists), None)
        labels = lists.get("label") or lists.get("key") or lists.get("id")
        may_be_marks = len(lists[field]) > 2 or name_key(column) == "answers"  # two choices may be numbered 0 and 1
        if may_be_marks and marked(lists.get("label", []), len(lists[field])):
            return lists[field], None, lists["label"]
        return lists[field], labels, marks
    are_marks = all(re.fullmatch(r"[01](\.\d+)?|true|false", str(value)) for value in cell.values())
    if name_key(column) == "targetscores" or (are_marks and not is_keyed_by_labels(cell)):  # BIG-bench
        return list(cell), None, list(cell.values())
    # Where the keys are letters, their order in the file means nothing.
    keys = sorted(cell) if all(len(key) == 1 for key in cell) else list(cell)
    return [cell[key] for key in keys], list(keys), None


def divided(written: str, separator: str | None) -> list[str]:
    """The choices in a text, which its own letters divide, or else the separator."""
    if lettered := _divided_by_letters(written):
        return lettered
    if separator is None:
        raise ValueError(
            f"it is not clear how {written[:60]!r} divides into choices. "
            f"Add choice_separator= with one of {', '.join(CHOICE_SEPARATORS)}, or write a JSON list."
        )
    return written.split(separator)


def _divided_by_letters(written: str) -> list[str]:
    """The parts of `A) oak B) elm`, each with its letter. None, if the letters do not run on from a leading A."""
    found = list(_LETTER_IN_LINE.finditer(written))
    letters = "".join(match[2] for match in found)
    if len(found) < 2 or found[0].start() or letters.upper() != ascii_uppercase[: len(found)]:
        return []
    ends = [match.start() for match in found[1:]] + [len(written)]
    return [written[match.start(1) : end] for match, end in zip(found, ends, strict=True)]


def find_choice_separator(cells: Sequence[Cell], may_hold_one: bool = False) -> str | None:
    """The separator in every cell of plain text, or, if a cell `may_hold_one` item, in any of them.

    Commas are common within a choice, so they must divide the cells evenly, and not be those of a number like 1,000.
    """
    texts = [cell.strip() for cell in cells if isinstance(cell, str) and cell.strip() and structure(cell) is cell]
    for separator in "\n|;":
        if all(separator in each for each in texts):
            return separator
    seen = [separator for separator in "\n|;" if any(separator in each for each in texts)]
    counts = {each.count(",") for each in texts}
    if may_hold_one and (seen or counts == {0}):
        return None if len(seen) > 1 else (seen or ["\n"])[0]
    in_number = any(
        re.search(r"\d,\d{3}(?!\d)", each) or (re.search(r"\d,\d", each) and ", " in each) for each in texts
    )
    return "," if len(counts) == 1 and counts != {0} and not in_number else None


def without_labels(rows: list[Choices]) -> list[Choices]:
    """Takes the letters or numbers off choices such as `A) oak`. If few rows have them, they are part of the texts."""
    stripped = [_without_labels(choices) for choices in rows]
    if sum(each is not None for each in stripped) * 2 <= len(rows):
        return rows
    return [each or choices for each, choices in zip(stripped, rows, strict=True)]


def _without_labels(choices: Choices) -> Choices | None:
    found = [match for each in choices.texts if (match := _LABELLED.fullmatch(each))]
    labels, count = [(match[1] or match[2]).upper() for match in found], len(choices.texts)
    if len(found) != count:
        return None
    if labels != [str(number + 1) for number in range(count)] and sorted(labels) != list(ascii_uppercase[:count]):
        return None
    return replace(choices, texts=[match[3] for match in found], labels=labels)


def right_and_wrong(right: Sequence[str], wrong: Sequence[str]) -> Choices:
    """The right answers and then the wrong ones, each once. One that is listed as both is right."""
    texts = list(dict.fromkeys([*right, *wrong]))
    choices = checked(texts, [], None)
    return replace(choices, right=frozenset(texts.index(answer) for answer in right))


def shuffled(choices: Choices, question: str, seed: int) -> Choices:
    """The marked choices in an order that depends on the seed and this question alone, not on the file's order.

    "None of the above" comes last, and a row with a choice such as "Both A and B" keeps its order.
    """
    if any(map(_ABOUT_LETTERS.fullmatch, choices.texts)):
        return choices
    order = sorted(range(len(choices.texts)), key=choices.texts.__getitem__)
    random.Random(f"{seed} {folded(question)} {sorted(choices.texts)}").shuffle(order)
    order.sort(key=lambda position: position + 1 if _ABOUT_THOSE_ABOVE.search(choices.texts[position]) else 0)
    right = frozenset(order.index(position) for position in choices.right or ())
    return Choices([choices.texts[position] for position in order], right=right)


def checked(texts: list[str], names: list[str], labels: list[str] | None) -> Choices:
    while texts and not texts[-1]:  # a question with fewer choices than the others
        texts.pop()
    if "" in texts:
        raise ValueError(f"{names[texts.index('')]} is empty, though a later choice is not. Fill it in.")
    if not 2 <= len(texts) <= MAX_CHOICES:
        raise ValueError(f"it needs from 2 to {MAX_CHOICES:,} choices, but has {len(texts):,}.")
    return Choices(texts, labels and labels[: len(texts)])
