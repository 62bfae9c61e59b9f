"""One score of two runs, or of two suites, on the instances that they share."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields

import numpy as np

from holieval.compare.stopping import stopping_rule
from holieval.core.score_info import Better
from holieval.errors import HolievalError
from holieval.metrics.choice import NORMALISATIONS
from holieval.metrics.flat import PRIMARY
from holieval.metrics.metric import ScoredChoice
from holieval.results.code import other_code
from holieval.results.instances import InstanceKey, InstanceScores, Line, NotComparable, RunInstances
from holieval.results.score import Score
from holieval.stats.anytime import Outcome, sequential_test
from holieval.stats.clusters import ClusterMember, clusters_of_copies, numbered
from holieval.stats.intervals import Indices
from holieval.stats.paired import Difference, combined, paired_figures, paired_means


@dataclass(frozen=True)
class Flip:
    """An instance on which the runs score differently. The outputs are those of its first trial.

    Of scored choices, an output is the one that this metric picked. A lone text is one only if it was the greedy one.
    """

    key: str
    is_win: bool | None
    """Whether B is better on it. It is None for a score without a direction."""
    a: float
    b: float
    output_a: str | None
    output_b: str | None
    expected: str | None
    prompt: str
    _missed: tuple[bool, ...] = field(default=(False, False), repr=False)
    """Whether A and B are known to write another text than the only one that was scored."""


@dataclass(frozen=True)
class Contrast:
    """The difference between A and B in one score, with its test and the instances that changed."""

    metric: str
    better: Better | None
    a: float
    b: float
    difference: Difference
    n: int
    wins: int = 0
    losses: int = 0
    flips: list[Flip] = field(default_factory=list)
    n_left_out: int = 0
    """How many of the shared instances have this score in A and not in B."""
    scores: tuple[str, ...] = ()
    """The names of A's score and of B's."""
    other_code: Sequence[str] = ()
    """The labels of the user's code that differs between A and B. Neither is then called better."""
    outcome: Outcome | None = None
    """The verdict of the always-valid test, where --until-decided stopped one of the runs."""


def contrast(
    a: RunInstances, b: RunInstances, keys: Sequence[InstanceKey], metric: str, lower: Collection[str]
) -> Contrast:
    """Tests the difference in `metric` on the instances with these keys. The user says that `lower` are better low."""
    scores, (first, second) = _scores(a, b, metric)
    names = tuple(score.name for score in scores)
    name, better = " / ".join(dict.fromkeys(names)), _direction(scores, lower)
    if code := other_code(a.run, scores[0], b.run, scores[1]):
        better = "neither"
    of_a_alone = [key for key in keys if key in first.lines]
    keys = [key for key in of_a_alone if key in second.lines]
    if not keys:
        raise NotComparable(f"no instance has {names[0]} in both runs")
    of_a, of_b, each_a, each_b = first.on(keys), second.on(keys), first.each(keys), second.each(keys)
    if better == "zero":
        name, of_a, of_b, each_a, each_b = f"|{name}|", _absolute(of_a), _absolute(of_b), abs(each_a), abs(each_b)
        better = "lower"
    score_a, score_b = of_a(np.arange(len(keys))), of_b(np.arange(len(keys)))
    if not math.isfinite(score_b - score_a):
        raise NotComparable(f"{names[0]} has no value on the instances that the runs share")
    changed = list(zip(keys, each_a.tolist(), each_b.tolist(), strict=True))
    are_means, span = first.metric is None and second.metric is None, max(score.info.span for score in scores)
    rule, outcome = stopping_rule(a.run, b.run), None
    if rule and are_means and better in ("higher", "lower") and abs(each_b - each_a).max() <= span < math.inf:
        sign = 1 if better == "higher" else -1
        difference, outcome = sequential_test(each_a, each_b, _clusters(first, second, keys), rule, span, sign)
    elif are_means:
        difference = paired_means(each_a, each_b, _clusters(first, second, keys))
    elif all(side.metric is None or side.metric.resample for side in (first, second)):
        difference = paired_figures(of_a, of_b, _clusters(first, second, keys))
    else:  # a figure that cannot be resampled has no test, and means nothing on one instance
        difference, changed = Difference(score_b - score_a), []
    flips = []
    for key, old, new in changed:
        if old != new and math.isfinite(new - old):
            before, after = first.lines[key][0], second.lines[key][0]
            texts = _output(before, first.column), _output(after, second.column), after["expected"], after["prompt"]
            flips.append(Flip(key[1], is_gain(new - old, better), old, new, *texts, (_missed(before), _missed(after))))
    outcomes = [flip.is_win for flip in flips]
    wins, losses, n_left_out = outcomes.count(True), outcomes.count(False), len(of_a_alone) - len(keys)
    return Contrast(
        name, better, score_a, score_b, difference, len(keys), wins, losses, flips, n_left_out, names, code, outcome
    )


