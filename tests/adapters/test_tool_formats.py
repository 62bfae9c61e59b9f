"""These templates are our own, and only write a call as each family does. checks/tool_templates.py takes real ones."""

import pytest

import holieval as he
from holieval.adapters import call_parsers as parsers
from holieval.clients.tokenizer import HubTokenizer
from holieval.core.tools import as_tool
from holieval.testing import MockClient


def book(room: str, nights: int, note: str | None = None) -> str:
    """Book a room."""
    return f"booked {room!r} for {nights!r}"


TOOLS = [as_tool(book).schema]
JSON = '{"name": "book", "arguments": {"room": "7", "nights": 2}}'
TAGS = "<function=book>\n<parameter=room>\n7\n</parameter>\n<parameter=nights>\n2\n</parameter>\n</function>"
PAIRS = "book\n<arg_key>room</arg_key>\n<arg_value>7</arg_value><arg_key>nights</arg_key><arg_value>2</arg_value>"
EACH = "{% for k, v in f.arguments.items() %}BODY{% endfor %}"
FORMATS = [
    ("<tool_call>\n{{ f | tojson }}\n</tool_call>", f"<tool_call>\n{JSON}\n</tool_call>"),
    ("[TOOL_CALLS]{{ [f] | tojson }}", f"[TOOL_CALLS][{JSON}]"),
    ("[TOOL_CALLS]{{ f.name }}[ARGS]{{ f.arguments | tojson }}", '[TOOL_CALLS]book[ARGS]{"room": "7", "nights": 2}'),
    (
        "{{ raise_exception('one') if m.tool_calls[1] }}{{ {'name': f.name, 'parameters': f.arguments} | tojson }}",
        JSON.replace("arguments", "parameters"),
    ),
    ("<function={{ f.name }}>" + EACH.replace("BODY", "<parameter={{ k }}>{{ v }}</parameter>"), TAGS),
    ("<tool_call>{{ f.name }}" + EACH.replace("BODY", "<arg_key>{{ k }}</arg_key>"), f"<tool_call>{PAIRS}</tool_call>"),
    ("[{{ f.name }}(" + EACH.replace("BODY", "{{ k }}={{ v }},") + ")]", "[book(room='7', nights=2)]"),
]


@pytest.mark.parametrize(("written", "reply"), [*FORMATS, ("an unknown format", f"<tool_call>{JSON}")])
def test_the_templates_own_format_is_found_and_used(written, reply):
    from tokenizers import Tokenizer, models

    template = (
        "{{ tools | tojson }}{% for m in messages %}<{{ m.role }}>{{ m.content }}"
        "{% for c in m.tool_calls %}{% set f = c.function %}" + written + "{% endfor %}{% endfor %}<assistant>"
    )
    backend = Tokenizer(models.WordLevel({"?": 0}, "?")).to_str()
    saved = {"backend": backend, "start_ids": [], "end_ids": [], "bos_id": 0, "eos_id": 0, "special_tokens": {}}
    model = MockClient(lambda prompt: "Done." if "booked" in prompt else reply * 2 if "{" in reply else reply)
    model._window = he.Window(HubTokenizer(saved | {"chat_template": template}), chat=True)

    @he.register("hotel")
    class Hotel(he.Scenario):
        def get_instances(self, output_path):
            return [he.tool_task("Book room 7.", [book], calls=[(book, {"room": "7", "nights": 2})])]

    [run] = he.run("hotel", models=model)
    assert (run["right_arguments"], run["valid_calls"], run["turns_used"]) == (1, 1, 2)
    prompt, is_native = model.requests[-1].prompt, written != "an unknown format"
    assert prompt.count("<tool>booked '7' for 2") == run["calls_made"] * is_native
    assert prompt.startswith('[{"type": "function"') == is_native != ("You can call" in prompt)


@pytest.mark.parametrize(
    ("parse", "text", "before"),
    [
        (parsers.tagged_json, f"Well.<tool_call>{JSON}</tool_call>", "Well."),
        (parsers.tagged_json, f"```json\n{JSON}\n```", ""),
        (parsers.bare_json, f"<|python_tag|>{JSON}", ""),
        (parsers.mistral, f"[{JSON}]", ""),
        (parsers.mistral, 'book{"room": "7", "nights": 2}', ""),
        (parsers.mistral, 'Well.[TOOL_CALLS]book[CALL_ID]a1[ARGS]{"room": "7", "nights": 2}', "Well."),
        (parsers.parameter_tags, f"Well.<tool_call>\n{TAGS}\n</tool_call>", "Well."),
        (parsers.pythonic, 'Well.<|tool_call_start|>[book(room="7", nights=2)]<|tool_call_end|>', "Well."),
    ],
)
def test_calls_are_read_with_and_without_their_markers(parse, text, before):
    assert parse(text, TOOLS) == (before, [("book", {"room": "7", "nights": 2})])


def test_values_keep_their_types_and_their_tags():
    tagged = '<tool_call>{"name": "book", "arguments": {"note": "</tool_call><tool_call>"}}</tool_call>'
    assert parsers.tagged_json(tagged, TOOLS)[1] == [("book", {"note": "</tool_call><tool_call>"})]
    text = "<function=book><parameter=note>None</parameter><parameter=a>True</parameter><parameter=b>x y</parameter>"
    assert parsers.parameter_tags(text + "</function>", TOOLS)[1] == [("book", {"note": None, "a": True, "b": "x y"})]
    assert parsers.pythonic("[book(note=null, a=[true])]", TOOLS)[1] == [("book", {"note": None, "a": [True]})]


@pytest.mark.parametrize("name", ["tagged_json", "bare_json", "mistral", "parameter_tags", "argument_tags", "pythonic"])
@pytest.mark.parametrize("text", ["", "It is [booked].", '{"name": "Ada", "age": 36}', "set{1, 2}"])
def test_an_answer_is_no_call(name, text):
    assert getattr(parsers, name)(text, TOOLS) == (text, [])


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (parsers.tagged_json, "<tool_call>7</tool_call>"),
        (parsers.bare_json, JSON[:-3]),
        (parsers.mistral, "[TOOL_CALLS]book"),
        (parsers.parameter_tags, TAGS[:-5]),
        (parsers.parameter_tags, TAGS.replace("</parameter>", "", 1)),
        (parsers.argument_tags, f"<tool_call>{PAIRS}"),
        (parsers.pythonic, "[book(room="),
        (parsers.pythonic, "[book(7)]"),
        (parsers.pythonic, "[book(room=open('x'))]"),
    ],
)
def test_a_broken_call_is_not_guessed_at(parse, text):
    with pytest.raises(ValueError):
        parse(text, TOOLS)


def test_a_schema_may_list_several_types():
    properties = {"room": {"type": ["string", "null"]}, "nights": {"type": ["integer", "null"]}}
    tools = [he.Tool("book", "Book a room.", {"type": "object", "properties": properties}).schema]
    assert parsers.parameter_tags(TAGS, tools)[1] == [("book", {"room": "7", "nights": 2})]
