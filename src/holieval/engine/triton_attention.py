"""Plans and launches the kernels of `triton_kernels.py`: attention in a trie, and in a decoding step."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from holieval.engine import triton_kernels as kernels
from holieval.engine.decoding import STEP_ARRAYS, plan_rows, power_of_two
from holieval.engine.network import Layer, Reach
from holieval.engine.pages import Pool, Stretch
from holieval.engine.seats import Seating
from holieval.engine.transfers import Indices
from holieval.engine.trie import Ints
from holieval.engine.work import TRITON_ROWS

_LEAST_TILE = 16  # Triton multiplies nothing smaller
_SHARING_ROWS = 16  # rows that read a shared prefix together
_PROGRAMS = 1024  # a step's stretches are cut into parts until there are about so many, which fills any GPU
_MOST_PARTS = 16
_LEAST_TABLE = 4096
_READINGS_ARRAYS = 4
_FUSION = {"enable_fp_fusion": True}  # Triton's default is changing, and it warns where this is not stated


class _Tiling(NamedTuple):
    rows: int
    keys: int
    stages: int
    """How many tiles of keys are on their way from memory at once."""


def _tiling(layer: Layer) -> _Tiling:
    """The largest tiles that fit in the on-chip memory of any GPU since Ampere, or of this one if it has more."""
    vector_bytes = _width(max(layer.keys.shape[-1], layer.values.shape[-1])) * layer.keys.element_size()
    if vector_bytes <= 256 and layer.keys.element_size() == 2:
        return _Tiling(TRITON_ROWS, 64, 3 if _chip_bytes(layer.keys.device) > 160_000 else 2)
    return _Tiling(64, 32, 2) if vector_bytes <= 512 else _Tiling(16, 16, 1)


@cache
def _chip_bytes(device: torch.device) -> int:
    return torch.cuda.get_device_properties(device).shared_memory_per_block_optin if device.type == "cuda" else 0


def _width(size: int) -> int:
    return max(power_of_two(size), _LEAST_TILE)


def _on(device: torch.device) -> AbstractContextManager[Any]:
    """Triton launches on the current GPU. On a CPU it can only interpret the kernels, as the tests do."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


def _by_head(vectors: Tensor) -> Tensor:
    """[heads, tokens, size], with each vector in one piece."""
    vectors = vectors.flatten(0, -3)
    return vectors if vectors.stride(-1) == 1 else vectors.contiguous()


def _layer_arguments(layer: Layer, queries: Tensor) -> dict[str, Any]:
    key_size, value_size = layer.keys.shape[-1], layer.values.shape[-1]
    return {
        "query_head_stride": queries.stride(0),
        "query_row_stride": queries.stride(1),
        "scale": float(layer.scale),
        "cap": float(layer.cap or 0),
        "group": layer.queries.shape[1],
        "key_size": key_size,
        "key_width": _width(key_size),
        "value_size": value_size,
        "value_width": _width(value_size),
        **_FUSION,
    }


def _earliest(reach: Reach | None, positions: Tensor) -> Tensor:
    return (reach.earliest(positions) if reach else torch.zeros_like(positions)).int()


