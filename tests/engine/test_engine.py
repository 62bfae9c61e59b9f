"""What the engine computes and holds, and what it does when things go wrong."""

import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import build_model, token_logprobs
from torch.utils._python_dispatch import TorchDispatchMode

from holieval.engine import kernels
from holieval.engine.engine import Engine
from holieval.engine.network import Reach
from holieval.engine.trie import Trie, as_key
from holieval.engine.walk import visible_places
from holieval.engine.work import GenerationJob, Limits, collect

STEM = random.Random(0).choices(range(2, 400), k=100)
PAIRS = [([*STEM, question], [choice, 7, 8]) for question in (3, 4) for choice in (5, 6)]
WIDE = {"hidden_size": 256, "intermediate_size": 256, "vocab_size": 5000, "initializer_range": 0.05}


def assert_right(engine, model, pairs=PAIRS):
    for pair, output in zip(pairs, collect(engine.score(pairs)), strict=True):
        assert output.logprobs == pytest.approx(token_logprobs(model, *pair), abs=1e-4)


def tokens_for(engine, work):
    before = engine.tokens_computed
    collect(work)
    return engine.tokens_computed - before


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=7), min_size=1), st.integers(1, 9), st.integers(0, 4))
def test_each_node_sees_exactly_its_own_prefix(sequences, size, window):
    trie = Trie([as_key(sequence) for sequence in sequences], [len(sequence) for sequence in sequences])
    assert len(trie) == len({tuple(s[:end]) for s in sequences for end in range(1, len(s) + 1)})
    ancestors = {nodes[i]: nodes[: i + 1].tolist() for nodes in trie.last_nodes for i in range(len(nodes))}
    assert [trie.tokens[nodes].tolist() for nodes in trie.last_nodes] == sequences
    path = np.arange(0)
    for start in range(0, len(trie), size):
        block = trie.block(start, start + size)
        store = np.concatenate([path[: block.base], start + np.arange(len(block.depths))])
        arrays = map(torch.from_numpy, (block.depths, block.floors, block.ends))
        visible = visible_places(*arrays, range(block.base), Reach(window) if window else None).numpy()
        for row in range(len(block.depths)):
            assert store[visible[row]].tolist() == ancestors[start + row][-window:]
            path = store[block.path_to(row)]
            assert path.tolist() == ancestors[start + row]


def test_shared_text_is_computed_once():
    engine = Engine(build_model())
    assert tokens_for(engine, engine.score(PAIRS)) == 100 + 2 + 4 * 2
    samples = [GenerationJob(STEM, 5, 1.0, seed=(n,)) for n in range(6)]
    assert tokens_for(engine, engine.generate(samples)) == 99 + 6 * 5


def test_a_finished_sequence_gives_its_slot_away_at_once():
    jobs = [GenerationJob([2, 2], 40), *(GenerationJob([3, n], 3) for n in range(2, 10))]
    batches = Engine(build_model(), batch_size=2).generate(jobs)
    assert [index for batch in batches for index, _ in batch] == [*range(1, 9), 0]


