"""Whether B differs from A, from their scores on the same instances. A difference is always B minus A.

A cluster is an instance with its trials, the instances that share a passage, or the copies of one question. Clusters
are taken to be independent.

- For 0s and 1s, the interval of a difference is Tango's. The test is exact McNemar.
- For 0s and 1s in clusters, the interval of a difference is Student's, on clusters. The test is permutation of
  clusters.
- For other means, the interval of a difference is Student's, on clusters. The test is permutation of clusters.
- For BLEU, perplexity and other corpus figures, the interval of a difference is a paired percentile bootstrap of
  clusters. The test is Student's, with the paired bootstrap's error or, up to 200 clusters, the jackknife's if that is
  larger.
- For a suite, the interval of a difference is from its tasks' errors, with their weights. The test is permutation, or
  Welch's over corpus figures.

Corpus figures that stay above 0 are tested by the logarithm of their ratio. For perplexity that is a test of the
log-probabilities, so it finds a steady loss even where the perplexity itself is very unsure. The interval is of the
difference, and leaves out 0 just where p is below 0.05.

McNemar's exact test is cautious, so in a close case its interval can exclude 0 while p is just above 0.05. The verdict
follows p. Resampling is seeded: the same folders always give the same figures. Nothing here covers the choice of prompt
or of examples.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from holieval.stats.averages import reaches
from holieval.stats.intervals import (
    Estimate,
    Floats,
    Indices,
    Z,
    effective_count,
    mean_estimate,
    resample,
    student,
)

LEVEL = 0.05
POWER = 0.8
_FLIPS = 2**14
_AS_GOOD_AS_NORMAL = 100  # clusters in a sum


@dataclass(frozen=True)
class Difference(Estimate):
    """B less A, with its 95% interval and the two-sided p-value of no difference. One cluster gives neither."""

    p: float | None = None
    test: str | None = None

    freedom: float = field(default=1, repr=False)
    shifts: Floats | None = field(default=None, repr=False, compare=False)
    """What each cluster adds to a difference of means."""
    step: float = field(default=0, repr=False)
    """What one row adds when it turns from wrong to right. It is 0 unless the scores are 0s and 1s."""
    noise: float | None = field(default=None, repr=False)
    """The error that the test goes by, if it is not `stderr`: without what only makes the difference's size unsure."""

    @property
    def test_error(self) -> float:
        return (self.stderr if self.noise is None else self.noise) or 0.0


def mcnemar(wins: int, losses: int) -> float:
    """The exact two-sided p-value of McNemar's test."""
    from scipy.special import bdtr

    return 1.0 if wins == losses else min(2 * float(bdtr(min(wins, losses), wins + losses, 0.5)), 1.0)


