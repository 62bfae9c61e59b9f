"""The example notebook, in a real kernel, with tiny models in place of its downloads."""

import json
import os
from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).parents[2] / "examples/compare_checkpoints.ipynb"


def test_it_is_stored_without_outputs():
    cells = json.loads(NOTEBOOK.read_text("utf-8"))["cells"]
    assert cells and not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.mark.reference
def test_it_runs(tiny, tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient
    from tiny_models import save_model

    later = save_model(tmp_path / "later", seed=1, max_position_embeddings=1024)
    text = NOTEBOOK.read_text("utf-8").replace("distilbert/distilgpt2", tiny).replace("openai-community/gpt2", later)
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # or a kernel of the user's would be taken
        monkeypatch.setitem(os.environ, name, str(tmp_path / name))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    notebook = NotebookClient(nbformat.reads(text, 4), timeout=600, startup_timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.data["text/html"] for output in outputs if output.output_type == "execute_result"]
    scores, comparison, flips, wrong, report = shown
    assert all(word in table for table in (scores, report) for word in ("<table", "before", "after"))
    assert "acc_norm" in scores and "verdict" in comparison and "is_win" in flips and "Question:" in wrong
    assert Path("report.html").stat().st_size > 10_000
