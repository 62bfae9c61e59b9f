"""What the engine is asked, what it answers, and how much it may do at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

Ids = Sequence[int]
Pair = tuple[Ids, Ids]
"""A context and a continuation, neither empty."""
TRITON_ROWS = 128
"""The most rows that Triton's kernel takes together. Only longer texts reach all of its code."""


@dataclass(frozen=True)
class GenerationJob:
    """One sequence to generate."""

    prompt: Ids
    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    seed: tuple[int, ...] = (0,)
    repetition_penalty: float = 1.0
    end_ids: frozenset[int] = frozenset()
    should_stop: Callable[[list[int]], bool] | None = None
    top_k: int = 0
    """0 keeps every token."""
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    forced_tokens: Callable[[list[int]], Ids] | None = None
    """Given the reply so far, the tokens that must come next, if any. It closes a thought that is over its budget."""

    @property
    def has_penalty(self) -> bool:
        return self.repetition_penalty != 1 or self.presence_penalty != 0 or self.frequency_penalty != 0


def read_length(item: Pair | GenerationJob) -> int:
    """The most tokens that the model reads for a pair or a job. It never reads the last one."""
    if isinstance(item, GenerationJob):
        return len(item.prompt) + item.max_tokens - 1
    return len(item[0]) + len(item[1]) - 1


@dataclass
class TokenResult:
    """Tokens, scored or generated, with the model's own log-probabilities: no temperature or penalty is in them."""

    ids: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    is_greedy: bool | None = None
    finish_reason: str | None = None
    error: str | None = None
    seconds: float = field(default=0.0, compare=False)
    """For a generated sequence, its share of the time of each pass that it was in."""


Batch = list[tuple[int, TokenResult]]
"""What one pass finished, by position in the request list."""


@dataclass(frozen=True)
class Limits:
    """How much the engine may do at once."""

    pass_tokens: int
    """Tokens in one forward pass."""
    block_tokens: int
    """Trie nodes that attend together. Small blocks skip more of what the mask hides, but cost more calls."""
    logits: int
    """Logits held at once."""
    sequences: int
    """Sequences in a padded batch, or being generated at once."""
    cache_bytes: int
    """For the keys and values of sequences being generated."""
    page_tokens: int = 64
    """The unit in which a sequence takes memory for keys and values."""
    least_saving: int = 256
    """A shared prefix is kept apart only if that spares this many tokens, since it costs extra calls."""
    fixed_shapes: bool = False
    """Whether decoding steps are filled up to a few sizes. A GPU gains by that, and a CPU only does more work."""
    patience: int = 8
    """How many decoding steps of one shape run before it is recorded as a graph."""
    steps_between_prefills: int = 1
    """Decoding steps before waiting prompts take the free seats. On a GPU, one prompt costs as much as a dozen."""
    triton: bool = False
    """Whether attention runs in our Triton kernels. They take a whole pass as one block."""

    def halved(self) -> "Limits":
        return replace(
            self,
            pass_tokens=max(self.pass_tokens // 2, 1),
            block_tokens=max(min(self.block_tokens, self.pass_tokens // 2), 1),
            logits=max(self.logits // 2, 1),
            sequences=max(self.sequences // 2, 1),
            cache_bytes=self.cache_bytes // 2,
        )


def pass_end(start: int, end: int, limit: int) -> int:
    """Where the next pass ends. Passes are of equal size, since even a small one reads all the weights."""
    passes = -(-(end - start) // limit)
    return start + -(-(end - start) // passes)


def collect(batches: Iterable[Batch]) -> list[TokenResult]:
    """All the outputs, in the order of their requests."""
    return [output for _, output in sorted((item for batch in batches for item in batch), key=lambda item: item[0])]


def renumbered(batches: Iterable[Batch], indices: Sequence[int]) -> Iterator[Batch]:
    """The batches for some of the requests, numbered by those requests' `indices` among all."""
    for batch in batches:
        yield [(indices[position], output) for position, output in batch]


class UnsupportedError(Exception):
    """A path cannot give this model's own results. The message says why."""
