"""`summary.json`: the rates, what they cost, and what they were measured on."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from statistics import fmean, median
from typing import Any

from camprobe.camera import Cost
from camprobe.cases import Verdict
from camprobe.rates import Rate, Rates
from camprobe.store import RunStore


def summarise(
    store: RunStore, verdicts: Mapping[str, list[Verdict]], rates: Rates, cameras: list[str], training_seconds: float
) -> dict[str, Any]:
    selection, content = store.selection(), asdict(rates)
    assert selection
    judging = 0.0
    for victim, entry in content["victims"].items():
        entry["cost"] = asdict(sum((store.cost(image, victim) for image in selection.attacked), Cost()))
        raw, refused = [], 0
        changes: dict[str, list[tuple[float, float]]] = {camera: [] for camera in cameras}
        for verdict in verdicts[victim]:
            judging += verdict.seconds
            raw.append(verdict.victim_row.linf)
            refused += verdict.victim_row.status != "ok"
            for row in verdict.rows:
                changes[row.camera].append((row.rgb_mean, row.rgb_linf))
        entry["refused"] = refused
        if promised := _promised(store, verdicts[victim]):
            entry["promised_by_proxies"] = promised
        entry["perturbation"] = {
            "raw_median_peak": median(raw),
            "raw_peak": max(raw),
            "rgb": {
                camera: {
                    "mean": fmean(mean for mean, _ in pairs),
                    "median_peak": median(peak for _, peak in pairs),
                }
                for camera, pairs in changes.items()
            },
        }
    attack = sum(entry["cost"]["seconds"] for entry in content["victims"].values())
    return {
        "images": store.counts(),
        "clean_accuracy": {camera: asdict(Rate.of(selection.correct(camera), selection.seen)) for camera in cameras},
        "seconds": {"training": training_seconds, "attack": attack, "judging": judging},
        **content,
    }


def _promised(store: RunStore, verdicts: list[Verdict]) -> dict[str, Any]:
    """Return the rates had the proxies been the ISPs. The gap to the real ones is what proxy error costs."""
    outcomes = []
    for verdict in (capture for whole in verdicts for capture in whole.captures):
        if promises := store.promises(verdict.victim_row.image, verdict.victim_row.victim):
            said = [promises.get(row.camera, (row.prediction, row.confidence)) for row in verdict.rows]
            rows = (replace(row, prediction=p, confidence=c) for row, (p, c) in zip(verdict.rows, said, strict=True))
            promised = Verdict(tuple(rows))
            outcomes.append((promised.success, promised.targeted_success))
    columns = zip(("success_rate", "targeted_success_rate"), zip(*outcomes, strict=True), strict=False)
    return {name: asdict(Rate.of(sum(column), len(column), len(verdicts[0].captures))) for name, column in columns}
