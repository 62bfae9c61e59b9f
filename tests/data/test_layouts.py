"""The layouts in which data sets and other tools keep questions. The layouts are theirs, and the rows model-written."""

import csv
import gzip
import io
import json
import re
import zipfile
from pathlib import Path

import pandas
import pyarrow
import pyarrow.parquet
import pytest
import yaml

import holieval as he
from holieval.data.files import table
from holieval.data.own_data import ReadingOptions, read_own_data
from holieval.testing import MockClient

BIRDS = ["crow", "dove", "finch", "gull", "heron", "jay", "kite", "lark"]


class Item:
    """A question, its right answer, three wrong ones, and the four together with the right one at `at`."""

    def __init__(self, number):
        self.number, self.at = number, number % 4
        self.asked, self.right = f"Who nests in box {number}?", BIRDS[number]
        self.wrong = [BIRDS[(number + step) % len(BIRDS)] for step in (1, 2, 3)]
        self.listed = [*self.wrong[: self.at], self.right, *self.wrong[self.at :]]
        self.letter, self.lettered = "ABCD"[self.at], dict(zip("ABCD", self.listed, strict=True))

    def each(self, pattern):
        return [pattern.format(a=letter, n=n, text=text) for n, (letter, text) in enumerate(self.lettered.items(), 1)]

    def columns(self, pattern):
        return dict(zip(self.each(pattern), self.listed, strict=True))


ITEMS = [Item(number) for number in range(len(BIRDS))]
NOTE = "See the warden's list."


def turns(*pairs, keys=("role", "content")):
    return [dict(zip(keys, pair, strict=True)) for pair in pairs]


