"""The two kinds of ISP: those that we can differentiate and those that we can only call."""

from abc import abstractmethod
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from camprobe.pipeline import Pipeline
from camprobe.raw.bilinear import tiled_bilinear
from camprobe.raw.frame import Raw, RawInfo
from camprobe.raw.tiles import in_tiles


class Isp(Pipeline):
    def estimate(self, frames: Raw) -> Tensor:
        """Without a proxy, a black box borrows the bilinear ISP's gradients."""
        return tiled_bilinear(frames)

    def last_words(self) -> str:
        """Return what a program printed last, as a sentence to add to a message."""
        return ""


class DifferentiableIsp(Isp):
    """An ISP written in PyTorch. Deployed, its output has 8 bits."""

    @abstractmethod
    def __call__(self, raw: Raw) -> Tensor:
        """Return B×3×H×W in [0, 1], unrounded and differentiable."""

    def estimate(self, frames: Raw) -> Tensor:
        return in_tiles(lambda part, window: self(part), frames, halo=8)

    def develop(self, raw: Raw) -> Tensor:
        with torch.no_grad(), torch.autocast(raw.signal.device.type, enabled=False):
            return self.estimate(raw.rounded()).mul(255).round_().div_(255)


class BlackBoxIsp(Isp):
    """An ISP that takes one frame at a time, on the CPU."""

    @property
    def concurrency(self) -> int:
        """How many frames may be in progress at once."""
        return torch.get_num_threads()

    @abstractmethod
    def develop_frame(self, counts: NDArray[np.uint16], info: RawInfo) -> NDArray[np.uint8 | np.uint16]:
        """Turn H×W counts into H×W×3 RGB."""

    def develop(self, raw: Raw) -> Tensor:
        if min(self.concurrency, len(raw)) == 1:
            frames = list(map(self.develop_frame, raw.counts(), raw.infos, strict=True))
        else:
            with ThreadPoolExecutor(self.concurrency) as pool:
                frames = list(pool.map(self.develop_frame, raw.counts(), raw.infos))
        rgb = np.stack([frame.astype(np.float32) / np.iinfo(frame.dtype).max for frame in frames])
        return torch.from_numpy(rgb).to(raw.signal.device).permute(0, 3, 1, 2)
