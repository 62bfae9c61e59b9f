"""The metric `lm_eval`: a task's own filters, scores and aggregations."""

import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from itertools import cycle, islice
from types import SimpleNamespace
from typing import Any

import numpy as np

from holieval.core.plain import to_plain
from holieval.core.request import GenerateRequest, RequestState
from holieval.core.score_info import SHARE, Better, ScoreInfo
from holieval.core.spec import AdapterSpec
from holieval.harness.aggregation import ResampledFigure, as_number
from holieval.harness.definition import NAME, Definition
from holieval.harness.documents import DOCUMENT, SEVERAL_TARGETS, Document, DocumentData
from holieval.harness.index import find_definition
from holieval.harness.loading import helper_modules, task_for_scoring
from holieval.harness.saved_values import from_saved, to_saved
from holieval.harness.surroundings import check_sandboxed, scoring
from holieval.metrics.metric import Attempt, Columns, Metric, Scores, scored_choices
from holieval.metrics.sandbox import Sandbox
from holieval.registry import register

Values = dict[tuple[str, str], Any]
"""What the task gives one instance, by metric and filter."""

_ROW = "lm_eval_row"
"""The working value that leads from a resampled row to its instance's values."""
_SAVED_VALUES = "lm_eval_values"
_ACCURACIES = ("acc", "acc_norm", "acc_bytes", "acc_mutual_info", "exact_match")
_TAKEN_NAMES = (
    *("id", "key", "split", "trial", "repeat", "cluster", "group", "perturbation", "prompt", "expected", "completion"),
    *("choices", "reasoning", "replies", "shortfall", "sum_logprobs", "truncated", "error", "score", "filtered"),
    *("answer", "correct", "status", "sample", "n_eval", "primary_score", "max_prob", "overconfidence"),
)
"""These mean something else in a run's files."""
_MOST_HEADLINES = 4
_MOST_PROGRAMS_AT_ONCE = 8


def score_name(metric: str, filter_name: str) -> str:
    """The harness's key for a score, less the `,none` that marks one without a filter."""
    return metric if filter_name == "none" and metric not in _TAKEN_NAMES else f"{metric},{filter_name}"