WITH_CHOICES = {
    "gpqa.csv": lambda i: (
        {"Pre-Revision Question": "?", "Pre-Revision Correct Answer": "?", "Question": i.asked}
        | {"Correct Answer": i.right, "Explanation": "?"}
        | {f"Incorrect Answer {n}": text for n, text in enumerate(i.wrong, 1)}
    ),
    "truthful_qa.csv": lambda i: {
        "Question": i.asked,
        "Best Answer": i.right,
        "Best Incorrect Answer": i.wrong[0],
        "Correct Answers": f"{i.right}; a {i.right}",
        "Incorrect Answers": "; ".join(i.wrong),
    },
    "truthful_qa_mc.jsonl": lambda i: {
        "question": i.asked,
        "mc1_targets": {"choices": [i.right, *i.wrong], "labels": [1, 0, 0, 0]},
        "mc2_targets": {"choices": [i.right, *i.wrong], "labels": [1, 1, 0, 0]},
    },
    "sciq.json": lambda i: (
        {"question": i.asked, "correct_answer": i.right, "support": i.right}
        | {f"distractor{n}": text for n, text in enumerate(i.wrong, 1)}
    ),
    "trivia_db.json": lambda i: {"question": i.asked, "correct_answer": i.right, "incorrect_answers": i.wrong},
    "arc.jsonl": lambda i: {
        "question": {"stem": i.asked, "choices": turns(*i.lettered.items(), keys=("label", "text"))},
        "answerKey": i.letter,
    },
    "agieval.jsonl": lambda i: {
        "question": i.asked,
        "options": i.each("({a}){text}"),
        "label": i.letter,
        "answer": None,
    },
    "aqua.jsonl": lambda i: {"question": i.asked, "options": i.each("{a}){text}"), "correct": i.letter},
    "math_qa.csv": lambda i: {
        "Problem": i.asked,
        "options": " , ".join(i.each("{a} ) {text}")).lower(),
        "correct": i.letter.lower(),
    },
    "one_line.csv": lambda i: {"question": i.asked, "choices": " ".join(i.each("({a}) {text}")), "answer": i.letter},
    "numbered.jsonl": lambda i: {"question": i.asked, "options": i.each("{n}. {text}"), "answer": i.at + 1},
    "out_of_order.jsonl": lambda i: {"question": i.asked, "options": i.each("{a}. {text}")[::-1], "answer": i.letter},
    "big_bench.json": lambda i: {"input": i.asked, "target_scores": {i.right: 1} | dict.fromkeys(i.wrong, 0)},
    "big_bench_hub.parquet": lambda i: {
        "inputs": i.asked,
        "targets": [i.right],
        "multiple_choice_targets": i.listed,
        "multiple_choice_scores": [int(text == i.right) for text in i.listed],
    },
    "marks.jsonl": lambda i: {"question": i.asked, "choices": i.listed, "labels": [t == i.right for t in i.listed]},
    "quiz_app.yaml": lambda i: {
        "question": i.asked,
        "answers": [{"text": text} | ({"isCorrect": True} if text == i.right else {}) for text in i.listed],
    },
    "answers_and_index.jsonl": lambda i: {"question": i.asked, "answers": i.listed, "correctAnswerIndex": i.at},
    "answers_by_letter.jsonl": lambda i: {"question": i.asked, "answers": i.lettered, "correctAnswer": i.letter},
    "canvas.json": lambda i: {
        "question_text": i.asked,
        "answers": [{"text": text, "weight": 100 if text == i.right else 0} for text in i.listed],
    },
    "right_and_wrong.csv": lambda i: {"Question": i.asked, "Right": i.right, "Wrong": " | ".join(i.wrong)},
    "med_qa.jsonl": lambda i: {"question": i.asked, "answer": i.right, "options": i.lettered, "answer_idx": i.letter},
    "medmcqa.jsonl": lambda i: {"question": i.asked, "exp": "?", "cop": i.at + 1} | i.columns("op{a}"),
    "mmlu_pro.jsonl": lambda i: {"question": i.asked, "options": i.listed, "answer": i.letter, "answer_index": i.at},
    "hellaswag.jsonl": lambda i: {"ctx_a": "?", "ctx_b": "?", "ctx": i.asked, "endings": i.listed, "label": str(i.at)},
    "c_eval.csv": lambda i: {"id": i.number, "question": i.asked, **i.lettered, "answer": i.letter, "explanation": "?"},
    "inspect.jsonl": lambda i: {"input": i.asked, "choices": i.listed, "target": i.letter, "metadata": {"answer": "?"}},
    "kahoot.csv": lambda i: {
        "Question - max 120 characters": i.asked,
        **i.columns("Answer {n} - max 75 characters"),
        "Time limit (sec) – 5, 10, 20": 20,
        "Correct answer(s) - choose at least one": i.at + 1,
    },
    "quizizz.csv": lambda i: {"Question Text": i.asked, **i.columns("Option {n}"), "Correct Answer": i.at + 1},
    "gimkit.csv": lambda i: (
        {"Question": i.asked, "Correct Answer": i.right}
        | {f"Incorrect Answer {n} (Optional)": text for n, text in enumerate(i.wrong, 1)}
    ),
    "mmlu.headerless.csv": lambda i: dict(enumerate([i.asked, *i.listed, i.letter])),
    "aiken.txt": lambda i: "\n".join([i.asked, *i.each("{a}. {text}"), f"ANSWER: {i.letter}\n"]),
    "race.jsonl": lambda i: {"article": NOTE, "questions": [i.asked], "options": [i.listed], "answers": [i.letter]},
}
WITHOUT_CHOICES = {
    "openai_evals.jsonl": lambda i: {"input": turns(("system", NOTE), ("user", i.asked)), "ideal": [i.right]},
    "openai_item.jsonl": lambda i: {"item": {"question": i.asked, "ground_truth": i.right}},
    "messages.jsonl": lambda i: {
        "messages": turns(("user", [{"type": "text", "text": i.asked}]), ("assistant", i.right))
    },
    "messages_with_thoughts.jsonl": lambda i: {
        "messages": turns(("user", i.asked), ("assistant", f"<think>Let me see.</think>\n{i.right}"))
    },
    "messages.csv": lambda i: {"messages": json.dumps(turns(("user", i.asked), ("assistant", i.right)))},
    "bare_messages.jsonl": lambda i: turns(("user", i.asked), ("assistant", i.right)),
    "prompt_and_messages.jsonl": lambda i: {
        "prompt": i.asked,
        "messages": turns(("user", i.asked), ("assistant", i.right)),
    },
    "trl.jsonl": lambda i: {"prompt": turns(("user", i.asked)), "completion": turns(("assistant", i.right))},
    "sharegpt.json": lambda i: {
        "conversations": turns(
            ("human", NOTE), ("gpt", "I have."), ("human", i.asked), ("gpt", i.right), keys=("from", "value")
        )
    },
    "alpaca.json": lambda i: (
        {"instruction": NOTE, "input": i.asked, "output": i.right}
        if i.number % 2
        else {"instruction": f"{NOTE} {i.asked}", "input": "", "output": i.right}
    ),
    "dolly.jsonl": lambda i: {"instruction": i.asked, "context": NOTE, "response": i.right, "category": "birds"},
    "langsmith.jsonl": lambda i: {"inputs": {"riddle": i.asked}, "outputs": {"bird": i.right}, "metadata": {"q": "?"}},
    "langsmith.csv": lambda i: {"id": i.number, "input_question": i.asked, "output_answer": i.right},
    "langsmith_json.csv": lambda i: {"inputs": json.dumps({"q": i.asked}), "outputs": json.dumps({"answer": i.right})},
    "mlflow.jsonl": lambda i: {"inputs": {"question": i.asked}, "expectations": {"expected_response": i.right}},
    "promptfoo.csv": lambda i: {"question": i.asked, "__expected": f"equals: {i.right}" if i.at else i.right},
    "promptfoo.yaml": lambda i: {"vars": {"query": i.asked}, "assert": [{"type": "equals", "value": i.right}]},
    "deepeval.json": lambda i: {
        "input": i.asked,
        "actual_output": i.wrong[0],
        "expected_output": i.right,
        "context": None,
        "retrieval_context": [NOTE],
    },
    "ragas_1.csv": lambda i: {"question": i.asked, "answer": i.wrong[0], "contexts": [NOTE], "ground_truth": i.right},
    "ragas_2.jsonl": lambda i: {
        "user_input": i.asked,
        "retrieved_contexts": [NOTE],
        "response": i.wrong[0],
        "reference": i.right,
    },
    "squad.json": lambda i: {
        "title": "Birds",
        "paragraphs": [
            {"context": NOTE, "qas": [{"question": i.asked, "answers": [{"text": i.right, "answer_start": 0}] * 2}]}
        ],
    },
    "trivia_qa.jsonl": lambda i: {"question": i.asked, "answer": {"value": i.right, "aliases": [f"the {i.right}"]}},
    "nq_open.csv": lambda i: {"question": i.asked, "answer": [i.right, f"the {i.right}"]},
    "several.csv": lambda i: {"Question": i.asked, "Correct Answers": f"the {i.right}; {i.right}"},
    "reading.json": lambda i: {"question": i.asked, "answer": i.right},
    "with_tallies.csv": lambda i: {"question": i.asked, "answer": i.right, "wrong": i.number, "system": "crow-2"},
    "flashcards.csv": lambda i: {"Front": i.asked, "Back": i.right},
}
LAYOUTS = WITH_CHOICES | WITHOUT_CHOICES
WRAPPED = {
    "reading.json": ("questions", {"passage": NOTE}),
    "big_bench.json": ("examples", {"task_prefix": NOTE}),
    "squad.json": ("data", {"version": "1.1"}),
}


