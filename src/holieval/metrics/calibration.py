"""Whether the model's confidence matches how often it is right. A name that HELM or the harness has means the same."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from holieval.core.score_info import ScoreInfo, share
from holieval.metrics.metric import Attempt, Columns, Metric, scored_choices
from holieval.registry import register
from holieval.stats.intervals import Floats, Indices

_Values = Mapping[str, list[float]]
_GAP = "The gap between confidence and accuracy"


def _bins(confidence: Floats, bins: int) -> Indices:
    """The bin of each value, among bins of equal count. A value on an edge goes to the lower bin."""
    groups = np.array_split(np.sort(confidence), min(bins, len(confidence)))
    edges = [(lower[-1] + upper[0]) / 2 for lower, upper in zip(groups, groups[1:], strict=False)]  # noqa: RUF007
    return np.searchsorted(edges, confidence)


def expected_calibration_error(confidence: Floats, correct: Floats, bins: int) -> float:
    gaps = np.bincount(_bins(confidence, bins), confidence - correct)
    return float(np.abs(gaps).sum() / len(confidence))


def _platt(confidence: Floats, correct: Floats) -> dict[str, float]:
    """The errors that remain after a logistic fit of correctness on the logit of confidence."""
    clipped = np.clip(confidence, 1e-12, 1 - 1e-12)
    logit = np.log(clipped / (1 - clipped))
    right, wrong = logit[correct > 0], logit[correct < 1]
    if not len(right) or not len(wrong) or right.min() >= wrong.max() or right.max() <= wrong.min():
        return {}  # the two kinds do not overlap, so no finite fit exists
    design, weights = np.stack([logit, np.ones_like(logit)], axis=1), np.zeros(2)
    for _ in range(100):
        fitted = 0.5 + 0.5 * np.tanh(design @ weights / 2)
        step = np.linalg.lstsq(design.T * (fitted * (1 - fitted)) @ design, design.T @ (correct - fitted))[0]
        if np.abs(step).max() < 1e-9:
            return {
                "platt_coef": float(weights[0]),
                "platt_intercept": float(weights[1]),
                "platt_ece_10_bin": expected_calibration_error(fitted, correct, 10),
                "platt_ece_1_bin": expected_calibration_error(fitted, correct, 1),
            }
        weights += step
    return {}


def _own_probability(attempt: Attempt) -> list[float]:
    """The probability of a written reply, if it is the only answer to a question that has a right one."""
    if attempt.is_scored or not attempt.expected or len(attempt.states) > 1 or len(attempt.completions) > 1:
        return []
    logprob = attempt.completions[0].logprob
    return [] if logprob is None else [math.exp(logprob)]


def _brier(attempt: Attempt) -> _Values:
    """lm-evaluation-harness's Brier score, summed over all the choices, where exactly one is right."""
    choices = scored_choices(attempt) if attempt.is_scored else []
    best = max((choice.logprob for choice in choices), default=-math.inf)
    if sum(choice.is_correct for choice in choices) != 1 or best == -math.inf:
        return {}
    weights = [(math.exp(choice.logprob - best), choice.is_correct) for choice in choices]
    total = sum(weight for weight, _ in weights)
    return {"brier_score": [sum((weight / total - is_right) ** 2 for weight, is_right in weights)]}


@register("calibration")
class Calibration(Metric):
    """Compares the score `max_prob` with the score named by `of`, wherever a run has both.

    Every run that has probabilities and right answers gets these, under every protocol. A model's *confidence*,
    `max_prob`, is the softmax of the choices' values under the primary metric, or a written reply's own probability. It
    is compared with the score that `calibrated_metric` names: `exact_match` where HELM has that, and otherwise the
    primary one if that is an accuracy.

    Only `overconfidence` and the two Brier scores have intervals. ECE is above 0 even for a calibrated model, the more
    so on few instances, so compare it only between runs of one size.

    Two kinds of confidence say little. A softmax of values per character or token is nearly flat, so `acc_norm` tends
    to look underconfident. A long reply, such as a chain of thought or a letter that more text follows, has a
    probability near 0 however sure its answer.
    """

    # Binned errors grow under resampling, so a bootstrap interval would miss its own estimate.
    resample = False
    details = frozenset({"max_prob"})
    scores = (
        share("ece_10_bin", f"{_GAP}, over ten bins of equal size.", "lower", dimension="calibration"),
        share("ece_1_bin", f"{_GAP}, over all instances.", "lower"),
        ScoreInfo(
            "brier_score",
            "lower",
            about="The squared error of all choices' probabilities, from 0 to 2.",
            dimension="calibration",
        ),
        share("top_brier_score", "The squared error of the answer's probability.", "lower", dimension="calibration"),
        ScoreInfo("overconfidence", "lower", about="Mean confidence less accuracy, from -1 to 1."),
        share("selective_acc@10", "The accuracy on the tenth of the instances with the highest confidence."),
        share("selective_cov_acc_area", "The mean accuracy as ever less confident answers are let in."),
        share("platt_ece_10_bin", f"{_GAP} after a logistic fit, over ten bins.", "lower"),
        share("platt_ece_1_bin", f"{_GAP} after a logistic fit, over all instances.", "lower"),
        ScoreInfo("platt_coef", "neither", about="The slope of the logistic fit of correctness on confidence."),
        ScoreInfo("platt_intercept", "neither", about="The intercept of that logistic fit."),
    )

    def __init__(self, of: str = "exact_match") -> None:
        self.of = of

    def suits(self, scores: Iterable[_Values]) -> bool:
        """Whether the score can be read as a chance of being right."""
        return all(0 <= sum(each.get(self.of, ())) <= 1 for each in scores)

    def derive(self, attempt: Attempt, scores: _Values) -> _Values:
        """An attempt's further scores, from those that the other metrics gave it."""
        confidence = scores.get("max_prob") or _own_probability(attempt)
        if not confidence or not scores.get(self.of):
            return {}
        excess = confidence[0] - sum(scores[self.of])
        return {"max_prob": confidence, **_brier(attempt), "top_brier_score": [excess**2], "overconfidence": [excess]}

    def _known(self, columns: Columns) -> tuple[Floats, Floats]:
        """Confidence and correctness, wherever there are both."""
        if not columns.keys() >= {"max_prob", self.of}:
            return np.empty(0), np.empty(0)
        known = np.isfinite(columns["max_prob"] + columns[self.of])
        return columns["max_prob"][known], columns[self.of][known]

    def figures(self, attempts: Sequence[Attempt], columns: Columns) -> Mapping[str, object]:
        confidence, correct = self._known(columns)
        if not len(correct):
            return {}
        bins = _bins(confidence, 10)
        points = [
            {"confidence": confidence[held].mean(), "accuracy": correct[held].mean(), "n": held.sum()}
            for held in (bins == each for each in np.unique(bins))
        ]
        return {"calibrated_metric": self.of, "reliability": points}

    def aggregate(self, columns: Columns) -> Mapping[str, float]:
        confidence, correct = self._known(columns)
        if not len(correct):
            return {}
        running = np.cumsum(correct[np.argsort(-confidence, kind="stable")]) / np.arange(1, len(correct) + 1)
        return {
            "ece_10_bin": expected_calibration_error(confidence, correct, 10),
            "ece_1_bin": expected_calibration_error(confidence, correct, 1),
            "selective_acc@10": float(running[len(running) // 10]),
            "selective_cov_acc_area": float(running.mean()),
            **_platt(confidence, correct),
        }
