"""Short answers in which the order, a bracket or a capital is the whole difference, though in words none counts."""

import re

from holieval.answers import phrases
from holieval.answers.numbers import lone_number
from holieval.answers.verdict import Question

_TUPLE = re.compile(phrases.TUPLE)
_ASKS_FOR_INTERVAL = re.compile(r"(?i)\b(?:intervals?|domain|range|inequality|solution set)\b")
_FORMULA = re.compile(r"(?:[A-Z][a-z]?\d*){1,12}")
_ASKS_FOR_FORMULA = re.compile(r"(?i)\b(?:symbol|formula)\b")
# The symbols that are two other elements when written in capitals.
_TWO_ELEMENTS = re.compile("B[hik]|C[fnosu]|H[fos]|In|N[bhiop]|Os|P[bou]|S[bcin]|Yb")


def decide(answer: str, question: Question) -> bool | None:
    """Whether the answer is right, if its notation settles that: `(1, 2)` is not `[1, 2]`, and `Co` is not `CO`."""
    golds = [gold.strip(" $") for gold in question.golds]
    if not golds:
        return None
    if all(map(_TUPLE.fullmatch, golds)) and (found := _TUPLE.findall(answer)):
        is_interval = bool(_ASKS_FOR_INTERVAL.search(question.text))
        given, wanted = ({_items(text, is_interval) for text in texts} for texts in (found, golds))
        if given <= wanted:
            return True
        # Other tuples may be the working, but the same items in another order or other brackets are a rival answer.
        rivals = {_unordered(each) for each in given - wanted} & set(map(_unordered, wanted))
        return False if rivals or given.isdisjoint(wanted) else None
    if _ASKS_FOR_FORMULA.search(question.text) and all(map(_FORMULA.fullmatch, golds)):
        words = set(re.findall(r"\w+", answer))
        if words.isdisjoint(golds) and not set(map(_in_capitals, words)).isdisjoint(map(_in_capitals, golds)):
            return False
    return None


def _items(text: str, with_brackets: bool) -> tuple[str, ...]:
    """The items of a tuple, each number in one spelling. An interval's brackets follow them."""
    written = text[1:-1].replace(" ", "").split(",")
    items = tuple(str(number.value) if (number := lone_number(item)) else item for item in written)
    return (*items, text[0], text[-1]) if with_brackets else items


def _unordered(items: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(item for item in items if item not in "[]()"))


def _in_capitals(formula: str) -> str:
    return _TWO_ELEMENTS.sub(lambda symbol: symbol[0].upper(), formula)
