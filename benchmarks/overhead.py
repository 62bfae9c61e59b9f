"""The time outside the model, as a table with a column for this holieval, another checkout and lm-eval."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

from commands import HERE, Launcher


@dataclass(frozen=True)
class Size:
    mmlu: str
    """The tasks that stand for MMLU."""
    rows: int
    """Of a user's file. One with ten times as many is run too."""
    runs: int
    """In a report. One with a tenth as many is built too."""


SIZES = {
    "whole": Size("mmlu", 5000, 1000),
    "gpu": Size("mmlu", 5000, 1000),
    "quick": Size("mmlu_professional_psychology,mmlu_miscellaneous,mmlu_moral_scenarios", 500, 100),
    "tiny": Size("mmlu_abstract_algebra", 10, 20),
}


def _probe(launcher: Launcher, name: str, argument: object) -> dict[str, float]:
    return json.loads(launcher.run(HERE / "probes.py", name, argument)[1].splitlines()[-1])


def _measure(launcher: Launcher, size: Size, model: str) -> Iterator[tuple[str, str]]:
    """Each row's name and this side's figure."""
    mmlu = ["--tasks", size.mmlu, "--num_fewshot", 5]
    with tempfile.TemporaryDirectory() as cache:
        # A tokenizer's first use imports transformers. Later commands find it in the cache.
        launcher.holieval("--task", "everyday_quiz", "--model", model, "--dry-run", cache=cache)
        yield (
            "MMLU, 5 examples, --dry-run",
            f"{launcher.holieval(*mmlu, '--model', model, '--dry-run', cache=cache):.1f} s",
        )
    yield "MMLU, 5 examples, on a model that takes no time", f"{launcher.holieval(*mmlu, '--model', 'mock'):.1f} s"
    usual, large = (_probe(launcher, "own_file", rows) for rows in (size.rows, 10 * size.rows))
    yield (
        f"requests a second through a whole run of {large['requests']:,}",
        f"{large['requests'] / large['seconds']:,.0f}",
    )
    yield "the same run again, as a share of the first", f"{large['again'] / large['seconds']:.0%}"
    yield "its time, to that of a tenth of its size", f"{large['seconds'] / usual['seconds']:.1f}x"
    yield "its peak memory, and that of a tenth", f"{large['peak'] / 1e6:.0f} MB, {usual['peak'] / 1e6:.0f} MB"
    yield "its folder, for each question", f"{large['bytes'] / size.rows / 10_000:.1f} kB"
    yield (
        "start of a first run, less importing torch and transformers",
        f"{_probe(launcher, 'start', model)['seconds']:.1f} s",
    )
    yield (
        "a second run on a loaded model, less the model's time",
        f"{_probe(launcher, 'loaded', model)['seconds']:.2f} s",
    )
    report = _probe(launcher, "summarize", size.runs)
    yield f"a report of {size.runs:,} models, and of a tenth", f"{report['seconds']:.1f} s, {report['tenth']:.1f} s"


def print_overhead(size: Size, model: str, sides: dict[str, Launcher]) -> list[dict[str, str]]:
    """Prints the table row by row, and returns the rows."""
    print(f"\nOutside the model. MMLU is {size.mmlu}.\n\n| Measured | {' | '.join(sides)} | lm-eval |")
    print("|---" * (len(sides) + 2) + "|", flush=True)
    rows = []
    for found in zip(*(_measure(launcher, size, model) for launcher in sides.values()), strict=True):
        name, theirs = found[0][0], ""
        if "takes no time" in name:
            theirs = f"{sides['holieval'].lm_eval('--model', 'dummy', '--tasks', size.mmlu, '--num_fewshot', 5):.1f} s"
        figures = {side: figure for side, (_, figure) in zip(sides, found, strict=True)}
        rows.append({"measured": name, **figures, "lm-eval": theirs})
        print(f"| {' | '.join(rows[-1].values())} |", flush=True)
    return rows
