"""Measurements of the time outside the model. `overhead.py` runs each in a fresh process, on any checkout of holieval.

    python benchmarks/probes.py NAME ARGUMENT

Each prints its figures as JSON.
"""

import json
import os
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _places(scratch: Path) -> dict[str, Any]:
    return {"output_path": scratch, "cache_dir": scratch, "progress": False}


def _questions(scratch: Path, count: int) -> str:
    """The entry for a new file of questions with four choices, each of which is a request."""
    rows = (f"What follows {n}?,{n + 1},{n + 2},{n + 3},{n + 4},{'ABCD'[n % 4]}\n" for n in range(count))
    (scratch / "questions.csv").write_text("question,A,B,C,D,answer\n" + "".join(rows))
    return f"custom:path={scratch / 'questions.csv'},method=multiple_choice_separate_original"


def own_file(scratch: Path, rows: str) -> dict[str, float]:
    """A whole run of the mock model on a user's file, and the same call again."""
    import holieval as he

    he.run(_questions(scratch, 5), models="mock", suite="imports", **_places(scratch))
    entry = _questions(scratch, int(rows))
    first, [run] = _timed(lambda: he.run(entry, models="mock", **_places(scratch)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    again, _ = _timed(lambda: he.run(entry, models="mock", **_places(scratch)))
    size = sum(file.stat().st_size for file in run.path.iterdir())
    return {"seconds": first, "again": again, "requests": run["n_requests"], "peak": peak, "bytes": size}


def start(scratch: Path, model: str) -> dict[str, float]:
    """The seconds until the model's first pass, with an empty cache, after torch and transformers are imported."""
    import torch
    import transformers  # noqa: F401

    def stop(*_: object) -> None:
        print(json.dumps({"seconds": time.perf_counter() - began}), flush=True)
        shutil.rmtree(scratch)
        os._exit(0)

    torch.nn.modules.module.register_module_forward_pre_hook(stop)
    began = time.perf_counter()
    import holieval as he

    he.run("everyday_quiz:protocol=lm_eval", models=model, limit=1, **_places(scratch))
    raise RuntimeError("the model made no pass")


def loaded(scratch: Path, model: str) -> dict[str, float]:
    """The seconds of a second run on a model in memory, less those of its requests."""
    import transformers

    import holieval as he

    pair = transformers.AutoModelForCausalLM.from_pretrained(model), transformers.AutoTokenizer.from_pretrained(model)

    def run(limit: int) -> he.Runs:
        return he.run("everyday_quiz:protocol=lm_eval", models=[pair], limit=limit, **_places(scratch))

    run(1)
    seconds, [second] = _timed(lambda: run(2))
    return {"seconds": seconds - sum(line["runtime_ms"] or 0 for line in second.results()) / 1000}


def summarize(scratch: Path, runs: str) -> dict[str, float]:
    """The seconds of a report on so many models, with one run of 50 questions each, and on a tenth as many."""
    import holieval as he
    from holieval.testing import MockClient

    entry = _questions(scratch, 50)
    real = he.run(entry, models=[MockClient(str(n), name=f"m{n}") for n in range(10)], **_places(scratch))
    seconds = {}
    for name, count in (("imports", 2), ("tenth", int(runs) // 10), ("seconds", int(runs))):
        for number in range(count):
            run, model = real[number % len(real)], f"model-{number}"
            names = {"name": f"custom:model={model}", "model": model, "model_deployment": model}
            folder = shutil.copytree(run.path, scratch / name / "runs/default" / names["name"])
            (folder / "manifest.json").write_text(json.dumps(run.manifest | names))
        seconds[name], _ = _timed(lambda name=name: he.report(scratch / name, scratch / "report.html"))
    return seconds


if __name__ == "__main__":
    probe = {each.__name__: each for each in (own_file, start, loaded, summarize)}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(probe(Path(folder), sys.argv[2])))
