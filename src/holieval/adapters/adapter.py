"""The Adapter base class: the part that all methods share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from holieval.adapters import selection
from holieval.adapters.fitting import Draft, Fitter
from holieval.adapters.prompt import Block
from holieval.core.frozen import quick_replace
from holieval.core.instance import Instance
from holieval.core.plain import digest
from holieval.core.request import MODEL_CARD_SETTINGS, GenerateRequest, Helper, Journaled, RequestState
from holieval.core.spec import AdapterSpec
from holieval.core.window import Window
from holieval.errors import InputError
from holieval.registry import Registry

ADAPTERS: Registry[type["Adapter"]] = Registry("method", "holieval.adapters", "holieval.harness.adapter")


class Adapter:
    """Turns instances into requests. A subclass says how an instance is shown (`block`) and asked (`drafts`)."""

    registry: ClassVar[Registry[type["Adapter"]]] = ADAPTERS

    def __init__(self, spec: AdapterSpec, window: Window) -> None:
        self.spec, self.window = spec, window
        self.fitter = Fitter(spec, window)
        self.notes: list[str] = []
        """What the user should know about the prompts."""

    def adapt(self, instances: Sequence[Instance]) -> list[RequestState]:
        """The requests for a scenario's instances, which are of all splits. The order is trial, instance, choice."""
        pool = selection.eval_pool(self.spec, instances)
        chosen = selection.subsample(self.spec, pool)
        train = selection.example_pool(self.spec, instances)
        if len(train) < self.spec.max_train_instances and self.spec.needs_examples:
            self.notes.append(
                f"{self.spec.max_train_instances} examples were wanted, but there are only {len(train)}, so the "
                "prompts hold fewer"
            )
        states: list[RequestState] = []
        leaked: set[Instance] = set()
        for trial in range(self.spec.num_train_trials):
            examples = selection.choose_examples(self.spec, train, pool, trial)
            leaked.update(instance for instance in chosen if selection.is_among(instance, examples[instance]))
            states += self._repeated(self.requests(chosen, examples), trial)
        if leaked:
            self.notes.append(
                f"{len(leaked)} instances also appear among the examples in their own prompt, which gives their "
                "answer away"
            )
        return states

    def adapt_variants(
        self, instances: Sequence[Instance], originals: Mapping[Instance, Instance]
    ) -> list[RequestState]:
        """The requests for variants, each with the examples that its original sees."""
        pool, train = selection.eval_pool(self.spec, instances), selection.example_pool(self.spec, instances)
        states: list[RequestState] = []
        for trial in range(self.spec.num_train_trials):
            examples = selection.choose_examples(self.spec, train, pool, trial)
            fitted = self.requests(list(originals), {variant: examples[own] for variant, own in originals.items()})
            states += self._repeated(fitted, trial)
        return states

    def requests(self, instances: list[Instance], examples: dict[Instance, list[Instance]]) -> list[RequestState]:
        """The requests for these instances, each after its own examples."""
        used = {example for instance in instances for example in examples[instance]}
        blocks = {example: self._example_block(example) for example in used}
        drafts = (self.drafts(instance, [blocks[e] for e in examples[instance]]) for instance in instances)
        return self.fitter.fit([draft for some in drafts for draft in some])

    def block(self, instance: Instance) -> Block:
        """An instance's question and right answer, as a prompt shows them."""
        answers = [reference.output.text for reference in instance.all_correct_references]
        return Block(self.spec.input_prefix + instance.input.text + self.spec.input_suffix, self.join(answers))

    def drafts(self, instance: Instance, examples: list[Block]) -> Iterable[Draft]:
        """The requests that an instance needs, before they are fitted to the window."""
        raise NotImplementedError

    def act(self, state: RequestState, journaled: Journaled) -> RequestState:
        """Carries out what a reply asks for, such as tool calls, before `follow_up`. It returns the new state."""
        return state

    def follow_up(self, state: RequestState) -> RequestState | None:
        """The next request after this one has its result, if there is one."""
        return None

    def helpers(self) -> Sequence[Helper]:
        """The second models to which `follow_up` may address a state."""
        return ()

    def join(self, answers: list[str]) -> str:
        """The right answers as an example shows them."""
        return "n/a" if not answers else ", ".join(answers) if self.spec.multi_label else answers[0]

    def generation(self) -> GenerateRequest:
        """A request with the spec's decoding settings and no prompt yet."""
        spec = self.spec
        if spec.max_tokens < 1:
            raise InputError(f"the method {spec.method} generates text, so max_tokens must be 1 or more")
        stops = tuple(stop for stop in spec.stop_sequences if stop)
        request = GenerateRequest("", spec.max_tokens, stops, float(spec.temperature), spec.top_p, spec.num_outputs)
        return replace(request, **{name: vars(spec)[name] for name in MODEL_CARD_SETTINGS})

    def _example_block(self, example: Instance) -> Block:
        """An example's block. Where the model may reason before it answers, the example shows its own reasoning."""
        block = self.block(example)
        if self.spec.answer_line is None:
            return block
        reasoning = (example.extra_data or {}).get("chain_of_thought", "")
        return Block(block.question, f"{reasoning}\n\n{self.spec.answer_line}{block.answer}".lstrip())

    def _repeated(self, states: list[RequestState], trial: int) -> list[RequestState]:
        """The states of one trial, once for each of the spec's `num_trials`."""
        return [self._numbered(state, trial, repeat) for repeat in range(self.spec.num_trials) for state in states]

    def _numbered(self, state: RequestState, trial: int, repeat: int) -> RequestState:
        """The state with its trial and repeat and, if it is sampled, a seed of its own."""
        request = state.request
        if isinstance(request, GenerateRequest) and request.temperature > 0:
            seed = digest([state.instance.key, trial, repeat, self.spec.random])
            request = replace(request, seed=int(seed[:7], 16))
        elif trial == repeat == 0:
            return state
        return quick_replace(state, request=request, train_trial_index=trial, repeat_index=repeat)


class AdapterFactory:
    """Gives the adapter that a spec's `method` names, as HELM's class of this name does."""

    @staticmethod
    def get_adapter(spec: AdapterSpec, window: Window) -> Adapter:
        return ADAPTERS.get(spec.method)(spec, window)
