"""The config keys that describe RAW frames: the simulated sensor's, and a headerless dump's."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from camprobe import choices
from experiments.values import Count, NonNegative, Positive, Section, lower_case

MAX_SENSOR_PIXELS = 16_000_000

Triple = tuple[float, float, float]


def _bayer(value: object) -> str:
    cfa = str(value).upper()
    if cfa.replace("-", "") in ("XTRANS", "RCCB", "RCCC", "RCCG", "RYYCY", "RYYB", "RGBIR", "RGBW", "MONO"):
        raise ValueError(f"{value} sensors are not supported; camprobe takes RGB Bayer mosaics only")
    return cfa


def _keeps_white(matrix: tuple[Triple, Triple, Triple]) -> tuple[Triple, Triple, Triple]:
    (a, b, c), (d, e, f), (g, h, i) = matrix
    if not all(abs(sum(row) - 1) < 0.01 for row in matrix):
        raise ValueError("each row must sum to 1, so that white stays white")
    if abs(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)) < 1e-3:
        raise ValueError("the matrix has no inverse")
    return matrix


def _no_channel_clips_early(gains: Triple) -> Triple:
    # RAW developers rescale the gains like this, and would otherwise disagree on the exposure.
    if min(gains) != 1:
        raise ValueError(
            f"the smallest gain must be 1; the same balance is {[round(gain / min(gains), 4) for gain in gains]}"
        )
    return gains


Cfa = Annotated[choices.Cfa, BeforeValidator(_bayer)]
Gains = Annotated[tuple[Positive, Positive, Positive], AfterValidator(_no_channel_clips_early)]
Matrix = Annotated[tuple[Triple, Triple, Triple], AfterValidator(_keeps_white)]
Side = Annotated[Count, Field(ge=32)]
BitDepth = Annotated[Count, Field(ge=8, le=16)]
Whole = Annotated[int, Field(ge=0)]


def _within(limit: int, height: int, width: int) -> None:
    if height * width > limit:
        raise ValueError(f"{height}×{width} is above the limit of {limit // 10**6} megapixels")


class Sensor(Section):
    size: tuple[Side, Side] = (224, 224)
    cfa: Cfa = "RGGB"
    bit_depth: BitDepth = 16
    black_level: Whole = 0
    white_balance: Gains = choices.WHITE_BALANCE
    color_matrix: Matrix = choices.COLOR_MATRIX
    shot_noise: NonNegative = 0.0
    read_noise: NonNegative = 0.0

    @field_validator("size", mode="before")
    @classmethod
    def _side_means_square(cls, size: object) -> object:
        return size if isinstance(size, list | tuple) else (size, size)

    @field_validator("size")
    @classmethod
    def _within_limit(cls, size: tuple[int, int]) -> tuple[int, int]:
        _within(MAX_SENSOR_PIXELS, *size)
        return size

    @model_validator(mode="after")
    def _black_below_white(self) -> Self:
        if self.black_level >= 2**self.bit_depth - 1:
            raise ValueError(f"black_level must be below white, which is {2**self.bit_depth - 1}")
        return self


class Dump(Section):
    width: Side
    height: Side
    cfa: Cfa
    bit_depth: BitDepth
    packing: Annotated[choices.Packing, lower_case] = "uint16le"
    alignment: Annotated[Literal["low", "high"], lower_case] = "low"
    black_level: Whole = 0
    white_level: Count | None = None
    stride: Count | None = None
    header: Whole = 0
    embedded_lines: tuple[Whole, Whole] = (0, 0)
    companding: list[tuple[Whole, NonNegative]] = []
    white_balance: Gains | None = None
    color_matrix: Matrix = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
    quarter_turns: Literal[0, 1, 2, 3] = 0

    @property
    def white(self) -> int:
        return self.white_level or 2**self.bit_depth - 1

    @model_validator(mode="after")
    def _possible(self) -> Self:
        _within(choices.MOST_PIXELS, self.height, self.width)
        if self.bit_depth > choices.BITS[self.packing]:
            raise ValueError(f"packing {self.packing} cannot hold a bit_depth of {self.bit_depth}")
        if not self.black_level < self.white < 2**self.bit_depth:
            raise ValueError(
                f"black_level must be below white_level, and that at most {2**self.bit_depth - 1}. "
                "Both count within bit_depth, also where the alignment is high"
            )
        knees = self.companding
        if knees and (knees[0][0] > self.black_level or knees[-1][0] < self.white):
            raise ValueError(f"companding must cover the stored values from {self.black_level} to {self.white}")
        if any(after[0] <= before[0] or after[1] <= before[1] for before, after in pairwise(knees)):
            raise ValueError("companding is a list of [stored, linear] points, in which both rise")
        return self
