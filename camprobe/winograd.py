"""3×3 convolutions with frozen weights by Winograd's F(4×4, 3×3), which PyTorch lacks on a CPU.

It takes a quarter of the multiplications (Lavin and Gray, 2016), and differs from the plain result by rounding.
"""

from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# With fewer channels the transforms cost more than they save; with more, reading the larger weights does.
_CHANNELS = range(96, 385)
_B = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_G = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_A = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
_INPUT, _WEIGHT, _OUTPUT = (torch.kron(one_axis, one_axis) for one_axis in (_B, _G, _A))


def use_winograd(network: nn.Module) -> None:
    """Switch over, in place, every convolution that gains by it."""
    for module in network.modules():
        if type(module) is nn.Conv2d and module.in_channels in _CHANNELS and module.out_channels in _CHANNELS:
            shape = module.kernel_size, module.stride, module.padding, module.dilation
            if shape == ((3, 3), (1, 1), (1, 1), (1, 1)) and module.groups == 1 and module.padding_mode == "zeros":
                module.__class__ = _Winograd


class _Winograd(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        plain = self.weight.requires_grad or not maps.is_cpu or torch.is_autocast_enabled("cpu")
        return super().forward(maps) if plain else _Convolve.apply(maps, self.bias, *self.transformed)

    @cached_property
    @torch.inference_mode(False)
    def transformed(self) -> tuple[Tensor, ...]:
        """The weights of the forward and of the backward pass, each 36×in×out."""
        both = self.weight.permute(2, 3, 1, 0), self.weight.flip(2, 3).permute(2, 3, 0, 1)
        return tuple((_WEIGHT @ weight.reshape(9, -1)).view(36, *weight.shape[2:]) for weight in both)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, bias: Tensor | None, weight: Tensor, transposed: Tensor) -> Tensor:
        ctx.transposed = transposed
        return _convolve(maps, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return _convolve(gradient, ctx.transposed, None), None, None, None


def _convolve(maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    count, channels, height, width = maps.shape
    down, across = -(-height // 4), -(-width // 4)
    padded = F.pad(maps.permute(0, 2, 3, 1), (0, 0, 1, 4 * across - width + 1, 1, 4 * down - height + 1))
    tiles = padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(4, 5, 0, 1, 2, 3).reshape(36, -1)
    products = torch.bmm((_INPUT @ tiles).view(36, -1, channels), weight)
    if bias is not None:
        products[7] += bias  # the one product that every output of a tile takes once
    result = (_OUTPUT @ products.view(36, -1)).view(4, 4, count, down, across, -1).permute(2, 5, 3, 0, 4, 1)
    whole = torch.empty(count, result.shape[1], 4 * down, 4 * across, memory_format=torch.channels_last)
    whole.view(result.shape).copy_(result)
    return whole if (4 * down, 4 * across) == (height, width) else whole[..., :height, :width].clone()
