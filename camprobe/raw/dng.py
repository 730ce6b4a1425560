"""Lossless DNG files that any RAW developer opens."""

import io
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import torch
from numpy.typing import ArrayLike, NDArray

from camprobe.errors import InputError, describe
from camprobe.files import FORMAT, check_format
from camprobe.raw.frame import Raw, RawInfo

SRGB_TO_XYZ = np.array(
    [[0.4124564, 0.3575761, 0.1804375], [0.2126729, 0.7151522, 0.0721750], [0.0193339, 0.1191920, 0.9503041]]
)
_TIFF_ORIENTATION = (1, 8, 3, 6)
_D65 = 21
_FEWEST_BYTES = 100_000  # RawTherapee refuses a smaller file


def _rationals(values: ArrayLike) -> list[int]:
    return [part for value in np.ravel(values) for part in (round(value * 1_000_000), 1_000_000)]


def encode_dng(counts: NDArray[np.uint16], info: RawInfo) -> bytes:
    """Return H×W counts as a DNG. The description repeats `info` exactly, since the tags round it."""
    neutral = 1 / np.array(info.white_balance)
    xyz_to_camera = neutral[:, None] * np.linalg.inv(SRGB_TO_XYZ @ np.array(info.color_matrix))
    top, left, bottom, right = info.margins
    tags: dict[str, tuple[str, int, Any]] = {
        "Orientation": ("H", 1, _TIFF_ORIENTATION[info.quarter_turns]),
        "CFARepeatPatternDim": ("H", 2, (2, 2)),
        "CFAPattern": ("B", 4, ["RGB".index(colour) for colour in info.cfa]),
        "DNGVersion": ("B", 4, (1, 4, 0, 0)),
        "UniqueCameraModel": ("s", 0, "camprobe"),
        "BlackLevel": ("I", 1, info.black_level),
        "WhiteLevel": ("I", 1, info.white_level),
        "ColorMatrix1": ("2i", 9, _rationals(xyz_to_camera)),
        "AsShotNeutral": ("2I", 3, _rationals(neutral)),
        "CalibrationIlluminant1": ("H", 1, _D65),
        "ActiveArea": ("I", 4, (top, left, counts.shape[0] - bottom, counts.shape[1] - right)),
    }
    if any(info.black_offsets):
        tags["BlackLevelRepeatDim"] = "H", 2, (2, 2)
        tags["BlackLevel"] = "I", 4, [info.black_level + offset for offset in info.black_offsets]
    if info.companding:
        table = (65535 * info.linear(torch.arange(info.white_level + 1.0)).clamp(0, 1)).round().int().tolist()
        tags |= {
            "LinearizationTable": ("H", len(table), table),
            "BlackLevel": ("I", 1, 0),
            "WhiteLevel": ("I", 1, 65535),
        }
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        counts,
        photometric="cfa",
        subfiletype=0,
        software="camprobe",
        description=json.dumps({"format": FORMAT, "info": asdict(info)}),
        metadata=None,
        extratags=[(tifffile.TIFF.TAGS[name], *tag, True) for name, tag in tags.items()],
    )
    return file.getvalue().ljust(_FEWEST_BYTES, b"\0")


def read_dng(path: Path) -> Raw:
    """Read a DNG that `encode_dng` wrote."""
    try:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            counts, description = page.asarray(), json.loads(page.description)
    except (OSError, ValueError, IndexError) as error:
        raise InputError(f"{path} is not a DNG written by camprobe ({describe(error)}).") from error
    check_format(description, path)
    return Raw.from_counts(counts, RawInfo.from_plain(description["info"]))
