"""RMS norms in one or two CUDA kernels, in place of the eight in which transformers writes them out."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from holieval.engine.patches import is_untouched

_Norm = Callable[[Tensor, Tensor, float], Tensor]


def _rounded_twice(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    """Llama's, which returns to half precision before it applies the weight."""
    return functional.rms_norm(x, weight.shape, None, eps).mul_(weight)


def _rounded_once(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, eps)


def fused_norm(module: torch.nn.Module) -> Callable[..., Tensor] | None:
    """A `forward` for a module that is an ordinary RMS norm. Many of that name do more, so each is tried.

    It must even round as the module does, or scores in half precision would lie further from the other tools'.
    """
    eps, weight = getattr(module, "variance_epsilon", None), getattr(module, "weight", None)
    if not type(module).__name__.endswith("RMSNorm") or not is_untouched(module):
        return None
    if not isinstance(eps, float) or weight is None or weight.ndim != 1:
        return None
    numbers = torch.randn(5, len(weight), generator=torch.Generator().manual_seed(0), device="cpu")
    weight, x = numbers[0].bfloat16(), ((numbers[None, 1:] + 1) * math.sqrt(eps)).bfloat16()  # so that eps counts
    try:
        found = torch.func.functional_call(module, {"weight": weight}, x)
    except (RuntimeError, TypeError):
        return None
    for norm in (_rounded_twice, _rounded_once):
        wanted = norm(x, weight, eps)
        if found.shape == wanted.shape and (found == wanted).float().mean() > 0.99:
            return partial(_forward, module, norm, eps)
    return None


def _forward(module: torch.nn.Module, norm: _Norm, eps: float, x: Tensor, *args: object, **kwargs: object) -> Tensor:
    # Under autocast, torch's norm returns float32 where the module returns half precision.
    if args or kwargs or x.dtype != module.weight.dtype or torch.is_autocast_enabled(x.device.type):
        return type(module).forward(module, x, *args, **kwargs)
    return norm(x, module.weight, eps)