class TrieAttention:
    """The attention of one pass through a trie. Its lists of tiles are made on the device, once for all layers."""

    def __init__(self) -> None:
        self._lists: dict[tuple[torch.device, Reach | None, _Tiling], tuple[Tensor, ...]] = {}

    def __call__(self, layer: Layer, keys: Tensor, values: Tensor, depths: Tensor, ends: Tensor) -> Tensor:
        """The arguments cover the path above the pass and then the pass. `ends` are rows of the pass."""
        queries, tiling = _by_head(layer.queries), _tiling(layer)
        heads, rows, _ = queries.shape
        if (kind := (keys.device, layer.reach, tiling)) not in self._lists:
            self._lists[kind] = _list_tiles(depths, ends, _earliest(layer.reach, depths[-rows:]), tiling)
        ends, depths, earliest, tiles, counts = self._lists[kind]
        result = queries.new_empty(rows, *layer.queries.shape[:2], values.shape[-1])
        with _on(keys.device):
            kernels.attend_in_trie[len(tiles), heads](
                *(queries, keys.contiguous(), values.contiguous(), layer.sinks, result),
                *(ends, depths, earliest, tiles, counts),
                num_rows=rows,
                base=keys.shape[1] - rows,
                num_key_tiles=tiles.shape[1],
                **_layer_arguments(layer, queries),
                tile_rows=tiling.rows,
                tile_keys=tiling.keys,
                num_stages=tiling.stages,
                num_warps=8 if tiling.rows * values.shape[-1] > 8192 else 4,
            )
        return result


def _list_tiles(depths: Tensor, ends: Tensor, earliest: Tensor, tiling: _Tiling) -> tuple[Tensor, ...]:
    """The kernel's arrays. Each tile of rows gets the tiles of keys that it sees wholly, then those it sees in part."""
    rows, base = len(earliest), len(ends) - len(earliest)
    depths, ends = (functional.pad(each.int(), (0, -len(each) % tiling.keys)) for each in (depths, ends))
    tile_depths, tile_ends = depths.view(-1, tiling.keys), ends.view(-1, tiling.keys)
    first_keys = torch.arange(-base, rows, tiling.keys, device=ends.device)  # counted as rows
    tile_rows = torch.arange(rows + -rows % tiling.rows, device=ends.device).clamp_(max=rows - 1).view(-1, tiling.rows)
    first_rows, last_rows, tile_earliest = tile_rows[:, :1], tile_rows[:, -1:], earliest[tile_rows]
    is_seen = (first_keys <= last_rows) & (tile_ends.amax(1) > first_rows)
    is_seen &= tile_depths.amax(1) >= tile_earliest.amin(1, keepdim=True)
    is_whole = (first_keys + tiling.keys - 1 <= first_rows) & (tile_ends.amin(1) > last_rows)
    is_whole &= tile_depths.amin(1) >= tile_earliest.amax(1, keepdim=True)
    tiles = (is_seen.int() + is_whole).argsort(dim=1, descending=True, stable=True)
    counts = torch.stack([is_whole.sum(1), is_seen.sum(1)], dim=1)
    return ends, depths, earliest, tiles.int().contiguous(), counts.int()


