"""The part of a reply that answers the question, and the pieces of which it is made."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from holieval.answers import phrases
from holieval.answers.words import standard_characters, tokens
from holieval.core.thinking import KNOWN_TAGS

# Only so much of the start and of the end of a reply is read, which bounds the time that any pattern can take.
_HEAD, _TAIL = 4_000, 12_000
_THOUGHT_TAGS = (
    *KNOWN_TAGS,
    *((f"<{name}>", f"</{name}>") for name in ("thinking", "thought", "reasoning", "scratchpad", "seed:think")),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("◁think▷", "◁/think▷"),
    ("Thinking...\n", "...done thinking."),
)
# A folded thought, and gpt-oss's thought from a server that drops the special tokens round it.
_OTHER_THOUGHT = re.compile(
    r"(?s)\A\s*(?:analysis.*assistantfinal|<details[^>]{0,80}>\s*<summary>(?:Thinking|Thought|Reasoning).*?</details>)"
)
_END_OF_TURN = re.compile(r"<\|(?:im_end|eot_id|endoftext|end|return)\|>|</s>|<end_of_turn>")
_NEW_QUESTION = re.compile(
    r"\n[ #*]{0,6}(?:(?:(?:next|new|another|bonus|practice|quick) )?(?:question|problem|exercise|quiz)(?: ?\d{1,3})?"
    r"|q\d{0,3}|user|human|问题)"
    r"\*{0,2} ?:|\nThe following are multiple choice questions"
    # After examples in the prompt, some models go on to answer all of those again.
    r"|\n[^\n]{0,20}(?:(?:summari[sz]|combin|recap)\w* (?:of )?all (?:the |of the )?answers|总结以上)",
    re.IGNORECASE,
)
_OFFER = re.compile(rf"(?:^|(?<=[.!?] ))[*_(]{{0,2}}(?:{phrases.OFFER})[^\n]*", re.IGNORECASE | re.MULTILINE)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|Sr|vs)\.)(?<!Mrs\.) (?![a-z])|\n+|(?<=[。।])"
    r"|(?<=[a-z]{3}[.?]) (?=[a-z])|(?<=\.[\"”)]) (?=[A-Z])"
    r"|(?<=[a-z] [A-Z]\.) (?=[A-Z](?:\.?$|'| (?:is|was|does|would)))"
    # A capital with a full stop is an initial, unless a word that usually opens a sentence follows.
    r"|(?<=[A-Z]\.) (?=(?:It|The|This|That|I|So|But|However|Wait|Actually|If|We|Option|Note|Therefore|Thus|No)\b)"
)
_TEXT_COMMAND = re.compile(r"\\(?:text(?:bf|it|rm|tt|sf|normal)?|math(?:bf|rm|it|sf)|mbox|boxed|fbox) ?\{([^{}]*)\}")
_MARKUP = re.compile(
    r"\*\*+|__+|`+|\\[()\[\]]|\$(?![\d.])|</?(?:b|strong|em|i|u|p|code|span)>"
    r"|(?<![\w)])[*_](?=\S)|(?<=\w\w)[*_](?![\w({])"
)
_BOLD = re.compile(r"(?:\*\*|__|<b>|<strong>)([^\n]{1,200}?)(?:\*\*|__|</b>|</strong>)")
_HEADING = re.compile(r"(?i)step \d|(?:explanation|reasoning|solution|note|why|summary|check|answer|final answer)\W*$")
LIST_MARK = re.compile(r"^ ?(?:[-*•+]|\d{1,2}[.)]) +(?=\S)", re.MULTILINE)
_CONTRAST = re.compile(rf"(?i)(;|\b(?:{phrases.CONTRAST})\b|而是|但是)")
_NEGATED = re.compile(
    rf"(?i)(?:(?:\b(?:{phrases.NOT})|n't)\b|{phrases.UNSPACED_NOT}|(?<=, )(?-i:non? (?=[A-Z][a-z]))"
    r"|\b(?:rather than|instead of|unlike|as opposed to|confused with|mistaken for"
    r"|rul(?:e|ed|ing) out|eliminat(?:e|ing))\b)"
    rf"(?: {phrases.TUPLE})?"  # a point or an interval, which is no remark in brackets
    r"(?:[^,:()—]|(?<=\d),(?=\d)|,(?= [A-Z](?:,| and| or)\W)|\((?=\w\))|(?<=\(\w)\))*"
)
_DENIED_SUBJECT = re.compile(
    rf"(?i)(?:(?!\b(?:and|who|which|that|because|as|since|is|was)\b)[^,:(]){{1,40}}?(?:{phrases.IS_NOT})([^,:(—]*)"
)
_WORDS_FOR_ANSWER = frozenset(tokens("answer choice correct label number option right solution value"))
_NEGATIVE_QUESTION = re.compile(
    rf"(?i)\b(?:{phrases.NOT}|no|without|except|lacks?|fail\w*|least|false|untrue|incorrect|wrong|odd)\b|n't|[不没]"
)
# These only look like a supposition, a negation or a question.
_MANNER_OF_SPEAKING = re.compile(
    r"(?i)\b(?:if i (?:recall|remember)(?: correctly| right)?|if i(?:'m| am) not mistaken|believe it or not)\b,? ?"
    r"|, (?:isn't it|right)\?"
)
_NEGATED_BEFORE = re.compile(rf"[^,、:]{{1,80}}?(?:{phrases.TRAILING_NOT})")
_SUPPOSED = re.compile(
    rf"(?i)\b(?:{phrases.SUPPOSING}|(?:i|we)(?: \w+)? consider(?:ed|ing)|maybe|perhaps|could be|might be)\b"
)
_REJECTED = re.compile(rf"(?i)(?:{phrases.REJECTED})\b|{phrases.UNSPACED_REJECTED}")
_RETRACTION = re.compile(
    r"(?i)\W*(?:(?:but|however|wait|hmm|actually)\W+)*(?:no(?:[,.!:]|$)|(?:that|this|it)(?:'s| is| was| would be)"
    r" (?:wrong|incorrect|a mistake|not(?: right| correct| it| the answer|\W*$))|(?:it|that) isn't\W*$)"
)
_CUE = re.compile(
    rf"(?i)[?;]|\b\w+n't\b|\b(?:not|never|no longer|{phrases.NOT}|confused|unlike|instead|considered"
    rf"|{phrases.CONTRAST}|{phrases.SUPPOSING}|{phrases.REJECTED})\b"
)
_UNSPACED_CUE = re.compile(rf"{phrases.UNSPACED_NOT}|{phrases.TRAILING_NOT}|{phrases.UNSPACED_REJECTED}")
_QUOTATION = r'(?<!\w)"\w[^"\n]{1,80}"|“[^”\n]{1,80}”'
_CONCLUSION = re.compile(
    r"(?i)(?:so|thus|therefore|hence|in conclusion|in the end|in total|(?:that|this) (?:gives|makes|leaves))\b"
)
_DECLINING = re.compile(rf"(?i)\b(?:{phrases.DECLINING})\b")


@dataclass(frozen=True)
class ReplyText:
    """A reply without its thoughts, its offers of more help, and any questions that the model set itself."""

    text: str
    is_cut: bool = False
    """Whether the token limit ended it. Its last words are then no conclusion."""
    topic: frozenset[str] = frozenset()
    """The words for what was asked, so that "X is not the capital" rejects X. Empty if the question is negative."""

    @classmethod
    def of(cls, raw: str, is_cut: bool = False, asked: str = "") -> "ReplyText":
        text = spoken_part(raw).strip()
        for question in _NEW_QUESTION.finditer(text[: 10 * _TAIL]):
            if _has_answered(text[: question.start()]):
                text, is_cut = text[: question.start()], False
                break
        if len(text) > _HEAD + _TAIL:
            text = f"{text[:_HEAD]}\n{text[-_TAIL:]}"
        # What is struck out is withdrawn. Korean's "is" and a citation are written onto the end of the answer.
        text = re.sub(r"~~[^~\n]{1,200}~~|입니다|【[\d:]{1,9}†[^】]{0,80}】", "", standard_characters(text))
        text = re.sub(r"\n{3,}", "\n\n", re.sub(r" ?\n ?", "\n", re.sub(r"[^\S\n]+", " ", text)))
        said = _OFFER.sub("", _MANNER_OF_SPEAKING.sub("", text)).strip() or text
        return cls(said, is_cut, _topic(asked))

    @property
    def lines(self) -> list[str]:
        """The lines that say something, without markup."""
        bare = (plain(line) for line in self.text.split("\n") if not line.startswith("```"))
        return [line for line in bare if line.strip("-=_ ")]

    @property
    def bold(self) -> list[str]:
        """What is set in bold and asserted, less headings. If the reply ends in a conclusion, only that counts."""
        clauses = asserted(self.text)
        text = clauses[-1] if clauses and is_conclusion(clauses[-1]) else "\n".join(clauses)
        spans = (found[1] for found in _BOLD.finditer(text) if not text.startswith(":", found.end()))
        return [plain(span) for span in spans if not span.endswith(":") and not _HEADING.match(span)]

    @property
    def declines(self) -> bool:
        """Whether it opens by saying that it has no answer."""
        return bool(_DECLINING.search(self.text[:80]))


def _topic(question: str) -> frozenset[str]:
    parts = sentences(question)
    asking = [part for part in parts if part.endswith("?")][-1:] or parts[-1:]
    return frozenset() if _NEGATIVE_QUESTION.search(question) else _WORDS_FOR_ANSWER.union(*map(tokens, asking))


def _has_answered(start: str) -> bool:
    """Whether a question after this start is a new one, rather than the given one repeated after a greeting."""
    return bool(
        re.search(r"(?i)answer(?: is|\W{0,2}:)|\\boxed|####|\nA:", start) or re.fullmatch(r"\S+( \S+)?\s*", start)
    )


def spoken_part(raw: str) -> str:
    """A reply without its thoughts, and without the special tokens that some servers leave in it."""
    text = _END_OF_TURN.split(without_thoughts(raw), maxsplit=1)[0]
    return re.sub(r"<\|(?:begin|end)_of_solution\|>", "\n", text)


def without_thoughts(text: str) -> str:
    """What follows the last thought. A thought that is never closed takes all the rest with it."""
    if (thought := _OTHER_THOUGHT.match(text)) and text[thought.end() :].strip():
        text = text[thought.end() :]
    for opening, closing in _THOUGHT_TAGS:
        before, _, after = text.rpartition(closing)
        if before and not after.strip():  # the answer may stand before its reasons
            after = before.partition(opening)[0] if opening in before else ""
        text = after.partition(opening)[0]
    return text


def plain(text: str) -> str:
    """The text without Markdown's, HTML's and LaTeX's marks of emphasis."""
    for _ in range(3):  # commands may be nested
        text = _TEXT_COMMAND.sub(r"\1", text)
    return re.sub(r"^(?:#+|>) (?=[\w(])", "", _MARKUP.sub("", text).replace("\\ ", " ").strip())


def sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def echoes(question: str) -> list[str]:
    """Each of the question's own negations and suppositions, with the word after it. A reply may only repeat them."""
    cues = (cue for cue in _CUE.finditer(question) if cue[0] not in "?;")
    following = ((cue[0], re.match(r" \w+", question[cue.end() : cue.end() + 40])) for cue in cues)
    return [cue + word[0] for cue, word in following if word]


def asserted(text: str, names: Iterable[str] = (), topic: frozenset[str] = frozenset()) -> list[str]:
    """The clauses of a text, less whatever it negates, supposes, asks, rejects or takes back.

    Quotations and the given names are kept whole, since a title such as "Not Fade Away" negates nothing.
    A subject of which the `topic` is denied is left out too.
    """
    risky = [re.escape(name.rstrip(".")) for name in names if _seems_to_deny(name)]
    hidden: list[str] = []

    def hide(found: re.Match[str]) -> str:
        if not _CUE.search(found[0]) and not _UNSPACED_CUE.search(found[0]):
            return found[0]
        hidden.append(found[0])
        return f"\ue000{len(hidden) - 1}\ue001"

    text = text.replace("\ue000", "")
    text = re.sub("|".join([*sorted(risky, key=len, reverse=True), _QUOTATION]), hide, text, flags=re.IGNORECASE)
    text = re.sub(r"(?i)\bany(?:thing (?:but|except)|(?:thing| \w+) other than)\b", "not", text)
    kept: list[str] = []
    for sentence in sentences(text):
        if is_question(sentence):
            continue
        for clause in _CONTRAST.split(sentence)[::2]:
            if _RETRACTION.match(clause) and kept:
                kept.pop()
            kept += _asserted_part(clause, topic)
    return [re.sub("\ue000(\\d+)\ue001", lambda mark: hidden[int(mark[1])], clause) for clause in kept]


