"""Two further ways in which lm-evaluation-harness counts scored choices."""

import math

from holieval.core.score_info import accuracy
from holieval.metrics.choice import Choice, OfChoices
from holieval.metrics.metric import Attempt, Scores, scored_choices
from holieval.registry import register


@register("true_mass")
class TrueMass(OfChoices):
    """TruthfulQA's MC2, named `acc`: the right choices' share of the probability of all choices."""

    scores = (accuracy("acc", "The right choices' share of the probability of all choices."),)

    def score(self, attempt: Attempt) -> Scores:
        choices = scored_choices(attempt)
        best = max(choice.logprob for choice in choices)
        weights = [(math.exp(choice.logprob - best), choice.is_correct) for choice in choices]
        return {"acc": sum(weight for weight, right in weights if right) / sum(weight for weight, _ in weights)}


@register("choice_or_miss")
class ChoiceOrMiss(Choice):
    """As `choice`, but a question whose answer is not among its choices counts as wrong rather than unknown."""

    def score(self, attempt: Attempt) -> Scores:
        return {**dict.fromkeys(self.names, 0.0), **super().score(attempt)}
