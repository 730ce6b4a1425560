"""The map from a sensor's frame to an ISP's output, for ISPs that crop, turn or mirror it."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
import torch
from torch import Tensor

_LEAST_MATCH, _LEAST_SHARE = 0.5, 0.5  # a correlation of fine detail; of each side, after a crop


@dataclass(frozen=True)
class View:
    """Crop top, left, bottom and right; then turn anticlockwise; then mirror left and right."""

    crop: tuple[int, int, int, int] = (0, 0, 0, 0)
    quarter_turns: int = 0
    mirrored: bool = False

    def __str__(self) -> str:
        parts = [
            "crops {} px at the top, {} left, {} at the bottom and {} right".format(*self.crop) * any(self.crop),
            f"turns the frame by {90 * self.quarter_turns}° anticlockwise" * bool(self.quarter_turns),
            "mirrors it" * self.mirrored,
        ]
        return ", then ".join(filter(None, parts))

    def apply(self, rgb: Tensor) -> Tensor:
        if self == View():
            return rgb
        turned = self._cropped(rgb).rot90(self.quarter_turns, (-2, -1))
        return turned.flip(-1) if self.mirrored else turned

    def undo(self, output: Tensor, background: Tensor) -> Tensor:
        """Put an output back onto the sensor's frame. What the ISP cropped comes from `background`."""
        whole = background.clone()
        self._cropped(whole)[:] = self._unturned(output)
        return whole

    def size_for(self, frame: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(self.apply(torch.empty(frame, device="meta")).shape)

    def _cropped(self, rgb: Tensor) -> Tensor:
        top, left, bottom, right = self.crop
        return rgb[..., top : rgb.shape[-2] - bottom, left : rgb.shape[-1] - right]

    def _unturned(self, output: Tensor) -> Tensor:
        return (output.flip(-1) if self.mirrored else output).rot90(-self.quarter_turns, (-2, -1))


def find_view(plain: Tensor, output: Tensor) -> View | None:
    """Match an ISP's 3×h×w output to the plain 3×H×W picture of the same frame. Nothing means that no view fits."""
    whole, best, found = _detail(plain), _LEAST_MATCH, View() if plain.shape == output.shape else None
    for mirrored, turns in product((False, True), range(4)):
        part = View((0, 0, 0, 0), turns, mirrored)._unturned(output)
        if not all(_LEAST_SHARE * side <= kept <= side for kept, side in zip(part.shape[1:], whole.shape, strict=True)):
            continue
        _, score, _, (left, top) = cv2.minMaxLoc(cv2.matchTemplate(whole, _detail(part), cv2.TM_CCOEFF_NORMED))
        if score > best:
            bottom, right = whole.shape[0] - top - part.shape[1], whole.shape[1] - left - part.shape[2]
            best, found = score + 0.05, View((top, left, bottom, right), turns, mirrored)
        if best > 0.9:
            break
    return found


def _detail(rgb: Tensor) -> np.ndarray:
    """Fine detail, which tone curves, colour and denoising leave in place."""
    grey = rgb.mean(0).contiguous().cpu().numpy()
    return cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 3)
