"""Simulates evaluations whose truth is known, and counts how often the intervals and tests are right.

    python checks/interval_coverage.py [--trials N] [WORD ...]

Only the cases whose names hold every WORD run. The exit status is 1 if any is outside its limits.
"""

import argparse
import math
import sys
import zlib
from functools import partial

import numpy as np

from holieval.stats.averages import macro, micro
from holieval.stats.intervals import bootstrap, mean_estimate
from holieval.stats.paired import LEVEL, combined, holm, paired_figures, paired_means

COVERS, FALSE_ALARMS = (0.93, 0.97), (0.0, 0.06)


def holds(interval, truth):
    return interval.low <= truth <= interval.high


def passages(rng, count, size, rate, likeness):
    """Each question's chance of a right answer, and its passage. `likeness` is the correlation within a passage."""
    sizes = np.full(count, size) if size else rng.geometric(0.2, count)
    clusters = np.repeat(np.arange(count), sizes)
    if not likeness:
        return np.full(len(clusters), rate), clusters
    weight = 1 / likeness - 1
    return rng.beta(rate * weight, (1 - rate) * weight, count)[clusters], clusters


def answers(rng, chances):
    return (rng.random(len(chances)) < chances).astype(float)


def share(rng, count, rates, size=1, likeness=0.0):
    rate = rng.uniform(*rates)  # for any one rate, coverage jumps about with the count
    chances, clusters = passages(rng, count, size, rate, likeness)
    return holds(mean_estimate(answers(rng, chances), clusters, is_share=True), rate)


SCORES = {
    "normal": (lambda rng, n: rng.normal(-20, 5, n), -20),
    "ROUGE-like": (lambda rng, n: rng.beta(2, 6, n), 0.25),
    "F1-like, mostly 0": (lambda rng, n: rng.beta(2, 2, n) * (rng.random(n) < 0.15), 0.075),
    "log-normal": (lambda rng, n: rng.lognormal(0, 1, n), math.exp(0.5)),
}


def mean(rng, kind, count, size=1):
    draw, truth = SCORES[kind]
    _, clusters = passages(rng, count, size, 0, 0)
    values = draw(rng, len(clusters))
    if size != 1:
        values = (values + draw(rng, count)[clusters]) / 2
    return holds(mean_estimate(values, clusters), truth)


def perplexities(rng, n, gain):
    """Two models' perplexities on documents of very unequal lengths, and their true values."""
    tokens, loss = np.ceil(rng.lognormal(6, 0.8, n)), rng.normal(3, 0.3, n)
    totals = [tokens * (loss - each + rng.normal(0, 0.05, n)) for each in (0, gain)]
    figures = [lambda rows, total=total: math.exp(total[rows].sum() / tokens[rows].sum()) for total in totals]
    return figures, [math.exp(3), math.exp(3 - gain)]


def last_words(rng, n, gain):
    """Likewise, on one word each, as in LAMBADA. The level is far less sure than the ratio, which has heavy tails."""
    loss = rng.gamma(1.5, 3, n)
    losses = [loss - each + 0.25 * rng.standard_t(4, n) for each in (0, 10 * gain)]
    figures = [lambda rows, each=each: math.exp(each[rows].sum() / len(rows)) for each in losses]
    return figures, [math.exp(4.5), math.exp(4.5 - 10 * gain)]


def bleus(rng, n, gain):
    """Likewise, the geometric mean of four n-gram precisions."""
    ngrams, ease = rng.poisson(20, n)[:, None] + np.arange(4, 0, -1), rng.uniform(0.4, 1.6, (n, 1))
    rates = [np.array([0.55, 0.3, 0.17, 0.1]) * (1 + each) for each in (0, gain)]
    tables = [np.hstack([rng.binomial(ngrams, rate * ease), ngrams]) for rate in rates]

    def bleu(table, rows):
        sums = table[rows].sum(axis=0)
        return 100 * float((sums[:4] / sums[4:]).prod()) ** 0.25

    return [partial(bleu, table) for table in tables], [100 * rate.prod() ** 0.25 for rate in rates]


