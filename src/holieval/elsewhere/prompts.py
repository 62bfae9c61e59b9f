"""`holieval.prompts`: a command's requests, with ids, for an engine that holieval does not drive."""

import csv
import json
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from holieval.clients.endpoint.dialects.base import Dialect
from holieval.clients.endpoint.dialects.compatible import CompatibleDialect
from holieval.clients.endpoint.dialects.translated import TranslatedDialect
from holieval.clients.endpoint.faults import Fault
from holieval.clients.endpoint.providers import COMPATIBLE, PROVIDERS
from holieval.clients.supplied import SuppliedClient
from holieval.core.keywords import given_keywords, make_settings
from holieval.core.request import GenerateRequest, ScoreRequest
from holieval.core.settings import Settings
from holieval.elsewhere.requests import (
    Asked,
    BatchBodies,
    model_elsewhere,
    provider_of,
    requests_of,
    with_samples,
    without_endpoint,
)
from holieval.errors import InputError, require, unknown
from holieval.pipeline.expand import Entries, Paths, Plan
from holieval.store.files import replacing, writing_elsewhere

log = logging.getLogger("holieval")

Record = dict[str, Any]
FORMATS = ("plain", "openai", "anthropic")
_LARGEST_BATCH = {"openai": 50_000, "anthropic": 100_000}


def prompts(
    entries: Entries = (),
    *,
    tasks: Entries = (),
    conf_paths: Paths = (),
    to: str | os.PathLike[str] | None = None,
    format: str = "plain",
    model: str | None = None,
    samples: int | None = None,
    **options: Any,
) -> list[Record]:
    """The requests that `holieval.run` would send, each with the id under which `holieval.score` takes its reply.

    to: a .jsonl file to write them to or, in the plain format, a .csv file.
    format: plain, or the batch layout of openai or anthropic.
    model: the name that a batch's requests carry.
    samples: how many replies each question gets.
    options: those of `holieval.run`. With `endpoint_type="completions"` each prompt is one text, for a base model.
    """
    tasks = options.pop("task", tasks)
    settings, flags = make_settings(options), given_keywords(options)
    return write_prompts(entries, conf_paths, tasks, settings, flags, to, format, model, samples)


def write_prompts(
    entries: Entries,
    conf_paths: Paths,
    tasks: Entries,
    settings: Settings,
    flags: Iterable[str],
    to: str | os.PathLike[str] | None,
    layout: str,
    model: str | None,
    samples: int | None,
) -> list[Record]:
    path = None if to is None else Path(to).expanduser()
    _check_arguments(path, layout, model, samples)
    if not (entries or conf_paths or tasks):
        raise InputError("say which questions to write, as in: holieval prompts --task gsm8k")
    client = model_elsewhere(model or "elsewhere", settings)
    plan = Plan(entries, conf_paths, tasks, client, without_endpoint(settings), flags=flags)
    if samples:
        plan.specs = [with_samples(spec, samples) for spec in plan.specs]
    # Runs may share a request, as the originals of two perturbations do.
    asked = list({each.id: each for each in requests_of(plan, client, is_scoring=False)}.values())
    records = list(_plain(asked, client) if layout == "plain" else _batch(asked, client, layout))
    if len(records) > _LARGEST_BATCH.get(layout, len(records)):
        log.warning(
            "The provider takes at most %d requests in a batch, and this file has more. Split it by lines.",
            _LARGEST_BATCH[layout],
        )
    if path:
        with writing_elsewhere(path, "--to"):
            _write(path, records)
    return records


def _check_arguments(path: Path | None, layout: str, model: str | None, samples: int | None) -> None:
    if layout not in FORMATS:
        raise unknown("format", layout, FORMATS)
    if layout != "plain" and not model:
        raise InputError(f"each request of an {layout} batch names its model. Give --model.")
    if samples is not None and samples < 1:
        raise InputError(f"samples is {samples}, but must be 1 or more")
    suffixes = (".jsonl", ".csv") if layout == "plain" else (".jsonl",)
    if path and (path.suffix.lower() not in suffixes or path.is_dir()):
        raise InputError(f"cannot write the {layout} format to {path}. Name a {' or '.join(suffixes)} file.")


def _plain(asked: Sequence[Asked], client: SuppliedClient) -> Iterator[Record]:
    """For each request its id and its OpenAI fields, or else the two texts of a request for a log-probability."""
    bodies, dialect = BatchBodies(COMPATIBLE, client.name, client), CompatibleDialect("", COMPATIBLE)
    for each in asked:
        request = each.state.request
        if isinstance(request, ScoreRequest):
            yield {"id": str(each.id), "context": request.context, "continuation": request.continuation}
            continue
        for sample, body in enumerate(bodies.of(request)):
            fields = {name: value for name, value in dialect.encode(body).body.items() if name != "model"}
            turns = fields.get("messages", ())
            lone_prompt = {"prompt": turns[0]["content"]} if len(turns) == 1 else {}
            yield {"id": str(each.id._replace(sample=sample)), **lone_prompt, **fields}


def _batch(asked: Sequence[Asked], client: SuppliedClient, layout: str) -> Iterator[Record]:
    provider, model = provider_of(client.name)
    dialect: Dialect
    if layout == "anthropic":
        if not client.is_chat:
            raise InputError("Anthropic takes only chat turns. Remove --endpoint-type completions.")
        require("the anthropic format", "litellm")
        provider = PROVIDERS["anthropic"]
        dialect = TranslatedDialect("anthropic", str(provider.url))
    else:
        dialect = CompatibleDialect("/v1/chat/completions" if client.is_chat else "/v1/completions", provider)
    bodies, changed = BatchBodies(provider, model, client), set[str]()
    for each in asked:
        if not isinstance(each.state.request, GenerateRequest):
            raise InputError(
                f"{each.spec.task or each.spec.name} needs log-probabilities, which a batch does not give. "
                "Use --format plain, or ask for written replies with --task NAME::chat."
            )
        for sample, body in enumerate(bodies.of(each.state.request)):
            try:
                wire = dialect.encode(body)
            except Fault as fault:
                raise InputError(f"{model} cannot take these requests: {fault.message}") from None
            changed.update(body.changed_settings, wire.changed_settings)
            line = (
                {"params": wire.body}
                if layout == "anthropic"
                else {"method": "POST", "url": wire.url, "body": wire.body}
            )
            yield {"custom_id": str(each.id._replace(sample=sample)), **line}
    if changed:
        log.warning("%s does not take %s, so that is left out of the requests.", model, ", ".join(sorted(changed)))


def _write(path: Path, records: Sequence[Record]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        if path.suffix.lower() == ".jsonl":
            file.writelines(f"{json.dumps(record)}\n" for record in records)
            return
        writer = csv.DictWriter(file, list(dict.fromkeys(name for record in records for name in record)))
        writer.writeheader()
        for record in records:
            writer.writerow(
                {name: cell if isinstance(cell, str) else json.dumps(cell) for name, cell in record.items()}
            )
