"""Where a run is written, and when it takes the place of the run that has its name.

A limit, the weights and a file's content are not part of a run's name, so several runs can want one folder.

- A complete run keeps the folder until a complete run of at least as many instances is ready. The old one then moves to
  `<output path>/replaced/`. A kill during the swap leaves one of the two, whole.
- Until then the newer run is in `<output path>/attempts/`, and a line says so. That is where a quick `--limit 3`, a
  mistyped URL and an interrupted repeat end. `he.run` returns it, repeating its command resumes it, and
  `he.load("benchmark_output/attempts")` reads it. To rank it, give it a `--suite` of its own.
- An unfinished run keeps the folder against one with fewer scores. If it is displaced, it resumes from `attempts/`.
"""

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from holieval.core.plain import digest
from holieval.errors import StoreError
from holieval.store.files import read_json, writing
from holieval.store.folder import ATTEMPTS, JOURNAL, RunFolder, now
from holieval.store.integrity import damaged_files
from holieval.store.swap import copy_into, delete, swapping

Identity = dict[str, str]
"""A digest of each thing that decides a run's replies, under the name of that part."""

SECOND_MODEL = "second model"

_CHANGES = {
    "spec": "the limit or another setting has changed",
    "model": "the model's weights or settings have changed",
    SECOND_MODEL: "the judge or another second model has changed",
    "data set": "the data has changed",
    "set of prompts": "the prompts have changed",
}
"""How a message says that a part of a run's identity differs."""
_COMPUTED_AGAIN = "the replies were computed again"


def with_code(model_digest: str, code_digest: str | None) -> str:
    """A model's part of an identity. If its client is a user's, the digest of that code follows a plus sign."""
    return f"{model_digest}+{code_digest}" if code_digest else model_digest


@dataclass(frozen=True)
class Occupant:
    """What a folder holds before a run writes to it."""

    path: Path
    manifest: dict[str, Any]
    """Empty if the folder is empty, holds a dry run, or holds results without a manifest."""
    is_foreign: bool = False
    """Whether it holds results without a manifest, as HELM's do."""

    @classmethod
    def of(cls, folder: RunFolder) -> "Occupant":
        manifest = folder.saved_manifest()
        if manifest and manifest["status"] != "dry_run":
            return cls(folder.path, manifest)
        return cls(folder.path, {}, is_foreign=folder.holds_results())

    @property
    def is_complete(self) -> bool:
        return self.manifest.get("status") == "complete"

    @property
    def ran_until_decided(self) -> bool:
        """Whether --until-decided chose its size. It has the identity of the whole run, which can extend it."""
        return bool(self.manifest.get("stopping_rule"))

    @property
    def computed(self) -> str | None:
        """When its model last answered."""
        return self.manifest.get("computed") or self.manifest.get("finished")

    @property
    def is_finished_and_whole(self) -> bool:
        return self.is_complete and not damaged_files(self.path, self.manifest)

    @property
    def size(self) -> int:
        """The number of instances that it has scores for, or 0 if that cannot be read."""
        if not self.is_foreign and self.manifest.get("status") not in ("complete", "incomplete", "partial"):
            return 0
        if "n_eval" in self.manifest:
            return self.manifest["n_eval"] or 0
        if isinstance(size := self.figure("n_eval"), int):
            return size
        with suppress(StoreError, LookupError, TypeError):
            return len({stats["instance_id"] for stats in read_json(self.path / "per_instance_stats.json")})
        return 0

    def figure(self, name: str) -> Any:
        """A value of its metrics.json, or None if that cannot be read."""
        with suppress(StoreError, AttributeError):
            return read_json(self.path / "metrics.json").get(name)
        return None

    def differences(self, identity: Identity) -> list[str]:
        """The parts in which its identity is not the given one."""
        own = self.manifest.get("identity", {})
        if "files" not in self.manifest:  # holieval 0.1 recorded no code, and its runs must resume
            identity = {part: value.partition("+")[0] for part, value in identity.items()}
        return [part for part in identity | own if own.get(part) != identity.get(part)]


