"""The GPU's path beside the model's own pass. Without a GPU, Triton interprets the kernels, on fewer cases."""

import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tiny_models import FAMILIES, build_model, token_logprobs

from holieval.engine.engine import Engine
from holieval.engine.limits import choose_limits
from holieval.engine.network import Network
from holieval.engine.paths import TriePath
from holieval.engine.work import GenerationJob, collect

pytestmark = pytest.mark.reference

HAS_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda:0" if HAS_GPU else "cpu")
SOME_FAMILIES = list(FAMILIES) if HAS_GPU else ["gemma2_eager", "gpt_oss", "llama4"]


@pytest.fixture(autouse=True)
def few_parts(monkeypatch):
    if not HAS_GPU:  # each part costs the interpreter milliseconds
        monkeypatch.setattr("holieval.engine.triton_attention._MOST_PARTS", 2)


def ids(count, seed):
    return random.Random(seed).choices(range(2, 400), k=count)


def engine_of(model, **changes):
    limits = choose_limits([DEVICE], model.config.hidden_size, None)
    return Engine(model, limits=replace(limits, **{"triton": True, "fixed_shapes": True} | changes))


def assert_took_its_path(engine, family):
    assert engine.path == FAMILIES[family][2], engine.why_not_fast
    assert engine.why_not_triton is None


def branching_pairs():
    """Stems of several tiles, so that a tile of rows sees some keys wholly, some in part and some not at all."""
    stems = [ids(200, 0), ids(200, 0)[:70] + ids(90, 1), ids(3, 2)]
    return [(stem + ids(7 * n, n), ids(3, choice)) for stem in stems for n in range(1, 4) for choice in range(2)]


def sharing_jobs():
    """Two shared prefixes and a prompt that shares none. Replies end at different steps."""
    prompts = [ids(length, length) + ids(n, n) for length in (45, 150) for n in range(1, 4)]
    return [GenerationJob(prompt, 2 + n % 3 * (20 if HAS_GPU else 1)) for n, prompt in enumerate([*prompts, ids(9, 9)])]


@pytest.mark.parametrize("family", SOME_FAMILIES)
def test_scores_equal_the_plain_pass(family):
    model, pairs = build_model(family).to(DEVICE), branching_pairs()
    engine = engine_of(model, pass_tokens=230)
    for pair, output in zip(pairs, collect(engine.score(pairs)), strict=True):
        assert output.logprobs == pytest.approx(token_logprobs(model, *pair), abs=1e-4)
    assert_took_its_path(engine, family)


@pytest.mark.parametrize("family", SOME_FAMILIES)
def test_replies_equal_the_plain_pass(family):
    model, jobs = build_model(family).to(DEVICE), sharing_jobs()
    engine = engine_of(model, page_tokens=6, sequences=5, least_saving=40)
    for job, output in zip(jobs, collect(engine.generate(jobs)), strict=True):
        assert len(output.ids) == job.max_tokens
        assert output.logprobs == pytest.approx(token_logprobs(model, job.prompt, output.ids), abs=1e-4)
    assert_took_its_path(engine, family)


HEADS = [(64, 8, 2), (80, 4, 4), (128, 14, 2), (256, 8, 1), (32, 40, 1)] if HAS_GPU else [(24, 5, 1)]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16] if HAS_GPU else [torch.float16])
@pytest.mark.parametrize(("size", "heads", "key_heads"), HEADS)
def test_half_precision_is_as_near_to_float32_as_the_plain_pass_is(dtype, size, heads, key_heads):
    shape = {"head_dim": size, "num_attention_heads": heads, "num_key_value_heads": key_heads, "hidden_size": 8 * heads}
    model = build_model("qwen3", **shape).to(DEVICE, dtype)
    exact = build_model("qwen3", **shape).to(DEVICE)
    exact.load_state_dict(model.state_dict())
    engine, pairs, jobs = engine_of(model, least_saving=40), branching_pairs(), sharing_jobs()
    scored, written = collect(engine.score(pairs)), collect(engine.generate(jobs))
    replies = [(job.prompt, output.ids) for job, output in zip(jobs, written, strict=True)]
    for some_pairs, outputs in ((pairs, scored), (replies, written)):
        truth, plain = (np.concatenate([token_logprobs(each, *pair) for pair in some_pairs]) for each in (exact, model))
        ours = np.concatenate([output.logprobs for output in outputs])
        assert np.abs(ours - truth).mean() < 1.5 * np.abs(plain - truth).mean()
    assert_took_its_path(engine, "qwen3")


