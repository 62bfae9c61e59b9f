"""The ways in which a text may name the choices of a question: by letter, by text, or both."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property

from holieval.answers import numbers, phrases
from holieval.answers.reply import LIST_MARK, asserted, plain, sentences
from holieval.answers.words import normalized, spaced

LONGEST_CHOICE = 1000
_OPTION = r"(?i:options?|choices?|letters?|answers?|statements?|opción|opção|opzione|alternativa|вариант|选项|選項)"
_END = r"(?![A-Za-z0-9À-ɏ#]|\+(?![A-Z]\b)|['-][A-Za-z0-9]|\.[A-Za-z]\.)"
_JOINER = re.compile(
    rf"(?:[ ,;/、&+|\n]|\(?\b(?:{phrases.OR}|{phrases.AND}|OR|AND|{phrases.MAYBE}|vs\.?|also|as well as) "
    rf"|{phrases.UNSPACED_OR}|{phrases.UNSPACED_AND}){{1,8}}"
)
# After these, "A" and "I" are letters; after any other lower-case word they are an article and a pronoun.
_AFTER_LETTER = rf"(?:is|are|because|since|as|but|not|with|for|seems|fits|est|ist|es|{phrases.OR}|{phrases.AND})\b"
_PREDICATE = re.compile(r"\)? (?:is|was|would|does|doesn't|isn't|has|can|cannot|refers|describes)\b")
AFFIRMED = re.compile(
    r"(?i)(?<!not )(?<!n't )\b(?:correct|right(?=\W*$| one| choice| option)|(?:the )?best|closest|matches|fits"
    r"|corresponds|most (?:likely|accurate|appropriate))\b|[✓✔✅☑←]|\[x\]|正确(?<!不正确)"
    r"|\b(?:richtig|correct[aoe]|corret+[ao]|верный|правильный)\b|正しい(?!か)"
    r"|\b(?:sentiment|label|category|classification) (?:of (?:\w+ ){1,3})?is\b"
)
# What a choice is only compared with, and the reasons that lead up to it.
_ASIDE = re.compile(rf"(?i)\b(?:than|{phrases.COMPARING}|while|with no)\b[^,]*|^.*, so ")
_CALLING = re.compile(r"(?i)(?:it|this|the \w+)(?: is|'s) ([^,]+)")
_ALIKE = (
    {"yes", "y", "yep", "yeah", "true", "correct", "sí", "sì", "sim", "oui", "ja", "да", "是", "是 的", "は い", "네"},
    {"no", "n", "nope", "false", "incorrect", "não", "non", "nein", "нет", "否", "不 是", "い い え", "아니요"},
)


def choice_words(text: str) -> str:
    """A text in the one spelling in which it is compared with the choices."""
    return spaced(normalized(numbers.without_latex(text)))


class ChoiceSet:
    """The choices of one question, and the ways in which a text may name them."""

    def __init__(self, texts: Mapping[str, str], has_letters: bool, picks_several: bool = False) -> None:
        self.texts, self.has_letters, self.picks_several = texts, has_letters, picks_several
        keys = "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) if has_letters else "(?!)"
        self._letter = re.compile(
            rf"(?:(?i:the )?{_OPTION} ?:? ?)?[\[(\"'「【{{]?(?P<key>(?ai:{keys})){_END}[\])\"'」】}}]?"
        )
        self._marked = re.compile(
            rf"(?<![\w)])[(\[](?P<bracketed>(?ai:{keys}))[)\]]|{_OPTION} ?(?P<named>{keys}){_END}"
            rf"|(?<![A-Za-z0-9°'/^_.-])(?P<bare>{keys}){_END}"
        )

    @cached_property
    def _words(self) -> dict[str, str]:
        return {key: choice_words(text) for key, text in self.texts.items() if text.strip()}

    def _key(self, letter: str) -> str:
        return next((key for key in (letter, letter.upper(), letter.lower()) if key in self.texts), letter)

    def spelt_out(self, text: str) -> list[str]:
        """The one choice whose text this is."""
        if self._letter.fullmatch(text.strip(" .")):
            return []
        said = choice_words(text)
        exact = [key for key, choice in self.texts.items() if choice.strip() == text.strip()]
        same = exact or [key for key, words in self._words.items() if words == said]
        if not same and (number := numbers.lone_number(numbers.with_digits(text))):
            values = {key: numbers.lone_number(choice) for key, choice in self.texts.items()}
            same = [key for key, value in values.items() if value and value.value == number.value]
        if not same and len(self.texts) <= 3:
            same = [key for key, words in self._words.items() if any({said, words} <= alike for alike in _ALIKE)]
        return same[:1] if len({self.texts[key] for key in same}) == 1 else []

    def opening(self, text: str) -> list[str]:
        """The choice with which a text opens, and those that it lists with that one."""
        text = self._unlisted(plain(text[:LONGEST_CHOICE]))
        if text.lower().startswith(("both ", "either ")) and (spelt := self.spelt_out(text)):
            return spelt
        text = re.sub(r"(?i)^(?:[^\w(\[.+-]|either |both )+", "", text)
        if text.startswith("A: ") and (after := self.opening(text[3:])):  # the A of "Q: ... A: ..."
            return after
        for start in (text, *sentences(text)[:1]):
            if spelt := self.spelt_out(start):
                return spelt
        if self.has_letters and re.fullmatch(r"[A-Z]{2,}\W?", text) and set(text.rstrip(".")) <= self.texts.keys():
            return list(text.rstrip("."))
        found: list[str] = []
        while (letter := self._letter.match(text)) and self._is_letter(letter, text[letter.end() :]):
            key, text = self._key(letter["key"]), text[letter.end() :]
            if text:  # compiling a pattern for each choice is slow, and a bare letter needs none
                choice = re.escape(plain(self.texts[key]).rstrip("."))
                text = re.sub(rf"(?i)^[.:,]? ?[-(]? ?{choice}\b\)?|^\.(?=\n)", "", text)
            if found and _PREDICATE.match(text) and not AFFIRMED.search(text[:20]):  # "B, and C is wrong"
                break
            found.append(key)
            text = self._after_joiner(text)
        return found or self._opening_texts(text)

    def _unlisted(self, text: str) -> str:
        """The text without the marks of a list, unless it opens with a number that names a choice."""
        number = text.partition(". ")[0]
        is_choice = number.isdigit() and (number in self.texts or number in self.texts.values())
        return text if is_choice and "\n" not in text else LIST_MARK.sub("", text)

    def _after_joiner(self, text: str) -> str:
        """What follows an "or", a comma or the like. Empty if the text does not begin with one."""
        joiner = _JOINER.match(text)
        return text[joiner.end() :] if joiner and (joiner[0].strip() or self.picks_several) else ""

    def _is_letter(self, letter: re.Match[str], rest: str) -> bool:
        key = letter["key"]
        if letter[0].lower().removeprefix("answer: ") != key.lower() or not re.match(r" [^\W\d]", rest):
            return not (key.isdigit() and re.match(r"[.,]\d", rest))
        if re.match(rf" {_AFTER_LETTER}", rest) or choice_words(rest).startswith(self._words.get(self._key(key), "\0")):
            return True
        is_choice_text = any(
            choice_words(key + rest).startswith(f"{words} ") and " " in words for words in self._words.values()
        )
        return (
            key.isupper()
            and not is_choice_text
            and (key not in "AI" or bool(re.match(r" (?:[A-Z]\b|또는|혹은)", rest)))
        )

    def _opening_texts(self, text: str) -> list[str]:
        start = re.split(r"[.,;:!(\n](?!\d)| [-—] |—| (?:because|since|as) ", text, maxsplit=1)[0]
        first = self.spelt_out(start) if start.strip() else []
        others = re.match(rf"[,;]? (?:or |and )?(?:(?:{phrases.MAYBE}) )?([^.,;:\n]+)", text[len(start) :])
        return first + self.spelt_out(others[1]) if first and others else first

    def letters_in(self, text: str) -> list[str]:
        """The letters that a text mentions. A bare capital counts only where it cannot be a word or a unit."""
        found = []
        for mention in self._marked.finditer(text):
            before, after = text[max(0, mention.start() - 12) : mention.start()], text[mention.end() :][:12]
            if bare := mention["bare"]:
                is_word = bare in "AI" and re.match(rf" (?!{_AFTER_LETTER})[\w\"]", after)
                is_symbol = re.search(r"(?i)(?:\d|[=+*×]|vitamin|type|point|group) ?$", before) or (
                    re.match(r" ?[=+*(_^]\S?", after) and not re.match(r" \(", after)
                )
                if is_word or is_symbol or bare.isdigit():
                    continue
            found.append(self._key(mention[mention.lastgroup or 0]))
        return list(dict.fromkeys(found))

    def texts_in(self, text: str) -> list[str]:
        """The choices whose texts a text holds. Within "very good", "good" is not counted again."""
        said, found = f" {choice_words(text)} ", []
        for key, words in sorted(self._words.items(), key=lambda choice: -len(choice[1])):
            if words == "no" and not re.search(r"(?i)\bno\b(?! (?!or\b|and\b)[a-z])", text):  # "no doubt"
                continue
            is_unique = len({self.texts[other] for other in self._words if self._words[other] == words}) == 1
            if is_unique and f" {words} " in said:
                said = said.replace(f" {words} ", " | ")
                found.append(key)
        return found

    def named_in(self, text: str) -> list[str]:
        return _foremost(self.letters_in, text) or _foremost(self.texts_in, text)

    def asserted_in(self, text: str, topic: frozenset[str] = frozenset()) -> list[list[str]]:
        """For each clause that asserts choices, those choices."""
        clauses = asserted(text, self.texts.values(), topic)
        if by_letter := [named for clause in clauses if (named := _foremost(self.letters_in, clause))]:
            return by_letter
        # After "It is negative", the clause "it has a few positive words" only describes.
        opening = _CALLING.match(plain(clauses[0])) if clauses else None
        if opening and self.spelt_out(opening[1]):
            clauses[1:] = [
                clause for clause in clauses[1:] if not re.search(r"\b(?:has|have|lacks|contains)\b", clause)
            ]
        return [named for clause in clauses if (named := _foremost(self.texts_in, clause))]


def _foremost(find: Callable[[str], list[str]], clause: str) -> list[str]:
    """The choices in a clause. Of several, those are left out that are only compared with, as after "than"."""
    named = find(clause)
    return (find(_ASIDE.sub("", clause)) or named) if len(named) > 1 else named
