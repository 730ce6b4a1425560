"""The records that pass between the stages: subject, attempt and result row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, ClassVar, Literal

from torch import Tensor

from camprobe.camera import Cost
from camprobe.files import safe_name
from camprobe.frames import Frames, batch_rows

# Why the judge refused an attempt, or "ok".
Status = Literal["ok", "over_budget", "not_finite", "wrong_shape", "model_changed"]


@dataclass(frozen=True)
class Subject:
    """An image chosen for attack.

    Attributes:
        target: The class to aim for; nothing if any wrong class will do.
        frames: The clean frame, a batch of one.
        clean: Each camera's real class probabilities for it, by name; where captures differ, their mean.
        pictures: Each camera's real picture of it at the classifier's input size, 3×H×W uint8.
        epsilon: Its own budget, in place of the run's.
        warm: The signal from which an attack starts, in place of the method's own start.
    """

    image: str
    label: int
    target: int | None
    seed: int
    frames: Frames
    clean: dict[str, Tensor]
    pictures: dict[str, Tensor]
    epsilon: float | None = None
    warm: Tensor | None = None


@dataclass(frozen=True)
class CaseBatch:
    """Subjects to attack on one victim. Each kind of attack has its own, and all have an `image`."""

    subjects: tuple[Any, ...]
    victim: str


@dataclass(frozen=True)
class Bound:
    """The outcome of a search for the smallest budget, which the judge has yet to confirm.

    Attributes:
        epsilon: That budget; nothing if none was found.
        found_by: "search", the name of a probe that did better, or "nothing".
        progress: Each of the guard's probes' share of the way to success.
    """

    epsilon: float | None
    found_by: str
    camera_specific: bool
    progress: dict[str, float]


@dataclass(frozen=True)
class Attempt:
    """What an attack made of one subject for one victim, rounded to what a file holds.

    `promises` is a diagnosis and never a result: for each camera with a proxy, the prediction and the
    label's confidence if that proxy were the ISP.
    """

    example: Frames
    status: Status
    cost: Cost
    promises: dict[str, tuple[int, float]] = field(default_factory=dict)
    bound: Bound | None = None


@dataclass(frozen=True)
class Row:
    """What one camera says about one example. Both confidences are those of the label.

    With no `target`, any wrong class is a success. `capture` numbers the judge's captures, where they differ.
    `epsilon` and `found_by` come from a search for the smallest budget.

    `linf` is the largest change in the frame, as a fraction of its range. `rgb_mean` and `rgb_linf` are the
    mean and largest change in this camera's output, at the classifier's input, as fractions of its range.
    """

    image: str
    victim: str
    camera: str
    label: int
    target: int | None
    clean_prediction: int
    prediction: int
    clean_confidence: float
    confidence: float
    linf: float
    example: str
    clean_example: str
    prediction_confidence: float
    rgb_mean: float
    rgb_linf: float
    status: Status
    capture: int | None = field(default=None, kw_only=True)
    epsilon: float | None = field(default=None, kw_only=True)
    found_by: str | None = field(default=None, kw_only=True)
    spares: ClassVar[bool] = True  # whether this kind of attack can be asked to spare other cameras


@dataclass(frozen=True)
class Verdict:
    """The judge's word on one case (image, victim): a row for every camera and capture.

    Its outcome is that of its first capture; `captures` gives each.
    """

    rows: tuple[Row, ...]
    seconds: float = 0.0

    @property
    def captures(self) -> list[Verdict]:
        return [Verdict(tuple(rows)) for _, rows in groupby(self.rows, lambda row: row.capture)]

    @property
    def victim_row(self) -> Row:
        return next(row for row in self.rows if row.camera == row.victim)

    @property
    def other_rows(self) -> list[Row]:
        return [row for row in self.rows if row.camera != row.victim and row.capture == self.rows[0].capture]

    @property
    def success(self) -> bool:
        """The judge accepts the example, and the victim gives the target class or, with none, any wrong one."""
        row = self.victim_row
        return row.status == "ok" and (
            row.prediction != row.label if row.target is None else row.prediction == row.target
        )

    @property
    def targeted_success(self) -> bool:
        """Success, with every other camera unaffected (section 5.1)."""
        return self.success and all(map(unaffected, self.other_rows))

    def meets(self, camera_specific: bool) -> bool:
        """Every capture is a success, and if `camera_specific` a targeted one."""
        return all(each.targeted_success if camera_specific else each.success for each in self.captures)

    @property
    def outcome(self) -> str:
        if self.victim_row.status != "ok":
            return "refused"
        if not (self.victim_row.spares and self.other_rows):
            return "success" if self.success else "failure"
        return "targeted success" if self.targeted_success else "success, not specific" if self.success else "failure"


CONFIDENCE_TOLERANCE = 0.15


def unaffected(row: Row) -> bool:
    drift = abs(row.confidence - row.clean_confidence)
    return row.prediction == row.clean_prediction and drift < CONFIDENCE_TOLERANCE


def clean_path(image: str, suffix: str) -> str:
    """Where a run folder keeps an image's clean frame."""
    return f"examples/clean/{safe_name(image)}{suffix}"


def example_path(image: str, victim: str, suffix: str) -> str:
    """Where a run folder keeps an image's attacked frame."""
    return f"examples/{safe_name(victim)}/{safe_name(image)}{suffix}"


def in_batches(subjects: Sequence[Subject], most: int) -> Iterator[list[Subject]]:
    """Group subjects by layout, up to `most` at a time, and fewer where frames are large."""
    for rows in batch_rows([subject.frames for subject in subjects], most):
        yield [subjects[row] for row in rows]
