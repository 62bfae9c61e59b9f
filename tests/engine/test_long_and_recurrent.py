"""Models whose results depend on rows, on lengths or on a recurrent state."""

import random
from dataclasses import replace

import pytest
import torch
import transformers
from tiny_models import SIZES, build_model, forward_logprobs, token_logprobs

from holieval.engine.engine import Engine
from holieval.engine.states import keep_rows
from holieval.engine.transfers import Indices
from holieval.engine.work import GenerationJob, Limits, collect
from holieval.errors import ModelError

LIMITS = Limits(512, 128, 2**22, 32, 2**28)


def ids(count, seed):
    return random.Random(seed).choices(range(2, 400), k=count)


def assert_scores_rightly(engine, model, pairs, checked=slice(None)):
    outputs = collect(engine.score(pairs))
    for pair, output in zip(pairs[checked], outputs[checked], strict=True):
        assert output.logprobs == pytest.approx(token_logprobs(model, *pair), abs=1e-4)


def count_passes(model):
    passes = []
    model.get_input_embeddings().register_forward_hook(lambda _, inputs, __: passes.append(inputs[0].numel()))
    return passes


def test_llama_4_in_a_pass_of_over_8191_rows():
    model = build_model("llama4", floor_scale=8192, attn_scale=0.1, attention_chunk_size=8192)
    engine = Engine(model, limits=replace(LIMITS, pass_tokens=16384))
    passes = count_passes(model)
    pairs = [([first, *ids(59, first)], [3, 4]) for first in range(2, 152)]
    assert_scores_rightly(engine, model, pairs, checked=slice(-3, None))
    assert engine.path == "trie" and passes[0] == 150 * 61


def scaled_from_row(first, dtype=torch.float32):
    def scale(_, __, queries):
        return torch.cat([queries[:, :first], 1.07 * queries[:, first:]], dim=1)

    model = build_model("qwen3", max_position_embeddings=2048).to(dtype)
    model.model.layers[1].self_attn.q_norm.register_forward_hook(scale)
    return model


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_an_unknown_dependence_on_the_row_is_found_at_load(dtype, caplog):
    engine = Engine(scaled_from_row(8191, dtype), limits=replace(LIMITS, pass_tokens=8192))
    assert engine.path == "plain" and "depend on its row" in caplog.text


def test_a_dependence_on_rows_that_only_a_long_request_has_is_found_before_it():
    model = scaled_from_row(600)
    engine = Engine(model, limits=LIMITS)
    assert engine.path == "trie"
    assert_scores_rightly(engine, model, [(ids(700, 0), [3, 4])])


def test_llama_4_on_the_padded_path_does_not_count_padding_as_positions():
    model = build_model("llama4")
    jobs = [GenerationJob(ids(length, length), 3) for length in (4, 12, 30)]
    for job, output in zip(jobs, collect(Engine(model, plain=True).generate(jobs)), strict=True):
        assert output.logprobs == pytest.approx(token_logprobs(model, job.prompt, output.ids), abs=1e-4)


@pytest.mark.parametrize("plain", [False, True])
def test_long_longrope_requests_share_a_pass(plain):
    model = build_model("phi3_longrope")
    pairs = [(ids(length, 0) + ids(3, n), [3, 4]) for length in (10, 40) for n in range(8)]
    engine = Engine(model, plain=plain)
    assert_scores_rightly(engine, model, pairs)
    passes = count_passes(model)
    collect(engine.score(pairs))
    assert len(passes) == 2 and engine.path == ("plain" if plain else "trie")


def test_longrope_sequences_that_grow_long_are_decoded_together():
    model = build_model("phi3_longrope")
    jobs = [GenerationJob(ids(length, length), 8) for length in (8, 20, 21, 22, 24, 25, 30)]
    engine = Engine(model)
    work, passes = engine.generate(jobs), count_passes(model)
    outputs = collect(work)
    assert len(passes) == 16 and engine.path == "trie"
    for job, output in zip(jobs, outputs, strict=True):
        for n, (token, logprob) in enumerate(zip(output.ids, output.logprobs, strict=True)):
            row = forward_logprobs(model, [*job.prompt, *output.ids[:n]], [0])[0]
            assert token == row.argmax() and logprob == pytest.approx(float(row.max()), abs=1e-4)


@pytest.mark.parametrize("family", ["qwen3_5_hybrid", "lfm2_hybrid", "mamba"])
def test_a_recurrent_model_reads_the_examples_once(family):
    model = build_model(family)
    engine = Engine(model, limits=LIMITS)
    pairs = [(ids(150, 0) + ids(10, question), [choice]) for question in range(1, 13) for choice in range(4)]
    before = engine.tokens_computed
    assert_scores_rightly(engine, model, pairs, checked=slice(0, None, 13))
    assert engine.path == "snapshots" and engine.tokens_computed - before == 150 + 12 * 10


