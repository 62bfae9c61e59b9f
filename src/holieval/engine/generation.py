"""Continuous batching: prompts go through the trie, and are seated as soon as there is room.

Memory is taken as sequences grow. When it is short, a sequence goes back to the queue with what it has written, and
its keys and values are computed again when it returns.
"""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from holieval.engine.decoding import DecodeStep, plan_step
from holieval.engine.graphs import Capture, Replayer
from holieval.engine.network import Attend, Network
from holieval.engine.pages import Stretch
from holieval.engine.sampling import Stream, extend, finished_of
from holieval.engine.seats import Seat, Seating
from holieval.engine.transfers import Indices
from holieval.engine.trie import Trie, as_key
from holieval.engine.walk import KeptPath, Walk
from holieval.engine.work import Batch, Limits, pass_end

_SHORTEST_PREFIX = 32


def find_prefixes(trie: Trie, streams: Sequence[Stream], least_saving: int) -> list[Stretch]:
    """Each stream's prefix. Neighbours in the trie get the same one where that spares `least_saving` tokens."""
    runs: list[tuple[list[int], int]] = []
    common = 0  # with the previous stream that needs a seat
    for index, shared in zip(trie.order, trie.shared, strict=True):
        common = min(common, shared)
        if streams[index].tokens_left == 1:
            continue
        members, length = runs[-1] if runs else ([], 0)
        joined = min(length, common)
        if joined >= min(_SHORTEST_PREFIX, least_saving) and joined * len(members) >= length * (len(members) - 1) / 2:
            members.append(index)
            runs[-1] = (members, joined)
        else:
            runs.append(([index], streams[index].length))
        common = streams[index].length
    prefixes = [Stretch()] * len(streams)
    for members, length in runs:
        if length * (len(members) - 1) >= least_saving:
            prefix = Stretch(length=length)
            for index in members:
                prefixes[index] = prefix
    return prefixes


class _Queue:
    """Sequences that wait for a seat, in the order of their trie, each with its last node."""

    def __init__(
        self, network: Network, streams: Sequence[Stream], limits: Limits, prefixes: Sequence[Stretch] | None = None
    ) -> None:
        trie = Trie([as_key(stream.tokens) for stream in streams], [1] * len(streams), own_leaves=True)
        prefixes = prefixes or find_prefixes(trie, streams, limits.least_saving)
        self.walk = Walk(network, trie, limits)
        self.waiting = deque((Seat.after(prefixes[i], streams[i]), int(trie.last_nodes[i][0])) for i in trie.order)


class Generation:
    """Yields what each pass finished. A sequence that grows past `pause_after` tokens is set aside in `paused`."""

    def __init__(
        self, network: Network, streams: Sequence[Stream], limits: Limits, pause_after: int = sys.maxsize
    ) -> None:
        self.network, self.limits, self.pause_after = network, limits, pause_after
        self.paused: list[Stream] = []
        self.queues = deque([_Queue(network, streams, limits)] if streams else [])
        self.seating = Seating(
            [seat for queue in self.queues for seat, _ in queue.waiting], limits, network.token_bytes
        )
        pools = self.seating.own, self.seating.shared
        self.plan_step: Callable[[Seating], Indices] = partial(plan_step, fixed_shapes=limits.fixed_shapes)
        attention: Callable[[Indices], Attend] = partial(DecodeStep, pools, fixed_shapes=limits.fixed_shapes)
        if limits.triton:
            from holieval.engine import triton_attention

            self.plan_step, attention = triton_attention.plan_step, partial(triton_attention.PagedAttention, pools)
        capture = network.capture if limits.fixed_shapes else Capture(None)
        self.replayer = Replayer(partial(_step, network, attention), capture, network.device, limits.patience)
        self._steps_since_prefill = 0

    def __iter__(self) -> Iterator[Batch]:
        while self.queues or self.seating.seats:
            with torch.inference_mode():
                advanced = self._prefill() if self._is_time_to_prefill() else self._decode()
                self.paused += [stream for stream in advanced if self._must_pause(stream)]
                seats = self.seating.seats
                self.seating.release([s for s in seats if s.stream.is_finished or self._must_pause(s.stream)])
            yield finished_of(advanced)

    def _must_pause(self, stream: Stream) -> bool:
        return not stream.is_finished and stream.length > self.pause_after

    def _is_time_to_prefill(self) -> bool:
        is_too_soon = self.seating.seats and 0 < self._steps_since_prefill < self.limits.steps_between_prefills
        return bool(self.queues) and not is_too_soon and self._can_admit(self.queues[0])

    def _can_admit(self, queue: _Queue) -> bool:
        seat, _ = queue.waiting[0]
        return seat.stream.tokens_left == 1 or self.seating.has_room_for(seat)  # a single token needs no seat

    def _prefill(self) -> list[Stream]:
        """Admit a pass's worth of prompts and give each its next token."""
        queue, self._steps_since_prefill = self.queues[0], 0
        began, walk, first = time.perf_counter(), queue.walk, queue.walk.position
        admitted: dict[int, Stream] = {}
        kept: list[KeptPath] = []
        most = max(self.limits.logits // self.network.head.size, 1)
        while queue.waiting and self._can_admit(queue) and len(admitted) < most:
            seat, leaf = queue.waiting[0]
            if admitted and leaf >= first + self.limits.pass_tokens:
                break
            queue.waiting.popleft()
            admitted[leaf] = seat.stream
            if seat.stream.tokens_left > 1:
                if self.seating.admit(seat):
                    kept.append(KeptPath(leaf, self.seating.shared, seat.prefix))
                kept.append(KeptPath(leaf, self.seating.own, seat.own))
        if not queue.waiting:
            self.queues.popleft()
        self.seating.resize_pools()
        leaves, streams, hidden = np.array(list(admitted)), list(admitted.values()), []
        while (start := walk.position) <= leaves[-1]:
            end = pass_end(start, int(leaves[-1]) + 1, self.limits.pass_tokens)
            hidden.append(walk.advance(end, leaves[(start <= leaves) & (leaves < end)], kept))
        extend(streams, self.network.head.logits(torch.cat(hidden)), watch_later=self.limits.fixed_shapes)
        _charge(streams, np.diff(leaves, prepend=first - 1).tolist(), began)
        return streams

    def _decode(self) -> list[Stream]:
        """Give every seated sequence its next token."""
        began = time.perf_counter()
        for seat in self.seating.grow():
            self.queues.appendleft(_Queue(self.network, [seat.stream], self.limits, [seat.prefix]))
        streams = [seat.stream for seat in self.seating.seats]
        layout = None if self.limits.triton else (self.seating.own.resizes, self.seating.shared.resizes)
        hidden = self.replayer.run(self.plan_step(self.seating), layout)
        self.network.tokens_computed += len(streams)
        self._steps_since_prefill += 1
        extend(streams, self.network.head.logits(hidden)[: len(streams)], watch_later=self.limits.fixed_shapes)
        _charge(streams, [1] * len(streams), began)
        return streams


def _step(network: Network, attention: Callable[[Indices], Attend], plan: Indices) -> Tensor:
    tokens, positions, *_ = plan.on(network.device)
    return network.hidden(tokens, positions, attention(plan))


def _charge(streams: Sequence[Stream], weights: Sequence[int], began: float) -> None:
    """Divide the time since `began` among the streams, by their number of new tokens."""
    each = (time.perf_counter() - began) / sum(weights)
    for stream, weight in zip(streams, weights, strict=True):
        stream.output.seconds += weight * each
