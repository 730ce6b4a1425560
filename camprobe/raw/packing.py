"""How a headerless sensor dump stores its counts."""

import base64
import zlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from camprobe.choices import BITS, Packing

_PIXELS_PER_GROUP = {"mipi10": 4, "mipi12": 2}  # their top bytes come first, then one byte of their low bits


def row_bytes(width: int, packing: Packing) -> int:
    group = _PIXELS_PER_GROUP.get(packing, 1)
    return -(-width // group) * group * BITS[packing] // 8


@dataclass(frozen=True)
class Layout:
    """
    Attributes:
        stride: Bytes from one row to the next.
        start: Bytes before the first row of pixels, and `end` after the last row's stride.
        shift: The unused low bits of each value.
        rest: Everything in one file that is not a count, so that it can be written back; compressed, as text.
    """

    height: int
    width: int
    packing: Packing
    stride: int
    start: int = 0
    end: int = 0
    shift: int = 0
    suffix: str = ".raw"
    rest: str = ""

    @property
    def size(self) -> int:
        return self.start + self.height * self.stride + self.end

    def unpack(self, content: bytes) -> NDArray[np.uint16]:
        rows = np.ascontiguousarray(self._rows(np.frombuffer(content, np.uint8)))
        if group := _PIXELS_PER_GROUP.get(self.packing):
            low, groups = 8 // group, rows.reshape(self.height, -1, group + 1).astype(np.uint16)
            values = groups[..., :-1] << low | groups[..., -1:] >> np.arange(0, 8, low, dtype=np.uint16) & 2**low - 1
        else:
            values = rows.view(self._dtype)
        return values.reshape(self.height, -1)[:, : self.width].astype(np.uint16) >> self.shift

    def pack(self, counts: NDArray[np.uint16]) -> bytes:
        """The inverse of `unpack`, with `rest` put back."""
        values, content = counts << self.shift, np.zeros(self.size, np.uint8)
        if group := _PIXELS_PER_GROUP.get(self.packing):
            low, groups = 8 // group, np.pad(values, ((0, 0), (0, -self.width % group))).reshape(self.height, -1, group)
            tails = ((groups & 2**low - 1) << np.arange(0, 8, low, dtype=np.uint16)).sum(2, np.uint16, keepdims=True)
            self._rows(content)[:] = np.concatenate([groups >> low, tails], 2).reshape(self.height, -1)
        else:
            self._rows(content)[:] = np.ascontiguousarray(values, self._dtype).view(np.uint8)
        if self.rest:
            content ^= np.frombuffer(zlib.decompress(base64.b64decode(self.rest)), np.uint8)
        return content.tobytes()

    def keeping(self, content: bytes, counts: NDArray[np.uint16], suffix: str) -> Self:
        """Return the layout of one file, which `counts` were unpacked from."""
        rest = np.frombuffer(content, np.uint8) ^ np.frombuffer(self.pack(counts), np.uint8)
        return replace(
            self, suffix=suffix, rest=base64.b64encode(zlib.compress(rest.data)).decode() if rest.any() else ""
        )

    @property
    def _dtype(self) -> str:
        return {"uint8": "u1", "uint16le": "<u2", "uint16be": ">u2"}[self.packing]

    def _rows(self, content: NDArray[np.uint8]) -> NDArray[np.uint8]:
        lines = content[self.start : self.size - self.end].reshape(self.height, self.stride)
        return lines[:, : row_bytes(self.width, self.packing)]
