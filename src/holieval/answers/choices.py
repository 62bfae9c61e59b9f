"""The choices that a reply picks, by their letters or by their texts. Labels are choices that have no letters."""

import re
from collections.abc import Iterator
from dataclasses import replace

from holieval.answers import numbers, phrases
from holieval.answers.choice_set import AFFIRMED, LONGEST_CHOICE, ChoiceSet, choice_words
from holieval.answers.reply import LIST_MARK, ReplyText, asserted, is_rejection, plain, sentences
from holieval.answers.statements import statements
from holieval.answers.verdict import Question, Verdict
from holieval.answers.words import normalized

_PLAIN_NO = re.compile(
    r"(?i)\A(?:(?:absolutely|certainly|definitely|of course) not|not at all|no way)(?=[.,!]|\Z)"
    r"|\Ano(?= (?:it|the|they|there|he|she|that|this)\b)"
)
_DENIED = re.compile(r"(?i)(?:\bnot|n't|\bcannot|\bfalse|\bno|\brule out|\beliminat\w+|\bis out|\bare out)\b")
# Cyrillic and Greek capitals that look like Latin ones, and the letters by which Arabic counts.
_AS_LATIN = dict(zip("\u0410\u0412\u0421\u0391\u0392\u0623\u0628\u062c\u062f", "ABCABABCD", strict=True))
_ASKS_FOR_FALSE = re.compile(r"\b(?:NOT|EXCEPT|(?i:incorrect|false|untrue|wrong|not (?:true|correct)))\b")
_FALSE_ONE = re.compile(
    r"(?i)\bthe (?:incorrect|false|untrue|wrong) (?:option|statement|one|choice) is\b"
    r"|(?<=answer: )(\(?[A-Z]\)?),? (?:which )?is (?:incorrect|wrong|not correct)"
)
_LISTED = re.compile(r"^\(?([A-Z])[.)] (.+)$", re.MULTILINE)


def listed_in(question: str) -> dict[str, str]:
    """The choices that a question lists in its own text, by letter."""
    listed = dict(_LISTED.findall(question))
    return listed if {"A", "B"} <= listed.keys() else {}


def grade(reply: ReplyText, options: ChoiceSet, golds: set[str]) -> Verdict:
    keys, rule = next(((keys, rule) for keys, rule in _readings(reply, options) if keys is not None), ([], ""))
    if not keys:
        return Verdict()
    picked = set(keys)
    if options.picks_several:
        is_correct = picked == golds and not _offers_alternatives(reply, options)
    else:  # a benchmark may list the right text twice
        right_texts = {options.texts.get(gold) for gold in golds} - {"", None}
        is_correct = len(picked) == 1 and (keys[0] in golds or options.texts[keys[0]] in right_texts)
    return Verdict(", ".join(sorted(picked)), rule, is_correct, is_sure=rule not in ("mention", "bold", "elimination"))


def _offers_alternatives(reply: ReplyText, options: ChoiceSet) -> bool:
    """Whether the reply's answer joins letters with "or", which picks neither."""
    said = plain(next((statement.text for statement in statements(reply.text)), reply.text))
    either = re.search(rf"\b([A-Z])\)?,? (?:{phrases.OR}) \(?([A-Z])\b", "".join(asserted(said)[:1]))
    return bool(either and set(either.groups()) <= options.texts.keys())


def _readings(reply: ReplyText, options: ChoiceSet) -> Iterator[tuple[list[str] | None, str]]:
    """What each rule finds, the surest rule first: the choices, or None to let the next rule try."""
    yield options.spelt_out(plain(reply.text)) or None if len(reply.text) < LONGEST_CHOICE else None, "choice_text"
    for statement in statements(reply.text):
        yield _stated(statement.text, options, is_weak=statement.is_weak), statement.rule
    lines = reply.lines
    if not lines or (not options.has_letters and re.fullmatch(r"(?i)(?:final )?answer: \w+\.?", lines[-1])):
        return  # the reply gives a label of its own, whatever it mentions on the way
    openings = [options.opening(line.strip("| ")) for line in lines]
    is_survey = len({keys[0] for keys in openings if keys}) > 1
    if not reply.is_cut or len(lines) == 1:
        is_alone = len(lines) == 1 or not _is_only_choice(lines[-2], openings[-2], options)
        is_alone = is_alone or len(lines[-1]) <= 4 < len(lines[-2])  # a bare letter under the list of choices
        if (
            is_alone
            and not _ends_in_list(reply, openings, options)
            and _is_only_choice(lines[-1], openings[-1], options)
        ):
            yield openings[-1], "bare" if len(lines) == 1 else "last_line"
    stands_apart = reply.text.partition("\n")[2].startswith("\n") and openings[0] != list(options.texts)[:1]
    opens_list = is_survey and openings[1:2] != [[]] and (len(lines[1]) < 20 or not stands_apart)
    rejects_rest = all(is_rejection(line) for line, keys in zip(lines[1:], openings[1:], strict=True) if keys)
    if _is_only_choice(lines[0], openings[0], options) and (rejects_rest or not opens_list):
        yield openings[0], "first_line"
    yield _affirmed(lines, openings, options), "affirmed"
    if options.picks_several and all(
        _is_only_choice(line, keys, options) for line, keys in zip(lines, openings, strict=True) if keys
    ):
        yield [key for keys in openings for key in keys] or None, "list"
    bold = {tuple(keys) for span in reply.bold if (keys := options.opening(span))}
    if not reply.is_cut and (len(bold) == 1 or (bold and options.picks_several)):
        yield [key for keys in bold for key in keys], "bold"
    if not is_survey and _opens_with_answer(lines[0], openings[0], options):
        yield openings[0], "first_line"
    if reply.is_cut:
        return
    prose = [line for line, keys in zip(lines, openings, strict=True) if not (is_survey and keys)]
    yield _mentioned(options.asserted_in("\n".join(prose), reply.topic), options), "mention"
    yield _marked_true(lines, openings, options), "affirmed"
    yield _left_over(lines, options), "elimination"


