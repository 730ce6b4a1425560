"""What a defence against zoom learns from."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class ZoomedBatch:
    """Zoomed pictures beside their unzoomed ones. A label of -1 is not known."""

    zoomed: Tensor
    clean: Tensor
    labels: Tensor
    names: tuple[str, ...]

    def to(self, device: torch.device | str) -> ZoomedBatch:
        return ZoomedBatch(self.zoomed.to(device), self.clean.to(device), self.labels.to(device), self.names)
