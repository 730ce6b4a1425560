"""Zemax files. optiland reads them, but ignores their unit and swaps a glass that it lacks; both are mended here."""

import re
import warnings
from pathlib import Path
from typing import Any

from camprobe.errors import InputError, describe
from camprobe.optics.lens import Lens
from camprobe.optics.tracing import scale, scale_to, trace

_MILLIMETRES = {"MM": 1, "CM": 10, "IN": 25.4, "METER": 1000}
_MODEL_GLASS = "___BLANK"
_MOST_BYTES = 4_000_000


def from_zemax(path: Path, image_radius: float | None = None) -> Lens:
    """Trace the design at its own size, or scaled so that its widest field lands `image_radius` mm from the axis."""
    try:
        optic = read_design(path)
        if image_radius:
            scale_to(optic, image_radius)
        with warnings.catch_warnings(action="ignore"):
            return trace(optic)
    except ModuleNotFoundError as error:
        raise InputError(f"{path}: Zemax files need optiland. In camprobe's folder: pip install '.[lenses]'") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # optiland has no error class of its own.
        raise InputError(f"{path} cannot be read or traced as a Zemax lens ({describe(error)}).") from error


def read_design(path: Path) -> Any:
    """Return the optiland `Optic`, in millimetres and with the glasses that the file names."""
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"it is above the limit of {_MOST_BYTES:,} bytes.")
    from optiland.fileio import load_zemax_file
    from optiland.materials import AbbeMaterial

    # Zemax writes UTF-16 or ASCII, and the keywords are ASCII in both.
    text = path.read_bytes().replace(b"\0", b"").decode("ascii", "ignore")
    unit = match[1].upper() if (match := re.search(r"^\s*UNIT\s+(\S+)", text, re.M)) else "MM"
    if unit not in _MILLIMETRES:
        raise InputError(f"its unit {unit!r} is none of {', '.join(_MILLIMETRES)}.")
    with warnings.catch_warnings(action="ignore"):
        optic = load_zemax_file(str(path.absolute()))
    for number, block in enumerate(re.split(r"^\s*SURF\s", text, flags=re.M)[1:]):
        glass = re.search(r"^\s*GLAS\s+(.+)", block, re.M)
        if not glass:
            continue
        name, *values = glass[1].replace(",", ".").split()
        if name == _MODEL_GLASS:
            optic.updater.set_material(AbbeMaterial(float(values[2]), float(values[3]), model="buchdahl"), number)
        elif not _is_named(optic.surfaces[number].material_post, name):
            raise InputError(
                f"the glass {name!r} of surface {number} is not in optiland's catalogue. In Zemax, change it to a "
                "model glass with the same index and Abbe number."
            )
    if unit != "MM":
        scale(optic, _MILLIMETRES[unit])
    return optic


def _is_named(material: Any, name: str) -> bool:
    found = getattr(material, "material_data", {})
    return name.casefold() in (str(found.get(key)).casefold() for key in ("name", "category_name", "filename_no_ext"))
