"""The outcome of a comparison, as data and as tables.

There is a row for each pair of runs and each suite's aggregate. Runs pair by name, then by name without the model, then
by scenario. Those left without a partner are listed.

- `A`, `B`, `n`: the scores on the `n` instances that both runs answered.
- `B - A`, `95% interval`: the paired difference; the interval is for that row alone.
- `p`, `Holm p`: two-sided; the second is corrected for the number of rows.
- `wins`, `losses`: instances on which B is better, and worse; `--flips N` lists N of each.
- `verdict`: `better` or `worse` if Holm p is below 0.05, or `differs` for a score without a direction; else `open`;
  `same` if no instance differs; `untested` for one cluster, or a figure such as ECE that cannot be resampled.
- `n to settle`: how many instances in all would find a difference of this size four times in five. It is rough, since
  the size is itself uncertain.

`--metric` chooses other metrics than the primary one, also a slice, a perturbation or a worst case:
`acc[group=female]`, `acc@typos`, `acc@robustness`. Each one adds rows, and so makes the correction stricter. A figure
that is no mean of saved scores and no metric's aggregate, such as a gap between groups or a latency, cannot be
compared. An aggregate of your own metric needs `--plugins`.

Failed requests and unsent ones are left out on both sides, and a note gives each run's score on all its own instances.

Scores that come from different versions of your own metric, scenario, adapter, perturbation or tools are shown but not
ranked: the verdict is `differs` at most, and the gate fails. Repeat both runs' commands, which scores the saved replies
again.

`--fail-if-worse` exits with 1 in each of these cases:

- A row is `worse` or `untested`, or its score changed and has no direction.
- A run of A has no comparable partner, or its partner is not complete.
- B lacks instances that A answered, as after a smaller `--limit` or an earlier stop by `--target-error`, or lacks their
  scores. A run that `--until-decided` stopped passes or fails on its verdict, if that is settled.
- B's primary score is not A's, and `--metric` names none that both have.

An `open` row passes, so a gate on few instances catches only large losses. A run that only measures time has no row,
and passes too.
"""

import html
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal

from holieval.compare.contrast import Flip
from holieval.compare.setups import Setup
from holieval.core.encoding import common_start
from holieval.core.grouping import grouped
from holieval.core.score_info import Better
from holieval.results.table import TextTable
from holieval.results.words import first_few, number
from holieval.stats.anytime import SEQUENTIAL
from holieval.text.printable import printable

if TYPE_CHECKING:
    import pandas

Verdict = Literal["better", "worse", "differs", "open", "same", "untested"]
FLIPS_SHOWN = 5
_TESTS = {
    "mcnemar": "exact McNemar",
    "permutation": "paired permutation",
    "bootstrap": "paired bootstrap",
    "welch": "Welch's, over tasks",
}


@dataclass(frozen=True)
class Row:
    """One metric of a pair of runs or of suites, on their `n` shared instances. The verdict is on B."""

    run: str
    metric: str
    is_suite: bool
    lower_is_better: bool
    a: float
    b: float
    difference: float
    stderr: float | None
    ci_low: float | None
    ci_high: float | None
    test: str | None
    p: float | None
    p_holm: float | None
    verdict: Verdict
    n: int
    wins: int
    losses: int
    n_to_settle: int | None
    flips: list[Flip] = field(repr=False)
    better: Better | None = "higher"
    """The direction of the score. Without one, a clear difference has the verdict `differs`, and nothing is a win."""

    @property
    def has_direction(self) -> bool:
        return self.better in ("higher", "lower")

    @property
    def objection(self) -> str | None:
        """Why this row fails `--fail-if-worse`."""
        if self.verdict == "worse":
            return "B is worse"
        if self.verdict == "untested":
            return "there is no test of the difference"
        if self.verdict != "same" and not self.has_direction:
            return "the score has no direction, so the difference cannot be judged"
        return None


