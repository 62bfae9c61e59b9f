"""The report: tables and plots of saved runs, and the page that holds them.

The report is one HTML file that loads nothing. It needs a browser with `DecompressionStream` and CSS's `light-dark()`,
and is tested in Chromium. It holds the benchmarks' text, unless `--no-instances` is given.

It breaks scores down by split, by prompt, by slice, and by the arguments `subject`, `language`, `language_pair`,
`subset`, `category`, `domain` and `task`. A choice's probability is its share among the choices, before any allowance
for length. A text of over 20,000 characters keeps its two ends.

In CSV and pandas a score is four columns: value, low, high and notes. CSV puts an apostrophe before text that a
spreadsheet would run as a formula. Notes on dry runs and damaged folders are comments in LaTeX and Markdown. The table
`instances` has each prompt's last 500 characters.

A LaTeX table needs only `booktabs`, and fits the width of the text.

`holieval serve` listens on 127.0.0.1, answers only to `localhost` and loopback addresses, and gives out nothing but the
report. To see it from elsewhere, forward the port with `ssh -L`.
"""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TypeVar

from holieval.errors import InputError, StoreError, unknown
from holieval.report import breakdowns, checkpoints, plots
from holieval.report.answer import differences
from holieval.report.dimensions import DIMENSIONS, dimension_sheet
from holieval.report.drawing import Plot
from holieval.report.entries import Entry, Folders, read_entry
from holieval.report.leaderboard import Leaderboard, legend
from holieval.report.lineup import Lineup
from holieval.report.page import PageContent, page
from holieval.report.sheet import Cell, Figure, Sheet, Source
from holieval.results.aggregates import Aggregate
from holieval.results.closing_table import notes_on
from holieval.results.run import Run
from holieval.results.runs import Runs
from holieval.store.files import replacing, writing_elsewhere
from holieval.store.folder import folder_name

log = logging.getLogger("holieval")

T = TypeVar("T")

_PROMPT_END = 500
_RUN_COLUMNS: dict[str, Callable[[Entry], Cell]] = {
    "suite": lambda entry: entry.run.suite,
    "protocol": lambda entry: entry.run.manifest.get("protocol"),
    "metric": lambda entry: entry.primary.name if entry.primary else None,
    "score": lambda entry: Figure.of(entry.primary, entry.flags),
    "n": lambda entry: entry.run.scores.counts.get("n_eval"),
    "status": lambda entry: entry.run.status.replace("_", " "),
}
"""The columns of the table of runs, after the scenario and the model. The page and every export show these."""


class _ByName(dict[str, T]):
    def __missing__(self, name: str) -> T:
        raise KeyError(str(unknown("name", name, self)))


