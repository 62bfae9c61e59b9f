"""A plot, and its drawing by matplotlib for notebooks and image files. It leaves pyplot and its state alone."""

import io
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any, Literal

from holieval.errors import InputError, unknown
from holieval.report.sheet import Source
from holieval.store.files import writing_elsewhere
from holieval.text.printable import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")
_COLOURS = ("#2f66c4", "#c8610c", "#148069", "#9a4fb5", "#c23b5e", "#7d7420", "#1b8bab", "#667085")
_MARKERS = "os^Dv"
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    low: float | None = None
    high: float | None = None
    flags: tuple[str, ...] = ()
    z: float | None = None
    """A bin's count, or the score in a map's cell. In a map, the interval is of this."""
    standing: Literal["best", "tied"] | None = None
    """Whether it is the best checkpoint of its line, or tied with that one."""
    source: Source | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, repr=False)
class Plot:
    """What a plot shows: its titles, and a list of points for each series."""

    kind: Literal["scores", "tradeoff", "reliability", "checkpoints", "context"]
    scenario: str
    title: str
    x: str
    y: str
    series: dict[str, list[Point]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """Sentences below it. For checkpoints they name the best of each line, and those that are tied with it."""

    def __repr__(self) -> str:
        return f"<Plot {self.title!r}{'' if find_spec('matplotlib') else ': pip install matplotlib to see it'}>"

    def figure(self) -> "Figure":
        return draw(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the plot in the format that the name's ending gives, such as .png, .svg or .pdf."""
        save(self, path)

    def _repr_png_(self) -> bytes | None:
        if not find_spec("matplotlib"):  # a notebook then shows the line of text
            return None
        image = io.BytesIO()
        self.figure().savefig(image, format="png")
        return image.getvalue()


def require_matplotlib() -> Any:
    try:
        import matplotlib
    except ImportError:
        raise InputError("plots outside the HTML report need matplotlib: pip install matplotlib") from None
    return matplotlib


def _label(name: str, points: list[Point]) -> str:
    """A series' name with its flags. Each checkpoint has counts of its own, so a line of them names only the kinds."""
    flags = ", ".join(points[0].flags) if points else ""
    if len({point.flags for point in points}) > 1:
        kinds = dict.fromkeys(re.sub(r"^\d+ ", "", flag) for point in points for flag in point.flags)
        flags = f"at some steps: {', '.join(kinds)}"
    return printable(f"{name} ({flags})" if flags else name)


def _errors(points: list[Point]) -> list[list[float]]:
    return [
        [0 if p.low is None else abs(p.low - p.y) for p in points],
        [0 if p.high is None else abs(p.high - p.y) for p in points],
    ]


def _draw_map(plot: Plot, figure: "Figure", axes: Any) -> None:
    [(model, points)] = plot.series.items()
    xs, ys = sorted({point.x for point in points}), sorted({point.y for point in points})
    cells = {(point.x, point.y): point.z for point in points if point.z is not None}
    grid = [[cells.get((x, y), float("nan")) for x in xs] for y in ys]
    figure.colorbar(axes.imshow(grid, cmap="Blues", vmin=0, vmax=1, aspect="auto"))
    axes.set_xticks(range(len(xs)), [f"{x:,.0f}" for x in xs])
    axes.set_yticks(range(len(ys)), [f"{y:g}" for y in ys])
    for (x, y), z in cells.items():
        axes.text(xs.index(x), ys.index(y), f"{z:.2f}", ha="center", va="center", color="white" if z > 0.6 else "black")
    axes.set(xlabel=plot.x, ylabel=plot.y)
    if points[0].flags:
        figure.supxlabel(_label(model, points), fontsize=8)


def _draw_scores(plot: Plot, axes: Any) -> None:
    for row, points in enumerate(plot.series.values()):
        axes.errorbar([points[0].y], [row], xerr=_errors(points), fmt="o", color=_COLOURS[row % 8], capsize=3)
    axes.set_yticks(range(len(plot.series)), [_label(name, points) for name, points in plot.series.items()])
    axes.set(xlabel=printable(plot.y), ylim=(len(plot.series) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.25)


def _draw_points(plot: Plot, figure: "Figure", axes: Any) -> None:
    if plot.kind == "reliability":
        axes.plot([0, 1], [0, 1], "--", color="#98a2b3", linewidth=1)
    drawn = []
    for at, points in enumerate(plot.series.values()):
        style = {"marker": _MARKERS[at % 5], "color": _COLOURS[at % 8], "markersize": 5, "elinewidth": 1}
        drawn.append(axes.errorbar([p.x for p in points], [p.y for p in points], _errors(points), **style))
        for point in (point for point in points if point.standing):
            line = "-" if point.standing == "best" else ":"
            axes.scatter(point.x, point.y, s=170, facecolors="none", edgecolors=_COLOURS[at % 8], linestyle=line)
    if plot.notes:
        axes.set_title("\n".join(fill(printable(note), 100) for note in plot.notes), fontsize=8, loc="left")
    if plot.kind == "tradeoff":
        axes.set_xlim(0, 1.1 * max(point.x for points in plot.series.values() for point in points) or 1)
    axes.set(xlabel=plot.x, ylabel=printable(plot.y))
    axes.grid(alpha=0.25)
    labels = [_label(name, points) for name, points in plot.series.items()]
    figure.legend(drawn, labels, loc="outside lower center", frameon=False)


def draw(plot: Plot) -> "Figure":
    with require_matplotlib().rc_context(_STYLE):
        from matplotlib.figure import Figure

        height = (1.2 if plot.kind == "scores" else 3.6) + 0.25 * (len(plot.series) + len(plot.notes))
        figure = Figure(figsize=(6.4, height), dpi=130, layout="constrained")
        axes = figure.add_subplot()
        figure.suptitle(fill(printable(plot.title), 75), fontsize=10)
        if plot.kind == "context":
            _draw_map(plot, figure, axes)
        elif plot.kind == "scores":
            _draw_scores(plot, axes)
        else:
            _draw_points(plot, figure, axes)
    return figure


def save(plot: Plot, path: str | PathLike[str]) -> None:
    path = Path(path).expanduser()
    if path.suffix[1:].lower() not in FORMATS:
        raise unknown("ending of an image's name", path.suffix, [f".{ending}" for ending in FORMATS])
    figure = draw(plot)
    with writing_elsewhere(path):
        figure.savefig(path)
