"""3×3 convolutions with frozen weights by Winograd's F(4×4, 3×3), which PyTorch lacks on a CPU.

It takes a quarter of the multiplications (Lavin and Gray, 2016), and differs from the plain result by rounding.
"""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# With fewer channels the transforms cost more than they save; with more, reading the larger weights does.
_CHANNELS = range(96, 513)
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


def suits(layer: nn.Conv2d) -> bool:
    """Whether a batch gains by it. A single frame has too few tiles."""
    geometry = layer.kernel_size, layer.stride, layer.padding, layer.dilation
    wide = layer.in_channels in _CHANNELS and layer.out_channels in _CHANNELS
    return wide and geometry == ((3, 3), (1, 1), (1, 1), (1, 1))


def kernel(layer: nn.Conv2d, backward: bool) -> Callable[[Tensor], Tensor]:
    """Return the layer's convolution, or the one that takes its gradient back."""
    weight = layer.weight.flip(2, 3).permute(2, 3, 0, 1) if backward else layer.weight.permute(2, 3, 1, 0)
    transformed = (_WEIGHT @ weight.reshape(9, -1)).view(36, *weight.shape[2:])
    return partial(_convolve, weight=transformed, bias=None if backward else layer.bias)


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
