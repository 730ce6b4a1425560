"""The sRGB curve and the colour steps that every plain ISP shares."""

import torch
from torch import Tensor

# A clipped pixel has no gradient, so an attack could never start on a white or black frame.
# This much passes straight through; it changes no value.
_LEAK = 0.01


def decode_srgb(encoded: Tensor) -> Tensor:
    return torch.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


class _Encode(torch.autograd.Function):
    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, linear: Tensor) -> Tensor:
        clipped = linear.clamp(0, 1)
        toe = clipped.clamp(max=0.0031308)
        shoulder = clipped.clamp(min=0.0031308)
        power = shoulder.log().div_(2.4).exp_().mul_(1.055)
        ctx.save_for_backward(linear, shoulder, power)
        return (power + toe.mul_(12.92)).sub_(1.055 * 0.0031308 ** (1 / 2.4)).clamp_(0, 1)

    @staticmethod
    def backward(ctx: torch.autograd.function.FunctionCtx, gradient: Tensor) -> Tensor:
        linear, shoulder, power = ctx.saved_tensors  # type: ignore[attr-defined]
        slope = (power / shoulder).div_(2.4).masked_fill_(linear < 0.0031308, 12.92)
        return slope.masked_fill_((linear < 0) | (linear > 1), _LEAK).mul_(gradient)


def encode_srgb(linear: Tensor) -> Tensor:
    """Clip to [0, 1] and apply the sRGB curve. The gradient is finite and non-zero everywhere."""
    return _Encode.apply(linear)


def apply_matrix(matrix: Tensor, rgb: Tensor) -> Tensor:
    """Multiply every pixel of B×3×H×W by its frame's matrix, B×3×3."""
    with torch.autocast(rgb.device.type, enabled=False):
        return (matrix @ rgb.float().flatten(2)).view(rgb.shape)


def render(camera_rgb: Tensor, white_balance: Tensor, color_matrix: Tensor) -> Tensor:
    """Turn linear camera RGB (B×3×H×W) into sRGB, given B×3 gains and B×3×3 matrices."""
    balanced = camera_rgb * white_balance[:, :, None, None]
    # Clipping before the matrix keeps blown highlights white and not magenta.
    excess = (balanced.detach() - 1).clamp_(min=0)
    clipped = torch.lerp(balanced, balanced.detach(), (excess > 0) * (1 - _LEAK)) - excess
    return encode_srgb(apply_matrix(color_matrix, clipped))