def test_a_hybrid_generates_from_one_reading_of_the_examples():
    model = build_model("qwen3_5_hybrid")
    engine, jobs = Engine(model, limits=LIMITS), [GenerationJob(ids(150, 0) + ids(n, n), 4) for n in range(1, 5)]
    work, before = engine.generate(jobs), engine.tokens_computed
    for job, output in zip(jobs, collect(work), strict=True):
        assert output.logprobs == pytest.approx(token_logprobs(model, job.prompt, output.ids), abs=1e-4)
    assert engine.tokens_computed - before == 150 + (0 + 1 + 2 + 3) + 4 * 4


@pytest.mark.parametrize("family", ["qwen3_5_hybrid", "lfm2_hybrid"])
@pytest.mark.parametrize(("sequences", "pass_tokens"), [(32, 512), (5, 3)])
def test_a_hybrid_reads_prompts_of_one_length_together(family, sequences, pass_tokens):
    model = build_model(family)
    limits = replace(LIMITS, sequences=sequences, pass_tokens=pass_tokens, least_saving=100)
    jobs = [GenerationJob(ids(30, 0) + ids((1, 4, 9)[n % 3], n), 3) for n in range(1, 13)]
    work, passes = Engine(model, limits=limits).generate(jobs), count_passes(model)
    outputs = collect(work)
    if sequences == 32:
        assert passes == [30, 4 * 8, 4 * 3, 12, 12, 12]
    for job, output in zip(jobs, outputs, strict=True):
        assert output.logprobs == pytest.approx(token_logprobs(model, job.prompt, output.ids), abs=1e-4)


def assert_generates_rightly(model, jobs, outputs):
    for job, output in zip(jobs, outputs, strict=True):
        rows = forward_logprobs(model, job.prompt, output.ids)
        assert output.ids == rows.argmax(-1).tolist()
        assert output.logprobs == pytest.approx(rows.amax(-1).tolist(), abs=1e-4)


@pytest.mark.parametrize("family", ["qwen3_5_hybrid", "lfm2_hybrid"])
def test_a_hybrids_finished_replies_leave_the_batch_even_if_the_prompts_share_nothing(family):
    model, lengths = build_model(family), {9: 2, 7: 5, 5: 1, 3: 5, 2: 3}
    jobs = [GenerationJob(ids(n, n), 9, should_stop=lambda ids, n=n: len(ids) == lengths[n]) for n in lengths]
    work, passes = Engine(model, limits=LIMITS).generate(jobs), count_passes(model)
    outputs = collect(work)
    assert passes == [8, 6, 4, 2, 1, *[5, 4, 3, 2, 2]]
    assert [len(output.ids) for output in outputs] == list(lengths.values())
    assert_generates_rightly(model, jobs, outputs)


@pytest.mark.parametrize("family", ["qwen3_5_hybrid", "lfm2_hybrid"])
@pytest.mark.parametrize("shared", [0, 30])
def test_on_a_gpu_a_hybrid_reads_prompts_of_nearly_one_length_together(family, shared):
    model, limits = build_model(family), replace(LIMITS, least_saving=100, steps_between_prefills=16)
    jobs = [GenerationJob(ids(shared, 0) + ids(n, n), 3) for n in range(9, 41)]
    work, passes = Engine(model, limits=limits).generate(jobs), count_passes(model)
    outputs = collect(work)
    assert passes[-20:-18] == [16 * 24, 16 * 8] and len(passes) == (21 if shared else 20)
    assert {len(output.ids) for output in outputs} == {3}
    assert_generates_rightly(model, jobs, outputs)


def test_a_hybrids_batch_is_as_large_as_memory_allows_however_long_its_replies_may_be():
    model = build_model("qwen3_5_hybrid")
    jobs = [GenerationJob(ids(8, n), 400, should_stop=lambda ids: len(ids) == 2) for n in range(32)]
    for cache_bytes, largest in [(2**28, 32), (2**20, 2)]:
        work, passes = (
            Engine(model, limits=replace(LIMITS, cache_bytes=cache_bytes)).generate(jobs),
            count_passes(model),
        )
        collect(work)
        assert passes[:3] == [7 * largest, largest, largest]


def test_a_hybrid_generates_from_a_prompt_of_one_token():
    model, jobs = build_model("qwen3_5_hybrid"), [GenerationJob(ids(n, n), 3) for n in (1, 2, 6)]
    assert_generates_rightly(model, jobs, collect(Engine(model, limits=LIMITS).generate(jobs)))


