"""Whether a reply gives a short answer in words, such as a name, a place or a date."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise

from holieval.answers import numbers, phrases, places
from holieval.answers.reply import LIST_MARK, ReplyText, asserted, echoes, is_conclusion, plain, sentences
from holieval.answers.statements import Statement, statements, with_plain_or
from holieval.answers.verdict import Question, Verdict
from holieval.answers.words import contains, normalized, spaced

_SHOWN = 300
_MINOR = frozenset(
    re.split(" ", "the of in on at to for by with from and or as is are was were be it its his her their that s")
)
_MONTHS = re.split(" ", "january february march april may june july august september october november december")
_ORDINALS = re.split(" ", "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth")
_SPELLINGS = {month[:3]: month for month in _MONTHS} | {word: str(n) for n, word in enumerate(_ORDINALS, 1)}
_SPELLINGS |= {"sept": "september", "st": "saint", "mt": "mount", "percent": "", "km": "kilometre", "ft": "feet"}
_SPELLINGS |= {numeral: str(n) for n, numeral in zip((2, 3, 4, 7, 8), ("ii", "iii", "iv", "vii", "viii"), strict=True)}
_SCALES = frozenset({"hundred", "thousand", "million", "billion", "trillion"})
_NUMERAL = re.compile(r"-?\d.*|[ivx]{1,4}|[a-z][-+#*]*")
# "West Virginia" is not Virginia.
_RENAMING = frozenset({"north", "south", "east", "west", "new", "non", "anti", "vice"})
_EITHER = re.compile(
    rf",? \(?(?:or|oder|ou|или|veya|atau|또는|o(?= [A-Z]))(?: (?:{phrases.MAYBE}))? |或者|或|还是|または| / "
    r"|、"
)
_NAME = r"[A-Z][a-zà-ÿ'-]+(?: [A-Z][a-zà-ÿ'-]+){0,2}"
_FULL_NAME = rf"(?:[A-Z]\. ?){{0,3}}{_NAME}(?: (?:de|du|da|van|von) {_NAME})?"
_AROUND_LIST = re.compile(
    r"(?i)^(?:both|i(?: am|'m) torn between|(?:it|the [\w ]+?)(?: is| was|'s)(?: one of| in)?"
    rf"|(?:the )?(?:possible answers|candidates)(?::| are)|(?:{phrases.FILLER}|sure|well|yes|oh|okay|hmm),) "
    r"|(?: are (?:correct|right)|, etc)$"
)
_LIST_JOINER = r",? and |[,;] | vs\.? |/"
_ASKS_FOR_PARTS = re.compile(r"(?i)\b(?:where|located|location|place|list|two|three|four|five|some|are|were|have)\b")
_NEARBY = re.compile(
    r" \((?:near|close to|next to|\w* ?(?:north|south|east|west)\w* of|[^()]*(?:km|miles) from) [^()]*\)"
)
_REASON = re.compile(r"(?i),? (?:because|since|which|who|whereas|while)\b|, as | [-—] |;")
_PART_END = re.compile(r"(?=, [a-z]| \(| and it )")
_COMPARED = re.compile(rf"\b(?:{phrases.COMPARING}) (?!\W?\d|.* (?:is|was) ).*")
_OPINION = frozenset({"must", "i", "think", "believ", "would"})  # as `_words` spells them
_GIVING_UP = re.compile(r"(?i)\bi (?:don't|do not|can't|cannot) (?:know|say|tell)(?: wh(?:at|ich|o)\b(.*))?\W*$")
_OTHER_NAME = re.compile(r"\b(?:(?:real|pen|birth|stage|other) name|pseudonym|also (?:known as|called))\b")
_GROUPING = re.compile(r"\(\w ?[-+] ?\w\) ?[*/^]|[-*/^] ?\(\w ?[-+] ?\w\)")
_ISO_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-0?(\d\d?)\b")
_OPENER = re.compile(
    r"(?i)(?:sure|certainly|of course|great|good|ok|okay|let|well|hm+|step|solution|reasoning|analysis|explanation)\b"
)

Words = tuple[str, ...]


@lru_cache(maxsize=4096)
def _words(text: str) -> Words:
    """The words that matter, each in one spelling: no accents, no plural, and digits for number words."""
    text = numbers.with_digits(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", numbers.without_latex(text)))
    text = re.sub(
        r"(?<=[^\W\d]{2})[-/—](?=\w)|(?<=\w)[-/—](?=[^\W\d]{2})|'s\b|(?<=[a-z]{2})[.,:](?=\w)|[()]", " ", text
    )
    text = re.sub(r"\[\d{1,2}\]", r" \g<0> ", _ISO_DATE.sub(_spelt_date, text))
    text = re.sub(r"\b(\d\d)(\d\d) ?- ?(\d\d)\b(?!-)", r"\1\2 \1\3", text)  # 1632-53
    text = re.sub(r"(?<=\d) ?- ?(?=\d)|(?<=[a-z]{3})(?=\d)|(?<=\d)(?:st|nd|rd|th)\b|(?<=\d)(?=[a-z]{2})", " ", text)
    if not text.isascii():
        text = re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", text))
    found = (_stem(_SPELLINGS.get(word, word)) for word in spaced(normalized(text)).split())
    words = tuple(word for word in found if word)
    return tuple(word for word in words if word not in _MINOR) or words


def _spelt_date(date: re.Match[str]) -> str:
    return f"{_MONTHS[int(date[2]) - 1]} {date[3]} {date[1]}"


def _stem(word: str) -> str:
    if re.fullmatch(r"-?\d*\.\d+", word):
        return re.sub(r"^(-?)\.", r"\g<1>0.", word).rstrip("0").rstrip(".")
    if len(word) <= 3 or word in _MINOR:
        return word
    word = re.sub(r"(?<=\w{4}a)n$", "", re.sub(r"ies$", "y", word))
    word = re.sub(r"(?<=\w{3})(?:(?<=[sxho])es|(?<!s)s|ing|ed|(?<=\w{6})ers?)$", "", word)
    return re.sub(r"(?<=\w{4})e$|(?<=\w{8})a$", "", word.replace("our", "or").replace("iz", "is").replace("tre", "ter"))


def _holds(said: Words, gold: Words, asked: set[str]) -> bool:
    """Whether the words hold the gold: all of it in a row, or two thirds of what it adds to the question."""
    for start in range(len(said) - len(gold) + 1):
        is_renamed = start > 0 and said[start - 1] in _RENAMING and said[start - 1] not in asked
        following = said[start + len(gold) :][:1]
        is_scaled = gold[-1:] and gold[-1].isdigit() and not (_SCALES - asked).isdisjoint(following)  # 7 million
        if said[start : start + len(gold)] == gold and not is_renamed and not is_scaled:
            return True
    if len(gold) == 1:
        return len(gold[0]) > 5 and any(a + b == gold[0] for a, b in pairwise(said))
    if "".join(gold) in said and not re.search(r"\d \d(?!\d\d\b)", " ".join(gold)):  # "1 000" is 1000, but "1-2" not 12
        return True
    new = {word for word in gold if word not in asked}
    if not new:  # the question holds all its words, so their order is the answer, unless it is a name
        return len(gold) == 2 and set(gold) <= set(said)
    missing = new - set(said)
    if any(_is_decisive(word, gold) for word in missing) or (missing and _has_other_word(said, gold)):
        return False
    return 3 * len(missing) <= len(new)


def _has_other_word(said: Words, gold: Words) -> bool:
    """Whether the answer is the gold with one word exchanged for a different one, as "blue" for "red"."""
    if len(said) != len(gold):
        return False
    differing = [pair for pair in zip(said, gold, strict=True) if pair[0] != pair[1]]
    return len(differing) == 1 and SequenceMatcher(None, *differing[0]).ratio() < 0.8


def _is_decisive(word: str, gold: Words) -> bool:
    """Whether an answer without this word is another answer: a number, a numeral or a letter, but not an initial."""
    is_initial = len(word) == 1 and word.isalpha() and word != gold[-1]
    return word in _RENAMING or (bool(_NUMERAL.fullmatch(word)) and not is_initial)


def _asked(question: Question) -> set[str]:
    """The words of the question, without those of a passage before it."""
    text = question.text
    return set(_words(text if len(text) <= 400 else "".join(sentences(text[-1000:])[-1:])))


def _gives(text: str, question: Question) -> bool:
    said, asked = _words(text), _asked(question)
    several = [spans for spans in question.spans if len(spans) > 1]
    if any(all(_holds(said, _words(span), set()) for span in spans) for spans in several):
        return True
    joined = {", ".join(spans) for spans in several}
    forms = [form for gold in question.golds if gold not in joined for form in _forms(gold)]
    golds = [_words(form) for form in forms]
    if forms and all(map(_GROUPING.search, forms)):  # these brackets carry meaning, and `_words` drops them
        return any(contains(form, plain(text)) for form in forms)
    if any(_holds(said, _words(form), asked) and _touches_each_part(said, form) for form in forms):
        return True
    is_person = re.search(r"(?i)\bwho\b", question.text[-200:])
    if not is_person:
        return False
    is_surname = any(len(gold) in (2, 3) and said == gold[-1:] and said[0].isalpha() for gold in golds)
    return is_surname or any(_credits_surname(text, form) for form in forms if not set(_words(form)[-1:]) & asked)


def _credits_surname(text: str, name: str) -> bool:
    """Whether a text gives a person's surname after "by" or "was", or after the right initial."""
    parts = re.fullmatch(r"([A-Z])[a-z]+ ([A-Z][a-z]{2,})", name)
    if not parts:
        return False
    return bool(re.search(rf"(?:\b(?:by|was|is) |(?<![\w.] )\b{parts[1]}\. ?){parts[2]}\b(?!'| [A-Z])", text))


