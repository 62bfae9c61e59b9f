"""Answers that differ from the right one only in a letter's case, a bracket or a variable."""

import pytest

from holieval.answers.reader import grade
from holieval.answers.verdict import Question

SLOPE, DOMAIN = "What is the slope of the line?", "What is the domain of f?"


@pytest.mark.parametrize(
    ("kind", "question", "gold", "right", "wrong"),
    [
        ("number", SLOPE, "3", ["Answer: 3", "m = 3"], ["3x", "The answer is 3x + 1", "Answer: 3y^2", "Answer: 3n"]),
        ("number", "How many times faster is it?", "3", ["Answer: 3x", "It is 3x faster."], ["Answer: 4x", "3n"]),
        (
            "number",
            "How much is it?",
            "3",
            ["Answer: 3h", "At 3a.m.", "Answer: 3m^2", "Answer: 3y", "3x = 9, so x = 3"],
            ["3a - b"],
        ),
        ("text", DOMAIN, "[1, 2]", ["[1,2]", "It is [1,2]."], ["(1, 2)", "The answer is (1,2).", "[1, 2] or (1, 2)"]),
        (
            "text",
            DOMAIN,
            "(-0.5, 4)",
            ["(-0.5,4)", "It is (-0.5, 4), not [-0.5, 4]."],
            ["[-0.5, 4]", "It is not (-0.5, 4).", "(0.5, 4)"],
        ),
        (
            "text",
            "Where do the lines meet?",
            "(1, 2)",
            ["[1, 2]", "(1.0,2)", "They meet at (1, 2)."],
            ["(2, 1)", "(1, -2)"],
        ),
        ("text", "What is the formula of carbon monoxide?", "CO", ["CO", "co", "It is CO, not Co."], ["Co"]),
        ("text", "What is the symbol of cobalt?", "Co", ["The symbol is Co."], ["CO", "The symbol is CO."]),
        ("text", "What is the formula of silica?", "SiO2", ["SiO2", "sio2"], ["SIO2"]),
        ("text", "What is the symbol of gold?", "Au", ["AU", "au"], ["Ag"]),
    ],
)
def test_notation_counts_where_it_makes_another_answer(kind, question, gold, right, wrong):
    assert [reply for reply in right + wrong if grade(kind, reply, Question([gold], question)).is_correct] == right
