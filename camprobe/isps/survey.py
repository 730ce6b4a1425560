"""Get to know a black-box ISP before attacking it."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from camprobe.errors import InputError
from camprobe.frames import Frames
from camprobe.hashing import generator, tensor_digest
from camprobe.isps.base import Isp
from camprobe.raw.color import decode_srgb
from camprobe.raw.frame import Raw
from camprobe.raw.sensor import Sensor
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
    """Random colours at three scales, from below black to above white, so that any change of tuning shows."""
    size, info = tuple(like.signal.shape[-2:]), like.infos[0]
    noises = (torch.rand(1, 3, *cells, generator=generator("probe", number, cells)) for cells in ((4, 4), (16, 16)))
    coarse, medium = (F.interpolate(noise, size, mode="bilinear") for noise in noises)
    fine = F.interpolate(torch.rand(1, 1, size[0] // 3, size[1] // 3, generator=generator("probe", number)), size)
    light = decode_srgb((0.8 * coarse + 0.7 * (0.3 + medium) * fine - 0.2).clamp(0, 1))
    signal = Sensor((size[0], size[1]), info).mosaic(light).signal.clamp(0, 1)
    return Raw(signal, (replace(info, box=None),)).rounded()