def _forms(gold: str) -> list[str]:
    """A gold as it is, and without a remark in brackets or in a relative clause."""
    forms = dict.fromkeys([gold, re.sub(r"(?<=\w) \([^()]*\)|, (?:who|which) .*", "", gold)])
    return [form for form in forms if _words(form)]


def _touches_each_part(said: Words, gold: str) -> bool:
    """Whether the words hold something of every name in a list such as "Brazil, Colombia and Ecuador"."""
    parts = re.split(",? and |, ", gold) if " and " in gold else []
    return all(set(_words(part)) & set(said) for part in parts if part[:1].isupper())


def _is_hedge(parts: Sequence[str], question: Question) -> bool:
    """Whether one of several alternatives is right by itself, while another is not."""
    asked = _asked(question)
    verdicts = [(_gives(part, question), set(_words(part)) <= asked) for part in parts]
    is_choice = bool(_EITHER.search(question.text[-400:]))  # elsewhere, the question's own words offer nothing
    return len({is_right for is_right, is_echo in verdicts if is_right or is_choice or not is_echo}) > 1


def _alternatives(answer: str) -> list[str]:
    """The parts of a short answer that "or" joins, or of a list too long to be a place and its country."""
    if either := re.search(rf"\b(?:is|was) either ({_NAME}) or ({_NAME})", answer):
        return list(either.groups())
    words = answer.split()
    is_gloss = len(words) > 6 and "either" not in words and re.search(r" or [a-z]", answer)  # "dawn or sunrise"
    if len(words) > 12 or is_gloss:
        return []
    is_list = answer.count(", ") >= 3 and " and " not in answer
    return re.split(rf"{_EITHER.pattern}|, ", answer) if is_list else _EITHER.split(answer)


