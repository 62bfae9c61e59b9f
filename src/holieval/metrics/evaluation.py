"""Applies a run's metrics to its results."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from holieval.core.frozen import quick_init
from holieval.core.plain import to_plain
from holieval.core.request import GenerateRequest, RequestState, ScoreRequest
from holieval.core.score_info import SHARE, ScoreInfo
from holieval.core.served import is_outdated, latest_models
from holieval.core.spec import MetricSpec, RunSpec
from holieval.errors import HolievalError, describe, reported_as
from holieval.metrics.calibration import Calibration
from holieval.metrics.copies import Clusters
from holieval.metrics.metric import Attempt, Metric, ScoredChoice, attempts, create_metric, declarations, queries
from holieval.metrics.usage import shortfall, usage_of
from holieval.stats.intervals import Floats

Values = dict[str, list[float]]

UNSENT = "the run stopped before this was answered"
MISSING = "some questions have no reply, or too few samples. Add the missing replies, or give the same --limit."
DUPLICATED = "some questions have several different replies. Keep one of each, or give --samples."
OUTDATED = "some replies answer prompts that have since changed. Write the prompts again, and answer those."
UNANSWERED = {"n_unsent": UNSENT, "n_missing": MISSING, "n_duplicated": DUPLICATED, "n_outdated": OUTDATED}
"""The errors that are no failure of a model, under the names of their counts."""
_REPLACED = (
    "the server's model changed from {} to {}, so the earlier replies do not count. "
    "If the two are one model, give --revision with any label."
)


@quick_init
@dataclass(frozen=True, slots=True)
class Scored:
    """An attempt's scores, each a list of observations that is empty where the score is unknown."""

    attempt: Attempt
    scores: Values = field(default_factory=dict)
    usage: dict[str, Sequence[float]] = field(default_factory=dict)
    error: str | None = None

    def chosen(self, choices: Sequence[ScoredChoice]) -> ScoredChoice:
        """Of the attempt's choices, the one that its metric picked, or else the likeliest."""
        index = self.scores.get("predicted_index")
        return choices[int(index[0])] if index else max(choices, key=lambda choice: choice.logprob)


