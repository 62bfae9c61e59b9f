"""Turns text into token ids, and settles the start token and where a continuation begins."""

from array import array
from collections.abc import Iterable, Sequence
from typing import Literal

from holieval.core.request import Ids
from holieval.core.window import Tokenizer
from holieval.errors import InputError

Boundary = Literal["prefix", "suffix", "separate"]

_TAIL_CHARACTERS = 160
_ANCHOR_TOKENS = 8
_TEXTS_PER_CALL = 512


def common_start(a: str, b: str) -> str:
    """The longest text that both begin with."""
    return a[: next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(b))]


def _encode_distinct(tokenizer: Tokenizer, texts: Iterable[str]) -> dict[str, "array[int]"]:
    # A tokenizer's own objects take a hundred bytes a token, so they are turned into arrays a batch at a time.
    distinct = list(dict.fromkeys(texts))
    encoded: dict[str, array[int]] = {}
    for start in range(0, len(distinct), _TEXTS_PER_CALL):
        batch = distinct[start : start + _TEXTS_PER_CALL]
        encoded.update((text, array("i", ids)) for text, ids in zip(batch, tokenizer.encode(batch), strict=True))
    return encoded


def _encode_alike(tokenizer: Tokenizer, texts: Iterable[str]) -> dict[str, "array[int]"]:
    """The ids of each text. A long start that all of them share, such as their examples, is encoded once."""
    distinct = list(dict.fromkeys(texts))
    start = _to_end_of_line(common_start(min(distinct, default=""), max(distinct, default="")))
    if len(distinct) < 3 or len(start) < 3 * _TAIL_CHARACTERS:
        return _encode_distinct(tokenizer, distinct)
    pairs = [(start, text[len(start) :]) for text in distinct]
    joiner = _Joiner(tokenizer, _encode_distinct(tokenizer, [start]), pairs)
    return {text: joiner.whole(*pair) for text, pair in zip(distinct, pairs, strict=True)}


def _to_end_of_line(start: str) -> str:
    """The text up to the end of its last whole line, if that is near and short. Less is then encoded twice."""
    whole_lines = start[: max(start.rfind("\n", -_TAIL_CHARACTERS), 0)].rstrip()
    return whole_lines if _last_line(whole_lines) else start


def _started(tokenizer: Tokenizer, ids: "array[int]") -> "array[int]":
    start = array("i", tokenizer.start_ids)
    if start and ids[: len(start)] != start:  # a chat template may have written it already
        return start + ids
    if ids:
        return ids
    if tokenizer.prefix_id is None:
        raise InputError("a prompt is empty, and the tokenizer has no BOS or EOS token to stand in for it")
    return array("i", [tokenizer.prefix_id])


def encode_prompts(tokenizer: Tokenizer, prompts: Sequence[str], start: bool = True) -> list[Ids]:
    """Each prompt's ids: never empty, and with the start token once."""
    encoded = _encode_alike(tokenizer, prompts)
    return [_started(tokenizer, encoded[prompt]) if start else encoded[prompt] for prompt in prompts]


def encode_pairs(
    tokenizer: Tokenizer, pairs: Sequence[tuple[str, str]], boundary: Boundary = "prefix", start: bool = True
) -> list[tuple[Ids, Ids]]:
    """The ids of each (context, continuation). Equal contexts share one array.

    prefix: white space that ends the context moves to the continuation; the context keeps the tokens that it has
        alone, and the rest of the joined text's tokens are scored.
    suffix: the joined text's last n tokens are scored, n being the continuation's length alone.
    separate: each side is encoded alone. The other two fall back on this where they would score nothing.
    """
    if boundary != "suffix":
        stripped = {context: context.rstrip() for context, _ in pairs}
        pairs = [(stripped[context], context[len(stripped[context]) :] + rest) for context, rest in pairs]
    contexts = _encode_alike(tokenizer, (context for context, _ in pairs))
    alone = _encode_distinct(tokenizer, (continuation for _, continuation in pairs))
    joiner = _Joiner(tokenizer, contexts, [] if boundary == "separate" else pairs)
    started = {context: _started(tokenizer, ids) if start else ids for context, ids in contexts.items()}
    results: list[tuple[Ids, Ids]] = []
    for context, continuation in pairs:
        before, scored = started[context], alone[continuation]
        if not scored:
            raise InputError(f"there is nothing to score after {context[-60:]!r}: the continuation is empty")
        if context and boundary == "prefix" and contexts[context]:
            scored = joiner.after_context(context, continuation) or scored
        elif context and boundary == "suffix":
            whole = joiner.whole(context, continuation)
            if (cut := len(whole) - len(scored)) > 0:
                scored = whole[cut:]
                if whole[:cut] != contexts[context]:
                    before = _started(tokenizer, whole[:cut]) if start else whole[:cut]
        results.append((before, scored))
    return results


