"""A model from a folder or the Hub, computed by vLLM in this process.

What follows `vllm/` is a Hub id or folder. `--model vllm --model_args pretrained=NAME` and a deployment with
`class_name: vllm` work too. Prompts, stops and end tokens are handled as for a local model, with its options
`revision`, `tokenizer`, `dtype`, `trust_remote_code`, `add_bos_token` and `apply_chat_template`. Any other option goes
to vLLM, such as `max_model_len`, `quantization` or `tensor_parallel_size`, and enters the fingerprint unless it is
known to bear only on speed. `--batch-size` sets `max_num_seqs`. vLLM applies the sampling settings itself; after a
thought is closed at its `thinking_budget`, the presence and frequency penalties count only what follows.

The window is two tokens shorter than a local model's, and samples differ from the local engine's. Each scored choice
computes its whole prompt again. PEFT adapters and encoder-decoder models are refused. With `tensor_parallel_size` above
1 the work is in other processes, so memory and energy are not reported. It has not been run on a GPU, or with
`--workers`.

`python checks/vllm_parity.py` compares vLLM with the local engine on SmolLM2-135M-Instruct in float32, six instances a
run. With a CPU build of vLLM 0.32.0, every text, greedy choice and score was the same, and no log-probability differed
by more than 6e-5.
"""

import os
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from holieval.clients import loading
from holieval.clients.local import LocalClient
from holieval.core.options import options_of
from holieval.core.settings import LocalSettings
from holieval.core.typed import from_mapping
from holieval.core.window import Window
from holieval.errors import InputError, require, unknown
from holieval.registry import register
from holieval.store.provenance import package_version

_AS_FOR_LOCAL = ("revision", "tokenizer", "add_bos_token", "apply_chat_template")
_SETTINGS = tuple(option.name for option in options_of(LocalSettings))
# Any other option may change results, and so enters the fingerprint.
_ONLY_SPEED = (
    *("tensor_parallel_size", "pipeline_parallel_size", "enable_expert_parallel", "distributed_executor_backend"),
    *("gpu_memory_utilization", "kv_cache_memory_bytes", "cpu_offload_gb", "swap_space", "download_dir"),
    *("max_num_seqs", "max_num_batched_tokens", "enable_prefix_caching", "enable_chunked_prefill", "enforce_eager"),
    *("disable_custom_all_reduce", "disable_log_stats"),
)
_REFUSED = {
    "model": "Give the model as --model vllm/NAME.",
    "tokenizer_revision": "Give tokenizer=NAME@REVISION.",
    "hf_token": "The Hub's token is read from HF_TOKEN, or from `hf auth login`.",
    "generation_config": "Give sampling settings in --gen-kwargs, so that they are saved with the run.",
    "override_generation_config": "Give sampling settings in --gen-kwargs, so that they are saved with the run.",
    "logprobs_mode": "Scores need the model's own log-probabilities.",
}
# It would otherwise start a second process, log to stdout, and report its use to its makers.
_ENVIRONMENT = {
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_NO_USAGE_STATS": "1",
}


@dataclass(frozen=True)
class _UsualOptions:
    """The options of vLLM that are checked without importing it. None leaves the choice to it."""

    max_model_len: int | None = None
    quantization: str | None = None
    kv_cache_dtype: str | None = None
    tensor_parallel_size: int | None = None
    gpu_memory_utilization: float | None = None
    cpu_offload_gb: float | None = None
    max_num_seqs: int | None = None
    max_num_batched_tokens: int | None = None
    enable_prefix_caching: bool | None = None
    enforce_eager: bool | None = None


def _set_environment() -> None:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)


@register("vllm")
class VllmClient(LocalClient):
    """A model that vLLM computes in this process."""

    def __init__(self, pretrained_model_name_or_path: str, **options: Any) -> None:
        shared = {name: options.pop(name) for name in (*_AS_FOR_LOCAL, *_SETTINGS) if name in options}
        super().__init__(pretrained_model_name_or_path, **shared)
        usual = {field.name: options.pop(field.name) for field in fields(_UsualOptions) if field.name in options}
        given = asdict(from_mapping(_UsualOptions, usual, "option"))
        self._given = {name: value for name, value in given.items() if value is not None} | options
        if self._given.get("max_model_len", 4) < 4:
            raise InputError(f"max_model_len is {given['max_model_len']}, but must be 4 or more")
        self._check_names(options)
        has_workers = os.environ.get("VLLM_ENABLE_V1_MULTIPROCESSING", "0") != "0"
        is_spread = any(self._given.get(name, 1) != 1 for name in ("tensor_parallel_size", "pipeline_parallel_size"))
        self.in_process = not has_workers and not is_spread

    def _check_names(self, others: Collection[str]) -> None:
        """Refuse options that the installed vLLM lacks. It is imported only if there are some beyond the usual."""
        for name in others:
            if name in _REFUSED:
                raise InputError(f"vLLM's option {name} cannot be set here. {_REFUSED[name]}")
        require(f"the model {self.name}", "vllm")
        if others:
            _set_environment()
            with loading.reading("vLLM"):
                from holieval.engine.vllm_engine import option_names

                known = option_names()
            for name in others:
                if name not in known:
                    raise unknown("option", name, [*known, *_AS_FOR_LOCAL])

    def _identify(self) -> dict[str, Any]:
        if adapter := self.checkpoints[1]:
            raise InputError(f"{adapter.source} is a PEFT adapter. Merge it into its model, or run it without vLLM.")
        own = {name: value for name, value in self._given.items() if name not in _ONLY_SPEED}
        return super()._identify() | {"engine": {"vllm": package_version("vllm"), **own}}

    def load_window(self) -> Window:
        window = super().load_window()
        if window.encoder_decoder:
            raise InputError(f"{self.name} is an encoder-decoder model. Run it without vLLM.")
        length = self._given.get("max_model_len") or window.length
        # Adapters count on the last token never being read. vLLM reads it, and generates one more.
        return replace(window, length=length and length - 2, request_length=length)

    @property
    def engine(self) -> Any:
        if self._engine is None:
            _set_environment()
            base = self.checkpoints[0]
            options: dict[str, Any] = {"model": base.source, "revision": base.commit, "trust_remote_code": self.trust}
            options |= {"tokenizer": self._tokenizer_source.source, "tokenizer_revision": self._tokenizer_source.commit}
            options |= {"dtype": self.dtype, "max_model_len": self.window().request_length, **self._given}
            with self.reading_files(), loading.reading(f"the model {base.source} in vLLM"):
                from holieval.engine.vllm_engine import VllmEngine

                engine: Any = VllmEngine(options | ({"max_num_seqs": n} if (n := self.settings.batch_size) else {}))
                self._resources.callback(engine.close)
            self._engine = engine
        return self._engine

    def _generation_config(self) -> dict[str, Any]:
        return self.engine.generation_config

    def _memory_holders(self) -> list[Any]:
        return []

    def close(self) -> None:
        self._resources.close()  # first, or the engine would outlive the freeing of memory
        super().close()
