"""One decoding step: attention of each sequence's newest token over the pages that hold its past.

Every page is multiplied with the queries of the sequences that read it, and the pages' shares are then added up for
each sequence. So no key is copied, a short sequence is not padded to the longest, and a shared prefix is read once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from holieval.engine.kernels import products, wide_dtype
from holieval.engine.network import Layer, Reach, as_bias
from holieval.engine.pages import Pool, Stretch
from holieval.engine.seats import Seating
from holieval.engine.transfers import Indices
from holieval.engine.trie import Ints

_FEWEST_ROWS = 8
STEP_ARRAYS, _POOL_ARRAYS = 4, 5


def power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def plan_rows(seating: Seating, fixed_shapes: bool) -> tuple[Ints, dict[Stretch, list[int]]]:
    """The token, position, page and place of each row of a step, and the rows that share each prefix.

    With `fixed_shapes` the rows are filled up to one of a few sizes, so that a GPU can reuse its plans and graphs.
    """
    seats, own = seating.seats, seating.own
    rows = max(power_of_two(len(seats)), _FEWEST_ROWS) if fixed_shapes else len(seats)
    newest = [(0, 0, own.capacity - 1, 0)] * rows
    sharers: dict[Stretch, list[int]] = {}
    for row, seat in enumerate(seats):
        last = seat.own.length - 1
        newest[row] = seat.stream.output.ids[-1], seat.own.start + last, seat.own.pages[-1], last % own.page_tokens
        if seat.prefix.length:
            sharers.setdefault(seat.prefix, []).append(row)
    return np.array(newest).T, sharers


def plan_step(seating: Seating, fixed_shapes: bool) -> Indices:
    """Everything that changes from one step to the next, for `DecodeStep`."""
    newest, sharers = plan_rows(seating, fixed_shapes)
    rows, owners = newest.shape[1], {seat.own: [row] for row, seat in enumerate(seating.seats)}
    arrays = [*newest, *_plan_pool(seating.own, owners, rows, fixed_shapes)]
    if sharers:
        arrays += _plan_pool(seating.shared, sharers, rows, fixed_shapes)
    return Indices.of(*arrays)


def _plan_pool(pool: Pool, readers_of: dict[Stretch, list[int]], rows: int, fixed_shapes: bool) -> list[Ints]:
    pages, width = pool.used, max(map(len, readers_of.values()))
    if fixed_shapes:
        pages, width = pool.capacity, power_of_two(width)
    readers = np.full((pages, width), rows)  # the row after the last stands for nobody
    starts, ends = np.zeros((2, pages), np.int64)
    for stretch, own_rows in readers_of.items():
        held = np.asarray(stretch.pages)
        readers[held, : len(own_rows)] = own_rows
        starts[held] = stretch.start + pool.page_tokens * np.arange(len(held))
        ends[held] = stretch.start + stretch.length
    order = np.argsort(readers, axis=None, kind="stable")
    return [readers, starts, ends, order, np.searchsorted(readers.ravel()[order], np.arange(rows + 1))]


class _PoolArrays(NamedTuple):
    """Who reads the pages of a pool. A visit is one sequence reading one page."""

    readers: Tensor
    """For each visit, page by page, the row that makes it."""
    starts: Tensor
    """The position of each page's first token."""
    ends: Tensor
    """The position at which each page's stretch ends."""
    order: Tensor
    """The visits, sorted by row."""
    offsets: Tensor
    """Where each row's visits begin in `order`."""


