"""HELM's running statistics, as its files hold them."""

import math
from dataclasses import dataclass
from typing import Any

from holieval.core.frozen import quick_init
from holieval.core.plain import to_plain


@dataclass(frozen=True)
class PerturbationDescription:
    name: str
    robustness: bool = False
    fairness: bool = False
    computed_on: str = "perturbed"
    seed: int | None = None
    """Numbers an instance's further variants by one perturbation."""
    changes_format: bool | None = None

    # The options that HELM records for its own.
    prob: float | None = None
    insert_prob: float | None = None
    max_spaces: int | None = None
    num_spaces: int | None = None
    mode: str | None = None
    source_class: str | None = None
    target_class: str | None = None
    bidirectional: bool | None = None
    mapping_file_path: str | None = None
    name_file_path: str | None = None
    person_name_type: str | None = None
    preserve_gender: bool | None = None

    @property
    def worst_cases(self) -> list[str]:
        """Which of the worst-case scores, `robustness` and `fairness`, its variants count towards."""
        return [kind for kind, counts in (("robustness", self.robustness), ("fairness", self.fairness)) if counts]


@quick_init
@dataclass(frozen=True, slots=True)
class MetricName:
    name: str
    split: str | None = None
    sub_split: str | None = None
    perturbation: PerturbationDescription | None = None


@dataclass(slots=True)
class Stat:
    name: MetricName
    count: int = 0
    sum: float = 0
    sum_squared: float = 0
    min: float | None = None
    max: float | None = None

    def add(self, value: float | None) -> "Stat":
        """Count one observation. None is not one."""
        if value is not None:
            self.count += 1
            self.sum += value
            self.sum_squared += value * value
            if self.min is None or value < self.min:
                self.min = value
            if self.max is None or value > self.max:
                self.max = value
        return self

    @property
    def mean(self) -> float | None:
        return self.sum / self.count if self.count else None

    def to_json(self) -> dict[str, Any]:
        return stat_record(to_plain(self.name), self.count, self.sum, self.sum_squared, self.min, self.max)


def stat_record(
    name: dict[str, Any], count: int, total: float, total_squared: float, least: float | None, most: float | None
) -> dict[str, Any]:
    """A stat as HELM's files hold it. `name` is the plain form of its MetricName."""
    record = {"name": name, "count": count, "sum": total, "sum_squared": total_squared}
    if count:
        mean = total / count
        variance = max(total_squared / count - mean * mean, 0.0)
        record |= {"min": least, "max": most, "mean": mean, "variance": variance, "stddev": math.sqrt(variance)}
    return record
