import gc
import sys
import weakref
from types import ModuleType

import pytest

from holieval.core.garbage import importing_libraries


class Cycle:
    def __init__(self):
        self.itself = self


def test_garbage_from_an_import_can_still_be_collected(monkeypatch):
    frozen = gc.get_freeze_count()
    with importing_libraries():
        monkeypatch.setitem(sys.modules, "a_library", ModuleType("a_library"))
        garbage = weakref.ref(Cycle())
        assert not gc.isenabled()
    assert gc.isenabled() and gc.get_freeze_count() <= frozen
    gc.collect()
    assert garbage() is None


def test_a_programs_own_settings_stay(monkeypatch):
    gc.disable()
    gc.freeze()
    try:
        with pytest.raises(ImportError), importing_libraries():
            monkeypatch.setitem(sys.modules, "a_library", ModuleType("a_library"))
            raise ImportError
        assert not gc.isenabled() and gc.get_freeze_count() > 1000
    finally:
        gc.unfreeze()
        gc.enable()
