"""Dataclasses as JSON values, and digests of those."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any

_SCALARS = {str, int, float, bool, type(None)}
_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode
UNSAVED = {"saved": False}
"""Field metadata for what can be derived again and would swell the files."""


def to_plain(value: Any) -> Any:
    """Dicts, lists and scalars only. As in HELM's files, a field that is None is left out."""
    return _converter(type(value))(value)


def _new_converter(cls: type) -> Callable[[Any], Any]:
    """The function that makes values of this type plain."""
    if cls in _SCALARS:
        return lambda value: value
    if dataclasses.is_dataclass(cls):
        return _dataclass_converter(cls)
    return _plain_list if issubclass(cls, list | tuple) else _plain_other


_converter: Callable[[type], Callable[[Any], Any]] = cache(_new_converter)


def _dataclass_converter(cls: type) -> Callable[[Any], dict[str, Any]]:
    """A function with a line for each saved field. Large runs spend much time here, and a loop takes twice as long."""
    lines = ["def convert(value):", "record = {}"]
    for field in dataclasses.fields(cls):
        if field.metadata.get("saved", True):
            plain = "item if type(item) in scalars else converter(type(item))(item)"
            lines.append(f"if (item := value.{field.name}) is not None: record[{field.name!r}] = {plain}")
    names: dict[str, Any] = {"scalars": _SCALARS, "converter": _converter}
    exec("\n    ".join([*lines, "return record"]), names)
    return names["convert"]


def _plain_list(items: Iterable[Any]) -> list[Any]:
    return [item if type(item) in _SCALARS else _converter(type(item))(item) for item in items]


def _plain_other(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted((to_plain(item) for item in value), key=str)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def compact_json(value: Any) -> str:
    """ASCII JSON without spaces, for the large files."""
    return _ascii_json(_plain_encoder(), value)


def spaced_json(value: Any) -> str:
    """ASCII JSON on one line, with a space after each comma and colon, for files that people search as text."""
    return _ascii_json(_plain_encoder(), value, indent=0).replace(",\n", ", ").replace("\n", "")


def record_json(record: Any) -> str:
    """The `compact_json` of a dataclass's plain form, without building that form. No field may be `UNSAVED`."""
    return _ascii_json(_record_encoder(type(record)), record)


@cache
def _plain_encoder() -> Callable[..., bytes]:
    """pydantic's encoder, which takes a third of the time of Python's."""
    from pydantic_core import to_json

    return to_json


def _new_record_encoder(cls: Any) -> Callable[..., bytes]:
    from pydantic import ConfigDict, TypeAdapter

    # A bare dataclass takes no config, but inside a union it inherits one.
    adapter = TypeAdapter[Any](cls | None, config=ConfigDict(ser_json_inf_nan="constants"))
    return partial(adapter.serializer.to_json, exclude_none=True, warnings=False)


_record_encoder: Callable[[type], Callable[..., bytes]] = cache(_new_record_encoder)


def _ascii_json(encode: Callable[..., bytes], value: Any, indent: int | None = None) -> str:
    try:
        encoded = encode(value, indent=indent, fallback=to_plain)  # a client's numbers may be NumPy's
        if not encoded.isascii():  # the encoder that escapes is several times slower, even with nothing to escape
            encoded = encode(value, indent=indent, fallback=to_plain, ensure_ascii=True)
        return encoded.decode()
    except ValueError:  # half of a surrogate pair, which only Python's escapes
        return json.dumps(value, indent=indent, separators=(",", ":") if indent is None else None, default=to_plain)


def digest(value: Any) -> str:
    """The SHA-256 of the value's JSON form, in hexadecimal."""
    return hashlib.sha256(_sorted_json(to_plain(value)).encode()).hexdigest()