def test_values_of_another_type_than_the_keys_are_read_as_what_they_are():
    """Under autocast the rotation leaves queries and keys in float32, while values are in half precision."""
    model, jobs = build_model(num_hidden_layers=1).to(DEVICE), [GenerationJob(ids(6, n), 3) for n in range(2)]
    network = Network(model)
    network.token_bytes = 1
    with torch.autocast(DEVICE.type, torch.float16):
        outputs = collect(TriePath(network).generate(jobs, replace(choose_limits([DEVICE], 32, None), triton=True)))
    for job, output in zip(jobs, outputs, strict=True):
        assert output.logprobs == pytest.approx(token_logprobs(model, job.prompt, output.ids), abs=0.02)


def test_attention_is_normalised_when_its_largest_weight_is_under_1(monkeypatch):
    """A GPU scales a logit and subtracts the peak in one rounding, so the peak's own weight is not exactly 1."""
    from triton.runtime.interpreter import InterpreterBuilder

    def smaller_exp2(builder, powers):
        return builder.unary_op(powers, lambda numbers: np.exp2(numbers - 0.01))

    monkeypatch.setattr(InterpreterBuilder, "create_exp2", smaller_exp2)
    model, pair = build_model().to(DEVICE), (ids(3, 0), ids(3, 1))
    [output] = collect(TriePath(Network(model)).score([pair], replace(choose_limits([DEVICE], 32, None), triton=True)))
    assert output.logprobs == pytest.approx(token_logprobs(model, *pair), abs=1e-4)


def test_kernels_that_fail_are_given_up_and_the_trie_is_kept(monkeypatch):
    def cannot_compile(*_):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr("holieval.engine.triton_attention._tiling", cannot_compile)
    model, jobs = build_model().to(DEVICE), sharing_jobs()
    engine = engine_of(model, least_saving=40)
    for job, output in zip(jobs, collect(engine.generate(jobs)), strict=True):
        assert output.logprobs == pytest.approx(token_logprobs(model, job.prompt, output.ids), abs=1e-4)
    assert engine.path == "trie" and "C compiler" in engine.why_not_triton


def test_the_kernels_compile_and_fit_a_gpu_with_little_on_chip_memory():
    script = Path(__file__).parents[2] / "checks/triton_compiles.py"
    done = subprocess.run([sys.executable, script, "86"], capture_output=True, text=True)
    assert done.returncode == 0 and "Compute capability 86" in done.stdout, done.stdout + done.stderr


def test_replies_are_right_when_memory_is_short_and_pages_are_reused():
    model = build_model(num_hidden_layers=1).to(DEVICE)
    jobs = [GenerationJob(ids(12, 0) + ids(n, n), 4 + 2 * n) for n in range(1, 6)]
    engine = engine_of(model, page_tokens=1, least_saving=8, cache_bytes=56 * 128, steps_between_prefills=2)
    work, before = engine.generate(jobs), engine.tokens_computed
    for job, output in zip(jobs, collect(work), strict=True):
        assert output.logprobs == pytest.approx(token_logprobs(model, job.prompt, output.ids), abs=1e-4)
    without_putting_back = 12 + sum(len(job.prompt) - 12 + job.max_tokens - 1 for job in jobs)
    assert engine.tokens_computed - before > without_putting_back
    assert_took_its_path(engine, "llama")


def test_a_command_ends_without_tritons_report_of_leaks(tiny):
    words = ["-m", "holieval", "run", "--task", "everyday_quiz", "--model", tiny, "--limit", "1", "--no-progress"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert done.returncode == 0 and "leak" not in done.stderr.replace(str(Path.cwd()), ""), done.stderr
