"""Chooses each sequence's next token. A sequence has a generator of its own, so its neighbours cannot change it.

The settings apply in transformers' order: penalties, temperature, top_k, top_p, min_p. The host waits for the device
once, for the chosen tokens.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from holieval.engine.transfers import Download, Indices, send
from holieval.engine.work import Batch, GenerationJob, TokenResult


class Stream:
    """A job being generated."""

    def __init__(self, index: int, job: GenerationJob) -> None:
        self.index, self.job, self.output = index, job, TokenResult()
        self.random = np.random.default_rng(job.seed) if job.temperature > 0 else None
        self.counts: Counter[int] = Counter()
        """How often the reply has each token. Under a repetition penalty the prompt's tokens are here too, with 0."""
        self.forced: deque[int] = deque(job.forced_tokens([]) if job.forced_tokens else ())
        """Tokens that come next, whatever the model would choose."""
        self._is_watched = True
        self._was_forced = False

    @property
    def is_finished(self) -> bool:
        return self.output.finish_reason is not None

    @property
    def tokens(self) -> list[int]:
        """The prompt and the reply so far."""
        return [*self.job.prompt, *self.output.ids]

    @property
    def length(self) -> int:
        return len(self.job.prompt) + len(self.output.ids)

    @property
    def tokens_left(self) -> int:
        return self.job.max_tokens - len(self.output.ids)

    def add(self, token: int, logprob: float, watch_later: bool = False) -> None:
        """Take the next token. With `watch_later`, `watch` must be called before another is chosen."""
        job, output = self.job, self.output
        self._was_forced = bool(self.forced)
        if self._was_forced:
            self.forced.popleft()
        elif token in job.end_ids and not math.isnan(logprob):  # a NaN is kept, so that the request fails
            output.finish_reason = "endoftext"
            return
        output.ids.append(token)
        output.logprobs.append(logprob)
        if job.has_penalty:
            self.counts[token] += 1
        self._is_watched = False
        if len(output.ids) >= job.max_tokens or math.isnan(logprob):
            output.finish_reason = "length"
        if self.is_finished or not watch_later:
            self.watch()

    def watch(self) -> None:
        """Read the reply's text, if it has grown: it may have met a stop, or spent its budget for thinking."""
        if self._is_watched:
            return
        job, output, self._is_watched = self.job, self.output, True
        if job.should_stop and job.should_stop(output.ids):
            output.finish_reason = "stop"
        elif job.forced_tokens and not self._was_forced and not self.is_finished:
            self.forced.extend(job.forced_tokens(output.ids))
        if self.is_finished:
            self.counts.clear()


def finished_of(streams: Iterable[Stream]) -> Batch:
    return [(stream.index, stream.output) for stream in streams if stream.is_finished]


def extend(streams: Sequence[Stream], logits: Tensor, watch_later: bool = False) -> None:
    """Add one token to each stream, from its row of logits.

    Reading the texts of a few hundred replies takes as long as a GPU's step. With `watch_later` it is left to the next
    call, when the GPU is busy with the next step. A reply that had met its stop then takes nothing from that step.
    """
    for stream in streams:
        stream.watch()
    scores = penalised(streams, logits)
    tokens = scores.argmax(dim=-1)
    sampled = [row for row, stream in enumerate(streams) if stream.random]
    if len(sampled) == len(streams):
        tokens = _draw(streams, scores)
    elif sampled:
        [rows] = Indices.of(sampled).on(logits.device)
        tokens[rows] = _draw([streams[row] for row in sampled], scores[rows])
    if any(stream.forced for stream in streams):
        [forced] = Indices.of([stream.forced[0] if stream.forced else -1 for stream in streams]).on(logits.device)
        tokens = torch.where(forced < 0, tokens, forced)
    logprobs = logits.log_softmax(dim=-1).gather(1, tokens[:, None])[:, 0]
    # float32 holds every token id exactly.
    chosen = Download(torch.stack([tokens.to(logprobs.dtype), logprobs], dim=1)).wait()
    for stream, (token, logprob) in zip(streams, chosen.tolist(), strict=True):
        if not stream.is_finished:
            stream.add(int(token), logprob, watch_later)