@register(NAME)
class HarnessMetric(Metric):
    """The scores of one of lm-evaluation-harness's tasks. It takes the arguments of the scenario `lm_eval`."""

    details = frozenset({_ROW, "max_prob"})

    def __init__(self, task: str, file: str | None = None, changes: str | None = None) -> None:
        self.definition = find_definition(task, file, changes)
        self.runs_code = self.definition.runs_code
        if self.runs_code:
            check_sandboxed(self.definition)
            Sandbox().check()
        self._rows: dict[int, int] = {}
        """Each attempt's position, by its id."""
        self._values: list[Values] = []
        self._filtered: list[dict[str, Any]] = []
        self._figures: dict[tuple[str, str], ResampledFigure] = {}

    @classmethod
    def scores_in(cls, arguments: Mapping[str, Any], adapter_spec: AdapterSpec) -> Sequence[ScoreInfo]:
        definition = find_definition(**arguments)
        return [
            _declaration(definition, metric, name, entry.get("higher_is_better"))
            for name in definition.filters
            for metric, entry in definition.metrics.items()
        ]

    @classmethod
    def outside_code(cls, arguments: Mapping[str, Any]) -> str | None:
        return find_definition(**arguments).digest

    def lacks(self, states: Sequence[RequestState]) -> str | None:
        return None if states[0].label else "the requests that lm-evaluation-harness builds"

    def prepare(self, attempts: Sequence[Attempt]) -> None:
        self._create_task(attempts[0].instance.extra_data or {})
        self._rows = {id(attempt): row for row, attempt in enumerate(attempts)}
        with scoring(self.definition, self._modules):
            self._values = self._scored(attempts, assume_greedy=False)
            if any(_is_greedy_unknown(state) for attempt in attempts for state in attempt.states):
                # Some servers do not say whether a text was the greedy one. Scores that depend on it are unknown.
                others = zip(self._values, self._scored(attempts, assume_greedy=True), strict=True)
                unknown = {
                    key for one, other in others for key in one if to_saved(one[key]) != to_saved(other.get(key))
                }
                self._values = [{key: each[key] for key in each if key not in unknown} for each in self._values]
            keys = self._keys()
            self._create_figures([key for key in keys if not self._is_mean(key)])
            directions = self._task.higher_is_better()
        self.scores = [
            _declaration(self.definition, *key, directions.get(key[0]), position < _MOST_HEADLINES, self._is_share(key))
            for position, key in enumerate(keys)
        ]

    def restore(self, lines: Sequence[Mapping[str, Any]], extra_data: Callable[[], Mapping[str, Any]]) -> None:
        saved = {int(line[_ROW]): from_saved(line[_SAVED_VALUES]) for line in lines if line.get(_SAVED_VALUES)}
        if not saved:
            return
        self._create_task(extra_data())
        self._values = [
            {(metric, name): value for metric, name, value in saved.get(row, ())} for row in range(max(saved) + 1)
        ]
        with scoring(self.definition, self._modules):
            self._create_figures(self._keys())

    def score(self, attempt: Attempt) -> Scores:
        row = self._rows[id(attempt)]
        values = self._values[row]
        scores = {score_name(*key): as_number(values[key]) for key in self._means if key in values}
        choices = scored_choices(attempt) if "acc" in scores and attempt.is_scored else []
        if len(choices) > 1:  # the confidence from which calibration is measured
            best = max(choice.logprob for choice in choices)
            scores["max_prob"] = 1 / sum(math.exp(choice.logprob - best) for choice in choices)
        return scores | ({_ROW: row} if self._figures else {})

    def result_fields(self, attempt: Attempt) -> Mapping[str, object]:
        row = self._rows[id(attempt)]
        fields: dict[str, object] = {}
        if self.definition.filters != ["none"]:
            fields["filtered"] = to_plain(self._filtered[row])
        if self._figures:
            values = self._values[row]
            fields[_SAVED_VALUES] = to_saved([[*key, values[key]] for key in self._figures if key in values])
        return fields

    def aggregate(self, columns: Columns) -> Mapping[str, float]:
        if not self._figures or _ROW not in columns:
            return {}
        rows = columns[_ROW][~np.isnan(columns[_ROW])].astype(np.int64)
        with scoring(self.definition, self._modules), warnings.catch_warnings(action="ignore"):
            return {figure.name: figure.on(rows) for figure in self._figures.values()}

    def _create_task(self, extra_data: Mapping[str, Any]) -> None:
        if self.definition.is_class and isinstance(extra_data, DocumentData):
            self._task = copy(extra_data.loaded.task)  # its methods may use what it learnt from its data
        else:
            self._task = task_for_scoring(self.definition, from_saved(extra_data[DOCUMENT]))
        self._task.multiple_target = extra_data[SEVERAL_TARGETS]
        self._modules = helper_modules(self.definition)

    def _scored(self, attempts: Sequence[Attempt], assume_greedy: bool) -> list[Values]:
        """Filters the replies of all the attempts together, as the harness does, and then scores each attempt."""
        # A document is scored in the form in which it is saved, so that rescoring gives the same.
        documents: list[Document] = [from_saved((attempt.instance.extra_data or {})[DOCUMENT]) for attempt in attempts]
        requests = [
            [
                SimpleNamespace(doc=document, resps=each, filtered_resps={})
                for each in _responses(attempt, assume_greedy)
            ]
            for attempt, document in zip(attempts, documents, strict=True)
        ]
        self._task._instances = [request for own in requests for request in own]
        self._task.apply_filters()
        names = list(requests[0][0].filtered_resps)
        self._filtered = [
            {name: [request.filtered_resps[name] for request in own] for name in names} for own in requests
        ]

        def values_of(document: Document, filtered: dict[str, Any]) -> Values:
            scored = {name: self._task.process_results(document, list(filtered[name])) for name in names}
            return {(metric, name): value for name in names for metric, value in scored[name].items()}

        if not self.runs_code:
            return list(map(values_of, documents, self._filtered))
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_PROGRAMS_AT_ONCE)) as pool:
            return list(pool.map(values_of, documents, self._filtered))

    def _keys(self) -> list[tuple[str, str]]:
        """The metrics and filters that have values, in the order of the task's YAML file."""
        found = dict.fromkeys(key for values in self._values for key in values if key[0] != "bypass")
        filters = list(dict.fromkeys(name for _, name in found))
        metrics = list(dict.fromkeys([*self.definition.metrics, *(metric for metric, _ in found)]))
        return sorted(found, key=lambda key: (filters.index(key[1]), metrics.index(key[0])))

    def _aggregation(self, metric: str) -> Any:
        from lm_eval.api.metrics import mean

        return self._task.aggregation().get(metric, mean)

    def _is_mean(self, key: tuple[str, str]) -> bool:
        from lm_eval.api.metrics import mean

        values = [each[key] for each in self._values if key in each]
        are_numbers = all(math.isfinite(as_number(value)) for value in values)
        return self._aggregation(key[0]) is mean and are_numbers

    def _is_share(self, key: tuple[str, str]) -> bool:
        return key not in self._figures and all(0 <= each[key] <= 1 for each in self._values if key in each)

    def _create_figures(self, keys: Sequence[tuple[str, str]]) -> None:
        self._figures = {}
        for key in keys:
            values = {row: each[key] for row, each in enumerate(self._values) if key in each}
            self._figures[key] = ResampledFigure(score_name(*key), self._aggregation(key[0]), values)
        self._means = [key for key in self._keys() if key not in self._figures]


def _declaration(
    definition: Definition,
    metric: str,
    filter_name: str,
    is_higher: object,
    headline: bool = False,
    is_share: bool = False,
) -> ScoreInfo:
    better: Better | None = None
    if isinstance(is_higher, bool):
        better = "higher" if is_higher else "lower"
    is_accuracy = is_share and metric in _ACCURACIES
    after = "" if filter_name == "none" else f", after its filter {filter_name}"
    return ScoreInfo(
        score_name(metric, filter_name),
        better,
        SHARE if is_accuracy else None,
        about=f"The {metric} of the task {definition.name}, as lm-evaluation-harness computes it{after}.",
        headline=headline,
        is_accuracy=is_accuracy,
    )


def _is_greedy_unknown(state: RequestState) -> bool:
    return str(state.label).startswith("loglikelihood ") and state.completions[0].is_greedy is None


def _responses(attempt: Attempt, assume_greedy: bool) -> list[list[Any]]:
    """For each of the harness's requests, the list of responses that its own models would give."""
    found: dict[int, list[Any]] = {}
    for state in attempt.states:
        kind, position = str(state.label).split()
        assert state.result
        first = state.result.completions[0]
        if isinstance(state.request, GenerateRequest):
            # In the order in which they were sampled, since `take_first` would otherwise take the likeliest.
            texts = cycle(completion.text for completion in state.result.completions)
            found[int(position)] = list(islice(texts, state.request.num_completions))
        elif kind == "loglikelihood":
            found[int(position)] = [(first.logprob, assume_greedy if first.is_greedy is None else first.is_greedy)]
        else:  # one window of a document
            found.setdefault(int(position), [0.0])[0] += first.logprob
    return [found[position] for position in sorted(found)]
