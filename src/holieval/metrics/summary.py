"""A run's figures over all its instances, with errors and intervals: the content of metrics.json.

Each metric comes with `<name>_stderr`, `<name>_ci_low` and `<name>_ci_high`. With an extractor, the error is under both
`exact_match,strict-match_stderr` and the harness's `exact_match_stderr,strict-match`.

- `<metric>`: of the original instances.
- `<metric>@<perturbation>`, `@robustness`, `@fairness`: of variants, and the worst cases.
- `<metric>[<key>=<value>]`: of a slice. `n_eval` takes the same marks.
- `<metric>[split=test]`: a headline metric on one split, if the run has several.
- `primary_metric`, `primary_score`, `accuracy`: the primary metric's name; its figure; that again, if it is an
  accuracy.
- `missing_metrics`: the metrics that the run has in HELM and holieval lacks, if any. Where `primary_metric` is one,
  `primary_score` is null.
- `headline_metrics`, `lower_is_better`: lists of names: those in the closing table; those that are declared to be
  better low.
- `score_info`: the declaration of each score, by its name, without the fields that have their defaults. An open end of
  a `range` is `null`.
- `n_copies`: instances that repeat another, if there are any.
- `calibrated_metric`, `reliability`: the score that calibration is of; its bins, as `{confidence, accuracy, n}`.
- `n_eval`, `n_failed`, `n_unsent`, `n_truncated`: instances that were scored; had a request fail; were not reached; had
  a prompt cut.
- `n_empty`, `n_unparsed`, `n_cut_off`, `n_filtered`, `n_wrong`: written replies that may hold no answer, and those that
  hold a wrong one.
- `n_among_other_words`: under `normalized_exact_match`, replies that score 0 and yet contain a right answer.
- `n_ended_early`: where `correct` stands beside another protocol's score: a chat model's replies that a limit or a stop
  string ended before an answer.
- `n_requests`, `n_cached`: requests to the model under test; where it is measured, those that the cache answered.
- `num_prompt_tokens`, `num_output_tokens`, `num_train_instances`, `inference_runtime`: means for a request.
- `total_*`, `latency_*`, `*_per_second`, memory and energy: an endpoint's or a local model's use.
- `helper_n_requests`, `helper_total_*`: the second models' use, which is in no other figure.
- `sample`: `{"of": instances, "target_error": ...}`, if `--target-error` stopped the run early; only `of`, if
  `--until-decided` did.
- `until_decided`: the verdict against a baseline: `baseline`, `verdict`, `margin`, and on `n` shared instances the
  `difference` with `ci_low` and `ci_high`.
- `estimated_cost`, `max_num_completion_tokens`: what a dry run foretells.
- `status`: as in the manifest.
- `n_missing`, `n_duplicated`, `n_outdated`, `n_unknown`: the counts of `holieval score`.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from holieval.answers.words import contains
from holieval.core.score_info import ScoreInfo
from holieval.errors import HolievalError, suggest
from holieval.metrics import usage
from holieval.metrics.copies import count_copies
from holieval.metrics.ended_early import ended_early
from holieval.metrics.evaluation import UNANSWERED, Evaluation, figures
from holieval.metrics.flat import PRIMARY, ScoreKey, write_flat
from holieval.metrics.grid import ScoreGrid
from holieval.metrics.metric import source
from holieval.metrics.misleading import MISLEADING_SCORES
from holieval.metrics.perturbed import Perturbed
from holieval.metrics.slices import sliced
from holieval.metrics.speed import speed_and_spend
from holieval.stats.intervals import Estimate


class SummarizedEvaluation(Evaluation):
    """A run's scored attempts, with the figures of the whole run."""

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of metrics.json."""
        return summarize(self)


def summarize(evaluation: Evaluation) -> dict[str, Any]:
    """The content of metrics.json."""
    grid = ScoreGrid.of(evaluation, evaluation.originals)
    found, others = _whole_run(grid)
    primary = evaluation.primary or next(iter(found), None)
    missing = [name for name in evaluation.spec.missing_metrics or () if name not in found]
    if found and primary not in (*found, *grid.table, *missing):  # one in the table is unknown for every instance
        raise HolievalError(f"the primary metric {primary!r} was not computed. {suggest(str(primary), found)}")
    headline = [primary, *(info.name for info in evaluation.declared.values() if info.headline)]
    shown = [name for name in dict.fromkeys(headline) if name and name in found]
    estimates = {ScoreKey.parse(name): estimate for name, estimate in found.items()}
    if shown:
        (by_slice, sizes), perturbed = sliced(grid, shown), Perturbed(grid, shown)
        estimates |= by_slice | perturbed.estimates
        others |= sizes | perturbed.sizes
        shown += map(str, perturbed.headline)
    declared = _declarations(evaluation, [*(key.name for key in estimates), *filter(None, [primary])])
    is_accuracy = bool(primary and evaluation.info(primary).is_accuracy)
    if primary in found:
        estimates[ScoreKey(PRIMARY)] = found[primary]
        if is_accuracy and primary not in evaluation.amounts:
            estimates.setdefault(ScoreKey("accuracy"), found[primary])
    flat = write_flat(estimates, declared)
    flat |= {"primary_metric": primary, PRIMARY: flat.get(PRIMARY), "headline_metrics": shown} | others
    if missing:
        flat["missing_metrics"] = missing
    if primary and (is_accuracy or primary == "task_success"):
        flat |= _wrong(evaluation, primary)
    flat |= _counts(evaluation) | speed_and_spend(evaluation.states) | _helpers(evaluation)
    return flat | {"status": _status(evaluation)}


def _whole_run(grid: ScoreGrid) -> tuple[dict[str, Estimate], dict[str, Any]]:
    """The figures over all the original instances, and the metrics' other values, such as counts."""
    found, others = grid.estimates(), dict[str, Any]()
    for metric in grid.evaluation.metrics:
        for name, value in figures(metric, grid.rows, grid.table).items():
            if type(value) not in (int, float) or name.startswith("n_"):  # a count has no error
                others[name] = value
            elif name not in metric.details:
                found[name] = Estimate(value)
    return found, others


