"""What a proxy learns from: RAW frames with a real ISP's output, kept on disk and read in crops."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from safetensors import safe_open
from torch import Tensor

from camprobe.files import FORMAT, check_format, write_atomic
from camprobe.proxy import spread_context, tone_context
from camprobe.raw.frame import Raw, RawInfo


@dataclass(frozen=True)
class Pairs:
    """Frames or crops, the ISP's output for them, and their part of the whole frame's tone context."""

    raw: Raw
    rgb: Tensor
    context: Tensor

    @classmethod
    def stack(cls, parts: list["Pairs"]) -> "Pairs":
        return cls(
            Raw.stack([part.raw for part in parts]),
            torch.cat([part.rgb for part in parts]),
            torch.cat([part.context for part in parts]),
        )

    def to(self, device: torch.device | str) -> "Pairs":
        return Pairs(self.raw.to(device), self.rgb.to(device), self.context.to(device))


@dataclass(frozen=True)
class PairFile:
    """One recorded pair. `clean` is the pair of the unperturbed frame, if this one is a perturbed copy."""

    path: Path
    clean: "PairFile | None" = None

    def write(self, raw: Raw, rgb: Tensor) -> None:
        """Record one frame, without margins, and what `Isp.develop` gave for it."""
        levels = (rgb[0] * 65535).round().cpu().numpy().astype(np.uint16)
        arrays = {
            "counts": raw.counts()[0],
            "rgb": levels if (levels % 257).any() else (levels // 257).astype(np.uint8),
            "context": tone_context(raw).cpu().numpy(),
        }
        header = json.dumps({"format": FORMAT, "info": asdict(raw.infos[0])})
        packed = {key: np.ascontiguousarray(array) for key, array in arrays.items()}
        write_atomic(self.path, safetensors.numpy.save(packed, {"camprobe": header}))

    def read(self, side: int | None = None, position: tuple[float, ...] = (0, 0)) -> Pairs:
        """Read the whole pair, or a square of an even `side` at a `position` given as two fractions."""
        with safe_open(self.path, "np") as file:
            header = json.loads(file.metadata()["camprobe"])
            check_format(header, self.path)
            size = file.get_slice("counts").get_shape()
            rows, columns = (_span(whole, side, at) for whole, at in zip(size, position, strict=True))
            counts, rgb = file.get_slice("counts")[rows, columns], file.get_slice("rgb")[:, rows, columns]
            context = spread_context(torch.from_numpy(file.get_tensor("context")), size)
        cell_rows, cell_columns = (slice(part.start // 2, (part.stop + 1) // 2) for part in (rows, columns))
        return Pairs(
            Raw.from_counts(counts, RawInfo.from_plain(header["info"])),
            torch.from_numpy(rgb.astype(np.float32) / np.iinfo(rgb.dtype).max)[None],
            context[..., cell_rows, cell_columns],
        )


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

    def to(self, device: torch.device | str) -> "PairBatch":
        return PairBatch(self.pairs.to(device), self.clean and self.clean.to(device))
