"""RAW frames from any scene: a camera's file, a sensor dump, or a photo through the simulated sensor."""

from dataclasses import dataclass, replace
from pathlib import Path

from camprobe.errors import InputError
from camprobe.photos import SUFFIXES as PHOTO_SUFFIXES
from camprobe.photos import Scene
from camprobe.raw import camera_file, dump
from camprobe.raw.frame import Raw
from camprobe.raw.sensor import Sensor


def is_raw(path: Path) -> bool:
    return path.suffix.lower() not in PHOTO_SUFFIXES


@dataclass(frozen=True)
class RawSource:
    sensor: Sensor
    dumps: dump.DumpFormat | None = None

    @property
    def suffixes(self) -> frozenset[str]:
        return PHOTO_SUFFIXES | camera_file.SUFFIXES | (dump.SUFFIXES if self.dumps else frozenset())

    def take(self, scene: Scene, seed: int = 0) -> Raw:
        """Return a batch of one, with the scene's region as the part to classify."""
        if not is_raw(scene.path):
            photo = scene.read(None if scene.region else self.sensor.size)  # A region may count its pixels.
            raw, size = self.sensor.expose(photo, seed), (photo.height, photo.width)
        else:
            is_dump = self.dumps and scene.path.suffix.lower() not in camera_file.SUFFIXES - dump.SUFFIXES
            raw = self.dumps.read(scene.path) if self.dumps and is_dump else camera_file.read_camera_file(scene.path)
            size = raw.upright_size
            if min(size) < 32:
                raise InputError(f"{scene.path} has {size[1]}×{size[0]} pixels; a side needs 32 or more.")
        if scene.region is None:
            return raw
        return Raw(raw.signal, (replace(raw.infos[0], box=_box(scene, size, raw.upright_size)),))


def _box(scene: Scene, size: tuple[int, int], frame: tuple[int, int]) -> tuple[float, float, float, float]:
    """Turn the region, in a picture of `size`, into fractions of the `frame` that is centred in that picture."""
    assert scene.region
    scale = min(size[0] / frame[0], size[1] / frame[1])
    edges = []
    for edge, whole, side in zip(scene.region, size[::-1] * 2, frame[::-1] * 2, strict=True):
        pixels = edge * whole if max(scene.region) <= 1 else edge
        if pixels > whole + 1:
            raise InputError(f"The box of {scene.name} reaches {pixels:g}, outside its {size[1]}×{size[0]} pixels.")
        edges.append(min(max(0.5 + (pixels - whole / 2) / (scale * side), 0), 1))
    left, top, right, bottom = edges
    if min((right - left) * frame[1], (bottom - top) * frame[0]) < 2:
        raise InputError(f"The box of {scene.name} covers less than 2 pixels of the frame.")
    return left, top, right, bottom
