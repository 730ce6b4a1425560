"""Lenses that need no ray trace: from a few numbers, or from measured point spread functions."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import center_of_mass, gaussian_filter, shift
from scipy.special import j1

from camprobe.errors import InputError, describe
from camprobe.optics.lens import WAVELENGTHS, Floats, Lens, normalised

MOST_SAMPLES = 512  # across a measured PSF
_MOST_BYTES = 64 * 2**20
_HEIGHTS = np.sqrt(np.linspace(0, 1, 6))


def from_numbers(
    radius: float,
    *,
    blur: float = 0.0,
    corner_blur: float | None = None,
    f_number: float | None = None,
    pixel_pitch: float = 5.86,
    **geometry: float,
) -> Lens:
    """Gaussian blur, with deviations in pixels, on top of the diffraction at `f_number`.

    `radius` is the frame's half diagonal in pixels, and `pixel_pitch` is in µm.
    """
    sigmas = blur + ((blur if corner_blur is None else corner_blur) - blur) * _HEIGHTS**2
    fringes = np.array(WAVELENGTHS) * (f_number or 0) / pixel_pitch
    # Point samples of an Airy pattern must resolve its rings, unless those are too fine to matter.
    fringes *= fringes.min() > 0.02
    pitch = min(0.5 * fringes.min(), 0.25) if fringes.any() else max(0.1, sigmas.max() / 16)
    half = int((4 * sigmas.max() + 24 * fringes.max()) / pitch) + 1
    offsets = np.arange(-half, half + 1) * pitch
    distance = np.hypot(offsets, offsets[:, None]).clip(min=1e-9)
    sharp = [
        (2 * j1(v := np.pi * distance / fringe) / v) ** 2 if fringe else 1.0 * (distance < 1e-6) for fringe in fringes
    ]
    psfs = np.array([[gaussian_filter(psf, sigma / pitch, mode="constant") for psf in sharp] for sigma in sigmas])
    return _with_geometry(_HEIGHTS, psfs, pitch / radius, radius, **geometry)


def from_measurements(
    radius: float,
    files: Sequence[tuple[float, Path]],
    pixel_pitch: float,
    sensor_pitch: float = 5.86,
    **geometry: float,
) -> Lens:
    """Take a file for each height, measured below the axis with samples `pixel_pitch` µm apart.

    The simulated sensor's pixels are `sensor_pitch` µm wide.
    """
    known, paths = zip(*sorted(files), strict=True)
    measured = list(map(read_psf, paths))
    side = max(max(psf.shape[1:]) for psf in measured) | 1
    psfs = normalised(np.array([[_centred(plane, side) for plane in psf] for psf in measured]))
    heights = np.union1d(_HEIGHTS.round(6), known)
    shares = np.array([np.interp(heights**2, np.square(known), unit) for unit in np.eye(len(known))])
    pitch = pixel_pitch / sensor_pitch / radius
    return _with_geometry(heights, np.tensordot(shares.T, psfs, 1), pitch, radius, **geometry)


def read_psf(path: Path) -> Floats:
    """Return 3×H×W from a `.npy` file or an image of linear values: H×W for all colours, or H×W×3."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"it is above the limit of {_MOST_BYTES >> 20} MiB")
        if path.suffix.lower() == ".npy":
            psf = np.load(path).astype(float)
        else:
            image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
            if image is None:
                raise ValueError("it is neither an image nor a .npy file")
            psf = (image[..., ::-1] if image.ndim == 3 else image).astype(float)
    except (OSError, ValueError, EOFError, cv2.error) as error:
        raise InputError(f"The PSF {path} is empty or cannot be read ({describe(error)}).") from error
    problems = {
        "is empty": lambda: not psf.size,
        f"has shape {psf.shape}; expected H×W or H×W×3": lambda: psf.ndim != 2 and psf.shape[2:] != (3,),
        f"is above the limit of {MOST_SAMPLES} samples a side. Crop it to the spot": lambda: (
            max(psf.shape) > MOST_SAMPLES
        ),
        "holds values that are not finite": lambda: not np.isfinite(psf).all(),
        "holds negative values. If they are noise after a dark frame, clip them at 0": lambda: psf.min() < 0,
        "is empty: a colour has no light": lambda: not np.all(psf.sum((0, 1))),
    }
    for problem, applies in problems.items():
        if applies():
            raise InputError(f"The PSF {path} {problem}.")
    return np.broadcast_to(np.atleast_3d(psf), (*psf.shape[:2], 3)).transpose(2, 0, 1)


def _centred(psf: Floats, side: int) -> Floats:
    """Move the centroid to the middle, by whole samples so as to add no blur. Where a spot lay says nothing."""
    square = np.pad(psf, [(0, side - length) for length in psf.shape])
    return shift(square, np.round(side // 2 - np.array(center_of_mass(square))), order=0)


def _with_geometry(
    heights: Floats,
    psfs: Floats,
    pitch: float,
    radius: float,
    distortion: float = 0.0,
    lateral_color: float = 0.0,
    vignetting: float = 0.0,
) -> Lens:
    """All three are values in the corner: a share of the height, red minus blue in pixels, and the light lost."""
    green = heights * (1 + distortion * heights**2) / (1 + distortion)
    spread = 1 + np.array([0.5, 0, -0.5]) * lateral_color / radius
    return Lens(heights, normalised(psfs), pitch, green[:, None] * spread, 1 - vignetting * heights**2)
