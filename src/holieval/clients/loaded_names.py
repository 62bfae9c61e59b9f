"""A name for a loaded model that the user did not name, under which a fine-tune cannot pass for its base."""

from functools import cache
from pathlib import Path
from typing import Any

from holieval.clients.checkpoint import Checkpoint, find_checkpoint
from holieval.core.plain import digest
from holieval.errors import InputError

_IS_AS_SAVED: dict[str, bool] = {}
"""By a digest of a checkpoint's files and of a model's weights, whether they were found equal."""


def own_name(model: Any, fingerprint: dict[str, Any] | None) -> str:
    """The name of the model's checkpoint, with a mark added unless the weights are still that checkpoint's."""
    source = model.config.name_or_path
    if not source:
        return type(model).__name__
    name = Path(source).name if Path(source).is_dir() else source
    if fingerprint is None:
        return f"{name}+loaded"
    if _is_as_saved(model, source, fingerprint["weights"]):
        return name
    return f"{name}+loaded-{digest([fingerprint['weights'], fingerprint['structure'], fingerprint['config']])[:6]}"


@cache
def _find_once(source: str) -> Checkpoint:
    """A loaded model's checkpoint. The Hub is asked once, since a newer commit there is not the one that was loaded."""
    return find_checkpoint(source)


def _is_as_saved(model: Any, source: str, weights_hash: str) -> bool:
    """Whether the model is known to have just the weights in its checkpoint's files."""
    try:
        checkpoint = _find_once(source)
        key = digest([source, sorted(checkpoint.stamps().values()), weights_hash])
        if key not in _IS_AS_SAVED:
            _IS_AS_SAVED[key] = _equals_files(model, checkpoint.folder)
    except (InputError, OSError):
        return False
    return _IS_AS_SAVED[key]


def _equals_files(model: Any, folder: Path) -> bool:
    import torch
    from safetensors import SafetensorError, safe_open

    prefix = f"{model.base_model_prefix}."  # some checkpoints are saved without it
    weights = {name.removeprefix(prefix): weight for name, weight in model.state_dict(keep_vars=True).items()}
    unmatched = {id(weight) for weight in model.parameters()}  # tied weights are one, and are saved once
    try:
        for file in folder.glob("model*.safetensors"):
            with safe_open(file, framework="pt") as saved:
                for name in saved.offset_keys():
                    weight = weights.get(name.removeprefix(prefix))
                    if weight is None and not name.endswith("weight"):
                        continue  # an old checkpoint also holds masks, which the model makes itself
                    if weight is None or not torch.equal(saved.get_tensor(name).to(weight.dtype), weight.cpu()):
                        return False
                    unmatched.discard(id(weight))
    except SafetensorError:
        return False
    return not unmatched
