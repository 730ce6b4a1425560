"""Several runs side by side, on the cases that they share."""

import math
from collections.abc import Mapping
from typing import Any

from callbacks.studies.standing import Scale
from callbacks.tables import Table, in_points
from camprobe.budget.ranking import Median, compare
from camprobe.camera import Cost
from camprobe.errors import InputError
from camprobe.rates import Rate
from camprobe.store import Records

_SETTINGS = "model", "checkpoint", "finetune", "proxy", "method", "epsilon", "goal", "camera_specific"
_Case = tuple[str, int, int | None]  # image, label and target
_Runs = Mapping[str, tuple[Records, Mapping[str, Any]]]


def comparison(runs: _Runs) -> Table:
    """Take named runs with their summaries. The first is the baseline of every difference."""
    summaries = {name: summary for name, (_, summary) in runs.items()}
    baseline = next(iter(runs))
    zoom = "zoom" in summaries[baseline]
    measures = ["success"] if zoom else ["success", "targeted success"]
    searched = all("min_epsilon" in summary for summary in summaries.values())
    rows = []
    for victim in summaries[baseline]["victims"]:
        outcomes = {name: _outcomes(store, victim) for name, (store, _) in runs.items()}
        shared = [case for case in outcomes[baseline] if all(case in cases for cases in outcomes.values())]
        for name, cases in outcomes.items() if shared else ():
            row = [victim, name, f"{len(shared)} of {len(cases)}"]
            for measure in range(len(measures)):
                both = (zip(outcomes[baseline][case], cases[case], strict=False) for case in shared)
                pairs = [(first[measure], second[measure]) for captures in both for first, second in captures]
                captures = len(pairs) // len(shared)
                row.append(str(Rate.of(sum(hit for _, hit in pairs), len(pairs), captures)))
                row.append("baseline" if name == baseline else in_points(pairs, captures))
            if searched:
                row += _budgets(runs, name, victim, shared)
            cost = sum((runs[name][0].cost(image, victim) for image, _, _ in shared), Cost())
            queries = cost.forward_passes if zoom else cost.isp_queries
            rows.append([*row, f"{queries / len(shared):.1f}", f"{cost.seconds / len(shared):.2f}"])
    if not rows:
        raise InputError(f"The runs share no case, since {_what_differs(runs)}.")
    header = ["victim", "run", "shared cases", *(name for measure in measures for name in (measure, "difference"))]
    header += ["median budget", "against the baseline"] * searched
    caption = [
        "Brackets hold 95% intervals: Wilson's for a rate, and Newcombe's for a paired difference from the baseline, "
        "in points. Costs are means over the shared cases.",
        *(f"{name}: {summary['caption']}" for name, summary in summaries.items()),
    ]
    if differing := [key for key in _SETTINGS if len({str(summary.get(key)) for summary in summaries.values()}) > 1]:
        caption.insert(0, f"Among what differs between the runs: {', '.join(differing)}.")
    if not zoom and len({frozenset(summary["clean_accuracy"]) for summary in summaries.values()}) > 1:
        caption.insert(0, "The runs have different cameras, so targeted success does not mean the same in each.")
    return Table(
        "Comparison on shared cases",
        [*header, "queries" if zoom else "ISP queries", "seconds"],
        rows,
        " ".join(caption),
    )


def _what_differs(runs: _Runs) -> str:
    if not set.intersection(*(set(summary["victims"]) for _, summary in runs.values())):
        return "no victim is in all of them"
    if not set.intersection(*(set(store.attacked()) for store, _ in runs.values())):
        return "no image was attacked in all of them"
    return "they give their images other labels or targets. Use the same labels, seed and attack.goal"


def _budgets(runs: _Runs, name: str, victim: str, shared: list[_Case]) -> list[str]:
    """Word a run's median smallest budget, and its sign test against the baseline's."""
    baseline, images, budgets, trusted = next(iter(runs)), [image for image, _, _ in shared], {}, set()
    for run in (baseline, name):
        store, summary = runs[run]
        budgets[run] = [store.verdict(image, victim).victim_row.epsilon or math.inf for image in images]
        if summary["min_epsilon"]["cameras"][victim]["trusted"]:
            trusted.add(run)
    # Beyond the lower of two tops, nothing can be compared.
    top = min(runs[run][1]["min_epsilon"]["top"] for run in budgets)
    capped = {run: [each if each <= top else math.inf for each in found] for run, found in budgets.items()}
    tolerance = max(runs[run][1]["min_epsilon"]["tolerance"] for run in budgets)
    words = [f"{pair.safer}: {pair.verdict} (p = {pair.p:.2g})" for pair in compare(capped, trusted, tolerance)]
    axis = Scale(runs[name][1]["min_epsilon"]["top"], runs[name][1]["min_epsilon"]["scale"])
    return [f"{axis.interval(Median.of(budgets[name]))} of {axis.scale}", "".join(words) or "baseline"]


def _outcomes(store: Records, victim: str) -> dict[_Case, list[tuple[bool, bool]]]:
    return {
        ((row := verdict.victim_row).image, row.label, row.target): [
            (capture.success, capture.targeted_success) for capture in verdict.captures
        ]
        for verdict in store.verdicts(victim)
    }
