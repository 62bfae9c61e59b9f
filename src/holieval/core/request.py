"""What is asked of a model, and what comes back."""

import hashlib
import json
import math
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from holieval.core.frozen import kept_property, quick_init
from holieval.core.instance import Instance, Message
from holieval.core.plain import UNSAVED, digest, record_json
from holieval.core.reading import Reading

Ids = Sequence[int]


def _digest(request: Any, *ids: Ids | None, of_fields: str | None = None) -> str:
    hasher = hashlib.sha256(f"{type(request).__name__}:{of_fields or digest(request)}".encode())
    for part in ids:
        if part is not None:
            hasher.update(b"%d:" % len(part))
            hasher.update(part if isinstance(part, array) and part.typecode == "i" else array("i", part))
    return hasher.hexdigest()


@lru_cache(maxsize=4)
def _hash_of_context(context: str) -> "hashlib._Hash":
    return hashlib.sha256(f'{{"context": {json.dumps(context)}, "continuation": '.encode())


@dataclass(frozen=True)
class ScoreRequest:
    """A request for the log-probability of `continuation` after `context`.

    Where the model has a tokenizer, adapters add the ids that it must read: start token, token boundary and any cut
    are settled in them. A client that can take ids uses them in place of the text.
    """

    context: str
    continuation: str
    context_ids: Ids | None = field(default=None, repr=False, metadata=UNSAVED)
    continuation_ids: Ids | None = field(default=None, repr=False, metadata=UNSAVED)

    @property
    def prompt(self) -> str:
        return self.context + self.continuation

    @kept_property
    def digest(self) -> str:
        if type(self) is not ScoreRequest:  # a subclass may have more fields
            return _digest(self, self.context_ids, self.continuation_ids)
        # This is `digest(self)`, with the long context that a question's choices share hashed only once.
        fields = _hash_of_context(self.context).copy()
        fields.update(f"{json.dumps(self.continuation)}}}".encode())
        return _digest(self, self.context_ids, self.continuation_ids, of_fields=fields.hexdigest())


@dataclass(frozen=True)
class GenerateRequest:
    """A request to continue `prompt`. For a conversation, `messages` is set and `prompt` is its rendering."""

    prompt: str
    max_tokens: int = 100
    stop_sequences: tuple[str, ...] = ()
    temperature: float = 0.0
    top_p: float = 1.0
    num_completions: int = 1
    seed: int | None = None
    messages: list[Message] | None = None
    prompt_ids: Ids | None = field(default=None, repr=False, metadata=UNSAVED)
    tools: list[dict[str, Any]] | None = None
    """In OpenAI's shape. They are already in `prompt`, but not in `messages`."""
    thinking_tags: tuple[str, ...] | None = None
    """What opens and closes a thought. None stands for the well-known tags, and () for none."""
    enable_thinking: bool | None = None
    """The chat template's switch of that name. It is already in `prompt`."""
    top_k: int | None = None
    """Sample from only this many of the likeliest tokens. 0 and -1 set no limit."""
    min_p: float | None = None
    """Drop the tokens whose probability is below this share of the likeliest token's."""
    presence_penalty: float | None = None
    """Subtracted from the logit of each token that the reply already holds."""
    frequency_penalty: float | None = None
    """Subtracted from a token's logit once for each time that the reply holds it."""
    repetition_penalty: float | None = None
    """Divides the positive logits, and multiplies the negative ones, of the tokens in the prompt and the reply."""
    reasoning_effort: str | None = None
    """How hard a reasoning model thinks. A chat template that takes it has already put it in `prompt`."""
    thinking_budget: int | None = None
    """The most tokens that a thought may take. They count towards `max_tokens`."""
    prefill: str | None = None
    """The start of the reply. `prompt` ends with it, `messages` lacks it, and a completion holds only what follows."""

    @kept_property
    def digest(self) -> str:
        return _digest(self, self.prompt_ids)


Request = ScoreRequest | GenerateRequest

MODEL_CARD_SETTINGS = (
    "top_k",
    "min_p",
    "presence_penalty",
    "frequency_penalty",
    "repetition_penalty",
    "reasoning_effort",
    "thinking_budget",
    "prefill",
)
"""The optional settings that an AdapterSpec and a GenerateRequest hold under the same names."""


