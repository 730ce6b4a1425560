"""Smallest budgets in words and tables: which camera is safer, by how much, and at what price."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

from callbacks.studies.budget_figures import draw_curves, draw_tradeoff
from callbacks.studies.section import Section, Verdicts
from callbacks.studies.standing import Scale, Standing, trusted_among
from callbacks.tables import Table
from camprobe.budget.guard import CHECKS
from camprobe.budget.ranking import Comparison, compare, fewest_images, pareto_front
from camprobe.quality import Quality
from camprobe.rates import Rate
from camprobe.store import RunStore

_UPPER_BOUND = (
    "Each budget is an upper bound: the smallest at which any attack tried succeeded, and a better one may need less."
)
_CURVES = "The share of images fooled within each budget, with 95% Wilson intervals. Further right is safer."
_TRADEOFF = (
    "Up and to the right is better. Rings mark the Pareto front: the cameras that no other beats on both axes. "
    "It rests on point estimates, so see the pairs for which gaps are more than chance. A hollow point did not pass "
    "the guard, and is never on the front. A triangle lies beyond the search's range."
)
_NO_FRONT = (
    "Up and to the right is better. No Pareto front is drawn: there are too few images, or no camera passed the guard."
)
_FIDELITY = " PSNR and SSIM are against the photo, or for a RAW file against its plain development, noise and all."
_MOST_WORDED = 3  # comparisons in the report's first sentences


def budgets(
    axis: Scale, tolerance: float, quality: Mapping[str, Quality], store: RunStore, verdicts: Verdicts
) -> Section:
    figures = store.folder / "figures"
    accuracy = (
        "agreement with the model's labels"
        if any(score.model_labelled for score in quality.values())
        else "clean accuracy"
    )
    standings = {victim: Standing.of(store, list(judged)) for victim, judged in verdicts.items()}
    trusted = trusted_among(standings)
    images, fewest = len(store.attacked()), fewest_images(len(standings))
    ranked = images >= fewest and len(standings) > 1
    pairs = (
        compare({name: standing.budgets for name, standing in standings.items()}, trusted, tolerance) if ranked else []
    )
    prices = {name: _price(quality[name]) for name in standings if quality}
    summary = {
        "upper_bound": True,
        "top": axis.top,
        "scale": axis.scale,
        "tolerance": tolerance,
        "ranked": ranked,
        "fewest_images_to_rank": fewest,
        "cameras": {
            name: standing.entry() | {"trusted": name in trusted} | prices.get(name, {})
            for name, standing in standings.items()
        },
        "comparisons": list(map(asdict, pairs)),
    }
    tables = {"budgets": _budgets(standings, prices, axis, accuracy)}
    if pairs:
        tables["pairs"] = _pairs(pairs, standings)
    if all(standing.checks for standing in standings.values()):
        tables["guard"] = _guard(standings)
    draw_curves(figures / "success_by_budget.png", standings, axis)
    drawn = {figures / "success_by_budget.png": _CURVES}
    if len(prices) > 1:
        measures = {
            accuracy: {name: price["clean_accuracy"]["rate"] for name, price in prices.items()},
            "SSIM": {name: price["ssim"] for name, price in prices.items()},
        }
        fronts = {
            measure: pareto_front(
                {name: (standings[name].median.value, values[name]) for name in values if name in trusted and ranked}
            )
            for measure, values in measures.items()
        }
        draw_tradeoff(figures / "tradeoff.png", standings, trusted, measures, fronts, axis)
        summary["pareto_front"], drawn = (
            fronts,
            {figures / "tradeoff.png": _TRADEOFF if fronts["SSIM"] else _NO_FRONT} | drawn,
        )
    headline = {
        f"{name}/median": standing.median.value
        for name, standing in standings.items()
        if math.isfinite(standing.median.value)
    }
    return Section("min_epsilon", _sentence(standings, pairs, axis, images, fewest), summary, tables, drawn, headline)


def _price(quality: Quality) -> dict[str, Any]:
    accuracy = Rate.of(sum(quality.correct), len(quality.correct))
    return {"clean_accuracy": asdict(accuracy), "psnr": fmean(quality.psnr), "ssim": fmean(quality.ssim)}


def _sentence(
    standings: Mapping[str, Standing], pairs: Sequence[Comparison], axis: Scale, images: int, fewest: int
) -> str:
    medians = ", ".join(f"{name} {axis.word(standing.median.value)}" for name, standing in standings.items())
    parts = [f"Median smallest budget, out of {axis.scale}: {medians}.", _UPPER_BOUND]
    parts += [
        f"The result for {name} is inconclusive, since its gradients may be poor. "
        f"It fails: {'; '.join(standing.failed)}."
        for name, standing in standings.items()
        if standing.failed
    ]
    clear = [f"{pair.safer} is more robust than {pair.other}" for pair in pairs if pair.verdict == "more robust"]
    if len(standings) == 1:
        pass
    elif not pairs:
        parts.append(
            f"{images} images are too few to tell these cameras apart, which takes {fewest}, so nothing is ranked."
        )
    elif not any(standing.checks for standing in standings.values()):
        parts.append("The guard was not run, so no camera is called more robust.")
    elif clear:
        more = f", and {len(clear) - _MOST_WORDED} more pairs differ" * (len(clear) > _MOST_WORDED)
        parts.append(f"Beyond chance, {'; '.join(clear[:_MOST_WORDED])}{more}.")
    else:
        parts.append(f"On these {images} images, no camera is shown to be more robust than another.")
    return " ".join(parts)


def _budgets(
    standings: Mapping[str, Standing], prices: Mapping[str, Mapping[str, Any]], axis: Scale, accuracy: str
) -> Table:
    rows = []
    for name, standing in standings.items():
        solved = standing.success(axis.top)
        rows.append([name, axis.interval(standing.median), f"{solved.hits} of {solved.total}", standing.guard])
        if price := prices.get(name):
            rate = Rate(**price["clean_accuracy"])
            rows[-1] += [f"{rate} of {rate.total}", f"{price['psnr']:.1f}", f"{price['ssim']:.3f}"]
    header = [
        "camera",
        f"median, of {axis.scale}",
        "solved",
        "guard",
        *[accuracy, "PSNR, dB", "SSIM"] * bool(prices),
    ]
    caption = (
        f"{_UPPER_BOUND} An unsolved image counts as needing more than any solved one. Brackets hold 95% intervals."
    )
    return Table("Smallest budgets", header, rows, caption + _FIDELITY * bool(prices))


def _pairs(pairs: Sequence[Comparison], standings: Mapping[str, Standing]) -> Table:
    rows = []
    for pair in pairs:
        first, second = (standings[name].median.value for name in (pair.safer, pair.other))
        ratio = f"{first / second:.2f}" if math.isfinite(first + second) else "out of range"
        rows.append([pair.safer, pair.other, ratio, f"{pair.wins} to {pair.losses}", f"{pair.p:.2g}", pair.verdict])
    header = ["camera", "against", "ratio of medians", "images with the larger budget", "p", "verdict"]
    caption = (
        "A sign test on the same images, with Holm's correction. Inconclusive: the gap is beyond chance, but the "
        "first camera, or one that its attack had to spare, did not pass the guard."
    )
    return Table("Cameras in pairs", header, rows, caption)


def _guard(standings: Mapping[str, Standing]) -> Table:
    rows = [
        [name, *(f"{check.failures}{'' if check.passed else ', flagged'}" for check in standing.checks.values())]
        for name, standing in standings.items()
    ]
    caption = (
        "The number of images that fail each check, at a budget just too small for the attack. More than a "
        "quarter flag a camera, and so does one that a large budget does not fool."
    )
    return Table("The guard against poor gradients", ["camera", *CHECKS], rows, caption)
