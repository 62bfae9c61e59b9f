"""Tells whether the files of a run folder are as they were written.

Every reader checks a run's files against the manifest's `files`. A file that is missing, cut or unreadable is named:
`load`, `compare` and `rescore` stop, and a report leaves the run out. A warning names a damaged journal, and a
well-formed file that was changed after its run. A folder from holieval 0.1 has no checksums, so there each file must
parse, and `results.jsonl` and the journal must have a line for everything in `scenario_state.json`.

Repeating the run's command mends the folder from the journal or, if that is the damaged file, from
`scenario_state.json`. The model is asked only for what both have lost.
"""

import json
import logging
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

from holieval.errors import StoreError
from holieval.store.files import read_json
from holieval.store.folder import IDENTITY_FILE, JOURNAL, RESULT_FILES, SCORED, is_sound, read_manifest
from holieval.store.swap import MANIFEST

log = logging.getLogger("holieval")

_CHECKED_FILES = (*RESULT_FILES, JOURNAL)
_Stamp = tuple[int, int, int, int] | None


def is_our_run(folder: Path) -> bool:
    """Whether holieval ran in this folder, even if its manifest is gone. HELM's own folders have neither file."""
    return any((folder / name).exists() for name in (MANIFEST, JOURNAL))


def read_whole_manifest(folder: Path) -> dict[str, Any]:
    """The manifest of a run whose result files can all be read whole. Raises StoreError, which names the others.

    A warning names a damaged journal, from which no score is read, and a well-formed file that someone has edited.
    """
    manifest = read_manifest(folder)
    if manifest is None or not is_sound(manifest):
        raise _damage_error(folder, [MANIFEST])
    changed = damaged_files(folder, manifest)
    if not changed:
        return manifest
    if read_manifest(folder) != manifest:  # another process has just written the run again
        return read_whole_manifest(folder)
    if broken := [name for name in _broken_files(folder) if name in changed and name != JOURNAL]:
        raise _damage_error(folder, broken)
    for name in changed:
        _warn_once(folder / name, _stamp(folder / MANIFEST), _stamp(folder / name))
    return manifest


def _damage_error(folder: Path, names: list[str]) -> StoreError:
    first, *others = names
    also = f", as well as {' and '.join(others)}" if others else ""
    return StoreError(f"{folder / first} is damaged{also}. Repeat the run's command, which mends the folder.")


@lru_cache(maxsize=1024)  # a command may read a run several times
def _warn_once(path: Path, *stamps: _Stamp) -> None:
    log.warning("%s is damaged, or was edited after its run. Repeat the run's command, which mends the folder.", path)


def checksums(folder: Path) -> dict[str, str]:
    """The checksum of each of a run's files, for `files` in its manifest."""
    return {name: found for name in _CHECKED_FILES if (found := checksum(folder / name))}


def damaged_files(folder: Path, manifest: dict[str, Any]) -> list[str]:
    """The names of the files that are missing, cut or changed. A run without scores has none to check."""
    if manifest.get("is_stand_in"):
        return [MANIFEST, *_broken_files(folder)] if manifest["status"] in SCORED else [MANIFEST]
    if manifest.get("status") not in SCORED:
        return []
    if isinstance(saved := manifest.get("files"), dict):
        damaged = [name for name in _CHECKED_FILES if name in saved and checksum(folder / name) != saved[name]]
    elif manifest["status"] == "partial" and not (folder / "metrics.json").exists():
        damaged = []  # it was stopped before its first answer
    else:
        damaged = list(_broken_files(folder))
    # An uploaded copy has neither the journal nor the identity file.
    if JOURNAL in damaged and not (folder / JOURNAL).exists() and not (folder / IDENTITY_FILE).exists():
        damaged.remove(JOURNAL)
    return damaged


def _stamp(path: Path) -> _Stamp:
    """What changes whenever the file does. None if it is missing."""
    try:
        facts = path.stat()
    except OSError:
        return None
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


def checksum(path: Path) -> str | None:
    """A file's checksum, which is worked out again only if the file has changed. None if it cannot be read."""
    return _read_checksum(path.absolute(), _stamp(path))


@lru_cache(maxsize=16384)
def _read_checksum(path: Path, stamp: _Stamp) -> str | None:
    """CRC-32 of the file without carriage returns, which JSON never holds and which git adds on Windows."""
    crc = 0
    try:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                crc = zlib.crc32(chunk.replace(b"\r", b""), crc)
    except OSError:
        return None
    return f"{crc:08x}"


def _broken_files(folder: Path) -> tuple[str, ...]:
    """The files whose damage shows without a checksum."""
    return _find_broken_files(folder.absolute(), tuple(_stamp(folder / name) for name in _CHECKED_FILES))


@lru_cache(maxsize=2048)
def _find_broken_files(folder: Path, stamps: tuple[_Stamp, ...]) -> tuple[str, ...]:
    """Each file must parse, and results.jsonl and the journal must have a line for all in scenario_state.json."""
    damaged, least_lines = [], {"results.jsonl": 1, JOURNAL: 0}
    for name in (name for name in RESULT_FILES if name not in least_lines):
        try:
            document = read_json(folder / name)
            is_whole = isinstance(document, list) if name.endswith("stats.json") else isinstance(document, dict)
            if not is_whole or document == {}:
                damaged.append(name)
            elif name == "scenario_state.json":
                least_lines = _least_lines(document["request_states"])
        except (StoreError, LookupError, TypeError, AttributeError):
            damaged.append(name)
    return (*damaged, *(name for name, least in least_lines.items() if _count_json_lines(folder / name) < least))


def _least_lines(states: list[dict[str, Any]]) -> dict[str, int]:
    """results.jsonl has a line for each instance, trial and repeat, and the journal one for each answered prompt."""
    attempts = {
        (json.dumps(state["instance"]), state.get("train_trial_index"), state.get("repeat_index")) for state in states
    }
    answered = {state["request"]["prompt"] for state in states if state.get("result", {}).get("success")}
    return {"results.jsonl": len(attempts), JOURNAL: len(answered)}


def _count_json_lines(path: Path) -> int:
    count = 0
    try:
        with path.open("rb") as file:
            for line in file:
                try:
                    count += isinstance(json.loads(line), dict)
                except ValueError:
                    continue
    except OSError:
        return 0
    return count
