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
        record = {"name": to_plain(self.name), "count": self.count, "sum": self.sum, "sum_squared": self.sum_squared}
        if (mean := self.mean) is not None:
            variance = max(self.sum_squared / self.count - mean * mean, 0.0)
            record.update(min=self.min, max=self.max, mean=mean, variance=variance, stddev=math.sqrt(variance))
        return record
