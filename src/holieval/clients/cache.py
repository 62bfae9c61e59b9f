"""The request cache, and the Client wrapper that consults it.

A result is cached under a hash of the request and the model's *fingerprint*: the Hub commit or the content of the
weights, config and tokenizer files; any adapter; the dtype; the options that bear on text or precision; and the
engine's revision. So other weights in the same folder get no hit. The device and the batch size are not in the key,
since they change results only by rounding. `--engine` is, so that `--engine plain` really checks the fast path.

A loaded model is identified afresh for each call, by its weights and buffers, its config, its modules with their
settings, and any `torch.autocast` around the call. If it has a hook, a class or a replaced function of your own, which
could read anything, none of its results are reused.

A model from a folder is copied out of its files as it loads, so a newer checkpoint written over them does not change a
run in progress. Files that change between the fingerprint and the end of loading stop the run.

The cache is in `--cache-dir`, `HOLIEVAL_CACHE_DIR` or your cache folder. `--disable-cache` turns off the cache of
results; file hashes and prepared tokenizers are still kept there, under `memo/`, and can be deleted at any time. So can
what is kept there about your own data files while the cache is on: their recipes, and what their reading reported.

Several processes may share one cache. A damaged one is renamed to `*.damaged-*` and begun again. If it cannot be
written, the run goes on without it; if the run folder cannot, the run stops with a message and can be resumed.
"""

import json
import logging
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

from holieval.clients.client import Client
from holieval.core.frozen import quick_replace
from holieval.core.plain import compact_json, digest
from holieval.core.request import Request, RequestResult, result_json
from holieval.errors import StoreError
from holieval.store.files import parse_result

log = logging.getLogger("holieval")

_TABLE = "results"
_KEYS_PER_QUERY = 500
_FLUSH_SECONDS = 2
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_MODEL = "CASE WHEN json_valid(value) THEN json_extract(value, '$.model') END"
_SAVED = "CASE WHEN json_valid(value) THEN json_extract(value, '$.saved') END"


class RequestCache:
    """An SQLite file of results, which several processes may share. When it fails, the run goes on without it.

    sqlitedict's thread dies, and its caller then hangs, if a row cannot be fetched or a commit fails. So it is used
    only to write, and processes take turns.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / "requests-v1.sqlite"
        self._usable = True

    def get(self, keys: Sequence[str]) -> dict[str, RequestResult]:
        """The saved results under those of the keys that have one."""
        found = {}
        for start in range(0, len(keys), 20 * _KEYS_PER_QUERY):
            for key, value in self._select(keys[start : start + 20 * _KEYS_PER_QUERY]):
                with suppress(ValueError, TypeError):  # a damaged value is a miss
                    if (result := parse_result(json.loads(value))).has_content:
                        found[key] = result
        return found

    def _select(self, keys: Sequence[str]) -> list[tuple[str, bytes]]:
        rows: list[tuple[str, bytes]] = []
        if self._usable and self.path.exists():
            with self._guard(), self._open() as database:
                for start in range(0, len(keys), _KEYS_PER_QUERY):
                    some = tuple(keys[start : start + _KEYS_PER_QUERY])
                    marks = ",".join("?" * len(some))
                    query = f"SELECT key, CAST(value AS BLOB) FROM {_TABLE} WHERE key IN ({marks})"
                    rows += database.execute(query, some)
        return rows

    def put(self, results: dict[str, RequestResult], model: str | None = None) -> None:
        """Saves results by their keys, labelled with the model's name for `holieval cache`."""
        if not results or not self._usable:
            return
        from sqlitedict import SqliteDict

        logging.getLogger("sqlitedict").setLevel(logging.CRITICAL)  # it logs a traceback for what it then raises
        options = {"journal_mode": "WAL", "encode": json.dumps, "decode": json.loads, "outer_stack": False}
        label = compact_json({"model": model, "saved": int(time.time())})
        # The label's fields join those of each result. SQLite is quickest at keys that come in their order.
        rows = [(key, f"{result_json(results[key])[:-1]},{label[1:]}") for key in sorted(results)]
        with self._guard(), self._open(), SqliteDict(str(self.path), _TABLE, **options) as table:
            table.conn.execute("BEGIN")
            # `update` would pass each row to sqlitedict's thread by itself, which takes longer than writing it.
            for start in range(0, len(rows), _KEYS_PER_QUERY):
                some = rows[start : start + _KEYS_PER_QUERY]
                marks = ",".join(["(?,?)"] * len(some))
                table.conn.execute(f"REPLACE INTO {_TABLE} (key, value) VALUES {marks}", tuple(chain(*some)))
            table.conn.select_one("COMMIT")  # unlike commit(), a statement that fails is raised here

    def contents(self) -> list[tuple[str | None, int, int, int | None]]:
        """For each model: its name, its number of results, their bytes, and when the latest was saved."""
        query = f"SELECT {_MODEL}, count(*), sum(length(value)), max({_SAVED}) FROM {_TABLE} GROUP BY 1 ORDER BY 1"
        with self._managed() as database:
            return database.execute(query).fetchall()

    def prune(self, model: str | None = None, before: float | None = None) -> int:
        """Removes the results of that model that were saved before that time, and returns their number."""
        condition = f"(:model IS NULL OR {_MODEL} = :model) AND (:before IS NULL OR coalesce({_SAVED}, 0) < :before)"
        with self._managed() as database:
            removed = database.execute(f"DELETE FROM {_TABLE} WHERE {condition}", {"model": model, "before": before})
            database.execute("VACUUM")
            return removed.rowcount

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        from filelock import FileLock

        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.path}.lock", timeout=120):
            try:
                with closing(sqlite3.connect(self.path, isolation_level=None)) as database:
                    database.execute("PRAGMA journal_mode = WAL")
                    database.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (key TEXT PRIMARY KEY, value BLOB)")
                    yield database
            except sqlite3.Error as error:
                if _is_damage(error):
                    self._set_aside(error)
                raise

    def _set_aside(self, error: Exception) -> None:
        target = self.path.with_name(f"{self.path.name}.damaged-{time.time_ns()}")
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{target}{suffix}")
        log.warning(
            "The cache was damaged (%s), so it was moved to %s and a new one was started. Saved runs are not affected.",
            error,
            target,
        )

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Turns a failure of the cache into a warning, so that the run goes on."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if not _is_damage(error):
                self._usable = False
                log.warning(
                    "The cache %s cannot be used (%s), so the command goes on without it. To use another, give "
                    "--cache-dir.",
                    self.path,
                    error,
                )

    @contextmanager
    def _managed(self) -> Iterator[sqlite3.Connection]:
        """Opens the cache for `holieval cache`, where a failure is an error."""
        try:
            with self._open() as database:
                yield database
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"cannot use the cache {self.path}: {error}") from error


