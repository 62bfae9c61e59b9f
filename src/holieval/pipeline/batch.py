"""A command's jobs, taken through the stages in batches. The runs of a batch share a model and its calls."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import TypeVar

from holieval.clients.budget import Account, Budget
from holieval.clients.client import Client
from holieval.config.expand import report_faults
from holieval.config.models import Model
from holieval.core.events import Listener
from holieval.core.garbage import rare_collection, rare_full_collection
from holieval.core.request import Helper
from holieval.core.settings import Settings
from holieval.errors import BudgetError, EndpointError, HolievalError, InputError, StoreError
from holieval.pipeline.adapt import SharedRequests
from holieval.pipeline.execute import Work, execute_waves
from holieval.pipeline.expand import Plan
from holieval.pipeline.identity import UserCode
from holieval.pipeline.job import Job
from holieval.pipeline.once import report_notes
from holieval.pipeline.spending import estimate, open_account, report_estimate
from holieval.pipeline.wrappers import wrapped_client
from holieval.results.words import about_runs
from holieval.store.provenance import Stamps

T = TypeVar("T")

RUNS_AT_ONCE = 100  # each holds two files open, and some systems allow 256


@rare_collection()
def checked_jobs(plan: Plan) -> list[Job]:
    """A job for each run, model by model. All faults in models and data are raised together, before weights load."""
    stamps, code, jobs, faults = Stamps(plan.settings), UserCode(), [], []
    for name in dict.fromkeys(spec.adapter_spec.model_deployment for spec in plan.specs):
        try:
            specs = [spec for spec in plan.specs if spec.adapter_spec.model_deployment == name]
            jobs += [Job(spec, plan, stamps, code) for spec in specs]
        except InputError as error:
            faults.append(str(error))
    return list(_apply_to_each(jobs, Job.check, plan.settings, faults))


def _apply_to_each(
    jobs: Sequence[Job], step: Callable[[Job], T], settings: Settings, faults: list[str], others_remain: bool = False
) -> dict[Job, T]:
    """The step's result for each job that passes it. The faults of the others are reported together."""
    passed, names_by_fault = {}, dict[str, list[str]]()
    for job in jobs:
        try:
            passed[job] = step(job)
        except InputError as error:
            names_by_fault.setdefault(str(error), []).append(job.spec.name)
    faults += [about_runs(names, fault) for fault, names in names_by_fault.items()]
    report_faults(faults, settings, others_remain or bool(passed))
    return passed


