"""One run's folder: its name, its lock and its manifest.

- `format_version`, `status`, `error`, `started`, `finished`: `error` is the first one; times are in UTC.
- `name`, `suite`, `task`, `protocol`, `scenario`, `benchmark_version`: what was run. `task` is the other tool's name
  for it.
- `served`, `changed_settings`: the models that a server named, and the settings that it did not use as asked.
- `model`, `model_deployment`, `model_fingerprint`, `window`: the model, all that can change its replies, and how many
  tokens it reads.
- `helpers`: each second model's `model` and `kind`.
- `client`: how the requests were computed, such as the engine's path or the workers.
- `data_hash`, `data_paths`, `data_revisions`: the hash of the instances; the local files that they came from; the
  commit of each data set that was read from the Hub.
- `versions`, `hardware`, `command`: the software; the machine; the command that repeats the run, without secrets.
- `rescored`: for each rescoring its `time`, `holieval` version, added `metrics`, and `changes` as `[before, after]`.
- `command_id`: under `--disable-cache`, a random id that the runs of one command share. Until that command ends, the id
  is also in a file `.unfinished-*.json` in the output path, by which a repeat knows the runs that it has finished.
- `computed`, `n_eval`: when the model last answered, which a repeat that only scores again leaves as it is; the run's
  size.
- `label`, `prompt`: the run's label and the name of its prompt. run_spec.json has them too, and in `usual_settings` the
  values that they replaced.
- `code`: a digest of each piece of your own code, under a label such as `metric mine`.
- `files`: the CRC-32 of each result file and of the journal, without carriage returns.
- `stopping_rule`: under `--until-decided`, the `margin`, `level` and `largest_cluster` by which `compare` tests the
  run.
- `identity`, `stamp`, `stated`: digests by which a repeated command tells whether to resume, score again or start
  another run.
- `n_whole`, `data_sets`: the size of the whole split; the Hub ids that were read.

The status is one of these:

- `complete`: every request has a result.
- `incomplete`: some failed, and the scores leave their instances out.
- `partial`: a budget stopped it, and the scores cover what was answered.
- `failed`, `interrupted`, `running`: there are no scores; a killed run stays `running`.
- `dry_run`: prompts only.
"""

import hashlib
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from holieval.errors import StoreError
from holieval.store.files import read_json, write_json, writing
from holieval.store.journal import Journal
from holieval.store.swap import MANIFEST, delete, finish_swap

FORMAT_VERSION = 1
RESULT_FILES = (
    "run_spec.json",
    "scenario.json",
    "scenario_state.json",
    "stats.json",
    "per_instance_stats.json",
    "metrics.json",
    "results.jsonl",
)
JOURNAL = "journal.jsonl"
IDENTITY_FILE = ".identity"
"""The part of the manifest that says whose replies the journal has, for when the manifest is damaged."""
SCORED = ("complete", "incomplete", "partial", "dry_run")
"""The statuses under which the result files are those of the manifest's run."""
ATTEMPTS = "attempts"
"""The folder, beside `runs`, for the runs that have not earned the place of the run with their name."""
_LOCK = ".lock"
_LONGEST_NAME = 200
_FORBIDDEN = re.compile(r'[\x00-\x1f/\\:*?"<>|]' if os.name == "nt" else r"[\x00-\x1f/]")


def now() -> str:
    """The time, as manifests give it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def suite_folder(run_folder: Path) -> Path:
    """The folder of the run's suite. For an attempt it is the one under `runs`, where the run would go."""
    suite = run_folder.parent
    return suite.parent.with_name("runs") / suite.name if suite.parent.name == ATTEMPTS else suite


def folder_name(run_name: str) -> str:
    """The run's name, unless the file system would refuse it."""
    name = _FORBIDDEN.sub("_", run_name)
    if name == run_name and len(name.encode()) <= _LONGEST_NAME and name.strip("."):
        return name
    mark = hashlib.sha256(run_name.encode()).hexdigest()[:12]
    return f"{name.encode()[: _LONGEST_NAME - 13].decode(errors='ignore')}~{mark}"


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """The folder's manifest, or None if it cannot be read. A swap of runs that a kill cut short is finished first."""
    with suppress(OSError):  # a reader may not be allowed to write
        finish_swap(folder)
    return _read_manifest_file(folder, MANIFEST)