def corpus(rng, make, n):
    (figure, _), (truth, _) = make(rng, n, 0)
    return holds(bootstrap(lambda rows: {"": figure(rows)}, np.arange(n))[""], truth)


def suite(rng, average, sizes, rates, is_share=True):
    rates = rng.uniform(*rates, len(sizes))
    scores = [
        answers(rng, np.full(n, rate)) if is_share else rng.beta(6 * rate, 6 * (1 - rate), n)
        for rate, n in zip(rates, sizes, strict=True)
    ]
    parts = [mean_estimate(each, np.arange(len(each)), is_share) for each in scores]
    return holds(average(parts, sizes), np.average(rates, weights=sizes if average is micro else None))


def paired_shares(rng, count, gain, size=1, churn=0.4):
    """B answers as A does, except on a share `churn` of the questions. Its luck there goes by passage."""
    chances, clusters = passages(rng, count, size, 0.5, 0.3)
    a, again = answers(rng, chances), rng.random(len(chances)) < churn
    other = rng.beta(3 * (0.5 + gain / churn), 3 * (0.5 - gain / churn), count)[clusters]
    return paired_means(a, np.where(again, answers(rng, other), a), clusters), gain


def paired_scores(rng, count, gain, size=1, kind="ROUGE-like"):
    draw, _ = SCORES[kind]
    _, clusters = passages(rng, count, size, 0, 0)
    a, b = (draw(rng, len(clusters)) + draw(rng, count)[clusters] * (size != 1) for _ in "ab")
    return paired_means(a, b + gain, clusters), gain


def paired_corpus(rng, make, n, gain):
    (a, b), (true_a, true_b) = make(rng, n, gain)
    return paired_figures(a, b, np.arange(n)), true_b - true_a


def paired_suite(rng, sizes, is_macro, gain):
    parts = [paired_shares(rng, n, gain)[0] for n in sizes]
    return combined(parts, [1] * len(sizes) if is_macro else sizes), gain


def paired_corpora(rng, gain):
    parts, truths = zip(*(paired_corpus(rng, last_words, 30, gain) for _ in range(3)), strict=True)
    return combined(parts, [1] * 3), truths[0]


def any_of_many(rng):
    return min(holm([paired_scores(rng, 30, 0)[0].p for _ in range(10)])) < LEVEL


