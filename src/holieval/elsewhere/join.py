"""Finds the question that each reply answers, and what each request is left with."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from holieval.answers import reader
from holieval.answers.verdict import Question
from holieval.clients.endpoint.calls import Reply
from holieval.clients.endpoint.faults import Fault
from holieval.clients.endpoint.thoughts import with_totals, written
from holieval.core.instance import question_key
from holieval.core.request import Completion, GenerateRequest, Request, RequestResult, ScoreRequest, num_samples
from holieval.elsewhere.reply_file import Outcome, ReplyRow
from holieval.elsewhere.requests import Asked, RequestId
from holieval.metrics.evaluation import DUPLICATED, MISSING, OUTDATED
from holieval.results.words import natural

_START = 16  # a question with fewer characters could be part of another prompt by chance


def plain(text: str) -> str:
    """The text without what editors and spreadsheets change: its spacing and the form of its accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())


class Questions:
    """Looks requests up by an id or by a text. `originals` has each instance's text before any rewording."""

    def __init__(self, asked: Iterable[Asked], originals: Mapping[Asked, str]) -> None:
        self._by_place, self._by_id, self._by_text = (defaultdict[str, list[Asked]](list) for _ in range(3))
        self._by_start = defaultdict[str, set[str]](set)
        for each in asked:
            self._by_place[each.id.place].append(each)
            instance, request = each.state.instance, each.state.request
            # Only our own ids tell variants, trials and the choices of one question apart.
            is_variant = instance.perturbation or each.state.train_trial_index or each.state.repeat_index
            if is_variant or not isinstance(request, GenerateRequest):
                continue
            for id_ in {str(instance.key), str(instance.id)}:
                self._by_id[id_].append(each)
            last_turns = [str(turns[-1]["content"]) for turns in (request.messages, instance.input.messages) if turns]
            for text in set(map(plain, [request.prompt, instance.input.text, originals[each], *last_turns])) - {""}:
                self._by_text[text].append(each)
                if len(text) >= _START:
                    self._by_start[text[:_START]].add(text)

    def find(self, reply: ReplyRow) -> tuple[list[Asked], bool]:
        """The requests that a reply is meant for, and whether it answers them as they now are."""
        if own := RequestId.parse(reply.id):
            at_place = self._by_place.get(own.place, [])
            same = [each for each in at_place if each.id.content == own.content]
            return same or at_place, bool(same)
        by_id, by_text = self._by_id.get(reply.id, []), self._with_text(plain(reply.question))
        if by_id and reply.question.strip():
            if agreed := [each for each in by_id if each in by_text or self._holds(reply.question, each)]:
                return _if_one_question(agreed), True
            if not by_text:
                return _if_one_question(by_id), False
        # Where the two disagree, the file has numbered its questions in a way of its own.
        return _if_one_question(by_text or by_id), True

    def _holds(self, text: str, asked: Asked) -> bool:
        question = plain(asked.state.instance.input.text)
        return bool(question) and question in plain(text)

    def _with_text(self, text: str) -> list[Asked]:
        """The requests whose question is the text or, failing that, the only question within it."""
        if text in self._by_text:
            return self._by_text[text]
        within = {
            question
            for start in range(len(text) - _START + 1)
            for question in self._by_start.get(text[start : start + _START], ())
            if text.startswith(question, start)
        }
        longest = [one for one in within if not any(one != other and one in other for other in within)]
        return list(dict.fromkeys(each for question in longest for each in self._by_text[question]))


def _if_one_question(found: list[Asked]) -> list[Asked]:
    return found if len({question_key(each.state.instance) for each in found}) == 1 else []


def depends_on_unknown_order(reply: ReplyRow, asked: Asked) -> bool:
    """Whether a reply picks its choice by a letter, and nothing shows that the model saw the choices in our order."""
    by_letter = asked.state.output_mapping
    if not by_letter or RequestId.parse(reply.id) or not isinstance(reply.outcome, Reply):
        return False
    texts = list(by_letter.values())
    if re.search(r"\W.{0,8}".join(re.escape(plain(text)) for text in texts), plain(reply.question)):
        return False  # its prompt lists them in our order, with a letter between each two
    turned = dict(zip(by_letter, [*texts[1:], texts[0]], strict=True))
    return _picked(reply.outcome.text, by_letter) != _picked(reply.outcome.text, turned)


def _picked(reply: str, by_letter: Mapping[str, str]) -> set[str]:
    """The texts of the choices that a reply picks, if they have these letters."""
    letters = reader.grade("letter", reply, Question([], choices=by_letter)).answer
    return {by_letter[letter] for letter in letters.split(", ")} if letters else set()


def sample_of(reply: ReplyRow) -> str | None:
    """What tells a reply from its question's other samples."""
    own = RequestId.parse(reply.id)
    return f"{own.sample}/{reply.sample or ''}" if own else reply.sample


def count_samples(replies: Iterable[ReplyRow]) -> int:
    """The most samples that any question has, by the source's own numbering."""
    samples = defaultdict(set)
    for reply in replies:
        if not isinstance(reply.outcome, Fault | None):
            own = RequestId.parse(reply.id)
            samples[own[:2] if own else (reply.id, reply.question)].add(sample_of(reply))
    return max(map(len, samples.values()), default=1)


def result_of(request: Request, replies: Sequence[ReplyRow], is_outdated: bool, is_chat: bool) -> RequestResult:
    """What the request's rows come to. `is_outdated` says that other rows answer an earlier form of it."""
    wanted = num_samples(request)
    usable = [reply for reply in replies if isinstance(reply.outcome, Reply | float)]
    outcomes = list(_distinct(usable, wanted))
    if len(outcomes) > wanted and len(outcomes) > len(set(map(sample_of, usable))):
        return RequestResult(error=DUPLICATED)
    if len(outcomes) < wanted:
        fault = next((reply.outcome for reply in replies if isinstance(reply.outcome, Fault)), None)
        return RequestResult(error=fault.message if fault else OUTDATED if is_outdated else MISSING)
    if isinstance(request, ScoreRequest):
        if not isinstance(logprob := outcomes[0], float) or not float("-inf") < logprob <= 1e-3:
            return RequestResult(error="the request needs a log-probability, as a number up to 0 in the column logprob")
        return RequestResult([Completion(request.continuation, logprob)])
    texts = [outcome for outcome in outcomes[:wanted] if isinstance(outcome, Reply)]
    if len(texts) < wanted:
        return RequestResult(error=MISSING)
    completions = [written(request, text, is_chat) for text in texts] * (request.num_completions // wanted)
    if any(completion.logprob is None for completion in completions):  # or the unknown would rank first
        completions = [replace(completion, logprob=None, tokens=None) for completion in completions]
    measures = replace(with_totals(*texts).measures, started=None)
    return RequestResult(completions, measures=measures, served=texts[0].served)


def _distinct(replies: Sequence[ReplyRow], wanted: int) -> Iterator[Outcome]:
    """The outcomes in the order of their samples. A row that only repeats another counts once.

    Where samples are wanted and have no numbers, each row is one, since two samples may well be alike.
    """
    seen = set()
    for reply in sorted(replies, key=lambda reply: natural(sample_of(reply) or "")):
        content = sample_of(reply), reply.outcome.text if isinstance(reply.outcome, Reply) else reply.outcome
        if content not in seen or (wanted > 1 and sample_of(reply) is None):
            seen.add(content)
            yield reply.outcome
