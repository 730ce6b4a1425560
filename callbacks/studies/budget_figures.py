"""Success against the budget, and the trade-off between that budget and what a camera is for."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, ScalarFormatter

from callbacks.plotting import drawing, short
from callbacks.studies.standing import Scale, Standing


def draw_curves(path: Path, standings: Mapping[str, Standing], axis: Scale) -> None:
    first = min(axis.top, *(min(standing.budgets) for standing in standings.values())) / 1.5
    with drawing(path, 8, 4.2) as figure:
        axes, lines = figure.subplots(), []
        for standing in standings.values():
            curve = {first: standing.success(first), **standing.curve(), axis.top: standing.success(axis.top)}
            places, rates = list(map(axis.place, curve)), curve.values()
            lines += axes.step(places, [rate.rate for rate in rates], ":" if standing.failed else "-", where="post")
            low, high = [rate.low for rate in rates], [rate.high for rate in rates]
            axes.fill_between(places, low, high, step="post", alpha=0.3 / len(standings), color=lines[-1].get_color())
        _budget_axis(axes, f"budget, out of {axis.scale}")
        axes.set(ylabel="images fooled", ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(
            lines, [_label(name, standing) for name, standing in standings.items()], loc="outside right upper"
        )


def draw_tradeoff(
    path: Path,
    standings: Mapping[str, Standing],
    trusted: set[str],
    measures: Mapping[str, Mapping[str, float]],
    fronts: Mapping[str, Sequence[str]],
    axis: Scale,
) -> None:
    with drawing(path, 5 * len(measures) + 2, 4.6) as figure:
        for axes, (measure, values) in zip(figure.subplots(1, len(measures)), measures.items(), strict=True):
            front = sorted((axis.place(standings[name].median.value), values[name]) for name in fronts[measure])
            axes.step([x for x, _ in front], [y for _, y in front], "ko-", markersize=12, fillstyle="none", linewidth=1)
            marks = []
            for number, (name, standing) in enumerate(standings.items()):
                colour, place = f"C{number}", (axis.place(standing.median.value), values[name])
                if standing.median.low:
                    axes.hlines(
                        place[1], axis.place(standing.median.low), axis.place(standing.median.high), colour, alpha=0.35
                    )
                shape, fill = (
                    "o" if math.isfinite(standing.median.value) else ">",
                    colour if name in trusted else "white",
                )
                marks += axes.plot(*place, shape, color=colour, markerfacecolor=fill, markersize=8)
                axes.annotate(str(number + 1), place, (5, 5), textcoords="offset points")
            _budget_axis(axes, f"median smallest budget, out of {axis.scale}, with its 95% interval")
            axes.set_ylabel(measure)
        labels = [f"{number}: {_label(*entry)}" for number, entry in enumerate(standings.items(), 1)]
        figure.legend(marks, labels, loc="outside right upper")


def _label(name: str, standing: Standing) -> str:
    return short(name, 40) + " (inconclusive)" * bool(standing.failed)


def _budget_axis(axes: Axes, label: str) -> None:
    axes.set(xscale="log", xlabel=label)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.2)