class Evaluation:
    """Every attempt of a run, scored. One with a failed request has no scores; nor has one in a dry run.

    `beside` is a metric that the spec does not name, which gives `correct` beside the protocol's own scores.
    """

    def __init__(self, spec: RunSpec, states: Sequence[RequestState], beside: MetricSpec | None = None) -> None:
        self.spec, self.states = spec, [state for state in states if not state.helper]
        self.helper_states = [state for state in states if state.helper]
        self.metrics = [create_metric(metric_spec) for metric_spec in spec.metric_specs]
        for metric in self.metrics:
            metric.follows_peer = spec.protocol not in ("default", "chat")
        self.is_dry = all(state.result is None for state in states)
        self.details: set[str] = set()
        self._asking = [metric for metric in self.metrics if metric.helpers()]
        self._latest_models = latest_models(states)
        self._shortfalls: dict[int, tuple[Attempt, str | None]] = {}
        self._fullest: list[Values] = [{} for _ in self.metrics]
        """For each metric, the most scores that it gave one attempt. They show the order of its names."""
        found = attempts(states, spec.adapter_spec)
        whole = [attempt for attempt in found if attempt.is_answered]
        for metric in self.metrics if whole else ():
            _prepare(metric, whole)
        self.cluster_of = Clusters(attempt.instance for attempt in found).of
        self.rows = [self._score(attempt) for attempt in found]
        self.answered = [row for row in self.rows if row.error is None]
        self.originals = [row for row in self.answered if not row.attempt.instance.perturbation]
        self.primary = spec.primary_metric or next(self._leading_names(), "")
        # Asked after scoring, since a metric may add to its headline as it scores.
        self.declared: dict[str, ScoreInfo] = {}
        for metric_spec, metric in zip(spec.metric_specs, self.metrics, strict=True):
            for name, info in declarations(metric_spec, spec.adapter_spec, metric).items():
                if name != self.primary or self.info(name).better is None:
                    self.declared[name] = info
        self._calibrate([name for name in _names(self.answered) if name not in self.details])
        self.beside: Metric | None = None
        self.beside_names: set[str] = set()
        """The scores that `beside` gave. They stay out of HELM's files."""
        if beside and self.answered and not self.is_dry:
            self._score_beside(beside)

    def info(self, name: str) -> ScoreInfo:
        """The declaration of a score. That of an undeclared one says nothing but its name."""
        return self.declared.get(name) or ScoreInfo(name)

    def shortfall(self, attempt: Attempt) -> str | None:
        """Why a reply holds no answer for the primary metric, such as `empty` or `cut_off`. None if it holds one."""
        if attempt.is_scored:
            return None
        # Each count and each file asks again, and to answer is to read the reply. Keeping the attempt keeps its id.
        if id(attempt) not in self._shortfalls:
            self._shortfalls[id(attempt)] = attempt, self._find_shortfall(attempt)
        return self._shortfalls[id(attempt)][1]

    def _find_shortfall(self, attempt: Attempt) -> str | None:
        kind = shortfall(attempt)
        if kind in ("cut_off", "unparsed") and any(metric.is_whole(attempt, self.primary) for metric in self.metrics):
            return None
        if kind in (None, "unparsed") and any(metric.is_unparsed(attempt, self.primary) for metric in self.metrics):
            return "cut_off" if attempt.completions[0].finish_reason == "length" else "unparsed"
        return kind

    @cached_property
    def amounts(self) -> dict[str, tuple[float, float]]:
        """The range of each score that is not a share between 0 and 1."""
        beyond = {name for row in self.answered for name, values in row.scores.items() if not 0 <= sum(values) <= 1}
        stated = {name: info.range for name, info in self.declared.items() if info.range and tuple(info.range) != SHARE}
        return dict.fromkeys(beyond, (-math.inf, math.inf)) | stated

    def _leading_names(self) -> Iterator[str]:
        """The names of the scores in the order of their metrics. The first is the default primary score."""
        for metric, scores in zip(self.metrics, self._fullest, strict=True):
            yield from (name for name in scores if name not in metric.details)
            if not isinstance(metric, Calibration):
                yield from (name for name in aggregate(metric, columns(self.originals)) if name not in metric.details)

    def _calibrate(self, names: Sequence[str]) -> None:
        """Adds calibration where there are probabilities: of the score that the spec names, or else the primary."""
        primary = self.primary
        chosen = next((m for m in self.metrics if isinstance(m, Calibration) and m.of in names), None)
        self.metrics = [m for m in self.metrics if m is chosen or not isinstance(m, Calibration)]
        if not chosen and primary in names and self.info(primary).is_accuracy:
            self.metrics.append(chosen := Calibration(primary))
        if chosen and chosen.suits(row.scores for row in self.answered):
            self.details |= chosen.details
            self.declared = {info.name: info for info in chosen.scores} | self.declared
            for row in self.answered:
                row.scores.update(chosen.derive(row.attempt, row.scores))

    def _score_beside(self, metric_spec: MetricSpec) -> None:
        """Adds the scores of a metric that the spec does not name, without changing any of the run's own."""
        own_names = {*_names(self.answered), *self.declared}
        if own_names & {"correct", "answer", "answer_rule"}:
            return
        metric, answered = create_metric(metric_spec), [row.attempt for row in self.answered]
        # Running every program again is worth it only for a chat model, and is allowed only where the run does so.
        is_chat = any(state.request.messages for state in self.states if isinstance(state.request, GenerateRequest))
        if metric.runs_code and not (is_chat and any(own.runs_code for own in self.metrics)):
            return
        _prepare(metric, answered)
        for row in self.answered:
            added = {
                name: values for name, values in _observations(metric, row.attempt).items() if name not in own_names
            }
            row.scores.update(added)
            self.beside_names.update(added)
        self.beside = metric
        self.declared |= {
            name: info if name == "correct" else replace(info, headline=False)
            for name, info in declarations(metric_spec, self.spec.adapter_spec, metric).items()
            if name in self.beside_names
        }

    def _score(self, attempt: Attempt) -> Scored:
        if self.is_dry:
            return Scored(attempt, usage=usage_of(attempt))
        is_answered = True
        for state in (*attempt.states, *attempt.helper_states):
            if state.result is None:
                is_answered = False
            elif state.result.error is not None:
                return Scored(attempt, error=state.result.error)
            elif state.result.served and is_outdated(state.result, latest := self._latest_models.get(state.helper)):
                return Scored(attempt, error=_REPLACED.format(state.result.served, latest))
        if not is_answered or (self._asking and queries(self._asking, attempt).keys() - attempt.answers.keys()):
            return Scored(attempt, error=UNSENT)
        if _has_no_possible_choice(attempt):
            return Scored(attempt, error="the model gave every choice the log-probability minus infinity")
        scores: Values = {}
        for position, metric in enumerate(self.metrics):
            observed = _observations(metric, attempt)
            if len(observed) > len(self._fullest[position]):
                self._fullest[position] = observed
            self.details |= metric.details & observed.keys()
            scores |= observed if scores.keys().isdisjoint(observed) else self._without_clashes(observed, scores)
        return Scored(attempt, scores, usage_of(attempt))

    def _without_clashes(self, observed: Values, earlier: Values) -> Values:
        """A metric's scores, without those that would replace the primary score or the working values behind it."""
        primary = self.spec.primary_metric or next((name for name in earlier if name not in self.details), None)
        if primary in observed and primary not in earlier:
            return observed
        kept = {name for name in earlier if name == primary or name in self.details}
        return {name: values for name, values in observed.items() if name not in kept}


