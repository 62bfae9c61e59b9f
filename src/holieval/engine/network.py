"""Runs any transformers decoder with attention of our own.

transformers lets a model's attention function be replaced. Ours receives each layer's queries, keys and values, with
positions already applied, and hands them to whatever is running the pass. No architecture is rewritten here.
"""

import copy
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface, AttentionMaskInterface

from holieval.engine import kernels
from holieval.engine.graphs import Capture
from holieval.engine.head import Head
from holieval.engine.patches import Patch, evaluation_mode, input_device, patched, unwrapped
from holieval.engine.work import UnsupportedError

_NAME = "holieval"
_AFTER_ATTENTION = ("o_proj", "c_proj", "dense", "out_proj")
_FEED_FORWARD = ("mlp", "feed_forward", "block_sparse_moe")
_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention", "attention"}

Position = TypeVar("Position", int, Tensor)


@dataclass(frozen=True, slots=True)
class Reach:
    """How far back a layer attends: over a sliding window of `size` tokens, or to the start of a chunk of that size."""

    size: int
    is_chunk: bool = False

    def earliest(self, position: Position) -> Position:
        """The first position that a token sees. It may be negative."""
        return position // self.size * self.size if self.is_chunk else position - (self.size - 1)


def as_bias(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """A mask as what is added to attention logits."""
    # CUDA's fused kernel wants each row to start at a multiple of 16, and would copy the bias in every layer.
    width = visible.shape[-1]
    padded = torch.zeros(*visible.shape[:-1], -(-width // 16) * 16, dtype=dtype, device=visible.device)
    return padded[..., :width].masked_fill_(~visible, -torch.inf)


@dataclass(frozen=True, slots=True)
class Layer:
    """One call of attention. Queries are [key heads, group, tokens, size]; keys and values lack the group."""

    index: int
    queries: Tensor
    keys: Tensor
    values: Tensor
    scale: float
    reach: Reach | None
    cap: float | None
    sinks: Tensor | None

    def logits(self, products: Tensor, bias: Tensor) -> Tensor:
        """Masked attention logits from the products of queries and keys, which are overwritten."""
        if self.cap:
            return products.mul_(self.scale / self.cap).tanh_().mul_(self.cap).add_(bias)
        return torch.add(bias, products, alpha=self.scale, out=products)


Attend = Callable[[Layer], Tensor]
"""Returns [tokens, key heads, group, size]."""


@dataclass
class _Pass:
    """The pass that is running, as the attention function and the head need to know it."""

    network: "Network"
    attend: Attend
    positions: Tensor
    rows: Tensor | None
    calls: int = 0
    last_module: torch.nn.Module | None = None
    hidden: Tensor | None = None


_current: ContextVar[_Pass] = ContextVar("pass")


def _mask(*args: Any, local_size: int | None = None, **kwargs: Any) -> Tensor | None:
    """Stands in for a mask. Its shape tells the layers that get it how long their window is."""
    return torch.empty(1, 1, local_size, 0) if local_size else None


def _attention(
    module: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    current = _current.get()
    if (attention_mask is not None and attention_mask.numel()) or options.get("position_bias") is not None:
        raise UnsupportedError("its attention takes a mask or bias of its own")
    network, reach = current.network, None
    if attention_mask is not None:
        reach = Reach(attention_mask.shape[2], is_chunk=attention_mask.shape[2] == network.chunk_size)
    if module in network.tuned_layers:
        query = _tuned(module, query, current.positions)
    tokens = slice(None if network.far_position is None else -1)
    layer = Layer(
        current.calls,
        query[0, :, tokens].unflatten(0, (key.shape[1], -1)),
        key[0, :, tokens],
        value[0, :, tokens],
        scale=options.get("scaling") or query.shape[-1] ** -0.5,
        reach=reach,
        cap=options.get("softcap") if network.applies_cap else None,
        sinks=options.get("s_aux"),
    )
    current.calls, current.last_module = current.calls + 1, module
    result = current.attend(layer).flatten(1, 2)
    if network.far_position is not None:
        result = torch.cat([result, result[-1:]])
    return result[None], None


def _tuned(module: Any, query: Tensor, positions: Tensor) -> Tensor:
    """Llama 4's queries, scaled up with the position. The model would go by the row, which in a trie is not that."""
    steps = ((positions.to(query.device).float() + 1) / module.floor_scale).floor()
    return (query * (steps.log1p() * module.attn_scale + 1)[:, None]).to(query.dtype)


def _capture(hidden: Tensor) -> Tensor:
    """Takes the head's place, so that no logits are computed for the pass as a whole."""
    _current.get().hidden = hidden[0]
    return hidden[..., :0]


def check_supported(model: Any) -> None:
    """Rules out what can be told from a model's parts. The self-check rules out the rest."""
    inner = unwrapped(model)
    config = inner.config.get_text_config()
    if inner.get_output_embeddings() is None or not getattr(inner, "_supports_attention_backend", False):
        raise UnsupportedError("its attention cannot be replaced")
    if others := set(getattr(config, "layer_types", None) or ()) - _ATTENTION_LAYERS:
        raise UnsupportedError(f"it has {min(others)} layers")
    if getattr(config, "index_topk", None):
        raise UnsupportedError("its attention picks a few of the keys")


class Network:
    """A model whose passes take a flat list of tokens with their positions, and attend as the caller says."""

    def __init__(self, model: Any, pack: bool = True) -> None:
        self.model, self.device = model, input_device(model)
        inner = unwrapped(model)
        self.config = inner.config.get_text_config()
        head = inner.get_output_embeddings()
        AttentionInterface.register(_NAME, _attention)
        AttentionMaskInterface.register(_NAME, _mask)
        pack = pack and kernels.has_room_to_pack(model)
        self.head = Head(head, self.config, pack)
        self.capture = Capture.for_model(model)
        self.chunk_size = getattr(self.config, "attention_chunk_size", None)
        self.tuned_layers = {m for m in inner.modules() if vars(m).get("attn_temperature_tuning") and not m.use_rope}
        # transformers' SDPA ignores a cap on attention logits, and it is the model as loaded that we must equal.
        self.applies_cap = self.config._attn_implementation != "sdpa"
        self.far_position: int | None = None
        """If set, every pass gets one more token, at this position. See `reaching`."""
        configs = {id(config): config for module in inner.modules() if (config := vars(module).get("config"))}
        self._patches: list[Patch] = [
            *evaluation_mode(model),
            *((config, "_attn_implementation_internal", _NAME) for config in configs.values()),
            *((module, "attn_temperature_tuning", False) for module in self.tuned_layers),
            *kernels.faster_layers(inner, head, pack),
            (head, "forward", _capture),
        ]
        self._num_layers = 0
        self.token_bytes = 0
        """The size of one token's keys and values in all layers. `check_rows` measures it."""
        self.tokens_computed = 0

    def reaching(self, position: int) -> "Network":
        """The same network, behaving in every pass as it does for a sequence that reaches `position`.

        LongRoPE rotates all of a long sequence differently, and tells a long one by the largest position in the pass.
        """
        other = copy.copy(self)
        other.far_position, other.tokens_computed = position, 0
        return other

    def forward_of(self, module: torch.nn.Module) -> Callable[..., Any]:
        """What a pass calls for this module."""
        found = (value for target, name, value in reversed(self._patches) if target is module and name == "forward")
        return next(found, module.forward)

    @kernels.without_cudnn_attention()
    def hidden(
        self,
        tokens: Tensor,
        positions: Tensor,
        attend: Attend,
        rows: Tensor | None = None,
        patches: Sequence[Patch] = (),
    ) -> Tensor:
        """What the head would receive, for the given rows of one pass. The tensors are on the model's device."""
        count = len(tokens)
        if self.far_position is not None:
            tokens = torch.cat([tokens, tokens[-1:]])
            positions = functional.pad(positions, (0, 1), value=self.far_position)
        current = _Pass(self, attend, positions, rows)
        reset = _current.set(current)
        try:
            with patched([*self._patches, *patches]):
                ids = tokens[None]
                self.model(
                    input_ids=ids, position_ids=positions[None], attention_mask=torch.ones_like(ids), use_cache=False
                )
        finally:
            _current.reset(reset)
        if current.last_module is None or current.hidden is None:
            raise UnsupportedError("its attention cannot be replaced")
        if not self._num_layers:
            self._num_layers = current.calls
            self._patches += self._last_layer_patches(current.last_module)
        return current.hidden[:count] if rows is None else current.hidden[rows.to(current.hidden.device)]

    def _last_layer_patches(self, attention: torch.nn.Module) -> list[Patch]:
        """Patches that compute only the rows that are read. After the last attention no token affects another."""
        layer = next((module for module in self.model.modules() if attention in module._modules.values()), None)
        parts = [getattr(attention, name, None) for name in _AFTER_ATTENTION]
        parts += [getattr(layer, name, None) for name in _FEED_FORWARD]
        return [(part, "forward", self._on_rows(self.forward_of(part))) for part in parts if part is not None]

    @staticmethod  # a patch that held the network would keep its memory until the next garbage collection
    def _on_rows(forward: Callable[..., Any]) -> Callable[..., Any]:
        def some_rows(*args: Any, **kwargs: Any) -> Any:
            current = _current.get()
            takes_states = not kwargs and len(args) == 1 and args[0].ndim == 3
            if current.rows is None or current.calls < current.network._num_layers or not takes_states:
                return forward(*args, **kwargs)
            rows = current.rows.to(args[0].device) if len(current.rows) else slice(0, 1)
            result = forward(args[0][:, rows])
            computed = result[0] if isinstance(result, tuple) else result
            whole = computed.new_zeros(*args[0].shape[:2], computed.shape[-1])
            whole[:, rows] = computed
            return (whole, *result[1:]) if isinstance(result, tuple) else whole

        return some_rows
