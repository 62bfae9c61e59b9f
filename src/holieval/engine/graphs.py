"""Replays decoding steps as CUDA graphs. Launching a step's kernels one by one takes longer than running them."""

import logging
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from holieval.engine.patches import devices_of
from holieval.engine.transfers import Indices, send
from holieval.errors import describe

log = logging.getLogger("holieval")

Step = Callable[[], Tensor]
Recorder = Callable[[Step], Step]
"""Records the device's work in a step. The result does that work again, on whatever the same tensors then hold."""

_MOST_GRAPHS = 8  # each keeps the temporaries of its step
_TOLERANCE = 0.02  # a replay runs the same kernels on the same numbers


def record_on_cuda(step: Step, device: torch.device) -> Step:
    with torch.cuda.device(device):
        # Graphs must not share a stream: in some versions of torch, one that is freed takes with it the stream's
        # workspace for cuBLAS, which the others still use.
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream):  # `torch.cuda.graph` does not leave its stream if the recording fails
                _rehearse(step)
                with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                    result = step()
        finally:
            torch.cuda.current_stream().wait_stream(stream)

    def replay() -> Tensor:
        with torch.cuda.device(device):
            graph.replay()
        return result

    return replay


def _rehearse(step: Step) -> None:
    """Run a step as torch asks before a recording, and raise an error if it waits for the device.

    Some models wait in order to route tokens to experts. That would fail a recording, which can leave CUDA unusable.
    """
    usual_mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        torch.cuda.set_sync_debug_mode("error")
        try:
            step()
        finally:
            torch.cuda.set_sync_debug_mode(usual_mode)


def _differs(found: Tensor, wanted: Tensor) -> bool:
    found, wanted = (each.float().nan_to_num(0, 0, 0) for each in (found, wanted))
    return bool((found - wanted).norm() > _TOLERANCE * wanted.norm())


@dataclass
class Capture:
    """Whether and how a model's decoding steps are recorded. A model that fails once is not tried again."""

    recorder: Recorder | None
    replays: int = 0
    failure: str | None = None

    @classmethod
    def for_model(cls, model: torch.nn.Module) -> "Capture":
        device, *others = devices_of(model)
        if device.type != "cuda" or others:  # an offloaded weight is on the meta device
            return cls(None)
        return cls(lambda step: record_on_cuda(step, device))

    def give_up(self, reason: str) -> None:
        self.recorder, self.failure = None, reason
        log.info("Decoding goes on without CUDA graphs: %s.", reason)


class Replayer:
    """Runs the steps of one generation. A shape that has come up more than `patience` times is recorded."""

    def __init__(
        self, compute: Callable[[Indices], Tensor], capture: Capture, device: torch.device, patience: int
    ) -> None:
        self.compute, self.capture, self.device, self.patience = compute, capture, device, patience
        self._layout: object = None
        self._seen: Counter[tuple[int, ...]] = Counter()
        self._graphs: dict[tuple[int, ...], tuple[Tensor, Step]] = {}

    def run(self, plan: Indices, layout: object) -> Tensor:
        """The step's result, valid until the next call. `layout` changes when the pools are replaced."""
        if layout != self._layout:
            self._layout = layout
            self._seen.clear()
            self._graphs.clear()
        shape = tuple(plan.sizes)
        if shape in self._graphs:
            arrays, replay = self._graphs[shape]
            arrays.copy_(send(plan.joined, self.device))
            self.capture.replays += 1
            return replay()
        result = self.compute(plan)
        self._seen[shape] += 1
        if self.capture.recorder and self._seen[shape] > self.patience:
            try:
                self._record(self.capture.recorder, plan, result)
            except Exception as error:  # a model may do anything in its forward pass, and the step is already done
                self._graphs.clear()
                self.capture.give_up(describe(error))
        return result

    def _record(self, recorder: Recorder, plan: Indices, expected: Tensor) -> None:
        """Record the step that has just run. Repeating it is harmless: it writes the same keys to the same places."""
        if len(self._graphs) == _MOST_GRAPHS:
            del self._graphs[next(iter(self._graphs))]
        arrays = send(plan.joined, self.device).clone()
        replay = recorder(lambda: self.compute(Indices(arrays, plan.sizes)))
        if _differs(replay(), expected):
            raise RuntimeError("a replayed step differs from the step itself")
        self._graphs[tuple(plan.sizes)] = arrays, replay
