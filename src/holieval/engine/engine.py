"""Chooses a path for each request, and keeps going when memory runs out."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import torch

from holieval.engine.checks import SHORT, Checks
from holieval.engine.kernels import pack_in_place
from holieval.engine.lengths import Thresholds
from holieval.engine.limits import choose_limits, is_out_of_memory, release_memory
from holieval.engine.network import Network, check_supported
from holieval.engine.patches import devices_of
from holieval.engine.paths import PaddedPath, TriePath, fault_of
from holieval.engine.plain import Plain
from holieval.engine.rows import check_rows
from holieval.engine.snapshots import SnapshotPath, is_recurrent
from holieval.engine.work import (
    TRITON_ROWS,
    Batch,
    GenerationJob,
    Limits,
    Pair,
    TokenResult,
    UnsupportedError,
    read_length,
    renumbered,
)
from holieval.errors import ModelError

log = logging.getLogger("holieval")
Item = TypeVar("Item", Pair, GenerationJob)
Path = Callable[[Sequence[Item], Limits], Iterable[Batch]]

_FEWEST_TOKENS = 16
_MOST_ROWS_CHECKED = 16384


class Passed(NamedTuple):
    """What the trie's first checks found on a model that passed them. It holds no tensor and no part of the model."""

    rows: int
    token_bytes: int
    largest_difference: float
    largest_logit: float


