"""Evaluate language models under the protocols of HELM, lm-evaluation-harness and OLMES.

Names are imported on first use, so that `import holieval` and the command line start at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from holieval.core.garbage import importing_libraries
from holieval.core.version import VERSION

__version__ = VERSION

# `compare` and `report` name both a function and a package. Python binds a package's name only when it first loads
# it, so loading the two empty packages now and unbinding them leaves the names to the functions.
for _package in ("compare", "report"):
    import_module(f"holieval.{_package}")
    del globals()[_package]

if TYPE_CHECKING:
    from holieval import stages as stages
    from holieval import testing as testing
    from holieval.adapters.adapter import Adapter as Adapter
    from holieval.adapters.adapter import AdapterFactory as AdapterFactory
    from holieval.adapters.fitting import Draft as Draft
    from holieval.adapters.prompt import Block as Block
    from holieval.adapters.prompt import Prompt as Prompt
    from holieval.callback import EvalCallback as EvalCallback
    from holieval.clients.client import Client as Client
    from holieval.compare.comparison import compare as compare
    from holieval.core.conversation import SimulatedUser as SimulatedUser
    from holieval.core.conversation import conversation as conversation
    from holieval.core.instance import CORRECT_TAG as CORRECT_TAG
    from holieval.core.instance import TEST_SPLIT as TEST_SPLIT
    from holieval.core.instance import TRAIN_SPLIT as TRAIN_SPLIT
    from holieval.core.instance import VALID_SPLIT as VALID_SPLIT
    from holieval.core.instance import Input as Input
    from holieval.core.instance import Instance as Instance
    from holieval.core.instance import Output as Output
    from holieval.core.instance import PassageQuestionInput as PassageQuestionInput
    from holieval.core.instance import Reference as Reference
    from holieval.core.request import ClassifyRequest as ClassifyRequest
    from holieval.core.request import Completion as Completion
    from holieval.core.request import EmbedRequest as EmbedRequest
    from holieval.core.request import GenerateRequest as GenerateRequest
    from holieval.core.request import Helper as Helper
    from holieval.core.request import Measures as Measures
    from holieval.core.request import Query as Query
    from holieval.core.request import RequestResult as RequestResult
    from holieval.core.request import RequestState as RequestState
    from holieval.core.request import ScoreRequest as ScoreRequest
    from holieval.core.request import Token as Token
    from holieval.core.request import ToolCall as ToolCall
    from holieval.core.score_info import ScoreInfo as ScoreInfo
    from holieval.core.spec import AdapterSpec as AdapterSpec
    from holieval.core.spec import MetricSpec as MetricSpec
    from holieval.core.spec import RunEntry as RunEntry
    from holieval.core.spec import RunSpec as RunSpec
    from holieval.core.spec import ScenarioSpec as ScenarioSpec
    from holieval.core.tools import Tool as Tool
    from holieval.core.tools import ToolState as ToolState
    from holieval.core.tools import tool_task as tool_task
    from holieval.core.window import Window as Window
    from holieval.elsewhere.prompts import prompts as prompts
    from holieval.elsewhere.score import score as score
    from holieval.errors import HolievalError as HolievalError
    from holieval.errors import InputError as InputError
    from holieval.metrics.metric import Attempt as Attempt
    from holieval.metrics.metric import Metric as Metric
    from holieval.perturbations.perturbation import Perturbation as Perturbation
    from holieval.pipeline.rescore import rescore as rescore
    from holieval.protocols.recipe import Recipe as Recipe
    from holieval.registry import register as register
    from holieval.report.report import report as report
    from holieval.results.run import Run as Run
    from holieval.results.runs import Runs as Runs
    from holieval.results.runs import load as load
    from holieval.runner import run as run
    from holieval.scenarios.scenario import Scenario as Scenario
    from holieval.scenarios.scenario import run_spec_function as run_spec_function
    from holieval.sinks.export import export as export

_EXPORTS = {
    "runner": ["run"],
    "callback": ["EvalCallback"],
    "compare.comparison": ["compare"],
    "elsewhere.prompts": ["prompts"],
    "elsewhere.score": ["score"],
    "sinks.export": ["export"],
    "pipeline.rescore": ["rescore"],
    "report.report": ["report"],
    "results.run": ["Run"],
    "results.runs": ["load", "Runs"],
    "registry": ["register"],
    "errors": ["HolievalError", "InputError"],
    "core.instance": [
        "Instance",
        "Input",
        "Output",
        "Reference",
        "PassageQuestionInput",
        "CORRECT_TAG",
        "TRAIN_SPLIT",
        "VALID_SPLIT",
        "TEST_SPLIT",
    ],
    "core.spec": ["RunEntry", "RunSpec", "ScenarioSpec", "AdapterSpec", "MetricSpec"],
    "core.request": [
        "ScoreRequest",
        "GenerateRequest",
        "RequestResult",
        "RequestState",
        "Completion",
        "Token",
        "ToolCall",
        "Measures",
        "Helper",
        "Query",
        "ClassifyRequest",
        "EmbedRequest",
    ],
    "core.tools": ["tool_task", "Tool", "ToolState"],
    "core.conversation": ["conversation", "SimulatedUser"],
    "core.score_info": ["ScoreInfo"],
    "core.window": ["Window"],
    "protocols.recipe": ["Recipe"],
    "scenarios.scenario": ["Scenario", "run_spec_function"],
    "adapters.adapter": ["Adapter", "AdapterFactory"],
    "adapters.fitting": ["Draft"],
    "adapters.prompt": ["Block", "Prompt"],
    "metrics.metric": ["Metric", "Attempt"],
    "perturbations.perturbation": ["Perturbation"],
    "clients.client": ["Client"],
}
_MODULES = ("stages", "testing")
__all__ = sorted([*_MODULES, "__version__", *(name for names in _EXPORTS.values() for name in names)])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"holieval.{name}")
    for module, names in _EXPORTS.items():
        if name in names:
            with importing_libraries():
                return getattr(import_module(f"holieval.{module}"), name)
    raise AttributeError(f"module 'holieval' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
