"""Requests as the JSON that a server takes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakSet

from holieval.clients.endpoint.dispatch import Call
from holieval.clients.endpoint.options import EndpointType, Options
from holieval.core.encoding import encode_prompts
from holieval.core.instance import Message
from holieval.core.request import GenerateRequest, Request, ScoreRequest, num_samples
from holieval.core.thinking import is_thinker
from holieval.core.window import Tokenizer

_MOST_STOPS = 4  # OpenAI's limit. Every stop is also applied to the reply.
# Fields that can go, or change their name, with no answer made likelier; and how a server's refusal names them.
_OPTIONAL = {
    "max_tokens": r"\bmax_completion_tokens\b.{0,3} instead",
    "logprobs": r"(?i)log.?probs?\b",
    "stream_options": r"\bstream_options\b",
    "stream": r"\bstream(ing)?\b",
    "stop": r"\bstop\b",
    "seed": r"\bseed\b",
}


class Bodies:
    def __init__(self, options: Options, kind: EndpointType, tokenizer: Tokenizer | None) -> None:
        self._options, self._kind, self._tokenizer = options, kind, tokenizer
        self.refused: frozenset[str] = frozenset()
        """The optional fields that the server has turned down."""
        self.has_thought = False
        """Whether a reply has shown that the model thinks."""
        self.stopped: WeakSet[Call] = WeakSet()
        """The calls that went out with stops."""

    def calls(self, requests: Sequence[Request]) -> list[Call]:
        """A call for each sample, since some servers ignore `n`."""
        whole: dict[str, int] = {}
        if self._tokenizer:
            prompts = [request.prompt for request in requests if isinstance(request, GenerateRequest)]
            whole = dict(zip(prompts, map(len, encode_prompts(self._tokenizer, prompts)), strict=True))
        calls = []
        for index, request in enumerate(requests):
            if isinstance(request, ScoreRequest):
                calls.append(Call(request, index, as_ids=True))
                continue
            excess = whole[request.prompt] - len(request.prompt_ids) if whole and request.prompt_ids else 0
            # Servers put a start token before a text, which would be one too many here.
            needs_ids = bool(request.prompt_ids and whole and (excess > 0 or request.messages or not request.prompt))
            sent = self._cut(request, excess) if excess > 0 else request
            for sample in range(num_samples(request)):
                calls.append(Call(sent, index, sample, needs_ids and self._kind == "completions"))
        return calls

    def _cut(self, request: GenerateRequest, excess: int) -> GenerateRequest:
        """Takes from the text what the adapter took from the left of the ids."""
        assert self._tokenizer
        messages: list[Message] = []
        for message in request.messages or ():
            [ids] = self._tokenizer.encode([message["content"]])
            messages.append({**message, "content": self._tokenizer.decode(ids[excess:])} if excess > 0 else message)
            excess -= len(ids)
        return replace(request, prompt=self._tokenizer.decode(request.prompt_ids or ()), messages=messages or None)

    def as_text(self, call: Call) -> Call:
        """For a server that takes no ids. It adds the start token itself."""
        if not call.as_ids or self._tokenizer is None or not isinstance(call.request, GenerateRequest):
            return call
        text = call.request.prompt.removeprefix(self._tokenizer.decode(self._tokenizer.start_ids))
        return replace(call, request=replace(call.request, prompt=text), as_ids=False)

    def body(self, call: Call) -> dict[str, Any]:
        request = call.request
        body: dict[str, Any] = {"model": self._options.model}
        if isinstance(request, ScoreRequest):
            ids = [*(request.context_ids or ()), *(request.continuation_ids or ())]
            # With max_tokens 0, one server generates anyway and another never answers.
            scoring = {"echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}
            return body | {"prompt": ids if call.as_ids else request.prompt} | scoring
        if self._kind == "chat":
            body["messages"] = request.messages or [{"role": "user", "content": request.prompt}]
            body |= {"tools": request.tools} if request.tools else {}
            if request.enable_thinking is not None:
                body["chat_template_kwargs"] = {"enable_thinking": request.enable_thinking}
        else:
            body["prompt"] = list(request.prompt_ids or ()) if call.as_ids else request.prompt
        # What is left out takes the server's default, which is seldom neutral.
        body |= {"temperature": request.temperature, "top_p": request.top_p}
        body["max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"] = request.max_tokens
        if request.seed is not None:
            body["seed"] = request.seed + call.sample
        if self._options.logprobs and not request.tools and "logprobs" not in self.refused:
            body |= {"logprobs": True, "top_logprobs": 1} if self._kind == "chat" else {"logprobs": 1}
        # A server would apply them inside a thought too.
        thinks = self.has_thought or is_thinker(request, self._tokenizer.chat_template if self._tokenizer else None)
        if request.stop_sequences and not thinks:
            self.stopped.add(call)
            body["stop"] = list(request.stop_sequences[:_MOST_STOPS])
        if self._options.stream and not call.unstreamed and "stream" not in self.refused:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return {name: value for name, value in body.items() if name not in self.refused} | self._options.extra_body

    def learn(self, body: dict[str, Any], refusal: str) -> bool:
        """Whether the refusal is of an optional field of `body`, which is then left out from now on."""
        if "echo" in body:  # scoring needs all that it sends
            return False
        for name, pattern in _OPTIONAL.items():
            if name in body and name not in self._options.extra_body and re.search(pattern, refusal):
                self.refused |= {name}
                return True
        return False
