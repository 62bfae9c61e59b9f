"""Faster ways to compute the same layers, at the same precision."""

import ctypes
import math
import mmap
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from statistics import geometric_mean

import psutil
import torch
from torch import Tensor
from torch.nn import functional

from holieval.engine.norms import fused_norm
from holieval.engine.patches import Patch, devices_of, is_untouched

Linear = Callable[[Tensor], Tensor]

_TANH_GELUS = {"NewGELUActivation", "AccurateGELUActivation"}  # written out in eight tensor operations
_FEWEST_PACKED = 2**16  # the numbers in a weight that repays packing
_PIECE = 2**17  # numbers widened at once where the device cannot multiply halves into float32


def wide_dtype(dtype: torch.dtype) -> torch.dtype:
    """The type for what goes into a softmax, which needs at least float32."""
    return torch.promote_types(dtype, torch.float32)


def widened(tensor: Tensor) -> Tensor:
    return tensor.to(wide_dtype(tensor.dtype))


@cache
def multiplies_into_float32(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether the device can multiply half-precision matrices and keep the float32 result. CUDA can."""
    ones = torch.ones(1, 8, 8, dtype=dtype, device=device)
    try:
        torch.bmm(ones, ones, out_dtype=torch.float32)
    except (RuntimeError, TypeError):
        return False
    return True


def products(left: Tensor, right: Tensor) -> Tensor:
    """A batched matrix product in at least float32, without a float32 copy of `right`, which holds keys or values.

    In half precision attention logits lose too many digits, and pythia's overflow.
    """
    if left.dtype == wide_dtype(left.dtype):
        return torch.bmm(left, right)
    if multiplies_into_float32(left.device, left.dtype):
        return torch.bmm(left, right, out_dtype=torch.float32)
    result = left.new_empty(len(left), left.shape[1], right.shape[2], dtype=torch.float32)
    step = max(_PIECE // right[0].numel(), 1)
    for some_left, some_right, some_result in zip(left.split(step), right.split(step), result.split(step), strict=True):
        torch.bmm(some_left.float(), some_right.float(), out=some_result)
    return result


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """Keeps torch's attention off cuDNN, which makes a new plan for every new length, and ours seldom repeat."""
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_enabled)


def _onednn(weight: Tensor, bias: Tensor | None) -> Linear:
    """A linear layer on oneDNN, with its weight laid out once, ahead of time."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), 512)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")


def _tanh_gelu(x: Tensor) -> Tensor:
    if x.device.type != "cpu" or x.dtype != torch.float32:
        return functional.gelu(x, approximate="tanh")
    # (1 + tanh u) / 2 is sigmoid 2u, and torch's tanh is slow on a CPU.
    scale = 2 * math.sqrt(2 / math.pi)
    return x.square().mul_(0.044715 * scale).add_(scale).mul_(x).sigmoid_().mul_(x)


def _time_ratio(layer: Linear, other: Linear, x: Tensor) -> float:
    """The best time of one layer over that of the other. They take turns, so that a busy moment slows both."""
    times: tuple[list[float], list[float]] = [], []
    for _ in range(5):
        for each, own in zip((layer, other), times, strict=True):
            start = time.perf_counter()
            each(x)
            own.append(time.perf_counter() - start)
    return min(times[0]) / min(times[1])


@cache
def onednn_wins() -> bool:
    """Whether to use oneDNN. PyTorch uses MKL, which is up to three times slower on AMD processors.

    The oneDNN operators are private, so they are tried before they are trusted. They are timed on the rows of a pass
    and on the few of a decoding step, and are kept unless clearly slower, so that noise does not decide.
    """
    generator = torch.Generator().manual_seed(0)
    weight, x = (torch.randn(rows, 768, generator=generator, dtype=torch.float32, device="cpu") for rows in (768, 256))
    plain = partial(functional.linear, weight=weight)
    try:
        fast = _onednn(weight, None)
        if not torch.allclose(fast(x), plain(x), atol=1e-3):
            return False
        return geometric_mean(_time_ratio(fast, plain, rows) for rows in (x, x[:16])) < 1.25
    except (AttributeError, RuntimeError, NotImplementedError):
        return False


def is_linear(module: torch.nn.Module) -> bool:
    """Whether a module is an ordinary linear layer, or GPT-2's transposed one."""
    return type(module) is torch.nn.Linear or type(module).__name__ == "Conv1D"


def linear_weight(module: torch.nn.Module) -> Tensor | None:
    """The [out, in] weight of an ordinary linear layer: not quantised, offloaded or hooked."""
    if not is_linear(module) or not is_untouched(module):
        return None
    weight = module.weight
    if type(weight) is not torch.nn.Parameter or weight.is_meta:
        return None
    return weight if type(module) is torch.nn.Linear else weight.t()


def can_pack(weight: Tensor) -> bool:
    is_in_float32 = weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return weight.device.type == "cpu" and is_in_float32 and weight.numel() >= _FEWEST_PACKED and onednn_wins()


def linear(weight: Tensor, bias: Tensor | None, pack: bool) -> Linear:
    return _onednn(weight, bias) if pack and can_pack(weight) else partial(functional.linear, weight=weight, bias=bias)


def has_room_to_pack(model: torch.nn.Module) -> bool:
    """Whether memory has room for packed weights, which are a second copy."""
    return sum(weight.nbytes for weight in model.parameters()) < psutil.virtual_memory().available / 2


def faster_layers(model: torch.nn.Module, head: torch.nn.Module | None, pack: bool) -> list[Patch]:
    """Patches for those of the model's layers that can be computed faster. The `head` is left as it is."""
    patches: list[Patch] = []
    is_on_gpu = any(device.type == "cuda" for device in devices_of(model))
    for module in model.modules():
        weight = linear_weight(module) if module is not head else None
        if weight is not None and pack and can_pack(weight):
            patches.append((module, "forward", _onednn(weight, module.bias)))
        elif type(module).__name__ in _TANH_GELUS and is_untouched(module):
            patches.append((module, "forward", _tanh_gelu))
        elif is_on_gpu and (norm := fused_norm(module)):
            patches.append((module, "forward", norm))
    return patches


def pack_in_place(model: torch.nn.Module, head: torch.nn.Module) -> bool:
    """Packs linear layers for good, giving back each original's memory as it goes. Says whether there were any.

    A weight becomes NaN, so code that reads it without calling its layer fails the self-check.
    """
    users = Counter(weight.data_ptr() for _, weight in model.named_parameters(remove_duplicate=False))
    packed = False
    for module in model.modules():
        weight = linear_weight(module) if module is not head else None
        if weight is not None and can_pack(weight) and users[weight.data_ptr()] == 1:
            module.forward, packed = _onednn(weight, module.bias), True
            discard_pages(module.weight)
            module.weight.data = weight.new_full((), torch.nan).expand(module.weight.shape)
    return packed


def discard_pages(tensor: Tensor) -> None:
    """Give back the memory of a tensor that is never read again. A mapped checkpoint is otherwise freed only whole."""
    if sys.platform == "linux" and tensor.is_contiguous():
        first = -(-tensor.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
        size = (tensor.data_ptr() + tensor.nbytes - first) // mmap.PAGESIZE * mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(first), ctypes.c_size_t(max(size, 0)), mmap.MADV_DONTNEED)