class JobBatches:
    """Runs the jobs that are not yet finished. Afterwards each job has its `run`, and `errors` says what failed."""

    def __init__(self, plan: Plan, jobs: Sequence[Job], budget: Budget, listener: Listener) -> None:
        self.plan, self.settings, self.jobs, self.budget, self.listener = plan, plan.settings, jobs, budget, listener
        self.errors: list[HolievalError] = []
        self._pending = [job for job in jobs if job.run is None]
        self._requests = SharedRequests([job.spec for job in self._pending])
        self._helpers = {helper: model for job in self._pending for helper, model in job.consulting.models.items()}
        self._accounts = self._open_accounts()

    def _open_accounts(self) -> dict[Model, Account]:
        models = dict.fromkeys(job.model for job in self._pending)
        accounts = {model: open_account(model, self.budget) for model in models}
        for helper, model in self._helpers.items():
            if helper.kind == "language" and model not in accounts:
                is_tested = any(job.model is model for job in self.jobs)
                accounts[model] = open_account(model, self.budget, is_tested)
        return accounts

    @rare_full_collection()
    def run(self) -> None:
        """Runs the jobs until all have ended, or the budget is spent."""
        try:
            with ExitStack() as loaded:
                loaded.enter_context(closing(self.plan.models.replicas))
                for model in self._helpers.values():
                    loaded.enter_context(closing(model.client))
                self._run_pending()
        except BudgetError as error:
            for job in self._pending:
                if job.run is None:
                    job.end("partial", str(error))

    def _run_pending(self) -> None:
        """Takes the models one at a time, and frees each before the next one loads."""
        for model in dict.fromkeys(job.model for job in self._pending):
            with closing(model.client):
                for batch in self._batches_of(model):
                    self._run_batch(batch)

    def _batches_of(self, model: Model) -> Iterator[list[Job]]:
        """Timed runs send one request at a time, so they share no batch with the others."""
        for is_timed in (False, True):
            jobs = [job for job in self._pending if job.model is model and job.is_timed == is_timed]
            for start in range(0, len(jobs), RUNS_AT_ONCE):
                yield jobs[start : start + RUNS_AT_ONCE]

    def _run_batch(self, batch: Sequence[Job]) -> None:
        jobs = self._adapt(batch)
        try:
            for work, job in list(jobs.items()):
                try:
                    job.begin(work)
                except StoreError as error:
                    self._fail([job], error)
                if job.run is not None:
                    del jobs[work]
            if jobs:
                self._execute_and_save(jobs)
        except HolievalError as error:
            self._stop(jobs, error)
        finally:
            for job in jobs.values():
                if job.run is None:
                    with suppress(StoreError):
                        job.end("dry_run" if self.settings.dry_run else "interrupted")

    @rare_collection()
    def _adapt(self, batch: Sequence[Job]) -> dict[Work, Job]:
        """Builds each job's requests, and returns the jobs by their work. A job that fails is left out."""
        prepare = partial(Job.prepare, requests=self._requests)
        if not any(job.was_begun for job in self.jobs):
            works = _apply_to_each(batch, prepare, self.settings, [], others_remain=len(self.jobs) > len(batch))
            return {work: job for job, work in works.items()}
        # Other runs have results by now, and raising would cost them their table.
        jobs = {}
        for job in batch:
            try:
                jobs[prepare(job)] = job
            except InputError as error:
                self._fail([job], error)
        return jobs

    def _execute_and_save(self, jobs: dict[Work, Job]) -> None:
        report_notes()
        first = next(iter(jobs.values()))
        if self.settings.dry_run:
            self._estimate_cost(first.model, jobs)
        self.listener.batch_started(first.model.deployment.model)
        try:
            client_of = partial(self._client, first)
            for work in jobs if self.settings.dry_run else execute_waves(list(jobs), client_of, self.listener):
                try:
                    if work.error:
                        raise work.error
                    jobs[work].finish(work)
                except HolievalError as error:
                    self._fail([jobs[work]], error)
        finally:
            self.listener.batch_ended()

    def _estimate_cost(self, model: Model, jobs: dict[Work, Job]) -> None:
        account = self._accounts[model]
        if account.price or model.client.capabilities.keeps_account:
            for work, job in jobs.items():
                job.estimate = {"estimated_cost": estimate(model, work.states, account)[2]}
            report_estimate(model, (state for work in jobs for state in work.states), account)

    def _client(self, job: Job, helper: Helper | None) -> Client:
        """The client of a second model or, for None, of the job's own."""
        self.budget.check_time()
        model = self.plan.models.helper(helper) if helper else job.model
        return wrapped_client(model, self._accounts.get(model), self.settings, job.is_timed, job.user_code)

    def _stop(self, jobs: dict[Work, Job], error: HolievalError) -> None:
        """Ends the unfinished jobs of a batch whose model can be asked no more."""
        unfinished = {work: job for work, job in jobs.items() if job.run is None}
        if isinstance(error, BudgetError):
            for work, job in unfinished.items():
                job.stop(work, "partial", str(error))
            raise error
        for work, job in unfinished.items():
            if isinstance(error, EndpointError) and work.has_answers:
                job.stop(work, "incomplete", str(error))
        self._fail([job for job in jobs.values() if job.run is None], error)

    def _fail(self, jobs: Sequence[Job], error: HolievalError) -> None:
        self.errors.append(error)
        for job in jobs:
            with suppress(StoreError):
                job.end("failed", str(error))
        if self.settings.exit_on_error:
            raise error