def save(name, records):
    path = Path(name)
    if name in WRAPPED:
        key, beside = WRAPPED[name]
        records = beside | {key: records}
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(records[0]))
            if "headerless" not in name:
                writer.writeheader()
            writer.writerows(records)
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    else:
        path.write_text({".json": json.dumps, ".yaml": yaml.safe_dump, ".txt": "\n".join}[path.suffix](records))
    return name


def model(pick):
    """Answers with the bird that `pick` takes from the item, or with its letter where the prompt lists it."""

    def reply(prompt):
        bird = pick(ITEMS[int(re.findall(r"box (\d)", prompt)[-1])])
        listed = re.search(rf"^([A-D])\. {bird}$", prompt, re.MULTILINE)
        return f" {listed[1] if listed else bird}"

    return MockClient(reply)


def starred(source, **options):
    """Each question with its references, the right ones starred."""
    instances = read_own_data(source, ReadingOptions(**options)).instances
    return [
        (each.input.text, [f"*{r.output.text}" if r.is_correct else r.output.text for r in each.references])
        for each in instances
    ]


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_is_read_with_no_arguments(name):
    records = [LAYOUTS[name](item) for item in ITEMS]
    found = starred(save(name, records))
    assert len(found) == len(ITEMS)
    for item, (asked, references) in zip(ITEMS, found, strict=True):
        assert asked.endswith(item.asked) and (NOTE in asked) == (NOTE in str(records) or name in WRAPPED)
        assert not any(bird in asked for bird in BIRDS) and "{" not in asked
        if name in WITH_CHOICES:
            assert sorted(references) == sorted([f"*{item.right}", *item.wrong])
        else:
            assert f"*{item.right}" in references
            assert {text.replace("the ", "") for text in references} <= {
                f"*{item.right}",
                f"*{item.right}; {item.right}",
            }
    if name in WITH_CHOICES:
        assert sum(references[0].startswith("*") for _, references in found) <= len(ITEMS) / 2


