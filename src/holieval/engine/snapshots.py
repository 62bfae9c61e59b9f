"""Shares prefixes in models with a recurrent state, such as Mamba and the hybrids.

A recurrent layer reads tokens in order, so a trie cannot be laid out in one pass. Instead the model reads a shared
prefix once, into its own cache, and every batch of endings goes on from a copy of that snapshot.
"""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import Cache

from holieval.engine import kernels
from holieval.engine.cohort import Cohort, Ready
from holieval.engine.patches import Patch, patched
from holieval.engine.paths import PaddedPath
from holieval.engine.plain import Plain, batches_by_length, by_input
from holieval.engine.sampling import Stream, extend, finished_of
from holieval.engine.states import GROWING, StateSnapshot, stacked, tensors_in
from holieval.engine.transfers import Indices
from holieval.engine.trie import Trie, as_key
from holieval.engine.work import (
    Batch,
    GenerationJob,
    Ids,
    Limits,
    Pair,
    UnsupportedError,
    pass_end,
    read_length,
    renumbered,
)

_RECURRENT_LAYERS = {"linear_attention", "conv", "mamba", "hybrid", "hybrid_sliding"}
_STACKABLE_LAYERS = _RECURRENT_LAYERS | {"full_attention", "sliding_attention", "attention", "moe", "mlp"}
_CACHE_ARGUMENTS = ("cache", "past_key_values", "cache_params")
_SHORTEST_STEP = 16  # a snapshot divides the batches, which a few shared words do not repay
_MOST_NESTED = 8  # snapshots held at once


def is_recurrent(inner: Any) -> bool:
    """Whether some of a model's layers carry a state from token to token."""
    layers = set(getattr(inner.config.get_text_config(), "layer_types", None) or ())
    return bool(layers & _RECURRENT_LAYERS) or any(
        isinstance(module, torch.nn.Conv1d) for module in inner.get_decoder().modules()
    )


class _Branches:
    """Sorted sequences, and where a run of them shares enough to repay a snapshot. Last tokens are never shared."""

    def __init__(self, sequences: Sequence[Ids], least_saving: int, starts_afresh: bool) -> None:
        trie = Trie([as_key(sequence) for sequence in sequences], [0] * len(sequences), own_leaves=True)
        self.sequences, self.order, self.least_saving = sequences, trie.order, least_saving
        self.starts_afresh = starts_afresh
        """Whether a snapshot is computed from the first token, not from the snapshot above it."""
        self.shared = np.minimum(trie.shared, [0, *(len(sequences[index]) - 1 for index in trie.order[:-1])])

    def divide(self, run: range, depth: int) -> tuple[list[int], list[tuple[range, int]]]:
        """Of a run that shares `depth` tokens: the sequences that go on from there, and the runs that share more."""
        singles, deeper, pending = [], [], [run]
        while pending:
            part = pending.pop()
            if len(part) == 1:
                singles.append(self.order[part.start])
                continue
            shared = self.shared[part.start + 1 : part.stop]
            common = int(shared.min())
            step = common - depth
            saving = step * len(part) - (common if self.starts_afresh else step)
            if step >= min(_SHORTEST_STEP, self.least_saving) and saving >= self.least_saving:
                deeper.append((part, common))
            else:
                edges = [part.start, *(part.start + 1 + np.flatnonzero(shared == common)).tolist(), part.stop]
                pending += map(range, edges, edges[1:])
        return singles, deeper


