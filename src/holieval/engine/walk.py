"""Computes a trie's nodes in order, keeping only the keys and values of the current path."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from holieval.engine.kernels import products
from holieval.engine.network import Layer, Network, Reach, as_bias
from holieval.engine.pages import Pool, Stretch
from holieval.engine.transfers import Indices
from holieval.engine.trie import Ints, NodeBlock, Trie
from holieval.engine.work import Limits


class KeptPath(NamedTuple):
    """A stretch of the path to a node, whose keys and values are to be kept in a pool."""

    node: int
    pool: Pool
    stretch: Stretch


class _KeptPaths:
    """The kept paths of one block, which begins at node `first`. Each pool gets all of its own in one copy."""

    def __init__(self, block: NodeBlock, first: int, kept: Sequence[KeptPath]) -> None:
        by_pool: dict[Pool, list[tuple[Ints, ...]]] = {}
        for node, pool, stretch in kept:
            if 0 <= node - first < len(block.depths):
                sources = block.path_to(node - first)[stretch.start : stretch.start + stretch.length]
                by_pool.setdefault(pool, []).append((sources, *pool.places_of(stretch)))
        self.pools = list(by_pool)
        self.arrays = [np.concatenate(parts) for each in by_pool.values() for parts in zip(*each, strict=True)]

    def run(self, layer: int, arrays: Sequence[Tensor], keys: Tensor, values: Tensor) -> None:
        for number, pool in enumerate(self.pools):
            sources, pages, places = arrays[3 * number : 3 * number + 3]
            pool.write(layer, pages, places, keys.index_select(1, sources), values.index_select(1, sources))


def visible_places(depths: Tensor, floors: Tensor, ends: Tensor, on_path: range, reach: Reach | None) -> Tensor:
    """Which places each node of a block sees: first those `on_path` above the block, then the block's own.

    The arguments are a `NodeBlock`'s arrays, on the device where the mask is wanted.
    """
    rows = torch.arange(len(depths), device=depths.device)
    above = torch.arange(on_path.start, on_path.stop, device=depths.device)
    visible = torch.cat([above < floors[:, None], (rows <= rows[:, None]) & (rows[:, None] < ends)], dim=1)
    if reach:
        visible &= torch.cat([above, depths]) >= reach.earliest(depths)[:, None]
    return visible


class _BlockStep:
    """What every layer does for one block. Its masks are made once for all layers."""

    def __init__(self, block: NodeBlock, rows: slice, before: NodeBlock | None, kept: _KeptPaths) -> None:
        self.block, self.rows, self.base, self.end = block, rows, block.base, block.base + len(block.depths)
        path = before.path_to(len(before.depths) - 1)[: block.base] if before else np.arange(0)
        self.settled = int((path == np.arange(len(path))).sum())
        self.kept = kept
        self.arrays = [block.depths, block.floors, block.ends, path[self.settled :], *kept.arrays]
        self._biases: dict[tuple[Reach | None, torch.device, torch.dtype], tuple[int, Tensor]] = {}

    def run(self, layer: Layer, arrays: tuple[Tensor, ...], keys: Tensor, values: Tensor) -> Tensor:
        """`arrays` are `self.arrays` on the layer's device. `keys` and `values` are its stores."""
        depths, floors, ends, moved, *of_kept = arrays
        for store, new in ((keys, layer.keys), (values, layer.values)):
            if len(moved):  # the part of the path that lies in the previous block closes up
                store[:, self.settled : self.base] = store.index_select(1, moved)
            store[:, self.base : self.end] = new[:, self.rows]
        self.kept.run(layer.index, of_kept, keys, values)
        queries = layer.queries[:, :, self.rows]
        kind = layer.reach, keys.device, queries.dtype
        if kind not in self._biases:
            first = max(layer.reach.earliest(int(self.block.floors[-1])), 0) if layer.reach else 0
            visible = visible_places(depths, floors, ends, range(first, self.base), layer.reach)
            self._biases[kind] = first, as_bias(visible, queries.dtype)
        first, bias = self._biases[kind]
        result = _attention(layer, queries, keys[:, first : self.end], values[:, first : self.end], bias)
        return result.permute(2, 0, 1, 3)