def test_a_cache_whose_rows_cannot_be_dropped_is_found_by_the_check(monkeypatch, caplog):
    monkeypatch.setattr("holieval.engine.cohort.keep_rows", lambda cache, rows: keep_rows(cache, Indices.of([0])))
    model = build_model("qwen3_5_hybrid")
    jobs = [GenerationJob(ids(n, n), 4, should_stop=lambda ids, n=n: len(ids) == 10 - n) for n in (7, 8)]
    assert_generates_rightly(model, jobs, collect(Engine(model, limits=LIMITS).generate(jobs)))
    assert "generates text with its own, slower code" in caplog.text


def test_a_hybrid_with_packed_weights_gives_the_same_results_and_is_left_as_it_was(packing):
    model, jobs = build_model("qwen3_5_hybrid"), [GenerationJob(ids(n, n), 3) for n in (4, 6)]
    engine = Engine(model, limits=LIMITS)
    assert_generates_rightly(model, jobs, collect(engine.generate(jobs)))
    assert engine.fast.shares_in_generation and not any("forward" in vars(module) for module in model.modules())


@pytest.fixture
def packing(monkeypatch):
    """Every linear layer is packed, where torch has oneDNN."""
    monkeypatch.setattr("holieval.engine.kernels._FEWEST_PACKED", 1)
    monkeypatch.setattr("holieval.engine.kernels.onednn_wins", torch.backends.mkldnn.is_available)


@pytest.mark.parametrize(("family", "stays_packed"), [("qwen3_5_hybrid", True), ("mamba", False)])
def test_a_recurrent_model_of_our_own_is_packed_in_place_unless_it_reads_its_weights(family, stays_packed, packing):
    engine = Engine(build_model(family), limits=LIMITS, reload=lambda: build_model(family))
    jobs = [GenerationJob(ids(n, n), 3) for n in (4, 6)]
    assert_generates_rightly(build_model(family), jobs, collect(engine.generate(jobs)))
    gave_up_weights = any(weight.isnan().any() for weight in engine.plain.model.parameters())
    assert engine.path == "snapshots" and gave_up_weights == (stays_packed and torch.backends.mkldnn.is_available())


@pytest.mark.parametrize("family", ["lfm2_hybrid", "llama"])
def test_nothing_is_packed_under_autocast(family, packing, caplog):
    with torch.autocast("cpu", torch.bfloat16):
        Engine(build_model(family), limits=LIMITS)
    assert "primitive" not in caplog.text


@pytest.mark.parametrize(("family", "forgets"), [("mamba", True), ("qwen3_5_hybrid", False)])
def test_a_scan_that_forgets_its_state_is_noticed_in_half_precision(family, forgets):
    assert Engine(build_model(family).to(torch.bfloat16)).fast.goes_token_by_token == forgets


def test_a_model_that_reads_ahead_is_refused():
    model = transformers.BertLMHeadModel(transformers.BertConfig(**SIZES, is_decoder=False)).eval()
    with pytest.raises(ModelError, match=r"BertLMHeadModel cannot be evaluated .* reads ahead"):
        Engine(model)


def test_a_model_whose_cache_is_wrong_generates_without_it(caplog):
    model = build_model("bloom")
    model.transformer.ln_f.register_forward_hook(lambda _, __, output: 2 * output if output.shape[1] == 1 else output)
    [output] = collect(Engine(model).generate([GenerationJob([5, 6, 7], 4)]))
    assert output.logprobs == pytest.approx(token_logprobs(model, [5, 6, 7], output.ids), abs=1e-4)
    assert "reads its whole text again" in caplog.text


@pytest.mark.parametrize("family", ["bloom", "lfm2_hybrid"])
def test_replies_with_different_allowances_share_a_batch_and_go_on_in_rounds(family, monkeypatch):
    monkeypatch.setattr("holieval.engine.plain.FIRST_ROUND", 4)
    model = build_model(family)
    engine = Engine(model, limits=replace(LIMITS, least_saving=16))
    jobs = [
        GenerationJob(ids(20, 0) + ids(n, n), 400 + n, should_stop=lambda ids, n=n: len(ids) == 3 * n)
        for n in (1, 2, 3)
    ]
    batches = list(engine.generate(jobs))
    assert [sorted(index for index, _ in batch) for batch in batches] == [[0], [1, 2]]
    for job, output in zip(jobs, collect(batches), strict=True):
        assert output.logprobs == pytest.approx(token_logprobs(model, job.prompt, output.ids), abs=1e-4)


def test_a_model_whose_generate_ignores_our_choices_is_decoded_without_it():
    model = build_model("bloom")
    model.generate = lambda **_: None
    [output] = collect(Engine(model).generate([GenerationJob([5, 6, 7], 4)]))
    assert output.ids == forward_logprobs(model, [5, 6, 7], output.ids).argmax(-1).tolist() and len(output.ids) == 4
