"""Stage 4: from instances to requests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from holieval.adapters.adapter import AdapterFactory
from holieval.clients.tokenizer import HubTokenizer
from holieval.core.instance import Instance
from holieval.core.plain import digest
from holieval.core.request import RequestState, ScoreRequest
from holieval.core.spec import RunSpec
from holieval.core.thinking import left_open
from holieval.core.window import Window
from holieval.errors import InputError
from holieval.metrics.metric import create_metric
from holieval.pipeline.once import note_on_run
from holieval.pipeline.perturb import with_variants
from holieval.protocols.recipe import PEERS


def adapt(spec: RunSpec, instances: Sequence[Instance], window: Window) -> list[RequestState]:
    """Chooses instances and examples, and builds the requests of the originals and their variants."""
    adapter = AdapterFactory.get_adapter(spec.adapter_spec, window)
    states = adapter.adapt(instances)
    if not states:
        raise InputError(
            "its instances give no requests, so there is nothing to ask the model. Check its data and its method=."
        )
    _check_no_thought_is_open(spec, states)
    for metric_spec in spec.metric_specs:
        if lacking := create_metric(metric_spec).lacks(states):
            method = spec.adapter_spec.method
            raise InputError(
                f"the metric {metric_spec.class_name} needs {lacking}, which this run (method={method}) lacks. "
                "Choose another metric or method."
            )
    if spec.data_augmenter_spec:
        states = with_variants(states, spec.data_augmenter_spec, adapter, instances)
    for note in adapter.notes:
        note_on_run(spec.name, f"{note}.")
    return states


def _check_no_thought_is_open(spec: RunSpec, states: Sequence[RequestState]) -> None:
    """Refuses to score choices inside a thought. Another tool's protocol does just that, and so gets a warning."""
    contexts = (state.request.context for state in states if isinstance(state.request, ScoreRequest))
    if spec.adapter_spec.chat_template == "off" or not left_open(next(contexts, "")):
        return
    fault = (
        "the model's chat template opens a thought, so each choice is scored as the start of its reasoning, and not "
        "as its answer. To have it write its answer, give protocol=chat and no method=. To score the choices, add "
        "chat_template=off, or --enable-thinking false if the template has that switch."
    )
    if spec.protocol not in PEERS:
        raise InputError(fault)
    note_on_run(spec.name, fault)


class SharedRequests:
    """Builds requests once for models with the same tokenizer and window, such as one training run's checkpoints."""

    def __init__(self, specs: Sequence[RunSpec]) -> None:
        self._has_several_models = len({spec.adapter_spec.model_deployment for spec in specs}) > 1
        self._uses_left = Counter(map(_digest_without_model, specs if self._has_several_models else ()))
        self._kept: dict[str, tuple[object, list[RequestState]]] = {}

    def adapt(self, spec: RunSpec, instances: Sequence[Instance], window: Window) -> list[RequestState]:
        """What `adapt` returns. The requests are kept only while another model may still need them."""
        if not self._has_several_models:
            return adapt(spec, instances, window)
        key = _digest_without_model(spec)
        tokenizer = window.tokenizer.identity if isinstance(window.tokenizer, HubTokenizer) else window.tokenizer
        reader = tokenizer, replace(window, tokenizer=None)
        kept_for, states = self._kept.pop(key, (None, []))
        if kept_for != reader:
            states = adapt(spec, instances, window)
        self._uses_left[key] -= 1
        if self._uses_left[key] > 0:
            self._kept[key] = reader, states
        return states


def _digest_without_model(spec: RunSpec) -> str:
    return digest(replace(spec, name="", adapter_spec=replace(spec.adapter_spec, model="", model_deployment="")))
