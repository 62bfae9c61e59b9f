"""Whole commands, from a cold start to the table of scores: this holieval, lm-eval, and perhaps another checkout."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Command:
    task: str
    examples: int
    is_in_lm_eval: bool = True


COMMANDS = {
    "mmlu_philosophy_5": Command("mmlu_philosophy", 5),
    "arc_challenge_25": Command("arc_challenge", 25),
    "olmes_arc_challenge_5": Command("arc_challenge:rc::olmes", 5, is_in_lm_eval=False),
    "gsm8k_cot_8": Command("gsm8k_cot", 8),
}
"""The workloads with examples."""


@dataclass(frozen=True)
class Launcher:
    """Runs Python in a fresh process. From inside a data root, lm-eval finds its data sets there."""

    data_root: str | None
    checkout: Path = HERE.parent

    def run(self, *words: object) -> tuple[float, str]:
        """The seconds that the command took, and what it printed."""
        folders = filter(None, [str(self.checkout / "src"), os.environ.get("PYTHONPATH")])
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
        if self.data_root:
            environment["HOLIEVAL_DATA_ROOT"] = self.data_root
        command, start = [sys.executable, *map(str, words)], time.perf_counter()
        done = subprocess.run(command, cwd=self.data_root, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
        return time.perf_counter() - start, done.stdout

    def holieval(self, *words: object, cache: str | None = None) -> float:
        """The seconds of `holieval run`, into an empty folder and by default with an empty cache."""
        with tempfile.TemporaryDirectory() as scratch:
            return self.run("-m", "holieval", "run", *words, "-o", scratch, "--cache-dir", cache or scratch)[0]

    def lm_eval(self, *words: object) -> float:
        """The seconds of lm-eval's command. It saves its samples, as holieval always does."""
        with tempfile.TemporaryDirectory() as scratch:
            return self.run("-m", "lm_eval", *words, "--log_samples", "--output_path", scratch)[0]


def time_command(
    command: Command, workload: dict[str, Any], model: str, setup: tuple[str, str, int], sides: dict[str, Launcher]
) -> dict[str, float]:
    """Each side's seconds on one workload. `setup` is the device, the dtype and lm-eval's batch size."""
    device, dtype, batch_size = setup
    shared = ["--model", "hf", "--model_args", f"pretrained={model},dtype={dtype}", "--device", device]
    shared += ["--tasks", command.task, "--num_fewshot", command.examples, "--limit", workload["items"]]
    if command.is_in_lm_eval:
        theirs = sides["holieval"].lm_eval(*shared, "--batch_size", batch_size)
    else:  # a process that only answers the same requests, which is less than a command would do
        with tempfile.TemporaryDirectory() as scratch:
            (requests := Path(scratch, "requests.json")).write_text(json.dumps(workload))
            theirs, _ = sides["holieval"].run(HERE / "sides.py", requests, model, *setup)
    return {"lm-eval": theirs} | {side: launcher.holieval(*shared) for side, launcher in sides.items()}
