"""Get to know a black-box ISP before attacking it."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from camprobe.errors import InputError
from camprobe.frames import Frames
from camprobe.hashing import tensor_digest
from camprobe.isps.base import Isp
from camprobe.raw.frame import Raw
from camprobe.view import View, find_view


@dataclass(frozen=True)
class Surveyed(Isp):
    """An ISP whose `view` is known, and is held to. `fingerprint` is its output on a probe frame."""

    isp: Isp
    name: str
    known_view: View
    fingerprint: str

    @property
    def view(self) -> View:
        return self.known_view

    def develop(self, frames: Raw) -> Tensor:
        return self.isp.develop(frames)

    def run(self, frames: Raw) -> Tensor:
        rgb, wanted = self.isp.run(frames), self.view.size_for(frames.active_size)
        if rgb.shape[-2:] != wanted:
            raise InputError(
                f"isps.{self.name} gave {rgb.shape[-1]}×{rgb.shape[-2]} pixels, not {wanted[1]}×{wanted[0]} as its "
                f"first pictures promised.{self.isp.last_words()}"
            )
        return rgb


def survey(name: str, isp: Isp, like: Raw) -> Surveyed:
    """Send probe frames of the size and kind of `like`: a vendor's ISP may take no other."""
    probe, other = _probe(like, 0), _probe(like, 1)
    first = isp.run(probe)
    second, third = isp.run(probe), isp.run(probe)
    after_another = isp.run(Frames.stack([other, probe]))[1:]
    if not torch.equal(second, third):
        raise InputError(
            f"isps.{name} is not deterministic: it gave two different pictures for the same frame. Saved examples "
            "could not be scored again, so seed its noise and clear any state between frames."
        )
    if not torch.equal(first, second) or not torch.equal(first, after_another):
        raise InputError(
            f"isps.{name} keeps state between frames: its picture depends on the frame before. Turn off temporal "
            "denoising and automatic exposure or white balance, or reset it for each frame."
        )
    view = find_view(isp.estimate(probe.active())[0], first[0])
    if view is None:
        raise InputError(
            f"isps.{name} gave {first.shape[-1]}×{first.shape[-2]} pixels for a frame of "
            f"{'×'.join(map(str, like.active_size[::-1]))}, and that is no crop or turn of it. Turn off its scaling "
            f"and lens correction, and check data.raw with --preview.{isp.last_words()}"
        )
    return Surveyed(isp, name, view, tensor_digest({"rgb": first}))


def _probe(like: Raw, number: int) -> Raw:
    """Random colours at three scales, from black to clipped white, so that any change of tuning shows.

    Whole numbers only: floating point differs with processor and threads, and so would an ISP's identity.
    """
    (height, width), info, source = like.signal.shape[-2:], like.infos[0], np.random.RandomState(number)
    y, x = np.arange(height)[:, None], np.arange(width)
    top, left = info.margins[:2]
    colour = np.array(["RGB".index(letter) for letter in info.cfa], np.uint8).reshape(2, 2)[
        (y - top) % 2, (x - left) % 2
    ]
    coarse, medium = (
        source.randint(256, size=(3, n, n), dtype=np.int32)[colour, y * n // height, x * n // width] for n in (4, 16)
    )
    fine = source.randint(256, size=(height // 3 + 1, width // 3 + 1), dtype=np.int32)[y // 3, x // 3]
    level = (coarse * 3 // 4 + (64 + medium) * fine // 360 - 50).clip(0, 255)
    whites = np.array([round(info.span / gain) for gain in info.white_balance], np.int32)
    counts = info.black_level + level * level // 255 * whites[colour] // 255
    return Raw.from_counts(counts.astype(np.uint16), replace(info, box=None))
