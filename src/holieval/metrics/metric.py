"""The Metric base class, and what it is given."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from holieval.core.frozen import kept_property, quick_init
from holieval.core.instance import Instance
from holieval.core.request import Completion, Helper, Query, RequestResult, RequestState, ScoreRequest
from holieval.core.score_info import ScoreInfo
from holieval.core.spec import AdapterSpec, MetricSpec
from holieval.errors import HolievalError, InputError, describe, reported_as
from holieval.registry import Registry, is_built_in

if TYPE_CHECKING:
    from holieval.stats.intervals import Floats

METRICS: Registry[type["Metric"]] = Registry("metric", "holieval.metrics", "holieval.harness.metric")

Scores = Mapping[str, float | Sequence[float] | None]
"""None is unknown. A list has a value for each of the instance's requests."""
Columns = Mapping[str, "Floats"]
"""Each score over all instances. A list counts as its sum, and an unknown as NaN."""


@quick_init
@dataclass(frozen=True, slots=True)
class ScoredChoice:
    """One of a question's choices, with the log-probability that the model gave it."""

    text: str
    continuation: str
    """What was scored: the text after its delimiter, or its letter."""
    is_correct: bool
    logprob: float
    num_tokens: int | None
    is_greedy: bool | None
    unconditional_logprob: float | None


@dataclass(frozen=True)
class Attempt:
    """One instance in one trial: its requests, all with their results."""

    instance: Instance
    states: list[RequestState]
    adapter_spec: AdapterSpec
    helper_states: list[RequestState] = field(default_factory=list)
    """What second models were asked about it."""

    @property
    def answers(self) -> dict[str, RequestResult]:
        """The second models' results, by label."""
        return {state.label: state.result for state in self.helper_states if state.label and state.result}

    @property
    def is_answered(self) -> bool:
        return all(state.result and state.result.success for state in (*self.states, *self.helper_states))

    @property
    def is_scored(self) -> bool:
        """Whether the model scored given texts, rather than wrote its own."""
        return isinstance(self.states[0].request, ScoreRequest)

    @property
    def completions(self) -> list[Completion]:
        """The completions of the last request, most likely first."""
        return self.states[-1].completions

    @property
    def text(self) -> str:
        """What the model wrote."""
        return self.completions[0].text

    @property
    def expected(self) -> list[str]:
        return [reference.output.text for reference in self.instance.all_correct_references]

    @kept_property
    def _choices(self) -> list[ScoredChoice]:
        neutral = {s.reference_index: s.completions[0].logprob for s in self.states if s.request_mode == "calibration"}
        choices = []
        for state in self.states:
            if state.request_mode == "original" and state.reference_index is not None:
                reference, scored = self.instance.references[state.reference_index], state.completions[0]
                assert isinstance(state.request, ScoreRequest) and scored.logprob is not None
                tokens = scored.tokens or state.request.continuation_ids
                choices.append(
                    ScoredChoice(
                        reference.output.text,
                        state.request.continuation,
                        reference.is_correct,
                        scored.logprob,
                        state.num_choice_tokens or (len(tokens) if tokens else None),
                        scored.is_greedy,
                        neutral.get(state.reference_index),
                    )
                )
        return choices


def scored_choices(attempt: Attempt) -> list[ScoredChoice]:
    """Each choice of an attempt, with its log-probability. Several metrics ask, so the attempt keeps them."""
    return attempt._choices


