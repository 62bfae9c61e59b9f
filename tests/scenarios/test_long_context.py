import re
from dataclasses import replace

import pytest

import holieval as he
from holieval import stages
from holieval.core.request import Measures
from holieval.core.window import Window
from holieval.testing import MockClient

TASKS = ["needle", "needle_multi_key", "variable_tracking"]
DEPTHS = [0.0, 0.25, 0.5, 0.75, 1.0]


def read(text):
    """Answers from the text alone, as a perfect model would."""
    name = re.search(r"What is the code of the (.*)\?", text)[1]
    while found := re.search(rf"The code of the {name} is (?:(\d+)|the code of the (\w+ \w+))\.", text):
        if found[1]:
            return f" {found[1]}."
        name = found[2]
    return " unknown"


def states(description, window):
    [spec] = stages.expand(description, models="mock")
    return stages.adapt(spec, stages.load_instances(spec), window)


def cells(metrics):
    return {name: value for name, value in metrics.items() if re.fullmatch(r"exact_match\[length=.*,depth=.*\]", name)}


@pytest.mark.parametrize("task", TASKS)
def test_a_perfect_reader_scores_one_everywhere(task):
    [run] = he.run(f"{task}:lengths=1k|2000,per_cell=2", models=MockClient(read))
    assert run.metrics["primary_score"] == 1 and run.metrics["n_eval"] == 20 and run.metrics["n_truncated"] == 0
    assert list(cells(run.metrics).values()) == [1] * 10
    assert run.metrics["exact_match[length=1024]"] == run.metrics["exact_match[depth=0.5]"] == 1


@pytest.mark.parametrize("task", TASKS)
def test_the_map_shows_a_model_that_sees_only_the_last_tokens(task):
    [run] = he.run(f"{task}:lengths=2000|4000|8000,per_cell=2", models=MockClient(lambda text: read(text[-2600:])))
    assert cells(run.metrics) == {
        f"exact_match[length={length},depth={depth}]": length * (1 - depth) < 2600
        for length in (2000, 4000, 8000)
        for depth in DEPTHS
    }


@pytest.mark.parametrize("task", TASKS[1:])
@pytest.mark.parametrize("pick", [lambda codes: codes[:1], lambda codes: codes[-1:], list])
def test_guessing_by_position_or_listing_all_codes_does_not_pay(task, pick):
    model = MockClient(lambda text: " ".join(pick(re.findall(r"\d{6}", text))))
    assert he.run(f"{task}:lengths=1k,per_cell=8", models=model)[0].metrics["exact_match"] < 0.55


@pytest.mark.parametrize("chat", [False, True])
def test_lengths_and_depths_are_in_the_models_own_tokens(chat):
    from tiny_models import build_tokenizer

    theirs = build_tokenizer(add_bos=True, chat=chat)

    class Tokens:
        start_ids, prefix_id, chat_template = [0], 0, theirs.chat_template

        def encode(self, texts):
            return [theirs.encode(text, add_special_tokens=False) for text in texts]

        def render_chat(self, messages):
            return theirs.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)

    for state in states("needle:lengths=512|3000,per_cell=1", Window(Tokens(), 3000, chat=chat)):
        prompt, extra = state.request.prompt, state.instance.extra_data
        total = len(theirs.encode(prompt, add_special_tokens=not chat))
        assert total == len(state.request.prompt_ids)
        assert 0 <= extra["length"] - total - state.request.max_tokens <= 10  # less than a word
        if extra["length"] == 3000:
            before, after = prompt.partition("alone.")[2].partition("Question:")[0].split(extra["facts"][0][1])
            sizes = [len(theirs.encode(part)) for part in (before, after)]
            assert sizes[0] / sum(sizes) == pytest.approx(extra["depth"], abs=0.015)


def test_an_instance_does_not_depend_on_the_others():
    def prompts(description):
        return {state.instance.key: state.request.prompt for state in states(description, MockClient().window())}

    few, all_ = prompts("needle:lengths=900,depths=0.5,per_cell=1"), prompts("needle:lengths=600|900,per_cell=2")
    assert len(few) == 1 and few.items() <= all_.items()
    fresh = prompts("needle:lengths=600|900,per_cell=2,seed=0")
    assert not fresh.keys() & all_.keys() and not set(fresh.values()) & set(all_.values())


@pytest.mark.parametrize("keys", ["", ",overflow=cut_left", ",overflow=drop_examples"])
def test_a_length_beyond_the_window_is_refused_not_cut(keys):
    model = MockClient(read, window=1024)
    with pytest.raises(he.InputError, match=r"2048 does not fit the window of 1024 .* Use lengths=512\|1024\."):
        he.run(f"needle:lengths=512|1k|2k{keys}", models=model)
    assert not model.requests


def test_a_prompt_that_the_server_cut_has_no_score():
    class Cutting(MockClient):
        def execute(self, requests):
            for index, result in super().execute(requests):
                yield index, replace(result, measures=Measures(min(len(requests[index].prompt), 1000)))

    runs = he.run("needle:lengths=1000|2000,per_cell=1", models=Cutting(read))
    metrics = runs[0].metrics
    assert metrics["exact_match[length=1000]"] == 1 and "exact_match[length=2000]" not in metrics
    assert metrics["cut_prompt_rate[length=2000]"] == 1 and "cut_prompt_rate" in str(runs)


@pytest.mark.parametrize(("reply", "cut_off"), [(" 123456." + " And on." * 30, 0), (" Well." * 40 + " 123456", 5)])
def test_a_reply_is_cut_off_only_before_its_code(caplog, reply, cut_off):
    [run] = he.run("needle:lengths=500,per_cell=1", models=MockClient(reply))
    assert (run["n_cut_off"], run["n_wrong"]) == (cut_off, 5 - cut_off)
    assert ("cut off" in caplog.text) == bool(cut_off)


def test_a_model_without_a_tokenizer_is_refused():
    with pytest.raises(he.InputError, match=r"has no tokenizer\. Name it with --tokenizer"):
        states("needle", Window())


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ("needle:lengths=1024;2048", "must be numbers of tokens"),
        ("needle:lengths=100", "the length 100 is too short"),
        ("needle:depths=50", "must be numbers from 0"),
        ("needle:depths=middle", "must be numbers from 0"),
        ("needle_multi_key:keys=1", "keys is 1, but must be from 2 to 256"),
        ("needle:method=generation", "needs prompts that hold a long text"),
        ("everyday_quiz:method=long_context,protocol=lm_eval", "needs facts to hide"),
    ],
)
def test_bad_arguments(description, message):
    with pytest.raises(he.InputError, match=message):
        he.run(description, models="mock")