def _read_manifest_file(folder: Path, name: str) -> dict[str, Any] | None:
    try:
        manifest = read_json(folder / name)
    except StoreError:
        return None
    if not isinstance(manifest, dict) or not isinstance(manifest.get("format_version"), int):
        return None
    if manifest["format_version"] > FORMAT_VERSION:
        raise StoreError(
            f"{folder} has format {manifest['format_version']}, and this holieval reads up to {FORMAT_VERSION}. "
            "Upgrade holieval, or use another --suite."
        )
    return manifest


def is_sound(manifest: dict[str, Any]) -> bool:
    """Whether a manifest has the fields that every reader needs."""
    return all(isinstance(manifest.get(key), str) for key in ("name", "model", "status"))


class RunFolder:
    """A folder that a run writes to. `manifest` is empty until the run has begun."""

    def __init__(self, suite_path: Path, run_name: str) -> None:
        self.path = suite_path / folder_name(run_name)
        self.journal = Journal(self.path / JOURNAL)
        self.manifest: dict[str, Any] = {}
        self._lock = FileLock(self.path / _LOCK, timeout=0)

    def contents(self) -> list[Path]:
        """All that it holds, less the lock and what a killed process was still writing."""
        items = self.path.iterdir() if self.path.is_dir() else ()
        return [item for item in items if item.name != _LOCK and not _is_temporary(item)]

    def holds_results(self) -> bool:
        """Whether it holds anything but a dry run or a bare manifest. A run that HELM wrote counts."""
        manifest = read_manifest(self.path)
        items = [item for item in self.contents() if item.name not in (MANIFEST, IDENTITY_FILE)]
        if manifest and manifest.get("status") == "dry_run":
            # Another program may have written here since the dry run.
            ended = (self.path / MANIFEST).stat().st_mtime_ns
            return any(item.stat().st_mtime_ns > ended for item in items)
        return bool(items)

    def lock(self) -> None:
        try:
            with writing(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
                self._lock.acquire()
        except StoreError as error:
            if isinstance(error.__cause__, Timeout):
                message = f"another process is writing {self.path}. Wait for it, or use another --suite."
                raise StoreError(message) from None
            raise

    def saved_manifest(self) -> dict[str, Any] | None:
        """The manifest on disk. If that is damaged, a stand-in with the run's identity, marked `is_stand_in`."""
        if (manifest := read_manifest(self.path)) and is_sound(manifest):
            return manifest
        identity = _read_manifest_file(self.path, IDENTITY_FILE)
        if identity is None:
            return None
        status = "interrupted"
        with suppress(StoreError, LookupError, TypeError):
            status = read_json(self.path / "metrics.json")["status"]
        return identity | {"status": status, "files": {}, "is_stand_in": True}

    def clear(self) -> None:
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            delete(self.contents())

    def begin(self, manifest: dict[str, Any]) -> None:
        """Writes a run's first manifest."""
        with writing(self.path):
            delete(filter(_is_temporary, self.path.iterdir()))
        self.manifest = {"format_version": FORMAT_VERSION, **manifest}
        self.update()
        tools = {label: found for label, found in manifest["code"].items() if label.startswith("tool ")}
        identity = {"format_version": FORMAT_VERSION, "identity": manifest["identity"], "code": tools}
        if manifest["status"] != "dry_run":
            write_json(self.path / IDENTITY_FILE, identity)

    def update(self, **fields: Any) -> None:
        self.manifest |= fields
        write_json(self.path / MANIFEST, self.manifest)

    def close(self) -> None:
        self.journal.close()
        self._lock.release()


def _is_temporary(item: Path) -> bool:
    return item.name.startswith(".") and item.suffix == ".tmp"