def _stated(text: str, options: ChoiceSet, is_weak: bool) -> list[str] | None:
    """The choices of a statement. Empty if it says that none is right, and None if it says nothing of them."""
    if (latin := _AS_LATIN.get(plain(text).strip("(). "), "")) in options.texts and not options.spelt_out(text):
        return [latin]
    excepted = re.match(r"(?i)\W*all (?:\w+ ){0,3}?(?:except|but)(?: for)? (.+)", text)
    if excepted and not options.spelt_out(text) and (left_out := options.opening(excepted[1])):
        return [key for key in options.texts if key not in left_out]
    if opening := options.opening(text):
        first = plain(text)
        is_taken_back = re.match(
            r"\S+(?:\?|,? (?:which )?(?:is|would be) (?:wrong|incorrect|not (?:correct|right)))", first
        )
        return None if is_taken_back else opening
    sentence = "".join(sentences(plain(text))[:1])
    if not is_weak and (named := options.asserted_in(re.split(r" (?:because|since) ", sentence)[0])):
        return named[0]
    is_none = re.match(rf"(?i)none of|not (?:listed|among|in the|one of)|(?:{phrases.NO_ANSWER})\W*$", sentence)
    return [] if is_none else None


def _ends_in_list(reply: ReplyText, openings: list[list[str]], options: ChoiceSet) -> bool:
    """Whether the last line only goes on with a list of the choices, directly below an earlier one."""
    if not options.has_letters or len(openings) < 2 or not all(openings[-2:]):
        return False
    above, _, last = reply.text.rpartition("\n")
    return len(last) > 4 and not above.endswith("\n") and openings[-2] < openings[-1]


def _is_only_choice(line: str, keys: list[str], options: ChoiceSet) -> bool:
    """Whether a line holds nothing but the choices that open it: their letters, their texts, or both."""
    if not keys or line.endswith("?") or line.startswith(("❌", "✗", "✘")):
        return False
    if len(line) <= 4:
        return True
    allowed = {word for key in keys for word in f"{choice_words(key)} {choice_words(options.texts[key])}".split()}
    allowed |= {"option", "choice", "or", "and"}
    rest = set(choice_words(re.sub(r"[/、,]", " ", LIST_MARK.sub("", line))).split()) - allowed
    return not rest or bool(options.spelt_out(line))


def _opens_with_answer(line: str, keys: list[str], options: ChoiceSet) -> bool:
    """Whether the choice that opens a line is put forward, as in "B, because ...", and not merely discussed."""
    if not keys:
        return False
    text = options.texts[keys[0]]
    without_text = line.replace(f" {text}", "", 1) if text else line
    is_subject = re.match(r"(?i)(?:option |choice )?\(?\w\)? (?!because|since|as\b)(?-i:[a-z])", without_text)
    clauses = asserted(line, options.texts.values())
    return not is_subject and bool(clauses) and line.startswith(clauses[0][:3])


def _affirmed(lines: list[str], openings: list[list[str]], options: ChoiceSet) -> list[str] | None:
    """The choices that the reply calls correct, in a sentence or in a line of a list or table."""
    found: list[list[str]] = []
    for line, opening in zip(lines, openings, strict=True):
        opening = opening or options.opening(re.sub(r"^\W*(?:\[x\])?|\|", " ", line).strip())
        if len(options.letters_in(line)) <= 1 and opening:
            remark = line.replace(options.texts[opening[0]], "")
            if AFFIRMED.search(remark) and not is_rejection(remark):
                found.append(opening)
        else:
            clauses = (clause for clause in asserted(line, options.texts.values()) if AFFIRMED.search(clause))
            for clause in clauses:
                if found and re.search(
                    r"\balso (?:correct|right)\b", clause
                ):  # "A is correct. C is also correct" picks both
                    found[-1] = found[-1] + options.named_in(clause)
                elif named := options.named_in(clause):
                    found.append(named)
    if options.picks_several:
        return [key for keys in found for key in keys] or None
    is_survey = len({keys[0] for keys in found}) > 2
    return found[-1] if found and not is_survey else None


