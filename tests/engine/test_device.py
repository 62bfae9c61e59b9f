"""What a GPU would have to do, counted on the meta device: copies, waits and distinct shapes. And recorded steps."""

import random
import warnings
from dataclasses import replace
from unittest.mock import MagicMock

import pytest
import torch
from tiny_models import build_model, token_logprobs
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from holieval.engine import graphs, kernels
from holieval.engine.engine import Engine
from holieval.engine.generation import Generation
from holieval.engine.network import Network
from holieval.engine.paths import TriePath
from holieval.engine.sampling import Stream
from holieval.engine.work import GenerationJob, Limits, collect

LIMITS = Limits(256, 64, 2**20, 64, 2**30, page_tokens=4, least_saving=16, fixed_shapes=True)
aten = torch.ops.aten


def ids(count, seed):
    return random.Random(seed).choices(range(2, 400), k=count)


class Traffic(TorchDispatchMode):
    """Notes each copy to the device (`sent`), each time the host needs a value from it (`wait`), and each pass."""

    def __init__(self):
        super().__init__()
        self.events, self.bytes_sent, self.shapes = [], 0, set()
        self.passes = []
        """For each pass, `d` if it decodes and `p` if it reads prompts."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        on_device = any(each.is_meta for each in tensors)
        target = kwargs.get("device")
        if operation is aten.to.dtype_layout or operation is aten._to_copy.default or operation is aten.to.device:
            target = args[1] if operation is aten.to.device else target
            if on_device and target == torch.device("cpu"):
                self.events.append("wait")
                return torch.ones(args[0].shape, dtype=args[0].dtype)
        elif on_device and any(not each.is_meta and each.ndim for each in tensors):
            raise AssertionError(f"{operation} takes a tensor from the host, which would make it wait")
        if not on_device and tensors and target == torch.device("meta"):
            self.events.append("sent")
            self.bytes_sent += args[0].nbytes
        if operation is aten.embedding.default:
            self.events.append("pass")
            self.passes.append("p")
        if operation is aten.scatter_reduce_.two:  # once in each layer of a decoding step: its rows and pages
            self.passes[-1] = "d"
            self.shapes.add(tuple(tuple(each.shape) for each in tensors))
        return operation(*args, **kwargs)  # any other way of reading a value fails on this device


def on_meta(family="llama"):
    network = Network(build_model(family, num_hidden_layers=1, layer_types=None).to("meta"))
    network.token_bytes = 128
    return TriePath(network)


@pytest.fixture(params=[False, pytest.param(True, marks=pytest.mark.reference)], ids=["torch", "triton"])
def limits(request, monkeypatch):
    """Each way of attending. Triton's kernels are planned but not launched."""
    if request.param:
        monkeypatch.setattr("holieval.engine.triton_attention.kernels", MagicMock())
    return replace(LIMITS, triton=request.param)


@pytest.mark.parametrize("family", ["llama", "mistral_window"])
def test_scoring_sends_no_mask_and_queues_the_next_pass_before_it_waits(family, limits):
    path = on_meta(family)
    pairs = [(ids(100, 0) + ids(30, question), ids(2, choice)) for question in range(20) for choice in range(2)]
    with Traffic() as traffic:
        assert len(collect(path.score(pairs, limits))) == 40
    launch = ["sent", "pass", "sent"]
    assert traffic.events == [*launch, *launch, "wait", *launch, "wait", "wait"]
    assert traffic.bytes_sent < 8 * 8 * path.tokens_computed  # a mask would be 164 numbers for each token


@pytest.mark.parametrize(
    ("settings", "copies"),
    [({}, 1), ({"temperature": 1.0, "top_p": 0.9, "top_k": 5, "repetition_penalty": 1.1, "presence_penalty": 1.0}, 5)],
)
def test_a_decoding_step_waits_once(settings, copies, limits):
    jobs = [GenerationJob(ids(40, 0) + ids(n, n), 4, **settings) for n in range(1, 6)]
    steps = on_meta().generate(jobs, limits)
    with Traffic() as traffic:
        next(steps)
        traffic.events.clear()
        next(steps), next(steps)
    assert traffic.events == 2 * ["sent", "pass", *["sent"] * (copies - 1), "wait"]