class Engine:
    """Computes requests on one model. `score` and `generate` yield a batch after every pass, in no set order.

    The model is left as it was, unless there is a way to `reload` it: then its weights may be packed in place.
    `pack` may be turned off for work too small to repay packing. `passed` is that of an earlier engine on the very same
    model, whose first checks are then not repeated.
    """

    def __init__(
        self,
        model: Any,
        plain: bool = False,
        batch_size: int | None = None,
        limits: Limits | None = None,
        reload: Callable[[], Any] | None = None,
        pack: bool = True,
        passed: Passed | None = None,
    ) -> None:
        self.checks = Checks(Plain(model))
        self.config = self.plain.inner.config.get_text_config()
        devices = [self.plain.device, *devices_of(model)]
        self.limits = limits or choose_limits(devices, getattr(self.config, "hidden_size", 1024), batch_size)
        self.thresholds = Thresholds.of(self.config)
        self.padded = PaddedPath(self.checks)
        self.fast: TriePath | SnapshotPath | None = None
        self.why_not_fast: str | None = None
        self.why_not_triton: str | None = None
        self._checked: set[tuple[str, int]] = set()
        self._rows_checked = 0
        self._is_packed = False
        if self.plain.encoder_decoder:
            plain, self.why_not_fast = True, "it is an encoder-decoder model"
        start = partial(self._start_fast_path, model, pack, in_place=pack and reload is not None)
        if passed and passed.rows >= self.limits.pass_tokens:
            start = partial(self._start_checked_trie, model, pack, passed)
        chosen_limits = self.limits
        fault = None if plain else _fault_or_no_memory(start)
        if fault:
            self.fast = None
            if reload and self._is_packed:
                self.checks.plain = Plain(reload())
                if is_recurrent(self.plain.inner):  # Mamba reads some weights itself, and packing spoils those
                    fault = _fault_or_no_memory(partial(self._start_fast_path, self.plain.model, False, False))
        if not self.network and (refusal := fault_of(self.checks.causality)):
            raise ModelError(f"{self._name} cannot be evaluated as a model that writes text: {refusal}.")
        if fault:
            self._fall_back(fault)
        self.passed: Passed | None = None
        # A check that passed only with other limits does not vouch for those that the next engine will choose.
        if self.network and self.limits is chosen_limits:
            found = self.checks.largest_difference, self.checks.largest_logit
            self.passed = Passed(self._rows_checked, self.network.token_bytes, *found)

    @property
    def plain(self) -> Plain:
        return self.checks.plain

    @property
    def network(self) -> Network | None:
        return self.fast.network if isinstance(self.fast, TriePath) else None

    @property
    def path(self) -> str:
        """`trie`, `snapshots` or `plain`."""
        return (self.fast or self.padded).name

    @property
    def tokens_computed(self) -> int:
        return self.plain.tokens_computed + (self.fast.tokens_computed if self.fast else 0)

    @property
    def _name(self) -> str:
        return type(self.plain.inner).__name__

    def describe(self) -> dict[str, Any]:
        device = self.plain.device
        return {
            "path": self.path,
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
            "dtype": str(self.plain.inner.dtype).removeprefix("torch."),
            "tokens_computed": self.tokens_computed,
            "threads": torch.get_num_threads(),
            "self_check_difference": self.checks.largest_difference if self.fast else None,
            "steps_replayed": self.network.capture.replays if self.network else None,
        }

    def score(self, pairs: Sequence[Pair]) -> Iterator[Batch]:
        self._check("scoring", pairs)
        return self._route(pairs, (self.fast or self.padded).score, self.padded.score)

    def generate(self, jobs: Sequence[GenerationJob]) -> Iterator[Batch]:
        only_prefills = self.network is not None and all(job.max_tokens == 1 for job in jobs)
        self._check("scoring" if only_prefills else "generation", jobs)
        return self._route(jobs, (self.fast or self.padded).generate, self.padded.generate)

    def _start_checked_trie(self, model: Any, pack: bool, passed: Passed) -> None:
        network = Network(model, pack)
        self._rows_checked, network.token_bytes = passed.rows, passed.token_bytes
        self.checks.largest_difference, self.checks.largest_logit = passed.largest_difference, passed.largest_logit
        self.fast = TriePath(network, self.thresholds.long_rope)
        self._checked.add(("scoring", SHORT))

    def _start_fast_path(self, model: Any, pack: bool, in_place: bool) -> None:
        has_state = is_recurrent(self.plain.inner)
        if not has_state:
            check_supported(model)
        self.checks.take_reference()
        if in_place:
            self._is_packed = True  # also if it stops halfway
            self._is_packed = pack_in_place(model, self.plain.inner.get_output_embeddings())
        if has_state:
            self.fast = SnapshotPath(self.plain, self.padded, pack)
        else:
            network = Network(model, pack)
            self._check_rows(network, self.limits.pass_tokens)
            self.fast = TriePath(network, self.thresholds.long_rope)
        if fault := self._fault_in(self.checks.scoring, self.fast.score, SHORT):
            raise UnsupportedError(fault)
        self._checked.add(("scoring", SHORT))

    def _check_rows(self, network: Network, count: int) -> None:
        """Check as many rows as memory allows. No real pass can have more than that."""
        self._rows_checked = count
        while True:
            try:
                return check_rows(network, count + 1)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error) or count <= _FEWEST_TOKENS:
                    raise
            count //= 2

    def _check(self, kind: str, items: Sequence[Pair] | Sequence[GenerationJob]) -> None:
        """Check what these requests are the first to need: generation, or a length past one of the thresholds."""
        longest = min(max(map(read_length, items), default=0), self.thresholds.batching)
        # In a plain pass a long request has rows that no pass of ours has, and the model may treat those differently.
        if self.network and self._rows_checked < min(longest, _MOST_ROWS_CHECKED):
            rows = min(1 << (longest - 1).bit_length(), _MOST_ROWS_CHECKED)
            self._fall_back(_fault_or_no_memory(partial(self._check_rows, self.network, rows)))
        crossed = [self.thresholds.window, *([self.thresholds.long_rope] if self.network else [])]
        if self.network and self.limits.triton:
            crossed.append(2 * TRITON_ROWS)
        threshold = max((length for length in crossed if length < longest), default=None)
        if not self.fast or not items or (key := (kind, threshold or SHORT)) in self._checked:
            return
        self._checked.add(key)
        length = SHORT if threshold is None else max(min(threshold + 8, longest - 6), SHORT)
        if self.network and longest > self.thresholds.long_rope:
            length = max(length, self.thresholds.long_rope + 2)
        else:
            length = min(length, self.thresholds.long_rope - 6)  # the check's own sequences stay short
        if kind == "scoring":
            self._fall_back(self._fault_in(self.checks.scoring, self.fast.score, length))
        else:
            self._check_generation(self.fast, length)

    def _check_generation(self, fast: TriePath | SnapshotPath, length: int) -> None:
        check = partial(self._fault_in, self.checks.generation, fast.generate, length)
        if not (fault := check()):
            return
        if isinstance(fast, SnapshotPath):
            fast.shares_in_generation = False
            log.warning(
                "%s generates text with its own, slower code, because holieval's fast engine does not suit it: %s.",
                self._name,
                fault,
            )
            return
        if fast.network.capture.recorder:
            fast.network.capture.give_up(fault)
            fault = check()
        self._fall_back(fault)

    def _fault_in(self, check: Callable[[Any, Limits, int], None], path: Path[Any], length: int) -> str | None:
        """Why a check of the fast path fails. If it passes without Triton's kernels, only those are given up."""
        fault = _fault_or_no_memory(partial(check, path, self.limits, length))
        if not fault or not self.limits.triton or not self.network:
            return fault
        without = replace(self.limits, triton=False)
        if fault_without := _fault_or_no_memory(partial(check, path, without, length)):
            return fault_without
        self.limits, self.why_not_triton = without, fault
        self._checked.clear()  # those checks were of the kernels
        log.info("Attention goes on without Triton's kernels: %s.", fault)
        return None

    def _fall_back(self, fault: str | None) -> None:
        if fault:
            self.fast, self.why_not_fast = None, fault
            log.warning(
                "%s runs with its own, slower code, because holieval's fast engine does not suit it: %s.",
                self._name,
                fault,
            )

    def _route(self, items: Sequence[Item], usual: Path[Item], padded: Path[Item]) -> Iterator[Batch]:
        """Keep apart the requests whose results would depend on their neighbours in a pass."""
        groups: dict[str, dict[int, Item]] = {"usual": {}, "long": {}, "alone": {}}
        for index, item in enumerate(items):
            groups[self._group_of(item)][index] = item
        yield from self._persist(groups["usual"], usual)
        yield from self._persist(groups["long"], padded)
        # Dynamic scaling keeps the frequencies of the longest sequence so far.
        for index, item in sorted(groups["alone"].items(), key=lambda each: read_length(each[1])):
            yield from self._persist({index: item}, padded)

    def _group_of(self, item: Pair | GenerationJob) -> str:
        length, thresholds = read_length(item), self.thresholds
        if length > thresholds.batching:
            return "alone"
        if self.network:
            return "usual"
        if isinstance(item, GenerationJob):
            grows_long = len(item.prompt) <= thresholds.long_rope < length
            if grows_long or length > thresholds.left_padding:
                return "alone"
        return "long" if length > thresholds.long_rope else "usual"

    def _persist(self, items: dict[int, Item], path: Path[Item]) -> Iterator[Batch]:
        """When memory runs out, start again on what is unfinished with half the limits."""
        pending, usual_limits = dict(items), self.limits
        while pending:
            try:
                for batch in renumbered(path(list(pending.values()), self.limits), list(pending)):
                    for index, _ in batch:
                        del pending[index]
                    yield batch
                return
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            release_memory()  # only here has the traceback let go of the failed pass's tensors
            if self.limits.pass_tokens > _FEWEST_TOKENS or self.limits.sequences > 1:
                if self.limits is usual_limits:
                    log.warning("Memory ran out, so the run goes on with smaller batches. No result is lost.")
                self.limits = self.limits.halved()
            elif pending:
                longest = max(pending, key=lambda index: read_length(pending[index]))
                self.limits = usual_limits  # it was this request that did not fit
                yield [(longest, TokenResult(error=f"out of memory on {read_length(pending.pop(longest))} tokens"))]


def _fault_or_no_memory(check: Callable[[], None]) -> str | None:
    """Why a fast path's check fails. A path that cannot be checked for want of memory is not used either."""
    try:
        return fault_of(check)
    except (RuntimeError, MemoryError):
        return "there is too little memory to check the fast one"