def _marked_true(lines: list[str], openings: list[list[str]], options: ChoiceSet) -> list[str] | None:
    """The choices whose lines end in "true" or "yes", in a list or table where other lines end in "false" or "no"."""
    marks: dict[str, bool] = {}
    for line, keys in zip(lines, openings, strict=True):
        mark = re.search(r"(?i)[-:—|] ?(?:(true|yes)|false|no)\W*$", line)
        if mark and len(named := keys or options.letters_in(line)) == 1:
            marks[named[0]] = bool(mark[1])
    true = [key for key, is_true in marks.items() if is_true]
    is_clear = len(true) == 1 or (true and options.picks_several)
    return true if is_clear and len(true) < len(marks) else None


def _mentioned(clauses: list[list[str]], options: ChoiceSet) -> list[str] | None:
    """The choice of the last clause that asserts any. One that names several is a hedge only if it stands alone."""
    if clauses and (len(clauses[-1]) == 1 or len(clauses) == 1 or options.picks_several):
        return clauses[-1]
    return None


def _left_over(lines: list[str], options: ChoiceSet) -> list[str] | None:
    """The one choice that remains when the reply rejects all the others."""
    parts = [part for line in lines for part in re.split(r"(?<=[a-z]\.) |; ", line)]
    rejected = {key for part in parts if is_rejection(part) or _DENIED.search(part) for key in options.letters_in(part)}
    left = [key for key in options.texts if key not in rejected]
    return left if rejected and len(left) == 1 else None


def grade_letters(reply: ReplyText, question: Question, picks_several: bool) -> Verdict:
    """Where the choices are unknown, any letter up to J, or up to the gold, may be one."""
    choices = question.choices or listed_in(question.text)
    if not choices:
        last = max(["J", *re.findall(r"\b[A-Z]\b", " ".join(question.golds))])
        choices = {chr(code): "" for code in range(ord("A"), ord(last) + 1)}
    options = ChoiceSet(choices, has_letters=True, picks_several=picks_several)
    if _ASKS_FOR_FALSE.search(question.text[-300:]):  # to call a choice incorrect is then to choose it
        reply = replace(reply, text=_FALSE_ONE.sub(lambda found: found[1] or "the answer is", reply.text))
    golds = {key for gold in question.golds for key in ([gold] if gold in choices else _gold_keys(gold, options))}
    return grade(reply, options, golds)


def _gold_keys(gold: str, options: ChoiceSet) -> list[str]:
    return next((keys for keys, _ in _readings(ReplyText.of(gold), options) if keys), [])


def grade_label(reply: ReplyText, question: Question) -> Verdict:
    """The answer is the label's text, also where the reply gives its letter."""
    choices = question.choices
    if choices and not any(text in choices or numbers.lone_number(text) for text in choices.values()):
        verdict = grade_letters(reply, question, picks_several=False)
        answer = verdict.answer and ", ".join(choices[key] for key in verdict.answer.split(", "))
        return replace(verdict, answer=answer)
    if choices:  # labels that look like the marks of the list are read as labels
        question = Question([choices.get(gold, gold) for gold in question.golds], labels=list(choices.values()))
    labels = {normalized(label): label for label in [*question.labels, *question.golds]}
    for pair in (("yes", "no"), ("true", "false"), ("valid", "invalid")):  # a small run may hold only one of a pair
        if labels.keys() < set(pair):
            labels = {label: label for label in pair} | labels
    options = ChoiceSet({label: label.replace("_", " ") for label in labels.values()}, has_letters=False)
    without_citations = re.sub(r"(?<=[A-Za-z.])(?:\[\d{1,2}\])+", "", reply.text)
    text = re.sub(r"(?<=[^\W_])_(?=[^\W_])", " ", without_citations)
    if "no" in labels:
        text = _PLAIN_NO.sub("No,", text)
    return grade(replace(reply, text=text), options, {labels[normalized(gold)] for gold in question.golds})


def without_rivals(verdict: Verdict, reply: ReplyText, question: Question) -> Verdict:
    """The verdict on a short text, unless that only mentions the gold, and the reply picks another of the labels."""
    if not verdict.is_correct or verdict.is_sure or not question.labels:
        return verdict
    picked = grade_label(reply, Question(question.golds, labels=question.labels))
    return picked if picked.answer in question.labels and not picked.is_correct else verdict
