"""`holieval prompts` and `holieval score`."""

import csv
import json
import random
import re
import runpy
from pathlib import Path

import pytest

import holieval as he
from holieval.testing import MockClient

SUMS = {f"What do {n} apples and {n + 3} apples make?": str(2 * n + 3) for n in range(1, 9)}
QUESTIONS = list(SUMS)
TASK = "custom:path=sums.jsonl"


def write(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def read(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def answer(prompt):
    """The reply of a model that knows the first six sums."""
    question = next(question for question in SUMS if question in str(prompt))
    return f"Answer: {SUMS[question] if question in QUESTIONS[:6] else 0}"


def shuffled(rows):
    return random.Random(0).sample(rows, len(rows))


def counts(run):
    return {name: count for name, count in run.metrics.items() if name in COUNTS and count}


COUNTS = ("n_eval", "n_wrong", "n_missing", "n_failed", "n_duplicated", "n_unknown", "n_outdated", "n_empty")


@pytest.fixture(autouse=True)
def sums(isolated):
    write("sums.jsonl", [{"question": question, "answer": right} for question, right in SUMS.items()])


@pytest.fixture
def replies():
    return [{"id": request["id"], "reply": answer(request["prompt"])} for request in he.prompts(TASK)]


def test_shuffled_replies_score_as_a_direct_run_does(cli):
    status, advice, _ = cli("prompts", "-r", TASK, "--to", "p.jsonl", "--limit", 7)
    assert status == 0 and f"holieval score REPLIES -r {TASK} --limit 7" in advice
    write("r.jsonl", shuffled([{"id": row["id"], "reply": answer(row["messages"])} for row in read("p.jsonl")]))
    assert cli("score", "r.jsonl", "-r", TASK, "--limit", 7)[0] == 0
    [run], [direct] = he.load(), he.run(TASK, models=MockClient(answer, chat=True), limit=7, suite="direct")
    assert (run.model, run.label, run.scores.primary) == ("r", direct.label, direct.scores.primary)
    assert he.compare(direct, run).rows[0].verdict == "same" and run.manifest["command"].startswith("holieval score r.")


def test_each_kind_of_unusable_row_is_counted_apart_and_none_as_wrong(replies):
    replies[1] = {"id": replies[1]["id"], "error": "timed out"}
    replies[2]["reply"] = None
    replies += [replies[3] | {"reply": "Answer: 1"}, replies[4], {"id": "stray", "reply": "5"}]
    replies += [{"id": replies[5]["id"], "error": "the first try failed"}]
    replies[6]["reply"] = ""
    [run] = he.score(shuffled(replies[1:]), TASK)
    expected = {
        "n_eval": 4,
        "n_wrong": 1,
        "n_empty": 1,
        "n_missing": 2,
        "n_failed": 1,
        "n_duplicated": 1,
        "n_unknown": 1,
    }
    assert (counts(run), run.score, run.status) == (expected, 0.5, "incomplete")
    assert "1 failed, 2 missing, 1 duplicated, 1 unknown" in str(run)


def test_the_replies_content_is_part_of_the_identity_and_their_order_is_not(replies):
    [first], [again] = he.score(replies, TASK), he.score(shuffled(replies), TASK)
    assert first.manifest == again.manifest and first.score == 0.75
    assert he.score([replies[0] | {"reply": "Answer: 1"}, *replies[1:]], TASK)[0].score == 0.625


def test_replies_to_changed_prompts_are_noticed(replies):
    for change in ({"system_prompt": "Be brief."}, {"gen_kwargs": "max_tokens=9"}):
        with pytest.raises(he.InputError, match="other prompts or settings"):
            he.score(replies, TASK, **change)
    Path("sums.jsonl").write_text(Path("sums.jsonl").read_text().replace("What do 1 apples", "What do 1 pear"))
    assert counts(he.score(replies, TASK)[0]) == {"n_eval": 7, "n_wrong": 2, "n_outdated": 1}


@pytest.mark.parametrize(
    "key",
    [
        lambda n, question: {"question": f"  {question}\r\n"},
        lambda n, question: {"prompt": f"Solve this. {question} Think first."},
        lambda n, question: {"id": f"test/{n}"},
        lambda n, question: {"id": f"test/{7 - n}", "question": question},
        lambda n, question: {"messages": [{"role": "user", "content": question}]},
    ],
)
def test_the_users_own_rows_join_on_an_id_or_the_question(key):
    rows = [key(n, question) | {"output": answer(question)} for n, question in enumerate(SUMS)]
    [run] = he.score(write("r.jsonl", shuffled(rows)), TASK)
    assert [line["score"] for line in run.results()] == [1] * 6 + [0] * 2


def test_order_joins_only_when_asked_for():
    rows = [{"id": n, "reply": answer(question)} for n, question in enumerate(SUMS)]
    with pytest.raises(he.InputError, match=r"'0' fits no question.*'test/0'.*--in-order"):
        he.score(rows, TASK)
    assert he.score(rows, TASK, in_order=True)[0].score == 0.75
    with pytest.raises(he.InputError, match="7 rows for 8 questions"):
        he.score(rows[1:], TASK, in_order=True)


def test_samples_in_each_of_their_forms():
    requests = he.prompts(TASK, samples=2)
    assert len({request["seed"] for request in requests}) == 16
    by_id = [{"id": r["id"], "reply": answer(r["prompt"]) if r["id"].endswith("s0") else "1"} for r in requests]
    listed = [{"question": question, "replies": [answer(question), "1"]} for question in SUMS]
    numbered = [{"question": r["question"], "sample": n, "reply": r["replies"][n]} for r in listed for n in (0, 1)]
    repeated = [{"question": row["question"], "reply": row["reply"]} for row in numbered]
    for name, (rows, samples) in enumerate([(by_id, None), (listed, None), (numbered, None), (repeated, 2)]):
        [run] = he.score(shuffled(rows), TASK, samples=samples, model=str(name))
        assert (run.score, run["pass@2,correct"], run["n_eval"]) == (0.375, 0.75, 8)
    with pytest.raises(he.InputError, match="add --samples 2"):
        he.score(repeated, TASK)
    assert counts(he.score(by_id[1:], TASK)[0])["n_missing"] == 1


def openai_line(request, text, reason="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "logprobs": None, "finish_reason": reason}
    body = {
        "model": request["body"]["model"],
        "choices": [choice],
        "usage": {"prompt_tokens": 9, "completion_tokens": 2},
    }
    return {"id": "b", "custom_id": request["custom_id"], "response": {"status_code": 200, "body": body}, "error": None}


def test_an_openai_batch_with_its_file_of_errors(cli):
    assert cli("prompts", "-r", TASK, "--format", "openai", "--model", "openai/o3")[0] == 0
    requests = read("prompts.jsonl")
    assert (requests[0]["method"], requests[0]["url"]) == ("POST", "/v1/chat/completions")
    assert requests[0]["body"].keys() == {"model", "messages", "max_completion_tokens"}
    lines = [openai_line(request, answer(request["body"])) for request in requests]
    lines[2] = openai_line(requests[2], None, "length")
    lines[0]["response"] = {"status_code": 400, "body": {"error": {"message": "bad request"}}}
    lines[1] |= {"response": None, "error": {"code": "batch_expired", "message": "not run in time"}}
    assert cli("score", write("out.jsonl", lines[2:]), write("errors.jsonl", lines[:2]), "-r", TASK)[0] == 1
    [run] = he.load()
    assert (run.model, run.score, run["n_failed"], run["n_cut_off"], run["total_prompt_tokens"]) == (
        "o3",
        0.5,
        2,
        1,
        54,
    )
    assert "not run in time" in run.results()[1]["error"] and "temperature" in run.manifest["changed_settings"]


def test_an_anthropic_batch(replies):
    def line(reply):
        blocks = [{"type": "thinking", "thinking": "Answer: 99"}, {"type": "text", "text": reply["reply"]}]
        message = {"type": "message", "model": "claude-x", "content": blocks, "stop_reason": "end_turn"}
        return {"custom_id": reply["id"], "result": {"type": "succeeded", "message": message}}

    lines = list(map(line, replies))
    lines[0]["result"] = {
        "type": "errored",
        "error": {"type": "error", "error": {"type": "x", "message": "Overloaded"}},
    }
    lines[1]["result"] = {"type": "expired"}
    [run] = he.score(write("results.jsonl", lines), TASK)
    assert counts(run) == {"n_eval": 6, "n_wrong": 2, "n_failed": 2} and "Overloaded" in run.error


@pytest.mark.reference
def test_the_requests_of_an_anthropic_batch():
    request = he.prompts(TASK, format="anthropic", model="claude-sonnet-4-5", system_prompt="Be brief.")[0]
    assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", request["custom_id"])
    assert request["params"].keys() >= {"model", "messages", "system", "max_tokens"}


def test_log_probabilities_and_a_base_models_stops():
    model, options = MockClient(" ice\nQuestion: more"), {"endpoint_type": "completions", "limit": 6}
    for entry in ("everyday_quiz:protocol=lm_eval", TASK):
        rows = [
            {"id": r["id"], "reply": model.reply}
            if "prompt" in r
            else {"id": r["id"], "logprob": model._scored(he.ScoreRequest(r["context"], r["continuation"])).logprob}
            for r in he.prompts(entry, **options)
        ]
        [run], [direct] = he.score(shuffled(rows), entry, **options), he.run(entry, models=model, limit=6)
        assert [(a["completion"], a["score"]) for a in run.results()] == [
            (b["completion"], b["score"]) for b in direct.results()
        ]


def test_a_benchmark_is_asked_as_a_chat_model_is():
    assert "starts with" in he.prompts(tasks="everyday_quiz", limit=1)[0]["prompt"]


def test_a_csv_file_of_prompts_comes_back_with_one_more_column():
    he.prompts(TASK, to="p.csv")
    with Path("p.csv").open() as file, Path("r.csv").open("w", newline="") as answered:
        rows = [row | {"reply": answer(row["prompt"])} for row in csv.DictReader(file)]
        csv.writer(answered).writerows([rows[0], *(row.values() for row in rows)])
    assert he.score("r.csv", TASK)[0].score == 0.75


def test_rows_that_hold_their_own_answers():
    import pandas

    rows = [{"question": question, "gold": right, "response": answer(question)} for question, right in SUMS.items()]
    [a] = he.score(pandas.DataFrame(rows), model="a")
    rows[0]["response"], rows[7]["response"] = None, "It is 19."
    [b] = he.score(write("b.jsonl", shuffled(rows)))
    assert (a.score, counts(b), a.label) == (0.75, {"n_eval": 7, "n_wrong": 1, "n_missing": 1}, b.label)
    [row] = he.compare(a, b).rows
    assert (row.n, row.wins, row.losses) == (7, 1, 0)
    assert "contains_match" in he.rescore(a, "contains_match")[0].metrics


def test_letters_for_another_order_are_not_scored_against_shuffled_choices():
    asked = [f"Which tree stands in plot {n}?" for n in range(12)]
    write("trees.jsonl", [{"question": question, "choices": ["oak", "elm"], "answer": "oak"} for question in asked])
    task = "custom:path=trees.jsonl"
    letters = [{"question": question, "reply": "A"} for question in asked]
    with pytest.raises(he.InputError, match="a letter cannot be scored"):
        he.score(letters, task)
    reasoned = [row | {"reply": "An oak has lobed leaves, and an elm has not.\nAnswer: A"} for row in letters]
    with pytest.raises(he.InputError, match="12 replies pick a choice by its letter"):
        he.score(reasoned, task)
    assert he.score(letters, f"{task},keep_order=true")[0].score == 1
    assert he.score([row | {"reply": "Answer: oak"} for row in letters], task)[0].score == 1
    prompts = [request["prompt"] for request in he.prompts(task)]
    to_our_prompts = [{"prompt": prompt, "reply": "A" if "A. oak" in prompt else "B"} for prompt in prompts]
    assert he.score(to_our_prompts, task)[0].score == 1


def test_letters_for_another_order_are_not_scored_against_gpqa(monkeypatch):
    columns = {"Correct Answer": "oak", **{f"Incorrect Answer {n}": f"elm {n}" for n in (1, 2, 3)}}
    rows = [{"Question": f"Which tree stands in plot {n}?", **columns} for n in range(12)]
    monkeypatch.setattr("holieval.data.hub.DataSource.rows", lambda *_: rows)
    with pytest.raises(he.InputError, match="a letter cannot be scored"):
        he.score([{"question": row["Question"], "reply": "Answer: A"} for row in rows], "gpqa")
    assert he.score([{"question": row["Question"], "reply": "Answer: oak"} for row in rows], "gpqa")[0].score == 1


def test_letters_are_not_scored_against_answers_that_are_texts():
    rows = [{"question": f"Plot {n}?", "correct_answer": "oak", "wrong_answer": "elm"} for n in range(4)]
    with pytest.raises(he.InputError, match="most replies are letters, but the right answers are texts such as 'oak'"):
        he.score([row | {"reply": "It has lobed leaves.\nAnswer: B"} for row in rows])
    assert he.score([row | {"reply": "Answer: oak"} for row in rows])[0].score == 1


def test_answers_as_a_spreadsheet_writes_them_are_numbers():
    rows = [{"question": f"What is {gold}?", "gold": gold, "reply": "It is 1250."} for gold in ("1.25E+03", "1,250")]
    assert he.score(rows)[0].score == 1


def test_named_prompts_are_told_apart_by_their_ids():
    prompts = {"brief": {"system_prompt": "Be brief."}, "long": {"system_prompt": "Go on."}}
    rows = [
        {"id": r["id"], "reply": answer(r) if "brief" in str(r) else "0"} for r in he.prompts(TASK, prompts=prompts)
    ]
    assert {run.variant: run.score for run in he.score(rows, TASK, prompts=prompts)} == {"brief": 0.75, "long": 0}


def test_own_choices_keep_their_letters_and_a_judge_needs_no_answers():
    rows = [{"question": f"Which is {n}?", "choices": ["zero", "one"], "answer": "AB"[n], "reply": "B"} for n in (0, 1)]
    assert he.score(rows)[0].score == 0.5
    rows = [{"question": question, "reply": "Some."} for question in SUMS]
    judge = MockClient("Rating: [[7]]", chat=True)
    [run] = he.score(rows, keys={"judge": "j"}, helper_models={"j": judge})
    assert run.status == "complete" and len(judge.requests) == 8


@pytest.mark.parametrize(
    ("rows", "words", "message"),
    [
        ([{"reply": "5"}], ["-r", TASK], "neither ids nor questions"),
        ([{"id": "test/0", "answer": "5"}], ["-r", TASK], "--reply NAME"),
        ([{"id": "test/0", "output": "5", "response": "6"}], ["-r", TASK], "may be in output or response"),
        ([{"id": "test/0", "reply": {"a": 1}}], ["-r", TASK], "Name its text"),
        ([{"id": "test/0", "reply": "5"}], ["-r", TASK, "--reply", "replly"], "no column 'replly'"),
        ([{"id": "test/0", "reply": "5"}], [], "holds no questions"),
        ([{"question": "Why?", "reply": "5"}], [], "holds no right answers"),
        ([{"question": f"Why {a}?", "gold": a, "reply": "5"} for a in ("5", "")], [], "no right answer to 'Why ?'"),
        *(([{"question": "How much?", "gold": a, "reply": "5"}], [], "another notation") for a in ("3,5", "(8)", "8-")),
        ([{"id": "x", "reply": "5", "model": m} for m in "ab"], ["-r", TASK], "several models"),
        ([{"custom_id": "x", "body": {}}], ["-r", TASK], "holds requests"),
        ([{"id": "x", "reply": "5"}], ["--task", "everyday_quiz::lm_eval"], "needs log-probabilities"),
    ],
)
def test_wrong_input_gets_one_line_and_writes_nothing(cli, rows, words, message):
    status, table, error = cli("score", write("r.jsonl", rows), *words)
    assert (status, table) == (2, "") and message in error.splitlines()[-1] and not Path("benchmark_output").exists()


def test_the_example(capsys):
    path = Path(__file__).parents[2] / "examples/score_replies.py"
    assert len(path.read_text().splitlines()) <= 15
    [run] = runpy.run_path(str(path))["runs"]
    assert run.status == "complete" and 0 < run.score < 1 and "my-engine" in capsys.readouterr().out


def test_a_data_frame_may_have_the_ids_as_its_index(replies):
    import pandas

    frame = pandas.DataFrame(shuffled(replies))
    for indexed in (frame.set_index("id"), frame.set_index("id", drop=False)):
        [run] = he.score(indexed, TASK)
        assert (run["correct"], run["n_eval"]) == (0.75, 8)


def test_advice_on_columns_names_the_flags_that_take_it(cli):
    write("r.jsonl", [{"question": "What is 6 times 7?", "ground_truth": "42", "answer": "It is 42."}])
    status, _, message = cli("score", "r.jsonl")
    assert status == 2 and "as in --answer NAME or --reply NAME" in message
    assert cli("score", "r.jsonl", "--reply", "answer")[0] == 0
    assert he.load()[0]["correct"] == 1


def test_one_request_is_not_a_plural(cli):
    assert "Wrote 1 request to" in cli("prompts", "-r", TASK, "--limit", 1)[1]


def test_the_notice_names_the_column_that_the_replies_came_from(cli):
    write("r.jsonl", [{"question": "What is 6 times 7?", "answer": "42", "prediction": "It is 42."}])
    status, _, notices = cli("score", "r.jsonl")
    assert status == 0 and "(question=question, answer=answer, reply=prediction)" in notices


def test_numbered_labels_are_named_by_a_flag(cli):
    Path("said.csv").write_text("review,gold,said\nAwful,0,negative\nLovely,1,positive\nDull,0,positive\n")
    described = ["--text", "review", "--labels", "negative", "positive"]
    assert cli("score", "said.csv", *described, "--answer", "gold", "--reply", "said")[0] == 0
    assert sorted(line["score"] for line in he.load()[0].results()) == [0, 1, 1]