@dataclass(frozen=True)
class ClassifyRequest:
    """A request for a classifier. It gives a Completion for each label, with the label's log-probability."""

    text: str
    pair: str | None = None
    """A second text, such as the hypothesis of which `text` is the premise."""
    hypothesis: str | None = None
    """The question as a sentence. An entailment model takes it for `pair`; other classifiers ignore it."""

    @kept_property
    def digest(self) -> str:
        return _digest(self)


@dataclass(frozen=True)
class EmbedRequest:
    """A request for an embedder. It gives `RequestResult.embedding`."""

    text: str

    @kept_property
    def digest(self) -> str:
        return _digest(self)


@dataclass(frozen=True)
class Helper:
    """A second model, such as a judge, named as any model is."""

    model: str
    kind: Literal["language", "classifier", "embedder"] = "language"


@dataclass(frozen=True)
class Query:
    """A metric's request, with the second model that is to answer it."""

    helper: Helper
    request: Request | ClassifyRequest | EmbedRequest


QUERY = "query"
"""The `request_mode` of a metric's query."""


def count_tokens(request: Request) -> int | None:
    """The number of tokens in a request, scored ones included. None without a tokenizer."""
    if isinstance(request, GenerateRequest):
        return None if request.prompt_ids is None else len(request.prompt_ids)
    if request.context_ids is None or request.continuation_ids is None:
        return None
    return len(request.context_ids) + len(request.continuation_ids)


def num_samples(request: Request) -> int:
    """How many completions must be computed. Greedy ones are all alike."""
    return request.num_completions if isinstance(request, GenerateRequest) and request.temperature > 0 else 1


@quick_init
@dataclass(frozen=True, slots=True)
class Token:
    """One token of a completion, with its log-probability if that is known."""

    text: str
    logprob: float | None = None


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call of a tool that a completion makes."""

    name: str
    arguments: str
    """JSON, if the model wrote it well."""
    id: str | None = None


@quick_init
@dataclass(frozen=True, slots=True)
class Completion:
    """A generated text, or a scored continuation. What a client does not know is None."""

    text: str
    logprob: float | None = None
    tokens: list[Token] | None = None
    finish_reason: str | None = None
    """`stop`, `endoftext`, `length`, or `content_filter` if a provider blocked the prompt or the reply."""
    is_greedy: bool | None = None
    """Whether each scored token was the model's first choice."""
    reasoning: str | None = None
    """The thought before `text`; empty if the server hides it. `tokens` covers both, and `logprob` only `text`."""
    tool_calls: list[ToolCall] | None = None
    """Those that a server has taken out of the text."""
    replay: dict[str, Any] | None = None
    """What the server wants back with these tool calls on the next turn, such as the signed thought behind them."""

    @property
    def is_unfinished_thought(self) -> bool:
        return self.reasoning is not None and not self.text.strip() and not self.tool_calls


@quick_init
@dataclass(frozen=True, slots=True)
class Measures:
    """What a request used and how long its parts took, in seconds. What a client does not know is None."""

    prompt_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    """Those of the prompt that the server had in its own cache."""
    reasoning_tokens: int | None = None
    """Those of the output that went on reasoning."""
    cost: float | None = None
    """US dollars."""
    retries: int | None = None
    started: float | None = None
    """When the attempt that succeeded was sent, as Unix time."""
    queue_time: float | None = None
    """Our own wait before that attempt, earlier attempts included. It is in no other time."""
    time_to_first_token: float | None = None
    time_per_output_token: float | None = None
    """The mean over those after the first."""


@dataclass(frozen=True, slots=True)
class Served:
    """What a server says about the model that answered."""

    model: str | None = None
    system_fingerprint: str | None = None
    """It names the server's set-up, and varies across a provider's machines."""
    weights: str | None = None
    """What the server's list of models tells of the weights: their path, size or digest."""
    counts_as: str | None = None
    """The user's --revision, or a router's name. Replies that share it count as one model's."""

    def is_other_model(self, other: "Served") -> bool:
        """Whether the two plainly describe different models. What only one of them states is no evidence."""
        if self.counts_as and self.counts_as == other.counts_as:
            return False
        pairs = [(self.model, other.model), (self.weights, other.weights)]
        return any(own and theirs and own != theirs for own, theirs in pairs)

    def __str__(self) -> str:
        details = ", ".join(filter(None, [self.weights, self.system_fingerprint]))
        name = self.model or "an unnamed model"
        return f"{name} ({details})" if details else name