def _declarations(evaluation: Evaluation, names: Sequence[str]) -> list[ScoreInfo]:
    declared = {info.name: info for info in MISLEADING_SCORES} | evaluation.declared
    return [declared.get(name) or ScoreInfo(name) for name in dict.fromkeys(names)]


def _status(evaluation: Evaluation) -> str:
    if evaluation.is_dry:
        return "dry_run"
    return "complete" if len(evaluation.answered) == len(evaluation.rows) else "incomplete"


def _wrong(evaluation: Evaluation, primary: str) -> dict[str, int]:
    """Counts the written replies that hold an answer, and not the right one."""
    rows = [row for row in evaluation.originals if row.scores.get(primary) and not row.attempt.is_scored]
    missed = [row.attempt for row in rows if not any(row.scores[primary])]
    wrong = {attempt.instance for attempt in missed if not evaluation.shortfall(attempt)}
    counts = {"n_wrong": len(wrong)} if rows else {}
    if primary == "normalized_exact_match" and not any("contains_match" in row.scores for row in rows):
        worded = {each.instance for each in missed if any(contains(gold, each.text) for gold in each.expected)}
        counts["n_among_other_words"] = len(worded)
    return counts


def _helpers(evaluation: Evaluation) -> dict[str, float | None]:
    """The requests, tokens and cost of second models, under keys that begin with `helper_`."""
    if not evaluation.helper_states:
        return {}
    totals = {name: total for name, total in speed_and_spend(evaluation.helper_states).items() if "total_" in name}
    return {f"helper_{name}": value for name, value in ({"n_requests": len(evaluation.helper_states)} | totals).items()}


def _counts(evaluation: Evaluation) -> dict[str, float | None]:
    """The run's counts, and its means per request.

    An instance counts as failed or truncated if a variant of it is. Replies are counted for originals only.
    """
    rows, answered = evaluation.rows, evaluation.originals
    counts: dict[str, float | None] = {
        "n_eval": len({row.attempt.instance for row in answered}),
        "n_failed": len(
            {source(row.attempt.instance) for row in rows if row.error not in (None, *UNANSWERED.values())}
        ),
        "n_truncated": len({source(state.instance) for state in evaluation.states if state.prompt_truncated}),
        "n_requests": len(evaluation.states),
    }
    # Each copy is in a cluster, which spares reading the other instances again.
    if copies := count_copies(row.attempt.instance for row in answered if evaluation.cluster_of(row.attempt.instance)):
        counts["n_copies"] = copies
    for name, error in UNANSWERED.items():
        if unanswered := {source(row.attempt.instance) for row in rows if row.error == error}:
            counts[name] = len(unanswered)
    if not evaluation.is_dry and not rows[0].attempt.is_scored:
        kinds = {(evaluation.shortfall(row.attempt), row.attempt.instance) for row in answered}
        short = Counter(kind for kind, _ in kinds)
        counts |= {f"n_{kind}": short[kind] for kind in ("empty", "unparsed", "cut_off")}
        if short["filtered"]:
            counts["n_filtered"] = short["filtered"]
        cut = [row.attempt for row in answered if usage.is_cut_off(row.attempt) and evaluation.shortfall(row.attempt)]
        cut_off = {instance for kind, instance in kinds if kind == "cut_off"}
        counts["n_cut_off"] = len(cut_off | {attempt.instance for attempt in cut})
    if reader := evaluation.beside:
        early = {row.attempt.instance for row in answered if ended_early(reader, row.attempt)}
        counts["n_ended_early"] = len(early)
    for name in (*usage.REPORTED, "max_num_completion_tokens") if evaluation.is_dry else usage.REPORTED:
        values = [value for row in evaluation.answered for value in row.usage.get(name, ())]
        counts[name] = sum(values) / len(values) if values else None
    return counts