def test_decoding_has_few_shapes():
    """Every step has another longest sequence, and half of them another number of sequences."""
    jobs = [GenerationJob(ids(20 + n, n), 14 + n) for n in range(8)]
    with Traffic() as traffic:
        passes = len(list(on_meta().generate(jobs, replace(LIMITS, page_tokens=32))))
    assert passes == 21 and len(traffic.shapes) == 6


@pytest.mark.reference
def test_with_triton_one_recording_serves_while_the_pool_grows(monkeypatch):
    monkeypatch.setattr("holieval.engine.triton_attention.kernels", MagicMock())
    path, recorded = on_meta(), []
    path.network.capture.recorder = lambda step: recorded.append(step) or step
    monkeypatch.setattr(graphs, "_differs", lambda *_: False)  # this device has no numbers to compare
    streams = [Stream(n, GenerationJob(ids(5, n), 40)) for n in range(8)]
    generation = Generation(path.network, streams, replace(LIMITS, triton=True, patience=2))
    with Traffic():
        collect(generation)
    assert generation.seating.own.resizes == 8
    assert (len(recorded), path.network.capture.replays) == (1, 39 - 3)


def test_stops_and_forced_tokens_that_are_found_a_step_late_give_the_same_replies():
    """On a GPU a reply's text is read during the next step, also if the sequence was put back in between."""

    def job(n):
        stop = {"should_stop": lambda reply: len(reply) == 3 + 2 * n}  # the last two at max_tokens and after it
        return GenerationJob(
            ids(20, n), 15, 1.0, seed=(n,), forced_tokens=lambda reply: [7, 8] if len(reply) == 4 else [], **stop
        )

    model, jobs = build_model(), [job(n) for n in range(8)]
    at_once = collect(Engine(model, limits=replace(LIMITS, fixed_shapes=False)).generate(jobs))
    assert [(len(each.ids), each.finish_reason) for each in at_once[-3:]] == [
        (13, "stop"),
        (15, "stop"),
        (15, "length"),
    ]
    for cache_bytes in (2**30, 130 * 256):
        late = Engine(model, limits=replace(LIMITS, cache_bytes=cache_bytes, page_tokens=1)).generate(jobs)
        for found, wanted in zip(collect(late), at_once, strict=True):
            assert (found.ids, found.finish_reason) == (wanted.ids, wanted.finish_reason)


def test_free_seats_are_filled_together():
    """Sequences end in every step, but waiting prompts get a pass only every eighth."""
    jobs = [GenerationJob(ids(5, n), 2 + n % 16) for n in range(96)]
    with Traffic() as traffic:
        collect(on_meta().generate(jobs, replace(LIMITS, sequences=32, steps_between_prefills=8)))
    assert "".join(traffic.passes).split("p")[1:-1] == ["d" * 8] * 4


