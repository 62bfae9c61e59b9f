"""One side of the comparison, in a process of its own so that its memory is its own."""

import ctypes
import gc
import json
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

_side: dict[str, Any] = {}


def _peak_bytes() -> int | None:
    """On the GPU if one is in use; else resident memory, which only Linux lets us measure afresh."""
    import torch

    if _side["device"].startswith("cuda"):
        return torch.cuda.max_memory_allocated()
    status = Path("/proc/self/status")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 if status.exists() else None


def _reset_peak() -> None:
    import torch

    gc.collect()
    if _side["device"].startswith("cuda"):
        torch.cuda.reset_peak_memory_stats()
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")


def load(side: str, model: str, device: str, dtype: str, warm_up: bool = True) -> None:
    """Both sides are models of lm-eval, so both are timed from text to result, tokenising included."""
    if side == "holieval":
        from holieval.harness.model import HolievalLM

        lm = HolievalLM(model, device=device, dtype=dtype)
    else:
        from lm_eval.models.huggingface import HFLM

        lm = HFLM(model, device=device, dtype=dtype)
        embedding = lm.model.get_input_embeddings()
        embedding.register_forward_pre_hook(lambda _, ids: _side.update(tokens=_side["tokens"] + ids[0].numel()))
    _side.update(name=side, lm=lm, device=device, tokens=0, at_load=0)
    if not warm_up:
        return
    # Loading, the self-checks and each kernel's first call are start-up, which the whole-command time covers.
    measure("loglikelihood", [["One two three four", " five"]], 1)
    _side["at_load"] = _peak_bytes()
    options = {"until": ["six"], "do_sample": False, "max_gen_toks": 2}
    measure("generate_until", [["One two three four", options]], 1)
    if device.startswith("cuda"):  # a long text has a self-check of its own there
        measure("loglikelihood", [["One two three four. " * 100, " Five"]], 1)
        measure("generate_until", [["One two three four. " * 100, options]], 1)


def _tokens() -> int:
    return _side["lm"].client.engine.tokens_computed if _side["name"] == "holieval" else _side["tokens"]


def measure(method: str, arguments: list[list[Any]], batch_size: int) -> dict[str, Any]:
    import torch
    from lm_eval.api.instance import Instance

    lm = _side["lm"]
    lm.batch_size_per_gpu = batch_size
    requests = [Instance(method, {}, tuple(each), index) for index, each in enumerate(arguments)]
    before = _tokens()
    if _side["at_load"]:
        _reset_peak()
    start = time.perf_counter()
    results = getattr(lm, method)(requests, disable_tqdm=True)
    seconds, peak = time.perf_counter() - start, _peak_bytes()
    if _side["device"].startswith("cuda"):  # the other side needs the room
        torch.cuda.empty_cache()
    return {
        "seconds": seconds,
        "tokens": _tokens() - before,
        "peak_bytes": peak and max(peak, _side["at_load"]),
        "batch_size": batch_size,
        "results": [result[0] if isinstance(result, tuple) else result for result in results],
    }


def matrix_rate() -> float:
    """The best FLOP/s that any kernel reaches here on a large product."""
    import torch

    from holieval.engine import kernels

    engine = _side["lm"].client.engine
    device, dtype = engine.plain.device, engine.plain.inner.dtype
    size = 1536 if device.type == "cpu" else 8192
    x, weight = torch.randn(2, size, size, device=device, dtype=dtype)
    best = float("inf")
    for layer in [kernels.linear(weight, None, pack) for pack in (False, True)] * 5:
        start = time.perf_counter()
        layer(x)[0, 0].item()
        best = min(best, time.perf_counter() - start)
    return 2 * size**3 / best


def needed_flops(pairs: list[list[str]]) -> float | None:
    """The products that a dense model's trie needs: each node once, and the last layer and head only where scored."""
    import numpy as np

    from holieval.core.encoding import encode_pairs
    from holieval.engine.trie import Trie, as_key

    client = _side["lm"].client
    if client.engine.path != "trie":
        return None
    model, config = client.engine.plain.inner, client.engine.config
    encoded = encode_pairs(client.tokenizer, [(context, continuation) for context, continuation in pairs])
    keys = [as_key(context, continuation[:-1])[-4 * client.window().length :] for context, continuation in encoded]
    trie = Trie(keys, [len(continuation) for _, continuation in encoded])
    scored, layers = len(np.unique(np.concatenate(trie.last_nodes))), config.num_hidden_layers
    head = model.get_output_embeddings()
    linears = [m for m in model.modules() if type(m).__name__ in ("Linear", "Conv1D") and m is not head]
    per_layer = sum(module.weight.numel() for module in linears) / layers
    attention = 2 * config.hidden_size * float((trie.depths + 1).sum()) * (layers - 1)
    return 2 * (per_layer * (len(trie) * (layers - 1) + scored) + head.weight.numel() * scored + attention)


if __name__ == "__main__":  # lm-eval on a file of requests, for a workload that is none of its tasks
    path, model_name, device_name, dtype_name, batch = sys.argv[1:]
    workload = json.loads(Path(path).read_text())
    load("lm-eval", model_name, device_name, dtype_name, warm_up=False)
    measure(workload["method"], workload["arguments"], int(batch))
