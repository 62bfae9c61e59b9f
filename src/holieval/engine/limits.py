"""How much to do at once, from the device and its free memory. Running out of memory halves these."""

import gc
from collections.abc import Sequence
from importlib.util import find_spec

import psutil
import torch

from holieval.engine.work import Limits

# Only CUDA has a type of exception for it. The last three are MPS's, which also says "out of memory".
_OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "not enough memory",
    "alloc_failed",
    "bad_alloc",
    "invalid buffer size",
    "insufficient memory",
    "erroroutofmemory",
)


def choose_limits(devices: Sequence[torch.device], width: int, batch_size: int | None) -> Limits:
    """Limits for a model on `devices`, whose hidden size is `width`. `batch_size` caps the sequences in a batch."""
    most = batch_size or 256
    if gpus := {device for device in devices if device.type == "cuda"}:
        free = min(map(_free_memory, gpus))
        tokens = min(max(free // 8 // (128 * width), 256), 16384)  # a layer needs a few dozen copies of its input
        triton = _runs_triton(devices)
        return Limits(
            pass_tokens=tokens,
            block_tokens=min(1024, tokens),
            logits=min(max(free // 64, 2**22), 2**28),
            sequences=min(256, most),
            cache_bytes=len(gpus) * free // 2,
            least_saving=1024,
            fixed_shapes=True,
            patience=2 if triton else 8,
            steps_between_prefills=16,
            triton=triton,
        )
    quarter = psutil.virtual_memory().available // 4
    if devices[0].type == "cpu":
        return Limits(512, block_tokens=128, logits=2**23, sequences=min(32, most), cache_bytes=min(quarter, 2**32))
    return Limits(2048, block_tokens=256, logits=2**25, sequences=min(64, most), cache_bytes=quarter, fixed_shapes=True)


def _runs_triton(devices: Sequence[torch.device]) -> bool:
    """Whether all of a model computes on NVIDIA GPUs since Ampere, and Triton is there. torch brings it on Linux."""
    places = {device for device in devices if device.type != "meta"}  # an offloaded weight is computed on a GPU
    is_recent = all(place.type == "cuda" and torch.cuda.get_device_capability(place) >= (8, 0) for place in places)
    return is_recent and not torch.version.hip and find_spec("triton") is not None


def _free_memory(gpu: torch.device) -> int:
    return torch.cuda.mem_get_info(gpu)[0] + torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)


def is_out_of_memory(error: BaseException) -> bool:
    message = str(error).lower()
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(text in message for text in _OUT_OF_MEMORY)


def release_memory(collect: bool = True) -> None:
    """Give back to the device whatever no tensor holds any more. `collect` first frees those that garbage holds."""
    if collect:
        gc.collect()
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
