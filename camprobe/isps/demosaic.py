"""The paper's Demosaicing ISP."""

from dataclasses import dataclass

from torch import Tensor

from camprobe.isps.base import DifferentiableIsp
from camprobe.raw.bilinear import bilinear
from camprobe.raw.frame import Raw


@dataclass(frozen=True)
class Demosaic(DifferentiableIsp):
    """Bilinear demosaicing, with the colour steps that a pretrained classifier needs and no filter."""

    def __call__(self, raw: Raw) -> Tensor:
        return bilinear(raw)