def _is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE


class CachingClient(Client):
    """Answers from the cache where it can, and saves what the wrapped client computes.

    `can_reuse` is the model's own `Client.can_reuse`. A server's name and address do not show which weights it holds.
    """

    def __init__(
        self,
        client: Client,
        cache: RequestCache,
        fingerprint: dict[str, Any],
        name: str = "",
        can_reuse: Callable[[RequestResult], bool | None] = lambda cached: True,
    ) -> None:
        self.client, self.cache, self.name = client, cache, name
        self._model, self._can_reuse = digest(fingerprint), can_reuse

    def execute(self, requests: Sequence[Request]) -> Iterator[tuple[int, RequestResult]]:
        keys = [sha256(f"{self._model}:{request.digest}".encode()).hexdigest() for request in requests]
        saved = self.cache.get(keys)
        verdicts = [key in saved and self._can_reuse(saved[key]) for key in keys]
        hits = [index for index, can in enumerate(verdicts) if can]
        yield from ((index, quick_replace(saved[keys[index]], cached=True)) for index in hits)
        misses = [index for index, can in enumerate(verdicts) if can is False]
        doubtful = [index for index, can in enumerate(verdicts) if can is None]
        if doubtful and not misses:  # one fresh reply shows which model answers today
            misses.append(doubtful.pop(0))
        yield from self._computed(requests, keys, misses)
        outdated = []
        for index in doubtful:
            if self._can_reuse(saved[keys[index]]):
                yield index, quick_replace(saved[keys[index]], cached=True)
            else:
                outdated.append(index)
        yield from self._computed(requests, keys, outdated)

    def _computed(
        self, requests: Sequence[Request], keys: list[str], wanted: list[int]
    ) -> Iterator[tuple[int, RequestResult]]:
        """The results of the requests at the `wanted` positions, which are saved as they arrive."""
        if not wanted:
            return
        fresh: dict[str, RequestResult] = {}
        flushed = time.monotonic()
        writer = ThreadPoolExecutor(1)  # so that no request waits for the disk, or for another process's turn
        try:
            for position, result in self.client.execute([requests[index] for index in wanted]):
                if result.has_content:
                    fresh[keys[wanted[position]]] = result
                yield wanted[position], result
                if time.monotonic() - flushed > _FLUSH_SECONDS:
                    writer.submit(self.cache.put, fresh, self.name)
                    fresh, flushed = {}, time.monotonic()
        finally:
            writer.shutdown()
            self.cache.put(fresh, self.name)
