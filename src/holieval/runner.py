"""The run loop: check everything, run the models one at a time, and hand over the results."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from holieval.clients.budget import Budget
from holieval.core.events import Listener
from holieval.core.signals import sigterm_as_interrupt
from holieval.errors import InputError
from holieval.pipeline.batch import JobBatches, checked_jobs
from holieval.pipeline.deciding import DecidingBatches
from holieval.pipeline.expand import Paths, Plan, plan_of
from holieval.pipeline.notices import report_moved, report_on_runs
from holieval.pipeline.once import each_warning_once
from holieval.pipeline.spending import report_spend
from holieval.results.runs import Runs, with_tasks
from holieval.sinks.progress import ProgressBar
from holieval.sinks.task_files import export_tasks
from holieval.sinks.uploads import open_sinks, upload
from holieval.store.afresh import AfreshCommand


@sigterm_as_interrupt()
def run(
    entries: Any = (),
    *,
    conf_paths: Paths = (),
    tasks: Any = (),
    models: Any = None,
    helper_models: Mapping[str, Any] | None = None,
    **options: Any,
) -> Runs:
    """Evaluate models, save each run's folder, and return the runs. Repeating a call resumes it.

    entries: descriptions such as "mmlu:subject=anatomy", or OLMES keys such as "arc_challenge:rc::olmes". An entry may
        also be a Scenario class or object, a list of dicts, a DataFrame or a Dataset. A dict also names those.
    conf_paths: HELM's .conf files.
    tasks: lm-evaluation-harness's task names, or OLMES keys.
    models: Hub ids, folders, patterns of checkpoints, deployments, loaded models, (model, tokenizer) pairs, Clients,
        or functions from a prompt or messages to a text. A dict also names them.
    helper_models: judges, classifiers and other second models, in the same forms, by the names that the entries use.
    options: the flags of `holieval run`, such as `limit=100` or `dry_run=True`. `prompts` may be a dict,
        `metrics` may hold functions and Metric objects, and `reading` says which columns of given rows are which.
        `until_decided` may be saved runs, or a model in any form.

    Bad input raises InputError before any model loads. A run that fails later, as when its prompts do not fit a
    later model's window, is returned with its `status` and `error`, unless all of them fail.
    One that a budget stops is returned as `partial`.
    """
    if "model" in options and models is None:
        models = options.pop("model")
    return run_plan(plan_of(entries, conf_paths, tasks, models, helper_models, **options))


@each_warning_once()
def run_plan(plan: Plan) -> Runs:
    """Runs a plan's specs, and exports and uploads the results."""
    settings = plan.settings
    budget = Budget(settings)

    # Everything that can be wrong with the models, the data or the uploads is found before any weights load.
    jobs = checked_jobs(plan)
    sinks = open_sinks(settings)

    kind = DecidingBatches if plan.baseline and not settings.dry_run else JobBatches
    batches = kind(plan, jobs, budget, ProgressBar(budget) if settings.progress else Listener())
    command = AfreshCommand(settings, [job.spec.name for job in jobs])
    command_id = command.begin()
    for job in jobs:
        job.command_id = command_id
    try:
        batches.run()
    finally:
        plan.models.close()
        report_moved(jobs)
        report_spend(budget)
    if not any(job.run and job.run.status == "partial" for job in jobs):
        command.end()
    report_on_runs(jobs)

    ended = [job.run for job in jobs if job.run is not None]
    if not ended:
        raise InputError("nothing ran, because --skip-unknown left out every run. Correct the faults listed above.")
    if batches.errors and all(run.status == "failed" for run in ended):
        raise batches.errors[0]
    runs = with_tasks(ended, plan.tasks)

    exports = Path(settings.output_dir).expanduser() if settings.output_dir else None
    if exports:
        export_tasks(runs, exports)
    if sinks:
        upload(runs, sinks, exports)
    return runs