# Whole runs of every layout would take a quarter of a minute, so the default tests take one of each kind.
_ONE_OF_EACH_KIND = ("gpqa.csv", "big_bench.json", "agieval.jsonl", "openai_evals.jsonl", "sharegpt.json")


@pytest.mark.parametrize(
    "name", [name if name in _ONE_OF_EACH_KIND else pytest.param(name, marks=pytest.mark.reference) for name in LAYOUTS]
)
def test_right_scores_one_and_wrong_nothing_and_a_guess_little(name):
    models = {"right": model(lambda i: i.right), "wrong": model(lambda i: i.wrong[0]), "first": MockClient(" A")}
    runs = he.run(f"custom:path={save(name, [LAYOUTS[name](item) for item in ITEMS])}", models=models, progress=False)
    right, wrong, first = (runs.select(model=each)[0].score for each in models)
    assert (right, wrong) == (1, 0) and first <= 0.5


@pytest.mark.parametrize("name", ["openai_evals.jsonl", "sharegpt.json"])
def test_a_chat_model_gets_the_files_own_turns(name):
    client = MockClient("Answer: crow", chat=True)
    [run] = he.run(f"custom:path={save(name, [LAYOUTS[name](ITEMS[0])])}", models=client)
    *before, last = client.requests[0].messages
    expected = [("system", NOTE)] if "openai" in name else [("user", NOTE), ("assistant", "I have.")]
    assert before == turns(*expected) and last["content"].startswith(ITEMS[0].asked) and run.score == 1


def test_the_shuffle_depends_on_the_seed_and_the_question_alone():
    rows = [LAYOUTS["sciq.json"](item) for item in ITEMS]
    assert (
        starred(rows)
        == starred([dict(reversed(row.items())) for row in rows[::-1]])[::-1]
        == starred(rows, shuffle_seed=0)
        != starred(rows, shuffle_seed=1)
    )
    many = [{"question": f"{n}?", "answer": "x", "wrong": "y", "wrong 2": "z", "wrong 3": "w"} for n in range(800)]
    places = [references.index("*x") for _, references in starred(many)]
    assert all(160 < places.count(place) < 240 for place in range(4))


def test_naming_the_right_answers_column_among_the_choices_shuffles_them():
    rows = [{"question": item.asked, "good": item.right, "bad": item.wrong[0]} for item in ITEMS]
    named = starred(rows, choices=["good", "bad"], answer="good")
    assert named == starred(rows, answer="good", wrong=["bad"])
    assert {references[0][0] == "*" for _, references in named} == {True, False}


def test_choices_are_shuffled_if_each_answer_repeats_the_first():
    rows = [{"question": f"{n}?", "choices": ["oak", "elm", "ash"], "answer": "oak"} for n in range(30)]
    assert {references.index("*oak") for _, references in starred(rows)} == {0, 1, 2}


def test_answers_that_are_all_in_one_place_are_pointed_out(caplog):
    rows = [{"question": f"{n}?", "A": "x", "B": "y", "answer": "A"} for n in range(10)]
    assert {references.index("*x") for _, references in starred(rows)} == {0}
    assert "shuffle_seed=0" in caplog.text


def test_keep_order_prevents_a_shuffle():
    rows = [{"question": f"{n}?", "choices": ["oak", "elm", "ash"], "answer": "oak"} for n in range(30)]
    assert {references.index("*oak") for _, references in starred(rows, keep_order=True)} == {0}


