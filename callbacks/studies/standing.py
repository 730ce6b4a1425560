"""Where each camera stands after a search for smallest budgets."""

import math
from dataclasses import dataclass
from typing import Self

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

    @classmethod
    def of(cls, store: RunStore, verdicts: list[Verdict]) -> Self:
        rows = [verdict.victim_row for verdict in verdicts]
        budgets = [row.epsilon or math.inf for row in rows]
        progress = [bound.progress for row in rows if (bound := store.bound(row.image, row.victim))]
        return cls(budgets, Median.of(budgets), guard(progress) if all(progress) else {})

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


@dataclass(frozen=True)
class Axis:
    """Budgets up to `top`, shown in counts out of `scale`."""

    top: float
    scale: int

    def word(self, budget: float) -> str:
        return f"{round(budget * self.scale, 1):g}" if math.isfinite(budget) else f"above {self.word(self.top)}"

    def interval(self, median: Median) -> str:
        ends = f" [{self.word(median.low)}, {self.word(median.high)}]" if median.low else ""
        return self.word(median.value) + ends

    def place(self, budget: float) -> float:
        return min(budget, self.top) * self.scale