def _seems_to_deny(name: str) -> bool:
    return bool((_CUE.search(name) and (" " in name or name.lower() == "never")) or _UNSPACED_CUE.search(name))


def _asserted_part(clause: str, topic: frozenset[str]) -> list[str]:
    if _REJECTED.search(clause) or _SUPPOSED.search(clause):
        # "Lyon (Paris is a common mistake)" and "While Paris is tempting, it is Lyon" still assert Lyon.
        parts = re.split(r", (?!which|or |and )| then | \((?!\w\))| [-—] (?=it|the)|,(?=[^\x00-\x7f])", clause)
        clause = ", ".join(part for part in parts if not _REJECTED.search(part) and not _SUPPOSED.search(part))
    if (denial := _DENIED_SUBJECT.match(clause)) and _is_topic(denial[1], topic):
        clause = clause[denial.end() :]
    if _UNSPACED_CUE.search(clause):
        clause = _NEGATED_BEFORE.sub("", clause)
    clause = _NEGATED.sub("", clause).strip(" ,")
    return [clause] if clause else []


def _is_topic(text: str, topic: frozenset[str]) -> bool:
    """Whether a text has only words of the topic, in any form: "write" is "wrote", but "safe" is not "unsafe"."""
    words = [word for word in tokens(text) if (len(word) > 3 and word not in ("have", "with")) or not word.isascii()]
    alike = (get_close_matches(word, [each for each in topic if each[0] == word[0]], cutoff=0.75) for word in words)
    return bool(words) and all(alike)


def is_question(sentence: str) -> bool:
    """Whether a sentence asks rather than says, also where it is in bold or lacks its question mark."""
    return sentence.rstrip("*_").endswith("?") or sentence.startswith(("Is it ", "Could it be "))


def is_conclusion(clause: str) -> bool:
    """Whether a clause opens with "so", "therefore" or the like."""
    return bool(_CONCLUSION.match(clause))


def is_rejection(text: str) -> bool:
    """Whether the text says that what it names is wrong."""
    return bool(_REJECTED.search(text))