@dataclass(frozen=True)
class RequestResult:
    """The completions, or the error that prevented them. A failed request is never scored or cached."""

    completions: list[Completion] = field(default_factory=list)
    error: str | None = None
    request_time: float | None = None
    """Seconds. Requests that are computed together divide the time among them."""
    cached: bool = False
    measures: Measures | None = None
    embedding: list[float] | None = None
    reading: Reading | None = None
    """For a model in this process, the part of the machine's use that falls to `request_time`."""
    served: Served | None = None
    changed_settings: dict[str, Any] | None = None
    """The settings that were really used, where they differ from the request's. None marks one that was left out."""

    @property
    def success(self) -> bool:
        return self.error is None

    @property
    def has_content(self) -> bool:
        """Whether this saved result is usable, so that its request need not be sent again."""
        if -math.inf in [completion.logprob for completion in self.completions]:
            return False  # it may come from an overflow, so it is asked again
        return self.success and bool(self.completions or self.embedding)

    @kept_property
    def _json(self) -> str:
        return record_json(self)


def result_json(result: RequestResult) -> str:
    """The result as a JSON object. It is encoded once, for the journal, the cache and scenario_state.json."""
    return result._json


CallError = Literal["malformed", "unknown_tool", "invalid_arguments", "exception", "timeout"]
Journaled = Callable[[str, Callable[[], str]], str]
"""Gives the text that the run's journal has under a key, or else makes the text and saves it there."""


@dataclass(frozen=True)
class CallRecord:
    """A call of a tool, and what came of it. One that could not be read at all has no id and no name."""

    id: str
    name: str
    arguments: dict[str, Any] | None = None
    output: str | None = None
    """What the model is told. A tool that has no function gives none."""
    error: CallError | None = None
    is_cut: bool = False


@dataclass(frozen=True)
class ToolTurn:
    """One reply in a conversation with tools, with its calls and the tools' state after them."""

    number: int
    state: dict[str, Any]
    text: str = ""
    """The reply's text, without its calls."""
    calls: list[CallRecord] = field(default_factory=list)
    replay: dict[str, Any] | None = None
    """The completion's `replay`."""

    @property
    def messages(self) -> list[Message]:
        """The reply and its results. Servers refuse a history with broken arguments, so only the error quotes those."""
        reply: Message = {"role": "assistant", "content": self.text}
        if self.replay:
            reply["replay"] = self.replay
        results = []
        for call in self.calls:
            if call.id:
                function = {"name": call.name, "arguments": json.dumps(call.arguments or {}, ensure_ascii=False)}
                reply.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
            if call.output is not None:
                results.append(
                    {"role": "tool", "content": call.output} | ({"tool_call_id": call.id} if call.id else {})
                )
        return [reply, *results]


@quick_init
@dataclass(frozen=True, slots=True)
class RequestState:
    """A request, where it came from and, in time, its result."""

    instance: Instance
    request: Request
    train_trial_index: int = 0
    repeat_index: int = 0
    reference_index: int | None = None
    request_mode: str | None = None
    """`original`, or `calibration` for a choice that is scored without its question."""
    output_mapping: dict[str, str] | None = None
    num_train_instances: int = 0
    prompt_truncated: bool = False
    num_prompt_tokens: int | None = None
    num_conditioning_tokens: int = 0
    result: RequestResult | None = None
    helper: Helper | None = None
    """The second model that answers, in place of the one under test. Its request may be of any kind."""
    label: str | None = None
    """The name of a helper's result in `Attempt.answers`."""
    history: list[Message] | None = None
    """The whole conversation so far. The request's `messages` are as much of it as fits the window."""
    tool_turn: ToolTurn | None = None
    num_choice_tokens: int | None = None
    """The length by which a choice's score is divided, where that is not the number of tokens that were scored."""

    @property
    def key(self) -> str:
        """A text that is equal for those requests of one run that must get the same result."""
        return f"{self.helper.kind}:{self.helper.model}:{self.request.digest}" if self.helper else self.request.digest

    @property
    def completions(self) -> list[Completion]:
        """The result's completions, with the likeliest first."""
        completions = self.result.completions if self.result else []
        return sorted(completions, key=lambda c: -(c.logprob or 0.0)) if len(completions) > 1 else completions
