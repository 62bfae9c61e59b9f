"""A run's figures in HELM's shapes: by split, with each trial's mean as one observation."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from holieval.core.grouping import grouped
from holieval.core.instance import Instance
from holieval.core.plain import compact_json, to_plain
from holieval.core.stat import MetricName, PerturbationDescription, Stat, stat_record
from holieval.metrics.evaluation import Evaluation, Scored, aggregate, columns, figures
from holieval.metrics.flat import WORST_CASES
from holieval.metrics.perturbed import families
from holieval.metrics.speed import speed_stats
from holieval.metrics.summary import SummarizedEvaluation

_MOST_RECORDS = 10_000
_Found = Iterator[tuple[str, float | None]]


def run_stats(evaluation: SummarizedEvaluation) -> list[Stat]:
    """The items of stats.json."""
    groups: dict[tuple[int, str | None, str | None], list[Scored]] = defaultdict(list)
    for row in evaluation.rows:
        instance = row.attempt.instance
        groups[row.attempt.states[0].train_trial_index, instance.split, instance.sub_split].append(row)
    stats: dict[MetricName, Stat] = {}
    for (_, split, sub_split), rows in groups.items():
        for perturbation, found in _by_perturbation(evaluation, rows):
            for name, value in found:
                key = MetricName(name, split, sub_split, perturbation)
                if name not in evaluation.beside_names and (value is None or math.isfinite(value)):
                    stats.setdefault(key, Stat(key)).add(value)
    if evaluation.is_dry:
        return [*stats.values(), Stat(MetricName("num_requests")).add(len(evaluation.states))]
    return [*stats.values(), *speed_stats(evaluation.summary, evaluation.states)]


def _by_perturbation(
    evaluation: Evaluation, rows: Sequence[Scored]
) -> Iterator[tuple[PerturbationDescription | None, _Found]]:
    kinds = grouped((row for row in rows if row.error is None), lambda row: row.attempt.instance.perturbation)
    for perturbation, own in kinds.items():
        yield perturbation, _all_figures(evaluation, own)
    if evaluation.is_dry or not (evaluation.spec.worst_case_stats or any(kinds)):
        return
    related = [family for family in families(rows) if family[0].error is None]
    for kind in WORST_CASES:
        cases = [[row for row in family if _counts_for(kind, row.attempt.instance)] for family in related]
        yield PerturbationDescription(kind, kind == "robustness", kind == "fairness", "worst"), _lowest(cases)
    for perturbation in filter(None, kinds):
        pairs = [
            [family[0], row]
            for family in related
            for row in family
            if row.attempt.instance.perturbation == perturbation and row.error is None
        ]
        yield replace(perturbation, computed_on="original"), _means([original for original, _ in pairs])
        yield replace(perturbation, computed_on="worst"), _lowest(pairs)


def _counts_for(kind: str, instance: Instance) -> bool:
    return not instance.perturbation or kind in instance.perturbation.worst_cases


def _observed(rows: Sequence[Scored]) -> dict[str, list[float]]:
    observed: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        for name, values in (row.usage | row.scores).items():
            observed[name] += values
    return observed


def _means(rows: Sequence[Scored]) -> _Found:
    return ((name, sum(values) / len(values) if values else None) for name, values in _observed(rows).items())


def _lowest(cases: Sequence[Sequence[Scored]]) -> _Found:
    """The mean of each case's minimum. HELM takes that even where lower is better."""
    lowest: dict[str, list[float]] = defaultdict(list)
    for case in cases:
        for name, values in _observed(case).items() if all(row.error is None for row in case) else ():
            lowest[name] += [min(values)] if values else []
    return ((name, sum(values) / len(values)) for name, values in lowest.items() if values)


def _all_figures(evaluation: Evaluation, rows: Sequence[Scored]) -> _Found:
    yield from _means(rows)
    table = columns(rows)
    for metric in evaluation.metrics:
        yield from aggregate(metric, table).items()
        yield from ((name, v) for name, v in figures(metric, rows, table).items() if type(v) in (int, float))
    yield "num_instances", len({row.attempt.instance for row in rows})


def per_instance_stats(evaluation: Evaluation) -> Iterator[str]:
    """The JSON of each item of per_instance_stats.json."""
    encoders: dict[tuple[Any, ...], Callable[..., str]] = {}
    for row in evaluation.answered:
        instance = row.attempt.instance
        context = (instance.split, instance.sub_split, instance.perturbation)
        if context not in encoders:
            encoders[context] = _stat_encoder(context, evaluation.beside_names)
        encode = encoders[context]
        stats = [text for name, values in (row.usage | row.scores).items() if (text := encode(name, *values))]
        about: dict[str, Any] = {"instance_id": instance.id}
        if instance.perturbation:
            about["perturbation"] = to_plain(instance.perturbation)
        about["train_trial_index"] = row.attempt.states[0].train_trial_index
        yield f'{compact_json(about)[:-1]},"stats":[{",".join(stats)}]}}'


def _stat_encoder(context: tuple[Any, ...], left_out: set[str]) -> Callable[..., str]:
    """A function from a name and its values to the JSON of their stat, or to "" if that is not saved.

    It remembers its answers, since most stats repeat from one instance to the next.
    """

    plain_name = cache(lambda name: to_plain(MetricName(name, *context)))

    @lru_cache(_MOST_RECORDS)
    def encode(name: str, *values: float) -> str:
        total = sum(values)
        if name in left_out or not math.isfinite(total):
            return ""
        least, most = (min(values), max(values)) if values else (None, None)
        squares = sum(map(operator.mul, values, values))
        return compact_json(stat_record(plain_name(name), len(values), total, squares, least, most))

    return encode
