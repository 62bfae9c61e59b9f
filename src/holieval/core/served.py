"""Collects from a run's replies which model a server used, and which settings it changed.

A name and a URL do not say which weights a server holds, so a new run asks the server again. It reuses cached replies,
a judge's included, only on one of these grounds:

- The same `--revision` label (`revision` in a deployment), by which you vouch for the model.
- The name is a dated snapshot of OpenAI's or Anthropic's, such as `gpt-4o-2024-08-06`.
- One fresh reply names the same dated snapshot as the cached ones, or Ollama lists the same digest.

An unfinished run resumes from its own journal, and repeats no answered request.

Each result records the `model` and `system_fingerprint` that the server named, and what `/models` tells of the weights.
`served` in `manifest.json` counts them, and the closing table lists them if they vary.

- If the model's name or weights change within a run, as after a restart, the earlier replies are left out of the score
  and the run is `incomplete`. Repeating the command asks for them again. With `--revision`, or behind a name such as
  `openrouter/openrouter/auto` or `model-router`, all replies count.
- A `system_fingerprint` alone varies across a provider's machines, so all replies count.
- A server that is restarted with new weights under the same name and path shows no change. Give a run on new weights
  its own `--suite`, and not the folder of one that is unfinished.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from holieval.core.request import MODEL_CARD_SETTINGS, GenerateRequest, Helper, RequestResult, RequestState, Served
from holieval.core.spec import RunSpec, SettingChange

_IN_THE_SPEC = ("temperature", "top_p", "max_tokens", "enable_thinking", *MODEL_CARD_SETTINGS)


def latest_model(results: Iterable[RequestResult]) -> Served | None:
    """The model that gave the newest of one server's replies, if the server says."""
    latest, newest = None, 0.0
    for result in results:
        if result.served:
            started = (result.measures and result.measures.started) or newest
            if started >= newest:
                latest, newest = result.served, started
    return latest


def is_outdated(result: RequestResult, latest: Served | None) -> bool:
    """Whether a reply is from a model that the server has since replaced."""
    return bool(result.served and latest and result.served.is_other_model(latest))


def latest_models(states: Sequence[RequestState]) -> dict[Helper | None, Served | None]:
    """The latest served model for each second model. The key None stands for the model under test."""
    results: dict[Helper | None, list[RequestResult]] = {}
    for state in states:
        if state.result and state.result.served:
            results.setdefault(state.helper, []).append(state.result)
    return {helper: latest_model(own) for helper, own in results.items()}


def served_counts(states: Iterable[RequestState]) -> dict[str, dict[str, int]]:
    """How many replies each served model gave: under `model`, or for a second model under its name."""
    counts: dict[str, Counter[str]] = {}
    for state in states:
        if state.result and state.result.served:
            role = state.helper.model if state.helper else "model"
            counts.setdefault(role, Counter())[str(state.result.served)] += 1
    return {role: dict(own) for role, own in counts.items()}


def changed_settings(states: Sequence[RequestState]) -> dict[str, SettingChange]:
    """The settings that a server did not use as they were asked. A second model's have its name before them."""
    if not any(state.result and state.result.changed_settings for state in states):
        return {}
    answered = [(state, state.result) for state in states if state.result and _was_generated(state.result)]
    changed = {(state.helper, name) for state, result in answered for name in result.changed_settings or ()}
    found = {}
    for helper, name in sorted(changed, key=str):
        asked, used = list[Any](), list[Any]()
        for state, result in answered:
            if state.helper == helper and isinstance(state.request, GenerateRequest):
                asked.append(vars(state.request).get(name) if name in _IN_THE_SPEC else None)
                if (value := (result.changed_settings or {}).get(name, asked[-1])) not in used:
                    used.append(value)
        if used != asked[:1]:
            found[f"{helper.model}: {name}" if helper else name] = SettingChange(asked[0], used)
    return found


def _was_generated(result: RequestResult) -> bool:
    """Whether the request's settings came into play. A filter may block a prompt before they are even checked."""
    return result.success and not any(each.finish_reason == "content_filter" for each in result.completions)


def spec_as_used(spec: RunSpec, states: Sequence[RequestState]) -> RunSpec:
    """The spec with the settings that were really used. One that varied from request to request stays as asked."""
    changes = changed_settings(states)
    used = {name: each.used[0] for name, each in changes.items() if name in _IN_THE_SPEC and len(each.used) == 1}
    return replace(spec, adapter_spec=replace(spec.adapter_spec, **used), changed_settings=changes or None)
