"""trec_eval's measures, on the order that a model's Yes and No answers give to a query's passages."""

import math
from collections.abc import Sequence

from holieval.core.instance import Reference
from holieval.core.request import Completion, RequestState
from holieval.metrics.metric import Attempt, Metric, Scores
from holieval.registry import register

_NEITHER = 2


def _tag(reference: Reference, name: str) -> int | None:
    return next((int(tag.partition("=")[2]) for tag in reference.tags if tag.startswith(f"{name}=")), None)


def _place(reply: Completion) -> tuple[int, float]:
    """A sure Yes, an unsure Yes, an unsure No, a sure No, then the rest. Without log-probabilities, each kind ties."""
    kind = {"yes": 0, "no": 1}.get(reply.text.strip().lower(), _NEITHER)
    return kind, (reply.logprob or 0.0) * (1 if kind else -1)


def _gains(references: Sequence[Reference]) -> list[int]:
    return [_tag(reference, "relevance") or int(reference.is_correct) for reference in references]


def _discounted(gains: Sequence[int]) -> float:
    return sum(gain / math.log2(position + 2) for position, gain in enumerate(gains))


@register("ranking")
class Ranking(Metric):
    """Success, Recall, RR and NDCG at several depths.

    A passage is relevant if it is correct, and NDCG grades it by its tag `relevance=`. With `topk`, each measure is
    repeated on only the passages whose tag `rank=`, a first retriever's, is at most that.
    """

    headline = ("RR@10", "NDCG@10", "neither_yes_nor_no")
    lower_is_better = frozenset({"neither_yes_nor_no"})
    needs = "text"

    def __init__(self, topk: int | None = None) -> None:
        self.topk = topk

    def lacks(self, states: Sequence[RequestState]) -> str | None:
        return "a reply about each passage" if states[0].reference_index is None else super().lacks(states)

    def score(self, attempt: Attempt) -> Scores:
        references = attempt.instance.references
        places = [_place(state.completions[0]) for state in attempt.states]
        order = sorted(range(len(places)), key=places.__getitem__)
        ranked = [references[index] for index in order]
        scores = self._measures(ranked, references)
        if self.topk:
            retrieved = [reference for reference in ranked if 0 < (_tag(reference, "rank") or 0) <= self.topk]
            scores |= {f"{name} (topk={self.topk})": v for name, v in self._measures(retrieved, references).items()}
        # A model that never says Yes or No still gets an order, and with it a plausible score.
        scores["neither_yes_nor_no"] = sum(kind == _NEITHER for kind, _ in places) / len(places)
        ranks = {f"ref{index}_rank": rank for rank, index in enumerate(order)}
        self.details = self.details.union(ranks)
        return scores | ranks

    def _measures(self, ranked: list[Reference], judged: list[Reference]) -> dict[str, float]:
        relevant = sum(reference.is_correct for reference in judged)
        if not relevant:
            return {}
        hits = [reference.is_correct for reference in ranked]
        gains, ideal = _gains(ranked), sorted(_gains(judged), reverse=True)
        return {
            **{f"RR@{k}": 1 / (hits.index(True) + 1) if any(hits[:k]) else 0.0 for k in (5, 10, 20)},
            **{f"NDCG@{k}": _discounted(gains[:k]) / _discounted(ideal[:k]) for k in (5, 10, 20)},
            **{f"Success@{k}": float(any(hits[:k])) for k in (1, 2, 3, 5, 10, 20)},
            **{f"Recall@{k}": sum(hits[:k]) / relevant for k in (1, 2, 3, 5, 10, 20)},
        }
