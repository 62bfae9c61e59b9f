from pathlib import Path

import pytest

from holieval.clients import checkpoint
from holieval.clients.checkpoint import Checkpoint

ON_DISK = ["config.json", "model.safetensors", "tokenizer.json"]


@pytest.fixture
def snapshot():
    for name in ON_DISK:
        Path(name).touch()
    return Checkpoint("org/model", Path(), "0" * 40)


@pytest.mark.parametrize(
    ("only_on_hub", "is_downloaded"),
    [
        (["README.md", ".gitattributes", "pytorch_model.bin", "tf_model.h5", "onnx/config.json"], True),
        (["special_tokens_map.json"], False),
        (["generation_config.json"], False),
        (["additional_chat_templates/tool_use.jinja"], False),
        (["model-00002-of-00002.safetensors"], False),
        (["vocabulary.of_a_new_kind"], False),
    ],
)
def test_the_hub_is_left_out_only_if_it_has_nothing_more(snapshot, monkeypatch, only_on_hub, is_downloaded):
    monkeypatch.setattr(checkpoint, "_files_on_hub", lambda *_: [*ON_DISK, *only_on_hub])
    assert snapshot.is_downloaded() is is_downloaded


def test_without_the_hubs_list_nothing_is_assumed(snapshot, monkeypatch):
    def refuse(*_):
        raise ConnectionError

    monkeypatch.setattr(checkpoint, "_files_on_hub", refuse)
    assert not snapshot.is_downloaded()
