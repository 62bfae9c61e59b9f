"""Prompts and metrics for a scenario that brings none of its own, chosen by what its instances look like."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from holieval.core import spec
from holieval.core.conversation import script_of
from holieval.core.instance import TRAIN_SPLIT, Instance, has_choices, question_key, without_copies
from holieval.core.spec import AdapterSpec, MetricSpec
from holieval.core.tools import task_of
from holieval.protocols import chat, helm, lm_eval, tool_use
from holieval.protocols.recipe import Recipe

Method = Literal[
    "multiple_choice_letters",
    "multiple_choice_joint",
    "multiple_choice_separate_original",
    "multiple_choice_separate_calibrated",
    "generation",
    "chat",
    "language_modeling",
]

ON_REQUEST = "on_request"
"""The `sub_split` of train instances that are shown only if the user asks for examples."""
_LETTERS = 26
_USUAL_ROOM = 256
WRITING_A_LETTER: dict[str, Any] = {"max_tokens": 32, "accept_choice_text": True}
"""A chat model seldom begins with the bare letter."""


def _needs_chat(instance: Instance) -> bool:
    """Whether it has messages, unless they are a question with an answer whose text spells out all of its turns."""
    messages = instance.input.messages or []
    is_spelled_out = len(messages) > 1 and all(str(turn.get("content")) in instance.input.text for turn in messages)
    return bool(messages) and not (is_spelled_out and instance.references and not script_of(instance))


def _method(instances: Sequence[Instance]) -> Method:
    """The method that suits the instances."""
    if any(map(_needs_chat, instances)):
        return "chat"
    if not any(instance.references for instance in instances):
        return "language_modeling"
    if not any(map(has_choices, instances)):
        return "generation"
    has_letters = all(len(instance.references) <= _LETTERS for instance in instances)
    return "multiple_choice_letters" if has_letters else "multiple_choice_separate_original"


def _stop(instances: Sequence[Instance]) -> str:
    """The stop string: a line break, unless some right answer has several lines."""
    answers = (reference.output.text for instance in instances for reference in instance.all_correct_references)
    return "\nQuestion:" if any("\n" in answer.strip() for answer in answers) else "\n"


def _room(instances: Sequence[Instance]) -> dict[str, Any]:
    """The limit on a reply's tokens. It is larger if a right answer might not fit, at one token for each byte."""
    answers = (reference.output.text for instance in instances for reference in instance.all_correct_references)
    longest = max((len(answer.encode(errors="replace")) for answer in answers), default=0)
    if longest <= _USUAL_ROOM:
        return {"max_tokens": _USUAL_ROOM}
    # It is rounded up, so that saved replies still serve after an answer is corrected.
    room = 2 ** math.ceil(math.log2(longest))
    return {"max_tokens": min(room, chat.ROOM_TO_THINK), "least_room": _USUAL_ROOM}


def recipe(instances: Sequence[Instance], method: Method | None = None, kind: chat.Kind | None = None) -> Recipe:
    """The recipe that suits the instances. `kind` is the kind of answer, where the scenario states it."""
    if method is None and any(map(task_of, instances)):
        return tool_use.recipe()
    method = method or _method(instances)
    if method == spec.ADAPT_LANGUAGE_MODELING:
        adapter_spec = replace(helm.get_language_modeling_adapter_spec(), windows="tokens", subsample="sample")
        return Recipe(adapter_spec, [MetricSpec("word_perplexity")], primary_metric="bits_per_byte")
    train = [instance for instance in instances if instance.split == TRAIN_SPLIT]
    usable = without_copies(train, instances)
    examples = sum(instance.sub_split != ON_REQUEST for instance in usable)
    fields: dict[str, Any] = {
        **lm_eval.QUESTION_ANSWER,
        "max_train_instances": 0 if method == spec.ADAPT_CHAT else min(examples, 5),
        "num_outputs": 1,
        "temperature": 0.0,
        "token_boundary": "prefix",
        "examples_as_turns": True,
    }
    # It is set only where it matters, so that other runs keep their identity and their saved results.
    if len(set(map(question_key, usable))) < len(train):
        fields["skip_copied_examples"] = True
    if method == spec.ADAPT_CHAT and any(map(script_of, instances)):
        room: dict[str, Any] = {"max_tokens": chat.ROOM_WITHOUT_THOUGHTS, "least_room": _USUAL_ROOM}
        return Recipe(AdapterSpec(method, **room, **fields), [MetricSpec("turns")])
    if method in (spec.ADAPT_GENERATION, spec.ADAPT_CHAT):
        stops = [_stop(instances)] if method == spec.ADAPT_GENERATION else []
        adapter_spec = AdapterSpec(method, stop_sequences=stops, **_room(instances), **fields)
        metric_specs = helm.get_basic_metric_specs(chat.TEXT_MATCHES)
        if kind in ("number", "math"):  # equal values can be written in many ways, so no match of texts will do
            answer = MetricSpec(chat.ANSWER_METRIC, {"kind": kind})
            return Recipe(adapter_spec, [answer, *metric_specs], chat.PRIMARY_METRIC)
        return Recipe(adapter_spec, metric_specs)
    if method == spec.ADAPT_MULTIPLE_CHOICE_JOINT:
        adapter_spec = AdapterSpec(method, **WRITING_A_LETTER, **fields)
        return Recipe(adapter_spec, helm.get_basic_metric_specs(["exact_match"]))
    names = {
        spec.ADAPT_MULTIPLE_CHOICE_LETTERS: ["acc"],
        spec.ADAPT_MULTIPLE_CHOICE_SEPARATE_ORIGINAL: ["acc_norm", "acc"],
        spec.ADAPT_MULTIPLE_CHOICE_SEPARATE_CALIBRATED: ["acc_uncond", "acc_norm", "acc"],
    }[method]
    metric_specs = [MetricSpec("choice", {"names": names}), MetricSpec("calibration", {"of": names[0]})]
    return Recipe(AdapterSpec(method, max_tokens=0, calibration_context="Answer:", **fields), metric_specs)
