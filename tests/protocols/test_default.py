import holieval as he
from holieval.testing import MockClient


def test_a_base_model_has_room_for_the_longest_answer():
    counted = " ".join(map(str, range(300)))
    [run] = he.run([{"question": "Count to 299.", "answer": counted}], models=MockClient(f" {counted}"))
    assert run.score == 1 and run["n_cut_off"] == 0


def test_the_room_for_a_long_answer_is_not_taken_from_the_prompt():
    rows = [{"question": "Why? " * 100, "answer": "So. " * 200}]
    [run] = he.run(rows, models=MockClient(" So.", window=1024))
    assert run.status == "complete" and run["n_truncated"] == 0
