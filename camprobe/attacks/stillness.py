"""Make a camera's answer insensitive to the small misalignments between its captures.

To first order, moving the picture x by a little changes a log-odds by g·Dx, for its gradient g and the
motion's derivative D. That slope is linear in x, so it can be steered to zero like any other number, with the
gradient Dᵀg and with no further pass through the classifier.
"""

import torch
from torch import Tensor


def slopes(signal: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
    """Return B×4 slopes, for two shifts, a change of scale and a turn, and their B×4×C×H×W gradients."""
    down, across = torch.gradient(gradient, dim=(2, 3))
    y, x = (torch.linspace(-1, 1, side, device=signal.device) for side in signal.shape[-2:])
    y = y[:, None]
    directions = -torch.stack([across, down, x * across + y * down, x * down - y * across], 1)
    centred = signal - signal.mean((2, 3), keepdim=True)
    return (directions * centred[:, None]).sum((2, 3, 4)), directions