class SnapshotPath:
    """Scores and generates from snapshots of the model's cache."""

    name = "snapshots"
    tokens_computed = 0  # the plain pass counts them

    def __init__(self, plain: Plain, padded: PaddedPath, pack: bool = True) -> None:
        self.plain, self.padded = plain, padded
        self._head, self._pack = plain.inner.get_output_embeddings(), pack and kernels.has_room_to_pack(plain.model)
        self._faster_layers = kernels.faster_layers(plain.inner, self._head, self._pack)
        self.parameters = inspect.signature(plain.inner.forward).parameters
        names = [name for name in _CACHE_ARGUMENTS if name in self.parameters]
        if not names:
            raise UnsupportedError("its state cannot be saved")
        self.cache_argument = names[0]
        layers = set(getattr(plain.inner.config.get_text_config(), "layer_types", None) or ())
        self.goes_token_by_token = False  # the sample and the test below need the usual way
        token = padded.checks.random_ids(1, 0)[0]
        self._sample = self._advance(StateSnapshot(), [[token] * 4], pass_tokens=4)
        """A snapshot that shows what the model's cache holds, and how much memory a row of it takes."""
        self.goes_token_by_token = self._forgets_state(token)
        self.shares_in_generation = layers <= _STACKABLE_LAYERS and not self.goes_token_by_token
        """Whether the caches of different prompts can be put into one batch."""

    @torch.inference_mode()
    def _forgets_state(self, token: int) -> bool:
        """Whether the model ignores a saved state when it is given several tokens, as Mamba's scan does.

        Comparing log-probabilities could miss that in half precision. A state of NaN shows whether it is read.
        """
        snapshot = self._sample

        def is_read(state: str, tokens: int) -> bool:
            spoilt = StateSnapshot(stacked([snapshot.cache]), snapshot.length)
            for name, tensor in tensors_in(spoilt.cache):
                if name == state:
                    tensor.fill_(torch.nan)
            return bool(self.plain.logits([([token] * tokens, ())], partial(self._resume, spoilt)).isnan().any())

        states = {name for name, tensor in tensors_in(snapshot.cache) if tensor.is_floating_point() and tensor.ndim > 1}
        return any(not is_read(state, 2) and is_read(state, 1) for state in states.difference(GROWING))

    def score(self, pairs: Sequence[Pair], limits: Limits) -> Iterator[Batch]:
        users = by_input(pairs)
        inputs = list(users)
        for snapshot, members in self._walk([context for context, _ in inputs], limits):
            indices = [index for member in members for index in users[inputs[member]]]
            endings = [(pairs[index][0][snapshot.length :], pairs[index][1]) for index in indices]
            own_limits = replace(limits, sequences=min(len(members), _most_rows(snapshot.size(), limits)))
            is_worth_it = snapshot.cache is not None
            if self.goes_token_by_token:
                # Each token of an ending is then a pass, which costs about an eighth of the least saving.
                cost = max(map(read_length, endings)) * limits.least_saving / 8
                is_worth_it = own_limits.sequences * snapshot.length >= cost
                own_limits = replace(own_limits, pass_tokens=4 * limits.pass_tokens)
            if is_worth_it:
                batches = self.plain.score(endings, own_limits, partial(self._resume, snapshot))
            else:
                batches = self.padded.score([pairs[index] for index in indices], limits)
            yield from renumbered(batches, indices)

    def generate(self, jobs: Sequence[GenerationJob], limits: Limits) -> Iterator[Batch]:
        return self.plain.in_rounds(self._round if self.shares_in_generation else self.padded.run_round, jobs, limits)

    def _round(self, streams: list[Stream], steps: int, limits: Limits) -> Iterator[Batch]:
        """One round. Padding would enter a state, so prompts are read by length, and then they decode together."""
        ready: list[Ready] = []
        for snapshot, members in self._walk([stream.tokens for stream in streams], limits):
            group = [streams[member] for member in members]
            if steps == 1 and snapshot.cache is None:
                yield from self.padded.run_round(group, steps, limits)
            elif steps == 1:
                yield from self._one_token(snapshot, group, limits)
            else:
                longer = [stream for stream in group if stream.length > 1]
                if bare := [stream for stream in group if stream.length == 1]:  # no state comes before one token
                    yield from self.padded.run_round(bare, steps, limits)
                yield from self._read_prompts(snapshot, longer, ready, steps, limits)
        if ready:
            yield self._decode(ready, steps)

    def _read_prompts(
        self, snapshot: StateSnapshot, streams: list[Stream], ready: list[Ready], steps: int, limits: Limits
    ) -> Iterator[Batch]:
        """Read the streams' prompts from the snapshot on, into `ready`. Whenever that is a full batch, decode it.

        Where a pass costs as much as several steps, prompts of nearly one length are read together, as far as the
        shortest goes. The others' last tokens are then read in the first steps.
        """
        waiting = sorted(streams, key=lambda stream: -stream.length)
        while waiting:
            length = waiting[0].length
            longest = max([length, *(own.length for own, _ in ready)])
            room = _most_rows(self._sample.size(longest + steps - self._sample.length), limits)
            room -= sum(own.rows for own, _ in ready)
            if room <= 0:
                yield self._decode(ready, steps)
                continue
            most = min(room, max(2 * limits.pass_tokens // (length - snapshot.length), 1))
            alike = [stream for stream in waiting[:most] if length - stream.length < limits.steps_between_prefills]
            del waiting[: len(alike)]
            prefixes = [stream.tokens[: alike[-1].length - 1] for stream in alike]
            ready.append((self._advance(snapshot, prefixes, limits.pass_tokens), alike))

    def _one_token(self, snapshot: StateSnapshot, streams: list[Stream], limits: Limits) -> Iterator[Batch]:
        """Give each stream one token. No state is needed afterwards, so the endings are padded and read together."""
        endings = [(stream.tokens[snapshot.length :], ()) for stream in streams]
        lengths = [len(ending) for ending, _ in endings]
        for members in batches_by_length(lengths, 2 * limits.pass_tokens, _most_rows(snapshot.size(), limits)):
            batch = [streams[member] for member in members]
            with torch.inference_mode():
                extend(batch, self.plain.logits([endings[each] for each in members], partial(self._resume, snapshot)))
            yield finished_of(batch)

    @torch.inference_mode()
    def _decode(self, ready: list[Ready], steps: int) -> Batch:
        """Decode these streams as one batch, and empty the list."""
        streams, cohort = [stream for _, alike in ready for stream in alike], Cohort(ready, steps)
        ready.clear()
        with patched([*self.plain.evaluating, *self._faster_head]):
            while cohort.members:
                self.plain.tokens_computed += len(cohort.members)
                cohort.advance(self._step, self.plain.device)
        return finished_of(streams)

    @cached_property
    def _faster_head(self) -> list[Patch]:
        """For decoding alone. Elsewhere the head gets only the few rows that are scored."""
        return kernels.faster_layers(self._head, None, self._pack)

    def _step(self, ids: Tensor, cache: Any, positions: Tensor, mask: Tensor | None) -> Tensor:
        return self._call_at(ids, cache, positions, mask).logits[:, -1]

    def _walk(self, sequences: Sequence[Ids], limits: Limits) -> Iterator[tuple[StateSnapshot, list[int]]]:
        """Each snapshot, with the sequences that go on from it. The first is the empty one."""
        branches = _Branches(sequences, limits.least_saving, self.goes_token_by_token)

        def visit(snapshot: StateSnapshot, run: range, level: int) -> Iterator[tuple[StateSnapshot, list[int]]]:
            if level == _MOST_NESTED:
                yield snapshot, branches.order[run.start : run.stop]
                return
            singles, deeper = branches.divide(run, snapshot.length)
            if singles:
                yield snapshot, singles
            for part, length in deeper:
                prefix = sequences[branches.order[part.start]][:length]
                yield from visit(self._advance(snapshot, [prefix], limits.pass_tokens), part, level + 1)

        return visit(StateSnapshot(), range(len(sequences)), 0)

    @torch.inference_mode()
    def _advance(self, snapshot: StateSnapshot, prefixes: Sequence[Ids], pass_tokens: int) -> StateSnapshot:
        """The snapshot after `prefixes`, which are of one length, given one after the beginning that they share."""
        length = len(prefixes[0])
        if self.goes_token_by_token:
            snapshot, pass_tokens = StateSnapshot(), length
        if snapshot.length == length:
            return StateSnapshot(stacked([snapshot.cache] * len(prefixes)), length, len(prefixes))
        forward = self._head.forward
        patches = [*self.plain.evaluating, (self._head, "forward", lambda hidden: forward(hidden[:, -1:]))]
        while (start := snapshot.length) < length:
            end = pass_end(start, length, 2 * pass_tokens)
            [ids] = Indices.of([prefix[start:end] for prefix in prefixes]).on(self.plain.device)
            with patched(patches):
                output = self._resume(snapshot, ids.view(len(prefixes), -1))
            cache = next((value for value in output.values() if isinstance(value, Cache)), None)
            if cache is None:
                raise UnsupportedError("its state cannot be saved")
            self.plain.tokens_computed += len(ids)
            snapshot = StateSnapshot(cache, end, len(prefixes))
        return snapshot

    def _resume(self, snapshot: StateSnapshot, ids: Tensor) -> Any:
        """The model's output for a batch of ids that follow the snapshot."""
        if snapshot.cache is None:
            return self._call(ids, None, 0)
        cache, width = stacked([snapshot.cache] * (len(ids) // snapshot.rows)), ids.shape[1]
        if not self.goes_token_by_token:
            return self._call(ids, cache, snapshot.length)
        forward, columns = self._head.forward, []

        def head_after_last_token(hidden: Tensor) -> Tensor:
            columns.append(hidden)
            return forward(torch.cat(columns, dim=1)) if len(columns) == width else hidden[..., :0]

        with patched([(self._head, "forward", head_after_last_token)]):
            for column in range(width):
                output = self._call(ids[:, column : column + 1], cache, snapshot.length + column)
        return output

    def _call(self, ids: Tensor, cache: Any, position: int) -> Any:
        """The model's output for rows of ids that all begin at `position`."""
        positions = torch.arange(position, position + ids.shape[1], device=ids.device)
        return self._call_at(ids, cache, positions.expand(len(ids), -1), None)

    @kernels.without_cudnn_attention()
    def _call_at(self, ids: Tensor, cache: Any, positions: Tensor, mask: Tensor | None) -> Any:
        arguments = {} if cache is None else {self.cache_argument: cache}
        if "position_ids" in self.parameters:
            arguments["position_ids"] = positions
        if mask is not None:
            arguments["attention_mask"] = mask
        with patched(self._faster_layers):
            return self.plain.model(input_ids=ids, use_cache=True, **arguments)


def _most_rows(row_bytes: int, limits: Limits) -> int:
    """How many rows of a cache fit in a batch. The cache exists twice while it is copied or grows."""
    return max(min(limits.sequences, limits.cache_bytes // max(2 * row_bytes, 1)), 1)
