"""holieval beside lm-evaluation-harness: the same requests, dtype and threads, no cache, one side at a time.

    python benchmarks/speed.py --data-root DIR --quick --against ../an-earlier-checkout
    python benchmarks/speed.py --data-root DIR --parts model --models random-hybrid --workloads mmlu_philosophy_5
    python benchmarks/speed.py --data-root DIR --parts commands --workloads --command-task sst2 --command-items 20

docs/performance.md has the method and the results.
"""

import argparse
import json
import os
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import sides
from commands import COMMANDS, Command, Launcher, time_command
from overhead import SIZES, print_overhead
from random_model import SHAPES, save_random_model
from workloads import WORKLOADS, build_requests

from holieval.store.provenance import hardware, versions

PARTS = ("model", "commands", "overhead")
HEADINGS = (
    "workload|items|lm-eval batch|lm-eval s|holieval s|ratio|tokens: lm-eval, ours|peak MB|"
    "difference (lm-eval's own)|of peak rate"
)


def read_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add(
        "--models",
        nargs="+",
        default=["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"],
        help=f"or {list(SHAPES)}",
    )
    add("--workloads", nargs="*", default=list(WORKLOADS), choices=list(WORKLOADS))
    add("--parts", nargs="+", default=PARTS, choices=PARTS, help="the model's time, whole commands, the time outside")
    add("--size", default="whole", choices=list(SIZES), help="quick has fewer items, gpu more; tiny only tries")
    add("--quick", dest="size", action="store_const", const="quick", help="the same as --size quick")
    add("--against", type=Path, metavar="DIR", help="another checkout of holieval, for commands and overhead")
    add("--rounds", type=int, default=1, help="alternate this often, and keep each side's best time")
    add("--batch-sizes", nargs="+", type=int, help="try these for lm-eval on every workload")
    add("--command-task", help="also time whole commands on this task with 5 examples; it may be a borrowed one")
    add("--command-items", type=int, default=200, help="the items of --command-task, in each of its tasks")
    add("--data-root", type=lambda path: str(Path(path).resolve()))
    add("--device", default="cpu")
    add("--dtype", default="float32")
    add("--requests", type=Path, help="a file of requests: read if it exists, else written, with nothing timed")
    add("--json", type=Path, help="also write every measurement here")
    flags = parser.parse_args()
    if flags.against and not (flags.against / "src/holieval").is_dir():
        parser.error(f"--against {flags.against} has no src/holieval. Give the root of a checkout.")
    return flags


def batch_sizes(name: str, flags: argparse.Namespace) -> Sequence[int]:
    workload = WORKLOADS[name]
    return flags.batch_sizes or (workload.gpu_batch_sizes if flags.size == "gpu" else workload.batch_sizes)


def difference(ours: list[Any], theirs: list[Any]) -> str:
    if isinstance(ours[0], str):
        return f"{sum(a != b for a, b in zip(ours, theirs, strict=True))} texts"
    return f"{max(abs(a - b) for a, b in zip(ours, theirs, strict=True)):.0e}"


def compare(model: str, requests: dict[str, Any], flags: argparse.Namespace) -> Iterator[dict[str, Any]]:
    context = get_context("spawn")
    with ProcessPoolExecutor(1, context) as ours, ProcessPoolExecutor(1, context) as theirs:
        loading = [
            pool.submit(sides.load, name, model, flags.device, flags.dtype)
            for pool, name in ((ours, "holieval"), (theirs, "lm-eval"))
        ]
        for future in loading:
            future.result()
        rate = ours.submit(sides.matrix_rate).result()
        for name, workload in requests.items():
            work, mine, other = (workload["method"], workload["arguments"]), [], []
            for _ in range(flags.rounds):
                mine.append(ours.submit(sides.measure, *work, 1).result())
                for size in batch_sizes(name, flags):
                    other.append(theirs.submit(sides.measure, *work, size).result())
            best, peer = (min(runs, key=lambda run: run["seconds"]) for runs in (mine, other))
            flops = ours.submit(sides.needed_flops, work[1]).result() if work[0] == "loglikelihood" else None
            # In half precision lm-eval differs from itself at another batch size, which is the yardstick for ours.
            own = [
                difference(run["results"], peer["results"]) for run in other if run["batch_size"] != peer["batch_size"]
            ]
            yield {
                "model": model,
                "workload": name,
                "items": workload["items"],
                "ratio": peer["seconds"] / best["seconds"],
                "difference": difference(best.pop("results"), peer.pop("results")) + (f" ({own[0]})" if own else ""),
                "share": flops and flops / best["seconds"] / rate,
                "rate": rate,
                "holieval": best,
                "lm-eval": peer,
            }


