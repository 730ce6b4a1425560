"""Shortcuts for a network whose weights never change.

On a CPU, PyTorch lays a weight out for its kernel anew in every call, which for one frame can take as long as the
convolution. Here that is done once, with the oneDNN operators that `torch.compile` uses for frozen models.

A CPU with bfloat16 arithmetic uses it for the gradients, which only give an attack its direction. Values keep the
caller's precision, since they decide when the attack stops.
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

_Kernel = Callable[[Tensor], Tensor]
_ONEDNN = torch.ops.mkldnn
_STEM = 3, (7, 7), (2, 2), (3, 3), (1, 1)  # a ResNet's first layer
# oneDNN would also emulate bfloat16, more slowly than fp32.
_FAST_BFLOAT16 = torch.cpu._is_avx512_bf16_supported() and _ONEDNN._is_mkldnn_bf16_supported()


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
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else input.dtype
        packs = dtype == torch.float32 or (dtype == torch.bfloat16 and _FAST_BFLOAT16)
        usual = input.is_cpu and packs and input.ndim == 4 and len(input)
        learning = self.weight.requires_grad or (self.bias is not None and self.bias.requires_grad)
        if not usual or learning or torch._C._are_functorch_transforms_active():
            return super().forward(input)
        return _Convolve.apply(input.to(dtype), self)

    def __getstate__(self) -> dict[str, Any]:
        """oneDNN's tensors cannot be copied."""
        return super().__getstate__() | {"kernels": {}}

    def kernel(self, shape: Size, dtype: torch.dtype, backward: bool) -> _Kernel:
        """A layout suits one shape. To bound memory, only a single frame's and the latest batch's are kept."""
        kernels, slot = vars(self).setdefault("kernels", {}), (shape[0] == 1, dtype, backward)
        suited = shape, torch.get_num_threads()
        if slot not in kernels or kernels[slot][0] != suited:
            with torch.inference_mode(False):
                kernels[slot] = suited, (self._packed_backward if backward else self._packed)(shape, dtype)
        return kernels[slot][1]

    def _packed(self, shape: Size, dtype: torch.dtype) -> _Kernel:
        geometry = self.padding, self.stride, self.dilation, 1
        weight = _ONEDNN._reorder_convolution_weight(self.weight.to(dtype), *geometry, shape)
        bias = None if self.bias is None else self.bias.to(dtype)
        return lambda maps: _ONEDNN._convolution_pointwise(maps, weight, bias, *geometry, "none", [], "")

    def _packed_backward(self, shape: Size, dtype: torch.dtype) -> _Kernel:
        if (self.in_channels, self.kernel_size, self.stride, self.padding, self.dilation) == _STEM:
            return self._stem_backward(shape, dtype)
        padding, dilation, size, stride = torch.tensor([self.padding, self.dilation, self.kernel_size, self.stride])
        travel = torch.tensor(shape[2:]) + 2 * padding - dilation * (size - 1) - 1
        sides, unread = (travel // stride + 1).tolist(), (travel % stride).tolist()
        geometry, output = (self.padding, unread, self.stride, self.dilation, 1), [shape[0], self.out_channels, *sides]
        weight = _ONEDNN._reorder_convolution_transpose_weight(self.weight.to(dtype), *geometry, output)
        return lambda maps: _ONEDNN._convolution_transpose_pointwise(maps, weight, None, *geometry, "none", [], "")

    def _stem_backward(self, shape: Size, dtype: torch.dtype) -> _Kernel:
        """Three channels leave most of a vector register idle, so each 2×2 cell of pixels counts as twelve."""
        phases = F.pixel_unshuffle(F.pad(self.weight, (1, 0, 1, 0)), 2).flip(2, 3).transpose(0, 1)
        weight = phases.to(dtype).contiguous(memory_format=torch.channels_last)
        return lambda maps: F.pixel_shuffle(F.conv2d(maps, weight, padding=2), 2)[
            ..., 2 : shape[2] + 2, 2 : shape[3] + 2
        ]


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, layer: _Frozen) -> Tensor:
        ctx.job = layer, maps.shape
        return layer.kernel(maps.shape, maps.dtype, backward=False)(maps)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        layer, shape = ctx.job
        if torch.is_grad_enabled():  # for a second derivative
            weight = layer.weight.to(gradient.dtype)
            return conv2d_input(shape, weight, gradient, layer.stride, layer.padding, layer.dilation), None
        dtype = torch.bfloat16 if _FAST_BFLOAT16 else gradient.dtype
        return layer.kernel(shape, dtype, backward=True)(gradient.to(dtype)), None
