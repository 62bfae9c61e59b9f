"""Reads a reply by the kind of its answer."""

import re
from dataclasses import replace
from typing import Literal, get_args

from holieval.answers import choices, exact, expressions, notation, numbers, restated, short_text
from holieval.answers.reply import ReplyText
from holieval.answers.statements import after_retraction
from holieval.answers.verdict import Question, Verdict

Kind = Literal["letter", "letters", "label", "number", "math", "text", "exact"]
KINDS: tuple[Kind, ...] = get_args(Kind)


def grade(kind: Kind, reply: str, question: Question, is_cut: bool = False) -> Verdict:
    """The answer in a reply, and whether it is right. `is_cut` says that the token limit ended the reply."""
    said = ReplyText.of(reply, is_cut, question.text[-400:])
    if not said.text:
        return Verdict(is_sure=True)
    if rest := after_retraction(said.text):
        revision = replace(said, text=rest)
        revised = _grade(kind, revision, question)
        if revised.answer is not None:
            return replace(revised, rule="revised", is_sure=False)
        if revision.declines:
            return Verdict()
    return _grade(kind, said, question)


def _grade(kind: Kind, said: ReplyText, question: Question) -> Verdict:
    if kind in ("label", "text") and (verdict := restated.grade(said, question)):
        return verdict
    match kind:
        case "letter" | "letters":
            return choices.grade_letters(said, question, picks_several=kind == "letters")
        case "label":
            return choices.grade_label(said, question)
        case "number":
            return numbers.grade(said, question)
        case "math":
            return expressions.grade(said, question)
        case "text":
            return _grade_text(said, question)
        case "exact":
            return exact.grade(said, question)


def _grade_text(said: ReplyText, question: Question) -> Verdict:
    """Short answers may be yes, no or a number, and "no doubt" or a step of a sum must not be taken for those."""
    golds = {gold.strip().lower() for gold in question.golds}
    if golds and (golds <= {"yes", "true"} or golds <= {"no", "false"}):
        pair = ["true", "false"] if golds & {"true", "false"} else ["yes", "no"]
        verdict = choices.grade_label(said, Question([label for label in pair if label in golds], labels=pair))
        if verdict.answer is None:  # where both words are right, "Yes, it does" names no label of the first pair
            verdict = choices.grade_label(said, Question(["yes" if golds & {"yes", "true"} else "no"]))
        return verdict
    verdict = short_text.grade(said, question)
    if golds and all(map(numbers.lone_number, golds)) and numbers.is_arithmetic(verdict.answer or ""):
        return numbers.grade(said, question)
    if verdict.answer and (is_correct := notation.decide(verdict.answer, question)) is not None:
        verdict = replace(verdict, is_correct=is_correct)
    return choices.without_rivals(verdict, said, question)


def is_same(kind: Kind, first: str, second: str) -> bool:
    """Whether two answers that `grade` found are one answer, as `0.5` and `1/2` are."""
    ways = {"number": numbers.is_same, "math": expressions.is_same, "text": short_text.is_same, "exact": exact.is_same}
    compare = ways.get(kind)
    return first == second or bool(compare and compare(first, second))


def kind_of(question: Question) -> Kind:
    """The kind that a question's choices and golds suggest."""
    golds = [gold.strip() for gold in question.golds]
    if question.choices or (choices.listed_in(question.text) and all(re.fullmatch(r"\(?[A-Z]\)?", g) for g in golds)):
        return "letter"
    if question.labels or all(gold.lower() in ("yes", "no", "true", "false", "valid", "invalid") for gold in golds):
        return "label"
    if all(re.search(r"(?:####|The answer is) -?[\d,.]+$", gold) for gold in golds):
        return "number"
    return "math" if any(re.search(r"\\[a-z]{2}", gold) for gold in golds) else "text"
