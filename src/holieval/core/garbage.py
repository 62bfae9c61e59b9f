"""Keeps Python's garbage collector out of the stages that only build objects."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rare_collection() -> Iterator[None]:
    """Makes garbage collection rare, which speeds up work that builds many objects and keeps them all.

    No model may run inside it, since a cycle there can hold a GPU's memory.
    """
    before = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def importing_libraries() -> Iterator[None]:
    """A block of imports, whose objects go straight to the oldest generation without being searched for garbage.

    torch and transformers make half a million objects that last as long as the process. Searching those again and
    again as they come would take a fifth of the time.
    """
    modules_before = len(sys.modules)
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # Unfreezing would also undo a freeze of the program's own. Python 3.12 starts with a few hundred frozen.
        if len(sys.modules) > modules_before and gc.get_freeze_count() < 1000:
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


@contextmanager
def rare_full_collection() -> Iterator[None]:
    """Makes only those collections rare that visit every object. A model's short-lived cycles are freed as usual."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
    try:
        yield
    finally:
        gc.set_threshold(young, middle, old)
