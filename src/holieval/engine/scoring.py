"""Scores continuations through the trie."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from holieval.engine.head import score_targets
from holieval.engine.network import Network
from holieval.engine.transfers import Download
from holieval.engine.trie import Ints, Trie, as_key
from holieval.engine.walk import Walk
from holieval.engine.work import Batch, Limits, Pair, TokenResult, pass_end


@dataclass(frozen=True)
class _Launched:
    """A pass that the device has been given: the node where it ends, and the scored tokens that it settles."""

    end: int
    entries: Ints
    results: Download | None


class Scoring:
    """Yields the pairs that each pass finished. An entry is one scored token of one pair."""

    def __init__(self, network: Network, pairs: Sequence[Pair], limits: Limits) -> None:
        self.network, self.limits = network, limits
        keys: dict[bytes, bytes] = {}  # single-token choices have the same input, which is kept once
        inputs = (as_key(context, continuation[:-1]) for context, continuation in pairs)
        lengths = [len(continuation) for _, continuation in pairs]
        self.trie = Trie([keys.setdefault(key, key) for key in inputs], lengths)
        self.walk = Walk(network, self.trie, limits)
        self.nodes = np.concatenate(self.trie.last_nodes)
        """For each entry, the node that predicts it."""
        self.targets = np.concatenate([np.asarray(continuation, np.int64) for _, continuation in pairs])
        self.offsets = np.cumsum([0, *lengths])
        self.by_node = np.argsort(self.nodes, kind="stable")
        self.sorted_nodes = self.nodes[self.by_node]
        self.logprobs, self.is_greedy = np.empty(len(self.nodes)), np.empty(len(self.nodes), bool)
        self.unfinished = deque(self.trie.order)

    def __iter__(self) -> Iterator[Batch]:
        # A GPU always has the next pass queued, so it works while results are saved and the pass after is planned.
        ahead = 0 if self.network.device.type == "cpu" else 1
        launched: list[_Launched] = []
        while self.walk.position < len(self.trie):
            launched.append(self._launch())
            if len(launched) > ahead:
                yield self._collect(launched.pop(0))
        yield from map(self._collect, launched)

    @torch.inference_mode()
    def _launch(self) -> _Launched:
        start = self.walk.position
        end = pass_end(start, len(self.trie), self.limits.pass_tokens)
        entries = self.by_node[slice(*np.searchsorted(self.sorted_nodes, [start, end]))]
        wanted, rows = np.unique(self.nodes[entries], return_inverse=True)
        hidden = self.walk.advance(end, wanted)
        if not len(entries):
            return _Launched(end, entries, None)
        pieces = self.network.head.logits_in_pieces(hidden, self.limits)
        return _Launched(end, entries, Download(score_targets(pieces, rows, self.targets[entries])))

    def _collect(self, launched: _Launched) -> Batch:
        if launched.results:
            self.logprobs[launched.entries], self.is_greedy[launched.entries] = launched.results.wait()
        batch: Batch = []
        while self.unfinished and self.trie.last_nodes[self.unfinished[0]][-1] < launched.end:
            index = self.unfinished.popleft()
            own = slice(self.offsets[index], self.offsets[index + 1])
            output = TokenResult(
                self.targets[own].tolist(), self.logprobs[own].tolist(), bool(self.is_greedy[own].all())
            )
            batch.append((index, output))
        return batch
