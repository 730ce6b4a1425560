"""A batch of Bayer frames, each with its own metadata."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from camprobe.frames import Frames

Cfa = Literal["RGGB", "BGGR", "GRBG", "GBRG"]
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
    """

    cfa: Cfa = "RGGB"
    black_level: int = 0
    white_level: int = 65535
    white_balance: Triple = (2.0, 1.0, 1.6)
    color_matrix: Matrix = ((1.6, -0.45, -0.15), (-0.25, 1.5, -0.25), (0.0, -0.5, 1.5))
    margins: tuple[int, int, int, int] = (0, 0, 0, 0)
    quarter_turns: int = 0

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> Self:
        """Rebuild from JSON, which turns tuples into lists."""
        return cls(**{key: _as_tuples(value) for key, value in fields.items()})

    @property
    def span(self) -> int:
        """Counts from black to white."""
        return self.white_level - self.black_level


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
        return tuple(self.signal.shape[-2:]), info.cfa, info.margins, info.quarter_turns

    def counts(self) -> NDArray[np.uint16]:
        """Return B×H×W sensor counts."""
        counts = (self.signal.detach() * self.spans).round() + self.gather("black_level").view(-1, 1, 1, 1)
        return counts[:, 0].clamp(0, 65535).cpu().numpy().astype(np.uint16)

    def active(self) -> Self:
        top, left, bottom, right = self.infos[0].margins
        height, width = self.signal.shape[-2:]
        infos = tuple(replace(info, margins=(0, 0, 0, 0), quarter_turns=0) for info in self.infos)
        return type(self)(self.signal[..., top : height - bottom, left : width - right], infos)

    def upright(self, rgb: Tensor) -> Tensor:
        turns = self.infos[0].quarter_turns
        return rgb.rot90(turns, (-2, -1)) if turns else rgb

    def step_scale(self) -> Tensor:
        """Gamma magnifies a change in the shadows."""
        return ((F.avg_pool2d(self.signal.clamp(min=0), 3, 1, 1) + 0.01) / 0.2) ** 0.58
