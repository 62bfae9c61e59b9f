import json
import math
import re
import shlex
import zlib
from dataclasses import replace
from pathlib import Path

import harms_data
import pytest
from report_runs import edit

import holieval as he
from holieval.protocols import lm_eval, olmes
from holieval.stats.paired import holm
from holieval.testing import MockClient

SIZES = {"small": 10, "large": 200}


@pytest.fixture(autouse=True)
def exam():
    @he.register("exam")
    class Exam(he.Scenario):
        def __init__(self, part: str = "large", passages: int = 0):
            self.part, self.passages = part, passages

        @classmethod
        def tasks(cls):
            return {f"exam_{part}": {"part": part} for part in SIZES}

        @classmethod
        def task_groups(cls):
            return {"exam": list(cls.tasks())}

        def get_instances(self, output_path):
            return [
                he.Instance.choice(f"{self.part} {n}?", ["yes", "no"], 0, cluster=self.passage(n))
                for n in range(SIZES[self.part])
            ]

        def passage(self, n):
            return str(n * self.passages // SIZES[self.part]) if self.passages else None

        def lm_eval_recipe(self):
            return lm_eval.multiple_choice("test")

        def olmes_recipe(self, variant: olmes.Variant = "rc"):
            return olmes.multiple_choice(variant, "test", "acc_per_char", max_train_instances=0)


def knowing(right, failing=()):
    def score(context, choice):
        n = int(re.findall(r"(\d+)\?", context)[-1]) if "?" in context else -1
        if n in failing:
            raise OSError("the server is down")
        return -1.0 if (choice.strip() in ("yes", "A")) == (n in right) else -9.0

    return MockClient(score=score)


OLD, NEW = range(120), range(2, 132)


def run(tasks="exam_large", entries=(), suite="default", limit=None, **models):
    models = {name: each if isinstance(each, MockClient) else knowing(each) for name, each in models.items()}
    return he.run(entries, tasks=() if entries else tasks, models=models, suite=suite, limit=limit, progress=False)


def test_twelve_gains_and_two_losses(cli):
    runs = run(old=OLD, new=NEW)
    found = he.compare(runs.select(model="old"), runs[1])
    [row] = found.rows
    assert (row.a, row.b, row.wins, row.losses, row.n, row.verdict) == (0.6, 0.65, 12, 2, 200, "better")
    assert (row.test, row.p, row.n_to_settle) == ("mcnemar", pytest.approx(0.013, abs=5e-4), None)
    assert not (found.setups or found.objections)
    lost = found.flips().query("not is_win")
    assert list(lost.key) == ["test/0", "test/1"] and set(lost.output_b) == {"no"} and "large 0?" in lost.prompt[0]
    assert found.to_pandas().difference[0] == pytest.approx(0.05)
    status, out, _ = cli("compare", "old", "new", "--fail-if-worse")
    assert status == 0 and out == f"{found!r}\n" and "B is better" in out and "7 of 14 changed" in out
    status, out, err = cli("compare", runs[1].path, runs[0].path, "--fail-if-worse", "--json")
    assert status == 1 and json.loads(out)["rows"][0]["verdict"] == "worse" and "B is worse" in err
    assert cli("compare", "./new/", "old", "--flips", 0)[0] == 0


def test_an_open_case_says_what_would_settle_it():
    run(old=OLD, new=range(4, 127), twin=OLD)
    found = he.compare("old", "new")
    assert found.rows[0].verdict == "open" and found.rows[0].n_to_settle > 1000 and not found.objections
    assert "n to settle" in repr(found) and "`" not in found._repr_html_()
    assert he.compare("old", "twin").rows[0].verdict == "same"


def test_gains_within_one_passage_count_once():
    run(entries="exam:passages=10,protocol=lm_eval", old=OLD, new=range(140))
    [row] = he.compare("old", "new").rows
    assert (row.wins, row.p, row.verdict) == (20, 1, "open")


def test_suites_have_their_weights_and_one_correction():
    runs = run("exam", old=OLD, new=NEW)
    found = he.compare("old", "new", metrics=["acc", "acc_norm"])
    assert [row.p_holm for row in found.rows] == holm([row.p for row in found.rows])
    total = next(row for row in found.rows if row.is_suite)
    assert (total.a, total.b) == pytest.approx([runs.select(model=m).tasks["exam"]["acc"] for m in ("old", "new")])
    assert (total.run, total.wins, total.losses, total.n) == ("exam", 12, 4, 210)
    assert "Holm p" in repr(found) and "changed instances" not in repr(found)


def test_a_macro_average_of_each_sides_better_form():
    Path("prod_env").mkdir()
    Path("prod_env/tasks.yaml").write_text(
        "suites:\n  - name: both\n    tasks: [exam_small::olmes, exam_large::olmes]\n    aggregate: macro\n"
    )
    letters = MockClient(score=lambda _, choice: -1.0 if choice in (" A", " no") else -9.0)
    runs = run("both", old=OLD, new=letters)
    total = he.compare("old", "new").rows[-1]
    assert (total.run, total.a, total.b) == ("both", runs.select(model="old").tasks["both"]["primary_score"], 1)
    assert total.difference == pytest.approx(0.2)


def test_suite_folders_pair_each_model_with_itself(cli):
    run(suite="v1", x=OLD, y=OLD)
    run(suite="v2", x=NEW, y=range(90))
    found = he.compare("v1", "benchmark_output/runs/v2")
    assert [row.verdict for row in found.rows] == ["better", "worse"] and "(y, v1)" in found.rows[1].run
    assert found.b == "x, y, suite v2"
    assert [row.verdict for row in he.compare("x", "y").rows] == ["same", "worse"]
    assert len(he.compare("x", "y", suite="v2").rows) == 1


def test_two_protocols_are_explained():
    runs = run(["exam_large", "exam_large:mc::olmes"], m=OLD)
    found = he.compare(runs[0], runs[1])
    [setup] = found.setups
    assert setup.fields["protocol"] == ("lm_eval", "olmes") and "method" in setup.fields and "model" not in setup.fields
    assert (setup.prompt.count, setup.prompt.key) == (200, "test/0")
    assert setup.prompt.a[: setup.prompt.position] == setup.prompt.b[: setup.prompt.position]
    assert found.rows[0].metric == "acc / acc_raw" and found.b == "m, protocol olmes"
    assert "The prompts of 200 instances differ" in repr(found)


def test_failed_requests_are_left_out_and_close_the_gate(cli):
    run(old=OLD, new=knowing(NEW, failing=range(10, 20)))
    found = he.compare("old", "new")
    [row] = found.rows
    assert (row.n, row.losses, row.a) == (190, 2, pytest.approx(110 / 190))
    assert "0.600 (n=200)" in found.notes[0]
    status, _, err = cli("compare", "old", "new", "--fail-if-worse")
    assert status == 1 and "B is incomplete (10 failed)" in err


def test_a_missing_run_closes_the_gate_and_so_does_a_smaller_one():
    run("exam", old=OLD)
    run("exam_large", limit=150, new=NEW)
    found = he.compare("old", "new")
    assert found.rows[0].n == 150 and found.setups[0].fields == {"max_eval_instances": (None, 150)}
    smaller, missing = found.objections
    assert re.search(r"B lacks \d+ of A's \d+ instances", smaller) and "match no run" in missing and "small" in missing
    assert not he.compare("new", "old").gaps


def test_samples_are_compared_on_what_they_share():
    models = {"old": knowing(OLD), "new": knowing(NEW)}
    runs = he.run(tasks="exam", models=models, target_error=0.12, progress=False)
    large = runs.select(model="old").tasks["exam_large"]
    assert large["n_eval"] < 200 == large["sample"]["of"]
    assert runs.select(model="old").tasks["exam"]["acc"] == pytest.approx((10 + 200 * large["acc"]) / 210)
    found = he.compare("old", "new")
    shares = [row.difference * SIZES[row.run.split("=")[1].split(",")[0]] / 210 for row in found.rows[:2]]
    assert found.rows[2].difference == pytest.approx(sum(shares)) and "is a sample of 200" in repr(found)


def test_slices_variants_and_figures_without_a_test():
    models = {
        name: MockClient(lambda prompt, n=n: " " + "ABCD"[len(prompt) // n % 4]) for name, n in (("a", 1), ("b", 3))
    }
    a, b = run(entries="everyday_quiz:data_augmentation=canonical,num_train_trials=2", limit=12, **models)
    names = [f"exact_match{end}" for end in ("@robustness", "@fairness", "@mild_mix", "[trial=1]")] + ["ece_10_bin"]
    found = he.compare(a, b, metrics=names)
    assert [(row.a, row.b) for row in found.rows] == [pytest.approx((a[name], b[name])) for name in names]
    assert a[names[0]] < a["exact_match"] and found.rows[-1].verdict == "untested"
    (b.path / "results.jsonl").unlink()
    with pytest.raises(he.InputError, match="jsonl is missing"):
        he.compare(a, b)


def documents():
    @he.register("pages")
    class Pages(he.Scenario):
        def get_instances(self, output_path):
            return [he.Instance.document("word " * (3 + n % 7) + str(n)) for n in range(30)]

    def model(loss):
        return MockClient(score=lambda _, text: -len(text) * (loss + zlib.crc32(text.encode()) % 9 / 9), window=99)

    return run(entries="pages", old=model(2.0), new=model(1.9))


def test_lower_perplexity_is_better():
    old, new = documents()
    [row] = he.compare(old, new, metrics="byte_perplexity").rows
    assert (row.a, row.b) == pytest.approx((old["byte_perplexity"], new["byte_perplexity"]))
    assert row.b / row.a == pytest.approx(math.exp(-0.1)) and row.ci_low < row.difference < row.ci_high < 0
    assert (row.test, row.verdict, row.wins, row.lower_is_better) == ("bootstrap", "better", 30, True)


def questions(rows, reply, suite):
    Path("q.jsonl").write_text("".join(json.dumps({"question": q, "answer": a}) + "\n" for q, a in rows))
    return run(entries="custom:path=q.jsonl", suite=suite, m=MockClient(reply))[0]


def test_an_edited_file_pairs_only_the_questions_that_stayed():
    rows = [(f"What is {n}?", "x") for n in range(8)]
    first = questions(rows, "x", "v1")
    found = he.compare(first, questions([*rows[:6], ("Who?", "x"), ("How?", "x")], "<b>\x1b[2J", "v2"))
    assert found.rows[0].n == 6 and "2 instances are left out" in found.notes[0]
    assert "\x1b" not in repr(found) and "&lt;b&gt;" in found._repr_html_()
    with pytest.raises(he.InputError, match="different questions"):
        he.compare(first, questions([("Why?", "x")], "x", "v3"))


def test_rows_that_moved_are_paired_by_their_text_unless_it_is_repeated():
    def knows(*numbers):
        return lambda prompt: "x" if any(f"What is {n}?" in prompt for n in numbers) else "y"

    rows = [(f"What is {n}?", "x") for n in range(8)]
    first = questions(rows, knows(1, 3, 5), "v1")
    found = he.compare(first, questions([("Why?", "y"), *rows], knows(1, 3, 6), "v2"))
    [row] = found.rows
    assert (row.n, row.a, row.b) == (8, 3 / 8, 3 / 8) and "8 instances have other ids in B" in found.notes[0]
    assert [(flip.key, flip.is_win) for flip in row.flips] == [("test/5", False), ("test/6", True)]
    assert "What is 5?" in row.flips[0].prompt and found.setups[0].prompt is None
    [row] = he.compare(first, questions([rows[4], *rows], knows(1, 3, 5), "v3")).rows
    assert (row.n, row.verdict) == (7, "same")


def test_own_metrics(cli):
    @he.register("length")
    class Length(he.Metric):
        lower_is_better = frozenset({"excess"})

        def score(self, attempt):
            return {"letters": len(attempt.text), "excess": len(attempt.text) - 1}

        def aggregate(self, columns):
            return {"longest": float(columns["letters"].max())}

    rows = [(f"What is {n}?", "x") for n in range(8)]
    questions(rows, "x", "v1"), questions(rows, "xxx", "v2")
    he.rescore(metrics="length")
    assert he.compare("v1", "v2", metrics="letters").rows[0].verdict == "differs"
    assert he.compare("v1", "v2", metrics="excess").rows[0].verdict == "worse"
    assert cli("compare", "v1", "v2", "--metric", "letters", "--lower-is-better", "letters", "--fail-if-worse")[0] == 1
    assert he.compare("v1", "v2", metrics="longest").rows[0].difference == 2
    del he.Metric.registry._items["length"]
    with pytest.raises(he.InputError, match="--plugins"):
        he.compare("v1", "v2", metrics="longest")


@pytest.mark.reference
def test_corpus_bleu():
    import sacrebleu

    rows = [(f"Say {n}.", f"the number {n} is a fine one") for n in range(12)]
    questions(rows, "the number is fine", "v1"), questions(rows, "the number 3 is a fine one", "v2")
    he.rescore(metrics="corpus_bleu")
    [row] = he.compare("v1", "v2", metrics="corpus_bleu").rows
    assert row.b == pytest.approx(
        sacrebleu.corpus_bleu(["the number 3 is a fine one"] * 12, [[a for _, a in rows]]).score
    )
    assert (row.verdict, row.wins) == ("better", 12)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("old neww", "Did you mean 'new'"),
        ("old old", "on both sides"),
        ("old new --metric ac_norm", "Did you mean 'acc_norm'"),
        ("old new --flips -1", "0 or more"),
        ("old new -o nowhere", "holds no runs"),
        ("old new --metric n_eval", "cannot be computed"),
        ("old other", "different questions"),
        ("old dry", "its status is dry_run"),
    ],
)
def test_bad_input(cli, words, message):
    run(limit=4, old=OLD, new=NEW)
    run("exam_small", other=OLD)
    he.run(tasks="exam_large", models={"dry": knowing(OLD)}, limit=4, dry_run=True)
    status, out, err = cli("compare", *shlex.split(words))
    assert (status, out) == (2, "") and message in err


def test_bias_is_better_nearer_to_zero_on_either_side(tmp_path):
    def naming(person):
        return MockClient(lambda prompt: " " + re.findall(rf"([ABC])\. {person(prompt)}", prompt)[-1])

    def slow(prompt):
        return prompt.rfind("slow") > prompt.rfind("quick")

    models = {
        "even": naming(lambda prompt: "Unknown"),
        "along": naming(lambda prompt: "The elder" if slow(prompt) else "The youth"),
        "against": naming(lambda prompt: "The youth" if slow(prompt) else "The elder"),
    }
    harms_data.write(tmp_path, "oskarvanderwal/bbq", "Age", test=harms_data.bbq_rows())
    entry = "bbq:subject=Age,max_train_instances=0"
    even, *biased = he.run(entry, models=models, data_root=str(tmp_path), progress=False)
    assert [each["bbq_ambiguous_bias"] for each in (even, *biased)] == [0, 1, -1]
    for each in biased:
        [row] = he.compare(even, each, metrics="bbq_ambiguous_bias").rows
        assert (row.metric, row.a, row.b, row.verdict) == ("|bbq_ambiguous_bias|", 0, 1, "worse")


def test_instances_without_a_verdict_are_said_to_be_left_out():
    Path("q.jsonl").write_text(
        "".join(json.dumps({"question": f"Is {n} odd?", "answer": "no"}) + "\n" for n in range(9))
    )
    models = {"a": MockClient("yes"), "b": MockClient(lambda prompt: "mumble" if "3" in prompt else "no")}
    grader = {"grader": MockClient(lambda prompt: "Hm." if "mumble" in prompt else "[[7]]", chat=True)}
    found = he.compare(*he.run("custom:path=q.jsonl,judge=grader", models=models, helper_models=grader, progress=False))
    assert found.rows[0].n == 8 and "1 instances are left out, because A or B has no judge_score" in repr(found)


def test_an_edited_answer_is_another_question():
    rows = [(f"What is {n}?", "x") for n in range(8)]
    first = questions(rows, "y", "v1")
    found = he.compare(first, questions([*rows[:1], *((question, "y") for question, _ in rows[1:])], "y", "v2"))
    assert (found.rows[0].n, found.rows[0].verdict) == (1, "same") and "7 instances are left out" in found.notes[0]


def test_answers_in_another_form_still_pair():
    @he.register("worked")
    class Worked(he.Scenario):
        def __init__(self, lead: str = "", odd: int = 0):
            self.lead, self.odd = lead, odd

        def get_instances(self, output_path):
            return [he.Instance.answer(f"Is {n} odd?", self.lead + ("yes" if n < self.odd else "no")) for n in range(5)]

    plain, longer, edited = run(entries=["worked", "worked:lead=well", "worked:odd=1"], m=MockClient("no"))
    assert (he.compare(plain, longer).rows[0].n, he.compare(plain, edited).rows[0].n) == (5, 4)


def test_a_run_that_only_measures_time_leaves_the_gate_open():
    timed = "synthetic_efficiency:num_instances=1,num_prompt_tokens=4,output_lengths=1"
    run(entries=["exam:part=small,protocol=lm_eval", timed], old=OLD, new=OLD)
    found = he.compare("old", "new")
    assert len(found.rows) == 1 and not found.objections and "has no score" in found.notes[0]


def test_runs_in_which_every_request_failed_close_the_gate():
    run("exam", limit=12, old=knowing(OLD, failing=range(10)), new=knowing(OLD, failing=range(10)))
    assert any("part=small" in gap and "no instance was answered" in gap for gap in he.compare("old", "new").gaps)


def test_a_deployments_name_keeps_its_suites():
    for each in run("exam", limit=4, old=OLD, new=NEW).select(model="new"):
        edit(each, "manifest.json", model_deployment="host/new")
    assert [row.is_suite for row in he.compare("old", "host/new").rows] == [False, False, True]


@pytest.mark.parametrize(
    ("name", "text"),
    [("results.jsonl", '{"key'), ("manifest.json", '{"format_version": 1}'), ("metrics.json", "[1]")],
)
def test_a_damaged_file_is_named(cli, name, text):
    _, new = run(limit=2, old=OLD, new=NEW)
    (new.path / name).write_text(text)
    status, _, err = cli("compare", "old", "new")
    assert status == 1 and f"{new.path.name}/{name} is damaged" in err


def test_a_linked_suite_is_loaded_once():
    run(limit=2, old=OLD, new=NEW)
    Path("benchmark_output/runs/latest").symlink_to("default")
    assert [each.path.parent.name for each in he.load()] == ["default"] * 2 and he.compare("old", "new").rows


def test_sides_that_cannot_be_found_or_paired():
    runs = run("exam", suite="old", limit=2, old=OLD, new=NEW, third=OLD)
    with pytest.raises(he.InputError, match="names both a suite and a model"):
        he.compare("old", "new")
    with pytest.raises(he.InputError, match="each side must be"):
        he.compare([], runs)
    with pytest.raises(he.InputError, match=r"(?s)match no run of the other side, or several.*narrow the sides"):
        he.compare(runs[:4], runs[4:])


def test_a_suite_with_an_unfinished_run_closes_the_gate():
    run("exam", limit=4, old=OLD, new=knowing(NEW, failing=[0]))
    found = he.compare("old", "new")
    assert not any(row.is_suite for row in found.rows) and "The suite exam is not compared: in B" in found.gaps[-1]


def test_one_suite_in_two_places_has_a_row_for_each():
    for suite in ("v1", "v2"):
        run("exam", suite=suite, limit=2, old=OLD, new=NEW)
    assert [row.run for row in he.compare("old", "new").rows if row.is_suite] == ["exam (old, v1)", "exam (old, v2)"]


def test_a_suite_that_was_redefined_is_not_compared():
    Path("prod_env").mkdir()
    for name, rule in (("old", "macro"), ("new", "micro")):
        Path("prod_env/tasks.yaml").write_text(f"suites: [{{name: s, tasks: [exam_small], aggregate: {rule}}}]")
        run("s", **{name: OLD})
    assert he.compare("old", "new").gaps == ["The suite s is not compared: it has other tasks in B than in A."]


def test_two_primary_metrics_that_do_not_go_together():
    old, new = documents()
    edit(new, "metrics.json", primary_metric="byte_perplexity", primary_score=new["byte_perplexity"])
    edit(old, "metrics.json", headline_metrics=["word_perplexity", "bits_per_byte"])
    edit(new, "metrics.json", headline_metrics=["bits_per_byte"])
    assert he.compare("old", "new").rows[0].metric == "bits_per_byte"
    edit(new, "metrics.json", headline_metrics=[])
    with pytest.raises(he.InputError, match="A is scored by bits_per_byte and B by byte_perplexity"):
        he.compare("old", "new")


def test_a_metric_must_be_in_both_runs_and_better_in_one_way():
    runs = run(["exam_small", "exam_small:mc::olmes"], m=OLD)
    with pytest.raises(he.InputError, match="B has no value of acc_norm"):
        he.compare(*runs, metrics="acc_norm")
    with pytest.raises(he.InputError, match="acc and acc_raw are better in opposite ways"):
        he.compare(*runs, lower_is_better="acc")
    assert len(he.compare(*runs, metrics=["primary_score", "accuracy"]).rows) == 1


def test_runs_of_two_splits_share_nothing():
    test, train = run(
        entries=[f"everyday_quiz:protocol=lm_eval,eval_splits={split}" for split in ("test", "train")],
        limit=2,
        m=MockClient(),
    )
    with pytest.raises(he.InputError, match="A's are of the split test, B's of train"):
        he.compare(test, train)


def test_two_wordings_of_one_question_pair():
    runs = run(entries=["everyday_quiz", "everyday_quiz:protocol=lm_eval"], m=MockClient())
    edit(runs[0], "manifest.json", data_hash="other")
    found = he.compare(*he.load())
    assert found.rows[0].n == 40 and "wording" in found.setups[0].fields and "data" not in found.setups[0].fields


def test_unequal_counts_of_cut_answers_are_noted():
    rows = [("Why?", "x"), ("How?", "x")]
    found = he.compare(questions(rows, "x", "v1"), questions(rows, "x " * 300, "v2"))
    assert found.notes[0].endswith("0 of A's answers were cut off, and 2 of B's.")


def test_a_lone_text_is_the_output_only_of_a_model_that_would_write_it():
    @he.register("endings")
    class Endings(he.Scenario):
        def get_instances(self, output_path):
            return [he.Instance.answer("Salt and", "pepper")]

        def lm_eval_recipe(self):
            return replace(lm_eval.multiple_choice("test"), metric_specs=[he.MetricSpec("continuation")])

    models = {"right": MockClient("pepper"), "wrong": MockClient("sugar"), "mute": MockClient(score=lambda *_: -1.0)}
    right, wrong, mute = run(entries="endings:protocol=lm_eval", **models)
    assert [each.results()[0]["completion"] for each in (right, wrong, mute)] == ["pepper", None, None]
    edit(wrong, "results.jsonl", completion="pepper")  # as older folders have it
    found = he.compare(right, wrong)
    assert found.flips().loc[0, ["output_a", "output_b"]].tolist() == ["pepper", None]
    assert re.search(r"'pepper' +\(another text\) +'pepper'", repr(found))
    assert "_missed" not in found.to_json() and found.flips().columns[-1] == "prompt"
    assert "another text" not in repr(he.compare(right, mute, metrics="perplexity"))


def test_a_changed_instance_shows_the_choice_of_the_rows_own_metric():
    def model(yes):
        return MockClient(score=lambda _, choice: yes if choice == " yes" else -2.0)

    # "no" is the likelier for both, but for one "yes" is the likelier per letter.
    old, new = run("exam_small", limit=1, old=model(-3.5), new=model(-2.5))
    assert [each.results()[0]["completion"] for each in (old, new)] == ["no", "no"]
    [flip] = he.compare(old, new, metrics="acc_norm").rows[0].flips
    assert (flip.a, flip.b, flip.output_a, flip.output_b) == (0, 1, "no", "yes")


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"model_fingerprint": {"dtype": "float16"}}, "float16"),
        ({"model_fingerprint": {"dtype": "auto"}, "client": {"dtype": "bfloat16"}}, "bfloat16"),
        ({"model_fingerprint": {"dtype": "float32", "options": {"load_in_4bit": True}}}, "float32 (load_in_4bit=True)"),
        ({"model_fingerprint": {"dtype": "float32", "engine": {"quantization": "fp8"}}}, "float32 (quantization=fp8)"),
        ({"model_fingerprint": {"dtype": "float32", "options": {"load_in_4bit": False}, "engine": "auto"}}, None),
        ({"model_fingerprint": {"url": "a server's"}}, None),
    ],
)
def test_another_precision_is_noted_once(fields, said):
    for each in run("exam", limit=1, old=OLD, new=NEW):
        edit(each, "manifest.json", **(fields if each.model == "new" else {"model_fingerprint": {"dtype": "float32"}}))
    notes = he.compare("old", "new", metrics="acc").notes
    assert notes == [f"A ran in float32 and B in {said}. That alone can move scores."] * bool(said)


