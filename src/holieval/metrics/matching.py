"""Metrics for generated text."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from holieval.answers import peers, reader
from holieval.answers.choice_set import ChoiceSet
from holieval.answers.statements import statements
from holieval.answers.verdict import Question
from holieval.core.request import Completion, RequestState
from holieval.core.score_info import ScoreInfo, accuracy
from holieval.core.spec import (
    ADAPT_LANGUAGE_MODELING,
    ADAPT_MULTIPLE_CHOICE_JOINT_CHAIN_OF_THOUGHT,
    SEPARATE_METHODS,
    AdapterSpec,
)
from holieval.errors import InputError, unknown
from holieval.metrics import sampling
from holieval.metrics.metric import Attempt, Columns, Metric, Scores
from holieval.metrics.perplexity import Perplexity
from holieval.metrics.text import MATCHERS, matcher, matcher_scores
from holieval.registry import register

# The matchers that treat both texts alike and give 0 or 1, so that they can also say whether two samples agree.
_VOTING = (
    *("exact_match", "quasi_exact_match", "quasi_leave_articles_exact_match", "normalized_exact_match"),
    *("final_number_exact_match", "numeric_match", "exact_set_match", "math_equiv", "math_equiv_chain_of_thought"),
)
_EXTRACTING = ("final_number_exact_match", "numeric_match", "math_equiv_chain_of_thought")


def letter_pattern(spec: AdapterSpec) -> str | None:
    """The pattern that finds the letter in a longer reply, if the run has one."""
    reasons = spec.method == ADAPT_MULTIPLE_CHOICE_JOINT_CHAIN_OF_THOUGHT
    return spec.output_mapping_pattern or (peers.HELM_STATED_LETTER if reasons else None)


def predictions(attempt: Attempt) -> list[str]:
    """The completions, stripped. A letter becomes its choice's text; a reply that is no letter becomes empty.

    After a chain of thought, the letter is the one that the reply states as its answer. Under our own protocols, it
    is the one that `answers/` finds.
    """
    return _mapped(attempt, letter_pattern(attempt.adapter_spec))


def _mapped(attempt: Attempt, pattern: str | None) -> list[str]:
    texts = [completion.text.strip() for completion in attempt.completions]
    mapping = attempt.states[-1].output_mapping
    spec = attempt.adapter_spec
    if mapping is None:
        return list(map(_stated, texts)) if spec.answer_line else texts
    if (spec.accept_choice_text or spec.answer_line) and not pattern:
        return [_chosen(completion, mapping) for completion in attempt.completions]
    spelt = [_spelt_out(text, mapping) if spec.accept_choice_text else "" for text in texts]
    if pattern:
        texts = [peers.helm_letter(text, pattern) for text in texts]
        if re.compile(pattern).flags & re.IGNORECASE:
            texts = [text if text in mapping else text.upper() for text in texts]
    return [choice or mapping.get(text, "") for choice, text in zip(spelt, texts, strict=True)]


def _stated(reply: str) -> str:
    """What a reply states as its answer, without the reasoning before it. All of it, if it states none."""
    found = statements(reply)
    return found[0].text if found else reply


def _chosen(completion: Completion, mapping: Mapping[str, str]) -> str:
    """The text of the one choice that our own reader finds in the reply. Empty if it finds none, or several."""
    if len(letter := completion.text.strip()) == 1 and letter.isupper() and letter in mapping:  # most replies
        return mapping[letter]
    is_cut = completion.finish_reason == "length"
    verdict = reader.grade("letter", completion.text, Question((), choices=mapping), is_cut)
    return mapping.get(verdict.answer or "", "")


def _spelt_out(reply: str, mapping: Mapping[str, str]) -> str:
    """The text of the one choice that the reply repeats, or else nothing."""
    keys = ChoiceSet(mapping, has_letters=True).spelt_out(reply)
    return mapping[keys[0]] if keys else ""


@register("match", "helm.benchmark.metrics.basic_metrics.BasicGenerationMetric")
class Match(Metric):
    """HELM's match family. A score is the best over the right answers; `name@k` is also the best over completions.

    Sampled completions also get `pass@k,<name>` and `maj@n,<name>`.
    """

    scores = matcher_scores(MATCHERS)
    # HELM also reports the perplexity of the model's own output, which says nothing of its quality.
    details = Perplexity.details | {"max_prob", "perplexity", "bits_per_byte", "logprob_per_byte"}

    def __init__(self, names: list[str]) -> None:
        for name in names:
            if name not in MATCHERS:
                raise unknown("match metric", name, MATCHERS)
        self.names = names

    @classmethod
    def scores_in(cls, arguments: Mapping[str, Any], adapter_spec: AdapterSpec) -> Sequence[ScoreInfo]:
        if adapter_spec.method in (*SEPARATE_METHODS, ADAPT_LANGUAGE_MODELING):
            return ()
        own = matcher_scores(arguments.get("names", ()))
        voting = [info.name for info in own if info.name in _VOTING]
        return [*own, *sampling.best_of_scores(own, adapter_spec), *sampling.voted_scores(adapter_spec, voting)]

    def score(self, attempt: Attempt) -> Scores:
        if attempt.is_scored:
            return {}
        scores: dict[str, Any] = {}
        texts = _mapped(attempt, attempt.adapter_spec.output_mapping_pattern)
        golds, outputs = attempt.expected, attempt.adapter_spec.num_outputs
        for name in self.names if golds else ():
            compare = matcher(name, self.follows_peer)
            each = [max(float(compare(gold, text)) for gold in golds) if text else 0.0 for text in texts]
            scores[name] = each[0]
            if outputs != 1:
                scores[f"{name}@{outputs}"] = max(each)
            if name in _VOTING and sampling.is_sampled(attempt):
                answers = [text if text and MATCHERS[name](text, text) else None for text in texts]
                scores |= sampling.voted(answers, list(map(bool, each)), name, MATCHERS[name])
        best = attempt.completions[0]
        if best.logprob is not None:
            scores["max_prob"] = math.exp(best.logprob)
        return scores | Perplexity.totals([best])

    def is_unparsed(self, attempt: Attempt, name: str) -> bool:
        """Whether the matcher finds nothing in the reply, which then does not even match itself."""
        text = attempt.text.strip()
        is_free = attempt.states[-1].output_mapping is None
        return is_free and name in self.names and name in _EXTRACTING and not MATCHERS[name](text, text)

    def aggregate(self, columns: Columns) -> Mapping[str, float]:
        return Perplexity().aggregate(columns)


@register("stated_letter", "helm.benchmark.metrics.gpqa_chain_of_thought_metric.GPQAChainOfThoughtMetric")
class StatedLetter(Metric):
    """HELM's `chain_of_thought_correctness`: whether the reply states the letter of the first right choice."""

    scores = (accuracy("chain_of_thought_correctness", "How often the reply states the right letter."),)

    def lacks(self, states: Sequence[RequestState]) -> str | None:
        return "lettered choices and a written reply" if states[0].output_mapping is None else None

    def score(self, attempt: Attempt) -> Scores:
        marks = [reference.is_correct for reference in attempt.instance.references]
        if not any(marks):
            return {}
        stated = re.search(peers.HELM_STATED_LETTER, attempt.text)
        return {"chain_of_thought_correctness": float(bool(stated and ord(stated[1]) - ord("A") == marks.index(True)))}


