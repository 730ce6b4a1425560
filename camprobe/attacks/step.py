"""One Gauss-Newton step: the smallest change that, to first order, gives every steered number its need."""

import torch
import torch.nn.functional as F
from torch import Tensor

from camprobe.attacks.problem import Problem

_RIDGE = 0.005  # bounds the step when two cameras' gradients nearly coincide


def step(
    problem: Problem, signal: Tensor, gradients: Tensor, needs: Tensor, velocity: Tensor, limit: Tensor, scale: Tensor
) -> tuple[Tensor, Tensor]:
    """Take each frame's gradients and needed changes by camera, victim first. Return the next signal and velocity.

    `limit` is each frame's largest root-mean-square step, before each pixel's is multiplied by its `scale`.
    """
    gradients = (gradients * scale[:, None]).flatten(2)
    peaks = gradients.abs().amax(2).clamp(min=1e-30)  # divided out first, since squares could underflow
    norms = (gradients / peaks[..., None]).norm(dim=2).clamp(min=1)
    gradients, needs = gradients / (peaks * norms)[..., None], needs / (peaks * norms)
    velocity = velocity + gradients[:, 0].view_as(signal)
    directions = torch.cat([F.normalize(velocity.flatten(1))[:, None], gradients[:, 1:]], 1)
    # Halfway between the gradient and its sign: a few strong pixels soon saturate.
    strength = gradients.square().mean(1, keepdim=True).sqrt()
    spread = (strength + 0.1 * strength.mean(2, keepdim=True)).rsqrt()

    def solve(weights: Tensor) -> Tensor:
        moves = directions * weights
        effects = gradients @ moves.mT
        # Momentum may point across the present gradient; sizing by that would make the step explode.
        plain = gradients[:, 0] * weights[:, 0]
        effects[:, 0, 0] = (plain * gradients[:, 0]).sum(1)
        reach = limit * effects[:, 0, 0] / _rms(plain)
        wanted = torch.cat([torch.minimum(needs[:, 0], reach)[:, None], needs[:, 1:]], 1)
        ridge = torch.diag_embed(_RIDGE * effects.diagonal(dim1=1, dim2=2) + 1e-12)
        change = (torch.linalg.solve(effects + ridge, wanted)[:, None] @ moves)[:, 0]
        return (change * (limit / _rms(change)).clamp(max=1)[:, None]).view_as(signal)

    low, high = problem.bounds
    free = solve(spread)
    blocked = ((signal <= low) & (free < 0)) | ((signal >= high) & (free > 0))
    return problem.project(signal + scale * solve(spread * ~blocked.flatten(1)[:, None])), velocity


def _rms(values: Tensor) -> Tensor:
    return values.square().mean(1).sqrt().clamp(min=1e-20)
