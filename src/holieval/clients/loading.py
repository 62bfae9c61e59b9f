"""Everything that needs transformers to read a checkpoint. torch and transformers are imported on first use."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from holieval.clients.checkpoint import Checkpoint
from holieval.core.garbage import importing_libraries
from holieval.errors import HolievalError, InputError, ModelError, describe, is_debugging

log = logging.getLogger("holieval")

_DEFAULT_WINDOW = 2048  # lm-evaluation-harness's, for a model that states none


@contextmanager
def reading(what: str, kind: type[HolievalError] = ModelError) -> Iterator[None]:
    """Turns transformers' many exceptions into one line, and hides its own bars and warnings."""
    try:
        with nullcontext() if is_debugging() else _quiet_transformers():
            yield
    except HolievalError:
        raise
    except Exception as error:
        fix = " If you trust its code, give --trust-remote-code." if "trust_remote_code" in str(error) else ""
        raise kind(f"cannot load {what}. {describe(error)}{fix}") from error


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Hides bars such as "Loading weights". The bars of downloads are the Hub's, and stay."""
    with importing_libraries():
        from transformers.utils import logging as their_logging

    verbosity = their_logging.get_verbosity()
    hook = their_logging.set_tqdm_hook(lambda make, arguments, options: make(*arguments, **options | {"disable": True}))
    if "TRANSFORMERS_VERBOSITY" not in os.environ and verbosity == logging.WARNING:
        their_logging.set_verbosity_error()
    try:
        yield
    finally:
        their_logging.set_verbosity(verbosity)
        their_logging.set_tqdm_hook(hook)


def load_tokenizer(checkpoint: Checkpoint, trust: bool) -> Any:
    with reading(f"the tokenizer of {checkpoint.source}", InputError):
        with importing_libraries():
            from transformers import AutoTokenizer

        is_local = not trust and _tokenizer_is_downloaded(checkpoint)
        tokenizer = AutoTokenizer.from_pretrained(
            checkpoint.source, revision=checkpoint.commit, trust_remote_code=trust, local_files_only=is_local
        )
    # Given only a config.json, transformers builds an empty tokenizer rather than fail.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise InputError(
            f"{checkpoint.source} has no tokenizer files. Save them there, or name a tokenizer with --tokenizer."
        )
    tokenizer.chat_template = tokenizer.chat_template or _processor_template(checkpoint)
    return tokenizer


def _tokenizer_is_downloaded(checkpoint: Checkpoint) -> bool:
    """Whether transformers would build the same tokenizer without asking the Hub.

    Without a tokenizer.json it goes by the Hub's list of files, and for Mistral's mended pattern by the Hub's tags.
    """
    if not (checkpoint.folder / "tokenizer.json").is_file() or not checkpoint.is_downloaded():
        return False
    return not checkpoint.read("tokenizer_config.json").get("fix_mistral_regex")


def _processor_template(checkpoint: Checkpoint) -> str | None:
    """The chat template that some multimodal checkpoints keep for their processor alone."""
    if "vision_config" not in checkpoint.read("config.json"):
        return None
    with reading(f"the chat template of {checkpoint.source}", InputError):
        from transformers.utils import cached_file

        options = {"revision": checkpoint.commit, "_raise_exceptions_for_missing_entries": False}
        path = cached_file(checkpoint.source, "chat_template.json", **options)
        return json.loads(Path(path).read_bytes())["chat_template"] if path else None


def load_config(checkpoint: Checkpoint, trust: bool) -> Any:
    with reading(f"the config of {checkpoint.source}", InputError):
        with importing_libraries():
            from transformers import AutoConfig

        return AutoConfig.from_pretrained(checkpoint.source, revision=checkpoint.commit, trust_remote_code=trust)


def traits(config: Any, tokenizer: Any) -> dict[str, Any]:
    """The model's window, found as lm-evaluation-harness finds it, and whether it is an encoder-decoder model."""
    kinds = getattr(config, "architectures", None) or []
    if any(kind.endswith(("ForMaskedLM", "Classification", "ForQuestionAnswering")) for kind in kinds):
        raise InputError(f"{config.name_or_path} is a {kinds[0]}, not a model that writes text. Give a language model.")
    text_config = config.get_text_config()
    stated = [getattr(text_config, name, None) for name in ("n_positions", "max_position_embeddings", "n_ctx")]
    stated.append(tokenizer.model_max_length if tokenizer.model_max_length < 10**9 else None)
    return {
        "length": next((int(length) for length in stated if length), _DEFAULT_WINDOW),
        "encoder_decoder": bool(getattr(config, "is_encoder_decoder", False)),
    }


