"""Rows of a data set, from a data root or the Hub.

`--data-root DIR` or `HOLIEVAL_DATA_ROOT` names folders of `<org>/<name>` that are tried before the Hub; separate
several as in `PATH`. A missing train split is an error if the run wants examples.

A data set on the Hub is read at the commit that Inspect Evals or HELM pins. One that neither pins is read at its
newest. A run's manifest records the commit and a hash of the instances. Where the data set's card lists Parquet files,
only the splits that the benchmark reads are downloaded. A gated data set needs its terms accepted on the Hub, and `hf
auth login`.

`holieval fetch` downloads the data, and the models, tokenizers and second models unless `--no-models` is given. They go
to the Hub's cache (`HF_HOME`), and files that are not on the Hub to `<output path>/scenarios/`. Share or copy those two
folders, and run with `HF_HUB_OFFLINE=1`. NLTK's sentence model is not fetched: `python -m nltk.downloader punkt_tab`
gets it.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from holieval.data.notices import Notices
from holieval.data.repository import Repository, on_the_hub
from holieval.data.revisions import REVISIONS
from holieval.data.splits import LoadedSplit, ParquetSplit, Split
from holieval.data.splits import Row as Row
from holieval.errors import DataError, describe, suggest

log = logging.getLogger("holieval")

USUAL_SPLITS = {"train": "train", "valid": "validation", "test": "test"}
"""Our name for each split, and the name that most data sets give it."""


class DataSource:
    """Looks in each root for `<org>/<name>`, then on the Hub, where `<org>/<name>@<revision>` may be asked for too."""

    def __init__(self, roots: Sequence[Path] = (), wants_examples: bool = True, helm_python: str | None = None) -> None:
        self.roots = list(roots)
        self.wants_examples = wants_examples
        """False if no run of the command shows examples, so that a large train split need not be downloaded."""
        self.helm_python = helm_python
        """The environment that the user named for scenarios that are borrowed from crfm-helm."""
        self.paths: set[Path] = set()
        """The local files and folders that were read or looked for."""
        self.revisions: dict[str, str] = {}
        """The commit of each data set that was read from the Hub."""
        self.asked_for: set[str] = set()
        """The Hub ids of the data sets that were read, whether from the Hub or from a data root."""
        self.notices = Notices()
        self._repositories: dict[str, Repository | None] = {}
        self._loaded: dict[tuple[str, str | None], Any] = {}

    def find(self, relative: str) -> Path | None:
        """The first root's copy of a file or folder."""
        for root in self.roots:
            self.paths.add((root / relative).absolute())  # also when absent, since it may appear
            if (root / relative).exists():
                return root / relative
        return None

    def package_file(self, package: str, relative: str) -> Path | None:
        """A data file of another tool: a root's `<package>/<relative>`, or else that of the installed package."""
        path = self.find(f"{package}/{relative}")
        if path is None and (installed := find_spec(package)) and installed.origin:
            path = Path(installed.origin).parent / relative
            self.paths.add(path)
        return path if path and path.is_file() else None

    def rows(self, dataset: str, config: str | None, split: str, required: bool = True) -> list[Row]:
        """A split's rows. One that is absent has none, unless it is `required`."""
        found = self.split(dataset, config, split, required)
        return [] if found is None else list(found)

    def split(
        self, dataset: str, config: str | None, split: str, required: bool = True, columns: list[str] | None = None
    ) -> Split | None:
        """One split, or None if it is absent and not `required`.

        Where the card lists Parquet files, only this split is downloaded, and of it only the `columns`, if given.
        """
        folder = Path(dataset) if Path(dataset).is_absolute() else self.find(dataset)
        with _loading(dataset, config, folder) as where:
            repository = self._repository(dataset, folder)
            names = patterns = repository.patterns(config) if repository else {}
            files = []
            if repository and split in patterns:
                is_partial = columns and repository.commit
                listed = patterns[split]
                files = repository.some_columns(listed, columns or []) if is_partial else repository.files(listed)
            if files and all(file.suffix == ".parquet" for file in files):
                return ParquetSplit(files, columns)
            if files or not patterns:
                if (dataset, config) not in self._loaded:
                    self._loaded[dataset, config] = _load(dataset, config, repository)
                names = self._loaded[dataset, config]
                if split in names:
                    return LoadedSplit(names[split])
        if required:
            raise DataError(f"{where} has no split {split!r}. {suggest(split, set(names) - {split})}")
        return None

    def file(self, dataset: str, name: str) -> Path:
        """One file of a data set whose card does not say how to read it."""
        folder = self.find(dataset)
        with _loading(dataset, None, folder) as where:
            repository = self._repository(dataset, folder)
            if repository is None:
                raise ConnectionError("its card is out of reach")
            files = repository.files([name])
        if not files:
            raise DataError(f"{where} lacks the file {name}")
        return files[0]

    def whole(self, dataset: str, config: str | None, **options: Any) -> Any:
        """What `datasets.load_dataset` gives for these arguments, from a data root if one has the data set."""
        is_local = Path(dataset).is_dir()
        folder = Path(dataset) if is_local else self.find(dataset)
        if "/" not in dataset and not folder and options.get("data_files"):  # a format, such as json, and its files
            return _load(dataset, config, None, options)
        with _loading(dataset, config, folder):
            asked = f"{dataset}@{options.pop('revision')}" if options.get("revision") else dataset
            return _load(asked, config, self._repository(asked, folder), options)

    def usual_splits(
        self, dataset: str, config: str | None = None, columns: list[str] | None = None, with_train: bool = True
    ) -> Iterator[tuple[str, Split]]:
        """Our name and the rows of the train, valid and test splits, leaving out any that is absent."""
        for ours, theirs in USUAL_SPLITS.items():
            if ours == "train" and not with_train:
                continue
            if (found := self.split(dataset, config, theirs, required=False, columns=columns)) is not None:
                yield ours, found
            else:
                warn_of_absent_split(dataset, theirs)

    def _repository(self, dataset: str, folder: Path | None) -> Repository | None:
        if not Path(dataset).is_absolute():
            self.asked_for.add(dataset.partition("@")[0])
        if folder:
            return Repository(dataset, folder)
        if dataset not in self._repositories:
            found = self._repositories[dataset] = on_the_hub(*_name_and_revision(dataset))
            if found and found.commit:
                self.revisions[found.name] = found.commit
        return self._repositories[dataset]

    def lm_eval_task_file(self, relative: str) -> dict[str, Any]:
        """One of lm-evaluation-harness's YAML files, for the fixed examples that are in no data set."""
        import yaml

        path = self.package_file("lm_eval", f"tasks/{relative}")
        if path is None:
            raise DataError(
                f"this benchmark's examples are in lm-evaluation-harness's file tasks/{relative}. Run "
                f"`pip install --no-deps lm-eval==0.4.13`, or put the file at <data root>/lm_eval/tasks/{relative}."
            )
        # Every value is read as text, and no tag is acted on.
        return yaml.load(path.read_text("utf-8"), yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader)


