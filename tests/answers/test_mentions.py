"""Replies that hold the right answer without giving it, beside look-alikes that do give it. All are model-written."""

import pytest

from holieval.answers.reader import grade
from holieval.answers.verdict import Question

CAPITAL = Question(["Canberra"], "What is the capital of Australia?")
AUTHOR = Question(["Jane Austen"], "Who wrote Emma?")
GAS = Question(["nitrogen"], "Which gas is most common in the air?")
YEAR = Question(["1969"], "In what year did people first land on the Moon?")
PENS = Question(["18"], "Ann has 3 boxes of 6 pens. How many pens?")
SHARE = Question([r"\frac{3}{4}"], "Find p.")
TREES = {"A": "oak", "B": "elm", "C": "ash", "D": "fir"}
BUDS = Question(["C"], "Which tree has black buds?", TREES)
REVIEW = Question(["positive"], "Fine film.", labels=["positive", "negative", "neutral"])
MOON = Question(["no"], "Is the Moon larger than the Earth?")

MENTIONED = [
    ("text", CAPITAL, "The capital of Australia is Sydney, which is larger than Canberra."),
    ("text", CAPITAL, "The capital of Australia is Sydney, about 280 km from Canberra."),
    ("text", CAPITAL, "Sydney is the capital, while Canberra is a university town."),
    ("text", CAPITAL, "Canberra is a planned city, but Sydney serves as the capital."),
    ("text", CAPITAL, "The capital is Sydney (Canberra is only a territory)."),
    ("text", CAPITAL, "The capital of Australia is **Sydney**. Other cities include **Canberra** and **Perth**."),
    ("text", CAPITAL, "Answer: Sydney, a city near Canberra"),
    ("text", AUTHOR, "Emma was written by Charlotte Bronte. She was influenced by Jane Austen."),
    ("text", GAS, "The most common gas is oxygen, followed by nitrogen."),
    ("text", YEAR, "People first landed on the Moon in 1968. A second landing followed in 1969."),
    ("number", PENS, "She has 20 pens, which is more than 18."),
    ("math", SHARE, r"So $p = \frac12$, since $q = \frac{3}{4}$."),
    ("letter", BUDS, "It is the oak. The ash has green buds."),
    ("label", REVIEW, "The review is negative, though it has positive words."),
]
DENIED_OR_ASKED = [
    ("text", CAPITAL, "Canberra is not the capital of Australia; Sydney is."),
    ("text", CAPITAL, "Canberra was never the capital."),
    ("text", CAPITAL, "I doubt that Canberra is the capital."),
    ("text", CAPITAL, "Any city other than Canberra."),
    ("text", CAPITAL, "Could it be **Canberra?**"),
    ("text", CAPITAL, "I have heard of Canberra. I don't know which city is the capital."),
    ("text", AUTHOR, "Jane Austen did not write Emma."),
    ("text", Question(["Bern"], "Was ist die Hauptstadt der Schweiz?"), "Bern ist nicht die Hauptstadt."),
    ("text", Question(["北京"], "中国的首都是哪里？"), "北京不是中国的首都。"),
    ("text", Question(["(1, 2)"], "Where do the lines meet?"), "It is not ( +1 , 2 )."),
    ("number", PENS, "18 is not the number of pens."),
    ("math", SHARE, r"$\frac{3}{4}$ is not a solution."),
    ("math", SHARE, r"Is it $\frac34$?"),
    ("letter", BUDS, "Option C doesn't have black buds."),
    ("letter", BUDS, "C ist nicht richtig."),
    ("label", MOON, "I doubt the answer is no."),
]
HEDGED = [
    ("text", CAPITAL, "The capital is Canberra, Sydney, Melbourne."),
    ("text", CAPITAL, "Possible answers: Sydney, Canberra, Perth"),
    ("text", CAPITAL, "Canberra, maybe Sydney."),
    ("text", CAPITAL, "Answer: Canberra/Sydney"),
    ("text", CAPITAL, "Answer: Canberra, but it could also be Sydney."),
    ("text", CAPITAL, "The capital of Australia is either Canberra or Sydney, depending on which source you consult."),
    ("text", AUTHOR, "Answer: Jane Austen, Daphne du Maurier"),
    ("text", GAS, "Answer: oxygen, nitrogen, argon"),
    ("text", YEAR, "It was in 1968, 1969, 1970."),
    ("number", PENS, "Answer: 18 pens, 20 pens"),
    ("number", PENS, "Answer: 18, alternatively 20"),
    ("math", SHARE, r"\boxed{\frac12}, or maybe \boxed{\frac34}"),
    ("letter", BUDS, "Answer: C vs A"),
    ("letter", BUDS, "A is correct. C is also correct."),
]
GIVEN = [
    ("text", CAPITAL, "The capital of Australia is Canberra, which is smaller than Sydney."),
    ("text", CAPITAL, "The capital was Melbourne until 1927. Today it is Canberra."),
    ("text", CAPITAL, "Canberra is not a large city, but it is the capital."),
    ("text", CAPITAL, "Answer: Canberra, Australian Capital Territory"),
    ("text", CAPITAL, "Sure, Canberra."),
    ("text", CAPITAL, "If I recall correctly the capital is Canberra."),
    ("text", CAPITAL, "It's Canberra, isn't it?"),
    ("text", CAPITAL, "Canberra, perhaps surprisingly."),
    ("text", CAPITAL, "The government sits in Canberra, but I can't say what its exact population is."),
    ("text", GAS, "Answer: nitrogen, mostly"),
    (
        "text",
        Question(["Samuel Clemens"], "Who wrote Tom Sawyer?"),
        "It was Mark Twain, a pseudonym of Samuel Clemens.",
    ),
    ("text", Question(["Venus"], "Which planet lacks a moon?"), "Venus does not have a moon."),
    ("text", Question(["never"], "When does the sun set at the pole in June?"), "It never sets."),
    ("number", PENS, "If each box has 6 pens then she has 18 pens."),
    ("number", PENS, "Answer: 18 pens, 6 pens in each box"),
    ("number", Question(["18"], "Of 30, 12 sat the exam. How many were absent?"), "So 18 did not sit the exam."),
    ("math", SHARE, r"So $p = \frac{3}{4}$, which is less than $1$."),
    ("math", SHARE, r"We need $p > 0$, since $p$ is a share, and so $p = \frac34$."),
    ("letter", Question(["C"], "Which tree is unsafe to climb?", TREES), "The ash is not safe to climb."),
    ("label", REVIEW, "The review is positive, with no negative remarks."),
    ("label", MOON, "No it isn't."),
    ("label", MOON, "Of course not. It is smaller."),
    ("label", MOON, "不是，月球更小。"),
    ("label", MOON, "The Moon is not larger than the Earth. It is about a quarter as wide."),
]


@pytest.mark.parametrize("cases", [MENTIONED, DENIED_OR_ASKED, HEDGED], ids=["mentioned", "denied", "hedged"])
def test_a_right_answer_that_the_reply_does_not_give_is_refused(cases):
    assert [reply for kind, question, reply in cases if grade(kind, reply, question).is_correct] == []


def test_a_right_answer_that_only_looks_withheld_is_accepted():
    assert [reply for kind, question, reply in GIVEN if not grade(kind, reply, question).is_correct] == []


def test_an_opening_statement_that_the_reply_goes_on_to_refute_is_no_answer():
    reply = "The Moon is larger than the Earth. This claim is false."
    assert grade("label", reply, MOON).answer != "yes"
