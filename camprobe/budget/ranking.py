"""Medians and comparisons of smallest budgets. An unsolved image counts as infinite, so it is never dropped."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import median_low
from typing import Literal, Self

from scipy.stats import binom

_LEVEL = 0.05
Outcome = Literal["more robust", "no clear difference", "inconclusive"]


@dataclass(frozen=True)
class Median:
    """The smallest budget that fools half of the images, with a 95% interval from order statistics.

    Infinity means beyond the search's range. With fewer than six images the interval has no ends.
    """

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, budgets: Sequence[float]) -> Self:
        ordered = [0.0, *sorted(budgets), math.inf]
        outside = int(binom.ppf(_LEVEL / 2, len(budgets), 0.5))
        return cls(median_low(budgets), ordered[outside], ordered[-1 - outside])


@dataclass(frozen=True)
class Comparison:
    """`safer` needs the larger budget on `wins` images and the smaller on `losses`.

    `p` is a two-sided sign test's, after Holm's correction for the number of pairs.
    """

    safer: str
    other: str
    wins: int
    losses: int
    p: float
    verdict: Outcome


def fewest_images(cameras: int) -> int:
    """Return how many images it takes for any difference among so many cameras to be significant."""
    return math.ceil(math.log2(2 * max(math.comb(cameras, 2), 1) / _LEVEL))


def compare(budgets: Mapping[str, Sequence[float]], trusted: set[str], tolerance: float) -> list[Comparison]:
    """Compare every two cameras on the same images. Budgets within the search's `tolerance` tie.

    Only a `trusted` camera is called more robust. A weak attack on the other can only hide a larger gap.
    """

    def wins(first: str, second: str) -> int:
        return sum(a > b * (1 + tolerance) for a, b in zip(budgets[first], budgets[second], strict=True))

    pairs = []
    for names in combinations(budgets, 2):
        safer, other = names if wins(*names) >= wins(*names[::-1]) else names[::-1]
        won, lost = wins(safer, other), wins(other, safer)
        pairs.append((2 * float(binom.cdf(lost, won + lost, 0.5)), safer, other, won, lost))
    found, corrected = [], 0.0
    for rank, (p, safer, other, won, lost) in enumerate(sorted(pairs)):
        corrected = min(1, max(corrected, p * (len(pairs) - rank)))
        verdict: Outcome = "more robust" if safer in trusted else "inconclusive"
        found.append(
            Comparison(safer, other, won, lost, corrected, verdict if corrected <= _LEVEL else "no clear difference")
        )
    return found


def pareto_front(points: Mapping[str, tuple[float, float]]) -> list[str]:
    """Return the points that no other beats in one coordinate and matches in the other; larger is better."""
    return [
        name
        for name, point in points.items()
        if not any(other != point and other[0] >= point[0] and other[1] >= point[1] for other in points.values())
    ]
