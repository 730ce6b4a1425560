"""What a lens does to a picture, as data. Lengths are fractions of the frame's half diagonal."""

import io
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from camprobe.files import FORMAT, check_format, write_atomic
from camprobe.hashing import digest

Floats = NDArray[np.floating]
WAVELENGTHS = (0.61, 0.54, 0.46)  # µm; one for each of a display's red, green and blue
DESIGNS = Path(__file__).parent / "designs"


@dataclass(frozen=True, eq=False)
class Lens:
    """A rotationally symmetric lens, sampled at F heights in the scene.

    Attributes:
        heights: F rising heights, from 0 on the axis to 1 in the corner.
        psfs: F×3×K×K point spread functions for red, green and blue. Each sums to 1, is centred on its
            chief ray, and belongs to a point straight below the axis, so its later rows lie further out.
        pitch: The distance between two samples of a PSF.
        image_heights: F×3, where each colour lands: distortion and lateral colour.
        illumination: F, relative to the axis: vignetting.
    """

    heights: Floats
    psfs: Floats
    pitch: float
    image_heights: Floats
    illumination: Floats

    def otf(self, down: Floats, across: Floats) -> NDArray[np.complexfloating]:
        """Return F×3×len(down)×len(across), for frequencies in cycles per half diagonal."""
        return transfer(self.psfs, self.pitch, down, across)

    def identity(self) -> str:
        return digest([np.round(getattr(self, field.name), 9).tolist() for field in fields(self)])

    def save(self, path: Path) -> None:
        content = io.BytesIO()
        peaks = self.psfs.max((2, 3), keepdims=True)  # half precision would lose the faint rings otherwise
        arrays: dict[str, Any] = vars(self) | {"format": FORMAT, "psfs": (self.psfs / peaks).astype(np.float16)}
        np.savez_compressed(content, **arrays)
        write_atomic(path, content.getvalue())

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as file:
            check_format({"format": int(file["format"])}, path)
            psfs = normalised(file["psfs"].astype(float))
            return cls(file["heights"], psfs, float(file["pitch"]), file["image_heights"], file["illumination"])


def normalised(psfs: Floats) -> Floats:
    return psfs / psfs.sum((-2, -1), keepdims=True)


def transfer(psfs: Floats, pitch: float, down: Floats, across: Floats) -> NDArray[np.complexfloating]:
    """Fourier-transform centred PSFs at any frequencies. Beyond their samples' band, turned any way, it is zero."""

    def waves(frequencies: Floats, size: int) -> NDArray[np.complexfloating]:
        cycles = frequencies[:, None] * pitch
        return np.exp(-2j * np.pi * cycles * (np.arange(size) - (size - 1) / 2)) * (abs(cycles) <= 0.75)

    return waves(down, psfs.shape[-2]) @ psfs @ waves(across, psfs.shape[-1]).T