class _TritonStep:
    """What every layer does for a whole pass, with Triton's kernel. The stores hold only the path to its last node."""

    def __init__(self, block: NodeBlock, kept: _KeptPaths) -> None:
        from holieval.engine.triton_attention import TrieAttention

        self.base, self.kept, self.attention = block.base, kept, TrieAttention()
        above = np.arange(block.base)
        ends_above = np.searchsorted(-block.floors, -above)  # the first row that does not descend from each
        depths, ends = np.concatenate([above, block.depths]), np.concatenate([ends_above, block.ends])
        self.arrays = [depths, ends, block.path_to(len(block.depths) - 1), *kept.arrays]

    def run(self, layer: Layer, arrays: tuple[Tensor, ...], key_store: Tensor, value_store: Tensor) -> Tensor:
        depths, ends, last_path, *of_kept = arrays
        keys = torch.cat([key_store[:, : self.base], layer.keys], dim=1)
        values = torch.cat([value_store[:, : self.base], layer.values], dim=1)
        for store, whole in ((key_store, keys), (value_store, values)):
            store[:, : len(last_path)] = whole.index_select(1, last_path)
        self.kept.run(layer.index, of_kept, keys, values)
        return self.attention(layer, keys, values, depths, ends)


def _attention(layer: Layer, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    heads, group, tokens, _ = queries.shape
    if not layer.cap and layer.sinks is None:
        keys, values = (store[:, None].expand(-1, group, -1, -1) for store in (keys, values))
        return functional.scaled_dot_product_attention(queries, keys, values, bias, scale=layer.scale)
    logits = layer.logits(products(queries.flatten(1, 2), keys.mT).view(heads, group, tokens, -1), bias)
    if layer.sinks is not None:
        logits = torch.cat([logits, layer.sinks.view(heads, group, 1, 1).expand(-1, -1, tokens, -1)], dim=-1)
    weights = logits.softmax(-1)[..., : keys.shape[1]].to(values.dtype)
    return (weights.flatten(1, 2) @ values).view(heads, group, tokens, -1)


class Walk:
    """A walk through a trie, one pass at a time."""

    def __init__(self, network: Network, trie: Trie, limits: Limits) -> None:
        self.network, self.trie, self.limits = network, trie, limits
        self.position = 0
        """The first node that is not computed yet."""
        self.stores: list[tuple[Tensor, Tensor]] = []
        self._block: NodeBlock | None = None

    def advance(self, end: int, nodes: Ints, kept: Sequence[KeptPath] = ()) -> Tensor:
        """Compute up to node `end` in one pass, and return the hidden states of `nodes`."""
        start, self.position = self.position, end
        steps = self._steps(start, end, kept)
        of_steps = [array for step in steps for array in step.arrays]
        plan = Indices.of(*of_steps, self.trie.tokens[start:end], self.trie.depths[start:end], nodes - start)
        *_, tokens, depths, rows = plan.on(self.network.device)
        self.network.tokens_computed += end - start
        attend = partial(self._attend, steps, plan)
        return self.network.hidden(tokens, depths, attend, None if len(nodes) == end - start else rows)

    def _steps(self, start: int, end: int, kept: Sequence[KeptPath]) -> Sequence[_BlockStep | _TritonStep]:
        if self.limits.triton:
            block = self.trie.block(start, end)
            return [_TritonStep(block, _KeptPaths(block, start, kept))]
        steps = []
        for first in range(start, end, self.limits.block_tokens):
            last = min(first + self.limits.block_tokens, end)
            block, rows = self.trie.block(first, last), slice(first - start, last - start)
            steps.append(_BlockStep(block, rows, self._block, _KeptPaths(block, first, kept)))
            self._block = block
        return steps

    def _attend(self, steps: Sequence[_BlockStep | _TritonStep], plan: Indices, layer: Layer) -> Tensor:
        if layer.index == len(self.stores):
            capacity = self.trie.height + (0 if self.limits.triton else self.limits.block_tokens)
            keys, values = (new.new_empty(len(new), capacity, new.shape[-1]) for new in (layer.keys, layer.values))
            self.stores.append((keys, values))
        arrays, results = plan.on(layer.queries.device), []
        for step in steps:
            own, arrays = arrays[: len(step.arrays)], arrays[len(step.arrays) :]
            results.append(step.run(layer, own, *self.stores[layer.index]))
        return torch.cat(results) if len(results) > 1 else results[0].contiguous()
