import pytest
from loopback import chat_reply

import holieval as he
from holieval.clients.endpoint import EndpointClient
from holieval.clients.stops import first_stop

THOUGHT = "Maybe 8.\n\nNo, 9."


def thinker(field):
    """A server that applies stops to all that the model writes, as vLLM does, and may then parse the thought out."""

    def script(body):
        text = f"<think>\n{THOUGHT}\n</think>\n\nIt is 9.\n\nNext"
        text = text[: first_stop(text, body.get("stop", ()))]
        if "prompt" in body:
            return 200, {"choices": [{"text": text, "finish_reason": "stop"}], "usage": {"completion_tokens": 5}}
        thought, _, answer = text.removeprefix("<think>").partition("</think>")
        return chat_reply(body, answer, **{field: thought}) if field else chat_reply(body, text)

    return script


def answer(server, kind, prompt="Sum?", **settings):
    client = EndpointClient(model="m", base_url=server.url, endpoint_type=kind)
    return [dict(client.execute([he.GenerateRequest(prompt, **settings)]))[0] for _ in range(2)]


@pytest.mark.parametrize("stop", ["\n", "\n\n", "Maybe"])
@pytest.mark.parametrize(
    ("kind", "field"), [("completions", None), ("chat", None), ("chat", "reasoning"), ("chat", "reasoning_content")]
)
def test_stops_apply_only_after_the_thought(serve, kind, field, stop):
    server = serve(thinker(field))
    first, second = answer(server, kind, stop_sequences=(stop, "Next"))
    assert first.completions == second.completions
    assert (first.completions[0].text.strip(), first.completions[0].reasoning) == ("It is 9.", THOUGHT)
    assert ["stop" in body for body in server.bodies] == [True, False, False]
    assert (first.measures.output_tokens, second.measures.output_tokens) == (10, 5)


@pytest.mark.parametrize(
    ("text", "reason", "settings", "expected"),
    [
        ("Hm.\n</think>\n\n9", "stop", {}, ("Hm.", "9")),
        ("Hm, 9", "length", {"prompt": "Sum?<think>\n"}, ("Hm, 9", "")),
        ("9", "stop", {"prompt": "Sum?<think>\n"}, (None, "9")),
        ("Hm, 9", "length", {"thinking_tags": ("<t>", "</t>")}, ("Hm, 9", "")),
        ("Close it with </think>.", "stop", {}, (None, "Close it with </think>.")),
        (" <think>Hm.</think>9", "stop", {"thinking_tags": ()}, (None, " <think>Hm.</think>9")),
    ],
)
def test_a_chat_servers_template_may_open_the_thought(serve, text, reason, settings, expected):
    [reply] = answer(serve(lambda body: chat_reply(body, text, reason=reason)), "chat", **settings)[0].completions
    assert (reply.reasoning, reply.text) == expected


def test_a_request_that_is_sent_again_is_charged_for_both_attempts(serve):
    def script(body):
        usage = {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 8 if "stop" in body else 0}}
        return 200, thinker(None)(body)[1] | {"usage": usage}

    used = answer(serve(script), "completions", stop_sequences=("\n",))[0].measures
    assert (used.prompt_tokens, used.cached_tokens) == (18, 8)


def test_a_model_that_does_not_think_keeps_its_stops(serve):
    server = serve(lambda body: chat_reply(body, " 9\nNext"))
    [reply] = answer(server, "chat", stop_sequences=("\n",))[1].completions
    assert (
        reply == he.Completion(" 9", finish_reason="stop") and [body["stop"] for body in server.bodies] == [["\n"]] * 2
    )


def test_a_hidden_thought_that_takes_all_tokens_is_cut_off(serve, ask):
    usage = {"prompt_tokens": 9, "completion_tokens": 7, "completion_tokens_details": {"reasoning_tokens": 7}}
    server = serve(lambda body: (200, {"choices": [{"message": {}, "finish_reason": "length"}], "usage": usage}))
    ask(server, "--limit", 2, entry="everyday_quiz:enable_thinking=true", kind="chat")
    [run] = he.load()
    assert (run["n_cut_off"], run["n_empty"], run["total_output_tokens"], len(server.bodies)) == (2, 0, 14, 2)
    assert server.bodies[0]["chat_template_kwargs"] == {"enable_thinking": True}


@pytest.mark.parametrize(("count", "logprob"), [(6, -0.75), (2, None)])
def test_a_thought_is_no_part_of_the_answers_probability(serve, count, logprob):
    tokens, values = ["<think>", "Hm", "</think>", "\n", "9", "."][:count], [-1, -2, -3, -4, -0.5, -0.25][:count]
    logprobs = {"tokens": tokens, "token_logprobs": values}
    choice = {"text": "".join(tokens), "logprobs": logprobs, "finish_reason": "length"}
    [completion] = answer(serve(lambda body: (200, {"choices": [choice]})), "completions")[0].completions
    assert (completion.logprob, completion.reasoning) == (logprob, "Hm")