def _listed_names(answer: str, question: Question) -> list[str]:
    """The names of an answer that is only a list of like names, such as "Paris, Lyon", where one was asked for."""
    asking = question.text[-200:]
    names = re.split(_LIST_JOINER, _AROUND_LIST.sub("", answer))
    shapes = (_FULL_NAME, r"[a-z]+(?<!ly)", r"\d{4}")
    listed = len(names) > 1 and any(all(re.fullmatch(shape, name) for name in names) for shape in shapes)
    # The parts of an address are not known here, nor are the names of countries in other languages.
    if not listed or not asking.isascii() or _ASKS_FOR_PARTS.search(asking):
        return []
    asks_for_one = re.search(r"(?i)\b(?:what|which) (?:\w+ )?(?:is|was)\b", asking)
    if " and " in answer and (names[-1].islower() or not asks_for_one):
        return []
    if any(all(set(_words(name)) <= set(_words(gold)) for name in names) for gold in question.golds):
        return []
    sizes = [places.size(name.title()) for name in names]
    is_address = sizes[-1] > sizes[0] or (places.is_landmark(names[0]) and not places.is_landmark(names[-1]))
    return [] if (is_address and " and " not in answer) or names[1] in ("Jr", "Sr", "Inc", "Ltd") else names


def grade(reply: ReplyText, question: Question) -> Verdict:
    question = Question([_gold(gold) for gold in question.golds], question.text, spans=question.spans)
    if _is_exactly(reply.text, question.golds):
        return Verdict(plain(reply.text), "bare", is_correct=True, is_sure=True)
    answer, rule, parts = _find(reply, question)
    if not answer:
        return Verdict(is_sure=reply.declines)
    if _is_exactly(answer, question.golds):
        return Verdict(answer, rule, is_correct=True, is_sure=True)
    if not any(re.search(r"\w", gold) for gold in question.golds):  # only signs, such as closing brackets
        is_correct = answer.rstrip(".").replace(" ", "") in [gold.replace(" ", "") for gold in question.golds]
        return Verdict(answer[:_SHOWN], rule, is_correct, is_sure=rule != "prose")
    if " or " in question.text[-200:] and not any(" than " in gold for gold in question.golds):
        answer = answer.partition(" than ")[0]  # "Mars is bigger than Venus" does not choose Venus
    are_numbers = all(map(numbers.lone_number, question.golds))
    if are_numbers and "=" in answer:
        answer = answer.rpartition("=")[2].strip()
    if are_numbers and re.fullmatch(r"\d+(?:(?:, |,? and )\d+)+", answer):
        parts = re.findall(r"\d+", answer)
    parts = parts or _listed_names(answer, question) or _alternatives(answer)
    is_correct = _gives(_NEARBY.sub("", answer), question) and not _is_hedge(parts, question)
    if is_correct:  # the reply is clear if it adds nothing to the question but the gold
        rest = set(_words(answer)) - _asked(question)
        is_sure = any(rest == set(_words(gold)) for gold in question.golds) and len(asserted(reply.text)) == 1
    else:  # another name for the same thing is wrong to these rules, so only a number is surely wrong
        is_sure = are_numbers and numbers.lone_number(answer) is not None
    return Verdict(answer[:_SHOWN], rule, is_correct, is_sure)


