"""Reads "The Moon is not a planet" as the answer "no" to "Is the Moon a planet?"."""

import re

from holieval.answers import phrases
from holieval.answers.reply import ReplyText, is_rejection, plain, sentences
from holieval.answers.statements import statements
from holieval.answers.verdict import Question, Verdict

_VERBS = "is are was were do does did can could will would has have had should"
_IGNORED = {*_VERBS.split(), "a", "an", "the", "indeed", "actually"}
# After one of these, the opening statement may only have been the claim to be tested.
_SECOND_THOUGHT = re.compile(rf"\b(?:{phrases.CONTRAST}|{phrases.REVISING}|false|not true|claim|let|so|therefore)\b")
_NEGATION = re.compile(r"\bnot\b|\bnever\b|\bcannot\b|\b\w+n't\b")


def grade(reply: ReplyText, question: Question) -> Verdict | None:
    """The verdict on a reply that answers a yes-or-no question by repeating it as a statement. Otherwise None."""
    golds = {gold.strip().lower() for gold in question.golds}
    if not golds or not golds <= {"yes", "no"} or re.search(r"(?i)\b(?:yes|no)\b", reply.text):
        return None
    asked = re.split(r"[\n.:] ?", question.text.strip().lower())[-1]
    if asked.partition(" ")[0] not in _VERBS.split() or _NEGATION.search(asked) or " or " in asked:
        return None
    stated = statements(reply.text)
    said = sentences(plain(stated[0].text if stated else reply.text).lower())
    if not said or said[0].endswith("?"):
        return None
    sequel = " ".join(said[1:])
    if not stated and (_SECOND_THOUGHT.search(sequel) or is_rejection(sequel)):
        return None
    clause = re.split(r"[,;]| because | but ", said[0])[0]
    if _words(_NEGATION.sub("", clause)) != _words(asked):
        return None
    answer = "no" if _NEGATION.search(clause) else "yes"
    return Verdict(answer, "restated", is_correct=answer in golds)


def _words(text: str) -> list[str]:
    """The words that a question and its restatement share, without the ending that a verb may gain."""
    return [word.removesuffix("s") for word in re.findall(r"\w+", text) if word not in _IGNORED]
