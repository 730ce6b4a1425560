"""Check that a picture which came back from the lab belongs to the frame that it is named after."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from camprobe.files import read_tensors, write_tensors

_MOST_SIDE = 256
_SAME_SCENE = 0.05  # the mean difference of two signatures
_LEAST_LIKENESS, _LEAST_FOLLOWING, _CLEARLY_BETTER = 0.4, 0.08, 0.1  # correlations
_VISIBLE, _DISTINCT = 0.5 / 255, 2 / 255  # a change that any ISP passes on, and one that a denoiser leaves its shape


@dataclass
class Returns:
    """Keeps a thumbnail of the plain picture of every frame that went out, and of each picture that came back.

    Attacked frames of one scene differ very little, so they are told apart by their change from a known one.
    """

    folder: Path

    @cached_property
    def _signatures(self) -> dict[str, Tensor]:
        return {path.stem: _signature(read_tensors(path)["plain"]) for path in self.folder.glob("*.safetensors")}

    def knows(self, key: str) -> bool:
        return key in self._signatures

    def expect(self, key: str, plain: Tensor) -> None:
        if key not in self._signatures:
            write_tensors(self._path(key), {"plain": _thumbnail(plain)})
            self._signatures[key] = _signature(_thumbnail(plain))

    def accept(self, key: str, picture: Tensor) -> None:
        write_tensors(self._path(key), self._read(key) | {"returned": _thumbnail(picture)})

    def doubt(self, key: str, picture: Tensor) -> str | None:
        """Take the 1×3×H×W picture on the sensor's frame. Say why it is not the one for `key`."""
        plain, returned = self._read(key)["plain"], _thumbnail(picture)
        if plain.std((1, 2)).mean() > _DISTINCT and _correlation(plain.mean(0), returned.mean(0)) < _LEAST_LIKENESS:
            return "shows another scene"
        expected = self._signatures[key]
        near = [
            name
            for name, other in self._signatures.items()
            if name != key and (other - expected).abs().mean() < _SAME_SCENE
        ]
        others = {name: record for name in near if (record := self._read(name))["plain"].shape == plain.shape}
        known = [record for record in others.values() if "returned" in record]
        if not known:
            return None
        base = min(known, key=lambda record: float((record["plain"] - plain).std()))
        sent, change = plain - base["plain"], returned - base["returned"]
        following = _correlation(change, sent)
        if (sent.std() > _VISIBLE and not change.any()) or (sent.std() > _DISTINCT and following < _LEAST_FOLLOWING):
            return "is stale: it lacks this frame's change"
        if sent.std() < _VISIBLE:
            return None
        for name, record in others.items():
            if _correlation(change, record["plain"] - base["plain"]) > following + _CLEARLY_BETTER:
                return f"is swapped: it shows {name}"
        return None

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def _read(self, key: str) -> dict[str, Tensor]:
        return read_tensors(self._path(key))


def _thumbnail(rgb: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(rgb[0], [min(side, _MOST_SIDE) for side in rgb.shape[-2:]]).cpu().contiguous()  # type: ignore[arg-type]


def _signature(thumbnail: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(thumbnail, 8)


def _correlation(first: Tensor, second: Tensor) -> float:
    return float(torch.cosine_similarity((first - first.mean()).flatten(), (second - second.mean()).flatten(), 0))
