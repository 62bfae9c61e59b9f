"""Numbers as people and models write them, and the one that a reply gives as its answer."""

import re
from dataclasses import dataclass
from fractions import Fraction

from holieval.answers import phrases
from holieval.answers.reply import LIST_MARK, ReplyText, asserted, plain, sentences
from holieval.answers.statements import Statement, is_given_up, statements
from holieval.answers.verdict import Question, Verdict
from holieval.answers.words import standard_characters

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_POWERS = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALES = {name: Fraction(value) for name, value in (_POWERS | {"k": 1000, "万": 10**4, "亿": 10**8}).items()}
_SCALES |= {"dozen": Fraction(12), "m": _SCALES["million"], "bn": _SCALES["billion"]}
_SCALES |= dict.fromkeys(("%", "percent", "per cent"), Fraction(1, 100))
_WORD, _POWER = "|".join(_WORDS), "|".join(_POWERS)
_SPELT = re.compile(
    rf"(?i)\b(?:(?:{_TENS.replace(' ', '|')})[- ](?:{'|'.join(_SMALL.split()[1:10])})|{_WORD})\b"
    rf"(?: (?:{_POWER})\b(?:(?: and)?(?:[- ](?:{_WORD})\b){{1,2}})?){{0,6}}"
)
_PARTS = {
    "half": 2,
    "halves": 2,
    "third": 3,
    "quarter": 4,
    "fourth": 4,
    "fifth": 5,
    "sixth": 6,
    "eighth": 8,
    "tenth": 10,
}
# Only at the end of a phrase, since "three quarters in her purse" and "two third graders" are whole numbers.
_SPELT_FRACTION = re.compile(rf"(?i)\b(?:(\d+) and )?(\d|a)[- ]({'|'.join(_PARTS)})s?(?=[ .]*$| of\b|(?<=half) )")
_NUMBER = re.compile(
    rf"""(?P<sign>(?<![0-9A-Za-z)%])-[$€£¥₹]?|\b(?:minus|negative)\ (?<![\d%]\ minus\ ))?
    (?<![0-9A-Za-z_^])(?<!\^[{{-])(?<!\d\.)
    (?: (?:(?P<whole>\d{{1,9}})\ )?(?P<above>\d{{1,30}})/(?P<below>[1-9]\d{{0,30}})(?!\.?\d)
      | (?P<digits>[1-9]\d{{0,2}}(?:(?:,\d{{3}})+|(?:,\d\d)+,\d{{3}})(?!\d)(?:\.\d{{1,60}})?
          | [1-9]\d{{0,2}}(?:\ \d{{3}})+(?!\d)(?:[.,]\d{{1,60}})?
          | [1-9]\d{{0,2}}(?:(?:\.\d{{3}})+,\d{{1,2}}|(?:\.\d{{3}}){{2,}})(?!\d)
          | (?<!\d,)\d{{1,9}},\d{{1,2}}(?!,?\d)
          | \d{{1,300}}(?:\.\d{{1,60}})? | (?<!\.)\.\d{{1,60}})
        (?:(?:e|\ ?[x×*·]\ ?10\^[{{(]?)(?P<exponent>[-+]?\d{{1,3}})[}})]?|\^\{{?(?P<power>-?\d{{1,2}})\}}?)?
    )(?:\ ?(?P<scale>%|[万亿]|(?:percent|per\ cent|dozen|bn|{_POWER})\b|(?<=\d)(?:k|(?-i:M))\b))?""",
    re.VERBOSE | re.IGNORECASE,
)
_LATEX_SEPARATOR = re.compile(r"(?<=\d)(?:\{,\}|,\\! ?|\\,|\\ |\\thinspace ?|['_])(?=\d{3}(?!\d))")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac ?(?:\{(-?\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))")
_LATEX_SIGNS = {
    "\\$": "$",
    "\\%": "%",
    "\\times": "×",
    "\\cdot": "·",
    "{,}": ",",
    "\\!": "",
    "\\,": " ",
    "\\approx": "≈",
}
_EITHER = re.compile(
    rf"(?i)\W{{0,2}}(?:[a-z]+,? )?\(?(?:(?:{phrases.OR}|to)(?: maybe| perhaps| possibly)? |{phrases.UNSPACED_OR})"
    r"\W{0,2}|[,、] ?\W?| ?[-/] ?| and \W?"
)
_REASON = re.compile(r"(?i)\b(?:because|since|as|which|given|after|when)\b| [-—] (?=[a-z])|—|;")
_COMPARED = re.compile(r"(?<!no fewer )(?<!no less )\bthan \W?\d[\d.,/]*")
_CHECKING = re.compile(r"(?i)\n\W{0,4}(?:(?:quick |sanity |to )?check|verification|to verify|note)\W{0,2}[:,]")
_UNSIMPLIFIED = re.compile(r"[\d)] ?(?:[+*×·]|- ) ?[\d(]|\\sqrt|√|\d ?(?:\\pi|π)|\d:\d\d(?<!00)\b")
# What makes the number after it a root or a bound, and so not that number.
_QUALIFIER = re.compile(
    r"(?i)(?:√\(?|\\sqrt ?\{?|sqrt\(|^(?:[a-z] ?)?[<≠±] ?|^[a-z] ?> ?|^(?:more|less|fewer|greater) than )\W?$"
)
# A letter that makes the number before it a coefficient. Most others are units, as in 3h and 3m^2.
_VARIABLE = re.compile(r"[abnxyz](?:\^| ?[-+] ?\w{1,3}\b)|[anxz]\b(?!\.m)")
_ASKS_FOR_FACTOR = re.compile(r"(?i)\b(?:times|factor|multiple|multiplier|ratio|speed-?up|zoom|magnification)\b|fold\b")
_UNIT_OF_COUNT = re.compile(rf"(?i){_POWER}|dozen|[万亿]|\d ?(?:k|m|bn)\b|000s")
_ROUNDING = re.compile(r"(?i),? (?:rounded |correct |accurate )?to \w+ (?:decimal places?|significant \w+|d\.p|s\.f)")
_CALCULATION = re.compile(r"\d[a-z %]{0,20}[-+*/×x÷·] ?\$?\d[^=\n]{0,40}= ?\W?\d")
_EXPLAINING = re.compile(r"(?i)\n\W{0,4}(?:explanation|reasoning|solution|work(?:ing)?|steps|why|here's)\b")


@dataclass(frozen=True)
class Number:
    """A number as it was written. `60%` has the digits 60 and the scale 1/100."""

    digits: Fraction
    scale: Fraction = Fraction(1)
    text: str = ""
    start: int = 0
    end: int = 0
    is_known: bool = True
    """False for a calculation that was left undone, which equals nothing."""
    term: str = ""
    """What the number is a coefficient in, such as `3x`, if anything."""

    @property
    def value(self) -> Fraction:
        return self.digits * self.scale

    def equals(self, other: "Number") -> bool:
        """Whether they are the same. A percent sign or a word such as "million" on one side may be only a unit."""
        if not self.is_known or not other.is_known:
            return False
        if (self.scale == 1) != (other.scale == 1) and _is_close(self.digits, other.digits):
            return True
        return _is_close(self.value, other.value) or self._rounds(other) or other._rounds(self)

    def _rounds(self, other: "Number") -> bool:
        """Whether this is the other, a fraction, to three decimal places or more."""
        places = re.fullmatch(r"-?\d*\.(\d{3,})", self.text)
        return bool(places and "/" in other.text and round(other.value, len(places[1])) == self.value != 0)


def _is_close(first: Fraction, second: Fraction) -> bool:
    """Equal, but for the noise of floating-point arithmetic."""
    if first.denominator == second.denominator == 1:
        return first == second
    return abs(first - second) * 10**12 <= abs(second)


def with_digits(text: str) -> str:
    """The text with its English number words as digits."""
    return _SPELT.sub(lambda words: str(_spelt_value(words[0])), text)


def _with_quantities(text: str) -> str:
    """The text with digits for number words, also for "a million" and "two and a half", but not for "no one"."""
    text = re.sub(rf"(?i)\ba(?= (?:{_POWER}|dozen)\b)", "one", re.sub(r"(?i)\bno one\b", "nobody", text))

    def in_digits(found: re.Match[str]) -> str:
        above = found[2] if found[2].isdigit() else 1
        return f"{found[1] or ''} {above}/{_PARTS[found[3].lower()]}".lstrip()

    return _SPELT_FRACTION.sub(in_digits, with_digits(text))


def _spelt_value(words: str) -> int:
    total = group = 0
    for word in re.split("[- ]", words.lower()):
        if word == "hundred":
            group *= 100
        elif word in _POWERS:
            total, group = total + group * _POWERS[word], 0
        else:
            group += _WORDS.get(word, 0)
    return total + group


def without_latex(text: str) -> str:
    """The text with LaTeX's fractions, separators and signs as they are typed elsewhere."""
    text = _LATEX_SEPARATOR.sub(",", re.sub(r"\b(USD|EUR|GBP|INR|Rs)(?=\d)", r"\1 ", standard_characters(text)))
    text = re.sub(r"(?<![\d.,])([1-9]\d{0,2})\.(\d{3})(?= ?(?:€|Euro\b))", r"\1\2", text)  # 1.250 €
    text = _LATEX_FRACTION.sub(lambda part: f" {part[1] or part[2]}/{part[3] or part[4]}", text)
    for command, sign in _LATEX_SIGNS.items():
        text = text.replace(command, sign)
    return plain(re.sub(r"(?<![\d ])- (?=\d+/)|^- (?=\d+/)", "-", text))


def numbers_in(text: str) -> list[Number]:
    """Every number in a text that has been through `without_latex`."""
    return [_number(found) for found in _NUMBER.finditer(text)]


def _number(found: re.Match[str]) -> Number:
    if found["above"]:
        digits = int(found["whole"] or 0) + Fraction(int(found["above"]), int(found["below"]))
    else:
        digits = Fraction(_ungrouped(found["digits"])) * Fraction(10) ** int(found["exponent"] or 0)
        if found["power"] and digits:
            digits **= int(found["power"])
    scale = _SCALES[found["scale"].lower()] if found["scale"] else Fraction(1)
    variable = _VARIABLE.match(found.string, found.end())
    term = found[0] + variable[0][0] if variable else ""
    return Number(-digits if found["sign"] else digits, scale, found[0], found.start(), found.end(), term=term)


def _ungrouped(digits: str) -> str:
    """Without marks between thousands, and with a decimal point for a decimal comma."""
    if re.search(r",\d{1,2}$", digits) or digits.count(".") > 1:
        digits = digits.replace(".", "").replace(",", ".")
    return digits.replace(",", "").replace(" ", "")


def last_number(text: str) -> Fraction | None:
    """The last number in a text, with a percent sign or a word such as "million" taken as its unit."""
    found = numbers_in(without_latex(text))
    return found[-1].digits if found else None


def lone_number(text: str) -> Number | None:
    """The number, if the text is nothing else."""
    if len(text) > 400:
        return None
    text = without_latex(text).strip(" $€£¥₹").rstrip(".")
    found = numbers_in(text)
    return found[0] if len(found) == 1 and found[0].text == text else None


def is_arithmetic(answer: str) -> bool:
    """Whether an answer is a fraction, a bound or a calculation, so that its value counts and not its words."""
    first = numbers_in(answer)[:1]
    is_bound = first and _QUALIFIER.search(answer[: first[0].start])
    return bool(is_bound or _CALCULATION.search(answer) or re.fullmatch(r"-?\d+/\d+", without_latex(answer)))


def grade(reply: ReplyText, question: Question) -> Verdict:
    numbers, rule = find(reply, question.text)
    if not numbers:
        return Verdict()
    golds = [number for gold in question.golds for number in find(ReplyText.of(gold), "")[0][:1]]
    first = numbers[0]
    if first.scale > 1 and not _UNIT_OF_COUNT.search(question.text):  # "5 million" is 5 only if millions were asked for
        first = Number(first.value)
    is_correct = all(number.equals(numbers[0]) for number in numbers) and any(map(first.equals, golds))
    answer = " or ".join(dict.fromkeys(number.text for number in numbers))
    is_factor = numbers[0].term.endswith("x") and _ASKS_FOR_FACTOR.search(question.text)  # 3x faster
    if len(numbers) == 1 and numbers[0].term and not is_factor:
        answer, is_correct = numbers[0].term, False
    return Verdict(answer, rule, is_correct, is_sure=rule not in ("last_number", "bold") and len(numbers) == 1)


def is_same(first: str, second: str) -> bool:
    one, other = lone_number(first), lone_number(second)
    return one.equals(other) if one and other else first == second


def find(reply: ReplyText, question: str) -> tuple[list[Number], str]:
    """The number that a reply gives, or all those between which it hedges, and the rule that found it."""
    given = {number.digits for number in numbers_in(with_digits(without_latex(question)))}
    for statement in statements(reply.text):
        clauses = asserted(sentences(without_latex(statement.text) + " .")[0])
        said = _REASON.split(clauses[0])[0] if clauses else ""
        if len(clauses) == 2 and all(lone_number(clause.rstrip(" .")) for clause in clauses):  # 18; 26
            said = ", ".join(clauses)
        if statement.is_weak and not re.match(r"\W{0,3}\d", said):
            continue
        if is_given_up(statement, reply.text):
            return [], ""
        if _opens_working(statement, said, reply.text, given):
            continue
        bold = [number for span in ReplyText(statement.text).bold for number in numbers_in(without_latex(span))]
        if len(bold) == 1 and said[:1].isalpha() and bold[0].text in said and " or " not in said:
            return bold, statement.rule
        said = re.sub(r"^([^\d(]+) \((\d+)\)\W*$", r"\2", said)  # a word of any language, then its digits
        if numbers := _stated(said, given) or _stated(_with_quantities(said), given):
            return numbers, statement.rule
    if reply.is_cut and len(reply.text.split()) > 1:
        return [], ""
    lines = [re.sub(r"^A: ", "", line) for line in reply.lines]
    for rule, line in zip(("last_line", "first_line"), lines[-1:] + lines[:1], strict=False):
        if number := lone_number(line):
            return [number], "bare" if len(lines) == 1 else rule
    for span in reversed(reply.bold):
        if numbers := _stated(without_latex(span), given):
            return numbers, "bold"
    if opening := re.match(r"(\S+(?: [a-z]+)?)(?:[.,] (?=because|since)| \(| because| [-—] [A-Za-z]|\n\n)", reply.text):
        numbers = numbers_in(without_latex(opening[1]))
        if len(numbers) == 1 and numbers[0].start <= 1 and numbers[0].digits not in given:
            return numbers, "first_line"
    return _concluding(reply, given), "last_number"


def _opens_working(statement: Statement, said: str, reply: str, given: set[Fraction]) -> bool:
    """Whether "Answer:" heads the whole working, so that what follows it is only the first step."""
    if statement.rule != "stated":
        return False
    if re.match(r"1[.)] .*\n2[.)] ", statement.text):
        return True
    below = _CHECKING.split(_EXPLAINING.split(reply[statement.position :])[0])[0]
    n_results = sum(bool(re.search(r"(?:=|equals) ?\W{0,2}\d", step)) for step in sentences(without_latex(below)))
    is_sentence = len(said.split()) > 3
    if _CALCULATION.search(said) or (is_sentence and re.search(r"=|equals", sentences(statement.text)[0])):
        return n_results > 1
    return is_sentence and n_results > 0 and all(number.digits in given for number in numbers_in(said))


def _result(text: str) -> str:
    """What a calculation comes to, without remarks in brackets or on rounding."""
    if explained := re.fullmatch(r"(\W?[\d,.]+) = [^=]*\d ?[-+*×] ?\W?\d[^=]*", text):  # 18 = 9 * 2
        return explained[1]
    text = _ROUNDING.sub("", text)
    text = re.sub(r"(?<=[\w%]) \((?!or )[^()]*\)(?! ?[-+*/×=])", "", text)
    return re.split("[=≈]", text)[-1] if re.search(r"[=≈]\W{0,4}\d", text) else text


def _stated(text: str, given: set[Fraction]) -> list[Number]:
    """The number of a text that is meant as the answer: the one that opens it, or else the first that is new."""
    text = re.sub(r"^(?:In|After|By|On|For|With|Over) [^,]{1,30}, (?=[a-zA-Z].*\d)", "", _result(text))
    numbers = numbers_in(text)
    if not numbers:
        return []
    # `3 + 4`, `2√3`, `√2` and `less than 5` are not the numbers that open them.
    if _UNSIMPLIFIED.search(text, numbers[0].end - 1) or _QUALIFIER.search(text[: numbers[0].start]):
        return [Number(Fraction(0), text=text.strip(" ."), is_known=False)]
    new = [number for number in numbers if number.digits not in given]
    return _with_alternatives(numbers[0] if numbers[0].start <= 2 or not new else new[0], numbers, text)


def _concluding(reply: ReplyText, given: set[Fraction]) -> list[Number]:
    """The last number that the reply asserts, passing over those that it only repeats from the question."""
    clauses = asserted(LIST_MARK.sub("", without_latex(_CHECKING.split(reply.text)[0])), (), reply.topic)
    clauses = [_COMPARED.sub("", re.split(r"(?<=\w),? because ", clause)[0]) for clause in clauses]
    for spell in (str, _with_quantities):
        for clause in reversed(clauses):
            text = _result(spell(clause))
            if numbers := numbers_in(text):
                new = [number for number in numbers if number.digits not in given]
                chosen = numbers[0] if "=" in clause and "=" not in text else (new or numbers)[-1]
                return _with_alternatives(chosen, numbers, text)
    return []


def _with_alternatives(chosen: Number, numbers: list[Number], text: str) -> list[Number]:
    """The number, and any neighbour that is offered with it, as in "18 or 19"."""
    place = numbers.index(chosen)
    before = [n for n in numbers[max(0, place - 1) : place] if _are_alternatives(n, chosen, text)]
    after = [n for n in numbers[place + 1 : place + 2] if _are_alternatives(chosen, n, text)]
    return [*before, chosen, *after]


def _are_alternatives(first: Number, second: Number, text: str) -> bool:
    """Whether two numbers are offered side by side. Those in "90 minutes, or 1.5 hours" are not."""
    between = text[first.end : second.start]
    units = [re.match(rf" (?!(?:{phrases.OR}|to|and)\b)([a-z]+?)s?\b(\W*$)?", text[n.end :]) for n in (first, second)]
    if units[0] and units[1]:
        if units[0][1] != units[1][1]:
            return False
        if between == f"{units[0][0]}, " and units[1][2] is not None:  # "18 pens, 20 pens", and no more
            return True
    return bool(_EITHER.fullmatch(between))
