"""The bits that a model needs for the right answer. In training, this improves long before accuracy does."""

import math

from holieval.core.score_info import ScoreInfo
from holieval.metrics.choice import OfChoices
from holieval.metrics.metric import Attempt, Scores, scored_choices
from holieval.registry import register


@register("gold_bits")
class GoldBits(OfChoices):
    """OLMES's `bits_per_byte_corr`: the mean, over instances, of the right answer's bits per byte."""

    scores = (
        ScoreInfo(
            "bits_per_byte_corr",
            "lower",
            (0, math.inf),
            about="The bits that the model needs for each byte of the right answer.",
            headline=True,
        ),
    )

    def score(self, attempt: Attempt) -> Scores:
        right = next((choice for choice in scored_choices(attempt) if choice.is_correct), None)
        if right is None:
            return {}
        return {"bits_per_byte_corr": -right.logprob / math.log(2) / max(len(right.continuation.encode()), 1)}
