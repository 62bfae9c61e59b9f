"""Runs each fast path and the plain pass on the same made-up requests, and compares their results and their times."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from holieval.engine.engine import Engine
from holieval.engine.patches import patched
from holieval.engine.work import Batch, GenerationJob, Pair, TokenResult, collect


@dataclass(frozen=True)
class Trial:
    """One kind of work, done by the fast path and by the plain pass."""

    name: str
    seconds: float
    plain_seconds: float
    difference: float
    """Between the log-probabilities of the two paths, as `Checks.measure` takes it."""
    allowed: float

    @property
    def agrees(self) -> bool:
        return self.difference <= self.allowed


@dataclass(frozen=True)
class _TrialSizes:
    """How large the made-up requests are."""

    examples: int
    """Tokens that all the requests share."""
    questions: int
    long_text: int
    new_tokens: int


def _sizes(engine: Engine, window: int) -> _TrialSizes:
    """Enough work to fill a GPU's passes, or for about half a minute of a small model on a CPU."""
    sizes = _TrialSizes(128, 4, 384, 12) if engine.plain.device.type == "cpu" else _TrialSizes(768, 64, 4096, 64)
    room = min(window, engine.thresholds.long_rope, engine.thresholds.batching)
    return _TrialSizes(
        min(sizes.examples, room // 2), sizes.questions, min(sizes.long_text, room), min(sizes.new_tokens, room // 4)
    )


def _timed(batches: Iterable[Batch]) -> tuple[list[TokenResult], float]:
    start = time.perf_counter()
    outputs = collect(batches)
    return outputs, time.perf_counter() - start


def run_trials(engine: Engine, window: int) -> Iterator[Trial]:
    """The trials that apply to this engine, for a model that reads at most `window` tokens."""
    sizes, ids = _sizes(engine, window), engine.checks.random_ids
    examples = ids(sizes.examples, 0)
    prompts = [examples + ids(sizes.examples // 8 + number % 4, number + 1) for number in range(sizes.questions)]
    # The first call of each kind runs the engine's own checks and loads kernels, which is no part of a path's speed.
    for path in (engine.padded, engine.fast or engine.padded):
        collect(path.score([(examples[:4], examples[4:6])], engine.limits))
    collect(engine.padded.generate([GenerationJob(examples[:4], 2)], engine.limits))

    choices = [(prompt, ids(3, choice)) for prompt in prompts for choice in range(4)]
    yield _scoring(engine, "scoring, shared examples", choices)
    text = ids(sizes.long_text, 0)
    start = len(text) - sizes.new_tokens
    yield _scoring(engine, "scoring, one long text", [(text[:start], text[start:])])

    jobs = [GenerationJob(prompt, sizes.new_tokens) for prompt in prompts]
    _, plain_seconds = _timed(engine.padded.generate(jobs, engine.limits))
    yield _generation(engine, "generation", jobs, plain_seconds)
    if not (network := engine.network):
        return
    if network.capture.recorder:
        with patched([(network.capture, "recorder", None)]):
            yield _generation(engine, "generation, no CUDA graphs", jobs, plain_seconds)
    if engine.limits.triton:
        with patched([(engine, "limits", replace(engine.limits, triton=False))]):
            yield _scoring(engine, "scoring, no Triton kernels", choices)
            yield _generation(engine, "generation, no Triton kernels", jobs, plain_seconds)
    # Room for the examples, and for half of what the sequences need by the end.
    tokens = 2 * sizes.examples + sum(len(job.prompt) - sizes.examples + job.max_tokens for job in jobs) // 2
    short = replace(engine.limits, cache_bytes=tokens * network.token_bytes, page_tokens=2, fixed_shapes=True)
    with patched([(engine, "limits", short)]):
        yield _generation(engine, "generation, short of memory", jobs, plain_seconds)


def _scoring(engine: Engine, name: str, pairs: Sequence[Pair]) -> Trial:
    found, seconds = _timed(engine.score(pairs))
    wanted, plain_seconds = _timed(engine.padded.score(pairs, engine.limits))
    return Trial(name, seconds, plain_seconds, _difference(engine, found, wanted), engine.checks.allowed())


def _generation(engine: Engine, name: str, jobs: Sequence[GenerationJob], plain_seconds: float) -> Trial:
    """The plain pass scores what the fast path wrote, since in half precision two right paths may write apart."""
    found, seconds = _timed(engine.generate(jobs))
    pairs = [(job.prompt, output.ids or [0]) for job, output in zip(jobs, found, strict=True)]
    wanted = collect(engine.padded.score(pairs, engine.limits))
    return Trial(name, seconds, plain_seconds, _difference(engine, found, wanted), engine.checks.allowed())


def _difference(engine: Engine, found: Sequence[TokenResult], wanted: Sequence[TokenResult]) -> float:
    if any(output.error for output in found):
        return float("nan")
    return engine.checks.measure([each.logprobs for each in found], [each.logprobs for each in wanted])
