"""Results, appended as they arrive, so that a killed run loses only what was being computed."""

import json
import os
import time
from io import FileIO
from pathlib import Path

from holieval.core.request import RequestResult, result_json
from holieval.store.files import parse_result, write_error, write_texts

_SYNC_SECONDS = 5  # the system has each line at once; this bounds what a power cut takes
_FAILURE = b'"result":{"completions":[],"error":'  # no reply can imitate this, since JSON escapes its quotation marks


def _line(key: str, result: RequestResult) -> str:
    return f'{{"request":{json.dumps(key)},"result":{result_json(result)}}}'


def count_answers(path: Path) -> int:
    """The number of successful results in a journal. It parses no line, since `serve` asks at each refresh."""
    try:
        with path.open("rb") as file:
            return sum(line.endswith(b"\n") and _FAILURE not in line for line in file)
    except OSError:
        return 0


class Journal:
    """A run's journal.jsonl. The file is opened at the first result."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: FileIO | None = None
        self._synced = time.monotonic()

    def read(self) -> dict[str, RequestResult]:
        """The successful results, by their keys. A torn or damaged line is dropped, so its request runs again."""
        results = {}
        for line in self.path.read_bytes().split(b"\n")[:-1] if self.path.exists() else ():
            try:
                record = json.loads(line)
                result = parse_result(record["result"])
                if result.has_content:
                    results[record["request"]] = result
            except (ValueError, KeyError, TypeError):
                continue
        return results

    def append(self, key: str, result: RequestResult) -> None:
        data = _line(key, result).encode() + b"\n"
        try:  # `writing` would cost as much as the write
            file = self._file = self._file or self._open()
            while data:
                data = data[file.write(data) :]
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise write_error(self.path, error) from error

    def rewrite(self, results: dict[str, RequestResult]) -> None:
        """Replaces the journal with one that has only these results."""
        self.close()
        write_texts(
            self.path, (_line(key, result) for key, result in results.items()), "", "\n", "\n" if results else ""
        )

    def _open(self) -> FileIO:
        file = FileIO(self.path, "a+")
        file.seek(0)
        file.truncate(file.readall().rfind(b"\n") + 1)  # or the next line would join a torn one
        return file

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None
