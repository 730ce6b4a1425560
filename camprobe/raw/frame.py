"""A batch of Bayer frames, each with its own metadata."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from camprobe.choices import COLOR_MATRIX, WHITE_BALANCE, Cfa
from camprobe.frames import Frames
from camprobe.raw.packing import Layout

Triple = tuple[float, float, float]
Matrix = tuple[Triple, Triple, Triple]


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class RawInfo:
    """What an ISP must know about a frame.

    Attributes:
        cfa: Colours of the active area's first 2×2 cell, row by row.
        white_balance: Gains for red, green and blue.
        color_matrix: From white-balanced camera RGB to linear sRGB; each row sums to 1.
        margins: Masked rows and columns around the active area: top, left, bottom, right.
        quarter_turns: Anticlockwise turns that set the developed picture upright.
        black_offsets: What each pixel of that cell adds to `black_level`.
        companding: Points (stored, linear) of a piecewise-linear curve. Both levels are stored values.
        box: The part of the upright picture to classify: left, top, right and bottom, as fractions.
        dump: The layout of the headerless file that the frame came from.
    """

    cfa: Cfa = "RGGB"
    black_level: int = 0
    white_level: int = 65535
    white_balance: Triple = WHITE_BALANCE
    color_matrix: Matrix = COLOR_MATRIX
    margins: tuple[int, int, int, int] = (0, 0, 0, 0)
    quarter_turns: int = 0
    black_offsets: tuple[int, int, int, int] = (0, 0, 0, 0)
    companding: tuple[tuple[int, float], ...] = ()
    box: tuple[float, float, float, float] | None = None
    dump: Layout | None = None

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> Self:
        """Rebuild from JSON, which turns tuples into lists."""
        values = {key: _as_tuples(value) for key, value in fields.items()}
        if values.get("dump"):
            values["dump"] = Layout(**values["dump"])
        return cls(**values)

    @property
    def span(self) -> int:
        """Counts from black to white."""
        return self.white_level - self.black_level

    def linear(self, stored: Tensor) -> Tensor:
        """Undo the companding of stored values: 0 at black and 1 at white."""
        codes, light = stored.new_tensor(self.companding).T.contiguous()

        def expand(values: Tensor) -> Tensor:
            piece = torch.bucketize(values.detach(), codes[1:-1])
            return light[piece] + (light.diff() / codes.diff())[piece] * (values - codes[piece])

        black, white = expand(stored.new_tensor([self.black_level, self.white_level]))
        return (expand(stored) - black) / (white - black)


@dataclass(frozen=True)
class Raw(Frames):
    """Frames of one `layout`. `signal` is B×1×H×W, 0 at black and 1 at white; noise may lie outside."""

    infos: tuple[RawInfo, ...]
    suffix: ClassVar[str] = ".dng"

    @classmethod
    def from_counts(cls, counts: NDArray[np.uint16], info: RawInfo) -> Self:
        """Make a batch of one from H×W sensor counts."""
        signal = (torch.from_numpy(counts.astype(np.float32)) - info.black_level) / info.span
        return cls(signal[None, None], (info,))

    @property
    def layout(self) -> tuple[object, ...]:
        info = self.infos[0]
        return (
            tuple(self.signal.shape[-2:]),
            info.cfa,
            info.margins,
            info.quarter_turns,
            info.black_offsets,
            info.companding,
            info.box,
        )

    def counts(self) -> NDArray[np.uint16]:
        """Return B×H×W sensor counts."""
        counts = (self.signal.detach() * self.spans).round() + self.gather("black_level").view(-1, 1, 1, 1)
        return counts[:, 0].clamp(0, 65535).cpu().numpy().astype(np.uint16)

    @property
    def red_corner(self) -> tuple[int, int]:
        """The row and column of the first red pixel."""
        return divmod(self.infos[0].cfa.index("R"), 2)

    @property
    def active_size(self) -> tuple[int, int]:
        (height, width), (top, left, bottom, right) = self.signal.shape[-2:], self.infos[0].margins
        return height - top - bottom, width - left - right

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.active_size[::-1] if self.infos[0].quarter_turns % 2 else self.active_size

    def active(self) -> Self:
        """ISPs get linear counts with one black level, so that none needs to know how they were stored."""
        signal, first = self.signal[..., *self._active_area], self.infos[0]
        infos = [
            RawInfo(info.cfa, info.black_level, info.white_level, info.white_balance, info.color_matrix)
            for info in self.infos
        ]
        if any(first.black_offsets):
            (height, width), cell = self.active_size, signal.new_tensor(first.black_offsets).view(2, 2)
            signal = signal - cell.repeat(height // 2 + 1, width // 2 + 1)[:height, :width] / self.spans
        if first.companding:
            signal = first.linear(signal * first.span + first.black_level)
            infos = [replace(info, black_level=0, white_level=65535) for info in infos]
        return type(self)(signal, tuple(infos))

    def upright(self, rgb: Tensor) -> Tensor:
        turns, box = self.infos[0].quarter_turns, self.infos[0].box
        rgb = rgb.rot90(turns, (-2, -1)) if turns else rgb
        if box is None:
            return rgb
        left, top, right, bottom = (round(edge * side) for edge, side in zip(box, rgb.shape[:-3:-1] * 2, strict=True))
        return rgb[..., top:bottom, left:right]

    def movable(self) -> Tensor | float:
        """No light reaches the masked margins."""
        if not any(self.infos[0].margins):
            return 1.0
        mask = torch.zeros_like(self.signal[0])
        mask[..., *self._active_area] = 1
        return mask

    @property
    def _active_area(self) -> tuple[slice, slice]:
        (top, left, _, _), (height, width) = self.infos[0].margins, self.active_size
        return slice(top, top + height), slice(left, left + width)

    def step_scale(self) -> Tensor:
        """Gamma magnifies a change in the shadows."""
        return ((F.avg_pool2d(self.signal.clamp(min=0), 3, 1, 1) + 0.01) / 0.2) ** 0.58
