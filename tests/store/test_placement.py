"""A complete run keeps its place until a complete run of at least its size takes it."""

import contextlib
import errno
import os
import shutil
from itertools import count
from pathlib import Path

import pytest

import holieval as he
from holieval.testing import MockClient

QUIZ = "custom:path=quiz.csv"


@pytest.fixture(autouse=True)
def quiz():
    Path("quiz.csv").write_text("question,answer\n" + "".join(f"Colour of leaf {n}?,green\n" for n in range(12)))


def model(reply="green", weights="first", dies_at=None, error=KeyboardInterrupt):
    def answer(prompt):
        if len(client.requests) == dies_at:
            raise error
        return reply

    client = MockClient(answer)
    client.fingerprint = lambda: {"weights": weights}
    return client


def run(client, **options):
    """Each run has an empty cache, so that only run folders can spare a request."""
    shutil.rmtree("cache", ignore_errors=True)
    return he.run(QUIZ, models=client, progress=False, **options)[0]


def saved(path="benchmark_output"):
    return [(each.status, each.metrics.get("n_eval"), each.score) for each in he.load(path)]


def test_a_smaller_run_is_returned_and_found_and_counts_nowhere_else(cli, caplog):
    run(model())
    quick = run(model("red", "second"), limit=3)
    assert (quick.status, quick["n_eval"], quick.score, len(quick.results())) == ("complete", 3, 0, 3)
    assert "for 12 instances" in caplog.text and str(quick.path) in caplog.text
    assert saved() == [("complete", 12, 1)] and saved("benchmark_output/attempts") == [("complete", 3, 0)]
    assert "n=12" in (table := cli("summarize")[1]) and "n=3" not in table
    run(model(), suite="other")
    assert [row.difference for row in he.compare("default", "other").rows] == [0]
    assert run(again := model("red", "second"), limit=3).manifest == quick.manifest and not again.requests


def test_a_run_as_large_takes_the_place_and_the_old_one_is_kept():
    run(model())
    assert run(model("red", "second")).path.parent == Path("benchmark_output/runs/default")
    assert saved() == [("complete", 12, 0)] and saved("benchmark_output/replaced") == [("complete", 12, 1)]
    assert not Path("benchmark_output/attempts").exists()


@pytest.mark.parametrize("options", [{}, {"disable_cache": True}])
@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_an_unfinished_repeat_displaces_nothing_and_resumes(error, options):
    weights = "first" if options else "second"
    run(model())
    try:
        assert run(model("red", weights, 8, error), **options).status == "incomplete"
    except KeyboardInterrupt:
        assert error is KeyboardInterrupt
    assert saved() == [("complete", 12, 1)]
    run(model(), limit=2)
    assert run(resumed := model("red", weights), **options).status == "complete"
    assert len(resumed.requests) == (5 if error is KeyboardInterrupt else 1) and saved() == [("complete", 12, 0)]


def test_a_server_that_is_down_displaces_nothing():
    class Down(he.Client):
        name = "mock"

        def execute(self, requests):
            raise ConnectionError("refused")

    run(model())
    with pytest.raises(he.HolievalError, match="refused"):
        run(Down())
    assert saved() == [("complete", 12, 1)]


def test_an_unfinished_run_resumes_after_a_quick_try_has_used_its_folder():
    with pytest.raises(KeyboardInterrupt):
        run(model(dies_at=8))
    run(model(), limit=3)
    assert saved() == [("complete", 3, 1)]
    run(resumed := model())
    assert len(resumed.requests) == 5 and saved() == [("complete", 12, 1)]


def test_a_run_that_lacks_one_reply_is_not_displaced_by_a_quick_try():
    run(model(dies_at=8, error=RuntimeError))
    run(model(), limit=3)
    assert saved() == [("incomplete", 11, 1)]


@pytest.mark.parametrize("options", [{}, {"limit": 3}])
def test_disable_cache_computes_a_finished_run_afresh(options, cli, caplog):
    run(model())
    run(model(), **options)
    caplog.set_level("INFO", "holieval")
    same = run(model("red"), **options)
    assert same.score == 1 and same.manifest["computed"][:16].replace("T", " ") in caplog.text
    assert "--disable-cache" in caplog.text
    assert run(model("red"), disable_cache=True, **options).score == run(model(), **options).score == 0
    assert [each.score for each in he.load("benchmark_output/replaced")] == [1]


class Killed(BaseException):
    """Stands for kill -9: once it is raised, every later change to the disk raises it too."""


@pytest.mark.reference  # it runs some forty times
@pytest.mark.parametrize("failure", [Killed(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_kill_or_a_full_disk_at_any_moment_of_a_repeat_loses_nothing(monkeypatch, failure):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    run(model(), output_path="original")
    for moment in count(1):
        shutil.rmtree("benchmark_output", ignore_errors=True)
        shutil.copytree("original", "benchmark_output")
        first, calls = model("red", "second"), count(1)

        def failing(change, moment=moment, calls=calls):
            def call(*args, **options):
                if next(calls) >= moment:
                    raise failure
                return change(*args, **options)

            return call

        with monkeypatch.context() as patch:
            for name in ("replace", "rename", "link", "rmdir"):
                patch.setattr(os, name, failing(getattr(os, name)))
            with contextlib.suppress(Killed, he.HolievalError):
                he.run(QUIZ, models=first, progress=False, cache_dir=f"cache-{moment}")
        assert saved() in ([("complete", 12, 1)], [("complete", 12, 0)]) and len(he.load()[0].results()) == 12
        run(second := model("red", "second"))
        assert len(first.requests) + len(second.requests) == 12
        assert saved() == [("complete", 12, 0)] and saved("benchmark_output/replaced") == [("complete", 12, 1)]
        if next(calls) <= moment:  # it ran to its end
            break
    assert moment > 30


@pytest.mark.parametrize("dies_at", [None, 8])
def test_a_corrected_answer_is_scored_from_the_saved_replies(dies_at):
    with contextlib.suppress(KeyboardInterrupt):
        run(model(dies_at=dies_at))
    Path("quiz.csv").write_text(Path("quiz.csv").read_text().replace("leaf 0?,green", "leaf 0?,brown"))
    assert run(client := model()).score == pytest.approx(11 / 12) and len(client.requests) == (5 if dies_at else 0)


def test_inspect_runs_enter_no_leaderboard(cli):
    assert cli("run", "-r", "everyday_quiz", "--model", "mock", "--inspect")[0] == 0
    assert saved() == saved("benchmark_output/runs/inspect")
    assert "n=5" not in cli("summarize")[1]
    run(model())
    assert saved() == [("complete", 12, 1)] and "everyday_quiz" not in cli("summarize")[1]