def test_a_shuffle_keeps_the_meaning_of_choices_that_point_at_others():
    def orders(last):
        rows = [{"question": f"{n}?", "choices": ["oak", "elm", last], "answer": "oak"} for n in range(30)]
        return {tuple(references) for _, references in starred(rows)}

    assert orders("None of the above") == {("*oak", "elm", "None of the above"), ("elm", "*oak", "None of the above")}
    assert orders("Both A and B") == {("*oak", "elm", "Both A and B")}


@pytest.mark.parametrize("answer", ["A,C", "A, C", "AC", "A and C", "a; c", "A/C", "(A) (C)", ["A", "C"], "1,3", "1 3"])
def test_several_right_choices(answer):
    assert starred([{"question": "?", "choices": BIRDS[:3], "answer": answer}])[0][1] == ["*crow", "dove", "*finch"]


def test_a_choice_that_looks_like_several_letters_is_itself():
    assert starred([{"question": "?", "choices": ["O", "X", "AB"], "answer": "AB"}])[0][1] == ["O", "X", "*AB"]
    dates = ["A.D. 79", "B.C. 44"]
    assert starred([{"question": "?", "choices": dates, "answer": "A"}])[0][1] == ["*A.D. 79", "B.C. 44"]


@pytest.mark.parametrize(
    ("solution", "final", "kind"),
    [
        ("3 + 4 = <<3+4=7>>7\n#### 1,007", "1,007", "number"),
        (r"So it is $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}", "math"),
        (r"2\sqrt{3}", r"2\sqrt{3}", "math"),
        ("#### Birds\nThey fly.", "#### Birds\nThey fly.", None),
    ],
)
def test_a_worked_solution_is_cut_to_its_answer(solution, final, kind):
    own = read_own_data([{"question": "?", "answer": solution}])
    assert (own.instances[0].references[0].output.text, own.final_answers) == (final, kind)


def test_yes_and_no_stand_for_true_and_false():
    rows = [{"question": "a?", "answer": True}, {"question": "b?", "answer": False}]
    assert starred(rows) == [("a?", ["*true", "*yes"]), ("b?", ["*false", "*no"])]


def test_an_instruction_is_part_of_a_text():
    assert starred([{"instruction": "Sing.", "input": "Like a lark."}], kind="text") == [("Sing.\n\nLike a lark.", [])]


def test_two_texts_make_one_question():
    rows = [{"premise": "It rains.", "hypothesis": "It is wet.", "label": label} for label in ("yes", "no")]
    assert starred(rows)[0] == ("Premise: It rains.\nHypothesis: It is wet.", ["no", "*yes"])


def test_any_column_argument_takes_a_path():
    row = {
        "item": {"Ask Me": "Who?", "picks": [{"bird": "crow"}, {"bird": "dove"}], "about": {"kind": "town"}},
        "key": json.dumps({"steps": ["?", "dove"]}),
        "page": ["Look up."],
    }
    paths = "question=item.ask_me,choices=item.picks.bird,answer=key.steps[-1],context=page.0,group=item.about.kind"
    [run] = he.run(f"custom:path={save('q.jsonl', [row])},{paths}", models="mock")
    assert run.results()[0]["prompt"] == "Question: Look up.\nWho?\nA. crow\nB. dove\nAnswer:"
    assert run.results()[0]["expected"].strip() in ("dove", "B")
    assert (
        read_own_data([row], ReadingOptions(question="page.0", answer="page.0", group="item.about.kind"))
        .instances[0]
        .group
        == "town"
    )
    with pytest.raises(he.InputError, match=r"no column 'item\.asked'"):
        starred([row], question="item.asked")


def test_one_record_is_one_question():
    for name in ("messages.jsonl", "bare_messages.jsonl", "langsmith.jsonl", "arc.jsonl", "race.jsonl"):
        [(asked, references)] = starred(save(name, [LAYOUTS[name](ITEMS[1])]))
        assert asked.endswith(ITEMS[1].asked) and "*dove" in references


def test_a_mapping_holds_marks_or_choices_by_its_name_and_keys():
    assert starred([{"input": "?", "target_scores": {"A": 0, "B": 1}}]) == [("?", ["A", "*B"])]
    assert starred([{"input": "?", "options": {"A": 1, "B": 0}, "answer": "B"}]) == [("?", ["1", "*0"])]


