"""Finds a model's files, in a folder or on the Hub, and identifies them, without importing torch."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from holieval.clients.memo import Memo, stamp
from holieval.clients.names import BASE_URL_HINT, DEFAULT_MODEL, HELM_MODELS
from holieval.core.plain import digest
from holieval.errors import InputError, ModelError, describe, suggest

WEIGHTS = ("*.safetensors", "pytorch_model*.bin", "adapter_model.bin")
MODEL_FILES = (*WEIGHTS, "*config.json", "*.index.json", "*.py")
_TEMPLATE_FILES = ("chat_template*", "additional_chat_templates/*")
TOKENIZER_FILES = ("*token*", "vocab*", "merges*", "*.model", *_TEMPLATE_FILES, "config.json", "*.py")
# Files of a repository that transformers never reads for a PyTorch model: documents, and other frameworks' weights.
_UNREAD = re.compile(r"^\.|^LICENSE|^NOTICE|\.(md|pdf|png|jpe?g|gif|h5|msgpack|ot|tflite|onnx|gguf|pth)$")
_MODEL_FORMS = "Give the folder of a saved model, or an id such as openai-community/gpt2."
HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@\S+)?")


@dataclass(frozen=True)
class Checkpoint:
    """Where a model's files are."""

    source: str
    """A Hub id or a folder."""
    folder: Path
    commit: str | None = None

    def identity(self, memo: Memo, patterns: tuple[str, ...]) -> str:
        """The Hub commit, or a hash of the content of the folder's files."""
        if self.commit:
            return f"{self.source}@{self.commit}"
        return "sha256:" + digest({file.name: memo.file_hash(file) for file in self._files(patterns)})

    def stamps(self) -> dict[Path, list[int]]:
        """What the file system says of each of the model's files. Any write changes it. A Hub commit never changes."""
        return {} if self.commit else {file: stamp(file) for file in self._files(MODEL_FILES + TOKENIZER_FILES)}

    def _files(self, patterns: tuple[str, ...]) -> set[Path]:
        return {file for pattern in patterns for file in self.folder.glob(pattern) if file.is_file()}

    def is_downloaded(self) -> bool:
        """Whether this is a Hub commit of which every file that transformers could want is on disk.

        If so, loading need not ask the Hub for each of the files that a checkpoint may have, one after another.
        """
        if not self.commit or not any(self.folder.glob("model*.safetensors")):
            return False
        try:
            names = _files_on_hub(self.source, self.commit)
        except Exception:  # as when offline; transformers then does what it always does
            return False
        at_top = [name for name in names if "/" not in name or name.startswith("additional_chat_templates/")]
        # Pickled weights are read only where there are no safetensors.
        wanted = [name for name in at_top if not _UNREAD.search(name) and not name.startswith("pytorch_model")]
        return all((self.folder / name).is_file() for name in wanted)

    def require_weights(self) -> None:
        if not self.commit and not any(any(self.folder.glob(pattern)) for pattern in WEIGHTS):
            kinds = " or ".join(WEIGHTS[:2])
            raise InputError(f"the folder {self.source!r} has no weights ({kinds}). Save the model there.")

    def generation_config(self) -> dict[str, Any]:
        """The content of generation_config.json, which is fetched first for a model on the Hub. Empty without one."""
        name = "generation_config.json"
        if self.commit:
            from huggingface_hub import errors, hf_hub_download

            with suppress(errors.EntryNotFoundError):
                hf_hub_download(self.source, name, revision=self.commit)
        return self.read(name)

    def read(self, name: str) -> dict[str, Any]:
        """One of the JSON files that `find_checkpoint` looked for, or nothing."""
        path = self.folder / name
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}. Save the model again.") from error


@cache
def _files_on_hub(repository: str, commit: str) -> list[str]:
    from huggingface_hub import list_repo_files

    return list_repo_files(repository, revision=commit)


@contextmanager
def unchanged(name: str, checkpoints: Sequence[Checkpoint], is_as_planned: Callable[[], bool]) -> Iterator[None]:
    """Raise ModelError unless the files that the block reads are those that were fingerprinted, from start to end."""
    changed = ModelError(f"the files in {name} changed after this command started. Repeat the command.")
    before = [checkpoint.stamps() for checkpoint in checkpoints]
    if not is_as_planned():
        raise changed
    try:
        yield
    finally:  # a file that is half written also fails to load, and this is the better explanation
        if [checkpoint.stamps() for checkpoint in checkpoints] != before:
            raise changed
    if not is_as_planned():  # a write within one tick of the file system's clock leaves the stamps as they were
        raise changed


def find_checkpoint(name: str, revision: str | None = None, *marks: str) -> Checkpoint:
    """The checkpoint in a folder, or at a Hub id with an optional @revision. It must hold a file named in `marks`."""
    marks = marks or ("config.json", "adapter_config.json")
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not any((folder / mark).is_file() for mark in marks):
            inner = sorted(str(file.parent) for mark in marks for file in folder.glob(f"*/{mark}"))
            fix = f"Did you mean {inner[0]!r}?" if inner else "Give a folder that save_pretrained wrote."
            raise InputError(f"the folder {name!r} has no {marks[0]}. {fix}")
        return Checkpoint(str(folder), folder)
    if not HUB_ID.fullmatch(name):
        raise InputError(f"unknown model {name!r}: it is neither a folder nor a Hub id. {_near(name) or _MODEL_FORMS}")
    repository, _, pinned = name.partition("@")
    return _on_hub(repository, pinned or revision, marks)


def find_tokenizer(name: str) -> Checkpoint:
    return find_checkpoint(name, None, "tokenizer_config.json", "tokenizer.json", "config.json")


def _on_hub(repository: str, revision: str | None, marks: tuple[str, ...]) -> Checkpoint:
    from huggingface_hub import errors, hf_hub_download

    for mark in marks:
        try:
            snapshot = Path(hf_hub_download(repository, mark, revision=revision)).parent
            return Checkpoint(repository, snapshot, snapshot.name)
        except errors.GatedRepoError as error:
            fix = "Accept its terms on the Hub, then run `hf auth login`."
            raise InputError(f"the model {repository!r} is gated. {fix}") from error
        except errors.RevisionNotFoundError as error:
            raise InputError(
                f"the model {repository!r} has no revision {revision!r} on the Hub. Check --revision, or the text "
                "after @."
            ) from error
        except Exception as error:
            failure = error
            if not isinstance(error, errors.EntryNotFoundError):
                break
    at = f" at revision {revision!r}" if revision else ""
    fix = _near(repository) or "Check the name, the connection and, for a private model, `hf auth login`."
    if "/" not in repository:
        fix += f" {BASE_URL_HINT}"
    raise InputError(
        f"unknown model {repository!r}{at}: it is not a folder or a name in model_deployments.yaml, and it cannot be "
        f"fetched from the Hugging Face Hub ({describe(failure).partition(':')[0]}). {fix}"
    ) from failure


def _near(name: str) -> str:
    """A suggestion for a mistyped name, from the folders beside it and the models already downloaded."""
    from huggingface_hub import constants

    cached = [path.name.split("--", 1)[1].replace("--", "/") for path in Path(constants.HF_HUB_CACHE).glob("models--*")]
    beside = [str(file.parent) for file in Path(name).expanduser().parent.glob("*/config.json")]
    known = {*cached, *beside, *HELM_MODELS, DEFAULT_MODEL, "text"} - {name}
    return advice if (advice := suggest(name, known)).startswith("Did") else ""
