"""Turns prompts into requests that fit the model's window."""

import sys
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from holieval.adapters.prompt import Prompt, as_messages, as_plain_text, as_text, without_system_turns
from holieval.adapters.tool_formats import ToolFormat, choose_format
from holieval.core.encoding import encode_pairs, encode_prompts
from holieval.core.frozen import quick_init, quick_replace
from holieval.core.instance import Instance, Message
from holieval.core.request import GenerateRequest, Ids, Request, RequestState, ScoreRequest, count_tokens
from holieval.core.spec import AdapterSpec
from holieval.core.thinking import parse_tags
from holieval.core.window import Window
from holieval.errors import InputError

_SYSTEM_PROBE = "Xq7SystemProbe"
_ROOM_STEP = 128


@quick_init
@dataclass(frozen=True, slots=True)
class Draft:
    """A request before it is fitted: either an `answer` to score, or the settings to `generate` with."""

    instance: Instance
    prompt: Prompt | list[Message]
    answer: str | None = None
    generate: GenerateRequest | None = None
    state: dict[str, Any] = field(default_factory=dict)
    """Further fields of the RequestState."""


class Fitter:
    """Renders drafts as requests, and shortens those that do not fit the window."""

    def __init__(self, spec: AdapterSpec, window: Window) -> None:
        self.spec, self.window, self.tokenizer = spec, window, window.tokenizer
        self.chat = window.chat if spec.chat_template == "auto" else spec.chat_template == "on"
        self.length = min(window.length or sys.maxsize, spec.max_length or sys.maxsize)
        self.request_length = min(window.request_length or self.length, self.length + 1)
        thinking = {"thinking_tags": parse_tags(spec.thinking_tags), "enable_thinking": spec.enable_thinking}
        self._thinking: dict[str, Any] = {name: value for name, value in thinking.items() if value is not None}
        if self.chat and self.tokenizer and not self.tokenizer.chat_template and not window.chat:
            raise InputError(f"the model {spec.model} has no chat template. Use a chat model, or chat_template=off.")

    @cached_property
    def tool_format(self) -> ToolFormat:
        return choose_format(self.spec, self.window)

    def fit(self, drafts: Sequence[Draft]) -> list[RequestState]:
        """A request for each draft, in the same order."""
        drafts = list(drafts)
        requests: dict[int, Request] = {}
        pending = list(range(len(drafts)))
        while pending:
            requests.update(zip(pending, self._requests([drafts[i] for i in pending]), strict=True))
            if self.spec.overflow not in ("drop_examples", "cut_question"):
                break
            pending = [i for i in pending if self._excess(requests[i]) > 0 and _num_examples(drafts[i])]
            for i in pending:
                prompt = drafts[i].prompt
                assert isinstance(prompt, Prompt)
                drafts[i] = replace(drafts[i], prompt=replace(prompt, examples=prompt.examples[:-1]))
        return [self._state(draft, requests[i]) for i, draft in enumerate(drafts)]

    def _state(self, draft: Draft, request: Request) -> RequestState:
        num_choice_tokens = None
        if self.spec.bare_choices_as_helm and isinstance(request, ScoreRequest) and not request.context:
            request, num_choice_tokens = self._bare_choice_as_helm(request, draft.answer or "")
        excess = self._excess(request)
        if excess > 0:
            request = self._cut(draft, request, excess)
        return RequestState(
            draft.instance,
            request,
            num_train_instances=_num_examples(draft),
            prompt_truncated=excess > 0,
            num_prompt_tokens=count_tokens(request),
            num_choice_tokens=num_choice_tokens,
            **draft.state,
        )

    def _bare_choice_as_helm(self, request: ScoreRequest, choice: str) -> tuple[ScoreRequest, int | None]:
        """The request and the choice's length in HELM, which counts its tokens as if a space came first.

        That many tokens are scored from the end, but never the text's first.
        """
        if self.tokenizer is None or self.window.encoder_decoder:
            return request, None
        whole = array("i", [*self.tokenizer.start_ids, *(request.continuation_ids or ())])
        if len(whole) < 2:  # nothing would be left to score
            return request, None
        length = len(self.tokenizer.encode([f" {choice}"])[0])
        cut = max(1, len(whole) - length)
        return replace(request, context_ids=whole[:cut], continuation_ids=whole[cut:]), length

    def render(self, prompt: Prompt | list[Message]) -> tuple[str, list[Message] | None]:
        """The text that the model reads and, for a chat, the messages that it was made from."""
        if isinstance(prompt, Prompt) and not self.chat:
            return as_plain_text(self.spec, prompt) + (self.spec.prefill or ""), None
        messages = as_messages(self.spec, prompt) if isinstance(prompt, Prompt) else prompt
        messages = self._as_template_shows(messages)
        return self._render_chat(messages), messages

    def _as_template_shows(self, messages: list[Message]) -> list[Message]:
        """The messages, with the system turn moved into the user's turn if the chat template would leave it out."""
        if any(message["role"] == "system" for message in messages) and self._template_drops_system_turn:
            return without_system_turns(messages)
        return messages

    @cached_property
    def _template_drops_system_turn(self) -> bool:
        if not self.tokenizer or not self.tokenizer.chat_template:
            return False
        probe = [{"role": "system", "content": _SYSTEM_PROBE}, {"role": "user", "content": "Hello."}]
        return _SYSTEM_PROBE not in self.tokenizer.render_chat(probe)

    def _render_chat(self, messages: list[Message], tools: Any = None) -> str:
        spec, prefill = self.spec, self.spec.prefill or ""
        if not self.tokenizer or not self.tokenizer.chat_template:
            return "\n\n".join(message["content"] for message in messages) + prefill
        options = {"tools": tools, "enable_thinking": spec.enable_thinking, "reasoning_effort": spec.reasoning_effort}
        given = {name: value for name, value in options.items() if value is not None}
        return self.tokenizer.render_chat(self._as_template_shows(messages), **given) + prefill

    def _requests(self, drafts: Sequence[Draft]) -> list[Request]:
        # The choices of a question share a prompt, so it is rendered and stored once.
        prompts = {id(draft.prompt): draft.prompt for draft in drafts if not (draft.generate and draft.generate.tools)}
        rendered = {key: self.render(prompt) for key, prompt in prompts.items()}
        # A reply starts where the template ends, with no space before it.
        space = "" if self.chat else self.spec.output_prefix[len(self.spec.output_prefix.rstrip()) :]
        if self.spec.prefill:
            space = "" if self.spec.prefill[-1].isspace() else " "
        requests: list[Request] = []
        for draft in drafts:
            if draft.generate and draft.generate.tools:
                history = as_messages(self.spec, draft.prompt) if isinstance(draft.prompt, Prompt) else draft.prompt
                settings = replace(draft.generate, **self._thinking)
                requests.append(self.tool_format.request(settings, history, self._render_chat))
                continue
            text, messages = rendered[id(draft.prompt)]
            if draft.generate:
                requests.append(quick_replace(draft.generate, prompt=text, messages=messages, **self._thinking))
            else:
                requests.append(ScoreRequest(text, space + (draft.answer or "")))
        return [self.within_window(request) for request in self._encoded(requests)]

    def within_window(self, request: Request) -> Request:
        """The request with no more room for its reply than the window has left, if the spec allows that."""
        if self.spec.least_room is None or not isinstance(request, GenerateRequest):
            return request
        # A short window keeps most of its length for the prompt.
        least = min(self.spec.least_room, request.max_tokens, max(self.length // 4, 1))
        left = self.length if self.window.encoder_decoder else request.max_tokens - self._excess(request)
        if left >= request.max_tokens:
            return request
        # Requests with equal limits can share a batch, so the room is rounded down.
        return replace(request, max_tokens=max(least, left - left % _ROOM_STEP))

    def _encoded(self, requests: list[Request]) -> list[Request]:
        if self.tokenizer is None:
            return requests
        pairs = [(r.context, r.continuation) for r in requests if isinstance(r, ScoreRequest)]
        prompts = [r.prompt for r in requests if isinstance(r, GenerateRequest)]
        separate = self.window.encoder_decoder
        pair_ids = iter(encode_pairs(self.tokenizer, pairs, "separate" if separate else self.spec.token_boundary))
        prompt_ids = iter(encode_prompts(self.tokenizer, prompts))
        return [
            ScoreRequest(r.context, r.continuation, *next(pair_ids))
            if isinstance(r, ScoreRequest)
            else quick_replace(r, prompt_ids=next(prompt_ids))
            for r in requests
        ]

    def _excess(self, request: Request) -> int:
        """How many tokens too long the request is."""
        tokens = count_tokens(request)
        if tokens is None or self.tokenizer is None:
            return 0
        if self.window.encoder_decoder:  # only the input counts, with its end token
            if isinstance(request, ScoreRequest):
                tokens -= len(request.continuation_ids or ())
            return tokens + 1 - self.length
        # The last token is never read, so a request may be one longer than the network. HELM leaves the start token
        # out of its count; the harness uses the spare place when it scores but not when it generates.
        limit = min(self.request_length + len(self.tokenizer.start_ids), self.length + 1)
        if self.spec.overflow == "cut_left":
            limit = self.length + 1 if isinstance(request, ScoreRequest) else self.length
        if isinstance(request, GenerateRequest):
            tokens += request.max_tokens
        return tokens - limit

    def _cut(self, draft: Draft, request: Request, excess: int) -> Request:
        """The request less `excess` tokens, taken from where the spec's `overflow` says."""
        ids = (request.context_ids if isinstance(request, ScoreRequest) else request.prompt_ids) or []
        place = f"instance {draft.instance.id} is {excess} tokens too long for the window of {self.length} tokens"
        if self.spec.overflow == "error":
            raise InputError(
                f"{place}. Lower --num-shots, or add overflow=drop_examples or overflow=cut_left to the run's "
                "description."
            )
        start = self._start_length(ids)
        if start + excess >= len(ids):
            raise InputError(
                f"{place}, and the room kept for its reply alone fills it. Lower max_tokens, or use a longer window."
            )
        shortened = array("i", ids)
        del shortened[start : start + excess]
        if isinstance(request, ScoreRequest):
            return quick_replace(request, context_ids=shortened)
        if self.spec.overflow == "cut_left" or not isinstance(draft.prompt, Prompt):
            return quick_replace(request, prompt_ids=shortened)
        if self.spec.overflow == "cut_question":
            return self._cut_question(draft, draft.prompt, excess, place)
        return self._cut_right(draft, as_text(self.spec, draft.prompt), excess, place)

    def _start_length(self, ids: Ids) -> int:
        """How many tokens at the start of a prompt survive a cut on the left."""
        assert self.tokenizer
        keeps_start = self.spec.keep_start_token
        if keeps_start is None:
            keeps_start = self.spec.overflow != "cut_left"
        # A chat template may write the start token where the tokenizer itself adds none.
        start_ids: Sequence[int | None] = self.tokenizer.start_ids or [self.tokenizer.prefix_id]
        return len(start_ids) if keeps_start and list(ids[: len(start_ids)]) == start_ids else 0

    def _cut_question(self, draft: Draft, prompt: Prompt, excess: int, place: str) -> Request:
        """Cuts the question's start, so that the template, the choices and the line on how to answer stay whole."""
        assert self.tokenizer
        [ids] = self.tokenizer.encode([prompt.question])
        while ids := ids[excess:]:
            [request] = self._requests([replace(draft, prompt=replace(prompt, question=self.tokenizer.decode(ids)))])
            excess = self._excess(request)
            if excess <= 0:
                return request
        raise InputError(f"{place}, and nothing of its question fits. Use a longer window.")

    def _cut_right(self, draft: Draft, text: str, excess: int, place: str) -> Request:
        """The request with the end of its text cut off, as HELM does when no example is left to drop."""
        assert self.tokenizer
        text = self.tokenizer.decode(self.tokenizer.encode([text])[0][:-excess])
        while text:
            [request] = self._requests([replace(draft, prompt=Prompt((), text, bare=True))])
            if self._excess(request) <= 0:
                return request
            text = text[:-1]
        raise InputError(f"{place}, and nothing of it fits. Lower max_tokens, or use a longer window.")


def _num_examples(draft: Draft) -> int:
    return len(draft.prompt.examples) if isinstance(draft.prompt, Prompt) else 0
