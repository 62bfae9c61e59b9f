import errno
import json
import math
import os
import threading

import pytest

from holieval.core.plain import spaced_json
from holieval.errors import StoreError
from holieval.store.files import committing_in_background, write_json


@pytest.mark.parametrize("text", ["a,\n b", 'a "b" \\', "é \u2028 😀", "half \ud800"])
def test_spaced_json_is_what_python_writes(text):
    value = {"text": text, "lists": [[], {}, [1, {"a": None}], (0.5, -math.inf, math.nan, 2**80)], 3: True}
    assert spaced_json(value) == json.dumps(value)


def test_files_are_written_while_the_disk_is_busy_and_appear_only_once_it_has_them(tmp_path, monkeypatch):
    disk_is_done = threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: disk_is_done.wait(10))
    with committing_in_background():
        write_json(tmp_path / "a.json", 1)
        write_json(tmp_path / "b.json", 2)
        assert not list(tmp_path.glob("?.json"))
        disk_is_done.set()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.json": "1\n", "b.json": "2\n"}


def test_a_failure_in_the_background_is_raised_and_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_json(tmp_path / "a.json", 1)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match=r"a\.json: No space left"), committing_in_background():
        write_json(tmp_path / "a.json", 2)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.json": "1\n"}
