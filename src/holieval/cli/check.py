"""`holieval check`."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from holieval.cli.flags import add_flags, read_group
from holieval.cli.parser import Parser
from holieval.cli.terminal import library_bars
from holieval.core.settings import LocalSettings, ModelSettings, Settings
from holieval.errors import InputError

if TYPE_CHECKING:
    from holieval.engine.engine import Engine
    from holieval.engine.trials import Trial

_ABOUT = "Compare holieval's fast paths with the model's own forward pass on this machine, and time both."
_EXAMPLES = """examples:
  holieval check
  holieval check --model Qwen/Qwen3-8B --device cuda

It needs no data set and saves nothing. The exit status is 1 if a fast path gives other results."""
_PATHS = {
    "trie": "trie (shared text is computed once)",
    "snapshots": "snapshots (shared text is computed once, and the recurrent state is saved there)",
    "plain": "plain (the model's own code, on padded batches)",
}


def check_command(words: Sequence[str]) -> int:
    from holieval.clients.names import DEFAULT_MODEL

    parser = Parser("holieval check", _ABOUT, epilog=_EXAMPLES)
    parser.add_argument("--model", metavar="M", default=DEFAULT_MODEL, help=f"a local model (default: {DEFAULT_MODEL})")
    add_flags(parser, ModelSettings, "model_args", "revision")
    add_flags(parser, LocalSettings, "device", "dtype", "batch_size", "trust_remote_code", "cache_dir")
    add_flags(parser, Settings, "local_path")
    flags = parser.read(words)

    from holieval.clients.local import LocalClient
    from holieval.clients.vllm_client import VllmClient
    from holieval.config.models import Models

    models = Models(read_group(Settings, flags), flags.model)
    model = models.get(models.chosen[0].name)
    client = model.client
    if not isinstance(client, LocalClient) or isinstance(client, VllmClient):
        raise InputError(f"{flags.model} is not computed by holieval's own engine. Give a Hub id or a folder.")
    client.check([])

    from holieval.engine.engine import Engine
    from holieval.engine.trials import run_trials

    try:
        with library_bars(True):
            # Without a way to reload it, the engine leaves the model as it is, so the plain pass is truly its own.
            engine = Engine(client.load_model(), batch_size=client.settings.batch_size)
        trials = []
        for trial in run_trials(engine, model.window.length or sys.maxsize) if engine.fast else ():
            print(f"Checked {trial.name}.", file=sys.stderr)
            trials.append(trial)
        print("```", *_facts(flags.model, engine), "", _results(trials), "```", sep="\n")
    finally:
        client.close()
    if all(trial.agrees for trial in trials):
        return 0
    print("A fast path differs. Run with --engine plain, and paste the block above into a bug report.", file=sys.stderr)
    return 1


def _facts(name: str, engine: "Engine") -> list[str]:
    import torch

    from holieval.engine.patches import devices_of
    from holieval.store.provenance import hardware, versions
    from holieval.text.printable import printable

    machine, described, limits, known = hardware(), engine.describe(), engine.limits, versions()
    places = ", ".join("offloaded" if each.type == "meta" else str(each) for each in devices_of(engine.plain.model))
    software = [f"{name} {known[name]}" for name in ("holieval", "python", "torch", "transformers")]
    if torch.version.cuda:
        software.append(f"CUDA {torch.version.cuda}")
    facts = {
        "model": f"{name} ({type(engine.plain.inner).__name__}, {described['dtype']})",
        "device": places if described["device"] == places else f"{described['device']} ({places})",
        "machine": f"{machine['system']}, {machine['processor']}, threads: {described['threads']}",
        "software": ", ".join(software),
        "path": _PATHS[engine.path] + (f", because {engine.why_not_fast}" if engine.why_not_fast else ""),
        "limits": f"{limits.pass_tokens:,} tokens a pass, {limits.sequences} sequences, "
        f"{limits.cache_bytes / 2**30:.1f} GiB for keys and values",
    }
    if engine.network and engine.plain.device.type == "cuda":
        capture = engine.network.capture
        unused = f"not used: {capture.failure or 'the model is not on one GPU'}"
        why_not = engine.why_not_triton or "they need Triton and an NVIDIA GPU since Ampere"
        facts["attention"] = "Triton kernels" if limits.triton else f"torch's, and no Triton kernels: {why_not}"
        facts["CUDA graphs"] = f"{capture.replays} steps replayed" if capture.recorder else unused
    return [printable(f"{label + ':':13}{text}") for label, text in facts.items()]


def _results(trials: Sequence["Trial"]) -> str:
    from holieval.results.table import TextTable

    if not trials:
        return "This model has no fast path, so there is nothing to compare."
    headings = ["work", "fast, s", "plain, s", "ratio", "difference", "allowed", "results"]
    rows = [
        [
            trial.name,
            f"{trial.seconds:.2f}",
            f"{trial.plain_seconds:.2f}",
            f"{trial.plain_seconds / trial.seconds:.1f}x",
            f"{trial.difference:.1e}",
            f"{trial.allowed:.1e}",
            "agree" if trial.agrees else "DIFFER",
        ]
        for trial in trials
    ]
    return str(TextTable(headings, rows, tuple(headings[1:-1]))).rstrip()
