import copy
import inspect
import pickle
from dataclasses import FrozenInstanceError, dataclass, field, fields, replace

import pytest

from holieval.core.frozen import quick_init, quick_replace
from holieval.core.instance import Instance
from holieval.core.request import Completion, RequestResult, RequestState, ScoreRequest, Token, result_json


@pytest.fixture
def usual_and_quick():
    def make():
        @dataclass(frozen=True, slots=True)
        class Parcel:
            name: str
            weight: float = 1.0
            labels: list = field(default_factory=list)

        return Parcel

    return make(), quick_init(make())


def test_it_takes_the_same_arguments(usual_and_quick):
    usual, quick = usual_and_quick
    assert inspect.signature(quick) == inspect.signature(usual)
    for positional, named in [(["a"], {}), (["a", 2.0, None], {}), ([], {"labels": ["x"], "name": "b"})]:
        assert repr(quick(*positional, **named)) == repr(usual(*positional, **named))
    assert quick("a").labels is not quick("a").labels
    with pytest.raises(TypeError, match=r"Parcel.__init__\(\) missing 1 required positional argument: 'name'"):
        quick()


def test_objects_stay_frozen_and_subclasses_work(usual_and_quick):
    _, quick = usual_and_quick

    class Letter(quick):
        def __init__(self):
            super().__init__("letter", 0.02)

    assert Letter().weight == 0.02 and replace(quick("a"), weight=3) == quick("a", 3)
    with pytest.raises(FrozenInstanceError):
        quick("a").name = "b"


def test_a_result_survives_copying():
    result = RequestResult([Completion("a", -1.0, [Token("a", -1.0)])])
    assert pickle.loads(pickle.dumps(result)) == copy.deepcopy(result) == result


def test_quick_replace_keeps_every_other_field():
    @dataclass(frozen=True)
    class Marked(RequestState):
        mark: str = field(default="", kw_only=True)

    result = RequestResult(error="no")
    numbered = RequestState(*range(len(fields(RequestState))))
    for state in (numbered, Marked(Instance.answer("q", "a"), ScoreRequest("q", "a"), mark="kept")):
        assert quick_replace(state, result=result) == replace(state, result=result)


def test_a_copy_does_not_inherit_what_its_original_kept():
    request, result = ScoreRequest("q", "a"), RequestResult(error="no")
    assert request.digest is request.digest and result_json(result) is result_json(result)
    assert quick_replace(request, continuation="b").digest == ScoreRequest("q", "b").digest != request.digest
    assert result_json(quick_replace(result, cached=True)) == '{"completions":[],"error":"no","cached":true}'
