"""Headerless sensor dumps."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from camprobe.choices import BITS
from camprobe.errors import InputError
from camprobe.raw.frame import Raw, RawInfo, Triple
from camprobe.raw.packing import Layout, row_bytes

SUFFIXES = frozenset({".bayer", ".bin", ".dat", ".dump", ".mipi", ".raw", ".raw8", ".raw10", ".raw12", ".raw16"})
_USUAL_SIZES = (
    (480, 640),
    (720, 1280),
    (960, 1280),
    (1080, 1920),
    (1200, 1920),
    (1944, 2592),
    (2160, 3840),
    (3000, 4000),
)


@dataclass(frozen=True)
class DumpFormat:
    """Without `white_balance`, each frame gets the grey-world gains of its clean counts."""

    layout: Layout
    bit_depth: int
    info: RawInfo
    white_balance: Triple | None = None

    def read(self, path: Path) -> Raw:
        if (size := path.stat().st_size) != self.layout.size:
            raise InputError(
                f"{path} has {size:,} bytes, but data.raw describes {self.layout.size:,}. {self._what_would_fit(size)}"
            )
        content = path.read_bytes()
        counts = self.layout.unpack(content)
        if counts.max() >> self.bit_depth:
            raise InputError(
                f"{path} holds values up to {counts.max()}, above data.raw.bit_depth={self.bit_depth}. "
                f"{self._why(counts)}"
            )
        info = replace(self.info, dump=self.layout.keeping(content, counts, path.suffix))
        gains = self.white_balance or grey_world(Raw.from_counts(counts, info))
        return Raw.from_counts(counts, replace(info, white_balance=gains))

    def _why(self, counts: np.ndarray) -> str:
        spare = BITS[self.layout.packing] - self.bit_depth
        if BITS[self.layout.packing] == 16 and not counts.byteswap().max() >> self.bit_depth:
            return f"They fit with packing={'uint16be' if self.layout.packing == 'uint16le' else 'uint16le'}."
        if not (counts & 2**spare - 1).any():
            return "Their low bits are all zero, so they fit with alignment=high."
        return f"They need {int(counts.max()).bit_length()} bits."

    def _what_would_fit(self, size: int) -> str:
        height, width, fits = self.layout.height, self.layout.width, list[str]()
        for packing in ("uint8", "mipi10", "mipi12", "uint16le"):
            row, name = row_bytes(width, packing), f"packing={packing}"
            if size == height * row:
                fits.insert(0, name)
            elif size % height == 0 and 0 < size // height - row <= 512:
                fits.append(f"{name} with stride={size // height}")
            elif size % row == 0 and 0 < size // row - height <= 32:
                fits.append(f"{name} with {size // row - height} embedded_lines in all")
            elif 0 < size - height * row <= 4096:
                fits.append(f"{name} with header={size - height * row}")
            fits += [
                f"{name} with width={across} and height={down}"
                for down, across in _USUAL_SIZES
                if size == down * row_bytes(across, packing) and (down, across) != (height, width)
            ]
        across = size // height * 8 // BITS[self.layout.packing]
        if across and size == height * row_bytes(across, self.layout.packing):
            fits.insert(int(bool(fits) and " " not in fits[0]), f"width={across}")
        if size and size % self.layout.stride == 0:
            fits.append(f"height={size // self.layout.stride}")
        short = " Or the file is truncated." if size < self.layout.size else ""
        return (f"These would fit: {'; '.join(fits)}." if fits else "No usual layout of that width fits.") + short


def grey_world(raw: Raw) -> Triple:
    """Return gains that make the frame's mean grey, the smallest being 1."""
    active = raw.active()
    cells = [float(active.signal[..., place // 2 :: 2, place % 2 :: 2].mean()) for place in range(4)]
    cfa = active.infos[0].cfa
    means = np.array(
        [np.mean([cell for cell, letter in zip(cells, cfa, strict=True) if letter == colour]) for colour in "RGB"]
    )
    means = means.clip(min=max(means.max() / 16, 1e-6))
    red, green, blue = (means.max() / means).round(4).tolist()
    return red, green, blue
