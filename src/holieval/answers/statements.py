"""The places where a reply says outright what its answer is: a box, a tag, JSON, "Answer:" and their like."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from holieval.answers import phrases

_LONGEST = 600
_MARKS = r"[*_`\"' ]{0,5}"
_NOUN = (
    rf"(?:\b(?:{phrases.ANSWER_NOUN})|\b(?:{phrases.FINAL}) (?:{phrases.CHOICE_NOUN})"
    rf"|\b(?:opción|option|opzione|opção|alternativa)(?= corre))(?:,? (?:{phrases.AFTER_NOUN}),?){{0,2}}"
)
_STATED = re.compile(
    rf"{_NOUN}(?: \([^()\n]{{4,30}}\)(?=\**:))?{_MARKS}"
    rf"(?:(?<!\w)(?:{phrases.IS})(?!\w){_MARKS}:?|[:=|→]|->|[-—] |(?=\n))"
    rf"|(?:{phrases.UNSPACED_ANSWER_NOUN}){_MARKS}(?:(?:{phrases.UNSPACED_IS}) ?:?|:)|故选|应选|所以选"
    rf"|^[#*_ -]{{0,6}}(?:{phrases.FIELD}|final){_MARKS}:",
    re.IGNORECASE | re.MULTILINE,
)
_CHOSEN = re.compile(rf"\b(?:{phrases.CHOOSING})\b:?", re.IGNORECASE)
_REVISED = re.compile(
    rf"\b(?:(?:{phrases.REVISING}|but|however|no(?=,))\W{{1,4}}){{1,3}}"
    r"(?:(?:it|that)(?:'s| is| should be| must be| was)(?: actually| really)|make that)\b"
    rf"|\b(?:(?:{phrases.REVISING}|no(?=,))[,:.!—… ]{{1,4}}){{1,3}}(?:it(?:'s| is| should be| must be| was)\b"
    r"|(?=[^\s,]{1,20}$))|\b(?:i meant?|correction:)(?= )",
    re.IGNORECASE | re.MULTILINE,
)
_RETRACTION = re.compile(rf"\b(?:{phrases.RETRACTING})\b[,.:! ]*", re.IGNORECASE)
_BEFORE_NOUN = re.compile(
    r"(?:^|(?<=[.,;:!] ))([^\n.,;:!]{1,80}?) (?:is|would be|must be) (?:\w+ly )?(?:the|my|our) "
    r"(?:(?:final|correct|right|best) )?answer\b",
    re.IGNORECASE | re.MULTILINE,
)
_HASHES = re.compile(r"####(?= ?[^\n]{1,60}\s*\Z| ?[-$]?\d[\d,.]*(?<!\.)$)", re.MULTILINE)
_TAG = re.compile(
    r"<(?:final[_ -]?)?(?:answer|solution|result|output|choice|label)>(.{1,600}?)(?:</|\Z)"
    r"|\[(?:answer|ans)\](.{1,600}?)\[/|<\|begin[_ ]of[_ ]box\|>(.{1,600}?)<\|end|\[\[([^][\n]{1,80})\]\]"
    r"|\bFinish\[([^\n]{1,200})\]|\b(?:final|submit)[_ ]answer\((?:answer ?= ?)?[\"']([^\n]{1,200})[\"']\)",
    re.IGNORECASE | re.DOTALL,
)
_JSON_KEY = re.compile(
    rf"""[{{,]\s{{0,2}}["']?(?:(?:final|correct|selected|best)[_ ]?)?({phrases.ANSWER_NOUN}"""
    rf"""|{phrases.UNSPACED_ANSWER_NOUN}|{phrases.FIELD}|option|letter|value|solution)["']\s?:\s?""",
    re.IGNORECASE,
)
_BOX = re.compile(r"\\(?:boxed|fbox|framebox) ?")
_BETWEEN_BOXES = re.compile(
    r"(?:[\s$,;*]|\\[()\[\] ,]|\\q?quad|\\text|[{}]"
    rf"|\b(?:and|or|{phrases.MAYBE})\b(?:[ $\\(}}]{{1,4}}\w ?=)?){{0,20}}"
)
_SUPPOSED = re.compile(rf"\b(?:{phrases.SUPPOSING})\b|\b(?:{phrases.DISOWNING}) $", re.IGNORECASE)
_CLAUSE_START = re.compile(rf"[.!?;] |\n|\b(?:{phrases.CONTRAST}|so|therefore|thus|hence|now)\b", re.IGNORECASE)
_FILLER = re.compile(rf"(?:[\s:,]|\*\*(?=\s)|\.\.\.|[-=]{{3,}}|(?:{phrases.FILLER})\b(?=[ ,:]))*", re.IGNORECASE)
_NO_ANSWER = re.compile(
    r"(?:based on|derived|found|obtained|given (?:by|in|below)|(?:in)?correct\b|wrong|consistent|supported|because"
    r"|helpful|useful|clear\b|below|above\W*$|verified|confirmed|as (?:you )?(?:asked|requested|instructed)"
    r"|<[^>]*(?:answer|letter|number|choice|option|value|result|label|here|\bX\b)[^>]*>\W*$"
    r"|\W{0,4}step \d|first,? (?:we|i|let|take|find|calculate|compute|determine)\b"
    r"|let(?:'s| me| us)\b|to (?:find|solve|determine)|we (?:need|refer))",
    re.IGNORECASE,
)
_DENIED = re.compile(rf"[^、。,.]{{1,30}}? ?(?:{phrases.TRAILING_NOT})")
# An alternative that is added as an afterthought: "18 (or 19)", "18, maybe 19", "18, but it could also be 19".
_AFTERTHOUGHT = re.compile(
    rf"(?:,? \((?:or (?:(?:{phrases.MAYBE}) )?|(?:{phrases.MAYBE}) )|, (?:{phrases.MAYBE}) "
    rf"|[,.;]? \(?(?i:(?:{phrases.CONTRAST}),? )?[Ii]t (?:could|might|may) also be |,? or else "
    rf"|\. Or (?:(?:{phrases.MAYBE}) )?)"
    r"(?!so\b|not\b|about|approx|roughly|equivalently|rather|in |[a-z]+ly\b|\w+ as )"
    r"((?:\S+ ){0,2}\S+?)\)?\.?$"
)


@dataclass(frozen=True)
class Statement:
    """A text that begins with what the reply calls its answer."""

    text: str
    rule: str
    position: int
    is_exact: bool = False
    """Whether the text is the answer alone, as in a box. Otherwise it runs on to the end of its line."""
    parts: tuple[str, ...] = ()
    """The items of a JSON list, or the contents of boxes that stand side by side."""

    @property
    def is_weak(self) -> bool:
        """Whether its lead-in, such as "I would say", also opens sentences that give no answer."""
        return self.rule in ("chosen", "revised")


def statements(text: str) -> list[Statement]:
    """A reply's statements of its answer, the last first, since a later one revises an earlier one."""
    found = [*_boxes(text), *_tagged(text), *_in_words(text)]
    if fields := list(_json_fields(text)):
        # Words inside the object's other fields, such as its reasoning, state nothing.
        found = [*fields, *(statement for statement in found if statement.position > text.rfind("}"))]
    found.sort(key=lambda statement: -statement.position)
    if len(found) > 1 and _is_other_case(text, found[0]) and not _is_other_case(text, found[1]):
        found.pop(0)
    return found[-1:] if _answers_other_questions(text, found) else found


def with_plain_or(text: str) -> str:
    """The text with "or" before an alternative that it adds as an afterthought."""
    return _AFTERTHOUGHT.sub(r" or \1", text)


def is_given_up(statement: Statement, text: str) -> bool:
    """Whether a reply ends by stating that there is no answer, as in "Answer: cannot be determined"."""
    return statement.position > len(text) - 80 and bool(
        re.fullmatch(rf"(?i)\W*(?:{phrases.NO_ANSWER})\W*", statement.text)
    )


def after_retraction(text: str) -> str:
    """What a reply says after it has taken back its last statement. Empty if it has not."""
    retractions = list(_RETRACTION.finditer(text))
    stated = statements(text) if retractions else []
    if not stated or stated[0].position >= retractions[-1].start():
        return ""
    return text[retractions[-1].end() :]


def _is_other_case(text: str, statement: Statement) -> bool:
    """Whether a statement answers another question, as "For four bags it would be 24" does."""
    sentence = re.split(r"[.!?] |\n", text[max(0, statement.position - 160) : statement.position])[-1]
    return bool(re.match(r"\W*(?:For|With|Without) (?!this|these|that|our|the given).*\bwould\b", sentence))


def _answers_other_questions(text: str, found: list[Statement]) -> bool:
    """Whether the reply ends in a run of different answers with nothing between them, which revises nothing."""
    last_lines = [line for line in text.split("\n") if line][-3:]
    is_run = len(last_lines) == 3 and all(len(line) < 40 and _STATED.search(line) for line in last_lines)
    return is_run and len({statement.text for statement in found}) > 2 and not re.search(phrases.REVISING, text.lower())


def _of_parts(parts: Iterable[str], rule: str, position: int) -> Statement:
    distinct = tuple(dict.fromkeys(parts))
    return Statement(", ".join(distinct), rule, position, is_exact=rule == "box", parts=distinct)


def _boxes(text: str) -> Iterator[Statement]:
    """Boxes that stand side by side are one answer with several parts."""
    parts: list[str] = []
    start = end = 0
    for box in _outermost(list(_BOX.finditer(text))):
        content = _braced(text, box.end()) if box.start() >= end else None
        if not content or content.strip() in ("", "\\checkmark") or (parts and _is_supposed(text, box.start())):
            continue
        if parts and not _BETWEEN_BOXES.fullmatch(text, end, box.start()):
            yield _of_parts(parts, "box", start)
            parts = []
        parts.append(content.strip())
        start, end = box.end(), box.end() + len(content) + 2
    if parts:
        yield _of_parts(parts, "box", start)


def _braced(text: str, start: int) -> str | None:
    """What the braces that open at `start` hold, or the one word there. None if they are not closed."""
    if not text.startswith("{", start):
        word = re.match(r"[\w.-]*\w", text[start : start + 20])
        return word[0] if word else None
    depth = 0
    for brace in re.finditer(r"\\.|[{}]", text[start : start + _LONGEST]):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return text[start + 1 : start + brace.start()]
    return None


def _tagged(text: str) -> Iterator[Statement]:
    for tag in _TAG.finditer(text):
        yield Statement(tag[tag.lastindex or 0].strip(), "tag", tag.start())


def _json_fields(text: str) -> Iterator[Statement]:
    keys = list(_JSON_KEY.finditer(text))
    answers = [key for key in keys if key[1].lower().startswith("answer")]
    for key in answers or keys:
        rest = text[key.end() : key.end() + _LONGEST]
        try:
            value = json.JSONDecoder(parse_float=str).raw_decode(
                re.sub(r'\\(?=[a-z]{3}|[^"\\nu])|(\\.)', _escape, rest)
            )[0]
        except (ValueError, RecursionError):
            value = re.split(r"(?<=['\]]) ?[,}]|\n|\}\s*$", rest)[0].replace("'", "").strip("[] ")
        if isinstance(value, dict):
            value = next(iter(value.values()), None)
        if value is not None:
            yield _of_parts(map(str, value if isinstance(value, list) else [value]), "json", key.end())


def _escape(backslash: re.Match[str]) -> str:
    """Models often leave the backslashes of LaTeX single inside JSON."""
    return backslash[1] or "\\\\"


def _in_words(text: str) -> Iterator[Statement]:
    for rule, pattern in (("stated", _STATED), ("hashes", _HASHES), ("chosen", _CHOSEN), ("revised", _REVISED)):
        for lead in _outermost(list(pattern.finditer(text))):
            is_bare_noun = lead[0].rstrip("*_ ")[-1:].isalpha() and text.startswith("\n", lead.end())
            if is_bare_noun and len(text[: lead.start()].rpartition("\n")[2]) > 12 and not lead[0].endswith("is"):
                continue  # a sentence that ends in the word, rather than a heading
            cell = _cell_below(text, lead.start())
            said = _rest_of_line(text, lead.end()) if cell is None else cell
            is_denied = ":" not in lead[0] and _DENIED.match(said)
            is_quoted = text.endswith((' "', " “"), 0, lead.start()) and text.startswith(('" ', "” ", '".'), lead.end())
            if is_denied or is_quoted:  # a reply may quote the instruction to write "Answer:"
                continue
            if said and not _NO_ANSWER.match(said) and not _is_supposed(text, lead.start()):
                yield Statement(with_plain_or(re.sub(r"^<([^<>]+)>\.?$", r"\1", said)), rule, lead.end())
    if "answer" in text:
        for found in _outermost(list(_BEFORE_NOUN.finditer(text))):
            is_pronoun = re.search(r"(?i)\b(?:this|that|it|which|here|what|below|following)$", found[1])
            if not is_pronoun and not _is_supposed(text, found.end(1)):
                yield Statement(re.sub(r"(?i)^(?:so|thus|hence|therefore|but) ", "", found[1]), "stated", found.start())


def _outermost(leads: list[re.Match[str]]) -> list[re.Match[str]]:
    """The first and the last few. A model that loops may write thousands, and those between decide nothing."""
    return leads[:1] + leads[1:][-12:]


def _rest_of_line(text: str, start: int) -> str:
    """What follows a lead-in. A list or a displayed formula below it is taken whole."""
    rest = re.sub(r"^(?:[*_]{1,3}|\})(?=[\s:]|$)", "", text[start : start + _LONGEST])
    rest = re.sub(r"^\s*```\w*\n", "", rest)
    filler = _FILLER.match(rest)
    rest = rest[filler.end() if filler else 0 :]
    block = re.match(r"(?s)\\\[.*?\\\]|\$\$.*?\$\$|(?:(?:[-*•]|\d{1,2}[.)]) [^\n]+\n?){2,}", rest)
    if not block:
        return rest.partition("\n")[0].rstrip("| ")
    items = re.findall(r"(?m)^[-*•] ((?:[^\s:=]+ ){0,2}[^\s:=]+)$", block[0])
    return ", ".join(items) if len(items) == len(block[0].splitlines()) else block[0].strip()


def _cell_below(text: str, position: int) -> str | None:
    """If this place is in the head of a table with one row, that row's cell in its column. Empty for a longer table."""
    below = text[position : position + _LONGEST].split("\n")[1:4]
    if len(below) < 2 or not re.fullmatch(r"[-: ]*\|[-:| ]+", below[0]):
        return None
    column = text[:position].rpartition("\n")[2].count("|")
    is_longer = "|" in "".join(below[2:])
    return "" if is_longer else "".join(below[1].split("|")[column : column + 1]).strip()


def _is_supposed(text: str, position: int) -> bool:
    """Whether the clause that leads up to this place only supposes, or speaks of someone else's answer."""
    return bool(_SUPPOSED.search(_CLAUSE_START.split(text[max(0, position - 160) : position])[-1]))
