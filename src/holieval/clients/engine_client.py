"""Requests to engine work and back: what all clients share that run a transformers model in this process."""

import math
import time
import weakref
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from holieval.clients.client import Client
from holieval.clients.stops import cut_at_stop, stop_watcher, thought_closer
from holieval.clients.tokenizer import HubTokenizer
from holieval.core.encoding import encode_pairs, encode_prompts
from holieval.core.garbage import importing_libraries
from holieval.core.keywords import take_settings
from holieval.core.request import Completion, GenerateRequest, Request, RequestResult, ScoreRequest, Token, num_samples
from holieval.core.settings import LocalSettings
from holieval.core.window import Window
from holieval.engine.work import Batch, GenerationJob, Ids, Pair, TokenResult

if TYPE_CHECKING:
    from holieval.engine.engine import Engine

ENGINE_REVISION = 2
"""Part of every fingerprint. Raise it when a change alters results by more than rounding."""
_LATER_REVISIONS = {"llama4": 3, "llama4_text": 3}
"""The model types whose results a change altered, so that other models keep their cached results."""


def engine_revision(model_type: str | None) -> int:
    return max(ENGINE_REVISION, _LATER_REVISIONS.get(model_type or "", 0))


Results = Iterable[tuple[int, list[Completion] | str]]
"""A request's position, with its completions or its error."""


