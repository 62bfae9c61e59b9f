"""The model's own forward pass, on padded batches of similar length: the oracle, and the fallback."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from holieval.engine.head import score_targets
from holieval.engine.kernels import widened, without_cudnn_attention
from holieval.engine.patches import Patch, evaluation_mode, input_device, patched, unwrapped
from holieval.engine.sampling import Stream, extend, finished_of
from holieval.engine.transfers import Download, Indices
from holieval.engine.work import Batch, GenerationJob, Ids, Limits, Pair, TokenResult, UnsupportedError

Resume = Callable[[Tensor], Any]
"""Calls the model on a batch of token ids that follow a prefix which it has read before."""
Round = Callable[[list[Stream], int, Limits], Iterable[Batch]]
"""Gives each stream up to so many more tokens, and yields those that finish."""

FIRST_ROUND = 512


def batches_by_length(
    lengths: Sequence[int], tokens: int, sequences: int, most_padding: int = sys.maxsize
) -> Iterator[list[int]]:
    """The indices of each padded batch. The longest come first, so that running out of memory happens early."""
    batch: list[int] = []
    padding = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batch:
            width = lengths[batch[0]]
            padding += width - lengths[index]
            if len(batch) >= min(sequences, tokens // width) or padding > most_padding:
                yield batch
                batch, padding = [], 0
        batch.append(index)
    if batch:
        yield batch


def by_input(pairs: Sequence[Pair]) -> dict[tuple[tuple[int, ...], tuple[int, ...]], list[int]]:
    """The pairs for each distinct input to the model. Choices of one token have the same, so one pass serves them."""
    users: dict[tuple[tuple[int, ...], tuple[int, ...]], list[int]] = {}
    for index, (context, continuation) in enumerate(pairs):
        users.setdefault((tuple(context), tuple(continuation[:-1])), []).append(index)
    return users


class Plain:
    """Scores and generates with the model's own forward pass and its own `generate`."""

    def __init__(self, model: Any) -> None:
        self.model, self.inner, self.device = model, unwrapped(model), input_device(model)
        self.encoder_decoder = bool(getattr(self.inner.config, "is_encoder_decoder", False))
        self.evaluating = evaluation_mode(model)
        self.tokens_computed = 0

    def _padded(self, rows: Sequence[Ids], left: bool = False) -> tuple[Tensor, Tensor]:
        """Token ids and their attention mask."""
        width = max(map(len, rows))
        ids, mask = np.zeros((2, len(rows), width), np.int64)
        for number, row in enumerate(rows):
            used = slice(width - len(row), None) if left else slice(len(row))
            ids[number, used], mask[number, used] = row, 1
        sent_ids, sent_mask = Indices.of(ids, mask).on(self.device)
        return sent_ids.view(-1, width), sent_mask.view(-1, width)

    def _decoder_start(self) -> int:
        """The decoder's first token. As in transformers' `generate`, it is BOS where none is stated."""
        generation, config = self.inner.generation_config, self.inner.config
        stated = generation.decoder_start_token_id, getattr(config, "decoder_start_token_id", None)
        return next((token for token in stated if token is not None), generation.bos_token_id)

    def score(self, pairs: Sequence[Pair], limits: Limits, resume: Resume | None = None) -> Iterator[Batch]:
        users = by_input(pairs)
        inputs = list(users)
        lengths = [len(context) + len(rest) for context, rest in inputs]
        # A batch ends before its padding costs more than another pass would.
        most_padding = limits.least_saving // 4 if self.device.type == "cpu" else limits.least_saving
        for members in batches_by_length(lengths, 2 * limits.pass_tokens, limits.sequences, max(most_padding, 16)):
            scored, rows, first = list[int](), list[int](), 0
            for context, rest in (inputs[member] for member in members):
                for index in users[context, rest]:
                    scored.append(index)
                    rows += range(first, first + len(rest) + 1)
                first += len(rest) + 1
            targets = [token for index in scored for token in pairs[index][1]]
            results = self._score_batch([inputs[member] for member in members], resume, rows, targets, limits)
            parts = np.split(results, np.cumsum([len(pairs[index][1]) for index in scored])[:-1], axis=1)
            yield [
                (index, TokenResult(list(pairs[index][1]), logprobs.tolist(), bool(greedy.all())))
                for index, (logprobs, greedy) in zip(scored, parts, strict=True)
            ]

    @torch.inference_mode()
    def _score_batch(
        self, inputs: Sequence[Pair], resume: Resume | None, rows: list[int], targets: list[int], limits: Limits
    ) -> NDArray[Any]:
        """What `score_targets` gives for one batch. A long text's logits would not fit in float32 all at once."""
        logits, order = self._own_logits(inputs, resume), np.argsort(rows, kind="stable")
        pieces = logits.split(max(limits.logits // logits.shape[1], 1))
        results = Download(score_targets(pieces, np.take(rows, order), np.take(targets, order))).wait()
        return results[:, np.argsort(order)]

    def logits(self, inputs: Sequence[Pair], resume: Resume | None = None) -> Tensor:
        """For each input in turn, the logits after its context and after each of the tokens that follow."""
        return widened(self._own_logits(inputs, resume))

    @torch.inference_mode()
    @without_cudnn_attention()
    def _own_logits(self, inputs: Sequence[Pair], resume: Resume | None) -> Tensor:
        """`logits` in the model's own precision."""
        arguments: dict[str, Any] = {"use_cache": False}
        if self.encoder_decoder:
            ids, arguments["attention_mask"] = self._padded([context for context, _ in inputs])
            read = arguments["decoder_input_ids"] = self._padded([[self._decoder_start(), *r] for _, r in inputs])[0]
            self.tokens_computed += ids.numel()
        else:
            ids, arguments["attention_mask"] = self._padded([[*context, *rest] for context, rest in inputs])
            read = ids
        self.tokens_computed += read.numel()
        firsts = [0 if self.encoder_decoder else len(context) - 1 for context, _ in inputs]
        rows = [row for row, (_, rest) in enumerate(inputs) for _ in range(len(rest) + 1)]
        columns = [
            first + step for first, (_, rest) in zip(firsts, inputs, strict=True) for step in range(len(rest) + 1)
        ]
        # Counted from the end, since a PEFT prompt adds tokens at the front.
        places = Indices.of(rows, np.array(columns) - read.shape[1])
        is_narrowed = False

        def head_on_scored_rows(hidden: Tensor) -> Tensor:
            nonlocal is_narrowed
            is_narrowed = hidden.ndim == 3
            return forward(hidden[places.on(hidden.device)][None] if is_narrowed else hidden)

        patches = list(self.evaluating)
        if (head := self.inner.get_output_embeddings()) is not None:
            forward = head.forward
            patches.append((head, "forward", head_on_scored_rows))
        with patched(patches):
            # The padding comes last, so no real token sees it even without a mask.
            logits = (resume(ids) if resume else self.model(input_ids=ids, **arguments)).logits
        return logits[0] if is_narrowed else logits[places.on(logits.device)]

    def in_rounds(self, run_round: Round, jobs: Sequence[GenerationJob], limits: Limits) -> Iterator[Batch]:
        """Generate in rounds of growing length. The replies that go on are read again at the start of the next.

        A padded batch takes memory for all the tokens that it may write, and carries its finished rows along. Most
        replies are far shorter than they are allowed to be, so the first round is short and its batches are large.
        """
        streams = [Stream(index, job) for index, job in enumerate(jobs)]
        longest = sys.maxsize if self.encoder_decoder else FIRST_ROUND
        while streams:
            # A finished row goes on with the rest, so with more steps than its own it could overrun the positions.
            by_steps: dict[int, list[Stream]] = {}
            for stream in streams:
                by_steps.setdefault(min(stream.tokens_left, longest), []).append(stream)
            for steps, group in sorted(by_steps.items()):
                yield from run_round(group, steps, limits)
            streams, longest = [stream for stream in streams if not stream.is_finished], 3 * longest

    def padded_round(self, streams: list[Stream], steps: int, limits: Limits) -> Iterator[Batch]:
        lengths = [stream.length + steps for stream in streams]
        for members in batches_by_length(lengths, 8 * limits.pass_tokens, limits.sequences):
            batch = [streams[member] for member in members]
            self.decode(batch, steps)
            yield finished_of(batch)

    def uncached_round(self, streams: list[Stream], steps: int, limits: Limits) -> Iterator[Batch]:
        """Finish each stream, reading it all again for every token. That needs nothing but the forward pass."""
        for stream in streams:
            with torch.inference_mode():
                while not stream.is_finished:
                    pair = (stream.job.prompt, stream.output.ids) if self.encoder_decoder else (stream.tokens, ())
                    extend([stream], self.logits([pair])[-1:])
            yield finished_of([stream])

    @without_cudnn_attention()
    def decode(self, streams: list[Stream], steps: int) -> None:
        """Give each stream up to `steps` more tokens.

        transformers runs the loop, since it knows every kind of cache. We choose the tokens.
        """

        def choose(_: Tensor, logits: Tensor) -> Tensor:
            if live := [row for row, stream in enumerate(streams) if not stream.is_finished]:
                extend([streams[row] for row in live], widened(logits[Indices.of(live).on(logits.device)]))
            self.tokens_computed += len(streams)
            [tokens] = Indices.of([stream.output.ids[-1:] or [0] for stream in streams]).on(logits.device)
            return torch.full_like(logits, -torch.inf).scatter_(1, tokens[:, None], 0.0)

        def finished(ids: Tensor, *_: Any, **__: Any) -> Tensor:
            return torch.full((len(ids),), all(stream.is_finished for stream in streams), device=ids.device)

        config = GenerationConfig(
            max_new_tokens=steps,
            do_sample=False,
            pad_token_id=0,
            decoder_start_token_id=self._decoder_start() if self.encoder_decoder else None,
        )
        patches: list[Patch] = [*self.evaluating, (self.inner, "generation_config", config)]
        if self.model is not self.inner:
            patches.append((self.model, "generation_config", config))
        ids, mask = self._padded([stream.tokens for stream in streams], left=not self.encoder_decoder)
        starts = [stream.length for stream in streams]
        self.tokens_computed += ids.numel()
        with torch.inference_mode(), patched(patches):
            self.model.generate(
                input_ids=ids,
                attention_mask=mask,
                logits_processor=LogitsProcessorList([choose]),
                stopping_criteria=StoppingCriteriaList([finished]),
            )
        if any(
            not each.is_finished and each.length != start + steps for each, start in zip(streams, starts, strict=True)
        ):
            raise UnsupportedError("its own `generate` does not let the caller choose the tokens")
