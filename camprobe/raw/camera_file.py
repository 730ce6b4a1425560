"""Camera RAW files, through LibRaw."""

from pathlib import Path
from typing import Any, cast, get_args

import numpy as np
import rawpy

from camprobe.choices import MOST_PIXELS, Cfa
from camprobe.errors import InputError, describe
from camprobe.raw.dng import SRGB_TO_XYZ
from camprobe.raw.dump import grey_world
from camprobe.raw.frame import Raw, RawInfo

SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos", ".mrw", ".nef"}
    | {".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
)
_QUARTER_TURNS = {0: 0, 5: 1, 3: 2, 6: 3}  # by LibRaw's flip


def read_camera_file(path: Path) -> Raw:
    """Return the counts with their masked margins, as a batch of one."""
    try:
        with rawpy.imread(str(path)) as file:
            sizes = file.sizes  # from the header; nothing is unpacked yet
            if sizes.raw_height * sizes.raw_width > MOST_PIXELS:
                raise InputError(
                    f"{path} has {sizes.raw_width}×{sizes.raw_height} pixels, above the limit of "
                    f"{MOST_PIXELS // 10**6} megapixels."
                )
            if kind := _unsupported(file):
                raise InputError(f"{path} is {kind}. camprobe takes RGB Bayer mosaics only.")
            counts, fields = file.raw_image.copy(), _fields(file)
            gains = np.array(file.camera_whitebalance[:3])
    except (rawpy.LibRawError, NotImplementedError) as error:
        hint = " If it is a headerless dump, describe it as data.raw." if path.suffix.lower() == ".raw" else ""
        raise InputError(f"{path} is truncated, or no RAW file that LibRaw reads ({describe(error)}).{hint}") from error
    if fields["white_level"] <= fields["black_level"]:
        raise InputError(f"{path} has its white level at or below its black level.")
    if gains.min() > 0:
        fields["white_balance"] = (gains / gains.min()).tolist()
    else:
        fields["white_balance"] = grey_world(Raw.from_counts(counts, RawInfo.from_plain(fields)))
    return Raw.from_counts(counts, RawInfo.from_plain(fields))


def _unsupported(file: Any) -> str | None:
    if file.raw_type != rawpy.RawType.Flat:
        return "a linear DNG or another RAW that is demosaiced already"
    if file.raw_pattern.shape != (2, 2):
        return {6: "an X-Trans mosaic", 1: "monochrome"}.get(len(file.raw_pattern), "a mosaic with a large pattern")
    if (cfa := _cfa(file)) not in get_args(Cfa):
        return f"a {cfa} mosaic"
    if file.sizes.flip not in _QUARTER_TURNS:
        return "stored mirrored"
    return None


def _first_cell(file: Any) -> list[int]:
    top, left = file.sizes.top_margin, file.sizes.left_margin
    return [file.raw_color(top + place // 2, left + place % 2) for place in range(4)]


def _cfa(file: Any) -> Cfa:
    return cast(Cfa, "".join(chr(file.color_desc[index]) for index in _first_cell(file)))


def _fields(file: Any) -> dict[str, Any]:
    sizes, blacks = file.sizes, [file.black_level_per_channel[index] for index in _first_cell(file)]
    top, left = sizes.top_margin, sizes.left_margin
    return {
        "cfa": _cfa(file),
        "black_level": min(blacks),
        "black_offsets": [black - min(blacks) for black in blacks],
        "white_level": file.white_level,
        "color_matrix": _color_matrix(file).tolist(),
        "margins": [
            top,
            left,
            max(sizes.raw_height - top - sizes.height, 0),
            max(sizes.raw_width - left - sizes.width, 0),
        ],
        "quarter_turns": _QUARTER_TURNS[sizes.flip],
    }


def _color_matrix(file: Any) -> np.ndarray:
    """LibRaw gives the file's own matrix, or its table's from XYZ, or neither though it may apply one."""
    if file.color_matrix.any():
        return file.color_matrix[:, :3].astype(float)
    if not file.rgb_xyz_matrix.any():
        return _measured_matrix(file)
    from_srgb = file.rgb_xyz_matrix[:3] @ SRGB_TO_XYZ
    return np.linalg.inv(from_srgb / from_srgb.sum(1, keepdims=True))


def _measured_matrix(file: Any) -> np.ndarray:
    """Have LibRaw develop four flat bands: grey, and grey with more red, green or blue. This spoils the counts."""
    mosaic, cfa = file.raw_image_visible, _cfa(file)
    band = len(mosaic) // 8 * 2
    for number, raised in enumerate(" RGB"):
        for place, colour in enumerate(cfa):
            rows = slice(number * band + place // 2, (number + 1) * band, 2)
            mosaic[rows, place % 2 :: 2] = file.white_level * (0.48 if colour == raised else 0.4)
    plain = {"gamma": (1, 1), "output_bps": 16, "no_auto_bright": True, "adjust_maximum_thr": 0, "user_flip": 0}
    rgb = file.postprocess(half_size=True, user_wb=[1, 1, 1, 1], **plain).astype(float)
    grey, *coloured = (rgb[(2 * number + 1) * band // 4, rgb.shape[1] // 2] for number in range(4))
    matrix = (np.array(coloured) - grey).T
    return matrix / matrix.sum(1, keepdims=True)
