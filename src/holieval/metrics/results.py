"""A flat record of each attempt: the lines of results.jsonl.

- `id`: the scenario's own, or HELM's `id<position>`.
- `key`: the same for an instance under every model and protocol: its own id, or `<split>/<row>`.
- `split`, `trial`, `repeat`: the instance's split; the draw of examples; the repeat with those examples.
- `cluster`, `group`: the instance's: what is resampled as one, such as a passage's questions or the copies of one; a
  demographic or other group.
- `perturbation`: a variant's name, or `null` for an original. A variant has its original's `id`.
- `prompt`: before any cut on the left. For scored choices, their context; for a conversation, its last request's.
- `expected`, `completion`, `sum_logprobs`: the first right answer; the (last) reply or the chosen choice; its
  log-probability. Where only one text is scored, as in LAMBADA, `completion` is null unless greedy decoding gives that
  text, and `sum_logprobs` is that text's.
- `choices`: for each scored choice `text`, `continuation`, `is_correct`, `logprob` and, where known, `num_tokens`,
  `is_greedy` and `unconditional_logprob`.
- `replies`: in a ranking, the reply about each passage. `prompt` and `completion` are the first passage's.
- `answer`, `answer_rule`, `answers`: the answer that was found in the reply, or null; the rule that found it; with
  several samples, both and `correct` for each.
- `reasoning`: the thought before `completion`.
- `messages`: the whole conversation, uncut, in OpenAI's shape, with tool calls and their results.
- `dropped_messages`: for each turn, how many messages did not fit the window.
- `state`: what the tools left.
- `verdicts`: a judge's, each with `name`, `judge`, `turn`, `value`, `text` and, in a pair, `position`.
- `runtime_ms`: the time of its requests, or its share of the passes that computed them; `null` if all came from the
  cache.
- `truncated`, `error`, `shortfall`: whether a prompt was cut; why it failed; `empty`, `unparsed`, `cut_off` or
  `filtered`.
- `score`, and each metric: `score` is the primary metric's. Working values, such as `max_prob`, are here too.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from holieval.core.conversation import transcript
from holieval.core.plain import to_plain
from holieval.core.request import GenerateRequest, RequestState, ScoreRequest
from holieval.errors import HolievalError
from holieval.metrics.evaluation import Evaluation, Scored
from holieval.metrics.judge import Judge
from holieval.metrics.metric import Attempt, scored_choices


def result_lines(evaluation: Evaluation, primary: str | None) -> Iterator[dict[str, Any]]:
    """The lines of results.jsonl, one for each attempt."""
    judges = [metric for metric in evaluation.metrics if isinstance(metric, Judge)]
    for row in evaluation.rows:
        attempt, instance, first = row.attempt, row.attempt.instance, row.attempt.states[0]
        scores = {name: _total(values) for name, values in row.scores.items()}
        runtimes = row.usage.get("inference_runtime")
        request, is_answered = _shown(attempt).request, not evaluation.is_dry and row.error is None
        prompt = request.context if isinstance(request, ScoreRequest) else request.prompt
        verdicts = [verdict for judge in judges if is_answered for verdict in judge.verdicts(attempt)]
        line = {
            "id": instance.id,
            "key": instance.key,
            "split": instance.split,
            "trial": first.train_trial_index,
            "repeat": first.repeat_index,
            "cluster": evaluation.cluster_of(instance),
            "group": instance.group,
            "perturbation": instance.perturbation and instance.perturbation.name,
            "prompt": prompt if first.reference_index is not None or not attempt.is_scored else instance.input.text,
            "expected": next(iter(attempt.expected), None),
            "completion": None,
            "sum_logprobs": None,
            **(_answer(evaluation, row) if is_answered else {}),
            **(_metric_fields(evaluation, attempt) if is_answered else {}),
            **_conversation(attempt),
            **({"verdicts": verdicts} if verdicts else {}),
            "runtime_ms": 1000 * sum(runtimes) if runtimes else None,
            "truncated": any(state.prompt_truncated for state in attempt.states),
            "error": row.error,
            "score": scores.get(primary or ""),
        }
        for name in scores.keys() & line.keys():
            if not name == primary == "score":
                raise HolievalError(f"a score is named {name!r}, as a field of results.jsonl is. Rename it.")
        yield line | scores


def _metric_fields(evaluation: Evaluation, attempt: Attempt) -> dict[str, object]:
    metrics = [evaluation.beside, *evaluation.metrics] if evaluation.beside else evaluation.metrics
    return {name: value for metric in metrics for name, value in metric.result_fields(attempt).items()}


def _total(values: list[float]) -> float | None:
    return total if values and math.isfinite(total := sum(values)) else None


def _shown(attempt: Attempt) -> RequestState:
    """The request whose prompt and completion the line gives: a conversation's latest, a ranking's first."""
    if attempt.is_scored or attempt.states[0].reference_index is not None:
        return attempt.states[0]
    return next((state for state in reversed(attempt.states) if state.request.prompt), attempt.states[0])


def _conversation(attempt: Attempt) -> dict[str, Any]:
    if attempt.is_scored or not (attempt.states[-1].history or attempt.instance.input.messages):
        return {}
    dropped = [
        len(state.history) - len(state.request.messages or ())
        for state in attempt.states
        if state.history and isinstance(state.request, GenerateRequest)
    ]
    is_cut = any(state.history and state.prompt_truncated for state in attempt.states)
    turn = attempt.states[-1].tool_turn
    fields = {
        "messages": transcript(attempt.states),
        "dropped_messages": is_cut and dropped,
        "state": turn and turn.state,
    }
    return {name: value for name, value in fields.items() if value}


def _answer(evaluation: Evaluation, row: Scored) -> dict[str, Any]:
    attempt = row.attempt
    if not attempt.is_scored:
        others: dict[str, Any] = {}
        if attempt.states[0].reference_index is not None:  # a ranking, which asks about each passage
            others = {"replies": [state.completions[0].text for state in attempt.states]}
            attempt = replace(attempt, states=attempt.states[:1])
        best = attempt.completions[0]
        if best.reasoning is not None:
            others["reasoning"] = best.reasoning
        shortfall = evaluation.shortfall(attempt)
        return {"completion": best.text, "sum_logprobs": best.logprob, "shortfall": shortfall, **others}
    if choices := scored_choices(attempt):
        chosen = row.chosen(choices)
        # A lone text, as in LAMBADA, is not chosen. It is the model's own only if greedy decoding gives it.
        text = chosen.text if len(choices) > 1 or chosen.is_greedy else None
        return {"completion": text, "sum_logprobs": chosen.logprob, "choices": to_plain(choices)}
    return {"sum_logprobs": sum(state.completions[0].logprob or 0.0 for state in attempt.states)}
