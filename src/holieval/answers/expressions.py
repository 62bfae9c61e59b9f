"""The mathematical expression that a reply gives as its answer."""

import re

from holieval.answers import algebra, numbers, phrases
from holieval.answers.reply import ReplyText, asserted, is_question, is_rejection, plain, sentences
from holieval.answers.statements import Statement, is_given_up, statements
from holieval.answers.verdict import Question, Verdict

_FORMULA = re.compile(r"(?s)\$\$(.{1,600}?)\$\$|\\\[(.{1,600}?)\\\]|\\\((.{1,600}?)\\\)|(?<!\\)\$(.{1,600}?)(?<!\\)\$")
_JOINER = rf"(?:and|{phrases.OR})(?: (?:{phrases.MAYBE}))?"
_BETWEEN_FORMULAS = re.compile(rf",? ?(?:{_JOINER}|{phrases.UNSPACED_OR}|/(?= ))? ?")
# What follows a result only to explain it, as in "$x = 2$, since $y = 1$".
_REMARK = re.compile(
    r"(?<=\$)(?:, (?:since|because|where|which is \w+ than)|,? for (?:all|every|any)) "
    r"(?!.*(?:, [a-z]|\b(?:so|and|thus|hence|we)\b))"
)
_NOT = rf"\b(?:{phrases.NOT})\b|{phrases.UNSPACED_NOT}"
_PROSE = re.compile(r"(?<![\\A-Za-z{])(?!sqrt|sin|cos|tan|cot|sec|csc|log|exp|inf)[A-Za-z]{3,}(?![^{}]*\})")
_LAYOUT = re.compile(r"\\(?:left|right|displaystyle|q?quad)(?![a-z])|(?<!\\)\\[,;:! ]|\*\*|`|\\(?:text)?color\{\w+\}")
_UNIT = re.compile(r"(?<=[\d}])\s*\\(?:text|mbox|mathrm)\{ ?[A-Za-z ./]{2,}\}(?:\^\{?\d\}?)?$|\^\{?\\circ\}?|°|\\\$")
_SIGNS = {"π": "\\pi ", "∞": "\\infty ", "×": "\\times ", "·": "\\cdot ", "≤": "\\le ", "≥": "\\ge ", "±": "\\pm "}
_SIGNS |= {"∪": "\\cup ", "θ": "\\theta ", "\\dfrac": "\\frac", "\\tfrac": "\\frac", "\n": " "}
_FUNCTION = re.compile(r"(?<![\\a-z{])(?=(?:pi|ln|log|sin|cos|tan|cot|sec|csc|exp)\b)")
_REPEATING = re.compile(r"(?<![\d.])(\d{1,9})\.(\d{0,9})\\(?:overline|bar)\{(\d{1,20})\}")
_ROOT = re.compile(r"(?:√|(?<![\\a-z])sqrt) ?(?:\(([^()]*)\)|(\d+|[a-z]))")


def grade(reply: ReplyText, question: Question) -> Verdict:
    answer, rule = find(reply, question.text)
    if not answer:
        return Verdict()
    outcomes = [_compare(_gold(gold), answer) for gold in question.golds]
    if rule == "stated" and not any(outcomes) and any(_is_restated(_gold(gold), answer) for gold in question.golds):
        outcomes = [True]
    is_sure = rule not in ("last_formula", "last_number", "bold") and None not in outcomes
    # Words and notations that math-verify cannot read may still mean the same, which a judge can tell.
    is_plain = all(numbers.lone_number(text) for text in (answer, *map(_gold, question.golds)))
    return Verdict(answer, rule, any(outcomes), is_sure and (any(outcomes) or is_plain))


def _is_restated(gold: str, answer: str) -> bool:
    """Whether an answer such as "3/4 or 0.75" gives the gold, and then the same again in another form."""
    parts = answer.split(", ")
    if len(parts) != 2 or not _compare(gold, parts[0]):
        return False
    is_decimal_of_irrational = re.fullmatch(r"-?\d+\.\d\d+", parts[1]) and re.search(r"\\(?:sqrt|pi|ln|log)", gold)
    return bool(is_decimal_of_irrational or _compare(gold, parts[1]))


def is_same(first: str, second: str) -> bool:
    return bool(_compare(first, second))


def _gold(reference: str) -> str:
    """The answer of a worked solution, or else all of the reference."""
    stated = statements(reference)
    return _stated(stated[0]) if stated else reference.strip()


def find(reply: ReplyText, question: str) -> tuple[str, str]:
    """The expression, empty if there is none, and the rule that found it."""
    found = statements(reply.text)
    for statement in found:
        if is_given_up(statement, reply.text):
            return "", ""
        answer = _stated(statement)
        allows_words = statement.is_exact or (statement is found[-1] and not statement.is_weak)
        if answer and (allows_words or not _PROSE.search(answer)):
            return answer, statement.rule
    lines = [line for line in reply.text.split("\n") if line and not line.startswith("```")]
    if not lines or (reply.is_cut and len(reply.text.split()) > 1):
        return "", ""
    for rule, line in (("bare", " ".join(lines)), ("last_line", lines[-1]), ("first_line", lines[0])):
        if re.search(rf"{_NOT}|{phrases.TRAILING_NOT}", line) or is_rejection(line) or is_question(line):
            continue
        is_one_word = len(lines) == 1 and " " not in line
        if (is_one_word or not _PROSE.search(line)) and re.search(r"\w", line) and len(_FORMULA.findall(line)) <= 1:
            return _first_expression(line), rule
    for span in reversed(reply.bold):
        if not _PROSE.search(span):
            return span, "bold"
    shown = _FORMULA.sub(lambda formula: f"${_content(formula)}$".replace("\n", " "), reply.text)
    for clause in reversed(asserted(shown, (), reply.topic)):
        clause = _REMARK.split(clause)[0]
        if formulas := _formulas(clause):
            if numbers.numbers_in(clause.rpartition("$")[2]):
                break
            return formulas[-1], "last_formula"
        ending = re.search(r"(?:\bis|\bequals|=) (.+)", clause)
        if ending and not _PROSE.search(ending[1]):
            return ending[1].rstrip(". "), "last_formula"
        if re.search(r"\d", clause):
            break
    said, rule = numbers.find(reply, question)
    return ", ".join(number.text for number in said), rule


