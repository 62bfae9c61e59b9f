"""Which choice an answer means. The whole file decides, since one row rarely can.

An answer may be written in these ways:

- `B`, `b`, `B)`, `(B)`, `Option B`, `B) elm`: that letter.
- `elm`, `ELM`: the choice with that text. Letters and texts may be mixed in one file.
- a number: a position, if all rows have one and only one way of counting fits them all: a `0` occurs, or the last
  choice's number counted from 1.
- `A, C`, `AC`, `1;3`, `[0, 1, 1]`: several right choices, of which any one counts.
- a list: several answers, each of which is right. Under a plural heading, such as `answers`, `;` or `|` divides short
  answers too.
- `true`, `false`: those short answers, and also `yes` and `no`.

If the answers could be read in two ways, as when they are all 1 or 2, or when the choices are themselves numbers, the
file is refused with a row that shows it. `answer_format=letter`, `text`, `from_0` or `from_1` settles it. Two columns
of answers, such as a letter and a text, must agree.

Labels are listed alphabetically. `labels=negative|positive` gives their order, adds those that never occur, and names
labels that are numbers.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from string import ascii_lowercase
from typing import Literal

from holieval.data.files.table import refuse
from holieval.data.layouts.cells import folded
from holieval.data.layouts.choices import Choices, marked
from holieval.errors import DataError

AnswerFormat = Literal["letter", "text", "from_0", "from_1"]
Positions = frozenset[int]

_LABEL = re.compile(
    r"(?:(?:option|choice|answer)[ _:]*)?[*(\[]*([a-z]|\d{1,2})(?:[*)\].:]*|(?:[)\].:]+|\s+[-–])\s*(\S.*))",
    re.IGNORECASE | re.DOTALL,
)
_NUMBER = re.compile(r"(?:(?:option|choice|answer)[ _]*)?([0-9]{1,4})(?:[.,]0+|[.)])?", re.IGNORECASE)
_BETWEEN_LABELS = re.compile(r"\s*(?:[,;|/&+、，]\s*(?:and\s|or\s)?|\sand\s|\sor\s|\s)\s*")
_MEANINGS = {
    "letter": "letters",
    "text": "the choices' texts",
    "from_0": "positions counted from 0",
    "from_1": "positions counted from 1",
}


@dataclass(frozen=True)
class ChoiceQuestion:
    place: str
    choices: Choices
    answers: list[str]


def _by_text(answer: str, choices: Choices) -> list[int]:
    if answer in choices.texts:
        return [position for position, text in enumerate(choices.texts) if text == answer]
    near = [position for position, text in enumerate(choices.texts) if folded(text) == folded(answer)]
    return near if len({choices.texts[position] for position in near}) == 1 else []  # co is neither Co nor CO


def _by_letter(answer: str, choices: Choices) -> list[int]:
    labels = [label.casefold() for label in choices.labels or ()]
    found = _LABEL.fullmatch(answer)
    label, text = (found[1], found[2]) if found else (answer, None)
    if not labels or ("".join(labels).isdigit() and label.isalpha()):
        labels = list(ascii_lowercase[: len(choices.texts)])
    if label.casefold() not in labels:
        return []
    position = labels.index(label.casefold())
    return [position] if text is None or position in _by_text(text, choices) else []


def _by_number(first: int) -> Callable[[str, Choices], list[int]]:
    def read(answer: str, choices: Choices) -> list[int]:
        found = _NUMBER.fullmatch(answer)
        return [int(found[1]) - first] if found and 0 <= int(found[1]) - first < len(choices.texts) else []

    return read


_READERS = {"letter": _by_letter, "text": _by_text, "from_0": _by_number(0), "from_1": _by_number(1)}


def _read(question: ChoiceQuestion, way: str) -> Positions:
    """The positions that the answer means if it is read that way. There are none if it cannot be read so."""
    if marked(question.answers, len(question.choices.texts)):  # [0, 1, 0] is no list of positions
        return frozenset()
    read, choices = _READERS[way], question.choices
    found = [read(answer, choices) for answer in question.answers]
    if len(found) == 1 and not found[0] and way != "text" and not _by_text(question.answers[0], choices):
        found = [read(label, choices) for label in _several(question.answers[0])]
    return frozenset(position for each in found for position in each) if all(found) else frozenset()


def _several(answer: str) -> list[str]:
    """The labels in `A, C`, `A and C`, `1;3` or `AC`. Letters that run together must be in order, unlike BAD."""
    if re.fullmatch("[A-Z]+", answer):
        return list(answer) if list(answer) == sorted(set(answer)) else []
    labels = _BETWEEN_LABELS.split(answer)
    return labels if len(set(labels)) == len(labels) and not re.search(r"\d/|,\d{3}", answer) else []


def right_choices(questions: Sequence[ChoiceQuestion], ways: Sequence[str]) -> tuple[list[Positions], str]:
    """Each question's right choices, and how the answers were understood. `ways` are the formats to consider."""
    marks = [marked(question.answers, len(question.choices.texts)) for question in questions]
    if all(marks):
        return marks, "a mark for each choice"
    # Most ways fail at the first row, and are tried no further.
    tried = {way: list(takewhile(bool, (_read(question, way) for question in questions))) for way in ways}
    fitting = {way: found for way, found in tried.items() if len(found) == len(questions)}
    readings = {} if fitting else {way: [_read(question, way) for question in questions] for way in ways}
    if "letter" in fitting:  # numbers that the file itself gives as labels are no positions
        fitting = {way: found for way, found in fitting.items() if way in ("letter", "text")}
    if not fitting and {"letter", "text"} <= readings.keys():
        # People mix these two. A stray number among them is more likely a slip than a position.
        pairs = list(zip(readings["letter"], readings["text"], strict=True))
        readings["letter"] = [letter or text for letter, text in pairs]
        if all(readings["letter"]):
            for question, (letter, text) in zip(questions, pairs, strict=True):
                if letter and text and not letter <= text:
                    fix = "Write its letter and its text together, as in `B) elm`."
                    raise _ambiguous(question, {"letter": letter, "text": text}, fix)
            return readings["letter"], "letters or the choices' texts"
    if not fitting:
        _refuse_unread(questions, readings)
    for position, question in enumerate(questions):
        meant = {way: found[position] for way, found in fitting.items()}
        if len({frozenset(question.choices.texts[i] for i in each) for each in meant.values()}) > 1:
            raise _ambiguous(question, meant, f"Add {' or '.join(f'answer_format={way}' for way in meant)}.")
    way = next(iter(fitting))
    return fitting[way], _MEANINGS[way]


