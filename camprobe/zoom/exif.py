"""Zoom factors from the EXIF data of cameras and phones."""

from collections import defaultdict
from collections.abc import Sequence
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


def zoom_factors(paths: Sequence[Path], unit: float | None = None) -> dict[Path, tuple[float, float]]:
    """Return each photo's zoom factor, to one decimal, and the focal length in mm that counts as 1×.

    That is `unit` if given. Otherwise it is, for each camera, a phone's main lens or else the shortest focal length.
    """
    by_camera: dict[str, dict[Path, _Optics]] = defaultdict(dict)
    for path in paths:
        found = _read(path)
        by_camera[found.camera][path] = found
    factors: dict[Path, tuple[float, float]] = {}
    for optics in by_camera.values():
        comparable = all(lens.equivalent for lens in optics.values())
        if not comparable and (lacking := [path for path, lens in optics.items() if not lens.focal_length]):
            raise InputError(f"{lacking[0]} has no zoom information: its EXIF data hold no focal length. {_WAY_OUT}")
        included = comparable and _includes_digital_zoom(list(optics.values()))
        lengths = {
            path: (lens.equivalent if comparable else lens.focal_length) * (1 if included else lens.digital)
            for path, lens in optics.items()
        }
        optical = sorted([length for path, length in lengths.items() if optics[path].digital == 1] or lengths.values())
        shortest, usual, longest = _PHONE_MAIN_CAMERA
        main = [length for length in optical if comparable and shortest <= length <= longest]
        reference = unit or min(main, key=lambda length: abs(length - usual), default=optical[0])
        factors |= {path: (round(length / reference + 1e-9, 1), reference) for path, length in lengths.items()}
    return factors


def equivalent_focal_length(path: Path) -> float:
    """Return it in mm, or 0 if the photo does not say."""
    return _read(path).equivalent


_WAY_OUT = "Give the zoom in a CSV with the columns image, object, distance, angle and zoom."


def _read(path: Path) -> _Optics:
    with opened(path) as file:
        exif = file.getexif()
        tags = dict(exif) | exif.get_ifd(IFD.Exif)

    def number(tag: Base) -> float:
        try:
            value = float(tags.get(tag, 0))
        except TypeError, ValueError:
            return 0
        return value if 0 < value < 1e4 else 0  # 0/0 means unknown, and reads as NaN

    camera = f"{tags.get(Base.Make, '')} {tags.get(Base.Model, '')}"
    digital = max(round(number(Base.DigitalZoomRatio), 2), 1)
    return _Optics(camera, number(Base.FocalLength), number(Base.FocalLengthIn35mmFilm), digital)


def _includes_digital_zoom(photos: list[_Optics]) -> bool:
    """Some phones fold digital zoom into the 35 mm figure and some do not. Two photos through one lens tell."""
    for focal_length in {photo.focal_length for photo in photos}:
        alike = [photo for photo in photos if photo.focal_length == focal_length]
        if max(photo.digital for photo in alike) > 1.05 * min(photo.digital for photo in alike):
            return len({photo.equivalent for photo in alike}) > 1
    return photos[0].camera.startswith("Apple")
