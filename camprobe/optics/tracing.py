"""From a lens design to `Lens` data, with optiland (the `lenses` extra)."""

import math
from typing import Any

import numpy as np

from camprobe.errors import InputError
from camprobe.optics.lens import WAVELENGTHS, Floats, Lens, normalised

_HEIGHTS = np.array([0, 0.3, 0.5, 0.65, 0.8, 0.9, 1])
_MOST_SAMPLES, _MOST_RAYS = 81, 1024  # across a stored PSF, and across the pupil
_RIM = np.linspace(0, 2 * np.pi, 48, endpoint=False)


def image_radius(optic: Any) -> float:
    """Return the height in mm at which green light from the design's widest field lands."""
    return abs(float(_rays(optic, 1, WAVELENGTHS[1], 0, 0).y[0]))


def scale_to(optic: Any, radius: float) -> None:
    """Scale a design so that its widest field lands `radius` mm from the axis."""
    scale(optic, radius / image_radius(optic))


def scale(optic: Any, factor: float) -> None:
    """optiland leaves fields as they are, also those that are lengths."""
    optic.updater.scale_system(factor)
    for field in () if _has_angles(optic) else optic.fields.fields:
        field.x, field.y = field.x * factor, field.y * factor


def _has_angles(optic: Any) -> bool:
    return type(optic.fields.field_definition).__name__ == "AngleField"


def trace(optic: Any) -> Lens:
    """The design's widest field becomes the corner of the frame."""
    from optiland.psf import MMDFTPSF

    fields = field_coordinates(optic)
    chief = np.array([[_rays(optic, field, colour, 0, 0).y[0] for colour in WAVELENGTHS] for field in fields])
    rims = [[_rays(optic, field, colour, np.cos(_RIM), np.sin(_RIM)) for colour in WAVELENGTHS] for field in fields]
    blur = max(
        np.hypot(rim.x, rim.y - y).max()
        for row, ys in zip(rims, chief, strict=True)
        for rim, y in zip(row, ys, strict=True)
    )
    if not np.isfinite([rim.y for row in rims for rim in row]).all() or not abs(chief[-1, 1]) > 0:
        raise InputError("rays miss a surface, or the design has no field off its axis")
    f_number = abs(float(optic.paraxial.FNO()))
    # MMDFTPSF takes point samples, so they must resolve the fringes; it repeats beyond rays × λ × f-number.
    fringe = min(WAVELENGTHS) * f_number
    width, pitch = 2000 * blur + 40 * fringe, 0.6 * fringe
    rays = 2 * math.ceil(0.7 * width / fringe) + 1
    if rays > _MOST_RAYS:
        raise InputError(f"its blur of {1000 * blur:.0f} µm is too large to trace. Is the image surface in focus?")
    binned = math.ceil(width / pitch / _MOST_SAMPLES) | 1
    size = math.ceil(width / pitch / binned) | 1
    psfs = np.array(
        [
            [MMDFTPSF(optic, (0, field), colour, max(rays, 65), size * binned, pitch).psf for colour in WAVELENGTHS]
            for field in fields
        ]
    ).reshape(len(fields), 3, size, binned, size, binned)
    outwards = 1 if chief[-1, 1] > 0 else -1
    cones = np.array([_area(row[1].L, row[1].M) for row in rims])
    return Lens(
        _HEIGHTS,
        normalised(psfs.sum((3, 5))[..., ::outwards, :]),
        pitch * binned / (1000 * abs(chief[-1, 1])),
        chief / chief[-1, 1],
        cones / cones[0],
    )


def field_coordinates(optic: Any) -> Floats:
    """A display is flat, so its heights are the tangents of the field angles."""
    if not _has_angles(optic):
        return _HEIGHTS
    widest = math.radians(optic.fields.max_field)
    return np.arctan(_HEIGHTS * math.tan(widest)) / (widest or 1)


def _rays(optic: Any, field: float, wavelength: float, x: Floats | float, y: Floats | float) -> Any:
    x, y = np.atleast_1d(x).astype(float), np.atleast_1d(y).astype(float)
    return optic.trace_generic(0 * x, field + 0 * x, x, y, wavelength)


def _area(x: Floats, y: Floats) -> float:
    """The projected solid angle of a cone of rays, which sets the irradiance."""
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2
