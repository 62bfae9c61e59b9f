from functools import cache

from hypothesis import given
from hypothesis import strategies as st
from tiny_models import build_tokenizer

from holieval.clients.tokenizer import HubTokenizer, snapshot
from holieval.core.encoding import encode_pairs, encode_prompts

WORDS = st.sampled_from(
    ["My", " note", "book", " the", " ", "\n", "  ", "Answer", ":", " green", "猫", "e", " an", "d"]
)


@cache
def tokenizer(add_bos=False):
    return HubTokenizer(snapshot(build_tokenizer(add_bos)))


def encoded(context, continuation, boundary="prefix", add_bos=False):
    return [list(ids) for ids in encode_pairs(tokenizer(add_bos), [(context, continuation)], boundary)[0]]


def test_a_continuation_that_merges_with_its_context_is_still_scored():
    assert len(tokenizer().encode(["My notebook"])[0]) == len(tokenizer().encode(["My note"])[0])
    assert encoded("My note", "book") == tokenizer().encode(["My note", "book"])


def test_a_trailing_space_moves_to_the_continuation():
    assert encoded("Answer: ", "green") == encoded("Answer:", " green") == tokenizer().encode(["Answer:", " green"])


def test_the_start_token_comes_once_and_stands_in_for_an_empty_context():
    assert [list(ids).count(0) for ids in encode_prompts(tokenizer(True), ["My", "<s>My", ""])] == [1, 1, 1]
    assert encoded("", "My")[0] == encoded("", "My", add_bos=True)[0] == [0]
    assert 0 not in encoded("My", " note")[0]


@given(st.lists(WORDS, min_size=60, max_size=150), st.lists(WORDS, min_size=1, max_size=4))
def test_encoding_only_the_tail_changes_nothing(context, continuation):
    context, continuation = "My" + "".join(context), "".join(continuation)
    whole, own, rest = tokenizer().encode([context + continuation, context.rstrip(), continuation])
    assert encoded(context, continuation, "suffix") == [whole[: -len(rest)], whole[-len(rest) :]]
    if len(whole) > len(own):
        assert encoded(context, continuation) == [own, whole[len(own) :]]


@given(st.lists(WORDS, min_size=1, max_size=12), st.lists(st.lists(WORDS, max_size=6), min_size=3, max_size=5))
def test_encoding_a_shared_start_once_changes_nothing(last, ends):
    texts = ["My note is green.\n" * 30 + "".join(last + end) for end in ends]
    assert [list(ids) for ids in encode_prompts(tokenizer(), texts)] == tokenizer().encode(texts)


@given(st.lists(WORDS, max_size=60), st.lists(WORDS, max_size=4), st.lists(WORDS, min_size=1, max_size=4))
def test_encoding_only_the_last_line_changes_nothing(before, line, continuation):
    context, continuation = "".join(["My", *before, "\nAnswer", *line]), "".join(continuation)
    whole, rest = tokenizer().encode([context + continuation, continuation])
    if len(whole) > len(rest):
        assert encoded(context, continuation, "suffix") == [whole[: -len(rest)], whole[-len(rest) :]]


def test_a_question_is_encoded_once_however_many_letters_follow_it(monkeypatch):
    texts, encode = [], tokenizer().encode
    monkeypatch.setattr(tokenizer(), "encode", lambda some: texts.extend(some) or encode(some))
    pairs = [(f"{n} My note is green." * 20 + "\nAnswer:", f" {letter}") for n in range(50) for letter in "ABCD"]
    encode_pairs(tokenizer(), pairs)
    assert len(texts) < 60


@given(st.lists(WORDS, max_size=3), st.lists(WORDS, max_size=3), st.lists(st.lists(WORDS, max_size=6), min_size=3))
def test_cutting_a_shared_start_at_the_end_of_a_line_changes_nothing(line, gap, ends):
    start = "My note is green.\n" * 30 + "".join(["Answer", *line, "\n", *gap])
    texts = [start + "".join(end) for end in ends]
    assert [list(ids) for ids in encode_prompts(tokenizer(), texts)] == tokenizer().encode(texts)


def test_of_the_shared_examples_only_the_last_line_is_encoded_with_each_question(monkeypatch):
    texts, encode = [], tokenizer().encode
    monkeypatch.setattr(tokenizer(), "encode", lambda some: texts.extend(some) or encode(some))
    examples = "My note is green.\nAnswer: green\n\n" * 30
    encode_prompts(tokenizer(), [f"{examples}{n} My note" for n in range(50)])
    assert sum(map(len, texts)) < len(examples) + 52 * len("\nAnswer: green\n\n10 My note")
