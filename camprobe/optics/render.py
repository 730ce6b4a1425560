"""A flat picture through a lens onto a sensor's pixels, in linear light.

The blur differs from place to place, but those differences span few dimensions. So the picture is filtered
with a handful of transfer functions, which are blended by position, and then resampled for distortion.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from scipy.fft import next_fast_len
from torch import Tensor

from camprobe.optics.lens import Lens

_PLACES = 11  # across the frame, where the blur is known exactly
_TOLERANCE, _MOST_MODES = 0.004, 16  # the root-mean-square error of the transfer function at the worst place


@dataclass(frozen=True, eq=False)
class Renderer:
    """The picture, of `source` pixels, is a smooth image that just fills the frame of `size` pixels."""

    lens: Lens
    size: tuple[int, int]
    source: tuple[int, int]

    def __call__(self, light: Tensor, misalignment: Tensor | None = None) -> Tensor:
        """Take B×3×`source` and return B×3×`size`.

        `misalignment` is B×4, in pixels at the corner: shift across and down, then change of scale and turn.
        """
        with torch.autocast(light.device.type, enabled=False):
            blurred = self._blur(light.float())
            positions, illumination = (tensor.to(light.device) for tensor in self._geometry)
            positions = positions.expand(len(light), -1, -1, -1)
            if misalignment is not None:
                shift, turn = torch.view_as_complex(misalignment.view(-1, 2, 2) / self._radius).unbind(1)
                positions = positions * (1 + turn[:, None, None, None]) + shift[:, None, None, None]
            grid = torch.view_as_real(positions) * light.new_tensor(
                [2 * self._radius / side for side in self.size[::-1]]
            )
            sampled = F.grid_sample(blurred.flatten(0, 1)[:, None], grid.flatten(0, 1), "bicubic", "border", False)
            return sampled.view(-1, 3, *self.size) * illumination

    def _blur(self, light: Tensor) -> Tensor:
        filters, weights = (tensor.to(light.device) for tensor in self._modes)
        margin, (height, width), padded = self._margin, self.source, self._padded
        padding = margin, padded[1] - width - margin, margin, padded[0] - height - margin
        spectrum = torch.fft.rfft2(F.pad(light, padding, "replicate"))
        inside = ..., slice(margin, margin + height), slice(margin, margin + width)
        parts = (
            torch.fft.irfft2(spectrum * kernel, padded)[inside] * weight
            for kernel, weight in zip(filters, weights, strict=True)
        )
        return sum(parts, torch.zeros_like(light))

    @property
    def _radius(self) -> float:
        return math.hypot(*self.size) / 2

    @cached_property
    def _margin(self) -> int:
        """How far the blur reaches, in pixels of the picture."""
        reach = self.lens.psfs.shape[-1] * self.lens.pitch / 2 + 2 / self._radius
        return math.ceil(min(reach, 0.5) * math.hypot(*self.source) / 2)

    @property
    def _padded(self) -> list[int]:
        return [next_fast_len(side + 2 * self._margin, real=True) for side in self.source]

    def _plane(self, rows: Tensor, columns: Tensor) -> Tensor:
        """Turn coordinates from -1 to 1 into positions x + iy, in half diagonals."""
        return (columns[None] * self.size[1] + 1j * rows[:, None] * self.size[0]) / (2 * self._radius)

    @cached_property
    @torch.inference_mode(False)
    def _geometry(self) -> tuple[Tensor, Tensor]:
        """For every pixel: where in the picture each colour comes from, and how much light arrives."""
        lens = self.lens
        pixels = self._plane(*((2 * torch.arange(side) + 1) / side - 1 for side in self.size))
        heights, radii = lens.heights[1:], pixels.abs().numpy()
        # Distortion and vignetting are even functions of the height, and nearly straight in its square.
        squeeze = [
            np.polynomial.Polynomial.fit(landing**2, heights / landing, min(3, len(heights) - 1))(radii**2)
            for landing in lens.image_heights[1:].T
        ]
        illumination = np.interp((squeeze[1] * radii) ** 2, lens.heights**2, lens.illumination)
        return pixels * torch.tensor(np.array(squeeze)).float(), torch.tensor(illumination).float()

    @cached_property
    @torch.inference_mode(False)
    def _modes(self) -> tuple[Tensor, Tensor]:
        """Return M×3 transfer functions for the padded picture, and their weights at each of its pixels."""
        steps = min(max(24, 2 * self._margin), 96)
        local = self._local_transfer(steps).flatten(2).transpose(0, 1)
        mean = local.mean(1, keepdim=True)
        varying = torch.view_as_real(local - mean).flatten(2).double()
        energy, patterns = (part.flip(-1) for part in torch.linalg.eigh(varying @ varying.mT))
        unexplained = (patterns.square() * energy[:, None]).flip(-1).cumsum(-1).amax((0, 1)) / local.shape[-1]
        patterns = patterns[..., : min(int((unexplained > _TOLERANCE**2).sum()), _MOST_MODES)].mT.float()
        modes = torch.cat([mean, patterns.to(torch.complex64) @ (local - mean)], 1).transpose(0, 1)
        weights = F.pad(patterns, (0, 0, 1, 0), value=1).transpose(0, 1).unflatten(2, (_PLACES, _PLACES))

        down, across = torch.fft.fftfreq(self._padded[0]), torch.fft.rfftfreq(self._padded[1])
        filters = _sample(modes.unflatten(2, (2 * steps + 1, -1)), 2 * (across[None] + 1j * down[:, None]))
        pixel = self.source[0] / self.size[0]
        aperture = torch.sinc(down[:, None] * pixel) * torch.sinc(across[None] * pixel)
        return filters * aperture, F.interpolate(weights, self.source, mode="bicubic", align_corners=True)

    def _local_transfer(self, steps: int) -> Tensor:
        """Return the lens's transfer function at each place, up to the picture's Nyquist frequency."""
        lens, nyquist = self.lens, math.hypot(*self.source) / 4
        reach = np.linspace(-1.5, 1.5, 3 * steps + 1 + steps % 2) * nyquist  # room for turning the square
        by_height = torch.tensor(lens.otf(reach, reach)).to(torch.complex64)
        band = torch.linspace(-1, 1, 2 * steps + 1) / 1.5
        found = []
        for place in self._plane(*[torch.linspace(-1, 1, _PLACES)] * 2).flatten():
            index = float(np.interp(abs(place) ** 2, lens.heights**2, range(len(lens.heights))))
            blended = by_height[int(index)] * (1 - index % 1) + by_height[math.ceil(index)] * (index % 1)
            to_below = 1j / place.sgn() if abs(place) > 1e-6 else 1
            found.append(_sample(blended[None], (band[None] + 1j * band[:, None]) * to_below)[0])
        return torch.stack(found)


def _sample(functions: Tensor, at: Tensor) -> Tensor:
    """Interpolate complex N×C×H×W functions on the square from -1 to 1 at h×w points x + iy."""
    grid = torch.view_as_real(at).expand(len(functions), -1, -1, -1)
    return torch.complex(
        *(F.grid_sample(part, grid, "bilinear", "border", True) for part in (functions.real, functions.imag))
    )
