"""lm-evaluation-harness's comparison of LaTeX answers, which follows the rules of the MATH authors."""

import re

from holieval.metrics import sampling
from holieval.metrics.math_equivalence import is_equivalent
from holieval.metrics.metric import Attempt, Metric, Scores
from holieval.registry import register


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
    return is_equivalent(first, second, only_whole_quotients=True)
