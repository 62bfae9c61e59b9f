"""Tells a reasoning model's thought from its answer.

A model's thought is kept apart from its answer, and metrics see only the answer. `results.jsonl` has the thought in
`reasoning`, and a metric finds it in `attempt.completions[0].reasoning`. `max_tokens` covers the thought too. A thought
is one of these:

- The start of a reply, from an opening tag to its closing tag. The known ones are `<think>`, Mistral's `[THINK]`,
  Gemma's `<|channel>thought` and the analysis channel of gpt-oss.
- The reply up to the closing tag, when the prompt ends with the opening tag, as some chat templates make it.
- A server's `reasoning` or `reasoning_content`. Where it reports only `reasoning_tokens`, `reasoning` is empty.

A tagged thought is also taken out of what your own `Client` returns, but that client must hold back its stops itself.

The answer starts after the white space that follows the thought, and stop sequences apply from there. A thought that
never closes leaves no answer, whatever it says. Its tokens count as output, but `sum_logprobs` and confidence are those
of the answer alone. Thoughts are not sent back in later turns.

Methods that score choices leave no room to think. If the template opens a thought, the run is refused. Under another
tool's protocol each choice is scored as the thought's first words, as that tool does, and a warning says so.

A server may apply stop sequences inside a thought, so they are not sent to a model that is known to think: by its
`--tokenizer`'s template, by `thinking_tags`, or by an earlier reply. holieval applies them to the answer instead. Until
it knows, a reply that a stop ended before its answer is asked for again without stops, and both are paid for.

A chat endpoint gets `enable_thinking` in `chat_template_kwargs`, or as its provider spells it. Two set-ups need help:

- A chat server whose template opens the thought and which has no reasoning parser. A thought that is stopped or cut off
  there looks like an answer. Give `--tokenizer`, or `thinking_tags=<think>|</think>`.
- A completions endpoint that drops special tokens, where the tags are special tokens. For vLLM, put
  `skip_special_tokens: false` in `extra_body`.

No trained reasoning model has been run. The tests use scripted replies, a loopback server and a tiny random model.
"""

from collections.abc import Sequence

from holieval.core.request import GenerateRequest
from holieval.errors import InputError

Tags = Sequence[tuple[str, str]]
"""Pairs of an opening and a closing tag."""

KNOWN_TAGS: Tags = (
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
)


def parse_tags(given: Sequence[str] | None) -> tuple[str, ...] | None:
    """A spec's `thinking_tags`, checked and in the form that a request holds."""
    if given is None:
        return None
    if list(given) in ([], ["off"]):
        return ()
    if len(given) != 2 or not all(tag.strip() for tag in given):
        raise InputError(f"thinking_tags is {'|'.join(given)!r}. Give two, as in <thought>|</thought>, or `off`.")
    return tuple(tag.strip() for tag in given)


def tags_of(request: GenerateRequest) -> Tags:
    """The pairs of tags that may enclose a thought in the reply to this request."""
    given = request.thinking_tags
    return KNOWN_TAGS if given is None else [(given[0], given[1])] if given else []


def left_open(prompt: str, tags: Tags = KNOWN_TAGS) -> str | None:
    """The closing tag of a thought that the end of the prompt opens. None if it opens none."""
    end = prompt.rstrip()
    return next((closing for opening, closing in tags if end.endswith(opening)), None)


def is_thinker(request: GenerateRequest, template: str | None) -> bool:
    """Whether the request or the chat template suggests that the model will think before it answers."""
    tags = tags_of(request)
    is_in_template = any(opening in (template or "") for opening, _ in tags)
    return bool(request.thinking_tags or is_in_template or left_open(request.prompt, tags))


def split_thought(text: str, tags: Tags, owed: str | None = None) -> tuple[str | None, int]:
    """The thought with which a reply begins, if any, and where its answer starts. An unclosed thought leaves none."""
    rest = text.lstrip()
    opening, closing = next((pair for pair in tags if rest.startswith(pair[0])), ("", owed))
    if closing is None:
        return None, 0
    thought, _, answer = rest.removeprefix(opening).partition(closing)
    return thought.strip(), len(text) - len(answer.lstrip())
