import random
from dataclasses import replace
from typing import Annotated, Any

from holieval.core.instance import TEST_SPLIT, TRAIN_SPLIT, Instance
from holieval.protocols import chat, helm
from holieval.protocols.recipe import Recipe
from holieval.registry import register
from holieval.scenarios.scenario import Scenario

# The rows that HELM holds out, because the authors use them as examples.
_EXAMPLE_ROWS = {"gpqa_diamond": (124, 39), "gpqa_main": (339, 105), "gpqa_extended": (146, 330, 436)}
_ANSWERS = ["Correct Answer", "Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3"]
_FEW_SHOT = {
    "instructions": "Here are some example questions from experts. An explanation is given before the final answer. "
    "Answer the final question yourself, giving your reasoning beforehand.",
    "input_noun": "Question",
    "input_suffix": "\nChoices: \n",
    "output_noun": "",
    "output_prefix": "The correct answer is ",
}
_FEW_SHOT_WITH_STEPS = _FEW_SHOT | {
    "max_tokens": 2000,
    "chain_of_thought_prefix": "Let's think step by step: ",
    "chain_of_thought_suffix": "The correct answer is ",
    "output_prefix": "",
    "global_suffix": "Give step by step reasoning before you answer, and when you’re ready to answer, "
    'please use the format "The correct answer is (insert answer here)":',
}


@register("gpqa")
class GPQA(Scenario):
    """Graduate-level science questions that a web search does not answer. Gated; reports leave its text out.

    The choices are shuffled as HELM shuffles them. HELM holds two or three questions out as examples, and `chat` asks
    them all. Its authors, and those of `hle`, ask that the questions not be published, so `--hf-save-dir` refuses to
    send these runs to a public repository.
    """

    source = "Idavidrein/gpqa"
    credit = "Rein et al. 2023"
    licence = "CC BY 4.0"
    tags = ["knowledge", "reasoning", "multiple_choice"]
    reorders_choices = True
    caveat = "Real data was not tried. For HELM only the run spec is checked."

    def __init__(
        self, subset: Annotated[str, (*_EXAMPLE_ROWS, "diamond", "main", "extended")] = "gpqa_diamond"
    ) -> None:
        self.subset = f"gpqa_{subset.removeprefix('gpqa_')}"

    @classmethod
    def tasks(cls) -> dict[str, dict[str, Any]]:
        return {subset: {"subset": subset} for subset in _EXAMPLE_ROWS}

    def get_instances(self, output_path: str) -> list[Instance]:
        instances, generator = [], random.Random(42)
        for number, row in enumerate(self.data.rows(self.source, self.subset, "train")):
            columns = list(_ANSWERS)
            generator.shuffle(columns)
            fields: dict[str, Any] = {"key": f"row/{number}"}
            if number in _EXAMPLE_ROWS[self.subset]:
                fields |= {"split": TRAIN_SPLIT, "extra_data": {"chain_of_thought": row["Explanation"]}}
            choices = [row[column].strip() for column in columns]
            instances.append(Instance.choice(row["Question"].strip(), choices, columns.index(_ANSWERS[0]), **fields))
        return instances

    def helm_recipe(self, use_chain_of_thought: bool = True, use_few_shot: bool = False) -> Recipe:
        recipe = helm.stated_choice(use_chain_of_thought)
        if use_few_shot:
            fields: dict[str, Any] = _FEW_SHOT_WITH_STEPS if use_chain_of_thought else _FEW_SHOT
            adapter_spec = helm.get_multiple_choice_adapter_spec(recipe.adapter_spec.method, **fields)
            recipe = replace(recipe, adapter_spec=adapter_spec)
        name = f"gpqa:subset={self.subset},{use_chain_of_thought=},{use_few_shot=}".lower()
        return replace(recipe.with_fields(reference_prefix="(A) "), name=name)

    def chat_recipe(self) -> Recipe:
        return chat.recipe("letter", wording="evaluated")

    def evaluated(self, instance: Instance) -> Instance:
        """A wording that asks HELM's examples too, since model cards count every question."""
        return replace(self.same_text_is_correct(instance), split=TEST_SPLIT, extra_data=None)
