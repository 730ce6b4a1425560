"""A simulated sensor: the inverse of a plain ISP, from a photo to RAW counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from PIL import Image
from torch import Tensor

from camprobe.hashing import generator
from camprobe.photos import SUFFIXES, Scene, fit
from camprobe.raw.color import apply_matrix, decode_srgb
from camprobe.raw.frame import Raw, RawInfo


@dataclass(frozen=True)
class Sensor:
    """Noise has variance `shot_noise * signal + read_noise ** 2`, with the signal in [0, 1]."""

    size: tuple[int, int] = (224, 224)
    info: RawInfo = field(default_factory=RawInfo)
    shot_noise: float = 0.0
    read_noise: float = 0.0

    @property
    def suffixes(self) -> frozenset[str]:
        return SUFFIXES

    def take(self, scene: Scene, seed: int = 0) -> Raw:
        return self.expose(scene.read(self.size), seed)

    def blank(self) -> Raw:
        return Raw(torch.zeros(1, 1, *self.size), (self.info,))

    def expose(self, photo: Image.Image, seed: int = 0) -> Raw:
        """Fit a photo to the sensor, linearise it and `record` it: a batch of one."""
        return self.record(decode_srgb(fit(photo, self.size))[None], [seed])

    def mosaic(self, light: Tensor) -> Raw:
        """Undo colour and white balance on B×3×H×W linear sRGB, and keep one colour per pixel. Differentiable."""
        info = self.info
        inverse = torch.tensor(info.color_matrix).inverse() / torch.tensor(info.white_balance)[:, None]
        camera_rgb = apply_matrix(inverse[None].to(light.device), light)
        signal = torch.empty_like(camera_rgb[:, 0])
        for position, colour in enumerate(info.cfa):
            cell = ..., slice(position // 2, None, 2), slice(position % 2, None, 2)
            signal[cell] = camera_rgb[:, "RGB".index(colour)][cell]
        return Raw(signal[:, None], (info,) * len(light))

    def record(self, light: Tensor, seeds: Sequence[int]) -> Raw:
        """Mosaic, add noise that each frame's seed decides, and quantise."""
        raw = self.mosaic(light)
        signal = raw.signal.clamp(min=0)
        if self.shot_noise or self.read_noise:
            noise = torch.stack([torch.randn(1, *self.size, generator=generator(seed, "noise")) for seed in seeds])
            signal += (self.shot_noise * signal + self.read_noise**2).sqrt() * noise.to(signal.device)
        return raw.with_signal(signal.clamp(-self.info.black_level / self.info.span, 1)).rounded()