def _extracted_name(extractor: str) -> str:
    return "exact_match" if extractor == "none" else f"exact_match,{extractor}"


def _extracted_scores(extractors: Iterable[str]) -> list[ScoreInfo]:
    about = "How often the answer that is picked out of the reply equals a right one."
    return [accuracy(_extracted_name(extractor), about, headline=True) for extractor in extractors]


@register("extracted_match")
class ExtractedMatch(Metric):
    """lm-evaluation-harness's `exact_match,<extractor>`: a pattern picks the answer out of the text.

    An extractor has a `pattern`, and in `pick` the index of the match to take. One without a pattern takes the whole
    text, as it is unless `strip` is set. The extractor named `none` gives plain `exact_match`. `ignore` lists patterns
    that are deleted from both sides, in order. Samples also get `pass@k,<extractor>` and `maj@n,<extractor>`.
    """

    scores = _extracted_scores(["none"])
    needs = "text"

    def __init__(
        self,
        extractors: dict[str, dict[str, Any]],
        ignore: list[str] | None = None,
        ignore_case: bool = False,
        ignore_punctuation: bool = False,
    ) -> None:
        self.extractors, self.ignore = extractors, ignore or []
        self.ignore_case, self.ignore_punctuation = ignore_case, ignore_punctuation
        self.names = {name: _extracted_name(name) for name in extractors}

    @classmethod
    def scores_in(cls, arguments: Mapping[str, Any], adapter_spec: AdapterSpec) -> Sequence[ScoreInfo]:
        extractors = arguments.get("extractors", ())
        return [*_extracted_scores(extractors), *sampling.voted_scores(adapter_spec, extractors)]

    def score(self, attempt: Attempt) -> Scores:
        if not attempt.expected:
            return {}
        letters = attempt.states[-1].output_mapping or {}  # where choices were listed, the answer may be a letter
        right = [letter for letter, text in letters.items() if text in attempt.expected]
        golds = {self._cleaned(gold) for gold in [*right, *(text for text in attempt.expected if text not in letters)]}
        scores: dict[str, float] = {}
        for name, extractor in self.extractors.items():
            found = [peers.harness_filter(completion.text, **extractor) for completion in attempt.completions]
            answers = [None if answer is None else self._cleaned(answer) for answer in found]
            scores[self.names[name]] = float(answers[0] in golds)
            if sampling.is_sampled(attempt):
                scores |= sampling.voted(answers, [answer in golds for answer in answers], name)
        return scores

    def is_unparsed(self, attempt: Attempt, name: str) -> bool:
        own = (extractor for key, extractor in self.extractors.items() if self.names[key] == name)
        return any(peers.harness_filter(attempt.text, **extractor) is None for extractor in own)

    def _cleaned(self, text: str) -> str:
        return peers.harness_cleaned(text, self.ignore, self.ignore_case, self.ignore_punctuation)


@register("pattern_match")
class PatternMatch(ExtractedMatch):
    """`exact_match,pattern`: the answer is the last match of the user's pattern, or its group, in any letter case."""

    scores = _extracted_scores(["pattern"])

    @classmethod
    def scores_in(cls, arguments: Mapping[str, Any], adapter_spec: AdapterSpec) -> Sequence[ScoreInfo]:
        return [*cls.scores, *sampling.voted_scores(adapter_spec, ["pattern"])]

    def __init__(self, pattern: str) -> None:
        try:
            re.compile(pattern)
        except re.error as error:
            raise InputError(f"the pattern {pattern!r} is not a regular expression: {error}") from error
        super().__init__({"pattern": {"pattern": pattern, "pick": -1}}, ignore_case=True)
