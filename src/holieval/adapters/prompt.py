r"""A prompt in parts, and those parts as one text or as chat turns.

Examples are drawn before the limit is applied, so an instance has the same prompt at any limit.

Without a chat template, a system prompt comes first, and a blank line follows unless it ends in white space of its own.
Where a template has no system turn, or leaves it out, its text opens the user's turn. The text of `--system-prompt` is
taken as it is, except that `\n` at its end is a line break. Under `lm_eval`, the spelling `--system_instruction` gives
lm-evaluation-harness's exact prompts, in which the text is taken as typed and runs straight into the question.

Under `token_boundary=prefix`, white space that ends the context moves to the continuation, the context keeps the tokens
that it has alone, and the rest of the joined text is scored. Under `suffix`, the joined text's last n tokens are
scored, n being the continuation's length alone. Where that would score nothing (`My note` + `book`), each side is
encoded by itself.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from holieval.core.frozen import quick_init
from holieval.core.instance import Message
from holieval.core.spec import AdapterSpec


@quick_init
@dataclass(frozen=True, slots=True)
class Block:
    """An instance as the model sees it: all that comes before the output prefix, and the output."""

    question: str
    answer: str = ""


@quick_init
@dataclass(frozen=True, slots=True)
class Prompt:
    """A question with its examples, before they are joined."""

    examples: Sequence[Block]
    question: str
    bare: bool = False
    """The question alone, without instructions, affixes or output prefix."""


def as_text(spec: AdapterSpec, prompt: Prompt) -> str:
    """The instructions, the examples and the question as one text."""
    if prompt.bare:
        return prompt.question
    examples = [block.question + spec.output_prefix + block.answer + spec.output_suffix for block in prompt.examples]
    instructions = [spec.instructions] if spec.instructions else []
    body = spec.instance_prefix.join([*instructions, *examples, prompt.question + spec.output_prefix.rstrip()])
    return _substituted(spec, spec.global_prefix + body + spec.global_suffix)


def as_plain_text(spec: AdapterSpec, prompt: Prompt) -> str:
    """The prompt for a model that takes no turns. The system prompt comes first."""
    text = as_text(spec, prompt)
    if prompt.bare or not spec.system_prompt:
        return text
    if not spec.exact_system_prompt:
        return _joined(spec.system_prompt, text)
    # The harness puts nothing before a question, and before a task's description what it puts between examples.
    return _joined(spec.system_prompt, text, spec.output_suffix + spec.instance_prefix if spec.instructions else "")


def as_messages(spec: AdapterSpec, prompt: Prompt) -> list[Message]:
    """The prompt as chat turns: one user turn, or with `examples_as_turns` a pair of turns for each example."""
    system, turns = spec.system_prompt or "", [("user", as_text(spec, prompt))]
    if spec.examples_as_turns and not prompt.bare:
        cue = spec.output_prefix.rstrip()
        system = _joined(system, spec.global_prefix + (spec.instructions and spec.instructions + spec.instance_prefix))
        turns = [turn for b in prompt.examples for turn in (("user", b.question + cue), ("assistant", b.answer))]
        turns.append(("user", prompt.question + cue + spec.global_suffix))
        turns = [(role, _substituted(spec, content)) for role, content in turns]
    if system:
        turns.insert(0, ("system", system))
    return [{"role": role, "content": content} for role, content in turns]


def without_system_turns(messages: list[Message]) -> list[Message]:
    """The same conversation, with each system message put at the start of the next user message."""
    merged: list[Message] = []
    waiting = ""
    for message in messages:
        if message["role"] == "system":
            waiting = _joined(waiting, message["content"])
        elif waiting and message["role"] == "user":
            merged.append(message | {"content": _joined(waiting, message["content"])})
            waiting = ""
        else:
            merged.append(message)
    if waiting:
        merged.append({"role": "user", "content": waiting})
    return merged


def _joined(first: str, second: str, gap: str = "\n\n") -> str:
    """Two texts with a gap between them, unless one of them brings its own white space."""
    spaced = not first or not second or first[-1].isspace() or second[0].isspace()
    return first + second if spaced else first + gap + second


def _substituted(spec: AdapterSpec, text: str) -> str:
    for substitution in spec.substitutions:
        text = re.sub(substitution.source, substitution.target, text)
    return text
