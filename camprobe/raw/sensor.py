"""A simulated sensor: the inverse of a plain ISP, from a photo to RAW counts."""

from dataclasses import dataclass, field

import torch
from PIL import Image

from camprobe.hashing import generator
from camprobe.photos import fit
from camprobe.raw.color import apply_matrix, decode_srgb
from camprobe.raw.frame import Raw, RawInfo


@dataclass(frozen=True)
class Sensor:
    """Noise has variance `shot_noise * signal + read_noise ** 2`, with the signal in [0, 1]."""

    size: tuple[int, int] = (224, 224)
    info: RawInfo = field(default_factory=RawInfo)
    shot_noise: float = 0.0
    read_noise: float = 0.0

    def expose(self, photo: Image.Image, seed: int = 0) -> Raw:
        """Linearise, undo colour and white balance, mosaic, add noise and quantise: a batch of one."""
        info = self.info
        inverse = torch.tensor(info.color_matrix).inverse() / torch.tensor(info.white_balance)[:, None]
        camera_rgb = apply_matrix(inverse[None], decode_srgb(fit(photo, self.size))[None])[0].clamp(min=0)
        mosaic = torch.empty(self.size)
        for position, colour in enumerate(info.cfa):
            cell = slice(position // 2, None, 2), slice(position % 2, None, 2)
            mosaic[cell] = camera_rgb["RGB".index(colour)][cell]
        if self.shot_noise or self.read_noise:
            deviation = (self.shot_noise * mosaic + self.read_noise**2).sqrt()
            mosaic += deviation * torch.randn(self.size, generator=generator(seed, "noise"))
        return Raw(mosaic.clamp(-info.black_level / info.span, 1)[None, None], (info,)).rounded()