@dataclass(frozen=True)
class MovedResults:
    """Earlier results that made way for a new run."""

    path: Path
    """Where they are kept."""
    cause: str | None
    """Why finished results were replaced. It is None for an unfinished run, which can resume."""


class Placement:
    """One run's place. `home` is the folder of its name, whose lock covers its attempts too."""

    def __init__(self, suite_path: Path, run_name: str) -> None:
        self._output_path, self._suite, self._name = suite_path.parent.parent, suite_path.name, run_name
        self.home = RunFolder(suite_path, run_name)
        self.folder = self.home
        """Where the run is written."""
        self.holder = Occupant(self.home.path, {})
        """What `home` held when the run began."""
        self.resumed = self.holder
        """What `folder` held of this same run."""
        self.is_afresh = False
        """Whether nothing may be taken from `holder`."""
        self.moved: list[MovedResults] = []
        self._only_scores_again = False

    @property
    def is_attempt(self) -> bool:
        return self.folder is not self.home

    @property
    def finished(self) -> Occupant | None:
        """A finished computation of this same run, whose results can stay where they are."""
        if self._only_scores_again:
            return self.holder
        return self.resumed if self.resumed.is_complete and not self.takes_the_place(self.resumed) else None

    @property
    def complete_sources(self) -> list[Occupant]:
        """The complete saved runs whose replies this run may take."""
        sources = [self.resumed] if self.is_afresh else [self.holder, self.resumed]
        return [source for source in sources if source.is_complete]

    def predecessor(self, identity: Identity) -> Occupant:
        """The saved run with this identity that is continued, scored again or computed afresh. It may be empty."""
        return self.resumed if self.holder.differences(identity) or self.resumed.size else self.holder

    def choose_for_dry_run(self) -> None:
        """Locks and empties a folder for prompts: the run's own, unless that holds results."""
        self.home.lock()
        if self.home.holds_results():
            self.home.close()
            self.folder = self.home = RunFolder(self._output_path / "dry_runs" / self._suite, self._name)
            self.home.lock()
        self.home.clear()

    def choose(self, identity: Identity, afresh: bool, command_id: str | None = None) -> None:
        """Locks the run's name and sets `folder`.

        With `afresh`, a finished run is taken for this one only if the command with `command_id` computed it.
        """
        self.home.lock()
        self.holder = holder = Occupant.of(self.home)
        attempt = self._attempt_folder(identity)
        earlier = Occupant.of(attempt)
        if earlier.manifest and earlier.manifest == holder.manifest:  # a kill left this copy behind
            self._remove(attempt)
            earlier = Occupant.of(attempt)
        is_same = not holder.differences(identity)
        latest = earlier if earlier.manifest or not is_same else holder
        if command_id and latest.is_complete and latest.manifest.get("command_id") == command_id:
            afresh = False
        self.is_afresh = afresh and (holder.is_finished_and_whole or bool(earlier.manifest))
        if is_same and holder.is_complete and not self.is_afresh:
            self._only_scores_again = True
            self.folder = self._attempt_folder(holder.manifest)
        elif earlier.manifest or holder.is_complete or (not is_same and (holder.size or holder.is_foreign)):
            self.folder = attempt
        self.resumed = Occupant.of(self.folder) if self.is_attempt else holder
        if not self.is_attempt and not is_same:
            self.resumed = Occupant(self.home.path, {})
        elif afresh and self.resumed.is_finished_and_whole and not self._was_killed_before_swap():
            self._keep_as_replaced(self.folder, self.resumed, _COMPUTED_AGAIN)
            self.resumed = Occupant(self.folder.path, {})

    def _was_killed_before_swap(self) -> bool:
        """Whether the finished attempt should have displaced what `home` still holds."""
        return bool(self.holder.manifest or self.holder.is_foreign) and self.takes_the_place(self.resumed)

    def begin(self, manifest: dict[str, Any]) -> None:
        """Writes the first manifest. An unfinished run of another identity makes way, and can resume as an attempt."""
        if not self.resumed.manifest:
            if not self.is_attempt:
                self._keep_as_attempt()
            self.folder.clear()
        self.folder.begin(manifest)

    def takes_the_place(self, newer: Occupant) -> bool:
        """Whether an attempt that has ended displaces what `home` holds."""
        holder = self.holder
        if (holder.is_complete or holder.is_foreign) and not newer.is_complete:
            return False
        if newer.is_complete and not newer.ran_until_decided and not holder.differences(newer.manifest["identity"]):
            return True
        return newer.size >= holder.size and (newer.is_complete or newer.size > 0)

    def settle(self) -> None:
        """Moves an attempt that has ended into `home`, if it has earned the place."""
        attempt, holder = self.folder, self.holder
        newer = Occupant(attempt.path, attempt.manifest)
        if not self.is_attempt or not self.takes_the_place(newer):
            return
        differences, cause = holder.differences(newer.manifest["identity"]), self._cause_of_replacing(newer)
        if cause and (holder.is_complete or holder.is_foreign):
            self._keep_as_replaced(self.home, holder, cause)
        elif differences:
            self._keep_as_attempt()
        new_names = {item.name for item in attempt.contents()}
        outdated = [item for item in self.home.contents() if item.name not in new_names and differences]
        with swapping(self.home.path) as incoming:
            copy_into(incoming, attempt.contents())
        self.folder = self.home
        with writing(self.home.path):
            delete(outdated)
        self._remove(attempt)

    def _cause_of_replacing(self, newer: Occupant) -> str | None:
        """Why the holder's results are replaced. None if the newer run is only those results, written again."""
        holder = self.holder
        if holder.is_foreign:
            return "another program, such as HELM, wrote the earlier ones"
        if differences := holder.differences(newer.manifest["identity"]):
            return _CHANGES.get(differences[0], _CHANGES["spec"])
        if not self._only_scores_again:
            return _COMPUTED_AGAIN
        old_code, new_code = holder.manifest.get("code", {}), newer.manifest.get("code", {})
        if edited := [label for label in old_code if old_code[label] != new_code.get(label)]:
            return f"the {edited[0]} has been edited"
        if holder.ran_until_decided and newer.size > holder.size:  # the newer run holds all its replies
            return None
        is_rescored = holder.is_finished_and_whole and holder.figure("primary_score") != newer.figure("primary_score")
        return "scoring the same replies again gave another score" if is_rescored else None

    def _attempt_folder(self, key: object) -> RunFolder:
        return RunFolder(self._output_path / ATTEMPTS / self._suite, f"{self._name}~{digest(key)[:8]}")

    def _keep_as_attempt(self) -> None:
        """Copies the unfinished run in `home` to where its own command looks for it."""
        if not self.holder.manifest or not (self.home.path / JOURNAL).exists():
            return
        target = self._attempt_folder(self.holder.manifest.get("identity"))
        if not Occupant.of(target).manifest:
            target.clear()
            with writing(target.path):
                copy_into(target.path, self.home.contents())
        self.moved.append(MovedResults(target.path, None))

    def _keep_as_replaced(self, folder: RunFolder, occupant: Occupant, cause: str) -> None:
        """Copies finished results to `replaced/`. The name follows from them, so a second try makes no second copy."""
        moment = re.sub(r"[-:]|\+.*", "", occupant.manifest.get("finished") or now())
        mark = digest(occupant.manifest or [item.stat().st_mtime_ns for item in folder.contents()])[:8]
        target = self._output_path / "replaced" / self._suite / self.home.path.name / f"{moment}Z-{mark}"
        with writing(target):
            if not (target / "manifest.json").exists():
                shutil.rmtree(target, ignore_errors=True)
                copy_into(target, folder.contents())
        self.moved.append(MovedResults(target, cause))

    def _remove(self, attempt: RunFolder) -> None:
        """Deletes an attempt whose files are in `home`, and the folders above it if they are empty."""
        attempt.journal.close()
        shutil.rmtree(attempt.path, ignore_errors=True)
        with suppress(OSError):
            attempt.path.parent.rmdir()
            attempt.path.parent.parent.rmdir()

    def close(self) -> None:
        self.folder.close()
        self.home.close()
