"""Let the sides of a benchmark take turns, and word the outcome as ratios."""

import os
import platform
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from callbacks.tables import Table


@dataclass(frozen=True)
class Setup:
    """Results are measured on `photos`. Whatever is tuned or trained uses `training`."""

    photos: Path
    training: Path
    model: str
    device: torch.device
    rounds: int
    batch_size: int

    def hardware(self) -> str:
        machine = torch.cuda.get_device_name() if self.device.type == "cuda" else platform.machine()
        return f"{self.model} on {machine}, {torch.get_num_threads()} threads of {os.cpu_count()} cores."


@dataclass(frozen=True)
class Lap:
    """One side's work in one round."""

    seconds: float
    successes: int = 1
    cases: int = 1

    def __add__(self, other: Lap) -> Lap:
        return Lap(self.seconds + other.seconds, self.successes + other.successes, self.cases + other.cases)

    @property
    def each(self) -> float:
        return self.seconds / self.successes if self.successes else float("inf")

    @classmethod
    def timed(cls, work: Callable[[], object], count: int) -> Self:
        started = time.perf_counter()
        work()
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        return cls(time.perf_counter() - started, count, count)


def alternate(sides: Mapping[str, Callable[[int], Lap]], rounds: int) -> dict[str, list[Lap]]:
    """Call each side with each round's number. Every other round goes backwards, so that drift favours none."""
    laps: dict[str, list[Lap]] = {name: [] for name in sides}
    for turn in range(rounds):
        for name in list(sides)[:: -1 if turn % 2 else 1]:
            laps[name].append(sides[name](turn))
    return laps


def ratios(title: str, laps: Mapping[str, list[Lap]], caption: str) -> Table:
    """Compare every side with the first."""
    totals = {name: sum(rounds[1:], rounds[0]) for name, rounds in laps.items()}
    first, rows = next(iter(laps)), []
    for name, total in totals.items():
        by_round = [theirs.each / ours.each for ours, theirs in zip(laps[first], laps[name], strict=True)]
        ratio = f"{total.each / totals[first].each:.2f}× ({min(by_round):.2f} to {max(by_round):.2f})"
        rows.append([name, f"{total.successes}/{total.cases}", f"{total.each:.4g}", "" if name == first else ratio])
    return Table(title, ["side", "done", "seconds each", f"against {first} (range of rounds)"], rows, caption)
