"""Proportions and their 95% intervals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Rate:
    """`hits` out of `total`, with Wilson's interval from `low` to `high`."""

    hits: int
    total: int
    rate: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: int, total: int, captures: int = 1) -> Self:
        """The `captures` of one image are not independent, so the interval counts each image once."""
        if total == 0:
            return cls(0, 0, 0.0, 0.0, 1.0)
        rate, images = hits / total, total / captures
        centre = (rate * images + _Z**2 / 2) / (images + _Z**2)
        half = _Z * math.sqrt(images * rate * (1 - rate) + _Z**2 / 4) / (images + _Z**2)
        return cls(hits, total, rate, centre - half if hits else 0.0, centre + half if hits < total else 1.0)

    def __str__(self) -> str:
        return f"{self.rate:.1%} [{100 * self.low:.1f}, {100 * self.high:.1f}]"


@dataclass(frozen=True)
class Transfer:
    """How often another camera gives the target class, and how often any class but the label."""

    to_target: Rate
    misclassified: Rate


@dataclass(frozen=True)
class VictimRates:
    """One row of the paper's Table 1."""

    success_rate: Rate
    targeted_success_rate: Rate
    transfer: dict[str, Transfer]


@dataclass(frozen=True)
class Rates:
    """A run's rates: pooled over the victims, and for each."""

    success_rate: Rate
    targeted_success_rate: Rate
    transfer_rate: Rate
    victims: dict[str, VictimRates]


@dataclass(frozen=True)
class ZoomRates:
    """A zoom run's rates: pooled, and by model. `transfer` is by the attacked model, then by the other."""

    success_rate: Rate
    victims: dict[str, dict[str, Rate]]
    any_setting_rate: dict[str, Rate]
    transfer: dict[str, dict[str, Rate]]


def flat(rates: Rates | ZoomRates) -> dict[str, float]:
    """Return the rates under their paths in `summary.json`, such as "victims/libraw/success_rate"."""
    return dict(_walk(rates, ()))


def _walk(node: object, path: tuple[str, ...]) -> Iterator[tuple[str, float]]:
    if isinstance(node, Rate):
        yield "/".join(path), node.rate
        return
    for key, child in (node if isinstance(node, dict) else vars(node)).items():
        yield from _walk(child, (*path, key))


def paired_difference(pairs: list[tuple[bool, bool]], captures: int = 1) -> tuple[float, float, float]:
    """Return the second rate minus the first on the same cases, and that difference's interval.

    This is Newcombe's (1998) method 10, which joins the two Wilson intervals through their correlation.
    """
    total = len(pairs)
    both, first_only, second_only, neither = (
        pairs.count(pair) for pair in ((True, True), (True, False), (False, True), (False, False))
    )
    first, second = Rate.of(both + first_only, total, captures), Rate.of(both + second_only, total, captures)
    spread = math.sqrt(first.hits * (total - first.hits) * second.hits * (total - second.hits))
    agreement = both * neither - first_only * second_only
    corrected = max(agreement - total * captures / 2, 0) if agreement > 0 else agreement
    correlation = corrected / spread if spread else 0.0

    def reach(a: float, b: float) -> float:
        return math.sqrt(max(a * a - 2 * correlation * a * b + b * b, 0))

    difference = second.rate - first.rate
    return (
        difference,
        difference - reach(second.rate - second.low, first.high - first.rate),
        difference + reach(second.high - second.rate, first.rate - first.low),
    )
