"""A run's rates as tables: the matrix of the paper's Table 1, and the same with intervals."""

from collections.abc import Sequence

from callbacks.tables import Table
from camprobe.rates import Rates, VictimRates

_READING = (
    "Rows are victims and columns are cameras. A victim's own cell is its success rate. Other cells read a || b: "
    "that camera gives the target class in a, and any wrong class in b. "
    "Targeted success is success with every other camera unaffected."
)


def matrix(rates: Rates, cameras: Sequence[str], caption: str) -> Table:
    def cell(scores: VictimRates, camera: str) -> str:
        if camera not in scores.transfer:
            return f"{scores.success_rate.rate:.1%}"
        return f"{scores.transfer[camera].to_target.rate:.1%} || {scores.transfer[camera].misclassified.rate:.1%}"

    if len(cameras) == 1:
        rows = [[victim, cell(scores, victim)] for victim, scores in rates.victims.items()]
        return Table("Success", ["victim", "success"], rows, caption)
    rows = [
        [victim, *(cell(scores, camera) for camera in cameras), f"{scores.targeted_success_rate.rate:.1%}"]
        for victim, scores in rates.victims.items()
    ]
    return Table("Success and transfer", ["victim", *cameras, "targeted success"], rows, f"{_READING} {caption}")


def intervals(rates: Rates, caption: str) -> Table:
    rows = []
    for victim, scores in rates.victims.items():
        named = [(victim, "success", scores.success_rate)]
        if scores.transfer:
            named += [(victim, "targeted success", scores.targeted_success_rate)]
        for camera, transfer in scores.transfer.items():
            named += [(camera, "transfer to target", transfer.to_target)]
            named += [(camera, "misclassified", transfer.misclassified)]
        for camera, name, rate in named:
            percents = (f"{100 * share:.1f}" for share in (rate.rate, rate.low, rate.high))
            rows.append([victim, camera, name, str(rate.hits), str(rate.total), *percents])
    header = ["victim", "camera", "measure", "hits", "total", "rate", "low", "high"]
    return Table("Rates in per cent, with 95% Wilson intervals", header, rows, caption)
