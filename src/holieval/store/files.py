"""Writing files so that a reader, or a crash, never sees half of one."""

import errno
import json
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TextIO

from holieval.core.plain import spaced_json
from holieval.core.request import RequestResult
from holieval.errors import StoreError

_BUFFER_BYTES = 2**18
_commit_elsewhere: ContextVar[Callable[[Path, Path], None] | None] = ContextVar("commit", default=None)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns an OSError into a StoreError that names the path, which is in the output path."""
    try:
        yield
    except OSError as error:
        raise write_error(path, error) from error


@contextmanager
def writing_elsewhere(path: Path, option: str = "place") -> Iterator[None]:
    """As `writing`, for a path that another option chooses. The errors of the writes inside it name that one too."""
    try:
        with writing(path):
            yield
    except StoreError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        raise write_error(path, error.__cause__, option) from error.__cause__


def write_error(path: Path, error: OSError, option: str = "--output-path") -> StoreError:
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    fix = f"free some space or choose another {option}" if is_full else f"choose another {option}"
    return StoreError(
        f"cannot write {path}: {error.strerror or error}. What was saved is intact; {fix}, and repeat the command."
    )


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Yields a temporary file, which takes the place of `path` once it is complete."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with writing(path), temporary.open("w", buffering=_BUFFER_BYTES, encoding="utf-8", newline="\n") as file:
            yield file
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    (_commit_elsewhere.get() or _commit)(temporary, path)


def _commit(temporary: Path, path: Path) -> None:
    """Waits until the disk has the temporary file, and renames it."""
    try:
        with writing(path):
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def committing_in_background(afterwards: Callable[[Path], object] = lambda path: None) -> Iterator[None]:
    """Within the block, threads wait for the disk while the next file is written. Write no file twice in it.

    The files are in their places only when the block ends. Each one's thread then gives its path to `afterwards`.
    """

    def commit_and_go_on(temporary: Path, path: Path) -> None:
        _commit(temporary, path)
        afterwards(path)

    commits: list[Future[None]] = []
    with ThreadPoolExecutor(thread_name_prefix="holieval-disk") as pool:
        token = _commit_elsewhere.set(lambda *paths: commits.append(pool.submit(commit_and_go_on, *paths)))
        try:
            yield
        finally:
            _commit_elsewhere.reset(token)
    for commit in commits:
        commit.result()


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value, indent=2) + "\n")


def write_items(
    path: Path, items: Iterable[Any], before: str = "[\n", between: str = ",\n", after: str = "\n]\n"
) -> None:
    """Writes JSON with one item on each line. Indenting would triple a large file."""
    write_texts(path, map(spaced_json, items), before, between, after)


def write_texts(
    path: Path, texts: Iterable[str], before: str = "[\n", between: str = ",\n", after: str = "\n]\n"
) -> None:
    """As `write_items`, for items that are JSON already."""
    with replacing(path) as file:
        file.write(before)
        for position, text in enumerate(texts):
            file.write(between + text if position else text)
        file.write(after)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise StoreError(f"cannot read {path}: {error}") from error


@cache
def reader_of(cls: Any) -> Callable[[Any], Any]:
    """A function that makes an object of this class from a JSON value, or raises ValueError. It is slow to build."""
    from pydantic import TypeAdapter

    return TypeAdapter(cls).validate_python


def parse_result(plain: Any) -> RequestResult:
    """The result that a JSON value stands for. Raises ValueError if it is not one."""
    return reader_of(RequestResult)(plain)
