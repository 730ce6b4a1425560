"""The differentiable stand-in for the whole path from display to RGB (section 5.4), learned from captures alone."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from camprobe.hashing import generator
from camprobe.optics.display import Display, Pictures
from camprobe.proxy import CellNetwork
from camprobe.raw.bilinear import pad_to_even
from camprobe.raw.color import encode_srgb

_KNOTS, _TAPS = 7, 7
_PIXELS_PER_UNIT = 6  # so that a few hundred Adam steps can reach a real lens's distortion
_EXCITATION = 24 / 255


class PathProxy(CellNetwork):
    """A lens depends on position, which a U-Net cannot see. So one follows a learned blur, warp and shading.

    It knows nothing of the rig: untrained, it is an ideal camera.
    """

    def __init__(self, width: int = 16) -> None:
        super().__init__(12, width)
        self.blur = nn.Parameter(torch.zeros(3 * 4, 1, _TAPS, _TAPS))  # for 1, x², xy and y²
        self.warp = nn.Parameter(torch.zeros(3, 2, _KNOTS, _KNOTS))
        self.shading = nn.Parameter(torch.zeros(1, 3, _KNOTS, _KNOTS))

    def forward(self, frames: Pictures, context: Tensor | None = None) -> Tensor:
        size = frames.signal.shape[-2:]
        with torch.autocast(frames.signal.device.type, enabled=False):
            base = encode_srgb(self._optics(Display(black_level=0).emit(frames.signal)))
        correction = self.correct(F.pixel_unshuffle(pad_to_even(base), 2))
        return base + correction[..., : size[0], : size[1]]

    def _optics(self, light: Tensor) -> Tensor:
        height, width = light.shape[-2:]
        straight = F.affine_grid(torch.eye(2, 3, device=light.device)[None], [1, 1, height, width], False)
        x, y = straight[0].unbind(-1)
        padded = F.pad(light, [_TAPS // 2] * 4, "replicate").contiguous()
        kernels = 0.2 * (self.blur - self.blur.mean((2, 3), keepdim=True))
        filtered = F.conv2d(padded, kernels, groups=3).unflatten(1, (3, 4))
        light = light + (filtered * torch.stack([x**0, x * x, x * y, y * y])).sum(2)
        warp, shading = (_spread(knots, height, width) for knots in (self.warp, self.shading))
        grid = straight + warp.permute(0, 2, 3, 1) * x.new_tensor([2 / width, 2 / height]) * _PIXELS_PER_UNIT
        # Colours take the place of the batch, so that each has its own warp.
        moved = F.grid_sample(light.transpose(0, 1), grid, "bicubic", "border", False).transpose(0, 1)
        return moved * (2 * shading).exp()


def _spread(knots: Tensor, height: int, width: int) -> Tensor:
    """Interpolate smoothly, by two small matrix products, whose gradient costs far less than `interpolate`'s."""
    unit = torch.eye(_KNOTS, device=knots.device)[None, None]
    down, across = (
        F.interpolate(unit, (side, _KNOTS), mode="bicubic", align_corners=True)[0, 0] for side in (height, width)
    )
    return down @ knots @ across.T


def excited(frames: Pictures, seed: int) -> Pictures:
    """Add noise of a random size and grain. Photos alone hold too little fine detail to show what a lens does to it."""
    source, shape = generator(seed, "excitation"), frames.signal.shape
    strength, grain = torch.rand(2, generator=source).tolist()
    coarse = [round(side / (1 + 2 * grain**2)) for side in shape[-2:]]
    noise = F.interpolate(2 * torch.rand(*shape[:2], *coarse, generator=source) - 1, shape[-2:], mode="bicubic")
    return frames.with_signal((frames.signal + _EXCITATION * strength * noise).clamp(0, 1)).rounded()
