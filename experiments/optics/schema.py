"""The config keys of an optics run. docs/optics.md describes them."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from experiments.values import Count, Name, NonNegative, Positive, Section, UserPath

Share = Annotated[float, Field(ge=0, le=1)]
Blur = Annotated[float, Field(ge=0, le=10)]


class ShippedLens(Section):
    type: Literal["cooke_triplet", "double_gauss"]


class ZemaxLens(Section):
    type: Literal["zemax"]
    file: UserPath
    image_radius: Positive | None = None


class Geometry(Section):
    distortion: Annotated[float, Field(ge=-0.2, le=0.2)] = 0.0
    lateral_color: Annotated[float, Field(ge=-10, le=10)] = 0.0
    vignetting: Annotated[float, Field(ge=0, lt=1)] = 0.0


class SimpleLens(Geometry):
    type: Literal["simple"]
    blur: Blur = 0.0
    corner_blur: Blur | None = None
    f_number: Annotated[float, Field(ge=0.7, le=32)] | None = None
    pixel_pitch: Annotated[float, Field(ge=0.5, le=1000)] = 5.86


class Psf(Section):
    file: UserPath
    height: Share = 0.0


class MeasuredLens(Geometry):
    type: Literal["measured"]
    psfs: Annotated[list[Psf], Field(min_length=1, max_length=20)]
    pixel_pitch: Positive
    sensor_pitch: Positive = 5.86

    @model_validator(mode="before")
    @classmethod
    def _pitch_and_short_forms(cls, values: dict[str, object]) -> dict[str, object]:
        if values.get("pixel_pitch") is None:
            raise ValueError("a PSF means nothing without its pixel_pitch: the distance between its samples, in µm")
        psfs = values.get("psfs")
        return values | {"psfs": [{"file": psfs}]} if isinstance(psfs, str) else values

    @model_validator(mode="after")
    def _one_for_each_height(self) -> Self:
        if len({psf.height for psf in self.psfs}) < len(self.psfs):
            raise ValueError("two psfs have the same height")
        return self


class RealLens(Section):
    type: Literal["real"]
    device: Annotated[int, Field(ge=0)] | str | None = None
    size: tuple[Count, Count] | None = None
    argv: Annotated[list[Name], Field(min_length=1)] | None = None
    suffix: Annotated[str, Field(pattern=r"^\.\w+$")] = ".png"

    @property
    def body(self) -> object:
        """Lenses with the same one take turns on one camera."""
        return tuple(self.argv) if self.argv else self.device

    @model_validator(mode="after")
    def _one_way_to_capture(self) -> Self:
        if (self.device is None) == (self.argv is None):
            raise ValueError("give either device, for OpenCV, or argv, for your own program")
        if self.argv and not any("{output}" in word for word in self.argv):
            raise ValueError("argv needs {output}, where the program must write its photo")
        return self


Lens = Annotated[ShippedLens | ZemaxLens | SimpleLens | MeasuredLens | RealLens, Field(discriminator="type")]


class Rig(Section):
    captures: Annotated[Count, Field(le=100)] = 3
    gamma: Annotated[float, Field(ge=1, le=3)] = 2.2
    black_level: Annotated[float, Field(ge=0, lt=0.5)] = 0.001
    exposure: Positive = 1.0
    jitter: Annotated[float, Field(ge=0, le=10)] = 0.05
    mounted: Name | None = None
    screen: tuple[int, int, Annotated[Count, Field(ge=240)], Annotated[Count, Field(ge=240)]] | None = None
    settle: NonNegative = 0.1
    timeout: Positive = 30.0
    drift: Positive = 0.03
