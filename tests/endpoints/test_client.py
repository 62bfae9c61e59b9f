"""What is sent to an endpoint, and how its replies are read."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from loopback import logprob

import holieval as he
from holieval import stages
from holieval.clients.endpoint import EndpointClient, probe
from holieval.clients.endpoint.calls import Response
from holieval.clients.endpoint.faults import Fault
from holieval.clients.endpoint.replies import read_reply

SCORED = "everyday_quiz:protocol=lm_eval"


def client_of(server, kind="completions", **options):
    return EndpointClient(model="m", base_url=server.url, endpoint_type=kind, **options)


def one(client, request):
    [(_, result)] = client.execute([request])
    return result


def deploy(*deployments):
    Path("prod_env").mkdir(exist_ok=True)
    Path("prod_env/model_deployments.yaml").write_text(json.dumps({"model_deployments": deployments}))


@pytest.mark.parametrize("kind", ["completions", "chat"])
def test_streamed_and_whole_replies_give_the_servers_text(serve, ask, kind):
    server = serve(words=lambda body: [" B"])
    assert ask(server, "--suite", "a", kind=kind)[0] == 0
    assert ask(server, "--suite", "b", "--no-stream", "--disable-cache", kind=kind)[0] == 0
    [mock] = he.run("everyday_quiz", models=he.testing.MockClient(" B"), output_path="mock")
    assert [(run.score, run["n_eval"], run["num_output_tokens"]) for run in he.load()] == [(mock.score, 40, 1)] * 2
    assert [body.get("stream") for body in server.bodies] == [True] * 40 + [None] * 40
    assert server.keys == {None}


@pytest.mark.parametrize(
    ("ending", "path"), [("/completions/", "/v1/completions"), ("/chat/completions", "/v1/chat/completions")]
)
def test_a_whole_url_says_the_type(serve, ending, path):
    server = serve()
    he.run("everyday_quiz", models="openai/gpt2", base_url=server.url + ending, limit=1)
    assert (server.paths, server.bodies[0]["model"]) == ({path}, "openai/gpt2")


def test_a_proxy_from_the_environment_is_used_but_not_for_loopback(serve, monkeypatch):
    from holieval.clients.endpoint import connection

    server, proxy = serve(), serve()
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    one(client_of(server), he.GenerateRequest("direct"))
    monkeypatch.setattr(connection, "is_on_this_machine", lambda url: False)
    one(client_of(server), he.GenerateRequest("through"))
    assert (server.paths, proxy.paths) == ({"/v1/completions"}, {f"{server.url}/completions"})


def test_lm_evals_spelling(serve, cli, tokenizer):
    server = serve()
    arguments = f"model={tokenizer},base_url={server.url}/completions,num_concurrent=2,tokenized_requests=False"
    assert cli("run", "-r", SCORED, "--model", "local-completions", "--model_args", arguments, "--limit", 2)[0] == 0
    assert he.load()[0].manifest["client"]["parallelism"] == 2 and server.bodies[-1]["echo"]


def test_lm_evals_name_for_parallelism_works_with_our_own_flags(serve, cli):
    endpoint = ["--base-url", serve().url, "--endpoint-type", "chat", "--model-args", "num_concurrent=2"]
    assert cli("run", "--task", "everyday_quiz", "--model", "m", *endpoint, "--limit", 2)[0] == 0
    assert he.load()[0].manifest["client"]["parallelism"] == 2


def test_scores_are_those_of_the_continuations_tokens(serve, tokenizer, backend):
    [run] = he.run(SCORED, models="m", base_url=serve().url + "/completions", tokenizer=tokenizer, limit=5)
    for line in run.results():
        for choice in line["choices"]:
            given, ids = (
                len(backend.encode(line["prompt"])),
                backend.encode(line["prompt"] + choice["continuation"]).ids,
            )
            assert choice["logprob"] == pytest.approx(sum(logprob(ids[:n], ids[n]) for n in range(given, len(ids))))
    assert run["n_eval"] == 5


def test_a_run_never_imports_torch(serve, tokenizer):
    options = f"models='m', base_url='{serve().url}/completions', tokenizer={tokenizer!r}, limit=2"
    code = f"import sys, holieval; print(holieval.run({SCORED!r}, {options})[0].status, 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "complete False\n"


def test_nothing_sent_overflows_the_servers_window(serve, ask, tokenizer, backend):
    server = serve()
    entries = [SCORED, "everyday_quiz:overflow=cut_left"]
    for entry in entries:
        assert ask(server, "--tokenizer", tokenizer, "--max-length", 20, "--limit", 3, entry=entry)[0] == 0
    assert max(len(body["prompt"]) + body["max_tokens"] for body in server.bodies) == 20
    assert backend.decode(server.bodies[-1]["prompt"]).endswith("\nAnswer:")
    assert [run["n_truncated"] for run in he.load()] == [3, 3]


@pytest.mark.parametrize(("kind", "status"), [("completions", 400), ("completions", 500), ("chat", 400)])
def test_a_cut_reaches_a_server_that_takes_only_text(serve, ask, tokenizer, backend, kind, status):
    server = serve(lambda body: (status, {"detail": "no ids"}) if isinstance(body.get("prompt"), list) else None)
    words = ["--tokenizer", tokenizer, "--max-length", 20, "--limit", 1]
    assert ask(server, *words, entry="everyday_quiz:overflow=cut_left", kind=kind)[0] == 0
    sent = server.bodies[-1].get("prompt") or server.bodies[-1]["messages"][0]["content"]
    assert len(backend.encode(sent)) < 20 and he.load()[0].results()[0]["prompt"].endswith(sent)


def shifted(reply):
    """Each place gets the distribution that follows it."""
    logprobs = reply["choices"][0]["logprobs"]
    tokens, values = logprobs["tokens"], logprobs["token_logprobs"]
    logprobs["top_logprobs"] = [None] + [
        {token: value, f"after{token}": -0.05 if token == " Paris" else -1.0} if value < -1 else {token: value}
        for token, value in zip(tokens[1:], [value - 2 for value in values[1:]], strict=True)
    ]
    logprobs["token_logprobs"] = [None] + [value - 2 for value in values[1:]]


def changed(field, change):
    def apply(reply):
        logprobs = reply["choices"][0]["logprobs"]
        logprobs[field] = change(logprobs[field])

    return apply


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda reply: reply["choices"][0].pop("logprobs"), "ignores `echo`"),
        (changed("token_logprobs", lambda values: values[-1:]), "ignores `echo`"),
        (changed("token_logprobs", lambda values: [0.0] * len(values)), "gives zeros"),
        (changed("token_logprobs", lambda values: [*values[1:], -1.0]), "shifts"),
        (changed("token_logprobs", lambda values: [None, -1.0, *values[1:-1]]), "shifts"),
        (shifted, "shifts"),
        (changed("token_logprobs", lambda values: [*values, -1.0]), "tokens of a prompt that has"),
    ],
)
def test_a_server_with_a_wrong_echo_is_refused_before_the_run(serve, ask, tokenizer, spoil, message):
    def script(body):
        spoil(reply := server.echo(body["prompt"]))
        return 200, reply

    server = serve(script)
    status, table, messages = ask(server, "--tokenizer", tokenizer, entry=SCORED)
    assert (status, table, len(server.bodies)) == (2, "", 2)
    assert message in messages and server.url in messages and "method=multiple_choice_joint" in messages


def test_a_server_that_lists_no_rivals_cannot_say_what_is_greedy(serve, tokenizer):
    def script(body):
        changed("top_logprobs", lambda tops: [top and dict([*top.items()][:1]) for top in tops])(
            reply := server.echo(body["prompt"])
        )
        return 200, reply

    server, request = serve(script), he.ScoreRequest("Answer:", " A B C D")
    [hidden], [shown] = (one(client_of(each, tokenizer=tokenizer), request).completions for each in (server, serve()))
    assert (hidden.logprob, hidden.is_greedy, shown.is_greedy) == (shown.logprob, None, False)


def test_a_reply_that_lacks_a_tokens_score_is_a_failure(serve, tokenizer):
    client = client_of(server := serve(), tokenizer=tokenizer, max_retries=0)
    assert one(client, request := he.ScoreRequest("Answer:", " A")).success
    for spoil in (lambda values: values[:-2], lambda values: [*values[:-2], None, -1.0]):
        changed("token_logprobs", spoil)(reply := server.echo(server.bodies[-1]["prompt"]))
        server.script = lambda body, reply=reply: (200, reply)
        assert "no log-probability for each token" in one(client, request).error


def test_a_refused_echo_and_another_models_tokenizer(serve, ask, tokenizer, backend):
    refusing = serve(lambda body: (400, {"error": {"message": "echo and logprobs do not go together"}}))
    assert "refuses `echo` (HTTP 400: echo and" in ask(refusing, "--tokenizer", tokenizer, entry=SCORED)[2]
    other = serve(decode=lambda ids: backend.decode([token - 1 for token in ids]))
    assert "the tokenizer is not this model's" in ask(other, "--tokenizer", tokenizer, entry=SCORED)[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            f"-r {SCORED} --base-url URL/chat/completions",
            "a chat endpoint cannot give. For multiple choice, give protocol=chat",
        ),
        (f"-r {SCORED} --base-url URL/completions", "Give --tokenizer"),
        ("--base-url URL/completions --apply-chat-template", "Give --endpoint-type chat"),
        ("--base-url URL", "Give --endpoint-type"),
        ("--endpoint-type chat", "Give --base-url"),
        ("--base-url URL/completions --endpoint-type chat", "ends in /completions"),
        ("--base-url 127.0.0.1:1/v1 --endpoint-type chat", "must look like http://"),
        ("--base-url URL/completions?key=test-key-123", "user name or a query"),
        ("--base-url http://127.0.0.1:port/v1/completions", "must look like http://"),
        ('--base-url URL/completions --model-args {"extra_body":{"seed":1}}', "holds seed, which holieval sets"),
        ("--base-url URL/completions --model-args max_retries=-1", "must be 0 or more"),
        ("--base-url URL/completions --model-args api_key=test-key-123é", "not ASCII"),
        ("--base-url URL/completions --model-args api_key_env=NO_SUCH_VARIABLE", "is not set"),
        ("--base-url URL/completions --parallelism 0", "must be 1 or more"),
        ("--base-url URL/completions --request-timeout 0", "above 0"),
        ("--base-url URL/completions --model-args paralelism=2", "Did you mean 'parallelism'"),
        ("--base-url URL/completions --max-cost 1", "the price of m, which is unknown"),
        ("--base-url URL/completions --prices 1", "two or three numbers"),
        ("--base-url URL/completions --max-cost nan --prices 1 1", "must be a number"),
        ("--base-url URL/completions --max-time soon", "is not a number of seconds"),
    ],
)
def test_bad_input_sends_nothing(serve, cli, words, message):
    server = serve()
    status, _, messages = cli("run", "-r", "everyday_quiz", "--model", "m", *words.replace("URL", server.url).split())
    assert (status, server.bodies) == (2, []) and message in messages and "test-key-123" not in messages


@pytest.mark.parametrize(
    ("name", "arguments", "path", "model"),
    [
        ("openai_client.OpenAIClient", {"reasoning_effort": "low"}, "/v1/chat/completions", "big"),
        ("openai_client.OpenAILegacyCompletionsClient", {"openai_model_name": "x"}, "/v1/completions", "x"),
        ("vllm_client.VLLMClient", {"vllm_model_name": "a/b"}, "/v1/completions", "a/b"),
        ("vllm_client.VLLMChatClient", {}, "/v1/chat/completions", "big"),
    ],
)
def test_helms_deployments(serve, monkeypatch, name, arguments, path, model):
    server = serve()
    monkeypatch.setenv("OPENAI_API_KEY", "test-key-123")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    spec = {"class_name": f"helm.clients.{name}", "args": {"base_url": server.url + "/", **arguments}}
    deploy({"name": "host/big", "model_name": "org/big", "tokenizer_name": "openai/cl100k_base", "client_spec": spec})
    assert he.run("everyday_quiz:model=org/big", limit=1)[0].status == "complete"
    [body] = server.bodies
    assert (server.paths, body["model"], body.get("reasoning_effort")) == (
        {path},
        model,
        arguments.get("reasoning_effort"),
    )
    assert server.keys == {None if "vllm" in name else "Bearer test-key-123"}


def test_a_deployment_has_its_own_key_limits_and_prices(serve, monkeypatch):
    server = serve(first_token=0.02)
    monkeypatch.setenv("MY_KEY", "test-key-123\n")
    monkeypatch.setenv("HOLIEVAL_TRUSTED_URLS", server.url)
    arguments = {"base_url": server.url, "endpoint_type": "chat", "api_key_env": "MY_KEY", "parallelism": 2}
    deploy(
        {"name": "m", "client_spec": {"class_name": "openai", "args": arguments}, "prices": {"input": 2, "output": 2}}
    )
    [run] = he.run("everyday_quiz", limit=8)
    assert (server.keys, server.most_at_once) == ({"Bearer test-key-123"}, 2)
    assert run["total_cost"] == pytest.approx(server.billed * 2e-6)


def test_every_stop_applies_and_each_sample_has_its_seed(serve):
    server = serve(words=lambda body: [f"seed {body['seed']}", "e", "more"])
    request = he.GenerateRequest("Say", 5, ("a", "b", "c", "f", "emo"), temperature=1.0, num_completions=3, seed=7)
    result = one(client_of(server), request)
    assert [completion.text for completion in result.completions] == ["seed 7", "seed 8", "seed 9"]
    assert result.measures.output_tokens == 9 and len(server.bodies[0]["stop"]) == 4


def test_optional_fields_that_a_server_refuses_are_dropped(serve):
    complaints = {
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "stop": "Unsupported parameter: 'stop'",
        "stream_options": "unknown field stream_options",
    }
    server = serve(
        lambda body: next(
            ((400, {"error": {"message": said}}) for name, said in complaints.items() if name in body), None
        ),
        words=lambda body: ["one", "\n", "two"],
    )
    client = client_of(server, "chat")
    assert [one(client, he.GenerateRequest(text, 5, ("\n",))).completions[0].text for text in "ab"] == ["one"] * 2
    assert len(server.bodies) == 5 and server.bodies[-1]["max_completion_tokens"] == 5


def test_samples_need_no_seed_if_the_server_refuses_it(serve):
    server = serve(lambda body: (400, {"error": 'Unknown name "seed"'}) if "seed" in body else None)
    result = one(client := client_of(server), he.GenerateRequest("Say", temperature=1.0, num_completions=2, seed=7))
    assert len(result.completions) == 2 and client.describe()["refused_fields"] == ["seed"]


def test_a_prompt_counts_once_however_many_samples_it_has(serve):
    options = {"models": "m", "base_url": serve().url, "endpoint_type": "chat", "limit": 2}
    one, three = he.run(
        [f"dyck_language:num_parenthesis_pairs=1,temperature=1,num_outputs={n}" for n in (1, 3)], **options
    )
    assert one["num_prompt_tokens"] == three["num_prompt_tokens"] > 0


def test_a_name_or_key_that_looks_like_a_number_stays_text(serve):
    server = serve()
    arguments = f"model=1.10,api_key=0123,base_url={server.url}"
    he.run("everyday_quiz", models="openai-completions", model_args=arguments, limit=1)
    assert (server.bodies[0]["model"], server.keys) == ("1.10", {"Bearer 0123"})


def chat(message, reason="stop"):
    return {"choices": [{"message": message, "finish_reason": reason}]}


@pytest.mark.parametrize(
    ("reply", "cut_off"),
    [
        (chat({"content": ""}), 0),
        (chat({"content": None, "reasoning_content": "It is A"}, "length"), 2),
        (chat({"content": None, "refusal": "No."}), 0),
    ],
)
def test_an_empty_answer_scores_zero_and_is_counted(serve, ask, reply, cut_off):
    server = serve(lambda body: (200, reply))
    status, table, messages = ask(server, "--limit", 2, kind="chat")
    [run] = he.load()
    assert (status, run.score, run["n_eval"], run["n_empty"], run["n_cut_off"]) == (0, 0, 2, 2 - cut_off, cut_off)
    assert len(server.bodies) == 2 and ("cut off" if cut_off else "hold no answer") in table
    assert ("cut off at" in messages) == bool(cut_off)


@pytest.mark.parametrize(
    "reply",
    [
        {"choices": []},
        chat({"content": None}),
        chat({"content": 3}),
        chat({"content": "A"}, "abort"),
        [],
        b"",
        b"<html>",
        b'data: {"choices": [{"delta": {"content": "A"}}]}\n\n',
        b'data: {"choices": [{"delta": {"content": "A"}}]}\n\ndata: {"error": {"message": "lost"}}\n\ndata: [DONE]\n\n',
    ],
)
def test_a_broken_reply_is_a_failure_not_an_answer(serve, ask, reply):
    status, _, _ = ask(serve(lambda body: (200, reply)), "--limit", 2, "--max-retries", 1, kind="chat")
    [run] = he.load()
    assert (status, run.status, run.score, run["n_eval"], run["n_failed"]) == (1, "incomplete", None, 0, 2)


def test_a_stream_with_no_content_is_asked_for_whole(serve):
    silent = b'data: {"choices": [{"delta": {"content": null}, "finish_reason": "stop"}]}\n\n'
    server = serve(lambda body: (200, silent if body.get("stream") else chat({"content": ""})))
    assert one(client_of(server, "chat"), he.GenerateRequest("Hush")).completions[0].text == ""


def test_times_and_token_kinds_come_from_the_stream():
    details = {"prompt_tokens_details": {"cached_tokens": 4}, "completion_tokens_details": {"reasoning_tokens": 10}}
    events = [
        (0.1, {"choices": [{"delta": {"role": "assistant", "content": ""}}]}),
        *[(moment, {"choices": [{"delta": {"content": "é"}}]}) for moment in (0.5, 0.6, 0.9)],
        (1.5, {"choices": [{"delta": {}, "finish_reason": "stop"}]}),
        (1.6, {"choices": [], "usage": {"prompt_tokens": 6, "completion_tokens": 13, **details}}),
    ]
    lines = [(moment, f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n".encode()) for moment, event in events]
    reply = read_reply(Response(200, {}, [(moment, bytes([byte])) for moment, line in lines for byte in line], 1, 1.6))
    used = reply.measures
    assert (reply.text, used.time_to_first_token, used.time_per_output_token) == ("ééé", 0.5, pytest.approx(0.2))
    assert (used.prompt_tokens, used.output_tokens, used.cached_tokens, used.reasoning_tokens) == (6, 13, 4, 10)


@pytest.mark.parametrize(("counted", "ended"), [(2, 0.7), (3, 0.7), (5, 0.9)])
def test_tokens_that_are_counted_but_never_shown_do_not_make_a_model_look_faster(counted, ended):
    """A token takes 0.1 s. Two are shown, and the rest are the end token or a stop."""
    events = [(moment, {"choices": [{"text": "a"}]}) for moment in (0.5, 0.6)]
    events += [(ended, {"choices": [{"text": "", "finish_reason": "stop"}], "usage": {"completion_tokens": counted}})]
    pieces = [(moment, f"data: {json.dumps(event)}\n\n".encode()) for moment, event in events]
    assert read_reply(Response(200, {}, pieces, 1, 2)).measures.time_per_output_token == pytest.approx(0.1)


def test_content_in_parts_and_an_error_event():
    def read(data):
        return read_reply(Response(200, {}, [(0.1, data)], 1, 0.1))

    parts = [{"type": "thinking", "text": "Hm"}, {"type": "text", "text": "A"}, {"type": "text", "text": "B"}]
    assert read(json.dumps(chat({"content": parts})).encode()).text == "AB"
    with pytest.raises(Fault) as raised:
        read(b': ping\nerror: {"code": 400, "message": "too long"}\n')
    assert raised.value.kind == "refused"


def test_queue_time_is_apart_and_cached_results_are_neither_timed_nor_paid_for(serve, ask):
    server = serve(first_token=0.05, per_token=0.02, words=lambda body: ["a"] * 4)
    words = ["--limit", 12, "--parallelism", 1, "--request-timeout", 1, "--prices", 1, 1, "--revision", "v1"]
    _, _, messages = ask(server, *words, entry="everyday_quiz:max_tokens=4")
    ask(server, *words, "--suite", "later", entry="everyday_quiz:max_tokens=4")
    first, again = he.load()
    assert first["total_retries"] == 0 and first["queue_time_p99"] > 1 > first["latency_p99"] > 0.11
    assert first["latency_median"] > first["time_to_first_token_median"] > 0.05
    assert first["total_prompt_tokens"] + first["total_output_tokens"] == server.billed
    assert 0 < first["output_tokens_per_second"] < 4 / 0.11 and "first token" in messages and "$0.00" in messages
    assert (again["latency_median"], again["total_cost"], again["n_cached"]) == (None, 0, 12)


class Recorded:
    def __init__(self, shared, name):
        record = json.loads((shared / "reference/endpoints" / f"{name}.json").read_text())
        self.status = record["status"]
        self.data = (record.get("body_text") or json.dumps(record["body"])).encode()

    def read(self):
        return read_reply(Response(self.status, {}, [(0.1, self.data)], 1, 0.1))


@pytest.mark.reference
def test_vllms_real_scores(shared):
    reply = Recorded(shared, "vllm-echo-logprobs").read()
    assert probe.defect([reply, reply], 6) is None
    paris = probe.scored(he.ScoreRequest("", " Paris", [0] * 5, [0]), reply)
    longer = probe.scored(he.ScoreRequest("", " is Paris", [0] * 4, [0] * 2), reply)
    assert (paris.logprob, longer.logprob) == pytest.approx((-0.7565, -0.7565 - 1.2674), abs=1e-4)
    assert (paris.is_greedy, longer.is_greedy) == (True, False)


@pytest.mark.reference
@pytest.mark.parametrize("takes_ids", [True, False])
@pytest.mark.parametrize(
    ("name", "message"), [("llamacpp-echo-ignored", "ignores `echo`"), ("llama-cpp-python-echo-shifted", "shifts")]
)
def test_real_wrong_echoes_are_refused(shared, serve, ask, tokenizer, name, message, takes_ids):
    data = Recorded(shared, name).data
    server = serve(lambda body: (200, data) if takes_ids or isinstance(body["prompt"], str) else "500")
    status, _, messages = ask(server, "--tokenizer", tokenizer, entry=SCORED)
    assert status == 2 and message in messages


@pytest.mark.reference
def test_other_real_replies(shared):
    stream = Recorded(shared, "transformers-serve-stream").read()
    assert (stream.text, stream.finish_reason, stream.measures.prompt_tokens) == ("The capital of", "length", 37)
    call = Recorded(shared, "vllm-function-call").read()
    assert (call.text, call.finish_reason, call.measures.output_tokens) == ("", "tool_calls", 45)
    assert Recorded(shared, "llamacpp-echo-ignored").read().text == "."
    with pytest.raises(Fault) as raised:
        Recorded(shared, "llamacpp-context-overflow").read()
    assert raised.value.kind == "refused" and "1531 tokens" in raised.value.message


def test_the_stages_work_with_an_endpoint(serve):
    options = {"base_url": serve().url + "/completions", "limit": 3}
    [spec] = stages.expand("everyday_quiz", models="m", **options)
    model = stages.open_model(spec, **options)
    states = stages.execute(stages.adapt(spec, stages.load_instances(spec), model.window), model.client)
    assert stages.evaluate(spec, states).summary["n_eval"] == 3


def test_a_chat_endpoint_writes_its_choice_where_no_protocol_says_otherwise(serve, ask):
    Path("q.csv").write_text("question,A,B,answer\nWhich?,oak,elm,B\nAnd now?,oak,elm,A\n")
    server = serve(words=lambda body: ["The answer", " is B."])
    assert ask(server, entry="custom:path=q.csv", kind="chat")[0] == 0
    [run] = he.load()
    assert (run.name, run.score) == ("custom:path=q.csv,protocol=chat,model=m", 0.5)
    assert "protocol=chat" in run.manifest["command"]
    status, _, error = ask(server, entry="custom:path=q.csv,method=multiple_choice_letters", kind="chat")
    assert status == 2 and "a chat endpoint cannot give" in error


def test_a_wrong_key_is_explained_however_few_the_requests(serve, ask):
    status, shown, error = ask(serve(lambda body: (401, {"error": "no"})), "--limit", 1)
    assert status == 1 and "Set OPENAI_API_KEY" in shown + error
