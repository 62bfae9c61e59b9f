"""Compares each way of computing with the plain forward pass, on the model at hand, before it is used."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch

from holieval.engine.plain import Plain
from holieval.engine.work import TRITON_ROWS, Batch, GenerationJob, Limits, Pair, TokenResult, UnsupportedError, collect

Score = Callable[[Sequence[Pair], Limits], Iterable[Batch]]
Generate = Callable[[Sequence[GenerationJob], Limits], Iterable[Batch]]

SHORT = 6
"""The length of the usual check's stem."""
_GROSS = 1.0  # a mean difference that no rounding explains, in any precision


class Checks:
    """The checks on one model. Each raises UnsupportedError if a path differs by more than rounding explains."""

    def __init__(self, plain: Plain) -> None:
        self.plain = plain
        self.largest_difference = 0.0
        """The largest in any check that passed."""
        self.largest_logit = 0.0
        self._known: dict[str, list[float]] = {}

    def random_ids(self, count: int, seed: int) -> list[int]:
        # Not the ends of the vocabulary, where special and untrained tokens live.
        size = self.plain.inner.config.get_text_config().vocab_size
        return random.Random(seed).choices(range(size // 50, size // 2 + 1), k=count)

    def _branches(self, length: int) -> list[Pair]:
        stem = self.random_ids(length, 0)
        return [(stem, self.random_ids(5, 1)), (stem[:-2], self.random_ids(6, 2))]

    def expected(self, pair: Pair) -> list[float]:
        """The log-probabilities of a continuation, from one pass with no padding."""
        if (key := repr(pair)) not in self._known:
            context, continuation = pair
            logits = self.plain.logits([(context, continuation[:-1])])
            self.largest_logit = max(self.largest_logit, float(logits.nan_to_num(0, 0, 0).abs().max()))
            self._known[key] = logits.log_softmax(-1)[range(len(continuation)), list(continuation)].tolist()
        return self._known[key]

    def take_reference(self) -> None:
        """Compute what `scoring` will expect, while the model is still untouched."""
        for pair in self._branches(SHORT):
            self.expected(pair)

    def causality(self) -> None:
        """Check that later tokens do not change a token's score. A model that reads ahead sees the answers."""
        stem, continuation = self._branches(SHORT)[0]
        other = self.expected((stem, [*continuation[:2], *self.random_ids(3, 3)]))
        if self.measure([self.expected((stem, continuation))[:2]], [other[:2]]) > self.allowed(only_gross=True):
            raise UnsupportedError("it reads ahead: a token's probability depends on the tokens after it")

    def scoring(self, score: Score, limits: Limits, length: int = SHORT, only_gross: bool = False) -> None:
        """Check the scores of branches after a stem of `length` tokens, across the edges of blocks and passes."""
        pairs, limits = self._branches(length), replace(limits, least_saving=1, sequences=2)
        if length <= min(limits.block_tokens, TRITON_ROWS):
            limits = replace(limits, pass_tokens=12, block_tokens=4)
        self.compare(pairs, collect(score(pairs, limits)), only_gross)

    def generation(self, generate: Generate, limits: Limits, length: int = SHORT, only_gross: bool = False) -> None:
        """Check replies to prompts of different lengths that share a prefix, of which the longer one ends sooner.

        Pages are tiny and graphs made at once.
        """
        stem = self.random_ids(length, 0)
        jobs = [
            GenerationJob(stem + self.random_ids(1, 1), 4),
            GenerationJob(stem + self.random_ids(3, 4), 4, should_stop=lambda reply: len(reply) == 3),
        ]
        limits = replace(limits, sequences=2, least_saving=1, page_tokens=4, patience=0, steps_between_prefills=1)
        outputs = collect(generate(jobs, limits))
        self.compare([(job.prompt, each.ids) for job, each in zip(jobs, outputs, strict=True)], outputs, only_gross)

    def compare(self, pairs: Sequence[Pair], outputs: Sequence[TokenResult], only_gross: bool = False) -> None:
        difference = self.measure([output.logprobs for output in outputs], [self.expected(pair) for pair in pairs])
        # A model that overflows gives NaN on every path, and then each request fails with a message of its own.
        if difference > self.allowed(only_gross) or (np.isnan(difference) and not only_gross):
            raise UnsupportedError(f"its log-probabilities differ from a plain pass's by {difference:.2g}")
        self.largest_difference = max(self.largest_difference, difference)

    @property
    def _precision(self) -> float:
        return torch.finfo(self.plain.inner.dtype).eps

    def measure(self, found: Sequence[Sequence[float]], wanted: Sequence[Sequence[float]]) -> float:
        """The largest difference. In half precision single tokens jump about, so there it is the mean."""
        differences = np.abs(np.concatenate([np.subtract(a, b) for a, b in zip(found, wanted, strict=True)]))
        return float(differences.max() if self._precision < 1e-6 else differences.mean())

    def allowed(self, only_gross: bool = False) -> float:
        """How large `measure` may be. `only_gross` is for checks whose false alarm would refuse or cripple a model."""
        is_quantised = getattr(self.plain.inner, "hf_quantizer", None) is not None
        if only_gross and (self._precision >= 1e-6 or is_quantised):
            return _GROSS
        if self._precision < 1e-6:
            # Rounding grows with the logits: pythia's are near 1,000, and two plain passes over it differ by 5e-3.
            return 1e-4 + 3e-5 * self.largest_logit
        return min(0.02 + self._precision * self.largest_logit, 0.3)
