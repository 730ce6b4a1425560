"""Success against the round trips that it took."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from matplotlib.ticker import PercentFormatter

from callbacks.plotting import drawing, short
from camprobe.cases import Verdict
from camprobe.rates import Rate
from camprobe.store import RunStore


def draw_looks(path: Path, store: RunStore, verdicts: Mapping[str, Sequence[Verdict]], trips: int) -> dict[str, Any]:
    """Return each victim's targeted success after each look. `trips` is the run's total, or 0 if it needed none."""
    looks = {
        victim: [int(store.memory(verdict.victim_row.image, victim)["looks"]) for verdict in judged]
        for victim, judged in verdicts.items()
    }
    most = max(map(max, looks.values()))
    before = max(trips - most, 0)  # for selection, training, and files that had to be sent again
    rates = {
        victim: [
            Rate.of(
                sum(v.targeted_success and n <= look for v, n in zip(judged, looks[victim], strict=True)), len(judged)
            )
            for look in range(1, most + 1)
        ]
        for victim, judged in verdicts.items()
    }
    with drawing(path, 6, 3.6) as figure:
        axes, places = figure.subplots(), range(before + 1, before + most + 1)
        for victim, by_trip in rates.items():
            axes.plot(
                places,
                [rate.rate for rate in by_trip],
                marker="o",
                label=f" {short(victim)}, {by_trip[0].total} images",
            )
            axes.fill_between(places, [rate.low for rate in by_trip], [rate.high for rate in by_trip], alpha=0.12)
        label = "round trips, all stages counted" if trips else "real looks"
        axes.set(xlabel=label, ylabel="targeted success", ylim=(0, 1.02), xticks=range(1, before + most + 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend()
    return {victim: list(map(asdict, trips)) for victim, trips in rates.items()}
