"""`holieval.score`: replies that were made elsewhere, taken through the same pipeline as any run's."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from holieval.clients.endpoint.faults import Fault
from holieval.clients.supplied import SuppliedClient
from holieval.config.description import format_description, parse_description
from holieval.core.grouping import grouped
from holieval.core.keywords import given_keywords, make_settings
from holieval.core.plain import digest
from holieval.core.request import GenerateRequest, RequestResult
from holieval.core.settings import Settings
from holieval.core.signals import sigterm_as_interrupt
from holieval.core.typed import from_mapping
from holieval.data.own_data import ReadingOptions
from holieval.elsewhere.join import Questions, count_samples, depends_on_unknown_order, result_of, sample_of
from holieval.elsewhere.own_answers import as_scenario, check_answers, check_choices_are_known, with_own_questions
from holieval.elsewhere.reply_file import ReplyFile, ReplyRow, read_replies, read_table
from holieval.elsewhere.requests import (
    Asked,
    BatchBodies,
    RequestId,
    model_elsewhere,
    provider_of,
    requests_of,
    with_samples,
    without_endpoint,
)
from holieval.errors import DataError, InputError
from holieval.metrics.evaluation import DUPLICATED
from holieval.pipeline.expand import Entries, Paths, Plan
from holieval.results.runs import Runs
from holieval.results.words import first_few
from holieval.runner import run_plan

log = logging.getLogger("holieval")

_STRAY_LETTERS = 0.02  # the share of replies that may be read as a letter by accident


@dataclass(kw_only=True)
class ReplyScoring:
    """What to score, and against what. The fields are the arguments of `score`."""

    replies: Any
    entries: Entries = ()
    tasks: Entries = ()
    conf_paths: Paths = ()
    model: str | None = None
    id: str | None = None
    reply: str | None = None
    samples: int | None = None
    in_order: bool = False
    reading: ReadingOptions = field(default_factory=ReadingOptions)
    keys: Mapping[str, str] = field(default_factory=dict)
    """Keys of a description, such as `metrics` and `judge`, for rows that hold their own questions."""
    helper_models: Mapping[str, Any] | None = None
    command: str | None = None


@sigterm_as_interrupt()
def score(
    replies: Any,
    entries: Entries = (),
    *,
    tasks: Entries = (),
    conf_paths: Paths = (),
    model: str | None = None,
    id: str | None = None,
    reply: str | None = None,
    samples: int | None = None,
    in_order: bool = False,
    keys: Mapping[str, Any] | None = None,
    helper_models: Mapping[str, Any] | None = None,
    **options: Any,
) -> Runs:
    """Score replies from any engine, save the runs, and return them.

    replies: a file or a list of files, a provider's batch output, a list of dicts, a DataFrame or a Dataset.
    entries, tasks, conf_paths: the benchmarks, as for `holieval.run`. Without them, each row holds its own answer.
    model: the name in tables. The default is the one that the replies give, or else the file's.
    id, reply: the names of those columns, where they are unusual.
    samples: how many replies each question has, where the rows do not number them.
    in_order: join the rows to the questions by position, for rows that have neither an id nor the question.
    keys: for rows that hold their own questions, keys of a description, as in {"metrics": "f1_score"}.
    options: those of `holieval.run`, and the arguments of `custom`, such as `question`, `answer` and `kind`.

    A question with no reply, a failed one, or several that differ is counted apart, and never as wrong.
    """
    tasks, model = options.pop("task", tasks), options.pop("models", model)
    of_reading = {each.name for each in fields(ReadingOptions)} - {"split"}
    reading = from_mapping(ReadingOptions, {name: options.pop(name) for name in of_reading & set(options)}, "option")
    scoring = ReplyScoring(
        replies=replies,
        entries=entries,
        tasks=tasks,
        conf_paths=conf_paths,
        model=model,
        id=id,
        reply=reply,
        samples=samples,
        in_order=in_order,
        reading=reading,
        keys={key: str(value) for key, value in (keys or {}).items()},
        helper_models=helper_models,
    )
    return score_replies(scoring, make_settings(options), given_keywords(options))


def score_replies(scoring: ReplyScoring, settings: Settings, flags: Iterable[str]) -> Runs:
    if scoring.samples is not None and scoring.samples < 1:
        raise InputError(f"samples is {scoring.samples}, but must be 1 or more")
    files = _read(scoring)
    if scoring.entries or scoring.tasks or scoring.conf_paths:
        _check_for_benchmark(scoring, files)
        return _run(scoring, files, [reply for file in files for reply in file.replies], settings, flags)
    file, *others = files
    if others:
        raise InputError("files that hold their own questions are scored one at a time. Give one, or add --task.")
    if "question" not in file.columns and set(file.table.names) <= {*file.columns.values(), "id", "error", "result"}:
        raise DataError(f"{file.table.source} holds no questions. Name the benchmark, as in --task gsm8k.")
    own, replies = with_own_questions(file, scoring.reading)
    if not scoring.keys or any(instance.references for instance in own.instances):
        check_answers(own, scoring.reading, file.table.source)
        check_choices_are_known(own, replies, file.table.source)
    with as_scenario(own, scoring.reading) as description:
        name, arguments = parse_description(description)
        scoring = replace(scoring, entries=format_description(name, {**arguments, **scoring.keys}), in_order=False)
        return _run(scoring, files, replies, settings, flags)


def _read(scoring: ReplyScoring) -> list[ReplyFile]:
    given, reading = scoring.replies, scoring.reading
    is_files = isinstance(given, list | tuple) and given and all(map(_is_file, given))
    named = {"id": scoring.id, "reply": scoring.reply, "question": reading.question}
    tables = [read_table(source, named, reading.encoding, reading.sheet) for source in (given if is_files else [given])]
    return [read_replies(table, named) for table in tables]


def _is_file(item: Any) -> bool:
    """Whether an item of a list names a file, and is not itself a reply."""
    if isinstance(item, str):
        return item.lower().endswith((".jsonl", ".json", ".csv")) or os.path.isfile(item)  # noqa: PTH113 (any length)
    return isinstance(item, os.PathLike)


def _check_for_benchmark(scoring: ReplyScoring, files: Sequence[ReplyFile]) -> None:
    of_own_rows = {name for name, value in vars(scoring.reading).items() if value} - {"question", "encoding", "sheet"}
    if of_own_rows or scoring.keys:
        flag = min(of_own_rows, default="set")
        raise InputError(f"--{flag} is for a file that holds its own answers. Remove it, or name no benchmark.")
    for file in files:
        source, columns = file.table.source, ", ".join(file.table.names[:30])
        if all(reply.outcome is None for reply in file.replies):
            if "custom_id" in file.table.names or "max_tokens" in file.table.names:
                raise DataError(f"{source} holds requests, and no replies. Give the file that the engine wrote.")
            raise DataError(f"{source} has no replies in its columns ({columns}). Name theirs with --reply NAME.")
        if not scoring.in_order and not file.columns.keys() & {"id", "question"}:
            raise DataError(
                f"{source} has neither ids nor questions in its columns ({columns}). Name one with --id or "
                "--question, or add --in-order if its rows are in the benchmark's order."
            )
        for note in file.table.notes:
            log.warning("%s: %s.", source, note)


def _run(
    scoring: ReplyScoring,
    files: Sequence[ReplyFile],
    replies: Sequence[ReplyRow],
    settings: Settings,
    flags: Iterable[str],
) -> Runs:
    source = first_few([file.table.source for file in files])
    name = _model_name(scoring, source, replies)
    client = model_elsewhere(name, settings, _digest(replies, scoring.in_order))
    settings = without_endpoint(settings)
    plan = Plan(scoring.entries, scoring.conf_paths, scoring.tasks, client, settings, scoring.helper_models, flags)
    has_our_ids = all(RequestId.parse(reply.id) for reply in replies)
    samples = scoring.samples or count_samples(replies)
    # Our ids come with the protocol's own number of samples, unless `prompts` was told another.
    if scoring.samples or samples > 1 or not has_our_ids:
        plan.specs = [with_samples(spec, samples) for spec in plan.specs]
    asked = requests_of(plan, client, is_scoring=True)
    found = _Found(source, plan, asked, replies, scoring.in_order)
    results = [
        result_of(each.state.request, found.rows[each], each in found.outdated, client.is_chat) for each in asked
    ]
    if not any(result.success for result in results):
        raise found.why_nothing_fits(results)
    if not scoring.in_order:
        found.check_letters(plan)
    found.report_unknown()
    for each, result in zip(asked, results, strict=True):
        client.results.setdefault(each.spec.name, []).append(_as_sent(each, result, client) if has_our_ids else result)
    client.counts = {"n_unknown": len(found.unknown)} if len(plan.specs) == 1 else {}
    client.facts = {"replies": source, "answers_our_prompts": has_our_ids}
    client.command = scoring.command
    return run_plan(plan)


def _model_name(scoring: ReplyScoring, source: str, replies: Sequence[ReplyRow]) -> str:
    models = sorted({reply.model for reply in replies if reply.model and not isinstance(reply.outcome, Fault)})
    if len(models) > 1:
        raise DataError(
            f"{source} holds replies of several models ({first_few(models)}). Put each model's rows in a file of "
            "their own."
        )
    if not isinstance(scoring.model, str | None):
        raise InputError("model= must be a text: the name to show for these replies. To run a model, use holieval.run.")
    first = scoring.replies[0] if isinstance(scoring.replies, list | tuple) else scoring.replies
    name = scoring.model or next(iter(models), Path(first).stem if _is_file(first) else "replies")
    return name.replace(",", "_")


def _digest(replies: Sequence[ReplyRow], in_order: bool) -> str:
    """A digest of the replies' content. The order of the rows is part of it only if they are joined by it."""
    rows = [digest([each.id, each.question, sample_of(each), repr(each.outcome)]) for each in replies]
    return digest(rows if in_order else sorted(rows))


