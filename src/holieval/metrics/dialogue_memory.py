"""The checks of the scenario dialogue_memory."""

import re
from collections.abc import Sequence

from holieval.core.conversation import transcript, turns_of
from holieval.core.request import RequestState
from holieval.metrics.metric import Attempt, Metric, Scores
from holieval.metrics.turns import per_turn
from holieval.registry import register


@register("dialogue_memory")
class DialogueMemory(Metric):
    """Whether each reply names the right code and no other, and keeps every instruction given so far."""

    needs = "text"
    headline = ("recall", "instructions_kept", "conversation_success")

    def lacks(self, states: Sequence[RequestState]) -> str | None:
        return (
            super().lacks(states)
            if "rules" in (states[0].instance.extra_data or ())
            else "the dialogues of its own scenario"
        )

    def score(self, attempt: Attempt) -> Scores:
        facts = attempt.instance.extra_data or {}
        recalled, kept = dict[int, float](), dict[int, float]()
        for turn in turns_of(attempt.instance, transcript(attempt.states)):
            words = re.findall(r"[^\W_]+", turn.reply.lower())
            at = {"begins": words[:1], "ends": words[-1:]}
            kept[turn.number] = all(at[kind] == [word] for since, kind, word in facts["rules"] if since <= turn.number)
            if turn.answers:
                recalled[turn.number] = set(re.findall(r"\d{4,}", turn.reply)) == set(turn.answers)
        success = {number: is_kept and recalled.get(number, True) for number, is_kept in kept.items()}
        changed = {number: value for number, value in recalled.items() if facts["changed"][number - 1]}
        return {
            **per_turn("turn_success", success),
            **per_turn("recall", recalled),
            **per_turn("recall_changed", changed, is_sliced=False),
            **per_turn("instructions_kept", kept),
            "conversation_success": all(success.values()),
        }