def load_model(base: Checkpoint, adapter: Checkpoint | None, device: str, dtype: str, options: dict[str, Any]) -> Any:
    """The model on its device, with any adapter. `options` go to `from_pretrained`."""
    with reading(f"the model {base.source}"):
        with importing_libraries():
            import torch
            import transformers.modeling_utils

        config = load_config(base, options["trust_remote_code"])
        if "thinker_config" in config.sub_configs:  # the rest of Qwen's Omni models only turns the text into speech
            config = config.thinker_config
            options = options | {"config": config}
        auto = auto_class(config)
        options = {"dtype": dtype if dtype == "auto" else getattr(torch, dtype), **options}
        is_placed_by_us = not options.keys() & {"device_map", "max_memory"}
        if "device_map" not in options:
            options["device_map"] = _placement(auto, config, device, options)
        if isinstance(quantization := options.get("quantization_config"), dict) and "quant_method" not in quantization:
            options["quantization_config"] = transformers.BitsAndBytesConfig(**quantization)
        # A model's own code may come from another repository.
        options["local_files_only"] = not options["trust_remote_code"] and base.is_downloaded()
        model, report = auto.from_pretrained(base.source, revision=base.commit, output_loading_info=True, **options)
    if missing := sorted(report["missing_keys"]):
        raise ModelError(
            f"{base.source} lacks {len(missing)} of the model's weights, such as {missing[0]}. "
            "They would be random, and so would the scores. Save the whole model."
        )
    spilled = {"cpu", "disk"} if device.startswith("cuda") else {"disk"}
    if is_placed_by_us and spilled & set(getattr(model, "hf_device_map", {}).values()):
        log.warning(
            "The model does not fit on %s, so some of its layers are loaded again for each batch, which is slow. A "
            "smaller --dtype may make it fit.",
            device,
        )
    return _with_adapter(model, adapter) if adapter else model


def auto_class(config: Any) -> Any:
    """The class that loads this kind of model for text. A multimodal model without a text-only class loads whole."""
    import transformers

    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    has_own_code = "AutoModelForCausalLM" in (getattr(config, "auto_map", None) or {})
    has_text_class = has_own_code or type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    if not has_text_class and type(config) in transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING:
        return transformers.AutoModelForMultimodalLM
    return transformers.AutoModelForCausalLM


def check_device(device: str) -> None:
    with importing_libraries():
        import torch

    place = torch.device(device)
    if place.type != "cpu" and (place.index or 0) >= getattr(torch, place.type).device_count():
        raise InputError(f"the device {device!r} is not available to torch {torch.__version__}. Try --device cpu.")


def _placement(auto: Any, config: Any, device: str, options: dict[str, Any]) -> str | None:
    """The device map: one device if the weights leave room to work there, else `auto`, with `max_memory` set."""
    import psutil
    import torch

    place = torch.device(device)
    if "max_memory" in options:
        return "auto"
    if place.index is not None or place.type not in ("cpu", "cuda"):
        return device
    with torch.device("meta"):
        skeleton = auto.from_config(config, trust_remote_code=options["trust_remote_code"])
    skeleton.tie_weights()
    dtype = (config.dtype or torch.float32) if options["dtype"] == "auto" else options["dtype"]
    host = psutil.virtual_memory().available
    free = torch.cuda.mem_get_info(place)[0] if place.type == "cuda" else host
    if skeleton.num_parameters() * dtype.itemsize < 0.85 * free:
        return None if place.type == "cpu" else device
    gpus = range(torch.cuda.device_count() if place.type == "cuda" else 0)
    options["max_memory"] = memory_for_weights([torch.cuda.mem_get_info(gpu)[0] for gpu in gpus], host)
    return "auto"


def memory_for_weights(free_on_gpus: Sequence[int], free_on_host: int) -> dict[int | str, int]:
    """How much of each device accelerate may fill. It spreads weights evenly, and offloads only what the GPUs refuse.

    A GPU keeps back just enough to work in: small passes are far faster than offloading.
    """
    limits: dict[int | str, int] = {}
    for gpu, free in enumerate(free_on_gpus):
        limits[gpu] = max(free - max(free // 25, 2**30), 0)
    return limits | {"cpu": int(0.7 * free_on_host)}


def _with_adapter(model: Any, adapter: Checkpoint) -> Any:
    with reading(f"the adapter {adapter.source}"):
        from peft import PeftModel

        return PeftModel.from_pretrained(model, adapter.source, revision=adapter.commit).eval()


@contextmanager
def offload_folder(cache_path: Path) -> Iterator[str]:
    """A folder for offloaded weights. It is in the cache folder, since the temporary one is often memory."""
    import shutil
    import uuid

    folder = cache_path / "offload" / uuid.uuid4().hex
    try:
        yield str(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