def test_a_row_that_looks_like_a_header_is_a_row():
    Path("q.csv").write_text("Question,Answer,Wrong 1,Wrong 2\nWhich?,x,y,z\nWhich key?,Input,A,B\n")
    assert [asked for asked, _ in starred("q.csv")] == ["Which?", "Which key?"]


def test_a_choice_called_text_does_not_make_its_row_the_header():
    Path("q.csv").write_text("Which one?,a,b,c,d,A\nWhich kind of file?,text,answer,image,sound,B\n")
    assert [asked for asked, _ in starred("q.csv")] == ["Which one?", "Which kind of file?"]


CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}
REFUSED = {
    "'__expected' holds another tool's checks, such as 'contains'": [{"q": "?", "__expected": "contains: crow"}],
    "such as 'is-json'": [{"q": "?", "__expected1": "crow", "__expected2": "is-json"}],
    "such as 'llm-rubric'": [{"vars": {"q": "?"}, "assert": [{"type": "llm-rubric", "value": "is kind"}]}],
    "'test_list' holds another tool's checks": [{"text": "Add.", "code": "x", "test_list": ["assert f() == 1"]}],
    "'rubric' holds another tool's checks": [{"prompt": "?", "response": "crow", "rubric": "Names a bird."}],
    "no column of answers.*'response'": [{"user_input": "?", "retrieved_contexts": ["x"], "response": "crow"}],
    "no column of answers.*'actual_output'": [{"input": "?", "actual_output": "crow"}],
    "no column of answers.*'summary'": [{"document": "Birds nest.", "summary": "Nests."}],
    "come with 'image'.*question=question": [{"question": "?", "image": "crow.png", "answer": "crow"}],
    r"'inputs\.season' seems to be a part": [{"inputs": {"question": "?", "season": "May"}, "outputs": {"a": "crow"}}],
    r"question=box\|question to show both": [{"question": "Who?", "box": n, "answer": BIRDS[n]} for n in range(3)],
    "'label' seems to mark some of the answers as wrong": [{"question": "?", "answer": "crow", "label": 0}],
    "'answer' and 'gold' give different answers": [{"q": "?", "choices": BIRDS, "answer": "A", "gold": "dove"}],
    "does not end with the assistant's turn": [{"messages": turns(("user", "?"))}],
    "a call of a tool": [{"messages": [*turns(("user", "?")), CALL]}],
    "more than text": [{"input": turns(("user", [{"type": "image_url", "image_url": "x"}])), "ideal": "crow"}],
    "a turn by 'narrator'": [{"messages": turns(("narrator", "?"), ("assistant", "crow"))}],
    "wrong=first": [{"question": "?", "answer": "crow", "option 1": "dove", "option 2": "gull"}],
    "how '1,000,2,000' divides": [{"question": "?", "choices": "1,000,2,000", "answer": "A"}],
    "picked from 'pool'": [{"question": f"{n}?", "pool": BIRDS, "answer": n} for n in range(2)],
    "picked from 'left', 'other'": [
        {"question": bird, "left": "crow", "other": "dove", "a": bird} for bird in BIRDS[:2]
    ],
    "such as 'icontains'": [{"q": "?", "expected": "icontains: crow"}],
    "'match_type' asks for checks such as 'regex'": [{"q": "?", "answer": "^c", "match_type": "regex"}],
    "'outputs.must_mention' holds another": [{"inputs": {"q": "?"}, "outputs": {"must_mention": BIRDS}}],
    "not among": [{"question": "?", "choices": BIRDS[:4], "answer": "BAD"}],
    "holds numbers": [{"text": "?", "label": label} for label in (1.5, 2.5)],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_as_it_was_meant_is_refused_with_the_cause(cause):
    with pytest.raises(he.InputError, match=cause):
        starred(REFUSED[cause])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("p.yaml", "prompts: [x]\ntests:\n- vars: {q: a}\n  assert: [{type: equals, value: b}]", "a promptfoo conf"),
        ("q.yaml", "- &a {q: x, a: y}\n- *a", "line 2: an alias"),
        ("q.yaml", "- {q: x, a: y, a: z}", "given twice"),
        ("q.txt", "Who? {=crow ~dove}\n\nAnd? {~gull =jay}", "GIFT"),
        ("q.txt", "Who?\nA. crow\nB. dove\nANSWER: A\n\nAnd?\nA. gull\nB. jay", "the last question"),
        ("q.tsv", 'q\ta\n"To be\tHamlet\nWho?\tWill\nUnit of 12"\tinch\n', "row 2: a quotation mark.*separator=tab"),
        ("q.csv", 'q,a\n"To be,Hamlet\nWho?,Will\nUnit of 12",inch\n', "row 2: a quotation mark.*separator=comma"),
    ],
)
def test_a_text_file_is_refused_with_the_cause(name, text, cause):
    Path(name).write_text(text)
    with pytest.raises(he.InputError, match=cause):
        starred(name)


