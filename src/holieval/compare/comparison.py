"""`holieval.compare`: pairs the runs of two sides, tests each pair, and gives the verdicts."""

import os
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import wraps
from pathlib import Path
from typing import NamedTuple, ParamSpec

from holieval.compare.contrast import Contrast, contrast, is_gain, suite_contrast
from holieval.compare.pairing import Pairing, pair_instances
from holieval.compare.result import Comparison, Row, Verdict
from holieval.compare.setups import Setup, model_notes, setup_changes
from holieval.compare.sides import Side, find_runs, matched, matched_runs, side_names
from holieval.compare.stopping import is_drawn_from
from holieval.errors import InputError, suggest, unknown
from holieval.metrics.flat import PRIMARY
from holieval.registry import load_plugins
from holieval.results.aggregates import Aggregate
from holieval.results.instances import NotComparable, RunInstances
from holieval.results.run import Run
from holieval.results.runs import Runs
from holieval.results.words import first_few, join_run_name, number, split_run_name
from holieval.stats.anytime import Outcome
from holieval.stats.paired import LEVEL, holm, instances_to_settle

_P = ParamSpec("_P")


def _of_two_sides(function: Callable[_P, Comparison]) -> Callable[_P, Comparison]:
    """A decorator that gives a helpful error if `compare` is called with only one side."""

    @wraps(function)
    def checked(*args: _P.args, **kwargs: _P.kwargs) -> Comparison:
        if len(args) < 2 and "b" not in kwargs:
            example = 'compare(runs.select(model="before"), runs.select(model="after"))'
            raise InputError(f"compare needs two sides, as in {example}")
        return function(*args, **kwargs)

    return checked


@_of_two_sides
def compare(
    a: Side,
    b: Side,
    *,
    metrics: str | Iterable[str] = (),
    lower_is_better: str | Iterable[str] = (),
    output_path: str | os.PathLike[str] = "benchmark_output",
    suite: str | None = None,
    plugins: str | Iterable[str] = (),
) -> Comparison:
    """Tell whether B is better than A, from their scores on the same instances.

    a, b: runs, folders of runs, or the names of suites or models in `output_path` (and in `suite`, if given).
    metrics: names in metrics.json. The default is each run's primary metric.
    lower_is_better: scores of your own for which it is, if their metric does not declare that.
    """
    load_plugins(_listed(plugins))
    left, right = find_runs(a, output_path, suite), find_runs(b, output_path, suite)
    if twice := {run.path.resolve() for run in left} & {run.path.resolve() for run in right}:
        for run in (*left, *right):
            if run.metrics:  # one side may be a run from before, and the other the run that took its folder
                run._require_unchanged()
        raise InputError(f"{min(twice)} is on both sides. A and B must be different runs.")
    wanted, lower = _listed(metrics), _listed(lower_is_better)
    _check_names([*wanted, *lower], [*left, *right])
    work = _Findings(wanted or [PRIMARY], lower)
    work.add_runs(left, right)
    work.add_suites(left, right)
    if not work.tested:
        raise InputError("\n  ".join(["nothing can be compared.", *work.gaps, *work.notes]))
    if not wanted and work.other_headlines:
        others = ", ".join(work.other_headlines)
        work.notes.append(
            f"Also in these runs: {others}. Name them in --metrics (in Python, metrics=) to compare them."
        )
    name_a, name_b = side_names(left, right)
    return Comparison(name_a, name_b, list(_rows(work.tested)), work.setups, work.notes, work.gaps)


def _listed(names: str | Iterable[str]) -> list[str]:
    return [os.fspath(names)] if isinstance(names, str | os.PathLike) else list(dict.fromkeys(names))


def _check_names(names: Sequence[str], runs: Sequence[Run]) -> None:
    for name in names:
        if not any(name in run.metrics for run in runs):
            scores = [score for run in runs for score in run.scores.values() if score.low is not None]
            known, whole = {score.name for score in scores}, {score.name for score in scores if not score.key.slice}
            advice = f"Choose from: {', '.join(sorted(whole))}." if whole and not suggest(name, known) else ""
            raise unknown("metric", name, sorted(known), advice)


class _Tested(NamedTuple):
    label: str
    is_suite: bool
    contrast: Contrast