def _shown(question: ChoiceQuestion) -> str:
    return repr(question.answers[0][:60]) if len(question.answers) == 1 else str(question.answers)


def _ambiguous(question: ChoiceQuestion, meant: dict[str, Positions], fix: str) -> DataError:
    options = [f"{question.choices.texts[min(found)][:40]!r} ({_MEANINGS[way]})" for way, found in meant.items()]
    return DataError(f"{question.place}: the answer {_shown(question)} could mean {' or '.join(options)}. {fix}")


def _refuse_unread(questions: Sequence[ChoiceQuestion], readings: dict[str, list[Positions]]) -> None:
    """Raises the rows whose answers even the best of the readings leaves unread."""
    way = max(readings, key=lambda way: sum(map(bool, readings[way])))
    faults = [
        f"{question.place}: the answer {_shown(question)} is not among its {len(question.choices.texts)} choices "
        f"({', '.join(repr(text[:30]) for text in question.choices.texts[:8])})."
        for question, found in zip(questions, readings[way], strict=True)
        if not found
    ]
    if len(readings) == 1 or (way.startswith("from") and len(faults) < len(questions)):
        refuse(faults, f"The answers are read as {_MEANINGS[way]} (answer_format={way}).")
    hint = "Give the right choice's letter or its text; or, in every row, its position."
    if len(faults) == len(questions):
        hint += " If these are only the wrong answers, name their columns, as in wrong=first|second|third."
    refuse(faults, hint)
