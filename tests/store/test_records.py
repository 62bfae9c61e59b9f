import json
import math

import numpy as np
import pytest

import holieval as he
from holieval.core.instance import Instance
from holieval.core.request import Completion, RequestResult, RequestState, ScoreRequest, Token
from holieval.core.spec import AdapterSpec
from holieval.store.records import read_scenario_state, write_scenario_state
from holieval.testing import MockClient

TEXTS = ["", 'a "b" \\ \n', "é \u2028 😀"]
RESULTS = [
    None,
    RequestResult(error='a "fault"'),
    RequestResult([Completion("a", -math.inf, [Token("é", -math.inf)])], request_time=1e-7),
    RequestResult([Completion("a", -1.0)]),
    RequestResult([Completion("a", -1.0, [Token("a")])]),
    RequestResult([Completion("a", None, [Token("a", -1.0)])]),
    RequestResult([Completion("a", -1.0, [Token("a", -1.0)], "length")]),
    RequestResult([Completion("a", -1.0, [])], embedding=[0.5]),
]


def without_repeated_keys(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


@pytest.mark.parametrize("result", RESULTS)
def test_states_that_are_written_in_parts_read_back_and_have_helms_keys(tmp_path, result):
    instance, path = Instance.choice("q", ["a", "b"], 0), tmp_path / "state.json"
    requests = [ScoreRequest(context, continuation) for context in TEXTS for continuation in TEXTS]
    states = [RequestState(instance, each, repeat_index=n, result=result) for n, each in enumerate(requests)]
    write_scenario_state(path, AdapterSpec(), states)

    read = [(state.request, state.repeat_index, state.result) for state in read_scenario_state(path)]
    assert read == [(state.request, state.repeat_index, result) for state in states]
    records = json.loads(path.read_text("ascii"), object_pairs_hook=without_repeated_keys)["request_states"]
    assert [record["request"].get("random") for record in records] == [None, *"12345678"]
    for completion in records[0]["result"]["completions"] if result else ():
        assert all("logprob" in each for each in [completion, *completion["tokens"]])


def test_a_client_may_give_numpys_numbers(tmp_path):
    model = MockClient(score=lambda context, continuation: np.float32(-1.5))
    [run] = he.run("everyday_quiz:protocol=lm_eval", models=model, limit=1, output_path=tmp_path)
    assert run.results()[0]["sum_logprobs"] == -1.5