def plan_step(seating: Seating) -> Indices:
    """Everything that changes from one step to the next, for `PagedAttention`. That includes where the pools lie."""
    newest, sharers = plan_rows(seating, fixed_shapes=True)
    rows = newest.shape[1]
    own = [(seat.own, [row]) for row, seat in enumerate(seating.seats)]
    arrays = [*newest, *_plan_pool(seating.own, own, rows, 1)]
    shared = [
        (prefix, readers[first : first + _SHARING_ROWS])
        for prefix, readers in sharers.items()
        for first in range(0, len(readers), _SHARING_ROWS)
    ]
    if shared:
        count = max(power_of_two(len(shared)), 2 * rows // _SHARING_ROWS)
        arrays += _plan_pool(seating.shared, shared, count, _SHARING_ROWS)
    return Indices.of(*arrays)


def _plan_pool(pool: Pool, readings: Sequence[tuple[Stretch, list[int]]], count: int, width: int) -> list[Ints]:
    """The arrays for `count` readings of at most `width` rows each. Those that only fill up have no reader."""
    readers, stretches = np.full((count, width), -1), np.zeros((count, 3), np.int64)
    readers[: len(readings)] = [rows + [-1] * (width - len(rows)) for _, rows in readings]
    stretches[: len(readings)] = [(len(stretch.pages), stretch.start, stretch.length) for stretch, _ in readings]
    pages = int(stretches[:, 0].sum())
    stretches[:, 0] = stretches[:, 0].cumsum() - stretches[:, 0]
    table = np.zeros(max(power_of_two(pages), _LEAST_TABLE), np.int64)
    table[:pages] = np.fromiter(chain.from_iterable(stretch.pages for stretch, _ in readings), np.int64, pages)
    return [np.array([store.data_ptr() for layer in pool.layers for store in layer]), readers, stretches, table]


class _Readings(NamedTuple):
    addresses: Tensor
    """Of each layer's keys and values."""
    readers: Tensor
    stretches: Tensor
    table: Tensor

    @property
    def readings(self) -> int:
        return len(self.stretches) // 3


class PagedAttention:
    """The attention of one decoding step. It reads only the arrays of `plan_step`, so a recording of it stays valid."""

    def __init__(self, pools: Sequence[Pool], plan: Indices) -> None:
        self.pools, self.plan = pools, plan
        self._earliest: dict[tuple[torch.device, Reach | None], Tensor] = {}

    def __call__(self, layer: Layer) -> Tensor:
        with _on(layer.keys.device):
            return self._attend(layer, self.plan.on(layer.keys.device))

    def _attend(self, layer: Layer, arrays: tuple[Tensor, ...]) -> Tensor:
        _, positions, pages, places = arrays[:STEP_ARRAYS]
        firsts = range(STEP_ARRAYS, len(arrays), _READINGS_ARRAYS)
        of_pools = [_Readings(*arrays[first : first + _READINGS_ARRAYS]) for first in firsts]
        queries, tiling = _by_head(layer.queries), _tiling(layer)
        key_heads, group, rows, _ = layer.queries.shape
        self._write(layer, of_pools[0].addresses[2 * layer.index :], pages, places)
        if (kind := (positions.device, layer.reach)) not in self._earliest:
            self._earliest[kind] = _earliest(layer.reach, positions)

        # Each stretch is cut into parts that run side by side. A row's parts, in both pools, are then joined.
        cuts = [min(max(_PROGRAMS // (each.readings * key_heads), 1), _MOST_PARTS) for each in of_pools]
        size = layer.values.shape[-1]
        parts = queries.new_empty(rows, len(queries), sum(cuts), size, dtype=torch.float32)
        masses = parts.new_full(parts.shape[:-1], -torch.inf)
        for number, own in enumerate(of_pools):
            num_readers = len(own.readers) // own.readings
            tile_rows = min(_width(num_readers * group), tiling.rows, 64)
            tiles = -(-num_readers * group // tile_rows)
            kernels.attend_in_pages[own.readings * tiles, key_heads, cuts[number]](
                *(queries, layer.values, own.addresses[2 * layer.index :], parts, masses),
                *(own.readers, own.stretches, own.table, self._earliest[kind]),
                page_tokens=self.pools[number].page_tokens,
                slot=sum(cuts[:number]),
                num_slots=sum(cuts),
                **_layer_arguments(layer, queries),
                num_readers=num_readers,
                tile_rows=tile_rows,
                tile_keys=tiling.keys,
                num_stages=tiling.stages,
                num_warps=8 if tile_rows * size > 8192 else 4,
            )
        result = queries.new_empty(rows, key_heads, group, size)
        kernels.join_parts[rows, len(queries)](
            parts, masses, layer.sinks, result, sum(cuts), 2 * _MOST_PARTS, size, _width(size), num_warps=2, **_FUSION
        )
        return result

    def _write(self, layer: Layer, addresses: Tensor, pages: Tensor, places: Tensor) -> None:
        """Put the step's keys and values into the sequences' own pool."""
        for side, new in enumerate(map(_by_head, (layer.keys, layer.values))):
            key_heads, rows, size = new.shape
            where = addresses[side:], pages, places, self.pools[0].page_tokens
            kernels.write_to_pages[rows, key_heads](
                new, *where, *new.stride()[:2], size, _width(size), num_warps=1, **_FUSION
            )
