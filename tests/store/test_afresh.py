"""A command with --disable-cache resumes without computing again the runs that it has finished."""

from pathlib import Path

import pytest

import holieval as he
from holieval.testing import MockClient

QUIZ = "custom:path=quiz.csv"


@pytest.fixture(autouse=True)
def quiz():
    Path("quiz.csv").write_text("question,answer\n" + "".join(f"Colour of leaf {n}?,green\n" for n in range(6)))


def run(reply="green", interrupted=False, disable_cache=True, **options):
    """Runs two models, and returns their scores and how often each was asked. It is the second that is interrupted."""

    def interrupt(prompt):
        raise KeyboardInterrupt

    models = {"first": MockClient(reply), "second": MockClient(interrupt if interrupted else reply)}
    for name, client in models.items():
        client.fingerprint = lambda name=name: {"weights": name}
    runs = he.run(QUIZ, models=models, progress=False, disable_cache=disable_cache, **options)
    return [each.score for each in runs], [len(client.requests) for client in models.values()]


@pytest.mark.parametrize(("has_older_runs", "limit"), [(False, 6), (True, 6), (True, 3)])
def test_an_interrupted_command_goes_on_and_a_finished_one_starts_afresh(has_older_runs, limit, caplog):
    caplog.set_level("INFO", "holieval")
    if has_older_runs:
        run("red", limit=6)
    with pytest.raises(KeyboardInterrupt):
        run(interrupted=True, limit=limit)
    assert run(limit=limit) == ([1, 1], [0, limit])
    assert "An earlier try of this command finished them" in caplog.text
    assert not list(Path("benchmark_output").glob(".unfinished*"))
    assert run("red", limit=limit) == ([0, 0], [limit, limit])


def test_a_command_that_was_finished_with_the_cache_is_not_resumed_later():
    with pytest.raises(KeyboardInterrupt):
        run(interrupted=True)
    run(disable_cache=False)
    assert run("red") == ([0, 0], [6, 6])


def test_a_command_that_a_budget_stopped_goes_on():
    _, asked = run(max_total_tokens=500)
    assert asked[0] == 6 and asked[1] < 6
    assert run() == ([1, 1], [0, 6 - asked[1]])
