"""Decides when `chat` is the default protocol, and tells the user which protocol runs where that may surprise.

`chat` is the default when the model is spoken to as a chat model and you have asked for no protocol. One line says so.

A chat endpoint is always spoken to as a chat model, and a base model never. A local model with a chat template is,
where the usual protocol would use that template, as HELM's and that of your own data do. The protocols of
lm-evaluation-harness and OLMES do not, so they stay, and a hint names `chat`.

`protocol=` or `--task NAME::lm_eval` asks for a protocol. These also keep the usual protocol:

- In the description: `method=`, `wording=`, `contamination=`, `chat_template=off`, an argument of that protocol such as
  `use_few_shot=`, or an expander that rewrites HELM's prompts (`output_format_instructions=`, `prompt=`, `stop=`,
  `instructions=`, `follow_format_instructions=`).
- A command that was written for another tool, if the benchmark has a protocol of another tool. That is a conf file, a
  flag that only one tool has (`--max-eval-instances`, `--models-to-run`, `--apply_chat_template`, `--log_samples` and
  their like), or a model's name that only one tool has (`hf`, `local-chat-completions`, `meta/llama-3.1-8b-instruct`).
  `--limit`, `--suite`, `--num_fewshot`, `--model_args` and `--gen_kwargs` are ours too, and ask for nothing. A Python
  keyword counts as its flag, so `limit=20` asks for nothing and `max_eval_instances=20` keeps the other tool's
  protocol.
- A scenario of yours that has a recipe of its own. `protocol=chat` still runs it under `chat`.

Under another tool's protocol, the score stays exactly that tool's. Where the model writes its answer, `correct` stands
beside it in the closing table and `metrics.json`, and `answer` in `results.jsonl`. HELM's own files get neither. One
line under the table says when the two scores differ by 0.1 or more, or when a chat model's replies were cut off or
stopped before an answer.
"""

import logging
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from holieval.clients.names import DEFAULT_MODEL, HELM_MODELS
from holieval.config.endpoints import SERVED_BACKENDS
from holieval.config.inference import Inference
from holieval.config.models import Models
from holieval.config.overrides import LOCAL_BACKENDS
from holieval.core.deployment import Deployment
from holieval.core.spec import RunEntry, RunSpec
from holieval.core.typed import parameters
from holieval.core.window import Window
from holieval.errors import InputError
from holieval.protocols import chat
from holieval.protocols.recipe import PEERS
from holieval.scenarios.loader import create_scenario
from holieval.scenarios.scenario import SCENARIOS

log = logging.getLogger("holieval")

PEER_FLAGS = (
    # HELM's
    *("--max-eval-instances", "-m", "--models-to-run", "--run-specs", "--num-train-trials", "-t", "--priority"),
    *("--groups-to-run", "--num-threads", "--skip-completed-runs", "--cache-instances", "--log-config"),
    *("--enable-huggingface-models", "--enable-local-huggingface-models"),
    # lm-evaluation-harness's
    *("--apply-chat-template", "--fewshot-as-multiturn", "--system-instruction", "--log-samples"),
    *("--confirm-run-unsafe-code", "--use-cache", "--cache-requests", "--check-integrity", "--write-out"),
    *("--show-config", "--predict-only", "--verbosity", "--wandb-args", "--hf-hub-log-args", "-s", "-w", "-x"),
    # OLMES's
    *("--model-type", "--random-subsample-seed", "--model-path", "--task-args", "--use-chat-format"),
    *("--cached-output-dir", "--num-recorded-inputs", "--save-raw-requests", "--recompute-metrics", "--vllm-for-mc"),
)
"""Flags that only one other tool has. A command with one of them was written for that tool, and expects its numbers."""
PEER_BACKENDS = (*LOCAL_BACKENDS, "vllm", *SERVED_BACKENDS)
"""The names of lm-evaluation-harness's back ends, which its commands give as the model."""
_KEYS_THAT_KEEP_THE_PROTOCOL = (
    *("method", "wording", "contamination"),
    # These expanders rewrite HELM's prompts.
    *("output_format_instructions", "follow_format_instructions", "prompt", "stop", "instructions"),
)


def spelling(flags: Iterable[str], models: Any) -> set[str]:
    """A command's flags and the names of its models. A Python keyword counts as the flag of the same name."""
    words = {flag if flag.startswith("-") else f"--{flag.replace('_', '-')}" for flag in flags}
    if isinstance(models, Mapping):
        models = list(models.values())
    listed = models if isinstance(models, list | tuple) else [models]
    return words | {model for model in listed if isinstance(model, str)}


def description_under_chat(spec: RunSpec) -> str | None:
    """What runs under `chat` in the spec's place, where the scenario decides that from its arguments."""
    if SCENARIOS.get(spec.scenario_spec.class_name).under_chat is None:
        return None
    return create_scenario(spec.scenario_spec).under_chat()


