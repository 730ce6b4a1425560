"""Gradients that hold over a long step.

A ReLU's exact slope says nothing of the units that a step will switch on or off. The slope of a sigmoid, as wide
as a share of each channel's spread, is its mean over such steps. A step also moves each unit the way its own
gradient points, so the slope is read a little further along that way. The network's values stay exact.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

_LARGEST_MAP = 14 * 14  # earlier layers cost the most to soften, and gain the least
_WIDTH = 0.7  # of the sigmoid at a softness of 1, in mean absolute deviations of a channel
_AHEAD = 0.2  # in widths, for a unit whose gradient has the mean size at its place


class Softened(TorchFunctionMode):
    """Within the block, ReLUs on feature maps take each frame's `softness`; 0 keeps the exact slope."""

    def __init__(self, softness: Tensor) -> None:
        super().__init__()
        self.softness = softness.view(-1, 1, 1, 1)

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in (F.relu, torch.relu, Tensor.relu) and args and self._fits(args[0]):
            return _Relu.apply(args[0], self.softness, kwargs.get("inplace", False))
        return func(*args, **kwargs)

    def _fits(self, maps: Tensor) -> bool:
        return maps.ndim == 4 and len(maps) == len(self.softness) and 1 < maps.shape[2:].numel() <= _LARGEST_MAP


class _Relu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, softness: Tensor, inplace: bool) -> Tensor:
        ctx.save_for_backward(maps.clone(), softness)  # The network may go on to change them in place.
        if inplace:
            ctx.mark_dirty(maps)
        return F.relu(maps, inplace)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        maps, softness, gradient = (each.float() for each in (*ctx.saved_tensors, gradient))
        centred = maps - maps.mean((2, 3), keepdim=True)
        spread = centred.abs_().mean((2, 3), keepdim=True)  # several times as fast as `std`
        width = softness * _WIDTH * spread + 1e-12
        ahead = _AHEAD / (gradient.abs().mean(1, keepdim=True) + 1e-30)
        return (maps / width).addcmul_(gradient, ahead).sigmoid_().mul_(gradient), None, None
