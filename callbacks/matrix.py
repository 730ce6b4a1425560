"""A run's rates as tables: the matrix of the paper's Table 1, and the same with intervals."""

from collections.abc import Sequence

from callbacks.tables import Table
from camprobe.rates import Rates, VictimRates

_READING = (
    "Rows are victims and columns are cameras. A victim's own cell is its success rate; "
    "any other cell is transfer, as gives the target class || is misclassified."
)


def matrix(rates: Rates, cameras: Sequence[str], caption: str) -> Table:
    def cell(own: VictimRates, camera: str) -> str:
        if camera not in own.transfer:
            return f"{own.success_rate.rate:.1%}"
        return f"{own.transfer[camera].to_target.rate:.1%} || {own.transfer[camera].misclassified.rate:.1%}"

    rows = [
        [victim, *(cell(own, camera) for camera in cameras), f"{own.targeted_success_rate.rate:.1%}"]
        for victim, own in rates.victims.items()
    ]
    return Table("Success and transfer", ["victim", *cameras, "targeted success"], rows, f"{_READING} {caption}")


def intervals(rates: Rates, caption: str) -> Table:
    rows = []
    for victim, own in rates.victims.items():
        named = [
            (victim, "success", own.success_rate),
            (victim, "targeted success", own.targeted_success_rate),
        ]
        for camera, transfer in own.transfer.items():
            named += [(camera, "transfer to target", transfer.to_target)]
            named += [(camera, "misclassified", transfer.misclassified)]
        rows += [[victim, camera, name, f"{rate.hits} of {rate.total}", str(rate)] for camera, name, rate in named]
    header = ["victim", "camera", "measure", "count", "rate [95% interval]"]
    return Table("Rates with Wilson intervals", header, rows, caption)
