"""The keys and values of sequences being generated, in pages that are added as the sequences grow."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from holieval.engine.transfers import Indices
from holieval.engine.trie import Ints


@dataclass(eq=False)
class Stretch:
    """Consecutive tokens of a sequence, or of a prefix that several share, and the pages that hold them."""

    start: int = 0
    """The position of the first token."""
    length: int = 0
    pages: list[int] = field(default_factory=list)


def capacity_for(pages: int) -> int:
    """The size of a pool that holds so many pages and a spare one: up to 8, then 10, 12, 14, 16, 20, 24 and so on.

    With four sizes to each doubling, a pool is seldom resized and at most a fifth of it is unused.
    """
    if not pages:
        return 0
    step = 1 << max((pages + 1).bit_length() - 3, 0)
    return -(-(pages + 1) // step) * step


class Pool:
    """Each layer's keys and values as [pages, key heads, tokens, size].

    After `close_gaps` the pages in use come first, so that one batched product covers them. The others are then zero,
    because a masked place still enters that product, and NaN from one sequence must not spoil the next. The last page
    is never given out: the rows that only fill up a step write to it.
    """

    def __init__(self, page_tokens: int) -> None:
        self.page_tokens = page_tokens
        self.capacity = 0
        self.resizes = 0
        self.layers: list[list[Tensor]] = []
        self._holders: dict[int, Stretch] = {}
        """For each page in use, whose it is."""
        self._gaps: list[int] = []
        """The pages that were given back. They still hold what was written to them."""

    @property
    def used(self) -> int:
        """How many pages are in use."""
        return len(self._holders)

    def pages_for(self, tokens: int) -> int:
        return -(-tokens // self.page_tokens)

    @property
    def filled_tokens(self) -> int:
        """How many tokens the fullest page holds."""
        return min(max(holder.length for holder in self._holders.values()), self.page_tokens)

    def extend(self, stretch: Stretch, length: int) -> None:
        """Give a stretch the pages for `length` tokens. `resize` must follow before they are written."""
        stretch.length = length
        while len(stretch.pages) * self.page_tokens < length:
            stretch.pages.append(self._gaps.pop() if self._gaps else self.used)
            self._holders[stretch.pages[-1]] = stretch

    def resize(self, capacity: int) -> None:
        """Change the number of pages, one tensor at a time, so that the pool never exists twice."""
        if capacity == self.capacity:
            return
        self.close_gaps()
        kept = min(self.used, max(self.capacity - 1, 0))
        for layer in self.layers:
            for side, old in enumerate(layer):
                layer[side] = old.new_zeros(capacity, *old.shape[1:])
                layer[side][:kept] = old[:kept]
        self.capacity = capacity
        self.resizes += 1

    def places_of(self, stretch: Stretch) -> tuple[Ints, Ints]:
        """For each token of a stretch, its page and its place there."""
        numbers, places = np.divmod(np.arange(stretch.length), self.page_tokens)
        return np.array(stretch.pages)[numbers], places

    def write(self, layer: int, pages: Tensor, places: Tensor, keys: Tensor, values: Tensor) -> None:
        """Put keys and values, each [key heads, tokens, size], at the given pages and places."""
        if layer == len(self.layers):
            size = self.page_tokens
            self.layers.append([new.new_zeros(self.capacity, len(new), size, new.shape[2]) for new in (keys, values)])
        for store, new in zip(self.layers[layer], (keys, values), strict=True):
            store[pages, :, places] = new.transpose(0, 1)

    def release(self, stretches: Iterable[Stretch]) -> None:
        """Take back the pages of these stretches."""
        for stretch in stretches:
            for page in stretch.pages:
                del self._holders[page]
            self._gaps += stretch.pages
            stretch.pages.clear()

    def close_gaps(self) -> None:
        """Move the last pages in use into the gaps, and clear what is left behind."""
        if not self._gaps:
            return
        before, after = self.used + len(self._gaps), self.used
        gaps = sorted(page for page in self._gaps if page < after)
        movers = [page for page in range(after, before) if page in self._holders]
        for gap, mover in zip(gaps, movers, strict=True):
            holder = self._holders[gap] = self._holders.pop(mover)
            holder.pages[holder.pages.index(mover)] = gap
        self._gaps.clear()
        moves = Indices.of(gaps, movers)
        for layer in self.layers:
            for store in layer:
                if gaps:
                    targets, sources = moves.on(store.device)
                    store.index_copy_(0, targets, store.index_select(0, sources))
                store[after:before].zero_()