def _as_sent(asked: Asked, result: RequestResult, client: SuppliedClient) -> RequestResult:
    """The result, marked with the settings that a batch for its model goes without."""
    request = asked.state.request
    if not (result.served and result.served.model and isinstance(request, GenerateRequest)):
        return result
    body = BatchBodies(*provider_of(result.served.model), client).of(request)[0]
    return replace(result, changed_settings=body.changed_settings or None)


class _Found:
    """The rows that answer each request, and the rows that answer none."""

    def __init__(
        self, source: str, plan: Plan, asked: Sequence[Asked], replies: Sequence[ReplyRow], in_order: bool
    ) -> None:
        self.source, self.asked = source, asked
        self.rows = defaultdict[Asked, list[ReplyRow]](list)
        self.outdated: set[Asked] = set()
        self.unknown: list[ReplyRow] = []
        if in_order:
            self._join_in_order(replies)
            return
        questions = Questions(asked, _original_texts(plan, asked))
        for reply in replies:
            requests, is_current = questions.find(reply)
            if not requests:
                self.unknown.append(reply)
            elif not is_current:
                self.outdated.update(requests)
            for each in requests if is_current else ():
                self.rows[each].append(reply)

    def _join_in_order(self, replies: Sequence[ReplyRow]) -> None:
        rows = grouped(replies, lambda reply: id(reply.row))
        if len(rows) != len(self.asked):
            raise DataError(
                f"{self.source} has {len(rows):,} rows for {len(self.asked):,} questions, so they cannot be matched "
                "by their order. Give each row its id or its question."
            )
        self.rows.update(zip(self.asked, rows.values(), strict=True))

    def check_letters(self, plan: Plan) -> None:
        """Raises DataError if replies to reordered choices pick by a letter, which may mean another choice."""
        reordered = {spec.name for spec in plan.specs if plan.loader.load(spec.scenario_spec).scenario.reorders_choices}
        pairs = [(each, reply) for each in self.asked if each.spec.name in reordered for reply in self.rows[each]]
        doubtful = sum(depends_on_unknown_order(reply, each) for each, reply in pairs)
        if doubtful > _STRAY_LETTERS * len(pairs):
            raise DataError(
                f"{self.source}: {doubtful} replies pick a choice by its letter, but holieval puts the choices in an "
                "order of its own, so a letter cannot be scored. Have the model answer the requests of `holieval "
                "prompts`. If it saw a file of yours in that file's order, add keep_order=true to the task."
            )

    def report_unknown(self) -> None:
        if self.unknown:
            first = self.unknown[0]
            log.warning(
                "%s: %d of its replies fit no question here, or several, and are left out. The first is %r.",
                *(self.source, len(self.unknown), (first.id or first.question)[:80]),
            )

    def why_nothing_fits(self, results: Sequence[RequestResult]) -> DataError:
        errors = [result.error for each, result in zip(self.asked, results, strict=True) if self.rows[each]]
        if DUPLICATED in errors:
            most = max(map(len, self.rows.values()))
            reason = (
                f"its questions have up to {most} different replies each. If they are samples, add --samples {most}"
            )
        elif errors:
            reason = str(errors[0]).rstrip(".")
        elif self.outdated:
            reason = (
                "they answer other prompts or settings than this command gives. Use the same flags as you gave to "
                "`holieval prompts`, or write the prompts again"
            )
        elif RequestId.parse(self.unknown[0].id):
            reason = (
                f"the id {self.unknown[0].id} belongs to other questions. Give the same tasks as you gave to "
                "`holieval prompts`"
            )
        else:
            first, example = self.unknown[0], self.asked[0].state.instance.key
            reason = (
                f"{(first.id or first.question)[:60]!r} fits no question, or several. Give each row its question, "
                f"an id such as {example!r}, or the id from `holieval prompts`; or add --in-order"
            )
        return DataError(f"no reply in {self.source} can be scored: {reason}.")


def _original_texts(plan: Plan, asked: Sequence[Asked]) -> dict[Asked, str]:
    """Each request's question as the data set has it, before its protocol reworded it."""
    texts = {
        (spec.name, instance.split, instance.key): instance.input.text
        for spec in plan.specs
        for instance in plan.loader.load(replace(spec.scenario_spec, wording=None)).instances
    }
    return {each: texts.get((each.spec.name, each.state.instance.split, each.state.instance.key), "") for each in asked}
