from pathlib import Path

import pytest

import holieval as he
from holieval.clients.checked import CheckedClient
from holieval.clients.stops import cut_at_stop, stop_watcher
from holieval.testing import MockClient


class Pieces:
    """A tokenizer whose tokens are the given pieces. Those in square brackets are special."""

    chat_template = None

    def __init__(self, text):
        self.pieces = text.split("¦")

    def decode(self, ids, skip_special=False):
        return "".join(self.pieces[i] for i in ids if not (skip_special and self.pieces[i].startswith("[")))


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("<think>¦Maybe 8.¦\n\n¦No, 9.¦</¦think¦>It¦ is 9.¦\n\n¦Q", {}, ("It is 9.", "Maybe 8.\n\nNo, 9.", 8, 9)),
        ("Hm¦\n\n¦</think>¦\n\n¦9¦\n\n¦Q", {"prompt": "<assistant><think>\n"}, ("9", "Hm", 5, 6)),
        ("<think>¦so perhaps 9¦\n\n¦but", {}, ("", "so perhaps 9\n\nbut", 4, 4)),
        ("[THINK]¦Hm¦[/THINK]¦9¦[END]", {}, ("9", "Hm", 5, 5)),
        ("\n\n¦<¦t>¦Hm¦</t>¦9", {"thinking_tags": ("<t>", "</t>")}, ("9", "Hm", 6, 6)),
        ("<think>¦Hm¦\n\n¦</think>¦9", {"thinking_tags": ()}, ("<think>Hm", None, 2, 3)),
        ("A¦ <think>¦\n\n¦</think>¦9", {}, ("A <think>", None, 2, 3)),
        ("\n\n¦9", {}, ("", None, 0, 1)),
        ("[TOOL_CALLS]¦f", {"tools": [{}]}, ("[TOOL_CALLS]f", None, 2, 2)),
    ],
)
def test_local_stops_apply_only_after_the_thought(text, settings, expected):
    tokenizer, request = Pieces(text), he.GenerateRequest(**{"prompt": "Sum?", "stop_sequences": ("\n\n",)} | settings)
    ids, has_stopped = list(range(len(tokenizer.pieces))), stop_watcher(tokenizer, request)
    written = next((count for count in range(1, len(ids)) if has_stopped(ids[:count])), len(ids))
    answer, thought, tokens = cut_at_stop(tokenizer, ids[:written], request)
    assert (answer, thought, tokens.stop, written) == expected


def test_the_engine_goes_on_through_a_thought_that_the_prompt_opened():
    from tiny_models import build_model, build_tokenizer

    from holieval.clients.loaded import LoadedClient

    def write(**settings):
        return dict(client.execute([he.GenerateRequest("My note<think>", 20, **settings)]))[0].completions[0]

    client = LoadedClient(build_model(), build_tokenizer())
    free = write(thinking_tags=())
    stop = next(token.text for token in free.tokens[3:] if token.text.isalnum())
    thought = write(stop_sequences=(stop,))
    assert (thought.text, thought.reasoning, thought.finish_reason) == ("", free.text.strip(), "length")
    assert thought.logprob is None and len(thought.tokens) == 20
    before, _, after = free.text.partition(stop)
    closed = write(thinking_tags=("<think>", stop))
    assert (closed.reasoning, closed.text) == (before.strip(), after.lstrip())
    assert free.logprob < closed.logprob < 0


def test_each_kind_of_miss_is_counted_apart():
    replies = {
        "right": "<think>B?\nNo.</think>\n\nA",
        "wrong": "<think>A?</think>B",
        "empty": "<think>A</think>",
        "unparsed": "<think>A</think>Unsure",
        "cut_off": "<think>" + " A" * 30,
    }

    @he.register("misses")
    class Misses(he.Scenario):
        def get_instances(self, output_path):
            return [he.Instance.choice(kind, ["yes", "no"], 0) for kind in replies]

    entry = "misses:method=multiple_choice_joint,max_tokens=20"
    [run] = he.run(entry, models=MockClient(replies))
    assert [line["shortfall"] for line in run.results()] == [None, None, "empty", "unparsed", "cut_off"]
    assert (run.score, run["n_empty"], run["n_unparsed"], run["n_cut_off"], run["n_wrong"]) == (0.2, 1, 1, 1, 1)
    assert he.rescore(run)[0].metrics == run.metrics
    [whole] = he.run(entry + ",thinking_tags=off", models=MockClient(replies))
    assert [line["completion"] for line in whole.results()][:2] == [replies["right"], replies["wrong"]]
    with pytest.raises(he.InputError, match="Give two"):
        he.run(entry + ",thinking_tags=</think>", models=MockClient(replies))


def test_scoring_inside_an_open_thought_is_flagged_and_can_be_switched_off(caplog):
    model = MockClient(chat=True)
    model.window().tokenizer.render_chat = lambda turns, enable_thinking=True: "Q" + "<think>\n" * enable_thinking
    he.run("everyday_quiz:protocol=lm_eval,chat_template=on,enable_thinking=false", models=model, limit=1)
    assert "opens a thought" not in caplog.text
    he.run("everyday_quiz:protocol=lm_eval,chat_template=on", models=model, limit=1)
    assert caplog.text.count("opens a thought") == 1


@pytest.mark.parametrize("asked", ["method=multiple_choice_separate_original", "protocol=default"])
def test_choices_in_a_users_file_are_never_scored_inside_a_thought(asked):
    Path("q.csv").write_text("question,A,B,answer\nWhich tree?,oak,cat,A\n")
    model = MockClient(chat=True)
    model.window().tokenizer.render_chat = lambda turns, enable_thinking=True: "Q<think>" if enable_thinking else "Q"
    with pytest.raises(he.InputError, match=r"opens a thought.*protocol=chat"):
        he.run(f"custom:path=q.csv,{asked}", models=model)
    assert not model.requests
    for fix in ("enable_thinking=false", "chat_template=off"):
        assert he.run(f"custom:path=q.csv,{asked},{fix}", models=model)[0].status == "complete"


def test_requests_keep_the_digests_that_they_had_before_tools_and_thoughts():
    assert he.GenerateRequest("Sum?", 5, ("\n",), prompt_ids=[1]).digest[:16] == "56aad9f11c9627c9"


def test_a_users_own_client_gets_no_credit_for_a_cut_off_thought():
    class Own(he.Client):
        def execute(self, requests):
            for index, request in enumerate(requests):
                yield index, he.RequestResult([he.Completion(request.prompt)])

    requests = [he.GenerateRequest(text) for text in ("<think>so 9", "<think>8?</think> 9", " 9")]
    found = [result.completions[0] for _, result in CheckedClient(Own()).execute(requests)]
    assert [(each.reasoning, each.text) for each in found] == [("so 9", ""), ("8?", "9"), (None, " 9")]
