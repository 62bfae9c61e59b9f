"""`holieval.export`: one model's results, as files in a form that others read.

- `card`: `results.md`: a table with each headline score, its interval, the number of questions and the setup.
- `hub`: `.eval_results/<task>.yaml`, to commit to the model's repository: the primary score, with a share in percent.
- `lm_eval`: `results.json`, with suites as groups.
- `every_eval_ever`: `data/<task>/<developer>/<model>/<uuid>.json`, without instances. The model's name must be
  `developer/model`.

A result is partial if it lacks any of the benchmark's questions, whether through a limit, a protocol's own sample,
`--target-error`, a failed request or a missing reply. Its name then ends in `(partial)`, and it states how many
questions it has of how many.

The Hub's leaderboards show a number alone. So that form leaves out a partial result, one on another split, and one
whose data is not a single data set of the Hub, and says why. The Hub accepts only data sets that are registered as
benchmarks, under a `task_id` from their `eval.yaml`. holieval writes its own task's name there, and for GPQA the
subset's.
"""

import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from holieval.errors import InputError, unknown
from holieval.results.run import Run, by_weights
from holieval.results.runs import Runs, load
from holieval.results.words import first_few
from holieval.sinks import formats
from holieval.sinks.formats import Export, Files
from holieval.sinks.published import Published, results_of
from holieval.store.files import replacing, writing_elsewhere

log = logging.getLogger("holieval")

FORMATS: dict[str, Callable[[Export], Files]] = {
    "card": formats.card_files,
    "hub": formats.hub_files,
    "lm_eval": formats.lm_eval_files,
    "every_eval_ever": formats.every_eval_ever_files,
}
RELATIONSHIPS = ("first_party", "third_party", "collaborative", "other")
_OBJECTIONS: dict[str, Callable[[Published], str | None]] = {
    "hub": formats.why_not_for_hub,
    "every_eval_ever": formats.why_not_for_every_eval_ever,
}
_SPELLINGS = {"eee": "every_eval_ever", "model_card": "card", "markdown": "card"}


def export(
    runs: Run | Iterable[Run] | str | os.PathLike[str] = "benchmark_output",
    format: str = "card",
    to: str | os.PathLike[str] = "export",
    *,
    model: str | None = None,
    suite: str | None = None,
    name: str | None = None,
    organization: str | None = None,
    relationship: str = "other",
) -> list[Path]:
    """Write one model's results into the folder `to`, and return the files' paths. Nothing is uploaded.

    format: card (a Markdown table), hub (.eval_results/), lm_eval (results.json) or every_eval_ever.
    model, suite: choose among the runs.
    name: the model's public name, such as its Hub id, in place of the one that it ran under.
    organization, relationship: for Every Eval Ever, who evaluated the model, and how they stand to its makers.

    A result that is not of the whole benchmark is marked as partial, or for the Hub left out.
    """
    format = format.replace("-", "_")
    format = _SPELLINGS.get(format, format)
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if relationship not in RELATIONSHIPS:
        raise unknown("relationship", relationship, RELATIONSHIPS)
    folder = Path(to).expanduser()
    if folder.is_file() or (folder.suffix in (".json", ".md", ".yaml") and not folder.is_dir()):
        raise InputError(
            f"{folder} names a file, but the export goes into a folder. Give one, such as '{folder.parent}'."
        )
    chosen = _of_one_model(runs, model, suite)
    about = Export(name or chosen[0].model, results_of(chosen), organization, relationship)
    if format == "hub":  # a leaderboard has the whole benchmark, and not its subjects
        in_suites = {run.path for result in about.results if result.is_suite and result.data_set for run in result.runs}
        about = replace(about, results=[r for r in about.results if r.is_suite or r.runs[0].path not in in_suites])
    paths = []
    for place, content in FORMATS[format](replace(about, results=_accepted(about, format))).items():
        paths.append(folder / place)
        with writing_elsewhere(paths[-1], "--to"):
            paths[-1].parent.mkdir(parents=True, exist_ok=True)
            with replacing(paths[-1]) as file:
                file.write(content)
    return paths


def _of_one_model(given: Run | Iterable[Run] | str | os.PathLike[str], model: str | None, suite: str | None) -> Runs:
    """The chosen runs that have scores."""
    if isinstance(given, str | os.PathLike):
        given = load(given)
    runs = given if isinstance(given, Runs) else Runs([given] if isinstance(given, Run) else given)
    if not all(isinstance(run, Run) for run in runs):
        raise InputError("an export needs runs, as from holieval.run or holieval.load, or the path of their folder.")
    runs = runs.select(**{field: value for field, value in (("model", model), ("suite", suite)) if value})
    scored = [run for run in runs if run.score is not None]
    if not scored:
        raise InputError("none of these runs has a score. Finish them first, without --dry-run.")
    if len(models := list(dict.fromkeys(run.model for run in scored))) > 1:
        raise InputError(f"an export is of one model, and these runs are of {first_few(models)}. Choose with --model.")
    if len(by_weights(run for run in scored if "weights" in (run.manifest.get("model_fingerprint") or {}))) > 1:
        raise InputError(f"the weights or settings of {models[0]} changed between these runs. Choose with --suite.")
    if unscored := [run.label for run in runs if run.score is None and run.model == models[0]]:
        log.warning("These runs have no score, so they are left out of the export: %s.", first_few(unscored))
    return runs._narrowed(scored)


def _accepted(about: Export, format: str) -> list[Published]:
    """The results that the format can hold. The others are named, with the reason."""
    objection = _OBJECTIONS.get(format, lambda result: None)
    refused = [f"{result.name}, since {reason}" for result in about.results if (reason := objection(result))]
    accepted = [result for result in about.results if not objection(result)]
    if not accepted:
        reasons = "; ".join(refused[:3]) or "they have no primary score"
        raise InputError(f"the {format} format can hold none of these results: {reasons}. --format card takes any.")
    for reason in refused:
        log.warning("Left out %s.", reason)
    if partial := [f"{result.name} ({result.shortfall})" for result in accepted if result.shortfall]:
        log.warning(
            "These results cover only part of their benchmark, and the export marks them as partial: %s.",
            first_few(partial),
        )
    return accepted
