"""Writing files so that a reader, or a crash, never sees half of one."""

import errno
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TextIO

from holieval.core.plain import to_plain
from holieval.core.request import RequestResult
from holieval.errors import StoreError

_BUFFER_BYTES = 2**18
# People search results.jsonl as text, so it has the usual spaces. A client's numbers may be NumPy's.
_spaced_json = json.JSONEncoder(check_circular=False, default=to_plain).encode


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns an OSError into a StoreError that names the path."""
    try:
        yield
    except OSError as error:
        raise write_error(path, error) from error


def write_error(path: Path, error: OSError) -> StoreError:
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    fix = "free some space or choose another --output-path" if is_full else "choose another --output-path"
    return StoreError(
        f"cannot write {path}: {error.strerror or error}. What was saved is intact; {fix}, and repeat the command."
    )


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Yields a temporary file, which takes the place of `path` once it is complete."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with writing(path):
            with temporary.open("w", buffering=_BUFFER_BYTES, encoding="utf-8", newline="\n") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value, indent=2) + "\n")


def write_items(
    path: Path, items: Iterable[Any], before: str = "[\n", between: str = ",\n", after: str = "\n]\n"
) -> None:
    """Writes JSON with one item on each line. Indenting would triple a large file."""
    write_texts(path, map(_spaced_json, items), before, between, after)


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
def _result_reader() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(RequestResult)


def parse_result(plain: Any) -> RequestResult:
    """The result that a JSON value stands for. Raises ValueError if it is not one."""
    return _result_reader().validate_python(plain)