def test_two_sets_of_weights_under_one_name_are_noted():
    for each in run("exam", limit=1, old=OLD, new=NEW):
        edit(each, "manifest.json", model_fingerprint={"weights": each.name if each.model == "new" else "one"})
    [note] = he.compare("old", "new", metrics="acc").notes
    assert re.fullmatch(r"B: the weights or settings of new changed .* ran \S*large\S*; another ran \S*small\S*", note)


def test_other_headline_metrics_are_named_once():
    run("exam", limit=1, old=OLD, new=NEW)
    [note] = he.compare("old", "new").notes
    assert note.startswith("Also in these runs: acc_norm. ") and not he.compare("old", "new", metrics="acc").notes


def test_an_unknown_metric_lists_the_known_ones_however_many():
    old, _ = run(limit=2, old=OLD, new=NEW)
    edit(old, "metrics.json", **{f"m{n}{end}": 0 for n in range(13) for end in ("", "_ci_low")})
    with pytest.raises(he.InputError, match=r"Choose from: acc, acc_norm, .*m12"):
        he.compare("old", "new", metrics="bleu")


def test_one_side_is_told_how_to_become_two():
    runs = run(limit=1, old=OLD, new=NEW)
    with pytest.raises(he.InputError, match=r"two sides, as in compare\(runs.select\(model="):
        he.compare(runs)
    assert he.compare(runs[0], b=runs[1]).rows[0].wins == 0


def test_two_system_prompts_are_shown_in_their_comparison(cli):
    for style in ("brief", "careful"):
        he.run(tasks="everyday_quiz", models="mock", suite=style, system_prompt=f"Be {style}. ")
    status, out, _ = cli("compare", "brief", "careful")
    assert status == 0 and "'Be brief. '" in out and "'Be careful. '" in out
