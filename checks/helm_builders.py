"""Every call that HELM 0.5.16's own run specs make to a builder of adapter specs, given to HELM's and to ours.

    PYTHONPATH=src path/to/helm/venv/bin/python checks/helm_builders.py

An argument that is no literal is replaced by one of the right kind. No data is read, and no model is run.
"""

import ast
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from helm.benchmark import run_specs
from helm.benchmark.adaptation import common_adapter_specs as theirs

from holieval import helm as ours

METHODS = ("joint", "joint_chain_of_thought", "separate_original", "separate_calibrated")
STAND_INS = {"num_sents": 2, "max_train_instances": 2, "max_tokens": 7, "num_outputs": 3, "temperature": 0.5}
STAND_INS |= {"stop_sequences": ["##"], "sample_train": False, "multi_label": True, "empty_input": True}


def value(node, name=None):
    try:
        return ast.literal_eval(node)
    except ValueError:
        return STAND_INS.get(name, f"some {name}")


def calls():
    for path in sorted(Path(run_specs.__path__[0]).glob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            name = getattr(getattr(node, "func", None), "id", "")
            if name.endswith("_adapter_spec") and hasattr(theirs, name):
                given = {keyword.arg: value(keyword.value, keyword.arg) for keyword in node.keywords if keyword.arg}
                yield f"{path.name}:{node.lineno}", name, [value(each) for each in node.args], given


def with_each_method(name, positional, given):
    if name not in ("get_multiple_choice_adapter_spec", "get_multiple_choice_separate_adapter_spec"):
        return [(positional, given)]
    methods = [f"multiple_choice_{method}" for method in METHODS if "separate" in method or "separate" not in name]
    return [([m, *positional[1:]], given) if positional else ([], given | {"method": m}) for m in methods]


def main():
    counts = Counter()
    for place, name, *arguments in calls():
        if not hasattr(ours, name):
            counts[f"lacking {name}"] += 1
            continue
        differences = {}
        for positional, given in with_each_method(name, *arguments):
            wanted, found = (asdict(getattr(module, name)(*positional, **given)) for module in (theirs, ours))
            differences |= {key: (item, found.get(key)) for key, item in wanted.items() if item != found.get(key)}
        counts["different" if differences else "equal"] += 1
        if differences:
            print(place, name, differences)
    print(*(f"{kind}: {count}" for kind, count in counts.most_common()), sep="\n")
    return bool(counts["different"] or not counts["equal"])


if __name__ == "__main__":
    sys.exit(main())
