"""What a proxy learns from: frames with a real pipeline's output, kept on disk and read in crops."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from torch import Tensor

from camprobe.files import FORMAT, check_format, write_atomic
from camprobe.frames import Frames
from camprobe.optics.display import Pictures, Shot
from camprobe.photos import to_bytes
from camprobe.proxy import spread_context, tone_context
from camprobe.raw.frame import Raw, RawInfo


@dataclass(frozen=True)
class Pairs:
    """Frames or crops, the ISP's output for them, and their part of the whole frame's tone context."""

    frames: Frames
    rgb: Tensor
    context: Tensor

    @classmethod
    def stack(cls, parts: list[Pairs]) -> Pairs:
        return cls(
            Frames.stack([part.frames for part in parts]),
            torch.cat([part.rgb for part in parts]),
            torch.cat([part.context for part in parts]),
        )

    def to(self, device: torch.device | str) -> Pairs:
        return Pairs(self.frames.to(device), self.rgb.to(device), self.context.to(device))


@dataclass(frozen=True)
class PairFile:
    """One recorded pair. `clean` is the pair of the unperturbed frame, if this one is a perturbed copy."""

    path: Path
    clean: PairFile | None = None

    def write(self, frames: Frames, rgb: Tensor) -> None:
        """Record one frame, without margins, and what `Pipeline.develop` gave for it."""
        if isinstance(frames, Raw):  # From the first red pixel on, so that crops of any Bayer order share a batch.
            down, across = frames.red_corner
            frames = Raw(frames.signal[..., down:, across:], (replace(frames.infos[0], cfa="RGGB"),))
            rgb = rgb[..., down:, across:]
        levels = (rgb[0] * 65535).round().cpu().numpy().astype(np.uint16)
        arrays = {"rgb": levels if (levels % 257).any() else (levels // 257).astype(np.uint8)}
        if isinstance(frames, Raw):
            arrays |= {"counts": frames.counts()[0], "context": tone_context(frames).cpu().numpy()}
        else:
            arrays |= {"picture": to_bytes(frames.signal[0]).numpy()}
        header = json.dumps({"format": FORMAT, "info": asdict(frames.infos[0])})
        packed = {key: np.ascontiguousarray(array) for key, array in arrays.items()}
        write_atomic(self.path, safetensors.numpy.save(packed, {"camprobe": header}))

    @property
    def shorter_side(self) -> int:
        with safe_open(self.path, "np") as file:
            return min(file.get_slice("rgb").get_shape()[1:])

    def read(self, side: int | None = None, position: tuple[float, ...] = (0, 0)) -> Pairs:
        """Read the whole pair, or a square of an even `side` at a `position` given as two fractions.

        A displayed picture always comes whole, since a lens depends on the position.
        """
        with safe_open(self.path, "np") as file:
            header = json.loads(file.metadata()["camprobe"])
            check_format(header, self.path)
            if "picture" in file.keys():  # noqa: SIM118  # not a dict
                picture, rgb = (_fractions(file.get_tensor(key)) for key in ("picture", "rgb"))
                return Pairs(Pictures(picture, (Shot(),)), rgb, torch.zeros(1))
            size = file.get_slice("counts").get_shape()
            rows, columns = (_span(whole, side, at) for whole, at in zip(size, position, strict=True))
            counts, rgb = file.get_slice("counts")[rows, columns], file.get_slice("rgb")[:, rows, columns]
            context = spread_context(torch.from_numpy(file.get_tensor("context")), size, (rows, columns))
        return Pairs(
            Raw.from_counts(counts, RawInfo.from_plain(header["info"])),
            _fractions(rgb),
            context,
        )


def _fractions(levels: NDArray[np.uint8 | np.uint16]) -> Tensor:
    return torch.from_numpy(levels.astype(np.float32) / np.iinfo(levels.dtype).max)[None]


def _span(whole: int, side: int | None, at: float) -> slice:
    """A crop starts on an even pixel, so it keeps the Bayer order."""
    if side is None or side >= whole:
        return slice(0, whole)
    start = 2 * int(at * ((whole - side) // 2 + 1))
    return slice(start, start + side)


@dataclass(frozen=True)
class PairBatch:
    """Pairs to learn from and, where the loss needs them, the same crops of their clean frames."""

    pairs: Pairs
    clean: Pairs | None = None

    def to(self, device: torch.device | str) -> PairBatch:
        return PairBatch(self.pairs.to(device), self.clean and self.clean.to(device))
