"""A recurrent model's cache as a value: its size, and how to copy it, stack several and drop rows."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import Cache

from holieval.engine.transfers import Indices

GROWING = ("keys", "values")
"""The names of a cache's tensors that have a place for each token."""


@dataclass(frozen=True)
class StateSnapshot:
    """A model's cache after `length` tokens. It is never changed: whoever goes on from it takes a copy."""

    cache: Any = None
    length: int = 0
    rows: int = 1
    """How many sequences it holds, all of that length."""

    def size(self, more_tokens: int = 0) -> int:
        """The bytes of one row, once it has grown by `more_tokens`."""
        growth = 1 + more_tokens / max(self.length, 1)
        return int(sum(t.nbytes * (growth if name in GROWING else 1) for name, t in tensors_in(self.cache)) / self.rows)


def _parts(value: Any) -> dict[Any, Any]:
    """What a cache, one of its layers, or a container in either is made of."""
    if isinstance(value, dict):
        return value
    if isinstance(value, list):
        return dict(enumerate(value))
    is_layer = hasattr(value, "reorder_cache") and not isinstance(value, type)
    return vars(value) if isinstance(value, Cache) or is_layer else {}


def _set_part(whole: Any, key: Any, part: Any) -> None:
    """Replaces one of the `_parts` of a cache, a layer or a container."""
    (whole if isinstance(whole, dict | list) else vars(whole))[key] = part


def tensors_in(value: Any, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """The tensors in a cache, each with the name of the attribute that holds it."""
    if isinstance(value, Tensor):
        yield name, value
    for key, part in _parts(value).items():
        yield from tensors_in(part, key if isinstance(key, str) else name)


def stacked(caches: Sequence[Any], name: object = None) -> Any:
    """A new cache with the rows of all of these. The longest comes first, and the others are padded on the left."""
    first = caches[0]
    if isinstance(first, Tensor):
        if first.ndim < 2:  # a count of tokens, or a placeholder
            return first.clone()
        if name in GROWING and any(each.shape != first.shape for each in caches):
            caches = [functional.pad(each, (0, 0, first.shape[-2] - each.shape[-2], 0)) for each in caches]
        return torch.cat(list(caches))
    if not isinstance(first, dict | list) and not _parts(first):
        return first
    result, sources = copy.copy(first), [_parts(each) for each in caches]
    for key in sources[0]:
        _set_part(result, key, stacked([source[key] for source in sources], key))
    return result


def keep_rows(cache: Any, rows: Indices) -> None:
    """Drops the other rows from a cache, a tensor at a time, so that it never exists twice."""
    for key, part in _parts(cache).items():
        if not isinstance(part, Tensor):
            keep_rows(part, rows)
        elif part.ndim >= 2:
            _set_part(cache, key, part.index_select(0, *rows.on(part.device)))
