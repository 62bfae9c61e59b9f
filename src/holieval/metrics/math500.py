"""lm-evaluation-harness's comparison of LaTeX answers, which follows the rules of the MATH authors."""

import re

from holieval.metrics import sampling
from holieval.metrics.metric import Attempt, Metric, Scores
from holieval.registry import register

_RESPELT = {"\n": "", "\\!": "", "\\\\": "\\", "tfrac": "frac", "dfrac": "frac"}
_DROPPED = ("\\left", "\\right", "^{\\circ}", "^\\circ", "\\$")
_UNIT = "\\text{ "


@register("latex_match")
class LatexMatch(Metric):
    """`exact_match` of what lies between the reply's outermost dollar signs, or else of the whole reply."""

    needs = "text"

    def score(self, attempt: Attempt) -> Scores:
        if not attempt.expected:
            return {}
        answers = [_answer(completion.text) for completion in attempt.completions]
        passed = [any(_same(answer, gold) for gold in attempt.expected) for answer in answers]
        scores = {"exact_match": float(passed[0])}
        if sampling.is_sampled(attempt):
            votes = [answer if answer.strip() else None for answer in answers]
            scores |= sampling.voted(votes, passed, "exact_match", _same)
            self.headline = sampling.shown(len(answers), ["exact_match"])
        return scores


def _answer(reply: str) -> str:
    inside = re.search(r"(?s)\$(.*)\$", reply)
    return inside[1] if inside else reply


def _same(first: str, second: str) -> bool:
    try:
        return _canonical(first) == _canonical(second)
    except ValueError:  # the harness then compares the raw texts, so even a leading space counts
        return first == second


def _canonical(text: str) -> str:
    for old, new in (_RESPELT | dict.fromkeys(_DROPPED, "")).items():
        text = text.replace(old, new)
    if text.count(_UNIT) > 1:
        raise ValueError("several units")
    text = text.partition(_UNIT)[0].replace("\\%", "").replace("\\%", "")  # twice, as the harness does
    text = re.sub(r"(^|[ {])\.", r"\g<1>0.", text)
    text = re.sub(r"\A[^=]{0,2}=(?=[^=]*\Z)", "", text)
    if re.search(r"\\sqrt(\\sqrt|\Z)", text):
        raise ValueError("a root of nothing")
    text = _braced_fractions(re.sub(r"\\sqrt([^{])", r"\\sqrt{\1}", text).replace(" ", ""))
    if text == "0.5":
        return "\\frac{1}{2}"
    if text.count("/") == 1:
        top, bottom = map(int, text.split("/"))  # raises for any other quotient, such as x/2
        if text == f"{top}/{bottom}":
            return f"\\frac{{{top}}}{{{bottom}}}"
    return text


def _braced_fractions(text: str) -> str:
    head, *tails = text.split("\\frac")
    for position, tail in enumerate(tails):
        if not tail:
            raise ValueError("a fraction of nothing")
        if tail[0] != "{":
            if len(tail) == 1:
                return text
            tails[position] = f"{{{tail[0]}}}" + (tail[1:] if tail[1] == "{" else f"{{{tail[1]}}}{tail[2:]}")
    return "\\frac".join([head, *tails])
