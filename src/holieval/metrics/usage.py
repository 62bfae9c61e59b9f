"""Token counts, run times and how each request ended. Every run gets these, under HELM's names."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from holieval.core.request import Request, RequestResult, RequestState, ScoreRequest, num_samples
from holieval.metrics.matching import letter_pattern, predictions
from holieval.metrics.metric import Attempt

FINISH_REASONS = ("length", "stop", "endoftext", "unknown")
REPORTED = ("num_prompt_tokens", "num_output_tokens", "num_train_instances", "inference_runtime")
"""The means per request that metrics.json carries."""
_OF_THIS_RUN = ("cached_tokens", "cost", "time_to_first_token", "time_per_output_token", "queue_time")
_NO_FINISHES = {f"finish_reason_{reason}": 0 for reason in FINISH_REASONS}


def usage_of(attempt: Attempt) -> dict[str, Sequence[float]]:
    """A value for each request, where it is known. The attempt is answered in full, or is of a dry run."""
    rows = [_of_request(attempt, state) for state in attempt.states]
    names = max(rows, key=len)  # the rows have the same names in the same order, but some end sooner
    columns = zip_longest(*map(dict.values, rows))
    return dict(zip(names, map(_known, names, columns), strict=True))


@lru_cache(maxsize=256)
def _known(name: str, values: tuple[float | None, ...]) -> tuple[float, ...]:
    """The values without the unknown ones. Most attempts have the same under a name, and so share one tuple."""
    return tuple(value for value in values if value is not None)


def _of_request(attempt: Attempt, state: RequestState) -> dict[str, float | None]:
    values: dict[str, float | None] = {
        "num_references": len(state.instance.references),
        "num_train_trials": attempt.adapter_spec.num_train_trials,
        "num_prompt_tokens": state.num_prompt_tokens,
        "num_train_instances": state.num_train_instances,
        "prompt_truncated": int(state.prompt_truncated),
        "training_co2_cost": None,
        "training_energy_cost": None,
    }
    values |= _answered(state, state.result) if state.result else _foreseen(state.request)
    return values


def _foreseen(request: Request) -> dict[str, float | None]:
    if isinstance(request, ScoreRequest):
        return {"num_completions": 1, "max_num_completion_tokens": 0}
    count = request.num_completions
    return {"num_completions": count, "max_num_completion_tokens": count * request.max_tokens}


def _answered(state: RequestState, result: RequestResult) -> dict[str, float | None]:
    request = state.request
    output_tokens: int | None
    if isinstance(request, ScoreRequest):  # HELM counts the echoed prompt as the completion
        completion_tokens, output_tokens = state.num_prompt_tokens, 0
    elif all(completion.tokens is not None for completion in result.completions):
        completion_tokens = output_tokens = sum(len(completion.tokens or ()) for completion in result.completions)
    else:
        completion_tokens = output_tokens = result.measures.output_tokens if result.measures else None
    runtime = None if result.cached else result.request_time
    values: dict[str, Any] = {
        "num_completion_tokens": completion_tokens,
        "num_output_tokens": output_tokens,
        "inference_runtime": runtime,
        "batch_size": None if runtime is None else 1,  # the time is already this request's share
        **_NO_FINISHES,
    }
    for completion in result.completions:
        reason = completion.finish_reason
        values[f"finish_reason_{reason}" if reason in FINISH_REASONS else "finish_reason_unknown"] += 1
    if measures := result.measures:
        if state.num_prompt_tokens is None and measures.prompt_tokens:  # a server reads it again for each sample
            values["num_prompt_tokens"] = measures.prompt_tokens // (num_samples(request) if measures.started else 1)
        values["num_reasoning_tokens"] = measures.reasoning_tokens
        for name in _OF_THIS_RUN:
            values[name.replace("cached", "num_cached")] = None if result.cached else getattr(measures, name)
    return values


def is_cut_off(attempt: Attempt) -> bool:
    """Whether the token limit ended the reply before its answer.

    Such a reply may be empty as well, as when the one token allowed is a space.
    """
    return not attempt.is_scored and _ran_out(attempt) and shortfall(attempt) in ("empty", "cut_off")


def _ran_out(attempt: Attempt) -> bool:
    """Whether the reply reached its token limit. In a conversation any reply counts, since later turns build on it."""
    states = attempt.states if attempt.states[-1].history else attempt.states[-1:]
    return any(state.completions[0].finish_reason == "length" for state in states)


def shortfall(attempt: Attempt) -> str | None:
    """Why a reply may hold no answer: `empty`, `unparsed` (no letter, or a broken call), `cut_off` or `filtered`."""
    if attempt.is_scored:
        return None
    if any(reply.finish_reason == "content_filter" for state in attempt.states for reply in state.completions):
        return "filtered"
    reply, turn = attempt.completions[0], attempt.states[-1].tool_turn
    if reply.finish_reason == "length" and (reply.is_unfinished_thought or turn):
        return "cut_off"
    if turn and turn.calls:
        return "unparsed" if any(call.error == "malformed" for call in turn.calls) else None
    if not reply.text.strip():
        return "empty"
    if attempt.states[-1].output_mapping is not None:
        if predictions(attempt)[0]:
            return None
        # Where only a bare letter counts, more room would not help.
        reads_sentences = letter_pattern(attempt.adapter_spec) or attempt.adapter_spec.accept_choice_text
        return "cut_off" if reads_sentences and _ran_out(attempt) else "unparsed"
    return "cut_off" if _ran_out(attempt) else None
