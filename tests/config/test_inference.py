"""A finished run on a user's file is recognised without parsing the file."""

import json
import logging
import os
from pathlib import Path

import pytest

import holieval as he
from holieval.core.plain import digest
from holieval.errors import InputError
from holieval.pipeline.expand import plan_of
from holieval.scenarios.custom import Custom
from holieval.testing import MockClient

QUIZ = "question,A,B,answer\n" + "".join(f"What follows {n}?,{n + 1},{n + 2},A\n" for n in range(30))
ENTRY = "custom:path=quiz.csv"
TURNS = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Name a star."}]
FILES = {
    "choices.csv": QUIZ,
    "labels.csv": "text,label\nfine,good\nawful,bad\nlovely,good\ndull,bad\n",
    "numbers.csv": "question,answer\n2+2?,4\n3+3?,6\n",
    "formulas.csv": "question,answer\nHalf?,\\frac{1}{2}\nRoot?,\\sqrt{2}\n",
    "words.csv": "question,answer,split\nOur star?,sun,test\nOur moon?,luna,train\nOur star?,sun,train\n",
    "long.csv": 'question,answer\nSum up.,"one line\nand another"\n',
    "chat.jsonl": json.dumps({"messages": TURNS, "answer": "sun"}),
    "prose.txt": "It was a quiet morning by the river.",
}
METHODS = ["multiple_choice_joint", "multiple_choice_separate_original", "multiple_choice_separate_calibrated"]


@pytest.fixture
def reads(monkeypatch):
    """The path of each file that is parsed."""
    paths, read = [], Custom.get_instances
    monkeypatch.setattr(Custom, "get_instances", lambda self, folder: paths.append(self.path) or read(self, folder))
    Path("quiz.csv").write_text(QUIZ)
    return paths


def test_a_repeat_parses_nothing_and_says_the_same(reads, caplog):
    with caplog.at_level(logging.INFO, "holieval"):
        [first] = he.run(ENTRY, models="mock")
        said = [line for line in caplog.messages if line.startswith("quiz.csv")]
        caplog.clear()
        [again] = he.run(ENTRY, models="mock")
    assert reads == ["quiz.csv"] and again.manifest == first.manifest
    assert len(said) == 2 and [line for line in caplog.messages if line.startswith("quiz.csv")] == said


def test_another_model_parses_the_file_and_hears_of_it_once(reads, caplog):
    he.run(ENTRY, models="mock")
    caplog.clear()
    with caplog.at_level(logging.INFO, "holieval"):
        [run] = he.run(ENTRY, models=MockClient(" B", name="other"))
    assert len(reads) == 2 and run.score == 0
    assert sum(line.startswith("quiz.csv") for line in caplog.messages) == 2


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(reads):
    assert he.run(ENTRY, models="mock")[0].score == 1
    before = Path("quiz.csv").stat()
    Path("quiz.csv").write_text(QUIZ.replace(",A\n", ",B\n"))
    os.utime("quiz.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert he.run(ENTRY, models="mock")[0].score == 0


def test_a_run_of_other_content_is_not_taken_even_if_the_files_stamp_is_the_same(reads, monkeypatch):
    monkeypatch.setattr("holieval.store.provenance._stamp", lambda path: "within one tick of the clock")
    for right, score in [("A", 1), ("B", 0), ("A", 1)]:
        Path("quiz.csv").write_text(QUIZ.replace(",A\n", f",{right}\n"))
        assert he.run(ENTRY, models="mock")[0].score == score


def test_an_edit_of_the_examples_is_seen(reads):
    for word in ("dog", "cat"):
        Path("shots.csv").write_text(f"question,A,B,answer\nA pet?,{word},rock,A\n")
        [run] = he.run(f"{ENTRY},train=shots.csv", models="mock")
        assert word in run.results()[0]["prompt"]


def test_a_file_that_changes_while_it_is_read_is_refused_and_not_remembered(reads, monkeypatch):
    read = Custom.instances_in

    def read_another(self, source):
        Path("quiz.csv").write_text("question,answer\nOur star?,sun\n")
        return read(self, source)

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"quiz\.csv changed while it was read"):
        patch.setattr(Custom, "instances_in", read_another)
        he.run(ENTRY, models="mock")
    Path("quiz.csv").write_text(QUIZ)
    assert he.run(ENTRY, models="mock")[0]["acc"] == 1


def test_without_the_cache_nothing_of_the_file_is_kept_there(reads):
    he.run(ENTRY, models="mock", disable_cache=True)
    assert not any("quiz.csv" in file.read_text() for file in Path("cache").rglob("*.json"))


@pytest.mark.parametrize(
    "arguments",
    [
        *FILES,
        *(f"{name},protocol=chat" for name in FILES if name != "prose.txt"),
        *(f"choices.csv,method={method}" for method in METHODS),
    ],
)
def test_a_remembered_recipe_gives_the_same_spec_as_a_fresh_one(arguments, reads):
    name = arguments.partition(",")[0]
    Path(name).write_text(FILES[name])
    fresh, _, remembered = (
        plan_of(f"custom:path={arguments}", models="mock", disable_cache=is_off).specs
        for is_off in (True, False, False)
    )
    assert len(reads) == 2 and remembered == fresh and digest(remembered) == digest(fresh)
