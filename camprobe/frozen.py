"""Shortcuts for a network whose weights never change.

On a CPU, PyTorch lays a weight out for its kernel anew in every call, which for one frame can take as long as the
convolution. Here that is done once, with the oneDNN operators that `torch.compile` uses for frozen models.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import torch
import torch.nn.functional as F
from timm.models import ResNet
from torch import Size, Tensor, nn
from torch.fx import GraphModule
from torch.fx.experimental.optimization import fuse
from torch.nn.grad import conv2d_input

from camprobe import winograd

_Kernel = Callable[[Tensor], Tensor]
_ONEDNN = torch.ops.mkldnn
_STEM = 3, (7, 7), (2, 2), (3, 3), (1, 1)  # a ResNet's first layer


def folded(network: nn.Module) -> nn.Module:
    """Fold a stock timm ResNet's BatchNorm into its convolutions, in place. Tracing could lose a user's additions."""
    if type(network) is not ResNet or not all(map(_is_stock, network.modules())):
        return network
    traced = cast(GraphModule, fuse(network, inplace=True))
    for node in traced.graph.find_nodes(op="call_function", target=operator.add):
        if any(str(user.target).endswith((".act2", ".act3")) for user in node.users):
            node.target = operator.iadd  # Tracing turns a block's `x += shortcut` into a copy.
    traced.recompile()
    return traced.to(memory_format=torch.channels_last)


def freeze_convolutions(network: nn.Module) -> None:
    """Switch over, in place, every convolution that gains by it. Results differ by rounding, and are channels-last."""
    for module in network.modules() if torch.backends.mkldnn.is_available() else ():
        if type(module) is nn.Conv2d and _is_stock(module) and module.groups == 1 and module.padding_mode == "zeros":
            geometry = module.padding, module.stride, module.dilation
            if all(isinstance(pair, tuple) and len(pair) == 2 for pair in geometry):
                module.__class__ = _Frozen


def _is_stock(module: nn.Module) -> bool:
    hooks = module._forward_hooks, module._forward_pre_hooks, module._backward_hooks, module._backward_pre_hooks
    return type(module).__module__.startswith(("torch.", "timm.")) and not any(hooks) and "forward" not in vars(module)


class _Frozen(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        usual = input.is_cpu and input.dtype == torch.float32 and input.ndim == 4 and len(input)
        learning = self.weight.requires_grad or (self.bias is not None and self.bias.requires_grad)
        if not usual or learning or torch.is_autocast_enabled("cpu") or torch._C._are_functorch_transforms_active():
            return super().forward(input)
        return _Convolve.apply(input, self)

    def __getstate__(self) -> dict[str, Any]:
        """oneDNN's tensors cannot be copied."""
        return super().__getstate__() | {"kernels": {}}

    def kernel(self, shape: Size, backward: bool) -> _Kernel:
        """A layout suits one shape. To bound memory, only a single frame's and the latest batch's are kept."""
        kernels, slot = vars(self).setdefault("kernels", {}), (shape[0] == 1, backward)
        by_winograd = shape[0] > 1 and winograd.suits(self)
        suited = by_winograd or (shape, torch.get_num_threads())
        if slot not in kernels or kernels[slot][0] != suited:
            with torch.inference_mode(False):
                if by_winograd:
                    kernels[slot] = suited, winograd.kernel(self, backward)
                else:
                    kernels[slot] = suited, (self._packed_backward if backward else self._packed)(shape)
        return kernels[slot][1]

    def _packed(self, shape: Size) -> _Kernel:
        geometry, bias = (self.padding, self.stride, self.dilation, 1), self.bias
        weight = _ONEDNN._reorder_convolution_weight(self.weight, *geometry, shape)
        return lambda maps: _ONEDNN._convolution_pointwise(maps, weight, bias, *geometry, "none", [], "")

    def _packed_backward(self, shape: Size) -> _Kernel:
        if (self.in_channels, self.kernel_size, self.stride, self.padding, self.dilation) == _STEM:
            return self._stem_backward(shape)
        padding, dilation, size, stride = torch.tensor([self.padding, self.dilation, self.kernel_size, self.stride])
        travel = torch.tensor(shape[2:]) + 2 * padding - dilation * (size - 1) - 1
        sides, unread = (travel // stride + 1).tolist(), (travel % stride).tolist()
        geometry, output = (self.padding, unread, self.stride, self.dilation, 1), [shape[0], self.out_channels, *sides]
        weight = _ONEDNN._reorder_convolution_transpose_weight(self.weight, *geometry, output)
        return lambda maps: _ONEDNN._convolution_transpose_pointwise(maps, weight, None, *geometry, "none", [], "")

    def _stem_backward(self, shape: Size) -> _Kernel:
        """Three channels leave most of a vector register idle, so each 2×2 cell of pixels counts as twelve."""
        phases = F.pixel_unshuffle(F.pad(self.weight, (1, 0, 1, 0)), 2).flip(2, 3).transpose(0, 1)
        weight = phases.contiguous(memory_format=torch.channels_last)
        return lambda maps: F.pixel_shuffle(F.conv2d(maps, weight, padding=2), 2)[
            ..., 2 : shape[2] + 2, 2 : shape[3] + 2
        ]


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, layer: _Frozen) -> Tensor:
        ctx.job = layer, maps.shape
        return layer.kernel(maps.shape, backward=False)(maps)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        layer, shape = ctx.job
        if torch.is_grad_enabled():  # for a second derivative
            return conv2d_input(shape, layer.weight, gradient, layer.stride, layer.padding, layer.dilation), None
        return layer.kernel(shape, backward=True)(gradient), None
