"""Requests and results in the shapes of HELM's scenario_state.json, and back.

In `stats.json`, as in HELM, stats are by split, `count` is the number of trials, and `num_instances` is the sample's
size.

`scenario_state.json` holds all that rescoring needs. `request_states` has a state for each request, so one for each
turn of a conversation. Second models' requests are apart, in `helper_states`. These fields are not HELM's:

- In a state, `repeat_index`, `num_prompt_tokens`: as `repeat`; the tokens sent.
- In `instance`, `key`, `group`, `cluster`, `frame`: as in results.jsonl; `frame` is the start and end of the input that
  perturbations leave alone.
- In `request`, `continuation`: of a scored request, whose `prompt` is context and continuation, and whose `logprob` is
  the continuation's.
- In `result`, `measures`, `reading`: its tokens, cost and times; its share of the machine's use.
- In a completion, `reasoning`, `tool_calls`, `is_greedy`: its thought; calls that a server took out of the text;
  whether each scored token was the first choice.
- In a state, `history`: the conversation up to this request, of which the request's `messages` are what fits.
- In a state, `tool_turn`: the reply's `number`, `text` and `calls`, each with its `output` or `error`, and the `state`
  after them.
- In a state, `helper`, `label`: the second model, and the name of its answer.
- In `request`, `continuation_ids`: its tokens, where the result has none.
- In `request`, `seed`, `tools`, `thinking_tags`, `enable_thinking`: of a generation.
- In `request`, `text`, `pair`, `hypothesis`: of a request to a classifier or an embedder.
- In a completion, `tokens_known`: `false` if `tokens` is empty because the client gave none.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from holieval.core.instance import Instance
from holieval.core.plain import compact_json, to_plain
from holieval.core.request import (
    ClassifyRequest,
    Completion,
    EmbedRequest,
    GenerateRequest,
    RequestResult,
    RequestState,
    ScoreRequest,
    result_json,
)
from holieval.core.spec import AdapterSpec, RunSpec
from holieval.errors import StoreError, describe
from holieval.store.files import parse_result, read_json, reader_of, write_texts

_OTHER_KINDS: dict[str, Any] = {"classifier": ClassifyRequest, "embedder": EmbedRequest}
_NESTED = ("output_mapping", "helper", "history", "tool_turn")
_SCALARS = [each.name for each in fields(RequestState) if each.name not in ("instance", "request", "result", *_NESTED)]
_scalars_of = attrgetter(*_SCALARS)
_UNREAD = GenerateRequest("")  # stands in while the rest of a state is validated


def _request(state: RequestState, spec: AdapterSpec) -> str:
    request, helper = state.request, state.helper
    if helper and helper.kind != "language":
        return compact_json(to_plain(request))
    model = (helper.model, helper.model) if helper else (spec.model_deployment, spec.model)
    top_k = 1 if state.output_mapping is None else spec.num_outputs
    seed = str(state.repeat_index) if state.repeat_index else spec.random
    if not isinstance(request, ScoreRequest):
        return compact_json(_settings(*model, top_k, seed) | to_plain(request))
    continuation = json.dumps(request.continuation)
    prompt = _context_json(request.context)[:-1] + continuation[1:]
    text = f'{{{_scoring_settings(*model, top_k, seed)},"prompt":{prompt},"continuation":{continuation}'
    if request.continuation_ids and not all(completion.tokens for completion in state.completions):
        text += f',"continuation_ids":{compact_json(list(request.continuation_ids))}'  # the only count of its tokens
    return text + "}"


def _settings(deployment: str, model: str, top_k: int, seed: str | None) -> dict[str, Any]:
    """The fields that HELM's readers expect in every request, apart from its prompt."""
    record = {
        "model_deployment": deployment,
        "model": model,
        "embedding": False,
        "temperature": 0,
        "num_completions": 1,
        "top_k_per_token": top_k,
        "max_tokens": 0,
        "stop_sequences": [],
        "echo_prompt": False,
        "top_p": 1,
        "presence_penalty": 0,
        "frequency_penalty": 0,
    }
    return record | {"random": seed} if seed else record


# A large run has millions of states, which mostly repeat one another. So their JSON is put together from parts, and
# these functions remember theirs.
@lru_cache(maxsize=64)
def _scoring_settings(deployment: str, model: str, top_k: int, seed: str | None) -> str:
    return _members(_settings(deployment, model, top_k, seed) | {"echo_prompt": True})


@lru_cache(maxsize=2)  # a question's choices follow one another, perhaps each with a context for calibration
def _context_json(context: str) -> str:
    return compact_json(context)


