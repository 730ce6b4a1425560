"""The config keys of a zoom run. docs/zoom.md describes them."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from camprobe.choices import Crop
from datamodules.table import zoom_factor
from experiments.values import Count, NonNegative, Positive, Section, UserPath, lower_case

MOST_SETTINGS = 1000
KEYS_IN_USE = {
    "digital": {"crop", "pixels", "rho", "defence"},
    "camera": {"factors", "scene"},
    "plan": {"factors", "scene", "series", "focal_length"},
    "series": {"series", "focal_length"},
}


def _factor(value: object) -> float:
    if (factor := zoom_factor(str(value))) is None:
        raise ValueError(f"{value!r} is not a zoom factor from 0.01 to 1000, such as 1.4, '1,4' or 1.4x")
    return factor


Factor = Annotated[float, BeforeValidator(_factor)]


class Factors(Section):
    min: Factor = 0.5
    max: Factor = 5.4
    step: Factor = 0.1

    @model_validator(mode="after")
    def _has_settings(self) -> Self:
        _check_range(self.min, self.max, self.step)
        if self.min == 1 and self.max < 1 + self.step - 1e-9:
            raise ValueError("the range holds only 1×, which is the clean view")
        return self


class Pixels(Section):
    min: Count = 6
    max: Count = 60
    step: Count = 6

    @model_validator(mode="after")
    def _has_settings(self) -> Self:
        _check_range(self.min, self.max, 1)
        return self


def _check_range(low: float, high: float, step: float) -> None:
    if low > high:
        raise ValueError(f"min ({low:g}) is above max ({high:g})")
    if (high - low) / step >= MOST_SETTINGS:
        raise ValueError(f"the range has more than the limit of {MOST_SETTINGS:,} settings")


class Defence(Section):
    images: Annotated[Count, Field(ge=20)] = 50_000
    per_class: Count = 50
    steps: Count = 450
    batch_size: Count = 8
    learning_rate: Positive = 2e-5
    stages: Count | None = None
    distillation: Annotated[float, Field(ge=0, le=1)] = 1.0
    temperature: Positive = 3.0
    clean_share: Annotated[float, Field(ge=0, lt=1)] = 0.2
    update_statistics: bool = False


class Zoom(Section):
    mode: Annotated[Literal["digital", "camera", "plan", "series"], lower_case] = "digital"
    crop: Annotated[Crop, lower_case] = "per_side"
    pixels: Pixels = Pixels()
    rho: Positive = 6.0
    factors: Factors = Factors()
    scene: Factor = 0.5
    series: UserPath | None = None
    focal_length: Positive | None = None
    defence: Defence | None = None

    @model_validator(mode="after")
    def _fits_its_mode(self) -> Self:
        for key, field in type(self).model_fields.items():
            if key != "mode" and key not in KEYS_IN_USE[self.mode] and getattr(self, key) != field.default:
                modes = " or ".join(mode for mode, keys in KEYS_IN_USE.items() if key in keys)
                raise ValueError(f"{key} has no effect in the mode {self.mode}. It needs zoom.mode={modes}")
        return self


class ZoomGrid(Section):
    adjust: Annotated[int, Field(ge=0)] = 0


class ZoomSearch(Section):
    queries: Count = 10
    least_gain: NonNegative = 0.01