def table_row(row: dict[str, Any]) -> str:
    ours, theirs = row["holieval"], row["lm-eval"]
    memory = ", ".join(f"{side['peak_bytes'] / 1e6:.0f}" if side["peak_bytes"] else "n/a" for side in (theirs, ours))
    cells = [row["workload"], row["items"], theirs["batch_size"], f"{theirs['seconds']:.2f}", f"{ours['seconds']:.2f}"]
    cells += [f"{row['ratio']:.1f}x", f"{theirs['tokens']}, {ours['tokens']}", memory, row["difference"]]
    return "| " + " | ".join(map(str, [*cells, f"{row['share']:.0%}" if row["share"] else ""])) + " |"


def print_model_times(model: str, requests: dict[str, Any], flags: argparse.Namespace) -> list[dict[str, Any]]:
    print(f"\n| {HEADINGS.replace('|', ' | ')} |\n{'|---' * 10}|", flush=True)
    rows = []
    for row in compare(model, requests, flags):
        rows.append(row)
        print(table_row(row), flush=True)
    mean = statistics.geometric_mean(row["ratio"] for row in rows)
    print(f"\nGeometric mean of all {len(rows)}: {mean:.1f}x. Peak rate: {rows[0]['rate'] / 1e9:.0f} GFLOP/s.")
    return rows


def print_commands(
    model: str, requests: dict[str, Any], timed: list[dict[str, Any]], flags: argparse.Namespace
) -> dict[str, dict[str, float]]:
    """Times whole commands on the workloads with examples. lm-eval gets the batch size that was best in `timed`."""
    best = {row["workload"]: row["lm-eval"]["batch_size"] for row in timed}
    cases = {
        name: (COMMANDS[name], workload, best.get(name) or batch_sizes(name, flags)[-1])
        for name, workload in requests.items()
        if name in COMMANDS
    }
    if task := flags.command_task:
        cases[task] = Command(task, 5), {"items": flags.command_items}, (flags.batch_sizes or [4])[-1]
    launchers, found = launchers_of(flags), {}
    headings = ["whole command", "items", "lm-eval s", *(f"{side} s" for side in launchers), "ratio"]
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|", flush=True)
    for name, (command, workload, batch_size) in cases.items():
        seconds = time_command(command, workload, model, (flags.device, flags.dtype, batch_size), launchers)
        found[name] = seconds | {"ratio": seconds["lm-eval"] / seconds["holieval"]}
        cells = " | ".join(f"{value:.1f}" for value in found[name].values())
        print(f"| {name} | {workload['items']} | {cells}x |", flush=True)
    if found:
        mean = statistics.geometric_mean(row["ratio"] for row in found.values())
        print(f"\nGeometric mean of {len(found)} whole commands: {mean:.1f}x.")
    return found


def launchers_of(flags: argparse.Namespace) -> dict[str, Launcher]:
    launchers = {"holieval": Launcher(flags.data_root)}
    if flags.against:
        launchers["other checkout"] = Launcher(flags.data_root, flags.against.resolve())
    return launchers


def read_requests(flags: argparse.Namespace) -> dict[str, Any]:
    """The requests of each chosen workload that one of the chosen parts needs."""
    if flags.requests and flags.requests.exists():
        return {name: each for name, each in json.loads(flags.requests.read_text()).items() if name in flags.workloads}
    return {
        name: build_requests(name, flags.size, flags.data_root)
        for name in flags.workloads
        if "model" in flags.parts or ("commands" in flags.parts and name in COMMANDS)
    }


def main() -> None:
    flags = read_flags()
    os.environ["TQDM_DISABLE"] = "1"
    requests = read_requests(flags)
    if flags.requests and not flags.requests.exists():
        flags.requests.write_text(json.dumps(requests))
        return
    record: dict[str, Any] = {"hardware": hardware(), "versions": versions(), "rows": [], "commands": {}}
    print(record["hardware"], record["versions"], sep="\n")
    arguments = (argument for each in requests.values() for request in each["arguments"] for argument in request)
    texts = [argument for argument in arguments if isinstance(argument, str)]
    for name in flags.models:
        with tempfile.TemporaryDirectory() as folder:
            model = save_random_model(name, texts, Path(folder), flags.device) if name in SHAPES else name
            print(f"\n{name}")
            rows = print_model_times(model, requests, flags) if requests and "model" in flags.parts else []
            record["rows"] += rows
            if "commands" in flags.parts:
                record["commands"][name] = print_commands(model, requests, rows, flags)
            if "overhead" in flags.parts and "overhead" not in record:
                record["overhead"] = print_overhead(SIZES[flags.size], model, launchers_of(flags))
        if flags.json:
            flags.json.write_text(json.dumps(record, indent=2))


if __name__ == "__main__":
    main()
