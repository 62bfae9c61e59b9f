import hashlib
import json
import math

import pytest

from holieval.core.plain import compact_json, digest
from holieval.core.request import ScoreRequest

TEXTS = ["", 'a "b" \\ \n\x7f', "é \u2028 😀", "half \ud800"]


@pytest.mark.parametrize("context", TEXTS)
def test_sharing_a_contexts_hash_changes_no_digest(context):
    for continuation in TEXTS:
        request = ScoreRequest(context, continuation)
        assert request.digest == hashlib.sha256(f"ScoreRequest:{digest(request)}".encode()).hexdigest()


@pytest.mark.parametrize("text", TEXTS)
def test_the_large_files_hold_ascii_and_lose_no_value(text):
    value = {"text": text, "numbers": [-math.inf, 1e-7, 0.1 + 0.2, 2**80], "unknown": None}
    assert compact_json(value).isascii() and json.loads(compact_json(value)) == value
