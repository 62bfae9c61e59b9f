"""Decodes sequences together from the stacked caches of a recurrent model. Each leaves as soon as it has ended."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from holieval.engine.kernels import widened
from holieval.engine.sampling import Stream, extend
from holieval.engine.states import GROWING, StateSnapshot, keep_rows, stacked, tensors_in
from holieval.engine.transfers import Indices

Ready = tuple[StateSnapshot, list[Stream]]
"""Streams, and a snapshot with a row for each. It lacks their last tokens, and perhaps a few before those."""
Step = Callable[[Tensor, Any, Tensor, Tensor | None], Tensor]
"""From a column of tokens, a cache, a column of positions and the mask of the padding, to a row of logits for each."""


@dataclass
class _Member:
    stream: Stream
    read: int
    """How many of its tokens the cache holds."""
    last_length: int
    """The length at which its round ends."""

    @property
    def next_token(self) -> int:
        prompt = self.stream.job.prompt
        return prompt[self.read] if self.read < len(prompt) else self.stream.output.ids[self.read - len(prompt)]

    @property
    def goes_on(self) -> bool:
        return not self.stream.is_finished and self.stream.length < self.last_length


class Cohort:
    """Streams that take up to `steps` more tokens each. Their keys are padded on the left, and their states are not."""

    def __init__(self, ready: Sequence[Ready], steps: int) -> None:
        ready = sorted(ready, key=lambda each: -each[0].length)
        self.members = [_Member(each, own.length, each.length + steps) for own, alike in ready for each in alike]
        self.cache = stacked([snapshot.cache for snapshot, _ in ready])
        self.width = ready[0][0].length
        """The places in each row of keys, padding included."""
        self._has_keys = any(name in GROWING for name, _ in tensors_in(self.cache))

    def advance(self, step: Step, device: torch.device) -> None:
        """Gives the model one token of each member. Those whose prompts are read to the end choose their next."""
        members = self.members
        choosing = [row for row, member in enumerate(members) if member.read + 1 == member.stream.length]
        plan = Indices.of([member.next_token for member in members], [member.read for member in members], choosing)
        tokens, positions, _ = plan.on(device)
        mask = None
        if self._has_keys and any(member.read < self.width for member in members):
            mask = (torch.arange(self.width + 1, device=device) >= self.width - positions[:, None]).long()
        logits = step(tokens[:, None], self.cache, positions[:, None], mask)
        self.width += 1
        for member in members:
            member.read += 1
        if choosing:
            extend([members[row].stream for row in choosing], widened(logits[plan.on(logits.device)[-1]]))
        staying = [row for row, member in enumerate(members) if member.goes_on]
        self.members = [members[row] for row in staying]
        if 0 < len(staying) < len(members):
            keep_rows(self.cache, Indices.of(staying))
