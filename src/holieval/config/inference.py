"""What a plan infers from a scenario's instances, such as its recipe.

For a user's own file the answers are kept in the cache folder, under a hash of the file. A finished run is thus
recognised without parsing the file again.
"""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from holieval.clients.memo import Memo
from holieval.core.plain import digest, to_plain
from holieval.core.spec import ScenarioSpec
from holieval.data.files.table import MAX_BYTES
from holieval.errors import DataError
from holieval.scenarios.custom import Custom
from holieval.scenarios.loader import ScenarioData, ScenarioLoader
from holieval.scenarios.scenario import SCENARIOS
from holieval.store.files import reader_of
from holieval.store.provenance import Stamps

T = TypeVar("T")


class Inference:
    """Answers one command's questions about instances."""

    def __init__(self, loader: ScenarioLoader) -> None:
        self.loader, self._memo = loader, Memo(loader.settings.cache_path)
        self._file_hashes: dict[str, list[str] | None] = {}
        self._data_hashes: dict[str, str] = {}

    def answer(self, spec: ScenarioSpec, question: object, kind: Any, infer: Callable[[ScenarioData], T]) -> T:
        """What `infer` makes of the scenario's data. It must be of the type `kind`.

        `question` tells it from the other things that are inferred.
        """
        key = digest(spec)
        if key not in self._file_hashes:
            self._file_hashes[key] = self._hash_files(spec)
        if self._file_hashes[key] is None:
            return infer(self.loader.load(spec))
        notices = self.loader.notices(spec)

        def read() -> dict[str, Any]:
            data = self.loader.load(spec)
            if self._hash_files(spec) != self._file_hashes[key]:
                raise DataError(f"the data of {spec.args['path']} changed while it was read. Repeat the command.")
            return {"answer": to_plain(infer(data)), "data_hash": data.digest, "notices": notices.levels}

        found = self._memo.get(["inference", self._own_stamp, spec, question, self._file_hashes[key]], read)
        notices.recall(found["notices"])
        self._data_hashes[key] = found["data_hash"]
        return reader_of(kind)(found["answer"])

    def data_hash(self, spec: ScenarioSpec) -> str | None:
        """The digest of the scenario's instances, if they come from a user's file that has been asked about."""
        return self._data_hashes.get(digest(spec))

    @cached_property
    def _own_stamp(self) -> str:
        """What changes with holieval's code, which may then read the same file in another way."""
        return Stamps(self.loader.settings)(())

    def _hash_files(self, spec: ScenarioSpec) -> list[str] | None:
        """The hashes of the files that alone decide the instances. None for any other source, or a faulty one."""
        if self.loader.settings.disable_cache or SCENARIOS.get(spec.class_name) is not Custom:
            return None
        paths = [Path(name).expanduser() for name in (spec.args["path"], spec.args.get("train")) if name is not None]
        try:
            if all(path.is_file() and path.stat().st_size <= MAX_BYTES for path in paths):
                return [self._memo.file_hash(path) for path in paths]
        except OSError:  # the scenario names the fault
            pass
        return None