class Metric:
    """Scores each instance. Every score is then averaged, with a standard error and an interval.

    `score` sees one instance, and None means unknown. An instance whose request failed never reaches a metric. A score
    cannot have the name of a field of results.jsonl, such as `error`, except that the primary one may be `score`.
    """

    registry: ClassVar[Registry[type["Metric"]]] = METRICS

    scores: Sequence[ScoreInfo] = ()
    """The declaration of each score that it gives. One that is not declared is never called better or worse."""
    details: frozenset[str] = frozenset()
    """Names that are working values rather than results. They stay out of metrics.json."""
    headline: Sequence[str] = ()
    """Short for `ScoreInfo(name, headline=True)`."""
    lower_is_better: frozenset[str] = frozenset()
    """Short for `ScoreInfo(name, better="lower")`."""
    amounts: Mapping[str, tuple[float, float]] = {}
    """Short for `ScoreInfo(name, range=...)`."""
    needs: Literal["scores", "text"] | None = None
    """What the method must yield. It is checked before any inference."""
    resample: bool = True
    """Whether the figures of `aggregate` get bootstrap intervals."""
    runs_code: bool = False
    """Whether it runs what the model wrote, which the user must allow."""
    has_fixed_data: bool = True
    """False if it reads a user's files. A finished run is then scored again when its command is repeated."""

    follows_peer: bool = True
    """Set for each run: whether its protocol is another tool's, whose metrics keep even their faults."""

    @classmethod
    def scores_in(cls, arguments: Mapping[str, Any], adapter_spec: AdapterSpec) -> Sequence[ScoreInfo]:
        """The scores that it gives in one run. Override this where they depend on its arguments or the method."""
        return cls.scores

    @classmethod
    def outside_code(cls, arguments: Mapping[str, Any]) -> str | None:
        """A digest of code that it loads from files, if there is any. It is part of the run's identity."""
        return None

    def lacks(self, states: Sequence[RequestState]) -> str | None:
        """Words for what the metric needs and these requests will not give, or None if they suit it."""
        gives = "scores" if isinstance(states[0].request, ScoreRequest) else "text"
        return None if self.needs in (None, gives) else self.needs

    def helpers(self) -> Sequence[Helper]:
        """The second models that `ask` uses."""
        return ()

    def check_labels(self, labels: Collection[str]) -> None:
        """Raise InputError if a classifier with these labels is of no use to it. It runs before any inference."""

    def ask(self, attempt: Attempt) -> Mapping[str, Query]:
        """Requests for second models. `score` then finds each result under its label in `attempt.answers`."""
        return {}

    def prepare(self, attempts: Sequence[Attempt]) -> None:
        """Called once before `score`, with the answered attempts, for work that is better done on all at once."""

    def restore(self, lines: Sequence[Mapping[str, Any]], extra_data: Callable[[], Mapping[str, Any]]) -> None:
        """Called in place of `prepare` when `aggregate` is to work on a saved run, as in a comparison.

        `lines` are those of results.jsonl, with the `result_fields`. `extra_data` gives that of the first instance.
        """

    def score(self, attempt: Attempt) -> Scores:
        return {}

    def result_fields(self, attempt: Attempt) -> Mapping[str, object]:
        """JSON values other than scores for the attempt's line of results.jsonl, such as the answer that was found."""
        return {}

    def is_unparsed(self, attempt: Attempt, name: str) -> bool:
        """Whether `name` is a score of this metric that found no answer in the reply. That changes no score."""
        return False

    def is_whole(self, attempt: Attempt, name: str) -> bool:
        """Whether `name` is a score of this metric that needs no more of the reply, which is then not cut off."""
        return False

    def aggregate(self, columns: Columns) -> Mapping[str, float]:
        """Figures that are not a mean of scores, such as perplexity."""
        return {}

    def figures(self, attempts: Sequence[Attempt], columns: Columns) -> Mapping[str, object]:
        """Figures that need the whole attempts, which are in the order of `columns`. They are not resampled.

        A number is a figure without an interval. Any other JSON value goes into metrics.json as it is.
        """
        return {}

    def slices(self, attempt: Attempt) -> Sequence[Mapping[str, object]]:
        """The slices that hold the attempt, such as `[{"length": 1024}, {"length": 1024, "depth": 0.5}]`.

        The run's scores, and this metric's aggregates, are then also given for each, as `<name>[length=1024]`.
        """
        return ()


def source(instance: Instance) -> object:
    """A value that is the same for an instance and all its variants."""
    return instance if instance.id is None else (instance.split, instance.id)


def attempts(states: Iterable[RequestState], adapter_spec: AdapterSpec) -> list[Attempt]:
    """The states, grouped into one attempt for each instance, trial and repeat."""
    found: dict[object, Attempt] = {}
    for state in states:
        if (key := (state.train_trial_index, state.repeat_index, state.instance)) not in found:
            found[key] = Attempt(state.instance, [], adapter_spec)
        (found[key].helper_states if state.helper else found[key].states).append(state)
    return list(found.values())


def queries(metrics: Iterable[Metric], attempt: Attempt) -> dict[str, Query]:
    """All that the metrics ask second models about an attempt, by label."""
    found: dict[str, Query] = {}
    for metric in metrics:
        place = f"the metric {type(metric).__name__} failed on instance {attempt.instance.id}"
        try:
            asked = metric.ask(attempt)
        except Exception as error:
            raise HolievalError(f"{place}: {error if isinstance(error, HolievalError) else describe(error)}") from error
        for label, query in asked.items():
            if found.setdefault(label, query) != query:
                raise HolievalError(f"{place}: another metric asks something else under the label {label!r}")
    return found


def declarations(spec: MetricSpec, adapter_spec: AdapterSpec, metric: Metric | None = None) -> dict[str, ScoreInfo]:
    """What a metric declares of its scores in one run, by their names.

    Without the created `metric` only its class is asked, which needs none of its libraries or files.
    """
    cls = type(metric) if metric else METRICS.get(spec.class_name)
    source = metric or cls
    declared = _by_name(cls.scores_in(spec.args, adapter_spec))
    if metric:
        declared |= _by_name(vars(metric).get("scores"))

    def amend(name: str, **changes: Any) -> None:
        declared[name] = replace(declared.get(name, ScoreInfo(name)), **changes)

    for name in source.headline:
        amend(name, headline=True)
    for name in sorted(source.lower_is_better):
        amend(name, better="lower")
    for name, ends in source.amounts.items():
        amend(name, range=ends)
    return declared


def _by_name(scores: object) -> dict[str, ScoreInfo]:
    """The declarations in a metric's `scores`. A user's metric may keep values of its own under that name."""
    listed = scores if isinstance(scores, list | tuple) else [scores]
    return {info.name: info for info in listed if isinstance(info, ScoreInfo)}


def built_in_scores() -> dict[str, ScoreInfo]:
    """The scores that the built-in metrics declare, by their names."""
    return {info.name: info for _, cls in METRICS.items() if is_built_in(cls) for info in cls.scores}


def check_allowed(metric: Metric, allow_code_execution: bool) -> None:
    """Raises InputError if the metric runs a model's code and the user has not allowed that."""
    if metric.runs_code and not allow_code_execution:
        raise InputError("its scoring runs code that the model wrote. Add --allow-code-execution to permit that.")


def create_metric(spec: MetricSpec) -> Metric:
    cls = METRICS.get(spec.class_name)
    with reported_as(InputError, f"cannot create the metric {spec.class_name}"):
        return cls(**spec.args)
