"""The table and the heat map of a local sweep."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from callbacks.plotting import drawing, short
from callbacks.tables import Table
from camprobe.rates import Rate

_POOLED = ("success_rate", "targeted_success_rate", "transfer_rate")


@dataclass(frozen=True)
class Trial:
    """`score` is the metric that the sweep names. A trial has a `summary` or a `failure`."""

    settings: dict[str, Any]
    folder: str
    summary: dict[str, Any] | None = None
    score: float | None = None
    failure: str = ""


def sweep_table(trials: Sequence[Trial], metric: str) -> Table:
    pooled = [key for key in _POOLED if all(key in trial.summary for trial in trials if trial.summary)]
    unpooled = [] if metric in pooled else [metric]
    rows = []
    for trial in trials:
        results = [""] * (len(unpooled) + len(pooled) + 2)
        if summary := trial.summary:
            results = [
                *("" if trial.score is None else f"{trial.score:.1%}" for _ in unpooled),
                *(str(Rate(**summary[key])) for key in pooled),
                str(summary["success_rate"]["total"]),
                summary["method"],
            ]
        status = f"failed: {trial.failure}" if trial.failure else "finished"
        rows.append([trial.folder, *map(_shown, trial.settings.values()), *results, status])
    header = ["trial", *trials[0].settings, *unpooled, *pooled, "cases", "method", "status"]
    failed = sum(bool(trial.failure) for trial in trials)
    caption = f"{failed} of {len(trials)} trials failed. Rates pool the victims; brackets hold 95% Wilson intervals."
    return Table("Sweep", header, rows, caption)


def draw_heat_map(path: Path, trials: Sequence[Trial], metric: str) -> None:
    """Plot the metric over the first two keys that vary, averaged over any others."""
    levels = {key: sorted({_shown(trial.settings[key]) for trial in trials}, key=_order) for key in trials[0].settings}
    keys = sorted(levels, key=lambda key: len(levels[key]) == 1)[:2]
    cells: dict[tuple[int, ...], list[float]] = {}
    for trial in trials:
        x, y, *_ = *(levels[key].index(_shown(trial.settings[key])) for key in keys), 0
        cells.setdefault((y, x), []).extend([] if trial.score is None else [trial.score])
    across, up = levels[keys[0]], levels[keys[1]] if len(keys) > 1 else [""]
    grid = np.full((len(up), len(across)), np.nan)
    with drawing(path, min(3 + 0.9 * len(across), 24), min(1.8 + 0.6 * len(up), 18)) as figure:
        axes = figure.subplots()
        for (y, x), scores in cells.items():
            grid[y, x] = fmean(scores) if scores else np.nan
            words = f"{grid[y, x]:.0%}" if scores else "failed"
            axes.text(x, y, words, ha="center", va="center", color="white" if grid[y, x] < 0.6 else "black")
        figure.colorbar(axes.imshow(grid, vmin=0, vmax=1, origin="lower", aspect="auto"), format=PercentFormatter(1))
        axes.set_xticks(range(len(across)), map(short, across))
        axes.set_yticks(range(len(up)), map(short, up))
        axes.set(xlabel=keys[0], ylabel="".join(keys[1:]), title=metric)


def _shown(value: object) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def _order(text: str) -> tuple[float, str]:
    try:
        return float(Fraction(text)), text
    except ValueError, ZeroDivisionError, OverflowError:
        return np.inf, text
