"""One run on its way through the stages: its folder, its requests, and how it ends."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from holieval.adapters.adapter import ADAPTERS
from holieval.adapters.selection import eval_pool, subsample
from holieval.clients.supplied import SuppliedClient
from holieval.config.efficiency import stated_efficiency
from holieval.config.models import Model
from holieval.core.garbage import rare_collection
from holieval.core.plain import digest, to_plain
from holieval.core.request import Helper
from holieval.core.runtime_profile import ADAPT_TIMED
from holieval.core.served import changed_settings, served_counts
from holieval.core.spec import RunSpec
from holieval.errors import InputError, StoreError
from holieval.metrics.metric import METRICS, check_allowed, create_metric
from holieval.pipeline.adapt import SharedRequests
from holieval.pipeline.execute import Work
from holieval.pipeline.expand import Plan
from holieval.pipeline.identity import Code, UserCode, identity_of
from holieval.pipeline.load import load
from holieval.pipeline.once import note_on_run
from holieval.pipeline.resume import resume
from holieval.pipeline.sample import Sample
from holieval.pipeline.save import report_profile, save, save_profile
from holieval.pipeline.score import score
from holieval.pipeline.second_models import Consulting
from holieval.results.run import Run
from holieval.scenarios.loader import ScenarioData
from holieval.scenarios.scenario import SCENARIOS
from holieval.stats.anytime import StoppingRule
from holieval.store import provenance
from holieval.store.files import writing
from holieval.store.folder import is_sound, now, read_manifest
from holieval.store.integrity import checksums
from holieval.store.placement import Identity, Occupant, Placement
from holieval.store.records import read_run_spec

_KEPT_ON_RESUMING = ("rescored", "client")


class Job:
    """A run in progress. Its steps are `check`, `prepare` and `begin`, and then one of `finish`, `stop` and `end`."""

    def __init__(self, spec: RunSpec, plan: Plan, stamps: provenance.Stamps, user_code: UserCode) -> None:
        self.spec, self.plan, self.settings, self.stamps, self.user_code = spec, plan, plan.settings, stamps, user_code
        self.model: Model = plan.models.get(spec.adapter_spec.model_deployment)
        self.supplied = self.model.client if isinstance(self.model.client, SuppliedClient) else None
        """The replies, if they were made elsewhere."""
        self.place = Placement(self.settings.suite_path, spec.name)
        self.is_timed = spec.adapter_spec.method == ADAPT_TIMED
        self.stated = [] if self.is_timed else stated_efficiency(self.model.deployment, self.settings.runtime_profile)
        """What the user states of the model's efficiency. If that changes, the same replies are scored again."""
        self.estimate: dict[str, float | None] = {}
        """The cost that a dry run expects."""
        self.run: Run | None = None
        """Set once the run has ended, well or badly."""
        self.was_begun = False
        self.was_complete = False
        """Whether a finished run supplied every reply, so that no model was asked."""
        self.command_id: str | None = None
        """Under --disable-cache, what marks the runs that this command, or an unfinished try of it, has computed."""
        self.code: Code = {}
        self.marks: dict[str, Any] = {}
        """What --until-decided adds to metrics.json."""
        self.stopping_rule: StoppingRule | None = None
        """The rule of --until-decided, by which a comparison must test this run."""
        self._identity: Identity = {}
        self.scoring_spec = spec
        self._sample: Sample | None = None

    @cached_property
    def consulting(self) -> Consulting:
        return Consulting(self.spec, self.model.window, self.plan.models)

    @property
    def data(self) -> ScenarioData:
        return self.plan.loader.load(self.spec.scenario_spec)

    @property
    def size(self) -> int:
        """How many instances the run has, within its limit."""
        adapter_spec = self.spec.adapter_spec
        return len(subsample(adapter_spec, eval_pool(adapter_spec, self.data.instances)))

    def check(self) -> None:
        """Takes the saved run if it is finished. Otherwise raises any fault in the data, metrics or second models."""
        self.code = self.user_code.of_spec(self.spec)
        saved = self._saved_run()
        if saved and self._has_same_data(saved) and self._reuse_unread(saved):
            return
        data, second_models = load(self.spec, self.plan.loader, self.settings), self.consulting.models
        self._identity = identity_of(self.spec, self.model, second_models, self.user_code)
        self.code |= self.user_code.of_tools(data.instances) | self.user_code.of_second_models(second_models)
        # Our own adapters make the same prompts of the same instances. A borrowed task's code may read anything.
        is_ours = ADAPTERS.get(self.spec.adapter_spec.method).__module__.startswith("holieval.adapters.")
        if saved and is_ours and not self.supplied:
            prompts = saved.manifest["identity"].get("set of prompts")
            self._reuse(saved, self._identity | {"data set": data.digest, "set of prompts": prompts})

    def _saved_run(self) -> Occupant | None:
        """The saved run with this name and spec, unless the options forbid reusing it."""
        if self.settings.dry_run or self.settings.disable_cache:
            return None
        manifest = read_manifest(self.place.home.path)
        if not manifest or not is_sound(manifest) or manifest.get("identity", {}).get("spec") != digest(self.spec):
            return None
        return Occupant(self.place.home.path, manifest)

    def _has_same_data(self, saved: Occupant) -> bool:
        """Whether the saved run is known to have the scenario's instances, though they have not been read."""
        scenario_spec = self.spec.scenario_spec
        if SCENARIOS.get(scenario_spec.class_name).has_fixed_data:
            return True
        known = self.plan.inference.data_hash(scenario_spec)
        return known is not None and known == saved.manifest.get("data_hash") and not self.supplied

    def _reuse_unread(self, saved: Occupant) -> bool:
        """Takes a finished run whose data has not changed, without reading that data."""
        helpers = [Helper(**helper) for helper in saved.manifest.get("helpers", ())]
        second_models = {helper: self.plan.models.helper(helper) for helper in helpers}
        inputs = {part: saved.manifest["identity"].get(part) for part in ("data set", "set of prompts")}
        return self._reuse(saved, identity_of(self.spec, self.model, second_models, self.user_code) | inputs)

    def _reuse(self, saved: Occupant, identity: Identity) -> bool:
        """Takes saved results as they are, if nothing that they depend on can have changed."""
        manifest = saved.manifest
        # A user's code, and a metric that reads a user's files, may read anything. Such a run is scored again.
        is_fixed = not self.code and all(METRICS.get(each.class_name).has_fixed_data for each in self.spec.metric_specs)
        if (
            is_fixed
            and not self.plan.is_candidate(self.spec)
            and not saved.ran_until_decided
            and manifest.get("identity") == identity
            and manifest.get("stamp") == self.stamps(manifest.get("data_paths", ()))
            and manifest.get("stated") == digest(self.stated)
            and saved.is_finished_and_whole
        ):
            self.run, self.was_complete = Run.read(saved.path), True
        return self.was_complete

    def prepare(self, requests: SharedRequests) -> Work:
        """Builds the run's requests, and checks that the model can answer them."""
        states = requests.adapt(self.spec, self.data.instances, self.model.window)
        self.model.client.check([state.request for state in states])
        prompts = "" if self.settings.dry_run else digest([state.request.digest for state in states])
        self._identity |= {"data set": self.data.digest, "set of prompts": prompts}
        if self.settings.dry_run:
            if left_out := self.consulting.unforeseen(states):
                note_on_run(self.spec.name, f"the real run uses more, since this estimate leaves out {left_out}.")
            return Work(states)
        if self.supplied:
            states = self.supplied.answered(self.spec.name, states)
        if self.spec.target_error is None:
            return self.consulting.work(states)
        self._sample = Sample(self.spec, states, self.spec.target_error)
        return self.consulting.work(self._sample.more([]), self._sample.more)

    def begin(self, work: Work) -> None:
        """Takes a folder, and gives `work` the replies that are already saved. A finished run ends here."""
        place = self.place
        if self.settings.dry_run:
            place.choose_for_dry_run()
            place.folder.begin(self._first_manifest())
            self.was_begun = True
            return
        place.choose(self._identity, afresh=self.settings.disable_cache, command_id=self.command_id)
        self.was_begun = True
        if (finished := place.finished) and self._reuse(finished, self._identity):
            place.close()
            return
        before = place.predecessor(self._identity)
        kept = {key: before.manifest[key] for key in _KEPT_ON_RESUMING if key in before.manifest}
        if kept.get("rescored"):
            self._keep_added_metrics(before)
        kept["computed"] = resume(work, place, self._identity, self.code, self.model.fingerprint)
        if self.command_id:
            kept["command_id"] = self.command_id
        place.begin(self._first_manifest() | kept)

    def _keep_added_metrics(self, before: Occupant) -> None:
        """Scores the run with the metrics that `holieval rescore` gave it, too."""
        try:
            saved = read_run_spec(before.path / "run_spec.json")
            for metric_spec in saved.metric_specs:
                check_allowed(create_metric(metric_spec), self.settings.allow_code_execution)
        except (InputError, StoreError) as error:
            note_on_run(self.spec.name, f"the metrics that `holieval rescore` added are left out: {error}")
            return
        self.scoring_spec = replace(self.spec, metric_specs=saved.metric_specs, primary_metric=saved.primary_metric)
        self.code |= self.user_code.of_metrics(self.scoring_spec)

    def _first_manifest(self) -> dict[str, Any]:
        adapter_spec = self.spec.adapter_spec
        return {
            "status": "dry_run" if self.settings.dry_run else "running",
            "name": self.spec.name,
            "suite": self.settings.suite,
            "task": self.spec.task,
            "protocol": self.spec.protocol,
            "label": self.spec.label,
            "prompt": self.spec.prompt,
            "scenario": self.spec.scenario_spec.class_name,
            "benchmark_version": self.data.scenario.version,
            "model": adapter_spec.model,
            "model_deployment": adapter_spec.model_deployment,
            "model_fingerprint": self.model.fingerprint,
            "helpers": to_plain(list(self.consulting.models)),
            "window": self.model.window.length,
            "data_hash": self.data.digest,
            "data_sets": sorted(self.data.scenario.data.asked_for),
            "data_revisions": self.data.revisions,
            "data_paths": [str(path) for path in self.data.paths],
            "code": self.code,
            "identity": self._identity,
            "stamp": self.stamps(self.data.paths),
            "stated": digest(self.stated),
            "versions": provenance.versions(),
            "hardware": provenance.hardware(),
            "command": self.supplied.command
            if self.supplied
            else provenance.command(self.spec.description, self.settings),
            "n_whole": len(eval_pool(adapter_spec, self.data.instances)),
            "started": now(),
            "files": {},
        }

    @rare_collection()
    def finish(self, work: Work, status: str | None = None, error: str | None = None) -> None:
        """Scores and saves the run. `status` and `error` are given for a run that was stopped part of the way."""
        folder = self.place.folder
        evaluation = score(self.scoring_spec, work.states, self.stated)
        summary = evaluation.summary
        summary |= self.estimate | (self._sample.mark if self._sample else self.marks)
        summary["status"] = status or summary["status"]
        if self.supplied:
            summary |= self.supplied.counts
        profile = save_profile(evaluation, folder.path) if self.is_timed else None
        save(evaluation, folder.path)
        errors = (row.error for row in evaluation.rows if row.error is not None)
        computed = None if work.asked else folder.manifest.get("computed")
        self.was_complete = computed is not None and summary["status"] == "complete"
        self._write_status(
            summary["status"],
            error or next(errors, None),
            client=self.model.client.describe() or folder.manifest.get("client"),
            computed=None if self.settings.dry_run else computed or now(),
            n_eval=summary["n_eval"],
            served=served_counts(work.states) or None,
            changed_settings=to_plain(changed_settings(work.states)) or None,
            stopping_rule=to_plain(self.stopping_rule),
            files=checksums(folder.path),
        )
        self.place.close()
        if profile:
            report_profile(profile, self.spec.adapter_spec.model, self.place.folder.path)

    def stop(self, work: Work, status: str, error: str) -> None:
        """Ends a run that has requests left. Its journal has all that repeating the command needs."""
        if work.has_answers:
            self.finish(work, status, error)
            return
        with writing(self.place.folder.path):
            (self.place.folder.path / "metrics.json").unlink(missing_ok=True)  # it is from an earlier try
        self.end(status, error)

    def end(self, status: str, error: str | None = None) -> None:
        """Ends a run that has no scores to save, and unlocks its folder."""
        try:
            if self.place.folder.manifest:
                self._write_status(status, error, n_eval=0)
        finally:
            self.run = self.run or Run.unsaved(self.spec, self.place.folder.path, status, error)
            self.place.close()

    def _write_status(self, status: str, error: str | None, **fields: Any) -> None:
        """Writes the final manifest, and moves the run into its name's folder if it may replace the run there."""
        self.place.folder.update(status=status, error=error, finished=now(), **fields)
        self.place.settle()
        self.run = Run.read(self.place.folder.path)
