"""Figures for parts of a run, named `<metric>[<key>=<value>]`: by group, by split, by trial, and as metrics ask.

A figure for part of a run is `<metric>[<key>=<value>]`, with its own interval and its size in `n_eval[<key>=<value>]`.

- `Instance(..., group="female")`: the headline metrics as `acc[group=female]`, and `acc_group_gap`: the best group less
  the worst.
- several splits: `acc[split=test]`.
- several train trials: `acc[trial=0]`, and `acc_examples_spread`: the best trial less the worst.
- the metric `slices`, as in `holieval rescore --metrics 'slices:by=topic|topic+level'`: every score by those fields of
  `extra_data`: `acc[topic=law]`, `acc[topic=law,level=2]`.
- your own `Metric.slices(attempt)`, which returns a list such as `[{"turn": 2}]`: every score, and that metric's
  aggregates, for each.

Chance alone opens a gap, and a wider one with more groups. Its interval allows for the number of pairs, so take a gap
for real only if `_ci_low` is above 0. Groups that were asked different questions may differ because the questions do;
perturbations hold the question fixed. Their figures are `<metric>@<perturbation>`.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import product

import numpy as np

from holieval.core.request import RequestState
from holieval.errors import HolievalError, describe
from holieval.metrics.calibration import Calibration
from holieval.metrics.evaluation import aggregate
from holieval.metrics.flat import ScoreKey, Slice
from holieval.metrics.grid import ScoreGrid, gap, spread
from holieval.metrics.metric import Attempt, Metric
from holieval.registry import register
from holieval.stats.intervals import Estimate

_MOST_GROUPS = 200


@register("slices")
class Slices(Metric):
    """Scores by fields of `extra_data`. `length+depth` is each combination of the two."""

    def __init__(self, by: list[str]) -> None:
        self.by = [fields.split("+") for fields in ([by] if isinstance(by, str) else by)]

    def lacks(self, states: Sequence[RequestState]) -> str | None:
        present = {field for state in states for field in state.instance.extra_data or ()}
        missing = [field for fields in self.by for field in fields if field not in present]
        return f"instances with {missing[0]!r} in their extra_data" if missing else None

    def slices(self, attempt: Attempt) -> Sequence[Mapping[str, object]]:
        extra = attempt.instance.extra_data or {}
        listed = {field: value if isinstance(value, list | tuple) else [value] for field, value in extra.items()}
        return [
            dict(zip(fields, values, strict=True))
            for fields in self.by
            for values in product(*(listed.get(field, ()) for field in fields))
            if None not in values
        ]


def sliced(grid: ScoreGrid, shown: Sequence[str]) -> tuple[dict[ScoreKey, Estimate], dict[str, int]]:
    """The figures of every slice, and the slices' sizes. `shown` is the primary metric, then the headline ones."""
    found: dict[ScoreKey, Estimate] = {}
    sizes: dict[str, int] = {}
    scores = {name for name in grid.table if ScoreKey.parse(name).is_plain} - {info.name for info in Calibration.scores}

    def add(parts: Mapping[Slice, Sequence[int]], names: Collection[str]) -> None:
        for label, positions in parts.items():
            part = grid.part(positions)
            found.update({ScoreKey(name, slice=label): estimate for name, estimate in part.estimates(names).items()})
            sizes[ScoreKey(shown[0], slice=label).size_key] = part.size

    for metric in grid.evaluation.metrics:
        if parts := _parts([_slices(metric, row.attempt) for row in grid.rows]):
            add(parts, {*shown, *scores, *aggregate(metric, grid.table)})
    instances = [row.attempt.instance for row in grid.rows]
    groups = _parts([[] if each.group is None else [{"group": each.group}] for each in instances])
    add(groups, shown)
    for name in shown:
        each = [found[key] for label in groups if (key := ScoreKey(name, slice=label)) in found]
        if len(each) > _MOST_GROUPS:  # the pairs would be too many
            found[ScoreKey(name, "group_gap")] = Estimate(float(np.ptp([estimate.value for estimate in each])))
        elif len(each) > 1:
            found[ScoreKey(name, "group_gap")] = gap(each)
    if len({each.split for each in instances}) > 1:
        add(_parts([[{"split": each.split}] for each in instances]), shown)
    trial_of_rows = [row.attempt.states[0].train_trial_index for row in grid.rows]
    if len(set(trial_of_rows)) > 1:
        trials = _parts([[{"trial": trial}] for trial in trial_of_rows])
        add(trials, shown)
        found |= _over_trials(grid, list(trials.values()), shown)
    return found, sizes


def _slices(metric: Metric, attempt: Attempt) -> list[dict[str, object]]:
    try:
        return [dict(each) for each in metric.slices(attempt)]
    except Exception as error:
        raise HolievalError(
            f"the metric {type(metric).__name__} failed to give the slices of instance {attempt.instance.id}, "
            f"which are a list of dicts: {describe(error)}"
        ) from error


def _parts(slices: Sequence[Sequence[Mapping[str, object]]]) -> dict[Slice, list[int]]:
    """The rows of each slice, by its label. Slices of one kind come together, numbers in their order."""
    parts, order = defaultdict(list), {}
    for position, own in enumerate(slices):
        if not own:
            continue
        for label, each in {tuple((str(k), f"{v}") for k, v in each.items()): each for each in own if each}.items():
            parts[label].append(position)
            values = [(0, v, "") if isinstance(v, int | float) else (1, 0, str(v)) for v in each.values()]
            order[label] = (len(each), list(each), values)
    return {label: parts[label] for label in sorted(parts, key=order.__getitem__)}


def _over_trials(grid: ScoreGrid, trials: Sequence[Sequence[int]], names: Sequence[str]) -> dict[ScoreKey, Estimate]:
    """How far the draw of examples moves each score."""
    keys = [(row.attempt.instance, row.attempt.states[0].repeat_index) for row in grid.rows]
    found = {}
    for name in (name for name in names if name in grid.table):
        by_key = [{keys[position]: grid.table[name][position] for position in trial} for trial in trials]
        scores = [np.array([each.get(keys[position], math.nan) for position in trials[0]]) for each in by_key]
        if estimate := spread(grid.part(trials[0]), scores):
            found[ScoreKey(name, "examples_spread")] = estimate
    return found
