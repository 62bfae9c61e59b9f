"""A model in memory may change in any way between two runs, and the second run gives the changed model's scores."""

import gc
import weakref

import pytest
import torch
from accelerate.hooks import ModelHook, add_hook_to_module
from tiny_models import build_model, build_tokenizer, token_logprobs
from transformers import AttentionInterface
from transformers.models.llama import modeling_llama

import holieval as he
from holieval.clients.loaded import LoadedClient
from holieval.engine import kernels
from holieval.engine.checks import Checks

QUIZ = "everyday_quiz:protocol=lm_eval"
REQUEST = he.ScoreRequest("My note is", " green")


def run(model, limit=1):
    [found] = he.run(QUIZ, models={"mine": (model, build_tokenizer())}, limit=limit, progress=False)
    return found


def logprobs(found):
    return [choice["logprob"] for line in found.results() for choice in line["choices"]]


def expected(found, model):
    encode = build_tokenizer().encode
    pairs = [(line["prompt"], choice["continuation"]) for line in found.results() for choice in line["choices"]]
    return pytest.approx([sum(token_logprobs(model, encode(a), encode(b))) for a, b in pairs], abs=1e-4)


def fingerprint(model):
    return LoadedClient(model, build_tokenizer()).fingerprint()


@pytest.fixture
def checks(monkeypatch):
    """Has an item for each time that the engine compares its scores with a plain pass's."""
    calls, scoring = [], Checks.scoring
    monkeypatch.setattr(Checks, "scoring", lambda *arguments: calls.append(1) or scoring(*arguments))
    return calls


def first_layer(model):
    return model.model.layers[0]


class Doubled(torch.nn.Module):
    def forward(self, hidden):
        return 2 * hidden


def halved_forward(self, hidden, forward=modeling_llama.LlamaMLP.forward):
    return forward(self, hidden) / 2


CHANGES = {
    "a weight, through .data": lambda model, _: model.model.norm.weight.data[3:9].mul_(3),
    "a buffer that is not saved": lambda model, _: model.model.rotary_emb.inv_freq.mul_(0.1),
    "a module's setting": lambda model, _: setattr(first_layer(model).self_attn, "scaling", 9.0),
    "the config": lambda model, _: setattr(model.config, "num_hidden_layers", 1),
    "a module without weights": lambda model, _: setattr(first_layer(model).mlp, "act_fn", torch.nn.Sigmoid()),
    "a module of the user's": lambda model, _: setattr(first_layer(model).mlp, "act_fn", Doubled()),
    "a hook": lambda model, _: model.model.norm.register_forward_hook(lambda _, __, output: 2 * output),
    "a hook that mixes tokens": lambda model, _: model.model.norm.register_forward_pre_hook(
        lambda _, inputs: inputs[0].cumsum(1)
    ),
    "one module's forward": lambda model, _: setattr(first_layer(model).mlp, "forward", torch.zeros_like),
    "a class's forward": lambda _, patch: patch.setattr(modeling_llama.LlamaMLP, "forward", halved_forward),
    "a function of transformers": lambda _, patch: patch.setattr(modeling_llama, "rotate_half", lambda x: x),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_model_is_checked_and_computed_again(change, checks, monkeypatch):
    model = build_model()
    before = logprobs(run(model))
    CHANGES[change](model, monkeypatch)
    after = run(model)
    assert before != expected(after, model), "the change must matter"
    assert logprobs(after) == expected(after, model) and len(checks) >= 2


def test_a_steering_vector_that_changes_under_the_same_hook():
    model, vector = build_model(), torch.zeros(1)
    model.model.norm.register_forward_hook(lambda _, __, output: output + vector)
    before = logprobs(run(model))
    vector += 1
    after = run(model)
    assert before != logprobs(after) == expected(after, model)


def test_a_users_own_hook_of_accelerates_kind_leaves_a_model_unidentified():
    class Steering(ModelHook): ...

    placed, steered = build_model(), build_model()
    add_hook_to_module(first_layer(placed), ModelHook())
    add_hook_to_module(first_layer(steered), Steering())
    assert fingerprint(placed) is not None and fingerprint(steered) is None


def test_the_attention_and_the_precision_are_in_the_fingerprint(monkeypatch):
    model = build_model()
    found = [fingerprint(model)]
    with torch.autocast("cpu"):
        found.append(fingerprint(model))
    model.set_attn_implementation("eager")
    found.append(fingerprint(model))
    assert len({each["structure"] for each in found}) == 3
    monkeypatch.setitem(AttentionInterface._global_mapping, "mine", lambda *_, **__: None)
    model.config._attn_implementation = "mine"
    assert fingerprint(model) is None


@pytest.mark.reference
def test_an_adapter_that_is_added_rescaled_or_switched_off():
    from peft import LoraConfig, get_peft_model

    model = build_model()
    base = logprobs(run(model))
    adapted = get_peft_model(model, LoraConfig(init_lora_weights=False)).eval()
    added = run(adapted)
    assert added.manifest["model_fingerprint"] and base != logprobs(added) == expected(added, adapted)
    first = logprobs(added)
    first_layer(model).self_attn.v_proj.scale_layer(3)
    rescaled = run(adapted)
    assert first != logprobs(rescaled) == expected(rescaled, adapted)
    with adapted.disable_adapter():
        assert logprobs(run(adapted)) == pytest.approx(base, abs=1e-4)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_an_unchanged_model_is_checked_once_and_keeps_its_memory(family, checks):
    model = build_model(family)
    places = [weight.data_ptr() for weight in model.parameters()]
    first = run(model).manifest
    model.train()
    second = run(model, limit=2)
    assert len(checks) == 1 and logprobs(second) == expected(second, model.eval())
    assert second.manifest["client"]["self_check_difference"] == first["client"]["self_check_difference"]
    assert second.manifest["model_fingerprint"] == first["model_fingerprint"] == fingerprint(build_model(family))
    assert [weight.data_ptr() for weight in model.parameters()] == places
    assert all(weight.untyped_storage().resizable() for weight in model.parameters())


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_what_transformers_adds_for_training_leaves_a_model_identified():
    model = build_model()
    model.gradient_checkpointing_enable()
    model.enable_input_require_grads()
    model(input_ids=torch.tensor([[1, 2]]), output_hidden_states=True)
    model.register_buffer("empty", torch.empty(0))
    assert fingerprint(model) is not None


def test_a_run_keeps_no_model_alive():
    model = build_model()
    run(model)
    weight = weakref.ref(model.model.norm.weight)
    del model
    gc.collect()
    assert weight() is None


@pytest.mark.parametrize("is_in_a_cycle", [False, True])
def test_closing_frees_the_engine_and_collects_only_if_it_must(is_in_a_cycle, monkeypatch):
    client = LoadedClient(build_model(), build_tokenizer())
    list(client.execute([REQUEST, he.GenerateRequest("My note", max_tokens=3)]))
    network, collections, collect = weakref.ref(client.engine.network), [], gc.collect
    if is_in_a_cycle:
        network().itself = network()
    monkeypatch.setattr(gc, "collect", lambda: collections.append(collect()))
    client.close()
    assert network() is None and bool(collections) == is_in_a_cycle


def test_weights_are_packed_only_for_work_that_repays_it(monkeypatch, checks):
    asked = []
    monkeypatch.setattr(kernels, "can_pack", lambda weight: asked.append(weight) and False)
    client = LoadedClient(build_model(), build_tokenizer())
    client.check([REQUEST])
    list(client.execute([REQUEST]))
    assert not asked
    client.check([REQUEST] * 300)
    list(client.execute([REQUEST]))
    assert asked and len(checks) == 2