def paired_means(a: Floats, b: Floats, clusters: Indices | None = None) -> Difference:
    """The difference of two means, where row i of `a` and of `b` is the same instance.

    Without `clusters`, the rows are independent.
    """
    gaps = np.asarray(b, np.float64) - np.asarray(a, np.float64)
    cluster = np.arange(len(gaps)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    found, sizes, shifts = mean_estimate(gaps, cluster), np.bincount(cluster), np.bincount(cluster, gaps) / len(gaps)
    if found.stderr is None:
        return Difference(found.value, shifts=shifts)
    step = 1 / len(gaps) if np.isin([a, b], (0, 1)).all() else 0.0
    freedom = max(effective_count(sizes) - 1, 1)
    if step and len(sizes) == len(gaps):
        wins, losses = int((gaps > 0).sum()), int((gaps < 0).sum())
        low, high = -_tango(losses, wins, len(gaps)), _tango(wins, losses, len(gaps))
        return Difference(found.value, found.stderr, low, high, mcnemar(wins, losses), "mcnemar", freedom, shifts, step)
    low, high = _interval(found.value, found.stderr, freedom, step)
    return Difference(found.value, found.stderr, low, high, _sign_flips(shifts), "permutation", freedom, shifts, step)


def paired_figures(a: Callable[[Indices], float], b: Callable[[Indices], float], clusters: Indices) -> Difference:
    """The difference of two figures that are no mean, such as BLEU. `a` and `b` compute them on given rows.

    Figures that stay above 0 are tested by the logarithm of their ratio. A difference of perplexities rises and falls
    with their level, which is often far less sure than which of them is higher.
    """
    from scipy.special import stdtrit

    def both(rows: Indices) -> dict[str, float]:
        first, second = a(rows), b(rows)
        log_ratio = math.log(second) - math.log(first) if first > 0 and second > 0 else math.nan
        return {"gap": second - first, "log ratio": log_ratio}

    gap, log_ratio = resample(both, clusters).values()
    found = gap.estimate()
    if found.stderr is None:
        return Difference(gap.value)
    tested = log_ratio if abs(log_ratio.value) > 0 and len(log_ratio.draws) >= len(gap.draws) else gap
    # With few clusters of uneven weight the bootstrap alone is too quick to find a difference.
    noise = max(tested.stretch * float(tested.draws.std(ddof=1)), tested.jackknife)
    noise *= 1 if tested is gap else abs(gap.value / tested.value)
    # Clusters that all agree are no surer than as many coins that fall alike.
    surest = -float(stdtrit(tested.freedom, 0.5 ** min(len(np.unique(clusters)), 100)))
    noise = max(noise, abs(gap.value) / surest)
    return _student_test(Difference(**vars(found), test="bootstrap", freedom=tested.freedom, noise=noise))


def _student_test(found: Difference) -> Difference:
    """Adds the p-value. Where the interval would disagree with it about 0, the nearer end is the test's."""
    from scipy.special import stdtr

    value, noise, low, high = found.value, found.test_error, found.low or 0.0, found.high or 0.0
    p = 2 * float(stdtr(found.freedom, -abs(value) / noise)) if noise else float(not value)
    if (p < LEVEL) == (low <= 0 <= high):
        end = abs(value) - student(found.freedom) * noise
        if p < LEVEL:  # at the lowest level of the figures that the rest of the error allows
            end /= 1 + Z * math.sqrt(max((found.stderr or 0) ** 2 - noise**2, 0)) / abs(value)
        low, high = (end, high) if value > 0 or low > 0 else (low, -end)
    return replace(found, low=low, high=high, p=p)


def combined(parts: Sequence[Difference], weights: Sequence[float]) -> Difference:
    """The weighted mean of the differences on independent tasks."""
    if len(parts) == 1:
        return parts[0]
    shares = np.array(weights, np.float64) / sum(weights)
    value = math.fsum(share * part.value for share, part in zip(shares, parts, strict=True))
    if any(part.stderr is None for part in parts):
        return Difference(value)
    stderr = math.hypot(*shares * np.array([part.stderr for part in parts]))
    variances = (shares * np.array([part.test_error for part in parts])) ** 2
    noise, freedoms = math.sqrt(variances.sum()), np.array([part.freedom for part in parts])
    freedom = float(noise**4 / (variances**2 / freedoms).sum() if noise else freedoms.sum())
    steps = shares * np.array([part.step for part in parts])
    step = math.sqrt(steps**2 @ shares)
    below, above = reaches(parts, list(shares), stderr)
    low, high = value - below, value + above
    if steps.all():
        low, high = max(low, -1.0), min(high, 1.0)
    each = [share * part.shifts for share, part in zip(shares, parts, strict=True) if part.shifts is not None]
    if len(each) == len(parts):
        shifts = np.concatenate(each)
        return Difference(value, stderr, low, high, _sign_flips(shifts), "permutation", freedom, shifts, step)
    return _student_test(Difference(value, stderr, low, high, test="welch", freedom=freedom, noise=noise))


def holm(p_values: Sequence[float] | Floats) -> list[float]:
    """The p-values, raised so that the chance of any false finding among them stays within the level."""
    given = np.asarray(p_values, np.float64)
    order, adjusted = np.argsort(given, kind="stable"), np.empty_like(given)
    adjusted[order] = np.maximum.accumulate(np.arange(len(given), 0, -1) * given[order])
    return np.minimum(adjusted, 1.0).tolist()


def instances_to_settle(difference: Difference, n: int, level: float = LEVEL) -> int | None:
    """The number of instances that would detect a true difference of this size with 80% power."""
    from scipy.special import ndtri

    if difference.stderr is None or abs(difference.value) < 1e-12:
        return None
    z = -float(ndtri(level / 2))
    growth = ((z + float(ndtri(POWER))) * difference.test_error / difference.value) ** 2
    growth += 2 * difference.step / abs(difference.value)  # an exact test gives up a step
    return max(math.ceil(n * growth + z * z / 2), n + 1)


def _interval(value: float, stderr: float, freedom: float, step: float) -> tuple[float, float]:
    """Student's interval. Scores of 0 and 1 gain one win and one loss, so that it has width where none flipped."""
    half = math.hypot(student(freedom) * stderr, Z * math.sqrt(2) * step)
    return (max(value - half, -1.0), min(value + half, 1.0)) if step else (value - half, value + half)


@lru_cache(maxsize=4096)  # the pairs of a leaderboard often have the same counts
def _tango(wins: int, losses: int, n: int) -> float:
    """The upper end of Tango's score interval for a difference of paired shares."""
    low, high = (wins - losses) / n, 1.0
    for _ in range(50):
        gap = (low + high) / 2
        linear = (2 * n - wins + losses) * gap - wins - losses
        loss_rate = (math.sqrt(max(linear**2 + 8 * n * losses * gap * (1 - gap), 0)) - linear) / (4 * n)
        is_inside = (wins - losses - n * gap) ** 2 <= Z * Z * n * (2 * loss_rate + gap * (1 - gap))
        low, high = (gap, high) if is_inside else (low, gap)
    return low


def p_values_of_rows(first: Floats, others: Floats) -> Floats:
    """The p-values of one mean against many, as `paired_means` gives them. A row has what each cluster adds to one."""
    from scipy.special import bdtr, erfc

    shifts = others - first
    shifts[np.abs(shifts) <= 1e-12 * np.abs(first)] = 0  # equal totals that were summed in another order
    sizes = np.abs(shifts)
    largest, n = sizes.max(axis=1), np.count_nonzero(shifts, axis=1)
    are_equal = largest - np.where(sizes > 0, sizes, largest[:, None]).min(axis=1) <= 1e-9 * largest
    wins = (shifts > 0).sum(axis=1)
    p_values = np.where(2 * wins == n, 1.0, np.minimum(2 * bdtr(np.minimum(wins, n - wins), n, 0.5), 1.0))
    unequal = np.flatnonzero(~are_equal)
    scaled = shifts[unequal] / largest[unequal, None]
    squares = scaled**2
    seen = np.maximum(np.abs(scaled.sum(axis=1)) - 1e-9, 0)
    p_values[unequal] = erfc(seen / np.sqrt(2 * squares.sum(axis=1)))
    for row in unequal[squares.sum(axis=1) ** 2 <= _AS_GOOD_AS_NORMAL * (squares**2).sum(axis=1)]:
        p_values[row] = _sign_flips(shifts[row])
    return p_values


def _sign_flips(shifts: Floats) -> float:
    """The permutation p-value: how often the sum is as large when each cluster's sides are swapped at random."""
    shifts = shifts[shifts != 0]
    sizes, n = np.abs(shifts), len(shifts)
    if not n or sizes.max() - sizes.min() <= 1e-9 * sizes.max():
        return mcnemar(int((shifts > 0).sum()), int((shifts < 0).sum()))
    shifts = shifts / sizes.max()
    seen = abs(float(shifts.sum())) - 1e-9
    if effective_count(shifts**2) > _AS_GOOD_AS_NORMAL:
        return math.erfc(max(seen, 0) / math.sqrt(2 * float(shifts @ shifts)))
    if 2**n <= _FLIPS:
        signs = 1 - 2 * (np.arange(2**n)[:, None] >> np.arange(n) & 1)
        return float((np.abs(signs @ shifts) >= seen).mean())
    # Eight clusters at a time, from a table of their 256 sums.
    octets = np.pad(shifts, (0, -n % 8)).reshape(-1, 8) @ (1 - 2 * (np.arange(256) >> np.arange(8)[:, None] & 1))
    generator, sums = np.random.default_rng(0), np.zeros(_FLIPS)
    for table in octets:
        sums += table[generator.integers(256, size=_FLIPS, dtype=np.uint8)]
    return (int((np.abs(sums) >= seen).sum()) + 1) / (_FLIPS + 1)