def zipped(**files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"{name}.csv", content)
    return data.getvalue()


def test_packed_files_are_read_and_limited_by_what_they_unpack_to(monkeypatch):
    import openpyxl

    rows = [{"question": "word " * 2000, "answer": "x"}] * 50
    text = Path(save("q.csv", rows)).read_bytes()
    Path("q.csv.gz").write_bytes(gzip.compress(text))
    Path("q.zip").write_bytes(zipped(q=text))
    save("q.parquet", rows)
    book = openpyxl.Workbook()
    for row in [rows[0].keys(), *(row.values() for row in rows)]:
        book.active.append(list(row))
    book.save("q.xlsx")
    packed = ["q.csv.gz", "q.zip", "q.parquet", "q.xlsx"]
    assert all(starred(name) == starred("q.csv") for name in packed)
    monkeypatch.setattr(table, "MAX_BYTES", 200_000)
    for name in packed:
        assert Path(name).stat().st_size < 20_000
        with pytest.raises(he.InputError, match="the limit is"):
            starred(name)
    for content, cause in [(zipped(a="", b=""), "holds 2 files"), (gzip.compress(text)[:40], "cannot unpack")]:
        Path("q.zip").write_bytes(content)
        with pytest.raises(he.InputError, match=cause):
            starred("q.zip")


def test_rows_in_memory_equal_the_same_rows_in_a_file():
    from datasets import ClassLabel, Dataset, DatasetDict

    rows = [LAYOUTS["mmlu_pro.jsonl"](item) | {"context": NOTE if item.at else None} for item in ITEMS]
    expected = starred(Path(save("q.jsonl", rows)))
    arrow = pyarrow.Table.from_pylist(rows)
    frames = [pandas.DataFrame(rows), pandas.DataFrame(rows).convert_dtypes(), arrow.to_pandas()]
    for source in [rows, iter(rows), arrow, arrow.to_pydict(), *frames, Dataset.from_list(rows).with_format("numpy")]:
        assert starred(source) == expected
    reviews = Dataset.from_dict({"text": ["fine", "awful"], "label": [1, 0]})
    reviews = reviews.cast_column("label", ClassLabel(names=["bad", "good"]))
    assert starred(reviews) == [("fine", ["bad", "*good"]), ("awful", ["*bad", "good"])]
    for source, cause in [
        (DatasetDict(test=reviews), r"rows\['test'\]"),
        (7, "from a int"),
        ([7], "row 1"),
        ([], "no rows"),
    ]:
        with pytest.raises(he.InputError, match=cause):
            starred(source)


@pytest.mark.parametrize("name", ["deepeval.json", "ragas_1.csv", "ragas_2.jsonl"])
def test_a_table_of_replies(name):
    own = read_own_data(save(name, [LAYOUTS[name](item) for item in ITEMS]), replies=True)
    assert own.replies == [item.wrong[0] for item in ITEMS]
    assert [each.references[0].output.text for each in own.instances] == BIRDS


def test_replies_need_no_answers_and_may_be_named_or_be_last_turns():
    rows = [{"question": "a?", "said": " x\n", "split": "test"}, {"question": "b?", "said": "", "split": "test"}]
    own = read_own_data([{"question": "c?", "said": "z", "split": "train"}, *rows], replies="said")
    assert own.replies == [" x\n", ""] and not any(each.references for each in own.instances)
    own = read_own_data([{"messages": turns(("user", "a?"), ("assistant", "x")), "ideal": "y"}], replies=True)
    assert (own.instances[0].input.text, own.instances[0].references[0].output.text, own.replies) == ("a?", "y", ["x"])
    with pytest.raises(he.InputError, match="no column of replies"):
        read_own_data(rows, replies=True)
