"""From hidden states to log-probabilities, in pieces: a pass's logits never exist all at once."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from holieval.engine import kernels
from holieval.engine.kernels import widened
from holieval.engine.transfers import Indices
from holieval.engine.trie import Ints
from holieval.engine.work import Limits, pass_end

_CPU_SLICE = 2048  # columns whose logits stay in the processor's cache until they are stored
_CPU_PIECE = 2**19  # logits normalised at once, for the same reason


class Head:
    """A model's output layer, with what the model does to its logits afterwards."""

    def __init__(self, module: torch.nn.Module, config: Any, pack: bool) -> None:
        # What models do to their logits after the head. A model that does something else fails the self-check.
        self.scale = (getattr(config, "logit_scale", None) or 1) / (getattr(config, "logits_scaling", None) or 1)
        self.cap = getattr(config, "final_logit_softcapping", None)
        self.size = getattr(module, "out_features", None) or config.vocab_size
        self.slices: list[kernels.Linear] = [module]
        self._buffer = torch.empty(0)
        if (weight := kernels.linear_weight(module)) is not None and weight.device.type == "cpu":
            weights = weight.split(_CPU_SLICE)
            biases = [None] * len(weights) if module.bias is None else module.bias.split(_CPU_SLICE)
            self.slices = [kernels.linear(part, bias, pack) for part, bias in zip(weights, biases, strict=True)]

    def _finished(self, logits: Tensor) -> Tensor:
        if self.scale != 1:
            logits = logits * self.scale
        return widened(torch.tanh(logits / self.cap) * self.cap if self.cap else logits)

    def logits(self, hidden: Tensor) -> Tensor:
        """The logits, valid until the next call: on a CPU, fresh memory would cost a tenth of the product."""
        if len(self.slices) == 1:
            return self._finished(self.slices[0](hidden))
        if len(self._buffer) < len(hidden):
            self._buffer = torch.empty(0)
            self._buffer = widened(hidden[:0]).new_empty(len(hidden), self.size)
        logits = self._buffer[: len(hidden)]
        for layer, part in zip(self.slices, logits.split(_CPU_SLICE, dim=1), strict=True):
            part.copy_(self._finished(layer(hidden)))
        return logits

    def logits_in_pieces(self, hidden: Tensor, limits: Limits) -> Iterator[Tensor]:
        """The logits of `hidden`, some rows at a time. Each piece is valid until the next."""
        first = 0
        while first < len(hidden):
            last = pass_end(first, len(hidden), max(limits.logits // self.size, 1))
            logits = self.logits(hidden[first:last])
            yield from logits.split(max(_CPU_PIECE // self.size, 1) if logits.is_cpu else len(logits))
            first = last


def score_targets(pieces: Iterable[Tensor], rows: Ints, targets: Ints) -> Tensor:
    """Two rows: each target's log-probability, and 1 if it is the likeliest token.

    `pieces` are consecutive rows of logits, and `rows` says in rising order which of them predicts each target.
    This takes torch's `log_softmax` of whole rows, as the other tools do. A sum by slices is more accurate, by 1e-5
    a token on a CPU, but over a long text that adds up to a visible difference from their numbers.
    """
    plan, parts, first = Indices.of(rows, targets), [], 0
    for piece in map(widened, pieces):
        all_rows, all_targets = plan.on(piece.device)
        some = slice(*np.searchsorted(rows, [first, first + len(piece)]))
        own_rows, own_targets = all_rows[some] - first, all_targets[some]
        is_greedy = piece.argmax(dim=1)[own_rows] == own_targets
        parts.append(torch.stack([piece.log_softmax(dim=1)[own_rows, own_targets], is_greedy.to(piece.dtype)]))
        first += len(piece)
    return torch.cat(parts, dim=1)