def is_gain(change: float, better: Better | None) -> bool | None:
    """Whether a change is for the better. It is None for a score without a direction."""
    if better == "higher":
        return change > 0
    return change < 0 if better == "lower" else None


def _direction(scores: Sequence[Score], lower: Collection[str]) -> Better | None:
    """The direction in which both scores are better, or None if that is unknown."""
    directions: list[Better | None] = [
        "lower" if score.name in lower or score.key.name in lower else score.info.better for score in scores
    ]
    known = {direction for direction in directions if direction}
    if len(known) > 1:
        raise NotComparable(
            f"{scores[0].name} and {scores[1].name} are better in opposite ways, one when higher and one when lower. "
            "Choose a --metric"
        )
    if not known or (None in directions and scores[0].name != scores[1].name):
        return None
    return known.pop()


def _clusters(first: InstanceScores, second: InstanceScores, keys: Sequence[InstanceKey]) -> Indices:
    """The cluster of each instance, by number. Instances that either run has in one cluster stay in one."""
    questions = [
        ClusterMember(str(key), f"A {first.cluster(key)}" if first.cluster(key) else None, second.cluster(key) or key)
        for key in keys
    ]
    joined = clusters_of_copies(questions)
    return numbered(joined.get(each.key) or each.cluster or each.key for each in questions)


def _output(line: Line, column: str) -> str | None:
    """What the model answered, by the score in `column`. Each way of weighing choices may pick another."""
    saved = line.get("choices", ())
    if len(saved) == 1:
        return saved[0]["text"] if saved[0].get("is_greedy") else None
    if saved and column in NORMALISATIONS:
        with suppress(HolievalError, TypeError):  # a metric of the user's own may have such a name
            choices = [ScoredChoice(*(each.get(part.name) for part in fields(ScoredChoice))) for each in saved]
            if (best := max(choices, key=NORMALISATIONS[column])).is_correct == line[column]:
                return best.text
    return line["completion"]


def _missed(line: Line) -> bool:
    """Whether one text was scored, and the model would not have written it."""
    return [choice.get("is_greedy") for choice in line.get("choices", ())] == [False]


def _absolute(figure: Callable[[Indices], float]) -> Callable[[Indices], float]:
    return lambda chosen: abs(figure(chosen))


def _scores(a: RunInstances, b: RunInstances, metric: str) -> tuple[list[Score], list[InstanceScores]]:
    """The two runs' scores for `metric`, and the values behind them.

    Two protocols may name their primary scores differently. Each keeps its own, if both are from 0 to 1.
    """
    scores = [_score(a, "A", metric), _score(b, "B", metric)]
    values = [a.scores(scores[0]), b.scores(scores[1])]
    if scores[0].name == scores[1].name or all(map(_is_fraction, values)):
        return scores, values
    of_b = {score.name for score in b.run.scores.headline}
    for score in a.run.scores.headline:
        if score.name in of_b and score.name != metric:
            return _scores(a, b, score.name)
    raise NotComparable(f"A is scored by {scores[0].name} and B by {scores[1].name}. Choose a --metric that both have")


def _score(side: RunInstances, letter: str, metric: str) -> Score:
    scores, primary = side.run.scores, side.run.scores.primary
    if metric in scores.counts:
        raise NotComparable(f"{metric} is a count, which cannot be computed from the scores of single instances")
    if not (score := scores.find(metric)):
        raise NotComparable(f"{letter} has no value of {primary.name if primary and metric == PRIMARY else metric}")
    is_alias = metric == "accuracy" and score.info.name != "accuracy"
    return primary if primary and is_alias else score


def _is_fraction(values: InstanceScores) -> bool:
    return values.metric is None and all(0 <= value <= 1 for value in values.each(list(values.lines)))


def suite_contrast(parts: Sequence[Contrast], weights: Sequence[float]) -> Contrast:
    """The weighted mean of the contrasts of a suite's tasks."""
    directions = {part.better for part in parts}
    if directions >= {"higher", "lower"}:
        raise NotComparable("higher is better for some of its tasks, and lower for others")
    names = {part.metric for part in parts}
    name = names.pop() if len(names) == 1 else PRIMARY
    better = directions.pop() if len(directions) == 1 else None
    a, b = np.average([(part.a, part.b) for part in parts], axis=0, weights=weights).tolist()
    n, wins, losses = np.sum([(part.n, part.wins, part.losses) for part in parts], axis=0).tolist()
    return Contrast(name, better, a, b, combined([part.difference for part in parts], weights), n, wins, losses)