def _stated(statement: Statement) -> str:
    if statement.is_exact:
        return statement.text
    text = re.sub(rf"(?i)^\W*(?:{_NOT}) .{{1,80}}?\b(?:{phrases.CONTRAST}) ", "", statement.text)
    return "" if re.match(rf"(?i)\W*(?:{_NOT})", text) else _first_expression(text)


def _content(formula: re.Match[str]) -> str:
    return formula[formula.lastindex or 0].strip().rstrip(".,")


def _formulas(text: str) -> list[str]:
    """The formulas of a text. Those that are listed together, as in "$1$ or $2$", count as one."""
    found: list[str] = []
    end = 0
    for formula in _FORMULA.finditer(text):
        between = text[end : formula.start()]
        ends_list = between == "; " and not text[formula.end() :].strip(". ")
        if found and (ends_list or _BETWEEN_FORMULAS.fullmatch(between)):
            found[-1] += f", {_content(formula)}"
        else:
            found.append(_content(formula))
        end = formula.end()
    return found


def _first_expression(text: str) -> str:
    """The expression with which a statement begins, without the words that follow it."""
    text = re.sub(r"(?<=[\w)])\*\*(?=[\d(])", "^", text)  # Python's power
    text = text.replace("**", "").replace("`", "").strip()
    formula = _FORMULA.search(text)
    before = text[: formula.start()] if formula else ""
    if formula and (not re.search(r"\d|\. ", before) or re.fullmatch(r"The [^.]+ is ", before)):
        return _formulas(text)[0]
    text = re.sub(r"(?<=\d) \((-?\d+\.\d+|[\d.]+%)\)\.?$", r" or \1", text)  # 3/4 (0.75)
    text = re.sub(rf",? (?:and|or|oder|ou|или)(?: (?:{phrases.MAYBE}))? ", ", ", "".join(sentences(text)[:1]))
    word = _PROSE.search(text)
    if word and re.search(r"\d", text[: word.start()]):
        text = text[: word.start()]
    elif word and (said := numbers.numbers_in(numbers.without_latex(text))):
        return said[0].text
    return text.rstrip(" .,(。").lstrip("$")


def _tidied(text: str) -> str:
    """An expression in plain LaTeX, without units and layout."""
    text = re.sub(r"(?<=\d)(?:\{,\}|,\\! ?|\\,)(?=\d{3})", "", text)
    text = re.sub(r"\\(?:mathbf|boldsymbol|bm)\{((?:[^{}]|\{[^{}]*\})*)\}", r"\1", text)
    text = re.sub(r"\\(?:operatorname|text|mathrm)\{(ln|log|sin|cos|tan|cot|sec|csc|exp)\}", r"\\\1 ", text)
    for sign, command in _SIGNS.items():
        text = text.replace(sign, command)
    text = _ROOT.sub(lambda root: f"\\sqrt{{{root[1] or root[2]}}}", _LAYOUT.sub("", text))
    text = _REPEATING.sub(_as_fraction, _FUNCTION.sub(r"\\", text))
    return re.sub(r"(?<!\\)\$", "", _UNIT.sub("", text.strip())).strip().rstrip(".")


def _as_fraction(decimal: re.Match[str]) -> str:
    """A repeating decimal as a fraction."""
    whole, fixed, repeated = decimal.groups()
    above = int(whole + fixed + repeated) - int(whole + fixed)
    return f"\\frac{{{above}}}{{{'9' * len(repeated)}{'0' * len(fixed)}}}"


def _compare(gold: str, answer: str) -> bool | None:
    gold, answer = _tidied(gold), _tidied(answer)
    if gold.replace(" ", "") == answer.replace(" ", ""):
        return True
    if numbers.lone_number(gold) and plain(answer).isalpha():
        answer = numbers.with_digits(plain(answer))
    gold_words, answer_words = plain(gold).strip("() "), plain(answer).strip("() ")
    if re.fullmatch(r"[A-Za-z ]+", gold_words) and ("\\text" in gold + answer or _PROSE.search(gold)):
        return gold_words.lower() == answer_words.lower()  # math-verify would multiply the letters, in any order
    bases = [re.fullmatch(r"(\w+)_\{?(\d+)\}?", text) for text in (gold, answer)]
    if bases[0] and bases[1]:  # math-verify drops the base of a numeral
        return bases[0].groups() == bases[1].groups()
    wanted, given = numbers.lone_number(gold), numbers.lone_number(answer)
    # Here `1,2` is a list and `2k` a product.
    if wanted and given and not any(re.search(r",\d{1,2}\b|\d[kM]", text) for text in (gold, answer)):
        return wanted.equals(given)
    return algebra.is_equivalent(gold, answer)
