"""What lies between an attack's frames and the classifier: an ISP, or a whole rig."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor

from camprobe.frames import Frames
from camprobe.view import View


class Pipeline(ABC):
    @abstractmethod
    def develop(self, frames: Any) -> Tensor:
        """Return what the deployed thing gives for whole counts: B×3×H×W in [0, 1], with no gradient."""

    @abstractmethod
    def estimate(self, frames: Any) -> Tensor:
        """Return the best differentiable guess at `develop` that needs no training."""

    @property
    def captures(self) -> int | None:
        """How many fresh captures of a frame decide about it; nothing if every capture is the same."""
        return None

    @property
    def view(self) -> View:
        """How its output lies on the frame."""
        return View()

    def run(self, frames: Any) -> Tensor:
        """`develop` frames as they are stored."""
        return self.develop(frames.rounded().active())

    @torch.no_grad()
    def pair(self, frames: Frames) -> tuple[Frames, Tensor]:
        """Return what a proxy learns from: the active frames, and the real pictures laid back onto them."""
        rgb, active = self.run(frames), frames.rounded().active()
        return active, rgb if self.view == View() else self.view.undo(rgb, self.estimate(active))
