"""The notices at the end of a command. Each is given once, for all the runs that it concerns."""

import logging
import os
from collections.abc import Sequence

from holieval.core.grouping import grouped
from holieval.pipeline.job import Job
from holieval.results.aggregates import prompts_of
from holieval.results.words import about_runs

log = logging.getLogger("holieval")


def report_on_runs(jobs: Sequence[Job]) -> None:
    """Says what the table does not show about the runs that have ended."""
    _report_complete([job for job in jobs if job.was_complete], len(jobs))
    _report_attempts(jobs)
    _report_equal_prompts(jobs)
    _report_cut_off(jobs)


def _report_complete(jobs: Sequence[Job], total: int) -> None:
    """Says when the replies of finished runs were computed, and how to compute them again."""
    manifests = [job.run.manifest for job in jobs if job.run]
    if not manifests:
        return
    times = sorted(_to_the_minute(each.get("computed") or each.get("finished") or "") for each in manifests)
    when = f"on {times[0]}" if times[0] == times[-1] else f"between {times[0]} and {times[-1]}"
    # The model behind an endpoint can change unseen, so a notebook, which hides info, must show this too.
    is_served = any(job.model.client.capabilities.keeps_account for job in jobs)
    advice = "To compute them again, add --disable-cache."
    if jobs[0].settings.disable_cache:
        advice = "An earlier try of this command finished them before it was stopped."
    log.log(
        logging.WARNING if is_served else logging.INFO,
        "%d of %d runs were already complete, with replies computed %s UTC. %s",
        *(len(jobs), total, when, advice),
    )


def _report_equal_prompts(jobs: Sequence[Job]) -> None:
    """Warns of named prompts that gave the same requests, as when a method ignores the field that they differ in."""
    names: dict[tuple[str, str, str | None], list[str]] = {}
    for job in jobs:
        if job.spec.prompt and job.run and (requests := prompts_of(job.run)):
            trial = (job.run._name_without("prompt"), job.run.model, requests)
            names.setdefault(trial, []).append(job.spec.prompt)
    for label, same in dict.fromkeys((trial[0], tuple(same)) for trial, same in names.items() if len(same) > 1):
        log.warning(
            "%s: the prompts %s give the same requests, so they cannot differ in score.", label, " and ".join(same)
        )


def _to_the_minute(time: str) -> str:
    return time[:16].replace("T", " ")


def _report_attempts(jobs: Sequence[Job]) -> None:
    """Says which runs did not take the place of the results that have their name, and where they are."""
    aside = [
        (job.run, job.place.holder) for job in jobs if job.run and job.run.path.parent != job.place.home.path.parent
    ]
    if not aside:
        return
    run, holder = aside[0]
    size = f" for {holder.size} instances" if holder.size else ""
    if run.status == "complete":
        reason, fix = "is smaller", "To have both in the report, repeat the command with --suite NAME."
    else:
        reason, fix = "is not complete", "It replaces them once you repeat the command and it completes."
    place = run.path if len(aside) == 1 else run.path.parent
    note = f"the earlier results{size} are kept, because the new run {reason}. The new run is in {place}. {fix}"
    log.warning("%s", about_runs([run.name for run, _ in aside], note))


def report_moved(jobs: Sequence[Job]) -> None:
    """Says where the earlier results went that these runs replaced, in one line for each cause."""
    moves = [(job.spec.name, moved) for job in jobs for moved in job.place.moved]
    for cause, alike in grouped(moves, lambda move: move[1].cause).items():
        place = os.path.commonpath([moved.path for _, moved in alike])
        if cause:
            note = f"the new results replace earlier ones, because {cause}. The earlier ones are kept in {place}."
        else:
            note = (
                f"an unfinished run was moved to {place}. It resumes only with its own settings, data and model, and "
                "a function counts as the same model only if it has a revision."
            )
        log.warning("%s", about_runs([name for name, _ in alike], note))


def _report_cut_off(jobs: Sequence[Job]) -> None:
    """Warns of the runs in which most replies reached the limit on new tokens. A timed run is meant to reach it."""
    counted = [(job.spec, job.run.metrics) for job in jobs if job.run and not job.is_timed]
    cut = [(spec, counts) for spec, counts in counted if counts.get("n_cut_off", 0) > counts.get("n_eval", 0) / 2]
    if not cut:
        return
    n_cut, n_all = (sum(counts[name] for _, counts in cut) for name in ("n_cut_off", "n_eval"))
    limits = " or ".join(map(str, sorted({spec.adapter_spec.max_tokens for spec, _ in cut})))
    note = (
        f"{n_cut} of {n_all} answers were cut off at max_tokens={limits}, so the score may understate the model. "
        "To allow longer answers, add --gen-kwargs max_tokens=N."
    )
    log.warning("%s", about_runs([spec.name for spec, _ in cut], note))