def is_same(first: str, second: str) -> bool:
    return _words(first) == _words(second)


def _is_exactly(text: str, golds: Sequence[str]) -> bool:
    return 0 < len(text) < 2000 and not {normalized(text), normalized(plain(text))}.isdisjoint(map(normalized, golds))


def _gold(reference: str) -> str:
    """The answer of a worked solution, or else all of the reference."""
    if not re.search(r"####|\\boxed|[Tt]he answer is", reference):
        return reference
    stated = statements(reference)
    return stated[0].text.rstrip(".") if stated else reference


def _find(reply: ReplyText, question: Question) -> tuple[str, str, Sequence[str]]:
    """The part of the reply that is its answer, the rule that found it, and its items if it is a list."""
    for statement in statements(reply.text):
        if answer := _stated(statement, question):
            return answer, statement.rule, statement.parts if len(statement.parts) > 1 else ()
    return (*_unstated(reply, question), ())


def _stated(statement: Statement, question: Question) -> str:
    """A statement's answer, without the reasons and the sentences that follow it."""
    is_list = "\n" in statement.text
    text = plain(LIST_MARK.sub("", statement.text).replace("\n", ", ") if is_list else statement.text) or statement.text
    first = "".join(sentences(text)[:1])
    if statement.is_exact or _is_exactly(text, question.golds):
        return text
    if _is_exactly(first, question.golds):
        return first
    if re.fullmatch(rf"{_NAME}(?:; {_NAME})+\.?", first):
        return first.rstrip(".")
    clauses = asserted(first, question.golds)
    if not clauses or (statement.is_weak and len(first.split()) > 6):
        return ""
    clauses = _without_asides(clauses[:1], question)
    has_reason_word = any(_REASON.search(gold) for gold in question.golds)
    return (clauses[0] if has_reason_word else _REASON.split(clauses[0])[0]).rstrip(". ")