class Tape(TorchDispatchMode):
    """Stands in for a CUDA graph: it repeats the operations that it saw, on the same tensors, and runs no Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if isinstance(result, bool | int | float) and isinstance(args[0], torch.Tensor):
            raise RuntimeError(f"{operation} waits for the device")
        self.calls.append((operation, args, kwargs or {}, result))
        return result

    @classmethod
    def record(cls, step):
        with cls() as tape:
            final = step()

        def replay():
            fresh = {}
            for operation, args, kwargs, result in tape.calls:
                args, kwargs = tree_map(lambda each: fresh.get(id(each), each), (args, kwargs))
                fresh.update(zip(map(id, tree_leaves(result)), tree_leaves(operation(*args, **kwargs)), strict=True))
            return fresh[id(final)]

        return replay


def recording_engine(monkeypatch, model, recorder=Tape.record):
    monkeypatch.setattr(graphs.Capture, "for_model", lambda model: graphs.Capture(recorder))
    return Engine(model, limits=replace(LIMITS, page_tokens=8, patience=1, sequences=4))


def assert_generates_rightly(engine, model):
    jobs = [GenerationJob(ids(40, 0) + ids(n, n), 6 + 3 * n) for n in range(1, 7)]
    for job, output in zip(jobs, collect(engine.generate(jobs)), strict=True):
        assert output.logprobs == pytest.approx(token_logprobs(model, job.prompt, output.ids), abs=1e-4)
    assert engine.path == "trie"


@pytest.mark.parametrize("family", ["gpt2", "gemma2_eager", "llama4"])
def test_recorded_steps_give_the_same_results(monkeypatch, family):
    model = build_model(family)
    engine = recording_engine(monkeypatch, model)
    assert_generates_rightly(engine, model)
    assert engine.network.capture.failure is None and engine.describe()["steps_replayed"] > 10


def never_changes(step):
    result = step()
    return lambda: result


@pytest.mark.parametrize(
    ("recorder", "waits", "failure"),
    [
        (Tape.record, True, "waits for the device"),
        (lambda step: lambda: step() * 1.1, False, "a replayed step differs"),
        (never_changes, False, "differ from a plain pass"),
    ],
)
def test_a_recording_that_fails_or_differs_is_not_used(monkeypatch, recorder, waits, failure):
    model = build_model()
    if waits:
        model.model.norm.register_forward_hook(lambda _, __, output: output if output.sum().item() else None)
    engine = recording_engine(monkeypatch, model, recorder)
    assert_generates_rightly(engine, model)
    assert failure in engine.network.capture.failure


@pytest.fixture
def cuda(monkeypatch):
    """Stands in for the CUDA under torch's own `torch.cuda.graph`. Its `stream` is the current one."""
    cuda = MagicMock()

    def on_stream(stream):
        before, context = [], MagicMock()
        context.__enter__ = lambda _: (before.append(cuda.stream), setattr(cuda, "stream", stream))
        context.__exit__ = lambda *_: setattr(cuda, "stream", before.pop())
        return context

    def set_sync_debug_mode(_):
        warnings.warn("Synchronization debug mode is a prototype feature and does not yet detect all", stacklevel=1)

    for name in ("device", "Stream", "current_stream", "get_sync_debug_mode", "CUDAGraph", "synchronize"):
        monkeypatch.setattr(torch.cuda, name, getattr(cuda, name))
    monkeypatch.setattr(torch._C, "_host_emptyCache", MagicMock(), raising=False)
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", set_sync_debug_mode)
    monkeypatch.setattr(torch.cuda, "stream", on_stream)
    return cuda


@pytest.mark.filterwarnings("error")
def test_recording_shows_no_warning_of_torchs(cuda):
    assert graphs.record_on_cuda(lambda: "result", torch.device("cuda:0"))() == "result"


def test_a_recording_that_cuda_rejects_leaves_the_stream_as_it_was(cuda):
    usual = cuda.stream
    cuda.CUDAGraph().capture_end.side_effect = RuntimeError("operation failed due to a previous error during capture")
    with pytest.raises(RuntimeError, match="during capture"):
        graphs.record_on_cuda(lambda: "result", torch.device("cuda:0"))
    assert cuda.stream is usual


class LargestWide(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.dtype == torch.float32:
            self.size = max(self.size, result.numel())
        return result


def test_keys_in_half_precision_are_not_copied_to_float32(monkeypatch):
    monkeypatch.setattr(kernels, "_PIECE", 2**10)
    model = build_model(head_dim=64, num_hidden_layers=1).to(torch.bfloat16)
    jobs = [GenerationJob(ids(100, 0) + ids(100, n), 4) for n in range(1, 9)]
    steps = Engine(model, limits=replace(LIMITS, pass_tokens=1000, page_tokens=16)).generate(jobs)
    next(steps)
    with LargestWide() as largest:
        next(steps)
    keys = 8 * 100 * 2 * 64
    assert 0 < largest.size < keys / 4


@pytest.mark.parametrize("family", ["bloom", "lfm2_hybrid"])
def test_the_logits_of_a_long_text_are_normalised_in_pieces_off_the_trie(family):
    """Whole, those of 16,000 tokens and 250,000 words would take 32 GB in float32."""
    model = build_model(family, vocab_size=4000).to(torch.bfloat16)
    pairs = [(ids(1, 0), ids(60, 0)), (ids(1, 0), [*ids(59, 0), 7]), (ids(9, 1), ids(30, 1))]
    whole, in_pieces = (Engine(model, limits=replace(LIMITS, logits=rows * 4000)) for rows in (100, 8))
    with LargestWide() as largest:
        found = collect(in_pieces.score(pairs))
    assert largest.size <= 8 * 4000
    assert found == collect(whole.score(pairs))
    for pair, output in zip(pairs, found, strict=True):
        assert output.logprobs == pytest.approx(token_logprobs(model, *pair), abs=0.1)
