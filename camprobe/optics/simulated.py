"""The simulated rig: display, lens, sensor and ISP."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from camprobe.hashing import generator, seed_for
from camprobe.isps.base import Isp
from camprobe.optics.display import Display, Pictures
from camprobe.optics.lens import Lens
from camprobe.optics.render import Renderer
from camprobe.pipeline import Pipeline
from camprobe.raw.sensor import Sensor


@dataclass(frozen=True, eq=False)
class SimulatedRig(Pipeline):
    """Every capture has its own noise and misalignment, drawn from its `Shot` and the rig's `name`.

    Attributes:
        exposure: At 1, the display's white just fills the sensor on the axis.
        jitter: The deviation of the shift in pixels, and of what turn and scale move a corner by.
    """

    name: str
    lens: Lens
    isp: Isp
    sensor: Sensor
    display: Display
    exposure: float = 1.0
    jitter: float = 0.05
    repeats: int = 3

    @property
    def captures(self) -> int:
        return self.repeats

    @cached_property
    def render(self) -> Renderer:
        return Renderer(self.lens, self.sensor.size, self.display.size)

    @torch.no_grad()
    def develop(self, frames: Pictures) -> Tensor:
        seeds = [seed_for(shot.seed, self.name) for shot in frames.infos]
        draws = torch.stack([torch.randn(4, generator=generator(seed, "misalignment")) for seed in seeds])
        light = self.render(self.display.emit(frames.rounded().signal), self.jitter * draws.to(frames.signal.device))
        return self.isp.develop(self.sensor.record(self.exposure * light, seeds))

    def estimate(self, frames: Pictures) -> Tensor:
        """The lens is known exactly here. This is the mean alignment, with no noise."""
        return self.isp.estimate(self.sensor.mosaic(self.exposure * self.render(self.display.emit(frames.signal))))
