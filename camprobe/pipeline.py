"""What lies between an attack's frames and the classifier: an ISP, or a whole rig."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor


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