def _unstated(reply: ReplyText, question: Question) -> tuple[str, str]:
    """The answer of a reply that does not mark it, and the rule that found it."""
    text = LIST_MARK.sub("", with_plain_or(reply.text) if len(reply.text.split()) <= 12 else reply.text)
    clauses = asserted(text, [*question.golds, *echoes(question.text[-400:])], reply.topic)
    if not clauses or (reply.declines and len(clauses) == 1):
        return "", ""
    lines, asked = reply.lines, _asked(question)
    if len(lines) > 1 and not reply.is_cut and _is_bare(lines[-1]) and not _is_bare(lines[-2]):
        return lines[-1].rstrip("."), "last_line"
    if len(lines) > 1 and _is_bare(lines[0]) and not _is_bare(lines[1]) and not _is_title(lines[0], asked):
        return lines[0].rstrip("."), "first_line"
    if reply.is_cut and len(reply.text.split()) > 6:
        return "", ""
    clauses = _without_asides(clauses, question)
    bold = [span for span in reply.bold if not set(_words(span)) <= asked and any(span in plain(c) for c in clauses)]
    if bold:
        said = " ".join(clause for clause in clauses if any(span in clause for span in bold))
        return plain(re.sub(r"(?<=\*\*), (?:which|who) [^*]*$", "", said)), "bold"
    if len(clauses) > 1 and (is_conclusion(clauses[-1]) or _ends_in_a_name(reply, asked)):
        return plain(clauses[-1]), "conclusion"
    direct = _direct_answer(clauses, asked) or _opening_answer(plain(clauses[0]), len(clauses) > 1, asked)
    if direct and not _OTHER_NAME.search(reply.text):
        return plain(direct), "sentence"
    if _gives_up(reply, asked):
        return "", ""
    return plain("; ".join(clauses)).rstrip("."), "bare" if len(reply.text.split()) <= 8 else "prose"


def _gives_up(reply: ReplyText, asked: set[str]) -> bool:
    """Whether a reply ends by saying that it does not know what was asked, rather than some further detail."""
    found = _GIVING_UP.search(sentences(reply.text)[-1])
    return bool(found and len(set(_words(found[1] or "")) - asked) <= 1)


def _without_asides(clauses: list[str], question: Question) -> list[str]:
    """The clauses, less what they say of other things once one of them has answered the question.

    "The capital is Lyon, which is south of Paris" and "Paris is large, but Lyon is the capital" do not give Paris.
    """
    if _ASKS_FOR_PARTS.search(question.text[-200:]) or any(map(_COMPARED.search, question.golds)):
        return clauses
    asked = _asked(question)
    parts = [_PART_END.split(clause) for clause in clauses]
    if not any(_answers_outright(plain(each[0]), asked) for each in parts):
        return clauses
    kept = ("".join(_COMPARED.sub("", part) for part in each if not _is_aside(plain(part), asked)) for each in parts)
    return [clause for clause in kept if clause] or clauses


