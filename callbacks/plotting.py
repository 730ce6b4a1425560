"""What all figures share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from camprobe.files import write_atomic
from camprobe.frames import Frames
from camprobe.photos import to_photo
from camprobe.raw.color import encode_srgb

FOOLED, PLAIN = "#b3261e", "black"


@contextmanager
def drawing(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Give a figure of that size in inches, and save it as a PNG. A `$` in a name is not mathematics."""
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, height), layout="constrained")
        yield figure
        content = io.BytesIO()
        figure.savefig(content, format="png", dpi=110)
    write_atomic(path, content.getvalue())


def panel(axes: Axes, rgb: Tensor, title: str, colour: str = PLAIN) -> None:
    photo = to_photo(rgb.expand(3, -1, -1))
    photo.thumbnail((640, 640))
    axes.imshow(photo)
    axes.set_title(title, color=colour, fontsize=9)
    axes.set_axis_off()


def mosaic_picture(raw: Frames) -> Tensor:
    """Return the first frame in grey, with gamma so that it can be seen."""
    return encode_srgb(raw.signal[0])


def short(text: str, length: int = 22) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
