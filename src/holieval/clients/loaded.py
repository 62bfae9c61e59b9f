"""A transformers model that the user already has in memory."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from holieval.clients import loading
from holieval.clients.checkpoint import find_checkpoint
from holieval.clients.engine_client import EngineClient, engine_revision
from holieval.clients.tokenizer import HubTokenizer, snapshot
from holieval.core.plain import digest
from holieval.core.request import GenerateRequest, Request, ScoreRequest
from holieval.core.window import Window
from holieval.errors import InputError, unknown

if TYPE_CHECKING:
    from holieval.engine.engine import Engine, Passed

# On a CPU, making a packed copy of the weights takes as long as it saves on about this many tokens.
_TOKENS_WORTH_PACKING = 1000
_LAST_CHECKS: "WeakKeyDictionary[Any, tuple[str, Passed | None]]" = WeakKeyDictionary()
"""For each model, a digest of its state when it was last checked, and a few numbers from those checks."""


class LoadedClient(EngineClient):
    """A model in memory, which runs where it is and is left unchanged. The tokenizer defaults to its checkpoint's.

    Each call of `holieval.run` makes a client of its own, since training may have changed the model since the last.
    """

    def __init__(self, model: Any, tokenizer: Any = None, **options: Any):
        super().__init__(options)
        self.add_bos_token = options.pop("add_bos_token", None)
        if options:
            raise unknown("option", next(iter(options)), [*vars(self.settings), "add_bos_token"])
        source = getattr(model.config, "name_or_path", "")
        if tokenizer is None and not source:
            raise InputError(
                "this model came from no checkpoint, so give its tokenizer too: models=[(model, tokenizer)]"
            )
        self.model = model
        self.original = tokenizer or loading.load_tokenizer(find_checkpoint(source), self.settings.trust_remote_code)
        self._saved = snapshot(self.original)
        self._tokens_to_come: int | None = None

    def device_type(self) -> str:
        return self.model.device.type

    def load_model(self) -> Any:
        return self.model

    def generation_config(self) -> dict[str, Any]:
        return self.model.generation_config.to_diff_dict()

    def load_window(self) -> Window:
        tokenizer = HubTokenizer(self._saved, self.add_bos_token, self.original)
        return Window(tokenizer, chat=bool(tokenizer.chat_template), **loading.traits(self.model.config, self.original))

    def fingerprint(self) -> dict[str, Any] | None:
        """What identifies the model. None if that cannot be told, and then nothing is reused."""
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> dict[str, Any] | None:
        from holieval.clients.structure import structure_hash
        from holieval.clients.weights import detach_from_files, weights_hash

        detach_from_files(self.model, is_ours=False)
        structure = structure_hash(self.model)
        weights = weights_hash(self.model) if structure else None
        if weights is None:
            return None
        config = self.model.config
        return {
            "weights": weights,
            "structure": structure,
            "config": digest([config.to_dict(), self.model.generation_config.to_dict()]),
            "tokenizer": digest(self._saved if self._saved["backend"] else [self._saved, self.original.get_vocab()]),
            "dtype": str(self.model.dtype).removeprefix("torch."),
            "add_bos_token": self.add_bos_token,
            "engine_revision": engine_revision(config.model_type),
            "engine": self.settings.engine,
        }

    def check(self, requests: Sequence[Request]) -> None:
        """Notes how much work is coming. Every request can be answered."""
        was_little = self._has_little_work
        self._tokens_to_come = (self._tokens_to_come or 0) + sum(map(_rough_tokens, requests))
        if was_little and not self._has_little_work:
            self.close()  # an engine that was made for less work is made again

    @property
    def _has_little_work(self) -> bool:
        return self._tokens_to_come is not None and self._tokens_to_come < _TOKENS_WORTH_PACKING

    def create_engine(self) -> "Engine":
        """An engine for this run. It skips the checks that the model has passed, if the model is still the same."""
        from holieval.engine.engine import Engine
        from holieval.engine.patches import devices_of

        plain, pack = self.settings.engine == "plain", not self._has_little_work
        fingerprint = self.fingerprint()
        state = digest([fingerprint, pack, [str(device) for device in devices_of(self.model)]])
        checked_state, passed = _LAST_CHECKS.get(self.model, (None, None))
        passed = passed if fingerprint and state == checked_state else None
        engine = Engine(self.model, plain, self.settings.batch_size, pack=pack, passed=passed)
        _LAST_CHECKS[self.model] = state, engine.passed
        return engine

    def _memory_holders(self) -> list[Any]:
        return self._engine_parts()  # the weights are the user's


def _rough_tokens(request: Request) -> int:
    if isinstance(request, ScoreRequest):
        return len(request.context + request.continuation) // 4
    if isinstance(request, GenerateRequest):
        return len(request.prompt) // 4 + request.max_tokens * request.num_completions
    return 0