class _Findings:
    """Collects the tests, notes and gaps of a comparison, pair by pair."""

    def __init__(self, metrics: Sequence[str], lower: Collection[str]) -> None:
        self.metrics, self.lower = metrics, lower
        self.tested: list[_Tested] = []
        self.setups: list[Setup] = []
        self.notes: list[str] = []
        self.gaps: list[str] = []
        """What A has and B was not judged on. Each fails the gate."""
        self.other_headlines: dict[str, None] = {}
        """The headline scores that both runs of a pair have, and that were not asked for."""
        self._done: dict[tuple[Path, Path], dict[str, Contrast]] = {}

    def add_runs(self, left: Runs, right: Runs) -> None:
        pairs = matched_runs(left, right)
        self.notes += model_notes(pairs)
        labels = [_in_common(a.label, b.label) for a, b in pairs]
        for label, (a, b) in zip(labels, pairs, strict=True):
            label = _placed(a.label, a) if labels.count(label) > 1 else label
            self.tested += [_Tested(label, False, each) for each in self._pair(label, a, b).values()]
        paired = {run.path for pair in pairs for run in pair}
        for letter, side, notes in (("A", left, self.gaps), ("B", right, self.notes)):
            if alone := [_placed(run.label, run) for run in side if run.path not in paired]:
                notes.append(
                    f"These runs of {letter} match no run of the other side, or several, so they are left out: "
                    f"{first_few(alone)}."
                )
        if not pairs:
            self.notes.append("Give the folders of two runs, or narrow the sides with --suite.")

    def _pair(self, label: str, a: Run, b: Run) -> dict[str, Contrast]:
        """The contrasts of two runs, by the metric that was asked for. Only one pair's lines are held at a time."""
        if (a.path, b.path) not in self._done:
            self._done[a.path, b.path] = {}
            try:
                self._done[a.path, b.path] = dict(self._contrasts(label, a, b))
            except NotComparable as reason:
                self.gaps.append(f"{label} is not compared: {reason}.")
        return self._done[a.path, b.path]

    def _contrasts(self, label: str, a: Run, b: Run) -> Iterator[tuple[str, Contrast]]:
        for letter, run in (("A", a), ("B", b)):
            if not run.metrics or run.status == "dry_run":
                raise NotComparable(f"{letter} has no scores, since its status is {run.status}")
        only_measure_time = all(run.status == "complete" and not run.scores.primary for run in (a, b))
        if only_measure_time and self.metrics == [PRIMARY]:
            self.notes.append(f"{label} has no score to compare.")
            return
        first, second = RunInstances(a), RunInstances(b)
        pairing = pair_instances(first, second)
        self._note_coverage(label, first, second, pairing)
        if setup := setup_changes(label, first, second, pairing.keys):
            self.setups.append(setup)
        seen, outcomes = [], []
        for metric in (metric for metric in self.metrics if metric in a.metrics or metric in b.metrics):
            try:
                found = contrast(first, second, pairing.keys, metric, self.lower)
            except NotComparable as reason:
                self.gaps.append(f"{label}: {reason}.")
                continue
            if found.metric not in seen:
                seen.append(found.metric)
                outcomes.append(found.outcome)
                self._note_score(label, a, metric, found, len(pairing.keys))
                yield metric, found
        self._note_lacking(label, a, b, len(first.originals), len(pairing.keys), outcomes)
        of_b = {score.name for score in b.scores.headline}
        shared = [score.name for score in a.scores.headline if score.name in of_b]
        self.other_headlines |= dict.fromkeys(name for name in shared if name not in seen)

    def _note_coverage(self, label: str, first: RunInstances, second: RunInstances, pairing: Pairing) -> None:
        """Says which instances the comparison leaves out."""
        a, b, n = first.run, second.run, len(pairing.keys)
        if pairing.n_moved:
            self.notes.append(
                f"{label}: {pairing.n_moved} instances have other ids in B, and are paired by their text."
            )
        for letter, run, notes in (("A", a, self.notes), ("B", b, self.gaps)):
            lost = [f"{count} {word}" for word in ("failed", "unsent") if (count := run.scores.count(f"n_{word}"))]
            if lost or run.status != "complete":
                counts = f" ({', '.join(lost)})" if lost else ""
                notes.append(f"{label}: {letter} is {run.status}{counts}. Repeat its command to finish it.")
            if run.scores.sample_of:
                self.notes.append(f"{label}: {letter} is a sample of {run.scores.sample_of} instances.")
        if pairing.n_changed:
            self.notes.append(
                f"{label}: {pairing.n_changed} instances are left out, because their questions or answers differ."
            )
        if max(a.scores.n, b.scores.n) > n:
            self.notes.append(
                f"{label} is compared on the {n} instances that both answered. On all their own, "
                f"A scores {number(a.score)} (n={a.scores.n}) and B {number(b.score)} (n={b.scores.n})."
            )
        for count_name, words in (
            ("n_truncated", "prompts were truncated"),
            ("n_cut_off", "answers were cut off"),
            ("n_filtered", "answers were blocked by a content filter"),
        ):
            of_a, of_b = a.scores.count(count_name), b.scores.count(count_name)
            if of_a != of_b:
                self.notes.append(f"{label}: {of_a} of A's {words}, and {of_b} of B's.")

    def _note_lacking(
        self, label: str, a: Run, b: Run, n_of_a: int, n_shared: int, outcomes: Sequence[Outcome | None]
    ) -> None:
        """Records a gap if B lacks instances that A answered, unless B stopped early with its verdicts settled."""
        if n_shared == n_of_a or b.status != "complete":  # an unfinished run has a gap of its own
            return
        advice = "Run B on the same data as A, with the same limit."
        if is_drawn_from(b, a, n_shared):
            if outcomes and all(outcome not in (None, "open") for outcome in outcomes):
                return
            advice = "Its sample does not settle this comparison. Repeat B's command without --until-decided."
        self.gaps.append(f"{label}: B lacks {n_of_a - n_shared} of A's {n_of_a} instances. {advice}")

    def _note_score(self, label: str, a: Run, metric: str, found: Contrast, n_shared: int) -> None:
        """Records what limits one row, such as instances without a score, or scores that come from different code."""
        if metric == PRIMARY and found.n < n_shared:
            left_out = f"{n_shared - found.n} instances are left out"
            self.notes.append(f"{label}: {left_out}, because A or B has no {found.metric} for them.")
        if found.other_code:
            self.gaps.append(
                f"{label}: {found.metric} comes from different code in A and B ({', '.join(found.other_code)}), so "
                "they are not ranked. Repeat both runs' commands with the same code."
            )
        if found.n_left_out:
            self.gaps.append(f"{label}: B has no {found.scores[1]} for {found.n_left_out} instances where A has one.")
        if metric == PRIMARY and a.scores.primary and found.scores[1] != a.scores.primary.name:
            self.gaps.append(
                f"{label}: B is judged by {found.scores[1]}, and not by A's primary score, {a.scores.primary.name}. "
                "Name a score that both have in --metrics."
            )

    def add_suites(self, left: Runs, right: Runs) -> None:
        keys: list[Callable[[Aggregate], Hashable]] = [
            lambda each: each.task.identity,
            lambda each: (each.task.key, *(run.label for run in each.runs)),
            lambda each: each.task.key,
        ]
        pairs = matched(left._aggregates(), right._aggregates(), keys, lambda each: each.runs[0])
        for a, b in pairs:
            label = a.task.key
            if sum(each.task.key == label for each, _ in pairs) > 1:
                label = _placed(label, a.runs[0])
            try:
                self.tested += [_Tested(label, True, each) for each in self._suite(a, b)]
            except NotComparable as reason:
                self.gaps.append(f"The suite {label} is not compared: {reason}.")

    def _suite(self, a: Aggregate, b: Aggregate) -> Iterator[Contrast]:
        if a.fault or b.fault:
            raise NotComparable(f"in A, {a.fault}" if a.fault else f"in B, {b.fault}")
        first, second = a.weighted_runs(), b.weighted_runs()
        if len(first) != len(second) or a.task.rule != b.task.rule:
            raise NotComparable("it has other tasks in B than in A")
        # Under mc_or_rc each side has its better form, so these may be pairs that have not yet met.
        members = [self._pair(f"{x.label} / {y.label}", x, y) for (x, _), (y, _) in zip(first, second, strict=True)]
        weights = [weight for _, weight in (first if a.scores.n <= b.scores.n else second)]
        for metric in self.metrics:
            if all(metric in each for each in (a.metrics, b.metrics, *members)):
                yield suite_contrast([member[metric] for member in members], weights)