def _answers_outright(part: str, asked: set[str]) -> bool:
    """Whether a part of a sentence is one name or word, with little else but words of the question."""
    ending = re.fullmatch(rf"(.+(?: is| was| be| by| in|'s)) ((?:the )?(?:{_NAME}|\w+))\.?", part)
    opening = re.fullmatch(rf"(?P<name>{_NAME})(?: (?P<rest>[a-z].+?))?\.?", part)
    readings = [ending.groups()] if ending else []
    if opening and not _OPENER.match(part):
        readings.append((opening["rest"] or "", opening["name"]))
    for rest, name in readings:
        said = set(_words(rest)) - _MINOR - _OPINION
        is_new = not set(_words(name)) <= asked | _MINOR
        # "It is Lyon" answers, and "It is huge" does not. Beside the question's words, one other may stand.
        if is_new and (len(said - asked) <= 1 if said & asked else not said and not name.islower()):
            return True
    return False


def _is_aside(part: str, asked: set[str]) -> bool:
    """Whether a part of a sentence has a name of its own as its subject, and says nothing that was asked."""
    found = re.fullmatch(rf"\W*(?:and |while )?({_NAME}) ((?:is|was|has|had|[a-z]{{3,}}s) .+)", part)
    if not found or re.match(r"(?:It|He|She|This|That|The|Its|His|Her|There)\b", found[1]):
        return bool(re.match(r"Other\b", part))
    said = set(_words(found[2])) - _MINOR
    return bool(said) and said.isdisjoint(asked | {"name", "answer"}) and asked.isdisjoint(_words(found[1]))


def _ends_in_a_name(reply: ReplyText, asked: set[str]) -> bool:
    """Whether the last sentence of a paragraph is only a name, as in "Some say Paris. Lyon"."""
    *earlier, last = sentences(LIST_MARK.sub("", "".join(reply.lines[-1:]))) or [""]
    words = last.split()
    is_name = 0 < len(words) <= 3 and all(word[0].isupper() for word in words) and not last.endswith("!")
    return bool(earlier) and is_name and not set(_words(last)) <= asked


def _direct_answer(clauses: list[str], asked: set[str]) -> str | None:
    """The one clause that only adds a few words to the question, as "The capital is Lyon" and "It is Lyon" do."""
    direct = []
    for clause in clauses if len(clauses) > 1 else ():
        ending = re.search(r"(?:\b(?:is|was|be|in(?= \d{4}\.?$))|'s) ((?:the )?[A-Z\d].{0,40})$", plain(clause))
        subject = set(_words(plain(clause)[: ending.start()])) - _MINOR - _OPINION if ending else {""}
        is_new = ending and not set(_words(ending[1])) <= asked and " until " not in clause
        if ending and is_new and subject <= asked and len(ending[1].split()) <= 4:
            direct.append(clause)
    return direct[0].rstrip(".") if len(direct) == 1 else None


def _opening_answer(clause: str, has_sequel: bool, asked: set[str]) -> str | None:
    """The name with which the first clause answers, if what follows only speaks of other things.

    That is so in "Lyon. Paris is bigger", "Lyon is the capital. Paris is bigger" and "It is Lyon, a rival of Paris".
    """
    subject = re.match(rf"({_NAME})(?:\.$| (?=[a-z])(.+))", clause)
    if subject and has_sequel and not set(_words(subject[1])) & (asked | _MINOR) and not _OPENER.match(clause):
        rest = set(_words(subject[2] or ""))
        if rest <= asked and subject[1] not in ("Yes", "No"):
            return clause.rstrip(".")
    described = re.match(rf"(.+ (?:is|was|by) {_NAME}), an? [a-z ]+ of {_NAME}\.?$", clause)
    return described[1] if described and not has_sequel else None


def _is_title(line: str, asked: set[str]) -> bool:
    """Whether a first line is a greeting, a heading or an echo of the question, rather than the answer."""
    return bool(_OPENER.match(line)) or "?" in line or set(_words(line)) <= asked


def _is_bare(line: str) -> bool:
    """Whether a line is a few words by themselves, rather than a sentence or an item of a list."""
    is_sentence = line.endswith((":", "?", "!")) or (line.endswith(".") and len(line.split()) > 3)
    return len(line.split()) <= 6 and len(line) <= 60 and not is_sentence and not LIST_MARK.match(line)