@dataclass(frozen=True, repr=False)
class Comparison:
    """The outcome of `compare`. `a` and `b` name its sides."""

    a: str
    b: str
    rows: list[Row]
    setups: list[Setup]
    """The pairs of runs that differ in more than the model."""
    notes: list[str]
    gaps: list[str]
    """What A has and could not be held against B."""

    @property
    def objections(self) -> list[str]:
        """Why `--fail-if-worse` fails: B is worse somewhere, or that cannot be ruled out for lack of results."""
        return [f"{row.run}, {row.metric}: {row.objection}." for row in self.rows if row.objection] + self.gaps

    def to_json(self) -> str:
        whole: dict[str, Any] = asdict(self) | {"objections": self.objections}
        for flip in (flip for row in whole["rows"] for flip in row["flips"]):
            del flip["prompt"]  # many times the size of the rest, and in results.jsonl
            del flip["_missed"]
        return json.dumps(whole, indent=2)

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        names = [each.name for each in fields(Row) if each.name != "flips"]
        return pandas.DataFrame([[vars(row)[name] for name in names] for row in self.rows], columns=names)

    def flips(self) -> "pandas.DataFrame":
        """Every instance whose score changed, with its prompt and both outputs."""
        import pandas

        lines = [{"run": row.run, "metric": row.metric, **vars(flip)} for row in self.rows for flip in row.flips]
        return pandas.DataFrame(lines, columns=["run", "metric", *(each.name for each in fields(Flip) if each.repr)])

    def text(self, flips: int | None = None) -> str:
        """The tables as text. `flips` is how many wins and losses each row lists: by default, a few for one run."""
        parts = [f"A: {printable(self.a)}\nB: {printable(self.b)}", str(self._scores())]
        parts += [f"{printable(title)}\n{table}" for title, table in self._details(flips)]
        return "\n\n".join(parts)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        sides = f"<p><b>A:</b> {html.escape(self.a)}<br><b>B:</b> {html.escape(self.b)}</p>"
        details = [
            f"<details{' open' if position < len(self._alike()) else ''}><summary>{html.escape(title)}</summary>"
            f'<div style="white-space:pre-wrap">{table.to_html()}</div></details>'
            for position, (title, table) in enumerate(self._details(FLIPS_SHOWN))
        ]
        return sides + self._scores().to_html() + "".join(details)

    def _scores(self) -> TextTable:
        is_family = sum(row.p is not None for row in self.rows) > 1
        rows = [
            [
                row.run,
                f"{row.metric} (lower is better)" if row.lower_is_better else row.metric,
                number(row.a),
                number(row.b),
                _signed(row.difference),
                "" if row.ci_low is None else f"{_signed(row.ci_low)} to {_signed(row.ci_high)}",
                _p(row.p),
                _p(row.p_holm) if is_family else "",
                *(str(count) if row.has_direction else "" for count in (row.wins, row.losses)),
                str(row.n),
                f"B is {row.verdict}" if row.verdict in ("better", "worse") else row.verdict,
                f"{row.n_to_settle:,}" if row.n_to_settle else "",
            ]
            for row in self.rows
        ]
        numeric = ("A", "B", "B - A", "p", "Holm p", "wins", "losses", "n", "n to settle")
        headings = ["run", "metric", *numeric[:3], "95% interval", *numeric[3:8], "verdict", numeric[8]]
        return TextTable(headings, rows, numeric, [*self._legend(is_family), *self.notes, *self.gaps])

    def _legend(self, is_family: bool) -> Iterator[str]:
        if tests := dict.fromkeys(_TESTS[str(row.test)] for row in self.rows if row.test not in (None, SEQUENTIAL)):
            rule = "Holm p (corrected for the number of rows)" if is_family else "p"
            wins = " Wins and losses are B's." if any(row.has_direction for row in self.rows) else ""
            yield f"Test: {', '.join(tests)}. A verdict needs {rule} below 0.05.{wins}"
        if stopped := [row.run for row in self.rows if row.test == SEQUENTIAL]:
            yield (
                f"{first_few(list(dict.fromkeys(stopped)))} ran with --until-decided, so the test and the interval "
                'allow for stopping early, and "same" means within that command\'s --margin.'
            )
        if undeclared := dict.fromkeys(row.metric for row in self.rows if row.better is None and not row.is_suite):
            yield (
                f"No direction is declared for {', '.join(undeclared)}, so it is not known whether higher is better. "
                "Declare it in your metric's `scores` (see ScoreInfo in docs/reference/python.md), then run "
                "`holieval rescore` on both sides."
            )
        if any(row.verdict == "open" for row in self.rows):
            yield '"open" means that the difference may be chance. It does not show that the two are equal.'
        if any(row.n_to_settle for row in self.rows):
            yield '"n to settle" is how many instances would detect a real difference of this size four times in five.'

    def _alike(self) -> list[list[Setup]]:
        """The setups, in groups that differ in the same fields."""
        return list(grouped(self.setups, lambda setup: (tuple(setup.fields), setup.prompt is None)).values())

    def _details(self, flips: int | None) -> Iterator[tuple[str, TextTable]]:
        for first, *more in self._alike():
            others = f" The same fields differ in {len(more)} more of the pairs." if more else ""
            yield f"The runs of {first.run} differ in more than the model.{others}", _setup_table(first)
        if flips is None:
            flips = FLIPS_SHOWN if len({row.run for row in self.rows}) == 1 else 0
        for row in self.rows:
            ranked = sorted(row.flips, key=lambda flip: -abs(flip.b - flip.a))
            shown = [f for f in ranked if not f.is_win][:flips] + [f for f in ranked if f.is_win][:flips]
            if shown:
                yield f"{row.run}, {row.metric}: {len(shown)} of {len(ranked)} changed instances", _flip_table(shown)


