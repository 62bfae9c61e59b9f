"""Which sequences are being generated, and whether their keys and values fit in memory. There is no tensor code here.

A sequence has pages for its own tokens. A long prefix that many sequences share is held once, in a second pool.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from holieval.engine.pages import Pool, Stretch, capacity_for
from holieval.engine.sampling import Stream
from holieval.engine.work import Limits

_SHORT_REPLY_PAGES = 16
_HEADROOM_PAGES = 4
"""A sequence is admitted only if all can still grow by this much, or it would soon be put back."""


@dataclass(eq=False)
class Seat:
    """A sequence, with the prefix that it shares (which may be empty) and the tokens that are its own."""

    stream: Stream
    prefix: Stretch
    own: Stretch

    @classmethod
    def after(cls, prefix: Stretch, stream: Stream) -> "Seat":
        return cls(stream, prefix, Stretch(start=prefix.length))

    @property
    def own_tokens(self) -> int:
        """How many tokens follow the prefix. The next pass computes the keys of the last one."""
        return self.stream.length - self.own.start


def _page_sizes(waiting: Sequence[Seat], limits: Limits) -> tuple[int, int]:
    """The tokens in a page of a sequence's own, and in a page of a prefix.

    A CPU is fastest with one page for each, so that is what short replies get there.
    """
    seated = [seat for seat in waiting if seat.stream.tokens_left > 1]
    if limits.fixed_shapes or not seated:
        return limits.page_tokens, 2 * limits.page_tokens
    longest_prefix = max(max(seat.prefix.length for seat in seated), 1)
    if any(seat.stream.tokens_left > _SHORT_REPLY_PAGES * limits.page_tokens for seat in seated):
        return limits.page_tokens, longest_prefix
    return max(seat.own_tokens + seat.stream.tokens_left - 1 for seat in seated), longest_prefix


class Seating:
    """The live sequences and their pages. `token_bytes` is the size of one token's keys and values in all layers."""

    def __init__(self, waiting: Sequence[Seat], limits: Limits, token_bytes: int) -> None:
        self.seats: list[Seat] = []
        self.own, self.shared = map(Pool, _page_sizes(waiting, limits))
        self._headroom = _HEADROOM_PAGES * limits.page_tokens
        self._most_seats, self._most_tokens = limits.sequences, limits.cache_bytes // token_bytes
        self._keeps_gaps = limits.triton  # its kernels find a page wherever it lies, and read no further than its end
        self._promised: int | None = None
        """The pages that the seated take with their headroom, if that is known. They are counted once a pass."""

    def has_room_for(self, seat: Seat) -> bool:
        if not self.seats:
            return True
        if len(self.seats) >= self._most_seats:
            return False
        if self._promised is None:
            self._promised = sum(map(self._pages_with_headroom, self.seats))
        new_prefix = 0 if seat.prefix.pages else self.shared.pages_for(seat.prefix.length)
        return self._fit(self._promised + self._pages_with_headroom(seat), self.shared.used + new_prefix)

    def _pages_with_headroom(self, seat: Seat) -> int:
        return self.own.pages_for(seat.own_tokens + min(self._headroom, seat.stream.tokens_left - 1))

    def admit(self, seat: Seat) -> bool:
        """Seat a sequence. Returns whether its prefix is new to the pool, and so has to be written too."""
        self.seats.append(seat)
        if self._promised is not None:
            self._promised += self._pages_with_headroom(seat)
        self.own.extend(seat.own, seat.own_tokens)
        is_new = seat.prefix.length > 0 and not seat.prefix.pages
        self.shared.extend(seat.prefix, seat.prefix.length)
        return is_new

    def grow(self) -> list[Seat]:
        """Give every sequence a place for its next token. Returns those that had to leave to make room."""
        leaving: list[Seat] = []
        while len(self.seats) > 1 and not self._fit(self.own.used + self._full_seats(), self.shared.used):
            leaving.append(min(self.seats, key=lambda seat: seat.stream.length))  # the cheapest to compute again
            self.release(leaving[-1:])
        for seat in self.seats:
            self.own.extend(seat.own, seat.own.length + 1)
        self.resize_pools()
        return leaving

    def _full_seats(self) -> int:
        """How many sequences need another page for their next token."""
        return sum(seat.own.length % self.own.page_tokens == 0 for seat in self.seats)

    def release(self, leaving: Sequence[Seat]) -> None:
        """Free these seats. It is called after every pass, since the others have grown."""
        self._promised = None
        if not (gone := set(leaving)):
            return
        self.seats = [seat for seat in self.seats if seat not in gone]
        self.own.release(seat.own for seat in leaving)
        still_shared = {seat.prefix for seat in self.seats}
        self.shared.release(seat.prefix for seat in leaving if seat.prefix not in still_shared)
        if not self._keeps_gaps:
            self.own.close_gaps()
            self.shared.close_gaps()

    def resize_pools(self) -> None:
        """Make the pools hold the pages that were given out. One shrinks only when it is half empty or in the way."""
        pools = (self.own, self.shared)
        least = [capacity_for(pool.used) for pool in pools]
        sizes = [pool.capacity if n <= pool.capacity < 2 * n else n for pool, n in zip(pools, least, strict=True)]
        if self._tokens(*sizes) > self._most_tokens:
            sizes = least
        for pool, size in sorted(zip(pools, sizes, strict=True), key=lambda pair: pair[1] - pair[0].capacity):
            pool.resize(size)

    def _fit(self, own_pages: int, shared_pages: int) -> bool:
        return self._tokens(capacity_for(own_pages), capacity_for(shared_pages)) <= self._most_tokens

    def _tokens(self, own_pages: int, shared_pages: int) -> int:
        return own_pages * self.own.page_tokens + shared_pages * self.shared.page_tokens
