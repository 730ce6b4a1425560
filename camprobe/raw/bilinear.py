"""The plainest way from RAW to RGB, which ISPs and proxies build on."""

from typing import Any

import torch
import torch.nn.functional as F
from kornia.color import CFA, raw_to_rgb
from torch import Tensor

from camprobe.raw.color import render
from camprobe.raw.frame import Raw
from camprobe.raw.tiles import in_tiles

# kornia names a pattern by its second row's second and third pixels.
_KORNIA_CFA = {"RGGB": CFA.BG, "BGGR": CFA.RG, "GRBG": CFA.GB, "GBRG": CFA.GR}


def pad_to_even(frames: Tensor) -> Tensor:
    """Complete the last Bayer cell. Reflection repeats the row or column of the right colours."""
    height, width = frames.shape[-2:]
    return F.pad(frames, (0, width % 2, 0, height % 2), mode="reflect") if height % 2 or width % 2 else frames


def _from_neighbours(gradient: Tensor, axis: int) -> Tensor:
    """The transpose of adding each pixel's two neighbours along `axis`, with reflected borders."""
    source = gradient.movedim(axis, 0)
    total = torch.zeros_like(source)
    total[1:] += source[:-1]
    total[:-1] += source[1:]
    total[1] += source[0]
    total[-2] += source[-1]
    return total.movedim(0, axis)


class _Interpolate(torch.autograd.Function):
    """kornia's demosaicing with its transpose written out, since autograd's takes several times as long."""

    @staticmethod
    def forward(ctx: Any, mosaic: Tensor, cfa: str) -> Tensor:
        ctx.cfa = cfa
        return raw_to_rgb(mosaic, _KORNIA_CFA[cfa])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        across = _from_neighbours(gradient, -1)
        green = gradient[:, 1] + (across[:, 1] + _from_neighbours(gradient[:, 1], -2)) / 4
        red_blue = gradient[:, ::2] + across[:, ::2] / 2
        red, blue = (red_blue + _from_neighbours(red_blue, -2) / 2).unbind(1)
        for colour, plane in (("R", red), ("B", blue)):
            row, column = divmod(ctx.cfa.index(colour), 2)
            green[:, row::2, column::2] = plane[:, row::2, column::2]
        return green[:, None], None


def bilinear(raw: Raw) -> Tensor:
    """Demosaic bilinearly, then apply white balance, colour matrix and the sRGB curve."""
    height, width = raw.signal.shape[-2:]
    camera_rgb = _Interpolate.apply(pad_to_even(raw.signal), raw.infos[0].cfa)[..., :height, :width]
    return render(camera_rgb, raw.gather("white_balance"), raw.gather("color_matrix"))


def tiled_bilinear(raw: Raw) -> Tensor:
    return in_tiles(lambda part, window: bilinear(part), raw, halo=8)


def plain_picture(raw: Raw) -> Tensor:
    """Develop frames as they are stored, with no ISP."""
    return raw.upright(tiled_bilinear(raw.active()))
