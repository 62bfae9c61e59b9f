"""Figures by slice and by group, and intervals over shared passages."""

import numpy as np
import pytest
from scipy import stats

import holieval as he
from holieval import stages
from holieval.testing import MockClient

MATCH = he.MetricSpec("match", {"names": ["exact_match"]})


def asked(number, is_right, **fields):
    return he.Instance.answer(f"q{number}", "yes" if is_right else "no", id=f"id{number}", **fields)


def summary(instances, *metrics, reply="yes", **fields):
    fields = {"max_train_instances": 0, "num_outputs": 1, "temperature": 0} | fields
    spec = he.RunSpec("r", he.ScenarioSpec("x"), he.AdapterSpec("generation", **fields), list(metrics or [MATCH]))
    model = MockClient(reply)
    return stages.evaluate(spec, stages.execute(stages.adapt(spec, instances, model.window()), model)).summary


def grouped(**right):
    """Fifty instances of each group, of which so many are answered rightly."""
    return [asked(f"{group}{n}", n < count, group=group) for group, count in right.items() for n in range(50)]


def test_accuracy_by_group_and_the_largest_gap():
    found = summary(grouped(a=45, b=20, c=40))
    assert [found[f"exact_match[group={group}]"] for group in "abc"] == [0.9, 0.4, 0.8]
    wilson = stats.binomtest(20, 50).proportion_ci(method="wilson")
    assert (found["exact_match[group=b]_ci_low"], found["exact_match[group=b]_ci_high"]) == pytest.approx(wilson)
    assert found["n_eval[group=b]"] == 50
    assert found["exact_match_group_gap"] == pytest.approx(0.5)
    assert 0 < found["exact_match_group_gap_ci_low"] < 0.5 < found["exact_match_group_gap_ci_high"] < 1


def test_the_gap_of_two_groups_has_newcombes_interval():
    """His worked example: 56 of 70 against 48 of 80."""
    instances = [asked(f"a{n}", n < 56, group="a") for n in range(70)]
    found = summary(instances + [asked(f"b{n}", n < 48, group="b") for n in range(80)])
    interval = found["exact_match_group_gap_ci_low"], found["exact_match_group_gap_ci_high"]
    assert interval == pytest.approx((0.0524, 0.3339), abs=5e-5)


def test_groups_that_differ_by_chance_are_not_flagged():
    counts = np.random.default_rng(0).binomial(50, 0.6, 12)
    found = summary(grouped(**{f"g{number}_": count for number, count in enumerate(counts)}))
    assert found["exact_match_group_gap"] > 0.15 and found["exact_match_group_gap_ci_low"] == 0


def test_one_group_has_no_gap_and_no_groups_have_no_slices():
    assert "exact_match_group_gap" not in summary(grouped(a=3))
    assert not any("[" in name for name in summary([asked(1, True)]))


def test_several_splits_each_have_their_figure():
    found = summary([asked(n, n < 3, split="valid" if n < 2 else "test") for n in range(6)])
    assert [found[f"exact_match{mark}"] for mark in ("", "[split=valid]", "[split=test]")] == [0.5, 1, 0.25]
    assert (found["n_eval[split=valid]"], found["n_eval[split=test]"]) == (2, 4)


def test_a_metrics_own_slices_and_figures():
    @he.register("parity")
    class Parity(he.Metric):
        def slices(self, attempt):
            number = int(attempt.instance.id[2:])
            return [{"odd": number % 2}, {"odd": number % 2, "big": number > 3}]

        def aggregate(self, columns):
            return {"hits": columns["exact_match"].sum()}

        def figures(self, attempts, columns):
            return {"distinct": len({each.text for each in attempts}), "replies": [attempts[0].text], "unknown": None}

    found = summary([asked(n, n in (1, 3, 4)) for n in range(8)], MATCH, he.MetricSpec("parity"))
    assert (found["exact_match[odd=1]"], found["exact_match[odd=1,big=False]"], found["hits[odd=0]"]) == (0.5, 1, 1)
    assert not any("_stderr," in name for name in found)
    assert (found["distinct"], found["distinct_ci_low"], found["replies"]) == (1, None, ["yes"])
    assert "unknown" not in found


@pytest.mark.parametrize("hook", ["slices", "figures"])
def test_a_faulty_hook_is_named(hook):
    he.register("faulty")(type("Faulty", (he.Metric,), {hook: lambda *_: "length"}))
    with pytest.raises(he.HolievalError, match="the metric Faulty failed"):
        summary([asked(1, True)], MATCH, he.MetricSpec("faulty"))


def test_slices_by_extra_data():
    extras = [{"size": 1000, "tags": ["x", "y"]}, {"size": 200, "tags": ["x"]}, {"size": None}]
    instances = [asked(n, n == 0, extra_data=extra) for n, extra in enumerate(extras)]
    found = summary(instances, MATCH, he.MetricSpec("slices", {"by": ["size", "size+tags"]}))
    sizes = [name.removeprefix("n_eval") for name in found if name.startswith("n_eval[")]
    assert sizes == ["[size=200]", "[size=1000]", "[size=200,tags=x]", "[size=1000,tags=x]", "[size=1000,tags=y]"]
    assert [found[f"exact_match{name}"] for name in sizes] == [0, 1, 0, 1, 1]
    with pytest.raises(he.InputError, match="'colour' in their extra_data"):
        summary(instances, MATCH, he.MetricSpec("slices", {"by": "colour"}))


def test_shared_passages_widen_the_interval_but_not_the_standard_error():
    metrics = MATCH, he.MetricSpec("classification")
    apart = summary([asked(n, n < 60) for n in range(100)], *metrics)
    shared = summary([asked(n, n < 60, cluster=f"passage {n // 10}") for n in range(100)], *metrics)
    assert shared["exact_match_stderr"] == pytest.approx(stats.sem([1] * 60 + [0] * 40))
    ten = stats.binomtest(6, 10).proportion_ci(method="wilson")
    assert (shared["exact_match_ci_low"], shared["exact_match_ci_high"]) == pytest.approx(ten)
    assert shared["classification_micro_f1_stderr"] == apart["classification_micro_f1_stderr"]
    assert shared["classification_micro_f1_ci_low"] < apart["classification_micro_f1_ci_low"] - 0.1


def test_spread_over_draws_of_examples():
    examples = [he.Instance.answer(word, "yes", "train", id=word) for word in ("helpful", "harmful")]
    instances = examples + [asked(n, True) for n in range(30)]
    fields = {"max_train_instances": 1, "num_train_trials": 2, "examples": "first"}
    swayed = summary(instances, reply=lambda prompt: "yes" if "helpful" in prompt or "q1" in prompt else "no", **fields)
    assert (swayed["exact_match[trial=0]"], swayed["exact_match[trial=1]"]) == pytest.approx((1, 11 / 30))
    assert swayed["exact_match_examples_spread"] == pytest.approx(19 / 30)
    assert swayed["exact_match_examples_spread_ci_low"] > 0.4
    steady = summary(instances, **fields)
    assert steady["exact_match_examples_spread"] == steady["exact_match_examples_spread_ci_low"] == 0
    assert steady["exact_match_examples_spread_ci_high"] > 0.1


def test_scores_that_are_better_low_are_listed():
    @he.register("unsure")
    class Unsure(he.Metric):
        lower_is_better = frozenset({"slips", "verdict"})

        def score(self, attempt):
            return {"slips": 1, "verdict": None}

    assert summary([asked(1, True)], he.MetricSpec("unsure"))["lower_is_better"] == ["slips"]
