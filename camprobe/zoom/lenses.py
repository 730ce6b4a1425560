"""The ways to zoom. Each turns a series and a setting into the 8-bit picture that the classifier gets."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

from PIL import Image

from camprobe.choices import Crop
from camprobe.classifier import Classifier
from camprobe.errors import InputError
from camprobe.hashing import seed_for
from camprobe.isps.base import Isp
from camprobe.photos import Scene, to_photo
from camprobe.raw.sensor import Sensor
from camprobe.zoom.axis import Axis, factor_of, steps
from camprobe.zoom.series import Series

Zoomed = Callable[[float], Image.Image]


class Zoom(ABC):
    clean: ClassVar[float] = 1.0

    @abstractmethod
    def axis(self, series: Series) -> Axis: ...

    @abstractmethod
    def open(self, series: Series, classifier: Classifier) -> Zoomed:
        """Return the picture at each setting, at the classifier's input size."""

    @abstractmethod
    def check(self, series: Series, classifier: Classifier) -> None:
        """Refuse settings that this series cannot show, without reading a photo."""

    def factor(self, setting: float) -> float:
        """Return the zoom factor T that a setting stands for."""
        return setting

    def name(self, setting: float) -> str:
        return f"{setting:g}×"

    @property
    def isp_queries(self) -> int:
        """How many frames an ISP develops for one picture."""
        return 0

    def _axis(self, grid: Iterable[float], fine: Iterable[float], depth: Callable[[float], float]) -> Axis:
        coarse = sorted(set(grid) - {self.clean})
        every = sorted({*coarse, *fine} - {self.clean})
        depths = list(map(depth, every))
        deepest = max(map(abs, depths))
        return Axis(self.clean, tuple(coarse), tuple(every), tuple(value / deepest for value in depths))


@dataclass(frozen=True)
class DigitalZoom(Zoom):
    """The paper's digital attack: crop N pixels from the classifier's input, and resize what is left."""

    crop: Crop = "per_side"
    low: int = 6
    high: int = 60
    step: int = 6
    rho: float = 6.0
    clean: ClassVar[float] = 0

    def axis(self, series: Series | None = None) -> Axis:
        grid = range(self.low, self.high + 1, self.step)
        return self._axis(grid, range(self.low, grid[-1] + 1), float)

    def open(self, series: Series, classifier: Classifier) -> Zoomed:
        clean = _whole(series.shots[series.widest], classifier)

        def view(setting: float) -> Image.Image:
            before, after = self._margins(int(setting))
            box = before, before, clean.width - after, clean.height - after
            return clean.crop(box).resize(clean.size, _filter(classifier))

        return view

    def check(self, series: Series, classifier: Classifier) -> None:
        deepest, (height, width) = int(self.axis().grid[-1]), classifier.size
        if sum(self._margins(deepest)) >= min(height, width):
            raise InputError(
                f"zoom.pixels.max: cropping {deepest} pixels {self.crop.replace('_', ' ').replace('total', 'in total')}"
                f" leaves no pixels of the classifier's {height}×{width} input."
            )

    def factor(self, setting: float) -> float:
        return factor_of(setting, self.rho)

    def name(self, setting: float) -> str:
        return f"N={setting:g}"

    def _margins(self, pixels: int) -> tuple[int, int]:
        return (pixels, pixels) if self.crop == "per_side" else (pixels // 2, pixels - pixels // 2)


@dataclass(frozen=True)
class FieldOfView(Zoom):
    """Narrow the view of a series' widest shot; nothing is ever drawn outside it.

    With a `camera`, each view is exposed on its sensor and developed by its ISP.
    """

    low: float = 0.5
    high: float = 5.4
    step: float = 0.1
    camera: tuple[Sensor, Isp] | None = None
    seed: int = 0

    def axis(self, series: Series | None = None) -> Axis:
        grid = steps(self.low, self.high, self.step)
        return self._axis(grid, steps(self.low, grid[-1], self.step / 5), math.log)

    def open(self, series: Series, classifier: Classifier) -> Zoomed:
        photo = series.shots[series.widest].read()

        def view(setting: float) -> Image.Image:
            share = series.widest / setting
            if self.camera is None:
                return framed(photo, classifier.size, _filter(classifier), share)
            sensor, isp = self.camera
            light = framed(photo, sensor.size, Image.Resampling.BICUBIC, share)
            raw = sensor.expose(light, seed_for(self.seed, series.name, float(setting)))
            return to_photo(classifier.resize(isp.develop(raw))[0])

        return view

    def check(self, series: Series, classifier: Classifier) -> None:
        if (needed := min(self.low, self.clean)) < series.widest:
            remedy = "Raise zoom.factors.min, or give" if series.widest <= self.clean else "Give"
            raise InputError(
                f"The view at {needed:g}× lies outside the scene {series.name!r}, whose widest photo is "
                f"{series.widest:g}×. {remedy} a wider photo and its zoom (zoom.scene, or the series' CSV)."
            )

    @property
    def isp_queries(self) -> int:
        return int(self.camera is not None)


@dataclass(frozen=True)
class RecordedZoom(Zoom):
    """A real lens: the settings are those at which the user took photos."""

    def axis(self, series: Series) -> Axis:
        return self._axis(series.shots, (), math.log)

    def open(self, series: Series, classifier: Classifier) -> Zoomed:
        return lambda setting: _whole(series.shots[setting], classifier)

    def check(self, series: Series, classifier: Classifier) -> None:
        taken = ", ".join(map(self.name, sorted(series.shots)))
        if self.clean not in series.shots:
            raise InputError(f"The series {series.name!r} is missing its 1× photo, the clean view. It has {taken}.")
        if len(series.shots) == 1:
            raise InputError(f"The series {series.name!r} has only its 1× photo, so there is no zoom to try.")


def framed(photo: Image.Image, size: tuple[int, int], resampling: Image.Resampling, share: float = 1) -> Image.Image:
    """Take `share` of each side of the largest centred frame shaped like `size` (height, width), and resize it."""
    scale = share * min(photo.height / size[0], photo.width / size[1])
    left, top = max(photo.width - scale * size[1], 0) / 2, max(photo.height - scale * size[0], 0) / 2
    return photo.resize(size[::-1], resampling, (left, top, photo.width - left, photo.height - top))


def _whole(shot: Scene, classifier: Classifier) -> Image.Image:
    return framed(shot.read(classifier.size), classifier.size, _filter(classifier))


def _filter(classifier: Classifier) -> Image.Resampling:
    return Image.Resampling[classifier.interpolation.upper()]
