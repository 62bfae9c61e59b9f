"""`holieval check`."""

import pytest
from tiny_models import save_model

from holieval.engine.head import Head


@pytest.mark.parametrize(("family", "path", "trials"), [("llama", "trie", 4), ("lfm2_hybrid", "snapshots", 3)])
def test_it_names_the_device_and_path_and_compares_each_kind_of_work(cli, family, path, trials):
    status, block, _ = cli("check", "--model", save_model("model", family), "--device", "cpu")
    assert status == 0 and block.startswith("```\n") and block.endswith("```\n")
    assert "device:      cpu" in block and f"path:        {path}" in block and block.count(" agree") == trials


def test_a_fault_that_shows_only_in_large_passes_is_reported(cli, monkeypatch):
    def logits_in_pieces(self, hidden, *arguments, right=Head.logits_in_pieces):
        return right(self, hidden * (1.01 if len(hidden) > 20 else 1), *arguments)

    monkeypatch.setattr(Head, "logits_in_pieces", logits_in_pieces)
    status, block, messages = cli("check", "--model", save_model("model"))
    assert status == 1 and block.count("DIFFER") == 1 and "--engine plain" in messages


def test_a_model_without_a_fast_path_says_why(cli):
    status, block, _ = cli("check", "--model", save_model("model", "bloom"))
    assert status == 0 and "because its attention cannot be replaced" in block and "nothing to compare" in block


def test_only_local_models_can_be_checked(cli):
    status, _, messages = cli("check", "--model", "mock")
    assert status == 2 and "Give a Hub id or a folder" in messages
