"""Stage 7: a scored run's result files."""

import logging
from pathlib import Path

from holieval.core.plain import to_plain
from holieval.core.runtime_profile import PROFILE_FILE, RuntimeProfile
from holieval.core.served import spec_as_used
from holieval.metrics.helm_stats import per_instance_stats, run_stats
from holieval.metrics.results import result_lines
from holieval.metrics.runtimes import general_fit
from holieval.metrics.summary import SummarizedEvaluation
from holieval.scenarios.scenario import SCENARIOS
from holieval.store.files import committing_in_background, write_items, write_json, write_texts, writing
from holieval.store.integrity import checksum
from holieval.store.records import write_scenario_state

log = logging.getLogger("holieval")


def save(evaluation: SummarizedEvaluation, folder: Path) -> None:
    """Writes every result file. The manifest is not among them."""
    spec = evaluation.spec
    scenario = SCENARIOS.get(spec.scenario_spec.class_name)
    described = {
        "name": scenario.name,
        "description": scenario.summary(),
        "tags": list(scenario.tags),
        "version": scenario.version,
        "source": scenario.source,
        "credit": scenario.credit,
        "licence": scenario.licence,
        "definition_path": f"{scenario.__module__}.{scenario.__name__}",
    }
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    states = [*evaluation.states, *evaluation.helper_states]
    with committing_in_background(afterwards=checksum):  # which the manifest will need
        write_json(folder / "scenario.json", described)
        write_scenario_state(folder / "scenario_state.json", spec.adapter_spec, states)
        save_scores(evaluation, folder)


def save_scores(evaluation: SummarizedEvaluation, folder: Path) -> None:
    """Writes the files that depend on the metrics."""
    summary, states = evaluation.summary, [*evaluation.states, *evaluation.helper_states]
    write_json(folder / "run_spec.json", to_plain(spec_as_used(evaluation.spec, states)))
    write_items(folder / "stats.json", (stat.to_json() for stat in run_stats(evaluation)))
    write_texts(folder / "per_instance_stats.json", per_instance_stats(evaluation))
    write_items(folder / "results.jsonl", result_lines(evaluation, summary["primary_metric"]), "", "\n", "\n")
    write_json(folder / "metrics.json", summary)


def save_profile(evaluation: SummarizedEvaluation, folder: Path) -> RuntimeProfile | None:
    """Writes the run times that a timed run measured, as a profile for other runs to use, and returns it."""
    if evaluation.is_dry:
        return None
    spec = evaluation.spec
    if (profile := general_fit(evaluation.states)) is None:
        log.warning(
            "%s gives no profile of run time. That takes 20 requests with token counts, and lengths that vary "
            "fourfold in both the prompts and the outputs. Widen num_prompt_tokens= and num_output_tokens=.",
            spec.name,
        )
        return None
    write_json(folder / PROFILE_FILE, {spec.adapter_spec.model_deployment: to_plain(profile)})
    return profile


def report_profile(profile: RuntimeProfile, model: str, folder: Path) -> None:
    """Says what a saved profile measured, and where it is."""
    terms = (profile.overhead, profile.seconds(1, 0) - profile.overhead, profile.runtime_per_output_token)
    log.info(
        "A request to %s takes %.1f ms, plus %.3f ms a prompt token and %.2f ms an output token. These figures are "
        "saved in %s, for --runtime-profile.",
        *(model, *(1000 * seconds for seconds in terms), folder / PROFILE_FILE),
    )
