"""`holieval run`."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from holieval.cli.compare import gate
from holieval.cli.flags import read_group
from holieval.cli.peers import IgnoredFlags, apply_peer_flags, respelt
from holieval.cli.run_flags import Targets, build_parser
from holieval.cli.terminal import library_bars
from holieval.config.checkpoints import as_if_quoted
from holieval.config.peer_arguments import understand_peer
from holieval.core.garbage import rare_full_collection
from holieval.core.settings import INSPECT_SUITE, Settings
from holieval.errors import BudgetError

if TYPE_CHECKING:
    from holieval.pipeline.expand import Plan
    from holieval.results.runs import Runs


def run_command(words: Sequence[str]) -> int:
    parser = build_parser()
    flags = parser.read(respelt(words))
    apply_peer_flags(flags)
    if flags.inspect:
        flags.max_eval_instances, flags.suite = flags.max_eval_instances or 5, INSPECT_SUITE
    targets, settings = read_group(Targets, flags), read_group(Settings, flags, parser.typed)
    if targets.fail_if_worse and (settings.until_decided is None or settings.dry_run):
        parser.error(
            "--fail-if-worse needs --until-decided BASELINE, and cannot go with --dry-run. For saved runs, use "
            "`holieval compare A B --fail-if-worse`"
        )
    ignored = [f"--{name.replace('_', '-')}" for name in read_group(IgnoredFlags, flags).given()]
    models, settings = understand_peer(as_if_quoted(targets.model), settings, ignored)

    from holieval.pipeline.expand import Plan

    with library_bars(settings.progress):
        plan = Plan(targets.run_entries, targets.conf_paths, targets.task, models, settings, flags=parser.typed)
        if targets.skip_instances:
            print("\n".join(spec.name for spec in plan.specs))
            return 0
        return _run_and_print(plan, targets)


@rare_full_collection()
def _run_and_print(plan: "Plan", targets: Targets) -> int:
    from holieval.runner import run_plan
    from holieval.sinks.uploads import UploadError

    settings = plan.settings
    try:
        runs = run_plan(plan)
    except UploadError as error:
        print(error.runs, end="\n\n", flush=True)
        raise
    if targets.inspect:
        from holieval.sinks.task_files import first_instance

        print("\n".join(first_instance(run) for run in runs if run.metrics))
    print(runs, flush=True)
    folders = " and ".join(dict.fromkeys(str(run.path.parent) for run in runs))
    print(f"\n{'Prompts' if settings.dry_run else 'Results'} are in {folders}", file=sys.stderr)
    if any(run.status == "partial" for run in runs):
        return BudgetError.exit_status
    if any(run.status not in ("complete", "dry_run") for run in runs):
        return 1
    return gate(_objections(plan, runs)) if targets.fail_if_worse else 0


def _objections(plan: "Plan", runs: "Runs") -> list[str]:
    """What `holieval compare` objects to, in each model's runs against the baseline of --until-decided."""
    from holieval.compare.comparison import compare
    from holieval.core.grouping import grouped

    assert plan.baseline
    groups = grouped(runs, lambda run: run.manifest["model_deployment"])
    by_model = {name: runs._narrowed(own) for name, own in groups.items()}
    baseline = plan.baseline.runs or by_model.pop(plan.baseline.deployment)
    return [f"{own[0].model}: {found}" for own in by_model.values() for found in compare(baseline, own).objections]
