"""Keeps a loaded model apart from its files, so that it stays the model that its fingerprint describes.

transformers maps a checkpoint into memory. Whatever is later written into that file, as by `cp`, shows in the model.
"""

import ctypes
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import xxhash
from torch import Tensor

from holieval.core.plain import digest
from holieval.engine.kernels import discard_pages


def detach_from_files(model: Any, folder: Path | None = None, is_ours: bool = True) -> None:
    """Give the model its own copy of every weight that is still read from a file. No value changes.

    Files that hold weights offloaded to disk are copied into `folder`. If the model `is_ours`, so that nobody else
    holds its tensors, each mapped tensor is dropped from memory once it is copied, and the peak does not grow.
    """
    stores = _offload_stores(model)
    offloaded = [tensor for store in stores for tensor in (store.state_dict or {}).values()]
    for tensors in _mapped_by_storage([*model.parameters(), *model.buffers(), *offloaded]):
        originals = [tensor.data for tensor in tensors]
        for tensor in tensors:
            tensor.data = tensor.data.clone()
        if is_ours:
            for original in originals:
                discard_pages(original)
    if folder is not None:
        _copy_offloaded_files(stores, folder)


def _mapped_by_storage(tensors: Iterable[Tensor]) -> Iterable[list[Tensor]]:
    """The tensors whose memory torch did not allocate, grouped with those that they may overlap."""
    groups: dict[int, list[Tensor]] = {}
    for tensor in tensors:
        is_ordinary = type(tensor.data) is Tensor and tensor.layout == torch.strided and tensor.device.type == "cpu"
        if is_ordinary and not tensor.untyped_storage().resizable() and not tensor.is_shared():
            groups.setdefault(tensor.untyped_storage().data_ptr(), []).append(tensor)
    return groups.values()


def _offload_stores(model: Any) -> list[Any]:
    """accelerate's stores of the weights that it keeps off the device."""
    from accelerate.utils import OffloadedWeightsLoader

    stores = {}
    for module in model.modules():
        outer = getattr(module, "_hf_hook", None)
        for hook in getattr(outer, "hooks", [outer]):
            store = getattr(getattr(hook, "weights_map", None), "dataset", None)
            if isinstance(store, OffloadedWeightsLoader):
                stores[id(store)] = store
    return list(stores.values())


def _copy_offloaded_files(stores: Iterable[Any], folder: Path) -> None:
    copies: dict[str, str] = {}
    entries = {id(entry): entry for store in stores for entry in store.index.values()}  # tied weights share one
    for entry in entries.values():
        source = entry.get("safetensors_file")
        if source is None or Path(source).is_relative_to(folder):
            continue
        if source not in copies:
            folder.mkdir(parents=True, exist_ok=True)
            copies[source] = str(shutil.copyfile(source, folder / f"checkpoint-{len(copies)}.safetensors"))
        entry["safetensors_file"] = copies[source]


def weights_hash(model: Any) -> str | None:
    """A hash of a loaded model's weights and buffers. None if some are offloaded and cannot be read.

    Every weight is read each time, since nothing else shows a change made through `.data`.
    """
    tensors = model.state_dict() | dict(model.named_buffers())  # a checkpoint leaves some buffers out
    if any(type(tensor) is not Tensor or tensor.is_meta for tensor in tensors.values()):
        return None
    hashes: dict[str, str] = {}
    by_memory: dict[tuple[Any, ...], str] = {}  # tied weights are read once
    for name, tensor in tensors.items():
        memory = (tensor.device, tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype)
        if memory not in by_memory:
            by_memory[memory] = tensor_hash(tensor)
        hashes[name] = by_memory[memory]
    return f"xxh128:{digest(hashes)}"


def tensor_hash(tensor: Tensor) -> str:
    """A hash of a tensor's shape, type and values. XXH128 is as fast as memory, and SHA-256 a fifth of that."""
    values = tensor.detach().cpu().contiguous()
    hasher = xxhash.xxh3_128(f"{tuple(values.shape)}{values.dtype}".encode())
    # `numpy()` would mark the tensor for good as one that cannot be resized, and so as one that is mapped from a file.
    hasher.update(memoryview((ctypes.c_ubyte * values.nbytes).from_address(values.data_ptr())))
    return hasher.hexdigest()