class _Visits:
    """The visits to the first `tokens` of each page of a pool, on one device. Masks are made once for all layers."""

    def __init__(self, pool: Pool, arrays: _PoolArrays, positions: Tensor, tokens: int) -> None:
        self.pool, self.arrays, self.pages, self.tokens = pool, arrays, len(arrays.starts), tokens
        self.askers = arrays.readers.clamp(max=len(positions) - 1)  # a visit by nobody borrows a query
        self.positions = positions[self.askers].view(self.pages, 1, -1, 1, 1)
        self._biases: dict[Reach | None, Tensor] = {}

    def scores(self, layer: Layer, queries: Tensor) -> Tensor:
        """Masked attention logits, as [pages, key heads, readers, group, tokens]."""
        keys = self._read(layer, 0).flatten(0, 1)
        asked = self.by_page(queries.index_select(0, self.askers))
        scores = products(asked.reshape(len(keys), -1, keys.shape[-1]), keys.mT).view(*asked.shape[:-1], -1)
        return layer.logits(scores, self._bias(layer.reach, scores.dtype))

    def sums(self, layer: Layer, weights: Tensor) -> tuple[Tensor, Tensor]:
        """For each row, the sum of the weighted values and the sum of the weights."""
        values = self._read(layer, 1).flatten(0, 1)
        weighted = products(weights.to(values.dtype).view(len(values), -1, weights.shape[-1]), values)
        return self._by_row(weighted.view(*weights.shape[:-1], -1)), self._by_row(weights.sum(-1, keepdim=True))

    def fused(self, layer: Layer, queries: Tensor) -> Tensor:
        """Each page's own attention, in one call. It is the whole result if every row reads a single page."""
        bias = self._bias(layer.reach, queries.dtype)[:, :, 0]
        keys, values = self._read(layer, 0), self._read(layer, 1)
        asked = queries.index_select(0, self.askers)
        return functional.scaled_dot_product_attention(asked, keys, values, bias, scale=layer.scale)

    def _read(self, layer: Layer, side: int) -> Tensor:
        return self.pool.layers[layer.index][side][: self.pages, :, : self.tokens]

    def by_page(self, by_visit: Tensor) -> Tensor:
        """From [visits, key heads, ...] to [pages, key heads, readers, ...]."""
        return by_visit.unflatten(0, (self.pages, -1)).transpose(1, 2)

    def by_visit(self, by_page: Tensor) -> Tensor:
        return by_page.transpose(1, 2).flatten(0, 1)

    def _by_row(self, by_page: Tensor) -> Tensor:
        # Unlike index_add, this adds in a fixed order on a GPU, so that a run can be repeated bit for bit.
        visits = self.by_visit(by_page)
        sums = functional.embedding_bag(self.arrays.order, visits.flatten(1), self.arrays.offsets, mode="sum")
        return sums.view(-1, *visits.shape[1:])

    def _bias(self, reach: Reach | None, dtype: torch.dtype) -> Tensor:
        if reach not in self._biases:
            starts, ends = (array.view(-1, 1, 1, 1, 1) for array in (self.arrays.starts, self.arrays.ends))
            places = starts + torch.arange(self.tokens, device=starts.device)
            visible = places < ends
            if reach:
                visible = visible & (places >= reach.earliest(self.positions))
            self._biases[reach] = as_bias(visible, dtype)
        return self._biases[reach]


class DecodeStep:
    """The attention of one step. It reads only the arrays of `plan_step`, and never waits for the device."""

    def __init__(self, pools: Sequence[Pool], plan: Indices, fixed_shapes: bool) -> None:
        self.pools = [pool for pool in pools if pool.used]
        self.plan, self.fixed_shapes = plan, fixed_shapes
        self.has_one_page_a_row = not fixed_shapes and sum(pool.used for pool in pools) == plan.sizes[0]
        self._visits: dict[torch.device, list[_Visits]] = {}

    def _visits_on(self, device: torch.device) -> list[_Visits]:
        if device not in self._visits:
            arrays, self._visits[device] = self.plan.on(device), []
            for pool, first in zip(self.pools, range(STEP_ARRAYS, len(arrays), _POOL_ARRAYS), strict=True):
                tokens = pool.page_tokens if self.fixed_shapes else pool.filled_tokens
                own_arrays = _PoolArrays(*arrays[first : first + _POOL_ARRAYS])
                self._visits[device].append(_Visits(pool, own_arrays, positions=arrays[1], tokens=tokens))
        return self._visits[device]

    def __call__(self, layer: Layer) -> Tensor:
        queries = layer.queries.permute(2, 0, 1, 3)  # [rows, key heads, group, size]
        _, _, pages, places, *_ = self.plan.on(queries.device)
        self.pools[0].write(layer.index, pages, places, layer.keys, layer.values)
        if self.has_one_page_a_row and not layer.cap and layer.sinks is None:
            return self._visits_on(queries.device)[0].fused(layer, queries).index_select(0, pages)
        scored = [(visits, visits.scores(layer, queries)) for visits in self._visits_on(queries.device)]

        # A softmax over all of a row's pages: first the row's largest logit, then the sums relative to it.
        dtype = wide_dtype(queries.dtype)
        largest = queries.new_full((len(queries) + 1, *queries.shape[1:3], 1), torch.finfo(dtype).min, dtype=dtype)
        if layer.sinks is not None:
            largest[:] = layer.sinks.view(largest.shape[1:])
        for visits, scores in scored:
            peaks = visits.by_visit(scores.amax(-1, keepdim=True))
            largest.scatter_reduce_(0, visits.arrays.readers.view(-1, 1, 1, 1).expand_as(peaks), peaks, "amax")
        (result, total), *others = (
            visits.sums(layer, scores.sub_(visits.by_page(largest.index_select(0, visits.arrays.readers))).exp_())
            for visits, scores in scored
        )
        for more_result, more_total in others:
            result += more_result
            total += more_total
        if layer.sinks is not None:
            total += (layer.sinks.view(largest.shape[1:]) - largest).exp()
        # A real row's total is at least 1. That of a row that fills up the step is 0.
        return result.div_(total.clamp_(min=1))[:-1].to(queries.dtype)