class Report:
    """The tables and plots of some runs, by name. It prints as its leaderboard."""

    def __init__(self, entries: Sequence[Entry], aggregates: Sequence[Aggregate] = (), faults: Sequence[str] = ()):
        self._lineup = Lineup(entries)
        self._board = Leaderboard(self._lineup, aggregates)
        self._asides = [f"Left out: {fault}" for fault in faults]
        if dry := sum(entry.run.status == "dry_run" for entry in entries):
            self._asides.append(f"Dry runs have no scores, and are listed only among the runs ({dry} of them).")
        self._notes = [*self._lineup.notes, *self._asides]

    @classmethod
    def _of(cls, folders: Folders) -> "Report":
        return cls(folders.entries, folders.runs._aggregates(), folders.faults)

    @cached_property
    def _breakdowns(self) -> list[Sheet]:
        sliced = (sheet for each in self._lineup.benchmarks for sheet in breakdowns.by_slice(each, self._lineup))
        lineup, board = self._lineup, self._board
        return [
            *breakdowns.by_prompt(lineup, board),
            *breakdowns.by_part(lineup, board),
            *breakdowns.by_split(lineup, board),
            *sliced,
        ]

    @cached_property
    def tables(self) -> dict[str, Sheet]:
        """The tables by name: `leaderboard`, `suites`, `differences`, `runs`, each dimension and each breakdown."""
        board, tables = self._board, _ByName[Sheet]()
        tables["leaderboard"] = board.sheet("Leaderboard", board.columns)
        tables["leaderboard"].notes += self._lineup.notes
        tables["leaderboard"].asides += self._asides
        others = {"suites": board.sheet("Suites", board.suites, is_ranked=False), "runs": self._runs()}
        others["differences"] = differences([*board.columns, *board.suites])
        others |= {dimension.name: dimension_sheet(dimension, self._lineup, board) for dimension in DIMENSIONS}
        others["accuracy"].notes += legend([*board.columns, *board.suites])
        others |= {sheet.title: sheet for sheet in self._breakdowns}
        tables.update({name: sheet for name, sheet in others.items() if sheet.rows})
        return tables

    @cached_property
    def plots(self) -> dict[str, Plot]:
        columns = [*self._board.columns, *self._board.suites]
        found = [
            plot for draw in (plots.scores, plots.tradeoffs, checkpoints.curves) for c in columns for plot in draw(c)
        ]
        for benchmark in self._lineup.benchmarks:
            found += [*plots.reliability(benchmark), *plots.context_maps(benchmark)]
        return _ByName({plot.title: plot for plot in found})

    @cached_property
    def _content(self) -> PageContent:
        drawn = list(self.plots.values())
        return PageContent(self._lineup, self._board, self.tables, self._breakdowns, drawn, self._notes)

    def _runs(self) -> Sheet:
        rows: list[list[Cell]] = [
            [label, model, *(_linked(cell(entry), Source(label, model)) for cell in _RUN_COLUMNS.values())]
            for label, model, entry in self._lineup.labelled()
        ]
        notes = notes_on([replace(entry.run._table_entry(), error=entry.error) for entry in self._lineup.entries])
        return Sheet("Runs", ["scenario", "model", *_RUN_COLUMNS], rows, list(notes))

    def instances(self) -> Sheet:
        """A row for each instance of each run, with the end of its prompt, where the question is."""
        about = ["id", "group", "trial", "perturbation"]
        answer = ["expected", "completion", "score", "truncated", "shortfall", "error"]
        rows: list[list[Cell]] = [
            [label, model, *map(line.get, about), _end(line.get("prompt", "")), *map(line.get, answer)]
            for label, model, entry in self._lineup.labelled()
            for line in entry.lines()
        ]
        return Sheet("Instances", ["scenario", "model", *about, "prompt_end", *answer], rows)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the HTML page."""
        path = Path(path).expanduser()
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{str(path)!r} is not the name of a web page. Give one that ends in .html")
        _write(path, page(self._content))

    def export(self, folder: str | PathLike[str], plot_format: str | None = None) -> None:
        """Writes index.html, each table as Markdown, CSV and LaTeX, and with a format each plot."""
        folder = Path(folder).expanduser()
        self.save(folder / "index.html")
        for name, sheet in _file_names(self.tables):
            for ending, text in (("md", sheet.to_markdown()), ("csv", sheet.to_csv()), ("tex", sheet.to_latex())):
                _write(folder / "tables" / f"{name}.{ending}", [text])
        if (instances := self.instances()).rows:
            _write(folder / "tables" / "instances.csv", [instances.to_csv()])
        else:  # an earlier export's would be published with this one
            with writing_elsewhere(folder):
                (folder / "tables" / "instances.csv").unlink(missing_ok=True)
        for name, plot in _file_names(self.plots if plot_format else {}):
            with writing_elsewhere(folder):
                (folder / "plots").mkdir(exist_ok=True)
            plot.save(folder / "plots" / f"{name}.{plot_format}")

    def __repr__(self) -> str:
        return repr(self.tables["leaderboard"])

    def _repr_html_(self) -> str:
        return self.tables["leaderboard"]._repr_html_()


def _linked(cell: Cell, source: Source) -> Cell:
    return replace(cell, source=source) if isinstance(cell, Figure) else cell


def _end(prompt: str) -> str:
    return f"…{prompt[-_PROMPT_END:]}" if len(prompt) > _PROMPT_END else prompt


def _file_names(named: dict[str, T]) -> Iterator[tuple[str, T]]:
    taken: list[str] = []
    for name, item in named.items():
        plain = folder_name(re.sub(r"[^\w-]+", "-", name).strip("-").lower())
        taken.append(plain)
        yield (f"{plain}.{taken.count(plain)}" if taken.count(plain) > 1 else plain), item


def _write(path: Path, parts: Iterable[str]) -> None:
    with writing_elsewhere(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            # Half of a surrogate pair can come from a model, and UTF-8 has no place for it.
            file.writelines(part.encode(errors="backslashreplace").decode() for part in parts)


def report(
    runs: Run | Iterable[Run] | str | PathLike[str] = "benchmark_output",
    path: str | PathLike[str] | None = None,
    *,
    instances: bool = True,
) -> Report:
    """The report of some runs, or of a folder of them, which may hold HELM's. With `path`, it is saved as a page.

    Without `instances`, it holds no prompt and no output.
    """
    if isinstance(runs, str | PathLike):
        made = report_of([Path(runs).expanduser()], instances)
    else:
        given = [runs] if isinstance(runs, Run) else list(runs)
        if not given or not all(isinstance(run, Run) for run in given):
            raise InputError("a report needs runs, as from holieval.run or holieval.load, or the path of their folder.")
        entries = [read_entry(run, instances) for run in {run.path.resolve(): run for run in given}.values()]
        made = Report(entries, runs._aggregates() if isinstance(runs, Runs) else ())
    if path is not None:
        made.save(path)
    return made


def report_of(roots: Sequence[Path], instances: bool) -> Report:
    folders = Folders(roots, instances)
    folders.check()
    folders.refresh()
    if folders.faults and not folders.entries:
        raise StoreError("\n  ".join(["no run can be read.", *folders.faults]))
    for fault in folders.faults:
        log.warning("Left out: %s", fault)
    return Report._of(folders)
