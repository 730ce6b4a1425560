"""Where each camera stands after a search for smallest budgets."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from camprobe.budget.guard import Check, guard
from camprobe.budget.ranking import Median
from camprobe.cases import Verdict
from camprobe.rates import Rate
from camprobe.store import RunStore


@dataclass(frozen=True)
class Standing:
    """`budgets` has one entry per image, infinite where none was found. `checks` is empty if the guard was off."""

    budgets: list[float]
    median: Median
    checks: dict[str, Check]
    camera_specific: bool

    @classmethod
    def of(cls, store: RunStore, verdicts: list[Verdict]) -> Self:
        rows = [verdict.victim_row for verdict in verdicts]
        budgets = [row.epsilon or math.inf for row in rows]
        bounds = [bound for row in rows if (bound := store.bound(row.image, row.victim))]
        progress = [bound.progress for bound in bounds]
        return cls(budgets, Median.of(budgets), guard(progress) if all(progress) else {}, bounds[0].camera_specific)

    @property
    def failed(self) -> list[str]:
        return [name for name, check in self.checks.items() if not check.passed]

    @property
    def trusted(self) -> bool:
        return bool(self.checks) and not self.failed

    @property
    def guard(self) -> str:
        return "passed" if self.trusted else "flagged" if self.checks else "not run"

    def success(self, epsilon: float) -> Rate:
        return Rate.of(sum(budget <= epsilon for budget in self.budgets), len(self.budgets))

    def curve(self) -> dict[float, Rate]:
        """Return the success rate at each budget where it rises."""
        return {budget: self.success(budget) for budget in sorted(self.budgets) if math.isfinite(budget)}

    def entry(self) -> dict[str, Any]:
        """As it stands in `summary.json`."""
        return {
            "median": {key: value if 0 < value < math.inf else None for key, value in asdict(self.median).items()},
            "solved": asdict(self.success(1)),
            "curve": [{"epsilon": epsilon, **asdict(rate)} for epsilon, rate in self.curve().items()],
            "guard": self.guard,
            "checks": {name: asdict(check) for name, check in self.checks.items()},
        }


def trusted_among(standings: Mapping[str, Standing]) -> set[str]:
    """A camera-specific attack needs every camera's gradients, so one flag then casts doubt on all."""
    trusted = {name for name, standing in standings.items() if standing.trusted}
    return (
        set() if any(standing.camera_specific and not standing.trusted for standing in standings.values()) else trusted
    )


@dataclass(frozen=True)
class Scale:
    """Budgets from `bottom` to `top`, shown in counts out of `scale`."""

    top: float
    scale: int
    bottom: float = 0.0

    def word(self, budget: float) -> str:
        side = "above " if budget > self.top + 1e-9 else "at most " * (budget <= self.bottom)
        return f"{side}{round(self.place(budget), 1):g}"

    def interval(self, median: Median) -> str:
        ends = f" [{self.word(median.low)}, {self.word(median.high)}]" if median.low else ""
        return self.word(median.value) + ends

    def place(self, budget: float) -> float:
        return min(budget, self.top) * self.scale