def _columns(table: ArrayLike, like: Tensor) -> tuple[Tensor, ...]:
    """The columns of a table of numbers, with the device and type of `like`."""
    return send(torch.from_numpy(np.asarray(table, np.float64)).to(like.dtype), like.device).unbind(1)


def penalised(streams: Sequence[Stream], logits: Tensor) -> Tensor:
    """The logits after the penalties. Repetition counts the prompt too; presence and frequency count only the reply."""
    if not any(stream.job.has_penalty for stream in streams):
        return logits
    for stream in streams:
        if stream.job.repetition_penalty != 1 and not stream.output.ids:
            stream.counts = Counter(dict.fromkeys(stream.job.prompt, 0))
    rows, tokens, counts = Indices.of(
        np.repeat(np.arange(len(streams)), [len(stream.counts) for stream in streams]),
        np.concatenate([np.fromiter(stream.counts, np.int64) for stream in streams]),
        np.concatenate([np.fromiter(stream.counts.values(), np.int64) for stream in streams]),
    ).on(logits.device)
    settings = [(s.job.repetition_penalty, s.job.presence_penalty, s.job.frequency_penalty) for s in streams]
    repetition, presence, frequency = (column[rows] for column in _columns(settings, logits))
    values = logits[rows, tokens]
    values = torch.where(values < 0, values * repetition, values / repetition)
    return logits.index_put((rows, tokens), values - presence * counts.clamp(max=1) - frequency * counts)


def chances(jobs: Sequence[GenerationJob], scores: Tensor) -> Tensor:
    """Each token's weight in the draw, which is 0 for those that the job's settings rule out."""
    exact = scores if scores.device.type == "mps" else scores.double()
    size = scores.shape[-1]
    # With a top_p of 1, rounding in the running sum must not cut off the tail.
    settings = [
        (job.temperature, min(job.top_k or size, size), job.top_p if job.top_p < 1 else 2, job.min_p) for job in jobs
    ]
    temperature, top_k, top_p, min_p = (column[:, None] for column in _columns(settings, exact))
    weights = (exact / temperature).softmax(dim=-1)
    # The weights stay in vocabulary order: rounding can swap near-equal tokens in a sorted one.
    if lengths := [min(job.top_k or size, size) for job in jobs if job.top_k or job.top_p < 1]:
        longest = max(lengths)
        # The scores have the weights' order in half the bits, which a GPU sorts in half the passes.
        order = scores.argsort(dim=-1, descending=True) if longest == size else scores.topk(longest).indices
        falling = weights.gather(1, order)
        is_cut = top_k <= longest
        weights = weights.masked_fill(is_cut & (weights < falling.gather(1, top_k.clamp(max=longest).long() - 1)), 0)
        is_kept = falling.cumsum(dim=-1) - falling < top_p * weights.sum(dim=-1, keepdim=True)
        last_kept = falling.gather(1, is_kept.sum(dim=-1, keepdim=True).clamp_(min=1) - 1)
        weights = weights.masked_fill((top_p < 1) & (weights < last_kept), 0)
    if any(job.min_p for job in jobs):
        weights = weights.masked_fill(weights < min_p * weights.amax(dim=-1, keepdim=True), 0)
    return weights


def _draw(streams: Sequence[Stream], scores: Tensor) -> Tensor:
    cumulative = chances([stream.job for stream in streams], scores).cumsum(dim=-1)
    [uniform] = _columns([[stream.random.random()] for stream in streams if stream.random], cumulative)
    return (cumulative <= uniform[:, None] * cumulative[:, -1:]).sum(dim=-1).clamp_(max=scores.shape[-1] - 1)
