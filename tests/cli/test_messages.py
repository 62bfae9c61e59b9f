"""What a command says beside its table: each notice once, in the words that the user typed."""

import logging
from pathlib import Path

import pytest

import holieval as he
from holieval.pipeline.once import each_warning_once, note_on_run

RUNS = ("everyday_quiz", "everyday_quiz:protocol=lm_eval")
COMMAND = ("run", "-r", *RUNS, "--model", "mock", "--no-progress")


def test_replacing_several_runs_is_one_notice_that_names_the_cause_and_the_place(cli):
    cli(*COMMAND, "--limit", 2)
    notice, _, folder = cli(*COMMAND, "--limit", 3)[2].splitlines()
    kept = Path("benchmark_output/replaced/default")
    assert "and 1 more: the new results replace earlier ones, because the limit or another setting" in notice
    assert notice.endswith(f"kept in {kept}.") and len(list(kept.glob("*/*/manifest.json"))) == 2
    assert folder == f"Results are in {Path('benchmark_output/runs/default')}"


def test_the_last_line_names_every_folder_that_holds_a_run(cli):
    cli("run", "-r", RUNS[0], "--model", "mock", "--limit", 3)
    notice, _, folders = cli(*COMMAND, "--limit", 2)[2].splitlines()
    assert "the earlier results for 3 instances are kept" in notice and "--suite NAME" in notice
    assert all(str(Path("benchmark_output", kind, "default")) in folders for kind in ("attempts", "runs"))


def test_a_note_on_several_runs_and_models_is_given_once(caplog):
    entries = [f"everyday_quiz:max_train_instances=9,label={label}" for label in "ab"]
    runs = he.run(entries, models={"x": lambda prompt: "A", "y": lambda prompt: "B"}, limit=2, progress=False)
    assert len(runs) == 4 and caplog.text.count("9 examples were wanted") == 1 and "and 1 more" in caplog.text


def test_only_a_warning_of_a_new_event_is_repeated_within_a_command(caplog):
    log = logging.getLogger("holieval")
    for _ in range(2):
        with each_warning_once():
            for name in ("a", "b"):
                log.warning("a fact")
                log.warning("an outage", extra={"recurs": True})
                note_on_run(name, "a note")
    assert caplog.messages == ["a fact", "an outage", "an outage", "a and 1 more: a note"] * 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --num-fewshot -1", "error: --num-fewshot is -1, but"),
        ("run -f -1", "error: -f is -1, but"),
        ("run --limit 0", "error: --limit is 0, but"),
        ("run --max_cost -1", "error: --max-cost is -1.0, but"),
        ("prompts --limit 0", "error: --limit is 0, but"),
        ("run --limit ten", "error: --limit: 'ten' is not"),
        ("run --limit", "error: --limit needs a value"),
        ("run --dtype fp16", "error: unknown --dtype 'fp16'. Choose from"),
        ("run --max-tokens 5", "give --gen-kwargs max_tokens=N"),
        ("run gsm8k", "'gsm8k' was not expected. Put a flag before each value"),
        ("compare", "needs A and B, as in `holieval compare openai-community/gpt2 "),
        ("eval", "Did you mean 'run'?"),
        ("--task gsm8k", "as in `holieval run --task ...`"),
        ("frobnicate", "unknown command 'frobnicate'. `holieval --help` lists"),
    ],
)
def test_a_mistake_is_told_in_the_words_that_were_typed(cli, words, message):
    status, _, messages = cli(*words.split())
    assert status == 2 and message in messages


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"limit": 0}, "^limit is 0"),
        ({"limit": "ten"}, "^limit is 'ten'"),
        ({"num_fewshot": -1}, "^num_fewshot is -1"),
        ({"num_fewshot": "two"}, "but must be a whole number$"),
        ({"temperature": 0.5}, r"Give gen_kwargs=\{.temperature.: 0.5\}"),
        ({"limt": 3}, "Did you mean 'limit'"),
        ({"task": "gsm8k"}, "Did you mean 'tasks'"),
    ],
)
def test_a_mistake_in_python_is_told_with_its_keyword(keywords, message):
    with pytest.raises(he.InputError, match=message):
        he.run("everyday_quiz", models="mock", **keywords)


@pytest.mark.parametrize("command", ["prompts", "score"])
def test_help_gives_examples_and_a_dozen_flags_and_the_rest_on_request(cli, command):
    short, whole = cli("help", command)[1], cli(command, "--help", "all")[1]
    assert short.index("examples:") < short.index("\n  --") and 10 <= short.count("\n  -") <= 13
    assert "--fewshot-seed" in whole and "--fewshot-seed" not in short


def test_a_fault_that_several_entries_share_is_told_once(cli):
    status, _, messages = cli(*COMMAND, "--gen-kwargs", "hot")
    assert status == 2 and messages.count("is not key=value") == 1 and "everyday_quiz and 1 more: " in messages


def test_replies_without_an_answer_get_one_note_for_all_runs():
    models = {"x": lambda prompt: "", "y": lambda prompt: "Hmm."}
    table = repr(he.run("everyday_quiz", models=models, limit=2, progress=False))
    assert table.count("hold no answer") == 1 and "2 of 2 replies hold no answer (and likewise in 1 more)" in table


def test_a_mistyped_column_gets_a_suggestion_only_if_one_is_close(cli):
    Path("q.csv").write_text("question,answer\n2+2?,4\n")
    near, far = (cli("run", "-r", f"custom:path=q.csv,answer={name}", "--model", "mock")[2] for name in ("anwser", "x"))
    assert "Did you mean 'answer'?" in near and "Did you mean" not in far and "'question', 'answer'" in far


@pytest.mark.parametrize(
    ("words", "fix"),
    [
        (("prompts", "-r", RUNS[0], "--model", "mock", "--to", "taken/prompts.jsonl"), "--to"),
        (("export", "--format", "card", "--to", "taken/card"), "--to"),
        (("summarize", "--html", "taken/report.html"), "place"),
    ],
)
def test_a_failed_write_names_the_option_that_chose_the_place(cli, words, fix):
    cli(*COMMAND, "--limit", 2)
    Path("taken").touch()
    status, _, messages = cli(*words)
    assert status == 1 and "cannot write taken" in messages and f"choose another {fix}," in messages


def test_only_a_full_disk_is_told_to_free_space(cli):
    Path("taken").touch()
    messages = cli(*COMMAND, "-o", "taken")[2]
    assert "choose another --output-path" in messages and "free some space" not in messages


def test_a_run_without_scores_does_not_fill_the_leaderboards_labels(cli):
    cli("run", "-r", RUNS[0], "--model", "mock", "--limit", 2)
    assert cli("run", "-r", RUNS[0], "--model", "mock", "--suite", "stopped", "--max-time", 0)[0] == 3
    table = cli("summarize")[1]
    assert "(no scores)" in table and "None" not in table and "differ in more than the model" not in table
