"""Metrics for scored choices. They differ in how they allow for a choice's length, or for how likely it is anyway."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from holieval.core.request import RequestState
from holieval.core.score_info import ScoreInfo, accuracy
from holieval.core.spec import WRITING_METHODS, AdapterSpec
from holieval.errors import HolievalError, unknown
from holieval.metrics.metric import Attempt, Columns, Metric, ScoredChoice, Scores, scored_choices
from holieval.metrics.perplexity import exp
from holieval.registry import register


def _per(choice: ScoredChoice, length: int | None) -> float:
    if length is None:
        raise HolievalError(
            "a score per token needs token counts, which this model does not give. Name a tokenizer with --tokenizer."
        )
    return choice.logprob / length if length else -math.inf


def _answer(choice: ScoredChoice) -> str:
    """The choice's text, unless something else was scored in its place, such as its letter."""
    return choice.text if choice.continuation.strip() == choice.text.strip() else choice.continuation.strip()


def _unconditional(choice: ScoredChoice) -> float:
    if choice.unconditional_logprob is None:
        raise HolievalError("acc_uncond needs method=multiple_choice_separate_calibrated")
    return choice.logprob - choice.unconditional_logprob


@dataclass(frozen=True)
class Normalisation:
    """A way to weigh a choice's log-probability. Called with a choice, it gives the value by which choices compete."""

    weigh: Callable[[ScoredChoice], float]
    how: str
    """The words that end its score's explanation."""
    headline: bool = False

    def __call__(self, choice: ScoredChoice) -> float:
        return self.weigh(choice)


NORMALISATIONS = {
    "acc": Normalisation(lambda choice: choice.logprob, "log-probability", headline=True),
    "acc_raw": Normalisation(lambda choice: choice.logprob, "log-probability"),
    # lm-evaluation-harness leaves the delimiter out of a choice's length; OLMES counts it.
    "acc_norm": Normalisation(
        lambda choice: _per(choice, len(_answer(choice))), "log-probability per character", headline=True
    ),
    "acc_bytes": Normalisation(lambda choice: _per(choice, len(_answer(choice).encode())), "log-probability per byte"),
    "acc_per_char": Normalisation(
        lambda choice: _per(choice, len(choice.continuation)), "log-probability per character, counting its delimiter"
    ),
    "acc_per_byte": Normalisation(
        lambda choice: _per(choice, len(choice.continuation.encode())),
        "log-probability per byte, counting its delimiter",
    ),
    "acc_per_token": Normalisation(lambda choice: _per(choice, choice.num_tokens), "log-probability per token"),
    "acc_uncond": Normalisation(_unconditional, "gain in log-probability from the question"),
}


def _verdict(values: list[float]) -> dict[str, float]:
    best = max(values)
    spread = sum(math.exp(value - best) if value < best else 1.0 for value in values)
    return {"predicted_index": values.index(best), "max_prob": 1 / spread}


class OfChoices(Metric):
    """The base of the metrics that need each choice to be scored."""

    needs = "scores"

    def lacks(self, states: Sequence[RequestState]) -> str | None:
        return super().lacks(states) or ("scored choices" if states[0].reference_index is None else None)


@register("choice")
class Choice(OfChoices):
    """Whether the best choice is right, under each named normalisation. The first of equals wins."""

    scores = tuple(
        accuracy(name, f"How often the right choice has the highest {each.how}.", headline=each.headline)
        for name, each in NORMALISATIONS.items()
    )
    details = frozenset({"predicted_index", "max_prob"})

    def __init__(self, names: list[str]) -> None:
        for name in names:
            if name not in NORMALISATIONS:
                raise unknown("choice metric", name, NORMALISATIONS)
        self.names = names

    @classmethod
    def scores_in(cls, arguments: Mapping[str, Any], adapter_spec: AdapterSpec) -> Sequence[ScoreInfo]:
        return [info for name in arguments.get("names", ()) for info in cls.scores if info.name == name]

    def lacks(self, states: Sequence[RequestState]) -> str | None:
        if "acc_uncond" in self.names and all(state.request_mode != "calibration" for state in states):
            return "each choice scored without its question, for acc_uncond"
        return super().lacks(states)

    def score(self, attempt: Attempt) -> Scores:
        choices = scored_choices(attempt)
        values = {name: [NORMALISATIONS[name](choice) for choice in choices] for name in self.names}
        scores = {name: float(choices[each.index(max(each))].is_correct) for name, each in values.items()}
        return (scores if attempt.expected else {}) | _verdict(values[self.names[0]])


@register("best_choice", "helm.benchmark.metrics.basic_metrics.BasicReferenceMetric")
class BestChoice(Metric):
    """HELM's `exact_match` for the separate methods: per token, or calibrated. Equals share the credit."""

    scores = (accuracy("exact_match", "How often the likeliest choice is right."),)
    details = Choice.details

    @classmethod
    def scores_in(cls, arguments: Mapping[str, Any], adapter_spec: AdapterSpec) -> Sequence[ScoreInfo]:
        return () if adapter_spec.method in WRITING_METHODS else cls.scores

    def score(self, attempt: Attempt) -> Scores:
        choices = scored_choices(attempt) if attempt.is_scored else []
        if not choices:
            return {}
        normalise = NORMALISATIONS["acc_per_token" if choices[0].unconditional_logprob is None else "acc_uncond"]
        values = [normalise(choice) for choice in choices]
        best = [choice.is_correct for choice, value in zip(choices, values, strict=True) if value == max(values)]
        return {"exact_match": sum(best) / len(best) if attempt.expected else None, **_verdict(values)}


@register("continuation")
class Continuation(OfChoices):
    """Whether greedy decoding gives the right text, and the perplexity of that text, per instance."""

    details = frozenset({"logprob"})
    scores = (
        accuracy("acc", "How often greedy decoding gives the right text.", headline=True),
        ScoreInfo("perplexity", "lower", (1, math.inf), about="The perplexity of the right text.", headline=True),
    )

    def score(self, attempt: Attempt) -> Scores:
        right = next(choice for choice in scored_choices(attempt) if choice.is_correct)
        return {"acc": None if right.is_greedy is None else float(right.is_greedy), "logprob": right.logprob}

    def aggregate(self, columns: Columns) -> Mapping[str, float]:
        return {"perplexity": exp(-columns["logprob"].mean())}