class Largest(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and not operation.is_view:
            self.size = max(self.size, result.numel())
        return result


@pytest.mark.parametrize("scored", [2, 600])
def test_a_long_context_with_a_large_vocabulary_never_has_all_its_logits(scored):
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    model = build_model(vocab_size=150_000, max_position_embeddings=9000, **sizes)
    ids = random.Random(0).choices(range(150_000), k=8000 + scored)
    engine = Engine(model)
    with Largest() as largest:
        [output] = collect(engine.score([(ids[:8000], ids[8000:])]))
    assert largest.size <= max(
        2 * 150_000, min(scored * 150_000, engine.limits.logits), 8200 * engine.limits.block_tokens
    )
    with torch.inference_mode():
        expected = model(torch.tensor([ids[:8001]]), logits_to_keep=2).logits[0].log_softmax(-1)[[0, 1], ids[8000:8002]]
    assert output.logprobs[:2] == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize("in_place", [False, True])
def test_packed_layers(monkeypatch, family, in_place):
    monkeypatch.setattr(kernels, "onednn_wins", torch.backends.mkldnn.is_available)
    model = build_model(family, **WIDE)
    engine = Engine(model, reload=(lambda: None) if in_place else None)
    assert_right(engine, build_model(family, **WIDE))
    assert engine.path == "trie"
    assert any(w.isnan().any() for w in model.parameters()) == (in_place and torch.backends.mkldnn.is_available())


def test_a_model_that_reads_its_weights_directly_is_loaded_again(monkeypatch):
    def load():
        model = build_model(**WIDE)
        mlp = model.model.layers[0].mlp
        mlp.forward = lambda hidden: hidden @ mlp.up_proj.weight.T
        return model

    monkeypatch.setattr(kernels, "onednn_wins", torch.backends.mkldnn.is_available)
    assert_right(Engine(load(), reload=load), load())


def test_a_model_that_mixes_tokens_outside_attention_falls_back_with_one_line(caplog):
    model = build_model()
    model.model.layers[0].mlp.register_forward_hook(lambda _, __, output: output + 0.01 * output.cumsum(1))
    engine = Engine(model)
    assert_right(engine, model)
    assert engine.path == "plain" and len(caplog.records) == 1 and "differ from a plain pass" in caplog.text


@pytest.mark.parametrize("generating", [False, True])
def test_a_fault_past_the_window_is_found_before_any_result(monkeypatch, generating):
    monkeypatch.setattr("holieval.engine.network._mask", lambda **_: None)
    model = build_model("mistral_window", sliding_window=40)
    engine = Engine(model)
    assert engine.path == "trie"
    if generating:
        [output] = collect(engine.generate([GenerationJob(STEM, 3)]))
        assert output.logprobs == pytest.approx(token_logprobs(model, STEM, output.ids), abs=1e-4)
    else:
        assert_right(engine, model)
    assert engine.path == "plain"


def starved(most):
    def refuse(_, inputs):
        if inputs[0].numel() > most:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model = build_model()
    model.model.embed_tokens.register_forward_pre_hook(refuse)
    return model


def test_running_out_of_memory_shrinks_the_pass_and_goes_on(caplog):
    engine = Engine(starved(30), limits=Limits(512, 64, 2**20, 8, 2**24))
    assert_right(engine, build_model())
    assert engine.path == "trie" and engine.limits.pass_tokens == 32 and caplog.text.count("Memory ran out") == 1


def test_a_request_that_cannot_fit_fails_alone():
    long, short = collect(Engine(starved(30), plain=True).score([PAIRS[0], ([3, 4], [5])]))
    assert (long.error, long.logprobs) == ("out of memory on 103 tokens", [])
    assert short.logprobs == pytest.approx(token_logprobs(build_model(), [3, 4], [5]), abs=1e-4)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_precisions_keep_the_fast_path(dtype):
    model = build_model("gemma3").to(dtype)
    engine = Engine(model)
    [output] = collect(engine.generate([GenerationJob(STEM, 4)]))
    assert engine.path == "trie"
    assert output.logprobs == pytest.approx(
        token_logprobs(model, STEM, output.ids), abs=max(30 * torch.finfo(dtype).eps, 1e-4)
    )


@pytest.mark.parametrize("plain", [False, True])
def test_of_tied_tokens_only_the_first_is_greedy(plain):
    model = build_model()
    torch.nn.init.zeros_(model.lm_head.weight)
    outputs = collect(Engine(model, plain=plain).score([([3], [0]), ([3], [1])]))
    assert [output.is_greedy for output in outputs] == [True, False]


def test_attention_products_beyond_float16_keep_the_fast_path():
    model = build_model("neox", num_hidden_layers=1).half()
    with torch.no_grad():  # a part that all queries and keys share, in a dimension that is not rotated
        model.gpt_neox.layers[0].attention.query_key_value.bias.view(4, 3, 8)[:, :2, -1] = 300
    engine = Engine(model)
    outputs = collect(engine.generate([GenerationJob([*STEM, last], 3) for last in range(2, 7)]))
    assert engine.path == "trie" and np.isfinite([output.logprobs for output in outputs]).all()


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
@pytest.mark.parametrize(("of_a_pass", "of_a_step", "wins"), [(1.3, 0.7, True), (1.1, 1.1, True), (1.6, 1.2, False)])
def test_a_slow_moment_does_not_take_decoding_off_onednn(of_a_pass, of_a_step, wins, monkeypatch):
    monkeypatch.setattr(kernels, "_time_ratio", lambda layer, other, x: of_a_pass if len(x) > 16 else of_a_step)
    assert kernels.onednn_wins.__wrapped__() == wins
