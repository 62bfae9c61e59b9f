"""A scenario and its run spec function, written as for HELM. Only the imports differ.

holieval-run --plugins examples/helm_port.py --run-entries conversions:unit=hours --model mock
"""

from holieval.helm import (
    CORRECT_TAG,
    TEST_SPLIT,
    TRAIN_SPLIT,
    Input,
    Instance,
    Output,
    Reference,
    RunSpec,
    Scenario,
    ScenarioMetadata,
    ScenarioSpec,
    get_exact_match_metric_specs,
    get_generation_adapter_spec,
    run_spec_function,
)

UNITS = {"hours": ("minutes", 60), "weeks": ("days", 7)}


class ConversionsScenario(Scenario):
    name = "conversions"
    description = "Convert a length of time to a smaller unit."
    tags = ["reasoning"]

    def __init__(self, unit: str):
        super().__init__()
        self.unit = unit

    def get_instances(self, output_path: str) -> list[Instance]:
        smaller, factor = UNITS[self.unit]
        return [
            Instance(
                input=Input(text=f"How many {smaller} are there in {count} {self.unit}?"),
                references=[Reference(Output(text=str(count * factor)), tags=[CORRECT_TAG])],
                split=TRAIN_SPLIT if count < 4 else TEST_SPLIT,
            )
            for count in range(2, 14)
        ]

    def get_metadata(self) -> ScenarioMetadata:
        return ScenarioMetadata(name=self.name, main_metric="quasi_exact_match", main_split=TEST_SPLIT)


@run_spec_function("conversions")
def get_conversions_spec(unit: str) -> RunSpec:
    """Convert a length of time to a smaller unit."""
    return RunSpec(
        name=f"conversions:unit={unit}",
        scenario_spec=ScenarioSpec(class_name="helm_port.ConversionsScenario", args={"unit": unit}),
        adapter_spec=get_generation_adapter_spec(input_noun="Question", output_noun="Answer", max_train_instances=2),
        metric_specs=get_exact_match_metric_specs(),
        groups=["conversions"],
    )