def _in_common(a: str, b: str) -> str:
    """What the names of two runs share. The rest is listed among the fields that differ."""
    if a == b:
        return a
    (scenario_a, of_a), (scenario_b, of_b) = split_run_name(a), split_run_name(b)
    return join_run_name(" / ".join(dict.fromkeys([scenario_a, scenario_b])), [each for each in of_a if each in of_b])


def _placed(label: str, run: Run) -> str:
    return f"{label} ({run.model}, {run.suite})"


def _rows(tested: Sequence[_Tested]) -> Iterator[Row]:
    """The rows with their verdicts. They are corrected as one family, so a gate errs at most one time in twenty."""
    p_values = {at: p for at, each in enumerate(tested) if (p := each.contrast.difference.p) is not None}
    adjusted = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    n_open = sum(p >= LEVEL for p in adjusted.values())
    for at, (label, is_suite, each) in enumerate(tested):
        gap, verdict = each.difference, _verdict(each, adjusted.get(at))
        is_open = verdict == "open" and not each.outcome
        yield Row(
            run=label,
            metric=each.metric,
            is_suite=is_suite,
            lower_is_better=each.better == "lower",
            a=each.a,
            b=each.b,
            difference=gap.value,
            stderr=gap.stderr,
            ci_low=gap.low,
            ci_high=gap.high,
            test=gap.test,
            p=gap.p,
            p_holm=None if each.outcome else adjusted.get(at),
            verdict=verdict,
            n=each.n,
            wins=each.wins,
            losses=each.losses,
            n_to_settle=instances_to_settle(gap, each.n, LEVEL / n_open) if is_open else None,
            flips=each.flips,
            better=each.better,
        )


def _verdict(found: Contrast, p: float | None) -> Verdict:
    if found.outcome:  # its level was shared among the tasks when they ran
        return found.outcome
    if not (found.flips or found.wins or found.losses or found.difference.value):
        return "same"
    if p is None:
        return "untested"
    if p >= LEVEL:
        return "open"
    gain = is_gain(found.difference.value, found.better)
    if gain is None:
        return "differs"
    return "better" if gain else "worse"
