"""The requests that both sides are given, as JSON, so that they can be carried to a machine with no network."""

from dataclasses import dataclass
from typing import Any

from holieval import stages
from holieval.core.request import ScoreRequest


@dataclass(frozen=True)
class Workload:
    entry: str
    items: int
    quick_items: int
    batch_sizes: tuple[int, ...]
    """lm-eval runs at each of these, and its best time counts."""
    gpu_items: int
    gpu_batch_sizes: tuple[int, ...]
    """For 80 GB, of which each side's model takes 16."""


WORKLOADS = {
    "arc_challenge_0": Workload("arc_challenge", 60, 16, (8, 32), 1172, (64, 256)),
    "hellaswag_0": Workload("hellaswag:protocol=lm_eval", 60, 16, (8, 32), 1000, (64, 256)),
    "winogrande_0": Workload("winogrande", 150, 48, (8, 32), 1267, (128, 512)),
    "lambada_0": Workload("lambada_openai", 100, 16, (1, 8), 1500, (32, 128)),
    "mmlu_philosophy_5": Workload(
        "mmlu:subject=philosophy,protocol=lm_eval,max_train_instances=5", 80, 20, (1, 4), 311, (16, 64)
    ),
    "arc_challenge_25": Workload("arc_challenge:max_train_instances=25", 5, 1, (1,), 60, (4,)),
    "borrowed_5": Workload("lm_eval:task=mmlu_philosophy_continuation,max_train_instances=5", 40, 10, (4,), 311, (32,)),
    "olmes_arc_challenge_5": Workload("arc_challenge:rc::olmes", 30, 6, (4,), 300, (32,)),
    "gsm8k_cot_8": Workload("gsm8k_cot", 16, 4, (8,), 256, (128,)),
    "wikitext": Workload("wikitext", 4, 1, (1,), 30, (4,)),
}


def build_requests(name: str, size: str, data_root: str | None) -> dict[str, Any]:
    """In lm-eval's terms: the method to call, and each request's arguments."""
    workload = WORKLOADS[name]
    items = {"whole": workload.items, "quick": workload.quick_items, "gpu": workload.gpu_items, "tiny": 1}[size]
    [spec] = stages.expand(workload.entry, models="mock", limit=items)
    instances = stages.load_instances(spec, data_root=data_root)
    arguments: list[list[Any]]
    if spec.adapter_spec.method == "language_modeling":
        documents = [instance for instance in instances if instance.split == "test"][:items]
        return {"items": items, "method": "loglikelihood_rolling", "arguments": [[d.input.text] for d in documents]}
    method, arguments = "loglikelihood", []
    for state in stages.adapt(spec, instances):
        request = state.request
        if not isinstance(request, ScoreRequest):
            options = {"until": list(request.stop_sequences), "do_sample": False, "max_gen_toks": request.max_tokens}
            method = "generate_until"
            arguments.append([request.prompt, options])
        else:
            arguments.append([request.context, request.continuation])
    return {"items": items, "method": method, "arguments": arguments}
