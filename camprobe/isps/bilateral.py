"""The paper's Bilateral Filter ISP."""

import math
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from kornia.filters import bilateral_blur
from torch import Tensor

from camprobe.isps.base import DifferentiableIsp
from camprobe.raw.bilinear import bilinear
from camprobe.raw.frame import Raw


@dataclass(frozen=True)
class Bilateral(DifferentiableIsp):
    """`Demosaic`, then a bilateral filter. `sigma_color` is in sRGB units, `sigma_space` in pixels."""

    kernel_size: int = 5
    sigma_color: float = 0.1
    sigma_space: float = 1.5

    def __call__(self, raw: Raw) -> Tensor:
        return self.filter(bilinear(raw))

    def filter(self, rgb: Tensor) -> Tensor:
        return _Filter.apply(F.pad(rgb, [self.kernel_size // 2] * 4, mode="reflect"), self)


class _Filter(torch.autograd.Function):
    """kornia's filter on a padded image, with its exact gradient written out.

    Autograd would keep some fifty copies of the image and take as long as the classifier. Here two
    neighbours share one weight, so half the window is visited, and nothing of the window's size is kept.
    """

    @staticmethod
    def forward(ctx: Any, padded: Tensor, isp: Bilateral) -> Tensor:
        filtered = bilateral_blur(
            padded.detach(),
            isp.kernel_size,
            isp.sigma_color,
            (isp.sigma_space,) * 2,
            color_distance_type="l2",
        )
        ctx.isp = isp
        ctx.save_for_backward(padded, filtered)
        radius = isp.kernel_size // 2
        return filtered[..., radius:-radius, radius:-radius].clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        image, filtered = ctx.saved_tensors
        radius, scale = ctx.isp.kernel_size // 2, -0.5 / ctx.isp.sigma_color**2
        height, width = image.shape[-2:]
        offsets = [(y, x) for y in range(radius + 1) for x in range(-radius, radius + 1) if (y, x) > (0, 0)]
        pairs = []
        total = torch.ones_like(image[:, :1])
        for y, x in offsets:
            here = ..., slice(0, height - y), slice(max(-x, 0), width - max(x, 0))
            there = ..., slice(y, height), slice(max(x, 0), width - max(-x, 0))
            weight = (image[there] - image[here]).square_().sum(1, keepdim=True).mul_(scale).exp_()
            weight *= math.exp(-0.5 * (y * y + x * x) / ctx.isp.sigma_space**2)
            total[here] += weight
            total[there] += weight
            pairs.append((here, there, weight))
        share = F.pad(gradient, [radius] * 4) / total
        baseline = (share * filtered).sum(1, keepdim=True)
        result = share.clone()
        for here, there, weight in pairs:
            result[there].addcmul_(share[here], weight)
            result[here].addcmul_(share[there], weight)
            by_weight = (share[here] * image[there]).addcmul_(share[there], image[here]).sum(1, keepdim=True)
            by_weight.sub_(baseline[here]).sub_(baseline[there]).mul_(weight)
            pull = (image[there] - image[here]).mul_(by_weight)
            result[there].add_(pull, alpha=2 * scale)
            result[here].sub_(pull, alpha=2 * scale)
        return result, None