def warn_of_absent_split(dataset: str, split: str) -> None:
    """Warns that a copy lacks the valid or the test split, since HELM samples its instances from both together."""
    if split != "train":
        log.warning("This copy of %s has no %s split, so its instances differ from HELM's.", dataset, split)


def _name_and_revision(dataset: str) -> tuple[str, str | None]:
    name, _, revision = dataset.partition("@")
    return name, revision or REVISIONS.get(name)


@contextmanager
def _loading(dataset: str, config: str | None, folder: Path | None) -> Iterator[str]:
    """Turns a failure into a DataError that says what to do. It gives the data set's description for messages."""
    where = f"the data set {dataset}" + (f" ({config})" if config else "") + (f" in {folder}" if folder else "")
    try:
        yield where
    except DataError:
        raise
    except Exception as error:  # datasets raises many unrelated types
        if folder:
            raise DataError(f"cannot load {where}. {describe(error)}.") from error
        from huggingface_hub.errors import GatedRepoError

        name = dataset.partition("@")[0]
        if isinstance(error, GatedRepoError) or "is a gated dataset" in str(error):
            raise DataError(
                f"the data set {name} is gated. Sign in at https://huggingface.co/datasets/{name} and accept its "
                "terms. Once access is granted, run `hf auth login`, or set HF_TOKEN, with a token of that account."
            ) from error
        raise DataError(
            f"cannot load {where}. {describe(error)}. Check its name and the connection to the Hub. With no network, "
            f"run `holieval fetch` where there is one, or put a copy in <folder>/{name} and give --data-root <folder>."
        ) from error


def _load(dataset: str, config: str | None, repository: Repository | None, options: Any = ()) -> Any:
    """All splits, through `datasets`, which knows every format."""
    import datasets
    from datasets.load import load_dataset  # `datasets.load_dataset` leads here while a borrowed task loads

    name, revision = _name_and_revision(dataset)
    if repository:
        name, revision = (name, repository.commit) if repository.commit else (str(repository.folder.absolute()), None)
    had_bars = datasets.is_progress_bar_enabled()
    datasets.disable_progress_bars()
    try:
        return load_dataset(name, config, **dict(options) | {"revision": revision})
    finally:
        if had_bars:
            datasets.enable_progress_bars()
