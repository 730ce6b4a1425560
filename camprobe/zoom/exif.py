"""Zoom factors from the EXIF data of cameras and phones."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL.ExifTags import IFD, Base

from camprobe.errors import InputError
from camprobe.photos import opened

_PHONE_MAIN_CAMERA = 22, 26, 35  # shortest, usual and longest, in 35 mm terms


@dataclass(frozen=True)
class _Optics:
    """`equivalent` is the focal length in 35 mm terms. A value of 0 was not recorded."""

    camera: str
    focal_length: float
    equivalent: float
    digital: float


def zoom_factors(series: Mapping[str, Sequence[Path]], unit: float | None = None) -> dict[Path, tuple[float, float]]:
    """Return each photo's zoom factor, to one decimal, and the focal length in mm that counts as 1×.

    That is `unit` if given. Otherwise it is, in each series, a phone's main camera, or else the shortest.
    """
    optics = {path: _read(path) for paths in series.values() for path in paths}
    included = _includes_digital_zoom(list(optics.values()))
    factors: dict[Path, tuple[float, float]] = {}
    for paths in series.values():
        comparable = all(optics[path].equivalent for path in paths)
        if not comparable and (lacking := [path for path in paths if not optics[path].focal_length]):
            raise InputError(f"{lacking[0]} has no zoom information: its EXIF data hold no focal length. {_WAY_OUT}")
        lengths = {}
        for path in paths:
            own = optics[path]
            digital = 1 if comparable and included[own.camera] else own.digital
            lengths[path] = (own.equivalent if comparable else own.focal_length) * digital
        optical = [length for path, length in lengths.items() if optics[path].digital == 1] or list(lengths.values())
        shortest, usual, longest = _PHONE_MAIN_CAMERA
        main = [length for length in optical if comparable and shortest <= length <= longest]
        reference = unit or min(main, key=lambda length: abs(length - usual), default=min(optical))
        factors |= {path: (round(length / reference + 1e-9, 1), reference) for path, length in lengths.items()}
    return factors


_WAY_OUT = "Give the zoom in a CSV with the columns image, object, distance, angle and zoom."


def _read(path: Path) -> _Optics:
    with opened(path) as file:
        exif = file.getexif()
        tags = dict(exif) | exif.get_ifd(IFD.Exif)

    def number(tag: Base) -> float:
        try:
            value = float(tags.get(tag, 0))
        except (TypeError, ValueError):
            return 0
        return value if 0 < value < 1e4 else 0  # 0/0 means unknown, and reads as NaN

    camera = f"{tags.get(Base.Make, '')} {tags.get(Base.Model, '')}"
    digital = max(round(number(Base.DigitalZoomRatio), 2), 1)
    return _Optics(camera, number(Base.FocalLength), number(Base.FocalLengthIn35mmFilm), digital)


def _includes_digital_zoom(photos: list[_Optics]) -> dict[str, bool]:
    """Some phones fold digital zoom into the 35 mm figure and some do not. Two photos through one lens tell."""
    by_lens = defaultdict(list)
    for photo in photos:
        by_lens[photo.camera, photo.focal_length].append(photo)
    included = {photo.camera: photo.camera.startswith("Apple") for photo in photos}
    for (camera, _), own in by_lens.items():
        digital = [photo.digital for photo in own]
        if max(digital) > 1.05 * min(digital):
            included[camera] = len({photo.equivalent for photo in own}) > 1
    return included
