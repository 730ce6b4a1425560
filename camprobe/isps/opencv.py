"""A pipeline of OpenCV's operators, a black box that stands in for a hardware ISP."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from camprobe.isps.base import BlackBoxIsp
from camprobe.raw.color import encode_srgb
from camprobe.raw.frame import RawInfo


@dataclass(frozen=True)
class OpenCv(BlackBoxIsp):
    """Edge-aware demosaicing, non-local means, CLAHE, an unsharp mask and JPEG. A setting of 0 skips its step.

    `tone` is an exponent on the sRGB curve's output: below 1 it lifts the shadows.
    """

    denoise: float = 5.0
    local_contrast: float = 1.5
    sharpen: float = 0.6
    tone: float = 1.0
    jpeg_quality: int = 0

    @cached_property
    def _curve(self) -> NDArray[np.uint8]:
        return (encode_srgb(torch.linspace(0, 1, 65536)) ** self.tone * 255).round().byte().numpy()

    def develop_frame(self, counts: NDArray[np.uint16], info: RawInfo) -> NDArray[np.uint8]:
        # OpenCV copies its outermost pixels from their neighbours; a margin of one Bayer cell absorbs that.
        padded = np.pad(counts, 2, mode="reflect")
        mosaic = cv2.demosaicing(padded, getattr(cv2, f"COLOR_Bayer{info.cfa}2RGB_EA"))[2:-2, 2:-2]
        gains = np.array(info.white_balance, np.float32) / info.span
        balanced = ((mosaic.astype(np.float32) - info.black_level) * gains).clip(0, 1)
        linear = cv2.transform(balanced, np.array(info.color_matrix, np.float32)).clip(0, 1)
        rgb = self._curve[(linear * 65535).round().astype(np.uint16)]
        if self.denoise:
            rgb = cv2.fastNlMeansDenoising(rgb, None, self.denoise, templateWindowSize=5, searchWindowSize=11)
        if self.local_contrast:
            lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB)
            # A tile with too few pixels for its histogram would brighten a flat scene.
            tiles = [min(4, max(1, side // 56)) for side in counts.shape[::-1]]
            lab[..., 0] = cv2.createCLAHE(self.local_contrast, tiles).apply(lab[..., 0])
            rgb = cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)
        if self.sharpen:
            rgb = cv2.addWeighted(rgb, 1 + self.sharpen, cv2.GaussianBlur(rgb, (0, 0), 1.0), -self.sharpen, 0)
        if self.jpeg_quality:
            _, encoded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality])
            rgb = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))[..., ::-1]
        return rgb
