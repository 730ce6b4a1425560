"""The files that go to an ISP outside this process, and come back from it."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from camprobe.choices import Input
from camprobe.errors import InputError
from camprobe.raw.dng import encode_dng
from camprobe.raw.frame import Raw

PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".ppm", ".bmp", ".jpg", ".jpeg")

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # it warns of every TIFF tag that it does not know


def encode_input(frame: Raw, kind: Input) -> tuple[bytes, str]:
    """Return one frame as a file with its suffix: a DNG of the active area, or the dump in its own layout."""
    if kind == "dng":
        active = frame.rounded().active()
        return encode_dng(active.counts()[0], active.infos[0]), ".dng"
    dump = frame.infos[0].dump
    if dump is None:
        raise InputError("An ISP with input: original takes sensor dumps, but this frame is none. See data.raw.")
    return dump.pack(frame.counts()[0]), dump.suffix


def read_output(path: Path) -> Tensor:
    """Return an 8-bit or 16-bit RGB picture as it is stored: 1×3×H×W in [0, 1]."""
    content = np.fromfile(path, np.uint8)
    image = cv2.imdecode(content, cv2.IMREAD_UNCHANGED) if content.size else None
    if image is None or image.ndim != 3 or image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path.name} is truncated, or is no RGB picture of 8 or 16 bits")
    return torch.from_numpy(image[..., 2::-1].astype(np.float32) / (256**image.itemsize - 1)).permute(2, 0, 1)[None]
