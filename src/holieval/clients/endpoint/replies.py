"""Reads a reply, whole or streamed. Whatever is not a well-formed answer raises a Fault."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, NonNegativeInt, ValidationError

from holieval.clients.endpoint.connection import Response
from holieval.clients.endpoint.faults import Fault, from_error
from holieval.clients.endpoint.logprobs import Piece, pieces
from holieval.core.request import Measures, ToolCall

_EXPLAINED = ("length", "content_filter", "tool_calls", "function_call")


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _ToolCall(BaseModel):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Message(BaseModel):
    content: str | list[dict[str, Any]] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    refusal: Any = None
    tool_calls: list[_ToolCall] | None = None


class Logprobs(BaseModel):
    tokens: list[str | int] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float] | None] | None = None
    content: Any = None


class _Choice(BaseModel):
    text: str | None = None
    message: _Message | None = None
    delta: _Message | None = None
    logprobs: Logprobs | None = None
    finish_reason: str | None = None
    stop_reason: Any = None
    """vLLM names the stop sequence that it met."""

    @property
    def reasoning(self) -> str:
        part = self.message or self.delta or _Message()
        # Some servers fill both fields alike.
        return next((text for text in (part.reasoning, part.reasoning_content) if text and isinstance(text, str)), "")

    @property
    def content(self) -> str | None:
        message = self.message or self.delta
        content = self.text if message is None or message.content is None else message.content
        if isinstance(content, list):
            return "".join(str(part.get("text", "")) for part in content if part.get("type") == "text")
        return content

    @property
    def has_other_output(self) -> bool:
        part = self.message or self.delta
        return bool(part and (part.reasoning or part.reasoning_content or part.refusal or part.tool_calls))


class _Details(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    reasoning_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Body(BaseModel):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    finish_reason: str | None
    logprobs: Logprobs | None
    seconds: float
    measures: Measures
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    pieces: tuple[Piece, ...] = ()

    def edited(self, edit: Callable[[str], str]) -> "Reply":
        """With `edit` applied to every text that the server wrote."""
        calls = tuple(ToolCall(edit(c.name), edit(c.arguments), c.id and edit(c.id)) for c in self.tool_calls)
        return replace(self, text=edit(self.text), reasoning=edit(self.reasoning), tool_calls=calls)


def read_reply(response: Response) -> Reply:
    whole = b"".join(piece for _, piece in response.pieces)
    if response.status != 200:
        try:
            body = json.loads(whole)
        except ValueError:
            body = whole.decode(errors="replace")
        raise from_error(response.status, response.headers, body)
    is_stream = whole.lstrip().startswith((b"data:", b"event:", b"id:", b":"))
    events = list(_events(response)) if is_stream else [(response.seconds, whole)]
    bodies = [(moment, _body(data, response)) for moment, data in events if data != b"[DONE]"]
    choices = [(moment, body.choices[0]) for moment, body in bodies if body.choices]
    if not choices:
        raise Fault("the reply has no choices")
    reason = next((choice.finish_reason for _, choice in reversed(choices) if choice.finish_reason), None)
    if is_stream and reason is None and events[-1][1] != b"[DONE]":
        raise Fault("the stream ended before the answer did")
    if reason in ("error", "abort"):
        raise Fault(f"the server gave up on the answer (finish reason {reason})")
    texts = [text for _, choice in choices if (text := choice.content) is not None]
    has_other_output = any(choice.has_other_output for _, choice in choices)
    met_a_stop = any(isinstance(choice.stop_reason, str) for _, choice in choices)
    if not texts and reason not in _EXPLAINED and not has_other_output and not met_a_stop:
        # Some servers stream an empty answer in just this way. Only the whole reply tells the two apart.
        raise Fault("the reply's content is null, with nothing to explain it", unstreamed=True)
    usage = next((body.usage for _, body in reversed(bodies) if body.usage), _Usage())
    moments = [moment for moment, choice in choices if is_stream and (choice.content or choice.has_other_output)]
    ended = choices[-1][0] if reason == "stop" else None
    measures = _measures(usage, moments, ended, response.started, has_other_output)
    reasoning = "".join(choice.reasoning for _, choice in choices)
    calls = _tool_calls([choice for _, choice in choices])
    scored = tuple(pieces([choice.logprobs for _, choice in choices]))
    return Reply("".join(texts), reason, choices[0][1].logprobs, response.seconds, measures, reasoning, calls, scored)


def _tool_calls(choices: list[_Choice]) -> tuple[ToolCall, ...]:
    """A stream gives each call in pieces under one index. Where calls share an index, a new id starts the next."""
    calls: list[ToolCall] = []
    places: dict[int | None, int] = {}
    for choice in choices:
        for piece in (choice.message or choice.delta or _Message()).tool_calls or ():
            function, place = piece.function or _Function(), places.get(piece.index)
            if choice.message or place is None or (function.name and piece.id and piece.id != calls[place].id):
                place = places[piece.index] = len(calls)
                calls.append(ToolCall("", "", piece.id))
            call, more = calls[place], function.arguments
            more = more or "" if isinstance(more, str | None) else json.dumps(more)
            calls[place] = ToolCall(call.name or function.name or "", call.arguments + more, call.id or piece.id)
    return tuple(calls)


def _events(response: Response) -> Iterator[tuple[float, bytes]]:
    """The data of each server-sent event, with the time at which it was whole."""
    rest = b""
    for moment, piece in [*response.pieces, (response.seconds, b"\n")]:
        *lines, rest = (rest + piece).split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and (data := line[5:].strip()):
                yield moment, data
            elif line.startswith(b"error:"):  # older versions of llama.cpp
                yield moment, b'{"error": %b}' % line[6:]


def _body(data: bytes, response: Response) -> _Body:
    try:
        plain = json.loads(data)
        if isinstance(plain, dict) and (plain.get("error") or plain.get("object") == "error"):
            raise from_error(200, response.headers, plain)
        return _Body.model_validate(plain)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "its top"
        raise Fault(f"the reply has an unknown shape at {place}") from None
    except (ValueError, RecursionError):
        raise Fault("the reply is not valid JSON") from None


def _measures(
    usage: _Usage, moments: list[float], ended: float | None, started: float, shows_reasoning: bool
) -> Measures:
    """`moments` are those of the chunks that showed something, and `ended` is that of the one that told of a stop."""
    prompt, output = usage.prompt_tokens or None, usage.completion_tokens  # zeros are a server that does not count
    if prompt is None:
        output = output or None
    elif usage.total_tokens and usage.total_tokens >= prompt:  # some leave reasoning out of completion_tokens
        output = max(output or 0, usage.total_tokens - prompt)
    reasoning = (usage.completion_tokens_details or _Details()).reasoning_tokens
    # Reasoning that is not streamed ends before the first chunk, so its tokens would make the rest look fast.
    streamed = (output or 0) - (0 if shows_reasoning else reasoning or 0)
    if ended and 0 < len(moments) < streamed:  # an end token or a stop sequence is counted, but never shown
        moments = [*moments, ended]
    is_timed = streamed > 1 and len(set(moments)) > 1
    return Measures(
        prompt_tokens=prompt,
        output_tokens=output,
        cached_tokens=(usage.prompt_tokens_details or _Details()).cached_tokens,
        reasoning_tokens=reasoning,
        started=started,
        time_to_first_token=moments[0] if moments else None,
        time_per_output_token=(moments[-1] - moments[0]) / (streamed - 1) if is_timed else None,
    )