def _signed(value: float | None) -> str:
    text = f"{value:.1e}" if value and abs(value) < 0.0005 else number(value)
    return f"+{text}" if value and value > 0 else text


def _p(p: float | None) -> str:
    if p is None:
        return ""
    if p < 0.001:
        return "<0.001"
    return f"{p:.4f}" if 0.0495 <= p < 0.0505 else f"{p:.3f}"  # 0.050 would not show on which side of the level it is


def _short(value: Any, width: int, start: int = 0) -> str:
    """A part of a value. Text is quoted, so that spaces and empty texts show."""
    text = value if isinstance(value, str) else "" if value is None else str(value)
    part = text[start : start + width]
    before, after = "..." if start else "", "..." if len(text) > start + width else ""
    return before + (repr(part) if isinstance(value, str) else part) + after


def _from_change(a: Any, b: Any, width: int) -> list[str]:
    """Two values, each shown from a little before the place where they begin to differ."""
    shared = len(common_start(str(a), str(b)))
    start = max(shared - width // 4, 0) if max(len(str(a)), len(str(b))) > width else 0
    return ["(none)" if value is None else _short(value, width, start) for value in (a, b)]


def _setup_table(setup: Setup) -> TextTable:
    notes = []
    if change := setup.prompt:
        a, b = _from_change(change.a, change.b, 120)
        place = f"The first is that of {change.key}, from character {change.position + 1}:"
        notes = [f"The prompts of {change.count} instances differ. {place}", f"A: {a}", f"B: {b}"]
    return TextTable(
        ["field", "A", "B"], [[name, *_from_change(*pair, 48)] for name, pair in setup.fields.items()], (), notes
    )


def _flip_table(flips: list[Flip]) -> TextTable:
    rows = [
        [
            flip.key,
            {True: "win", False: "loss", None: ""}[flip.is_win],
            number(flip.a),
            number(flip.b),
            "(another text)" if flip._missed[0] else _short(flip.output_a, 32),
            "(another text)" if flip._missed[1] else _short(flip.output_b, 32),
            _short(flip.expected, 32),
        ]
        for flip in flips
    ]
    return TextTable(["instance", "for B", "A", "B", "A's output", "B's output", "expected"], rows, ("A", "B"))