def _has_no_possible_choice(attempt: Attempt) -> bool:
    """Whether all choices are scored minus infinity, with or without their question. The first would win by order."""
    by_mode: dict[str | None, list[float | None]] = {}
    for state in attempt.states:
        if state.reference_index is not None and isinstance(state.request, ScoreRequest):
            by_mode.setdefault(state.request_mode, []).append(state.completions[0].logprob)
    return any(len(logprobs) > 1 and all(map(_is_impossible, logprobs)) for logprobs in by_mode.values())


def _is_impossible(logprob: float | None) -> bool:
    """Whether this is minus infinity. JSON has none, so servers send the lowest float, or -9999 for each token."""
    return logprob is not None and (logprob < -1e30 or (logprob < 0 and logprob % 9999 == 0))


def column(rows: Sequence[Scored], name: str) -> Floats:
    """One score of each row, with NaN where it is unknown."""
    return np.array([sum(values) if (values := row.scores.get(name)) else math.nan for row in rows], np.float64)


def _names(rows: Sequence[Scored]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(row.scores for row in rows)))


def columns(rows: Sequence[Scored]) -> dict[str, Floats]:
    """Every score of the rows, as a column under its name."""
    return {name: column(rows, name) for name in _names(rows)}


def aggregate(metric: Metric, table: Mapping[str, Floats]) -> dict[str, float]:
    """The metric's figures over the columns, without those that are unknown."""
    try:
        found: Mapping[str, Any] = metric.aggregate(table) if table else {}
        return {name: float(value) for name, value in found.items() if value is not None}
    except Exception as error:
        raise HolievalError(f"the metric {type(metric).__name__} failed to aggregate: {describe(error)}") from error


def _prepare(metric: Metric, whole: Sequence[Attempt]) -> None:
    with reported_as(HolievalError, f"the metric {type(metric).__name__} failed to prepare"):
        metric.prepare(whole)


def figures(metric: Metric, rows: Sequence[Scored], table: Mapping[str, Floats]) -> dict[str, Any]:
    """The metric's values for the whole run, without those that are unknown."""
    try:
        found = metric.figures([row.attempt for row in rows], table) if table else {}
        return {name: to_plain(value) for name, value in found.items() if value is not None}
    except Exception as error:
        raise HolievalError(f"the metric {type(metric).__name__} failed on the whole run: {describe(error)}") from error


def _observations(metric: Metric, attempt: Attempt) -> Values:
    try:
        return {name: _as_list(name, value) for name, value in metric.score(attempt).items()}
    except Exception as error:
        reason = error if isinstance(error, HolievalError) else describe(error)
        raise HolievalError(
            f"the metric {type(metric).__name__} failed on instance {attempt.instance.id}: {reason}"
        ) from error


def _as_list(name: str, value: Any) -> list[float]:
    if type(value) is int or (type(value) is float and not math.isnan(value)):
        return [value]
    if isinstance(value, list | tuple):
        return [number for item in value for number in _as_list(name, item)]
    if value is None:
        return []
    if not isinstance(value, Real | np.bool_) or math.isnan(value):
        raise TypeError(f"its score {name} is {value!r}, where a number or None belongs")
    return [float(value)]
