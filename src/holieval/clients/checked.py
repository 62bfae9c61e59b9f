"""Checks the results of any client, a user's included. One that makes no sense becomes a failure, not a score."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from holieval.clients.client import Client
from holieval.core.frozen import quick_replace
from holieval.core.request import Completion, EmbedRequest, GenerateRequest, Request, RequestResult, ScoreRequest
from holieval.core.thinking import split_thought, tags_of
from holieval.errors import ModelError, reported_as
from holieval.text.surrogates import mended


class CheckedClient(Client):
    """Gives exactly one sound result for each request, whatever the wrapped client does."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def execute(self, requests: Sequence[Request]) -> Iterator[tuple[int, RequestResult]]:
        owed = set(range(len(requests)))
        with reported_as(ModelError, "the model failed"):
            for index, result in self.client.execute(requests):
                if index not in owed:
                    raise ModelError(f"{type(self.client).__name__} answered request {index!r} twice, or made it up")
                owed.remove(index)
                fault = _fault(requests[index], result)
                yield index, RequestResult(error=fault) if fault else _tidied(requests[index], result)
        for index in sorted(owed):
            yield index, RequestResult(error="the client gave no result")


def _tidied(request: object, result: RequestResult) -> RequestResult:
    if not isinstance(request, GenerateRequest):
        return result
    return quick_replace(result, completions=[_thought_apart(request, _mended(each)) for each in result.completions])


def _mended(completion: Completion) -> Completion:
    """The completion with texts that can be saved as UTF-8. What a content filter cut short is no answer, and goes."""
    if completion.finish_reason == "content_filter":
        return Completion("", finish_reason=completion.finish_reason)
    tokens, calls = completion.tokens, completion.tool_calls
    return quick_replace(
        completion,
        text=mended(completion.text),
        reasoning=completion.reasoning and mended(completion.reasoning),
        tokens=tokens and [each if each.text.isascii() else replace(each, text=mended(each.text)) for each in tokens],
        tool_calls=calls and [replace(c, name=mended(c.name), arguments=mended(c.arguments)) for c in calls],
    )


def _thought_apart(request: GenerateRequest, completion: Completion) -> Completion:
    """The completion with its thought moved out of its text, for a client that does not do so itself."""
    thought, start = split_thought(completion.text, tags_of(request))
    if thought is None or completion.reasoning is not None:
        return completion
    return replace(completion, text=completion.text[start:], reasoning=thought, logprob=None)


def _fault(request: object, result: object) -> str | None:
    """What is wrong with a result, if anything is."""
    if not isinstance(result, RequestResult):
        return f"the client gave a {type(result).__name__}, not a RequestResult"
    if not result.success:
        return None
    if isinstance(request, EmbedRequest):
        return None if result.embedding and all(map(math.isfinite, result.embedding)) else "the embedding is unusable"
    labels = 1 if isinstance(request, ScoreRequest) else len(result.completions) or 1
    wanted = request.num_completions if isinstance(request, GenerateRequest) else labels
    if len(result.completions) != wanted:
        return f"the client gave {len(result.completions)} completions for {wanted}"
    for completion in result.completions:
        if not isinstance(completion, Completion) or not isinstance(completion.text, str):
            return "the client gave a completion without text"
        if completion.logprob is None and not isinstance(request, GenerateRequest):
            return "the client gave no log-probability"
        if completion.logprob is not None and (math.isnan(completion.logprob) or completion.logprob > 1e-3):
            return f"the model gave the log-probability {completion.logprob}"
    return None