class EngineClient(Client):
    """A client whose model is computed in this process. A subclass says how to load it."""

    takes = LocalSettings
    in_process = True
    owns_model = False
    """Whether `load_model` gives a fresh copy that nobody else sees."""

    def __init__(self, options: dict[str, Any]) -> None:
        """Takes its settings out of `options`, and leaves the rest to the subclass."""
        self.settings = take_settings(LocalSettings, options)
        self._engine: Engine | None = None

    @abstractmethod
    def load_model(self) -> Any: ...

    @abstractmethod
    def load_window(self) -> Window: ...

    def window(self) -> Window:
        return self._window

    @cached_property
    def _window(self) -> Window:
        return self.load_window()

    @property
    def tokenizer(self) -> HubTokenizer:
        assert isinstance(self._window.tokenizer, HubTokenizer)
        return self._window.tokenizer

    @property
    def engine(self) -> "Engine":
        if self._engine is None:
            self._engine = self.create_engine()
        return self._engine

    def create_engine(self) -> "Engine":
        with importing_libraries():
            from holieval.engine.engine import Engine

        plain, reload = self.settings.engine == "plain", self.load_model if self.owns_model else None
        return Engine(self.load_model(), plain, self.settings.batch_size, reload=reload)

    def describe(self) -> dict[str, Any]:
        return self._engine.describe() | {"start_ids": self.tokenizer.start_ids} if self._engine else {}

    def close(self) -> None:
        if self._engine is not None:
            from holieval.engine.limits import release_memory

            holders = [weakref.ref(holder) for holder in self._memory_holders()]
            self._engine = None
            # Searching for garbage takes a good part of a second, and is needed only if a cycle keeps one of them.
            release_memory(collect=not holders or any(holder() is not None for holder in holders))

    def _memory_holders(self) -> list[Any]:
        """The objects that must be gone before the engine's memory is free. Empty if they are not known."""
        return [*self._engine_parts(), *self.engine.plain.model.parameters()]

    def _engine_parts(self) -> list[Any]:
        engine = self.engine
        return [part for part in (engine, engine.plain, engine.fast, engine.network) if part is not None]

    def execute(self, requests: Sequence[Request]) -> Iterator[tuple[int, RequestResult]]:
        scoring = {index: request for index, request in enumerate(requests) if isinstance(request, ScoreRequest)}
        writing = {index: request for index, request in enumerate(requests) if isinstance(request, GenerateRequest)}
        own_times: dict[int, float] = {}
        # No local variable holds the engine. As it is imported, torch keeps this frame in a cycle with its locals.
        for passes in (self._score(self.engine, scoring), self._generate(self.engine, writing, own_times)):
            spent, start = 0.0, time.perf_counter()
            for results in map(list, passes):
                spent += time.perf_counter() - start
                for index, outcome in results:
                    if isinstance(outcome, str):
                        yield index, RequestResult(error=outcome)
                    else:
                        yield index, RequestResult(outcome, request_time=own_times.get(index) or spent / len(results))
                spent, start = 0.0 if results else spent, time.perf_counter()

    def _score(self, engine: "Engine", requests: dict[int, ScoreRequest]) -> Iterator[Results]:
        def results(batch: Batch) -> Results:
            for position, output in batch:
                text = requests[indices[position]].continuation
                yield indices[position], output.error or [self._completion(text, output, len(output.ids))]

        pairs = {index: self._pair(request) for index, request in requests.items()}
        overlong = {
            index: fault for index, pair in pairs.items() if (fault := self._overflow(len(pair[0]), len(pair[1])))
        }
        indices = [index for index in pairs if index not in overlong]
        yield overlong.items()
        yield from map(results, engine.score([pairs[index] for index in indices]))

    def _generate(
        self, engine: "Engine", requests: dict[int, GenerateRequest], times: dict[int, float]
    ) -> Iterator[Results]:
        def results(batch: Batch) -> Results:
            for position, output in batch:
                index, sample = owners[position]
                request, done = requests[index], outputs.setdefault(index, {})
                done[sample] = output
                times[index] = times.get(index, 0.0) + output.seconds
                if len(done) == num_samples(request):
                    ordered = [done[number] for number in sorted(outputs.pop(index))]
                    error = next((each.error for each in ordered if each.error), None)
                    written = [self._written(request, each) for each in ordered]
                    yield index, error or written * (request.num_completions // len(written))

        prompts = {index: self._prompt(request) for index, request in requests.items()}
        overlong = {
            i: fault for i, ids in prompts.items() if (fault := self._overflow(len(ids), requests[i].max_tokens))
        }
        owners = [(i, sample) for i in requests if i not in overlong for sample in range(num_samples(requests[i]))]
        outputs: dict[int, dict[int, TokenResult]] = {}
        yield overlong.items()
        yield from map(results, engine.generate([self._job(requests[i], prompts[i], sample) for i, sample in owners]))

    def _overflow(self, given: int, wanted: int) -> str | None:
        window = self.window()
        read = given if window.encoder_decoder else given + wanted - 1
        return f"{read} tokens do not fit the window of {window.length}" if read > (window.length or read) else None

    def _ended(self, ids: Ids) -> Ids:
        return [*ids, *self.tokenizer.end_ids] if self.window().encoder_decoder else ids

    def _pair(self, request: ScoreRequest) -> Pair:
        context, continuation = request.context_ids, request.continuation_ids
        if context is None or continuation is None:
            texts, separate = (request.context, request.continuation), self.window().encoder_decoder
            [(context, continuation)] = encode_pairs(self.tokenizer, [texts], "separate" if separate else "prefix")
        return self._ended(context), continuation

    def _prompt(self, request: GenerateRequest) -> Ids:
        return self._ended(request.prompt_ids or encode_prompts(self.tokenizer, [request.prompt])[0])

    def _generation_config(self) -> dict[str, Any]:
        return vars(self.engine.plain.inner.generation_config)

    @cached_property
    def _end_ids(self) -> frozenset[int]:
        ends = self._generation_config().get("eos_token_id")
        listed = [*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_id]
        return frozenset(id_ for id_ in listed if id_ is not None)

    def _job(self, request: GenerateRequest, prompt: Ids, sample: int) -> GenerationJob:
        # The checkpoint's end tokens and repetition penalty apply even to greedy decoding, as in the other tools.
        repetition_penalty = request.repetition_penalty or self._generation_config().get("repetition_penalty")
        return GenerationJob(
            prompt,
            request.max_tokens,
            request.temperature,
            request.top_p,
            seed=(request.seed or 0, sample),
            repetition_penalty=repetition_penalty or 1.0,
            end_ids=self._end_ids,
            should_stop=stop_watcher(self.tokenizer, request),
            top_k=max(request.top_k or 0, 0),
            min_p=request.min_p or 0.0,
            presence_penalty=request.presence_penalty or 0.0,
            frequency_penalty=request.frequency_penalty or 0.0,
            forced_tokens=thought_closer(self.tokenizer, request),
        )

    def _written(self, request: GenerateRequest, output: TokenResult) -> Completion:
        text, thought, answer = cut_at_stop(self.tokenizer, output.ids, request)
        if any(map(math.isnan, output.logprobs)):
            return self._completion(text, output, len(output.ids))
        completion = self._completion(text, output, answer.stop)
        if thought is None:
            return completion
        # Calibration reads it as the confidence in the answer, which a long thought would bring to nothing.
        own = output.logprobs[answer]
        return replace(completion, reasoning=thought, logprob=float(sum(own)) if own else None)

    def _completion(self, text: str, output: TokenResult, count: int) -> Completion:
        logprobs = output.logprobs[:count]
        tokens = [Token(self._token_text(id_), logprob) for id_, logprob in zip(output.ids, logprobs, strict=False)]
        return Completion(text, float(sum(logprobs)), tokens, output.finish_reason, output.is_greedy)

    @cached_property
    def _token_text(self) -> Any:
        tokenizer = self.tokenizer
        return cache(lambda id_: tokenizer.decode([id_]))