class _Joiner:
    """Encodes context + continuation without encoding a long context again for each of its choices.

    Only an end of the context is encoded with the continuation: its last line if that is short, or else its tail. The
    result is used where it overlaps the context's own tokens, and otherwise the whole text is encoded. For BPE an
    overlap is a proof, since tokens are a text's encoding exactly if each two neighbours are that of their own text.
    """

    def __init__(self, tokenizer: Tokenizer, contexts: dict[str, "array[int]"], pairs: Sequence[tuple[str, str]]):
        self.tokenizer, self.contexts = tokenizer, contexts
        lines = {context: line for context in contexts if pairs and (line := _last_line(context))}
        self._line_ids = _encode_distinct(tokenizer, lines.values())
        self._last_lines = {context: line for context, line in lines.items() if self._ends_as_line(context, line)}
        # Most prompts end in one line, such as "Answer:", so this is a handful of texts for a whole benchmark.
        with_lines = [(self._last_lines.get(context, ""), rest) for context, rest in pairs]
        self._added = self._added_to_lines([(line, rest) for line, rest in dict.fromkeys(with_lines) if line])
        others = [pair for pair, with_line in zip(pairs, with_lines, strict=True) if with_line not in self._added]
        tails = [(context[-_TAIL_CHARACTERS:], rest) for context, rest in others]
        self._tails = _encode_distinct(tokenizer, (text for tail, rest in tails for text in (tail, tail + rest)))

    def _ends_as_line(self, context: str, line: str) -> bool:
        """Whether the context ends in the tokens that its last line has alone."""
        own = self._line_ids[line][1:]  # the line break may have joined what came before it
        return len(own) > 1 and own == self.contexts[context][-len(own) :]

    def _added_to_lines(self, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], "array[int]"]:
        """The tokens that each continuation adds to its line, where it changes none of the line's."""
        encoded, added = _encode_distinct(self.tokenizer, (line + rest for line, rest in pairs)), {}
        for line, rest in pairs:
            own, extended = self._line_ids[line], encoded[line + rest]
            if extended[: len(own)] == own:
                added[line, rest] = extended[len(own) :]
        return added

    def after_context(self, context: str, continuation: str) -> "array[int]":
        """The joined text's tokens, less as many as the context has alone."""
        added = self._added.get((self._last_lines.get(context, ""), continuation))
        return self.whole(context, continuation)[len(self.contexts[context]) :] if added is None else added

    def whole(self, context: str, continuation: str) -> "array[int]":
        """The joined text's tokens."""
        ids, text = self.contexts[context], context[-_TAIL_CHARACTERS:]
        if (added := self._added.get((self._last_lines.get(context, ""), continuation))) is not None:
            return ids + added
        tail, extended = self._tails[text], self._tails[text + continuation]
        if text == context:
            return extended
        anchor, stable = len(tail) - _ANCHOR_TOKENS, len(tail) - _ANCHOR_TOKENS // 2
        if anchor > 0 and tail[anchor:] == ids[-_ANCHOR_TOKENS:] and extended[:stable] == tail[:stable]:
            return ids[:-_ANCHOR_TOKENS] + extended[anchor:]
        return array("i", self.tokenizer.encode([context + continuation])[0])


def _last_line(context: str) -> str:
    """The context from its last line break on, if that is short and a letter follows the break. A word begins there."""
    start = context.rfind("\n", -_TAIL_CHARACTERS)
    return context[start:] if start >= 0 and context[start + 1 : start + 2].isalpha() else ""
