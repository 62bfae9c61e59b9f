"""A model stays the one that was fingerprinted, whatever is written over its files."""

import shutil
from pathlib import Path

import psutil
import pytest
import torch
import transformers
from tiny_models import build_model, build_tokenizer, save_model

import holieval as he
from holieval.clients import loading, weights
from holieval.clients.classifier import ClassifierClient
from holieval.clients.embedder import EmbedderClient
from holieval.clients.loaded import LoadedClient
from holieval.clients.local import LocalClient
from holieval.core.request import ClassifyRequest, EmbedRequest

SCORE = he.ScoreRequest("My note is", " green")
ON_DISK = {"model.embed_tokens": "cpu", "model.rotary_emb": "cpu", "model.norm": "cpu"} | {
    "model.layers": "disk",
    "lm_head": "disk",
}


def answer(client, request=SCORE):
    [(_, result)] = client.execute([request])
    assert result.success
    return result.embedding or [completion.logprob for completion in result.completions]


def write_over(name="model.safetensors"):
    shutil.copyfile(Path("newer", name), Path("last", name))


@pytest.mark.parametrize("options", [{}, {"device_map": ON_DISK}])
def test_a_local_model(options):
    save_model("newer", seed=1)
    client = LocalClient(save_model("last"), dtype="float32", **options)
    before = answer(client)
    write_over()
    assert answer(client) == before != answer(LocalClient("last"))


def test_a_pickled_checkpoint():
    for seed, folder in enumerate(["last", "newer"]):
        Path(save_model(folder), "model.safetensors").unlink()
        torch.save(build_model(seed=seed).state_dict(), f"{folder}/pytorch_model.bin")
    client = LocalClient("last")
    before = answer(client)
    write_over("pytorch_model.bin")
    assert answer(client) == before != answer(LocalClient("last"))


def test_a_model_that_the_user_loaded():
    save_model("newer", seed=1)
    client = LoadedClient(transformers.AutoModelForCausalLM.from_pretrained(save_model("last")), build_tokenizer())
    before = client.fingerprint(), answer(client)
    write_over()
    assert (LoadedClient(client.model, build_tokenizer()).fingerprint(), answer(client)) == before


@pytest.mark.reference
def test_an_adapter_and_its_base():
    from peft import LoraConfig, get_peft_model

    for seed, folder in enumerate(["last", "newer"]):
        adapted = get_peft_model(build_model(seed=seed), LoraConfig(init_lora_weights=False))
        adapted.peft_config["default"].base_model_name_or_path = save_model(f"{folder}/base", seed=seed)
        adapted.save_pretrained(folder)
    client = LocalClient("last")
    before = answer(client)
    write_over("adapter_model.safetensors")
    write_over("base/model.safetensors")
    assert answer(client) == before != answer(LocalClient("last"))


@pytest.mark.parametrize(
    ("open_client", "request_"),
    [
        (lambda: ClassifierClient("last"), ClassifyRequest("My note")),
        (lambda: EmbedderClient("last", pooling="mean"), EmbedRequest("My note")),
    ],
)
def test_a_classifier_and_an_embedder(open_client, request_):
    for seed, folder in enumerate(["last", "newer"]):
        config = build_model(seed=seed).config  # which also seeds torch
        transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
        build_tokenizer().save_pretrained(folder)
    client, not_loaded_yet = open_client(), open_client()
    before = answer(client, request_)
    write_over()
    assert answer(client, request_) == before != answer(open_client(), request_)
    with pytest.raises(he.HolievalError, match="changed after this command started"):
        answer(not_loaded_yet, request_)


def test_weights_that_are_swapped_only_while_they_load_are_refused(monkeypatch):
    def load_the_other(*arguments, load=loading.load_model):
        write_over()
        model = load(*arguments)
        weights.detach_from_files(model)
        shutil.copyfile("first/model.safetensors", "last/model.safetensors")
        return model

    save_model("newer", seed=1)
    shutil.copytree(save_model("last"), "first")
    monkeypatch.setattr(loading, "load_model", load_the_other)
    with pytest.raises(he.HolievalError, match="changed after this command started"):
        answer(LocalClient("last"))


def test_another_tokenizer_is_not_remembered_under_the_old_fingerprint():
    client = LocalClient(save_model("last", hidden_size=16))
    client.fingerprint()
    build_tokenizer(add_bos=True).save_pretrained("last")
    with pytest.raises(he.HolievalError, match="changed after this command started"):
        client.window()


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux gives pages back early")
def test_copying_the_weights_does_not_double_the_memory(monkeypatch):
    def discard_and_measure(tensor, discard=weights.discard_pages):
        used.append(psutil.Process().memory_info().rss)
        discard(tensor)

    folder = save_model("last", hidden_size=512, intermediate_size=1024, num_hidden_layers=6)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    used = [psutil.Process().memory_info().rss]
    monkeypatch.setattr(weights, "discard_pages", discard_and_measure)
    weights.detach_from_files(model)
    assert len(used) > 50 and max(used) - used[0] < 1.4 * Path(folder, "model.safetensors").stat().st_size