MIDDLE, RARE, HIGH = (0.2, 0.8), (0.02, 0.1), (0.8, 0.95)
SUBJECTS = [20, 30, 50, 100, 200] * 4
INTERVALS = {
    "share, n=20": partial(share, count=20, rates=MIDDLE),
    "share, n=1000": partial(share, count=1000, rates=MIDDLE),
    "share, rare, n=100": partial(share, count=100, rates=RARE),
    "share, 50 clusters of 5, independent": partial(share, count=50, rates=MIDDLE, size=5),
    "share, 50 clusters of 5, correlation 0.3": partial(share, count=50, rates=MIDDLE, size=5, likeness=0.3),
    "share, 50 clusters of 5, correlation 0.9": partial(share, count=50, rates=MIDDLE, size=5, likeness=0.9),
    "share, 15 clusters of 20, correlation 0.1": partial(share, count=15, rates=MIDDLE, size=20, likeness=0.1),
    "share, 40 unequal clusters, correlation 0.3": partial(share, count=40, rates=MIDDLE, size=None, likeness=0.3),
    "share, rare, 100 clusters of 5, correlation 0.3": partial(share, count=100, rates=RARE, size=5, likeness=0.3),
    **{f"mean, {kind}, n={n}": partial(mean, kind=kind, count=n) for kind in SCORES for n in (50, 500)},
    "mean, normal, n=10": partial(mean, kind="normal", count=10),
    "mean, ROUGE-like, 40 unequal clusters": partial(mean, kind="ROUGE-like", count=40, size=None),
    **{f"corpus, perplexity, n={n}": partial(corpus, make=perplexities, n=n) for n in (20, 60, 300)},
    **{f"corpus, BLEU, n={n}": partial(corpus, make=bleus, n=n) for n in (20, 100)},
    **{
        f"suite, {average.__name__}, {name}": partial(suite, average=average, **options)
        for average in (macro, micro)
        for name, options in {
            "20 tasks": {"sizes": SUBJECTS, "rates": MIDDLE},
            "20 tasks of 5": {"sizes": [5] * 20, "rates": (0.05, 0.95)},
            "tasks of 10 and 1000": {"sizes": [10, 1000], "rates": MIDDLE},
            "tasks of 10 and 1000, high scores": {"sizes": [10, 1000], "rates": HIGH},
            "tasks of 100 and 1000, high scores": {"sizes": [100, 1000], "rates": HIGH},
            "3 tasks of 30, rare": {"sizes": [30] * 3, "rates": RARE},
            "means, tasks of 10 and 1000": {"sizes": [10, 1000], "rates": MIDDLE, "is_share": False},
        }.items()
    },
}
PAIRS = {
    "shares, n=50": partial(paired_shares, count=50),
    "shares, n=1000": partial(paired_shares, count=1000),
    "shares, few flips, n=200": partial(paired_shares, count=200, churn=0.12),
    "shares, 50 clusters of 5": partial(paired_shares, count=50, size=5),
    "shares, 40 unequal clusters": partial(paired_shares, count=40, size=None),
    "means, n=12": partial(paired_scores, count=12),
    "means, n=500": partial(paired_scores, count=500),
    "means, mostly 0, n=100": partial(paired_scores, count=100, kind="F1-like, mostly 0"),
    "means, 40 unequal clusters": partial(paired_scores, count=40, size=None),
    **{f"corpus, perplexity, n={n}": partial(paired_corpus, make=perplexities, n=n) for n in (20, 60)},
    "corpus, perplexity of last words, n=30": partial(paired_corpus, make=last_words, n=30),
    **{f"corpus, BLEU, n={n}": partial(paired_corpus, make=bleus, n=n) for n in (20, 100)},
    "suite of corpus figures, 3 perplexities of last words": paired_corpora,
    "suite, macro, 5 tasks": partial(paired_suite, sizes=SUBJECTS[:5], is_macro=True),
    "suite, micro, 5 tasks": partial(paired_suite, sizes=SUBJECTS[:5], is_macro=False),
    "suite, macro, tasks of 100 and 1000": partial(paired_suite, sizes=[100, 1000], is_macro=True),
    "suite, macro, tasks of 10 and 1000": partial(paired_suite, sizes=[10, 1000], is_macro=True),
}
CASES = {name: (trial, COVERS) for name, trial in INTERVALS.items()}
for name, pair in PAIRS.items():
    CASES[f"difference of {name}"] = (lambda rng, pair=pair: holds(*pair(rng, gain=0.03)), COVERS)
for name, pair in PAIRS.items():
    CASES[f"false alarms, {name}"] = (lambda rng, pair=pair: pair(rng, gain=0)[0].p < LEVEL, FALSE_ALARMS)
CASES["false alarms, any of 10 after Holm's correction"] = (any_of_many, FALSE_ALARMS)
# These rest on a handful of wrong answers, flips or scores above 0. Like exact methods, they err on the wide side.
for name in (
    "mean, F1-like, mostly 0, n=50",
    "suite, macro, tasks of 10 and 1000, high scores",
    "difference of suite, macro, tasks of 10 and 1000",
    "difference of suite of corpus figures, 3 perplexities of last words",  # and this on three very skewed intervals
):
    CASES[name] = (CASES[name][0], (COVERS[0], 1.0))


def frequency(name, trials):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    return sum(bool(CASES[name][0](rng)) for _ in range(trials)) / trials


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--trials", type=int, help="default: 10,000, or 2,000 where each trial is a bootstrap")
    flags, misses = parser.parse_args(), 0
    for name, (_, (least, most)) in CASES.items():
        if all(word in name for word in flags.words):
            found = frequency(name, flags.trials or (2000 if "corpus" in name else 10_000))
            misses += not least <= found <= most
            print(f"{name:56}{found:7.1%}{'' if least <= found <= most else '  outside its limits'}", flush=True)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
