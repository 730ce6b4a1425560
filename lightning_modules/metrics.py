"""The paper's three rates (section 5.1) as torchmetrics, fed with the judge's verdicts."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torchmetrics import Metric

from camprobe.cases import Verdict
from camprobe.rates import Rate, Rates, Transfer, VictimRates, ZoomRates
from camprobe.zoom.judge import ZoomRow


class CaseRate(Metric):
    """The share of cases with some outcome, for one victim or for all.

    `compute` returns hits, total, rate, and the low and high end of the 95% Wilson interval. Where an
    image has several captures, each counts in the rate, but the interval counts the image once.
    """

    is_differentiable = False
    full_state_update = False
    counts: Tensor
    captures: Tensor

    def __init__(self, victim: str | None = None) -> None:
        super().__init__()
        self.victim = victim
        self.add_state("counts", torch.zeros(2, dtype=torch.long), dist_reduce_fx="sum")
        self.add_state("captures", torch.ones((), dtype=torch.long), dist_reduce_fx="max")

    @abstractmethod
    def outcomes(self, verdict: Verdict) -> list[bool]: ...

    def update(self, verdicts: Iterable[Verdict]) -> None:
        mine = [verdict.captures for verdict in verdicts if self.victim in (None, verdict.victim_row.victim)]
        outcomes = [outcome for captures in mine for capture in captures for outcome in self.outcomes(capture)]
        self.counts += self.counts.new_tensor([sum(outcomes), len(outcomes)])
        self.captures = self.captures.clamp(min=max(map(len, mine), default=1))

    def compute(self) -> dict[str, Tensor]:
        hits, total = self.counts.tolist()
        rate = Rate.of(hits, total, int(self.captures))
        return {key: torch.tensor(value, dtype=torch.float64) for key, value in vars(rate).items()}

    def rate(self) -> Rate:
        hits, total, *shares = map(float, self.compute().values())
        return Rate(int(hits), int(total), *shares)


class SuccessRate(CaseRate):
    """The victim gives the target class, or any wrong one where there is no target."""

    higher_is_better = True

    def outcomes(self, verdict: Verdict) -> list[bool]:
        return [verdict.success]


class TargetedSuccessRate(CaseRate):
    """Success, while every other camera keeps its prediction and its confidence within 0.15."""

    higher_is_better = True

    def outcomes(self, verdict: Verdict) -> list[bool]:
        return [verdict.targeted_success]


class TransferRate(CaseRate):
    """Another camera (`camera`, or each in turn) is wrong; with `to_target`, it gives the target class.

    Where any wrong class will do, the victim's prediction stands for the target.
    """

    higher_is_better = False

    def __init__(self, victim: str | None = None, camera: str | None = None, *, to_target: bool = False) -> None:
        super().__init__(victim)
        self.camera = camera
        self.to_target = to_target

    def outcomes(self, verdict: Verdict) -> list[bool]:
        rows = (row for row in verdict.other_rows if self.camera in (None, row.camera))
        victim_row = verdict.victim_row
        target = victim_row.prediction if victim_row.target is None else victim_row.target
        return [
            row.status == "ok" and row.prediction != row.label and (row.prediction == target or not self.to_target)
            for row in rows
        ]


class AnySettingRate(CaseRate):
    """Some zoom setting that was tried fools the victim, whether or not it has the lowest confidence."""

    higher_is_better = True

    def outcomes(self, verdict: Verdict) -> list[bool]:
        row = verdict.victim_row
        return [verdict.success or (isinstance(row, ZoomRow) and row.fooling > 0)]


class RateSet(nn.Module):
    """Every rate of a run, under its path in the summary."""

    def __init__(self, by_path: dict[tuple[str, ...], CaseRate]) -> None:
        super().__init__()
        self.by_path = by_path
        self.metrics = nn.ModuleList(by_path.values())

    def update(self, verdicts: Sequence[Verdict]) -> None:
        for metric in self.by_path.values():
            metric.update(verdicts)

    def reset(self) -> None:
        for metric in self.by_path.values():
            metric.reset()

    @abstractmethod
    def compute(self) -> Rates | ZoomRates:
        """Sum over the ranks, all of which must call this."""


class ZoomRateTable(RateSet):
    """The rates of a zoom run, in which each model is a victim."""

    def __init__(self, victims: Sequence[str], models: Sequence[str]) -> None:
        by_path: dict[tuple[str, ...], CaseRate] = {("success_rate",): SuccessRate()}
        for victim in victims:
            by_path["victims", victim, "success_rate"] = SuccessRate(victim)
            by_path["any_setting_rate", victim] = AnySettingRate(victim)
            by_path |= {("transfer", victim, other): TransferRate(victim, other) for other in models if other != victim}
        super().__init__(by_path)
        self.victims = victims

    def compute(self) -> ZoomRates:
        rates = {path: metric.rate() for path, metric in self.by_path.items()}
        return ZoomRates(
            rates["success_rate",],
            {victim: {"success_rate": rates["victims", victim, "success_rate"]} for victim in self.victims},
            {victim: rates["any_setting_rate", victim] for victim in self.victims},
            {
                victim: {path[2]: rate for path, rate in rates.items() if path[:2] == ("transfer", victim)}
                for victim in self.victims
            },
        )


class RateTable(RateSet):
    """The rates of an ISP or optics attack: pooled over victims, and cell by cell."""

    def __init__(self, victims: Sequence[str], cameras: Sequence[str]) -> None:
        others = {victim: [camera for camera in cameras if camera != victim] for victim in victims}
        by_path: dict[tuple[str, ...], CaseRate] = {
            ("success_rate",): SuccessRate(),
            ("targeted_success_rate",): TargetedSuccessRate(),
            ("transfer_rate",): TransferRate(),
        }
        for victim in victims:
            by_path["victims", victim, "success_rate"] = SuccessRate(victim)
            by_path["victims", victim, "targeted_success_rate"] = TargetedSuccessRate(victim)
            for camera in others[victim]:
                cell = "victims", victim, "transfer", camera
                by_path[*cell, "to_target"] = TransferRate(victim, camera, to_target=True)
                by_path[*cell, "misclassified"] = TransferRate(victim, camera)
        super().__init__(by_path)
        self.others = others

    def compute(self) -> Rates:
        rates = {path: metric.rate() for path, metric in self.by_path.items()}

        def transfer(victim: str, camera: str) -> Transfer:
            cell = "victims", victim, "transfer", camera
            return Transfer(rates[*cell, "to_target"], rates[*cell, "misclassified"])

        victims = {
            victim: VictimRates(
                rates["victims", victim, "success_rate"],
                rates["victims", victim, "targeted_success_rate"],
                {camera: transfer(victim, camera) for camera in others},
            )
            for victim, others in self.others.items()
        }
        return Rates(rates["success_rate",], rates["targeted_success_rate",], rates["transfer_rate",], victims)