class ProtocolChoice:
    """For one command. `spelling` holds the flags and the models' names as the user typed them."""

    def __init__(self, models: Models, inference: Inference, spelling: Collection[str]) -> None:
        self.models, self.inference = models, inference
        self._peer_word = next((word for word in (*PEER_FLAGS, *PEER_BACKENDS, *HELM_MODELS) if word in spelling), None)
        self._windows: dict[str, Window] = {}
        self._replaced: dict[str, None] = {}
        """For each protocol whose place `chat` took, a sentence that says how to get it."""
        self._unused_templates: dict[str, None] = {}
        self._tasks_without_chat: dict[str, None] = {}
        self._tasks_of_other_tools: dict[str, dict[str, None]] = {}

    def has_chat(self, spec: RunSpec) -> bool:
        """Whether `chat` can stand in for a spec's protocol. A user's own recipe is never replaced unasked."""
        scenario = SCENARIOS.get(spec.scenario_spec.class_name)
        if scenario.under_chat:
            return description_under_chat(spec) is not None
        if recipes := scenario.recipes():
            return "chat" in recipes
        return self.inference.answer(
            spec.scenario_spec, "has chat", bool, lambda data: chat.kind_of(data.instances) is not None
        )

    def is_named(self, entry: RunEntry, arguments: Mapping[str, str], spec: RunSpec) -> bool:
        """Whether the description itself asks for the protocol that `spec` has."""
        if "protocol" in arguments and entry.source != "task name":
            return True
        recipe = SCENARIOS.get(spec.scenario_spec.class_name).recipes().get(spec.protocol)
        own_keys = parameters(recipe) if recipe else ()
        return any(key in arguments for key in (*_KEYS_THAT_KEEP_THE_PROTOCOL, *own_keys))

    def is_implied(self, entry: RunEntry, arguments: Mapping[str, str], spec: RunSpec) -> bool:
        """Whether the command is another tool's, by a conf file, a flag or a model's name."""
        is_another_tools = entry.source == "conf file" or self._peer_word or arguments.get("model") in HELM_MODELS
        return bool(is_another_tools) and spec.protocol in PEERS

    def speaks_as_chat(self, spec: RunSpec, arguments: Mapping[str, str], deployment: Deployment) -> bool:
        """Whether `spec` would send this model chat turns rather than plain text."""
        if arguments.get("chat_template") == "off":
            return False
        if self.models.only_writes(deployment):
            return True
        template = arguments.get("chat_template", spec.adapter_spec.chat_template)
        if template == "on" or self.models.settings.apply_chat_template:
            return True
        return template == "auto" and self.window(deployment).chat

    def window(self, deployment: Deployment) -> Window:
        """The model's window, or an empty one for a model that cannot be found. A later stage reports that."""
        if deployment.name not in self._windows:
            try:
                is_known_base = deployment.model == DEFAULT_MODEL  # looking would cost `holieval show` a download
                self._windows[deployment.name] = Window() if is_known_base else self.models.get(deployment.name).window
            except InputError:
                self._windows[deployment.name] = Window()
        return self._windows[deployment.name]

    def note_replaced(self, entry: RunEntry, usual: RunSpec) -> None:
        """Remembers that `chat` took the place of an entry's usual protocol."""
        whose = f"{PEERS[usual.protocol]}'s protocol" if usual.protocol in PEERS else "a base model's protocol"
        how = f"the task as NAME::{usual.protocol}" if entry.source == "task name" else f"protocol={usual.protocol}"
        self._replaced[f"For {whose}, give {how}."] = None

    def note_kept(self, entry: RunEntry, arguments: Mapping[str, str], spec: RunSpec, deployment: Deployment) -> None:
        """Remembers what the user should hear about a run that keeps its usual protocol."""
        if entry.source == "task name" and spec.protocol in PEERS and spec.protocol != "lm_eval":
            self._tasks_of_other_tools.setdefault(PEERS[spec.protocol], {})[spec.scenario_spec.class_name] = None
        if self._lacks_chat(entry, arguments, spec, deployment):
            self._tasks_without_chat[spec.task or spec.name] = None
        if spec.adapter_spec.chat_template != "off" or "chat_template" in arguments or not self.has_chat(spec):
            return
        if not self.speaks_as_chat(spec, arguments, deployment) and self.window(deployment).chat:
            self._unused_templates[deployment.model] = None

    def _lacks_chat(self, entry: RunEntry, arguments: Mapping[str, str], spec: RunSpec, deployment: Deployment) -> bool:
        """Whether a chat model will write under the limits of a base model, though the user named no protocol."""
        if not SCENARIOS.get(spec.scenario_spec.class_name).under_chat or not spec.adapter_spec.max_tokens:
            return False
        if self.is_named(entry, arguments, spec) or self.is_implied(entry, arguments, spec):
            return False
        return self.speaks_as_chat(spec, arguments, deployment) and not self.has_chat(spec)

    def announce(self) -> None:
        """One line for each thing noted, however many runs it concerns."""
        if self._replaced:
            log.warning(
                "Chat models run under protocol=chat, which lets them think and then finds their answer. %s",
                " ".join(self._replaced),
            )
        if self._unused_templates:
            log.warning(
                "The chat template of %s is not used by this protocol. To prompt it as a chat model, give "
                "protocol=chat or --task NAME::chat.",
                ", ".join(self._unused_templates),
            )
        if self._tasks_without_chat:
            log.warning(
                "%s: run under lm-evaluation-harness's protocol, since there is no answer that protocol=chat can "
                "check. Its stop strings and token limit may cut a chat model short, so check some of its replies "
                "with `holieval summarize`.",
                ", ".join(self._tasks_without_chat),
            )
        for tool, names in self._tasks_of_other_tools.items():
            log.warning(
                "%s: run under %s's protocol, since holieval does not have lm-evaluation-harness's version. Scores "
                "under the two are not comparable.",
                ", ".join(names),
                tool,
            )
