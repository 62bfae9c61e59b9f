"""Lets a command with --disable-cache resume, although it computes finished runs afresh.

While such a command is unfinished, a file in the output folder holds a random id, which also goes into the manifests
of its runs. A repeat finds the id, and so can tell the runs that it has finished from those that were there before.
"""

import uuid
from collections.abc import Sequence
from contextlib import suppress

from holieval.core.plain import digest
from holieval.core.settings import Settings
from holieval.errors import StoreError
from holieval.store.files import read_json, write_json


class AfreshCommand:
    """The record of the command that has these runs. If it cannot be written, a repeat computes them all again."""

    def __init__(self, settings: Settings, run_names: Sequence[str]) -> None:
        key = digest([settings.suite, sorted(run_names)])[:16]
        self._path = settings.suite_path.parent.parent / f".unfinished-{key}.json"
        self._is_dry = settings.dry_run
        self._is_needed = settings.disable_cache and not settings.dry_run and len(run_names) > 1

    def begin(self) -> str | None:
        """The id of the unfinished command that this one repeats, or else a new id. None if it needs none."""
        if not self._is_needed:
            return None
        with suppress(StoreError):
            return str(read_json(self._path))
        command_id = uuid.uuid4().hex
        with suppress(OSError, StoreError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_json(self._path, command_id)
        return command_id

    def end(self) -> None:
        """Call it once every run has had its turn, with or without --disable-cache. The next command starts afresh."""
        if not self._is_dry:
            with suppress(OSError):
                self._path.unlink()
