"""The Client base class."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from holieval.core.deployment import Deployment
from holieval.core.options import OptionGroup
from holieval.core.request import Request, RequestResult
from holieval.core.window import Window
from holieval.registry import Registry

if TYPE_CHECKING:
    from holieval.clients.budget import Account
    from holieval.clients.prices import Price

# Only the modules that register a client, since some of the others import torch or httpx.
_BUILT_IN = ("mock", "local", "vllm_client", "classifier", "embedder", "endpoint.client", "endpoint.library")
CLIENTS: Registry[type["Client"]] = Registry("client", *(f"holieval.clients.{module}" for module in _BUILT_IN))


@dataclass(frozen=True)
class Capabilities:
    """What the rest of the program must know about a client, in order to treat it rightly."""

    in_process: bool = False
    """Whether this process computes, so that its memory and energy are the model's. `execute([])` loads it."""
    keeps_account: bool = False
    """Whether `execute` charges each attempt to `account` itself. For other clients the runner keeps the budget."""
    only_writes: bool = False
    """Whether it can only generate text, as a chat endpoint does, and cannot score a given text."""
    price_share: float = 1.0
    """The share of the price that its requests will cost, which is a half in a provider's batches."""


class Client(ABC):
    """A model. Only `execute` is required, and only `execute` may load weights.

    Every setting reaches a client in one way: as a keyword of its constructor. The keywords are its deployment's
    `args`, then --model-args, then the flags of the group that it `takes`; a later one wins.
    """

    registry: ClassVar[Registry[type["Client"]]] = CLIENTS
    takes: ClassVar[type[OptionGroup]] = OptionGroup
    """The group of options in core/settings.py that it wants as keywords."""
    name: str = ""
    account: "Account | None" = None
    work_folder: Path | None = None
    """Where it may note work that goes on elsewhere, such as a provider's batch, for a repeat of the command."""
    in_process: bool = False
    """A short way to state that one of the `capabilities`."""

    @classmethod
    def from_deployment(cls, deployment: Deployment) -> "Client":
        return cls(**deployment.client_spec.args)

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(in_process=self.in_process)

    def device_type(self) -> str | None:
        """The kind of device that it computes on, such as cuda. With --workers, that decides who gets a GPU."""
        return None

    @abstractmethod
    def execute(self, requests: Sequence[Request]) -> Iterator[tuple[int, RequestResult]]:
        """Yield (position in `requests`, result) for each request as soon as it is known, in any order.

        A request that fails gets a result with an `error`. An exception ends all the runs of this model.
        """

    def fingerprint(self) -> dict[str, Any] | None:
        """Everything that can change a reply, and no secret. Without one, nothing is cached or resumed."""
        return None

    def can_reuse(self, cached: RequestResult) -> bool | None:
        """Whether a cached result is known to come from this very model. None means that a fresh reply will tell."""
        return True

    def window(self) -> Window:
        return Window()

    def generation_config(self) -> dict[str, Any]:
        """The model's generation_config.json, from which `chat` takes a reasoning model's sampling settings."""
        return {}

    def check(self, requests: Sequence[Request]) -> None:  # noqa: B027 (optional)
        """Raise InputError if the model cannot answer such requests. It must load and send nothing."""

    def price(self) -> "Price | None":
        """What tokens cost where the user states no prices."""
        return None

    def describe(self) -> dict[str, Any]:
        """How the requests were computed, for the manifest."""
        return {}

    def close(self) -> None:  # noqa: B027 (optional)
        """Free the model. A later `execute` may load it again."""
