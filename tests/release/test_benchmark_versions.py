"""A benchmark's prompt format and metrics change only with its version, since comparisons go by that.

After raising a version, or adding a recipe, `python tests/release/test_benchmark_versions.py` writes the pins again.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from holieval.config.description import format_description
from holieval.config.typed import choices, parameters
from holieval.core.plain import digest
from holieval.protocols.recipe import PROTOCOLS
from holieval.scenarios.scenario import SCENARIOS

PINNED = Path(__file__).with_name("benchmark_versions.json")
NEED_A_FILE = {"custom"}


def first_values(function):
    return {name: choices(each.hint)[0] for name, each in parameters(function).items() if each.is_required}


def recipes(cls):
    """Each protocol's recipe, and the same with each other value of an argument that lists its values."""
    first_task = next(iter(cls.tasks().values()), {})
    scenario = cls(**first_values(cls) | {name: value for name, value in first_task.items() if name in parameters(cls)})
    for protocol in (*PROTOCOLS, "default"):
        if function := getattr(scenario, f"{protocol}_recipe", None):
            others = [
                {name: value}
                for name, each in parameters(function).items()
                for value in choices(each.hint)
                if value != each.default
            ]
            for given in [{}, *others]:
                yield {"protocol": protocol, **given}, function(**first_values(function) | given)


def current():
    return {
        format_description(name, given): f"{cls.version} {digest(replace(recipe, name=None, groups=None))[:12]}"
        for name, cls in SCENARIOS.items()
        if name not in NEED_A_FILE
        for given, recipe in recipes(cls)
    }


def changed_under_one_version(found):
    pinned = json.loads(PINNED.read_text("utf-8"))
    return [
        key for key, pin in pinned.items() if found.get(key, pin) != pin and found[key].split()[0] == pin.split()[0]
    ]


def test_recipes_are_those_of_their_versions():
    found = current()
    assert not changed_under_one_version(found), "raise the version of each of these scenarios"
    assert found == json.loads(PINNED.read_text("utf-8")), "run python tests/release/test_benchmark_versions.py"


def test_a_changed_prompt_needs_another_version(monkeypatch):
    piqa = SCENARIOS.get("piqa")
    before = piqa.lm_eval_recipe
    monkeypatch.setattr(piqa, "lm_eval_recipe", lambda self: before(self).with_fields(input_prefix="Goal: "))
    assert changed_under_one_version(current()) == ["piqa:protocol=lm_eval"]
    monkeypatch.setattr(piqa, "version", "next")
    assert not changed_under_one_version(current())


if __name__ == "__main__":
    if unraised := changed_under_one_version(current()):
        sys.exit(f"Raise the version for {', '.join(unraised)}")
    PINNED.write_text(json.dumps(current(), indent=0) + "\n", "utf-8")