@lru_cache(maxsize=4096)
def _scalar_members(values: tuple[Any, ...]) -> str:
    return _members({name: value for name, value in zip(_SCALARS, values, strict=True) if value is not None})


def _members(record: dict[str, Any]) -> str:
    """A JSON object without its braces."""
    return compact_json(record)[1:-1]


def _result(result: RequestResult) -> str:
    if result.success and result.embedding is None and all(map(_has_helms_shape, result.completions)):
        return '{"success":true,"embedding":[],' + result_json(result)[1:]
    record = {"success": result.success, "embedding": [], **to_plain(result)}
    for completion in record["completions"]:
        # HELM's readers need these keys. Null says that the client did not know.
        completion.setdefault("logprob", None)
        if "tokens" not in completion:
            completion |= {"tokens": [], "tokens_known": False}
        for token in completion["tokens"]:
            token.setdefault("logprob", None)
        if "finish_reason" in completion:
            completion["finish_reason"] = {"reason": completion["finish_reason"]}
    return compact_json(record)


def _has_helms_shape(completion: Completion) -> bool:
    """Whether its JSON needs none of the changes that `_result` makes. That of a scored text usually needs none."""
    if completion.logprob is None or completion.tokens is None or completion.finish_reason is not None:
        return False
    return None not in [token.logprob for token in completion.tokens]


def _as_texts(states: Iterable[RequestState], spec: AdapterSpec) -> Iterator[str]:
    """The JSON of each state. The choices of a question follow one another, so its instance is encoded once."""
    instance, instance_json = None, ""
    for state in states:
        if state.instance is not instance:
            instance, instance_json = state.instance, compact_json(to_plain(state.instance))
        members = _scalar_members(_scalars_of(state))
        if state.result:
            members += f',"result":{_result(state.result)}'
        for name in _NESTED:
            if (value := getattr(state, name)) is not None:
                members += f',"{name}":{compact_json(to_plain(value))}'
        yield f'{{"instance":{instance_json},"request":{_request(state, spec)},{members}}}'


def write_scenario_state(path: Path, spec: AdapterSpec, states: Sequence[RequestState]) -> None:
    before = f'{{"adapter_spec": {json.dumps(to_plain(spec))}, "request_states": [\n'
    # Second models' requests get a list of their own, or HELM's readers would take them for the tested model's.
    others = ",\n".join(_as_texts((state for state in states if state.helper), spec))
    after = f'\n], "helper_states": [\n{others}\n]}}\n' if others else "\n]}\n"
    write_texts(path, _as_texts((state for state in states if not state.helper), spec), before, after=after)


def read_scenario_state(path: Path) -> list[RequestState]:
    """The saved states, without their prompts' token ids. The states of one instance share one Instance object."""
    instance_of, generation_of, state_of = map(reader_of, (Instance, GenerateRequest, RequestState))
    document, instances, states = read_json(path), dict[str, Instance](), []
    try:
        for record in [*document["request_states"], *document.get("helper_states", ())]:
            if (key := json.dumps(record["instance"])) not in instances:
                instances[key] = instance_of(record["instance"])
            asked = record["request"]
            other = _OTHER_KINDS.get(record.get("helper", {}).get("kind"))
            request = other(**asked) if other else _read_score_request(asked) if "continuation" in asked else None
            result = _read_result(record["result"]) if "result" in record else None
            state = state_of(record | {"instance": instances[key], "request": _UNREAD, "result": result})
            states.append(replace(state, request=request or generation_of(_without_zero_penalties(asked))))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise StoreError(f"{path} is damaged at request {len(states) + 1}: {describe(error)}") from error
    return states


def _without_zero_penalties(record: dict[str, Any]) -> dict[str, Any]:
    """The request's record without the zeros that HELM's format has for penalties that were never set."""
    return {name: value for name, value in record.items() if not (name.endswith("_penalty") and value == 0)}


def _read_score_request(record: dict[str, Any]) -> ScoreRequest:
    context = record["prompt"].removesuffix(record["continuation"])
    return ScoreRequest(context, record["continuation"], continuation_ids=record.get("continuation_ids"))


def _read_result(record: dict[str, Any]) -> RequestResult:
    for completion in record["completions"]:
        completion["finish_reason"] = completion.get("finish_reason", {}).get("reason")
        if not completion.get("tokens_known", True):
            completion["tokens"] = None
    return parse_result(record | {"embedding": record.get("embedding") or None})


def read_run_spec(path: Path) -> RunSpec:
    try:
        return reader_of(RunSpec)(read_json(path))
    except ValueError as error:
        raise StoreError(f"{path} is damaged: {describe(error)}") from error
