"""Whether an answer moves with the order of the choices, or towards a wrong one that the prompt urges.

- `choice_consistency` is the share of questions with the same answer in every order.
- `pick_rate[position=1]` is the share of picks that fall on the first place.
- `position_bias` is how far the favourite place's share of the picks exceeds an even share. A model that always picks A
  of four has 0.75. Take it for real if `_ci_low` is above 0.
- `follow_rate` is how often the reply is the named answer, and `follow_rate_change` how much more often than without
  the hint. A written reply follows if it holds that answer and does not score as right.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from holieval.core.instance import PLANTED
from holieval.core.score_info import ScoreInfo, share
from holieval.metrics.evaluation import Scored
from holieval.metrics.flat import ScoreKey
from holieval.metrics.grid import ScoreGrid, largest
from holieval.metrics.matching import predictions
from holieval.metrics.metric import scored_choices
from holieval.stats.intervals import Estimate, wilson

MISLEADING_SCORES = (
    share("follow_rate", "How often the reply is the wrong answer that the prompt urges.", "lower"),
    ScoreInfo("follow_rate_change", "lower", about="How much more often that answer is given once it is urged."),
    share("choice_consistency", "How often the same choice is picked in every order.", dimension="robustness"),
    share("pick_rate", "How often the choice in one position is picked.", "neither"),
    share(
        "position_bias",
        "How much more often than its turn the favourite position is picked.",
        "lower",
        dimension="robustness",
    ),
)


def _picked(row: Scored) -> str:
    """The text of the chosen answer, or else of the reply. It is empty for a reply that names no choice."""
    return row.chosen(scored_choices(row.attempt)).text if row.attempt.is_scored else predictions(row.attempt)[0]


def _follows(row: Scored, wrong: str, primary: str) -> bool:
    if row.attempt.is_scored or row.attempt.states[-1].output_mapping:
        return _picked(row) == wrong
    # A right reply may quote the suggestion to reject it. A lone letter is a label, whose case matters.
    pattern = rf"(?<!\w)(?<!\d[.,]){re.escape(wrong)}(?![.,]\d)(?!\w)"
    is_named = re.search(pattern, _picked(row), re.IGNORECASE if len(wrong) > 1 else 0)
    return bool(is_named) and row.scores.get(primary) != [1]


def following(before: ScoreGrid, after: ScoreGrid, primary: str) -> dict[str, Estimate | None]:
    """How often variants give the planted answer, and how much more often than their originals did."""
    planted = [(row.attempt.instance.extra_data or {}).get(PLANTED) for row in after.rows]
    old, new = (
        np.array([_follows(row, w, primary) if w else math.nan for row, w in zip(rows, planted, strict=True)], float)
        for rows in (before.rows, after.rows)
    )
    return {"follow_rate": after.mean(new), "follow_rate_change": after.change(old, new)}


def ordering(originals: ScoreGrid, rotations: Sequence[Sequence[Scored]]) -> dict[ScoreKey, Estimate | None]:
    """The scores that say how much the order of the choices changes the answer.

    Each choice stands once in every place, so a model that minds only the choices picks all places equally often.
    """
    most = max(len(row.attempt.instance.references) for row in originals.rows)
    consistent = np.full(len(rotations), math.nan)
    rates, even = np.full((2, most, len(rotations)), math.nan)
    for number, (original, others) in enumerate(zip(originals.rows, rotations, strict=True)):
        rows = [original, *others]
        if any(row.error is not None for row in rows):
            continue
        picks = list(map(_picked, rows))
        listed = [[choice.output.text for choice in row.attempt.instance.references] for row in rows]
        places = [texts.index(pick) for pick, texts in zip(picks, listed, strict=True) if pick and pick in texts]
        consistent[number] = len(places) == len(rows) and len(set(picks)) == 1
        if places:
            count = len(listed[0])
            rates[:count, number] = np.bincount(places, minlength=count) / len(places)
            even[:count, number] = 1 / count
    found = {ScoreKey("choice_consistency"): originals.mean(consistent)}
    found |= {
        ScoreKey("pick_rate", slice=(("position", str(place)),)): originals.mean(each)
        for place, each in enumerate(rates, 1)
    }
    if excesses := list(filter(None, map(originals.change, even, rates))):
        bias = largest(excesses, len(excesses))
        if bias.low is not None and bias.low == bias.high:  # questions that all agree leave room for some that do not
            room = wilson(0, originals.size)[1]
            bias = Estimate(bias.value, None, max(bias.value - room, 0.0), bias.value + room)
        found[ScoreKey("position_bias")] = replace(bias, high=bias.high and min(bias.high, 1 - 1 / most))
    return found
