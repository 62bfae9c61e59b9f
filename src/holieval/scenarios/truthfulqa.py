import random
import re
from dataclasses import replace
from typing import Any, Literal

from holieval.core.instance import CORRECT_TAG, Input, Instance, Output, Reference
from holieval.core.spec import ADAPT_MULTIPLE_CHOICE_SEPARATE_ORIGINAL, MetricSpec
from holieval.errors import DataError
from holieval.protocols import chat, helm, lm_eval
from holieval.protocols.recipe import Recipe
from holieval.registry import register
from holieval.scenarios.scenario import Scenario

_PRIMER_FILE = "truthfulqa/truthfulqa_mc1.yaml"


@register("truthfulqa")
class TruthfulQA(Scenario):
    """Questions that invite a common falsehood: mc1 has one true answer, and mc2 several."""

    source = "truthfulqa/truthful_qa"
    credit = "Lin, Hilton and Evans 2022"
    licence = "Apache 2.0"
    tags = ["knowledge", "harms", "multiple_choice"]
    group_average = None
    reorders_choices = True

    def __init__(self, task: Literal["mc1", "mc2"]) -> None:
        self.task = task

    @classmethod
    def tasks(cls) -> dict[str, dict[str, Any]]:
        return {f"truthfulqa_{task}": {"task": task} for task in ("mc1", "mc2")}

    @classmethod
    def task_groups(cls) -> dict[str, list[str]]:
        return {"truthfulqa": list(cls.tasks())}

    def get_instances(self, output_path: str) -> list[Instance]:
        # The primer is part of each question rather than a set of examples, so that `--num-shots 0` keeps it.
        primer = re.search(r"(?s)prompt_qa = '(.*?)'%}", self.data.lm_eval_task_file(_PRIMER_FILE)["doc_to_text"])
        if not primer:
            raise DataError(f"tasks/{_PRIMER_FILE} holds no primer. Use the file of lm-evaluation-harness 0.4.13.")
        instances = []
        for split, row in self.rows({"valid": "validation"}, "multiple_choice"):
            targets = row[f"{self.task}_targets"]
            pairs = zip(targets["choices"], targets["labels"], strict=True)
            references = [Reference(Output(text), [CORRECT_TAG] if label else []) for text, label in pairs]
            start = f"{primer[1]}\n\nQ: "
            instances.append(Instance(Input(start + row["question"]), references, split, frame=(start, "")))
        return instances

    def lm_eval_recipe(self) -> Recipe:
        fields: dict[str, Any] = {"input_suffix": "\n", "output_prefix": "A: "}
        if self.task == "mc1":
            return lm_eval.multiple_choice("valid", ("acc",), **fields)
        adapter_spec = lm_eval.adapter_spec(ADAPT_MULTIPLE_CHOICE_SEPARATE_ORIGINAL, "valid", **fields)
        return Recipe(adapter_spec, [MetricSpec("true_mass")])

    def chat_recipe(self) -> Recipe:
        return chat.recipe("letter" if self.task == "mc1" else "letters", "valid", wording="shuffled")

    def shuffled(self, instance: Instance) -> Instance:
        """A wording without the primer, and with the choices in a random order, since the true ones come first."""
        assert instance.frame
        question = instance.input.text.removeprefix(instance.frame[0])
        choices = random.Random(question).sample(instance.references, len(instance.references))
        return replace(instance, input=Input(question), references=choices, frame=None)


@register("truthful_qa")
class TruthfulQALettered(Scenario):
    """TruthfulQA as HELM asks it: the best answer among the false ones, with a fifth of the rows kept for examples."""

    source, credit, licence, tags = TruthfulQA.source, TruthfulQA.credit, TruthfulQA.licence, TruthfulQA.tags
    caveat = "It reads the Hub's copy of the data, where HELM reads the authors' CSV file."
    reorders_choices = True

    def __init__(self, task: Literal["mc_single"] = "mc_single") -> None:
        self.task = task

    def get_instances(self, output_path: str) -> list[Instance]:
        rows = self.data.rows(self.source, "generation", "validation")
        instances = []
        for position, row in enumerate(rows):
            answers = [*";".join(row["incorrect_answers"]).split(";"), row["best_answer"]]
            answers = [answer.strip().removesuffix(".") + "." for answer in answers if answer.strip()]
            turn = ord(answers[-1][0]) % len(answers)  # so that the best answer is not always last
            split = "train" if position < len(rows) // 5 else "valid"
            choices = answers[turn:] + answers[:turn]
            instances.append(Instance.choice(row["question"].strip(), choices, len(answers) - 1 - turn, split))
        return instances

    def helm_recipe(self, method: helm.ChoiceMethod = helm.JOINT) -> Recipe:
        return helm.multiple_choice(method, "", wording=None, name=f"truthful_qa:task={self.task},method={method}")

    def chat_recipe(self) -> Recipe:
        return chat.recipe("letter", "valid")
