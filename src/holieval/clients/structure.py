"""All that decides what a loaded model computes, apart from its weights: its modules, their settings and their code."""

import functools
import sys
from collections.abc import Iterable, Mapping
from types import FunctionType, MethodType
from typing import Any

import torch
from torch.nn.modules import module as torch_modules

from holieval.clients.weights import tensor_hash
from holieval.core.plain import digest
from holieval.registry import is_library_file

# The hooks of these packages place weights, record outputs or serve training, and keep no settings of their own.
# The last holds a checkpoint's own code, in modules that are named after its commit or its hash.
_KNOWN_PACKAGES = {"torch", "transformers", "accelerate", "peft", "transformers_modules"}
# A pass of ours is in evaluation mode, where these make no difference.
_OF_TRAINING = {"training", "gradient_checkpointing", "_gradient_checkpointing_func"}
# With these an adapter is switched off or exchanged. Other private attributes are torch's and transformers' records.
_PRIVATE_SETTINGS = {"_disable_adapters", "_active_adapter"}


class _UnknownCodeError(Exception):
    """The model runs code that could read anything, such as a steering vector in a global variable."""


def structure_hash(model: Any) -> str | None:
    """A hash of the model's structure. None if it has hooks, classes or functions from the user's own code."""
    modules = dict(model.named_modules())
    device_type = model.device.type
    is_autocast = torch.amp.is_autocast_available(device_type) and torch.is_autocast_enabled(device_type)
    try:
        parts = {
            "modules": [[name, _module(module)] for name, module in modules.items()],
            "code": _code_of(modules.values(), model.config.get_text_config()._attn_implementation),
            "global hooks": _hooks(torch_modules._global_forward_pre_hooks, torch_modules._global_forward_hooks),
            "autocast": str(torch.get_autocast_dtype(device_type)) if is_autocast else None,
        }
    except _UnknownCodeError:
        return None
    return digest(parts)


def _module(module: torch.nn.Module) -> list[Any]:
    settings = {}
    for name, value in vars(module).items():
        is_public = not name.startswith("_") or name in _PRIVATE_SETTINGS
        if name not in _OF_TRAINING and (is_public or callable(value)):
            settings[name] = _setting(value)
    # accelerate runs hooks of its own kind, which a user may also write.
    outer = vars(module).get("_hf_hook")
    if outer is not None and not all(_is_known(type(hook).__module__) for hook in getattr(outer, "hooks", [outer])):
        raise _UnknownCodeError
    return [_name_of(type(module)), settings, _hooks(module._forward_pre_hooks, module._forward_hooks)]


def _hooks(*groups: Mapping[int, Any]) -> list[Any]:
    return [[_callable(hook) for hook in group.values()] for group in groups]


def _setting(value: Any) -> Any:
    if isinstance(value, bool | int | float | str | torch.dtype | None):
        return repr(value)
    if isinstance(value, list | tuple):
        return [_setting(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(str(_setting(item)) for item in value)
    if isinstance(value, dict):
        return sorted(str([_setting(key), _setting(item)]) for key, item in value.items())
    if type(value) is torch.Tensor and value.layout == torch.strided and not value.is_meta:
        return tensor_hash(value)
    if isinstance(value, type):
        return _name_of(value)
    if callable(value) and not isinstance(value, torch.nn.Module):
        return _callable(value)
    # Each part of a model may have a config of its own, and `to_dict` leaves out these choices.
    choices = [getattr(value, name, None) for name in ("_attn_implementation", "_experts_implementation")]
    return [_name_of(type(value)), *(choice for choice in choices if isinstance(choice, str))]


def _callable(value: Any) -> list[str]:
    """The names of a hook, or of a function that a module holds, and of the functions that it wraps."""
    if isinstance(value, functools.partial):
        return _callable(value.func)
    if isinstance(value, MethodType):
        return _callable(value.__func__)
    # A wrapper takes the `__module__` of what it wraps, but its globals stay its own.
    home = value.__globals__.get("__name__") if isinstance(value, FunctionType) else getattr(value, "__module__", None)
    if not _is_known(str(home)):
        raise _UnknownCodeError
    name = f"{home}.{getattr(value, '__name__', type(value).__name__)}"
    return [name, *_callable(value.__wrapped__)] if hasattr(value, "__wrapped__") else [name]


def _code_of(modules: Iterable[torch.nn.Module], attention: str | None) -> list[str]:
    """The names of the modules' methods and of the functions beside them, any of which a program may have replaced."""
    from transformers import AttentionInterface

    classes = {base for kind in set(map(type, modules)) for base in kind.__mro__} - {torch.nn.Module, object}
    files = {sys.modules[cls.__module__] for cls in classes if cls.__module__ in sys.modules}
    functions = [value for owner in (*classes, *files) for value in vars(owner).values()]
    names = set()
    for function in [*functions, AttentionInterface().get(attention)]:
        while isinstance(function, FunctionType):
            home = str(function.__globals__.get("__name__"))
            if not _is_known(home) and not is_library_file(function.__code__.co_filename):
                raise _UnknownCodeError
            names.add(f"{home}.{function.__code__.co_qualname}")
            function = getattr(function, "__wrapped__", None)
    return sorted(names)


def _is_known(module_name: str) -> bool:
    return module_name.partition(".")[0] in _KNOWN_PACKAGES


def _name_of(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"
