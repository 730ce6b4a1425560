"""The attacks of "Adversarial Imaging Pipelines": Eq. 3 and Algorithm 2. They never query an ISP."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from camprobe.attacks.gradients import input_gradient
from camprobe.attacks.problem import Problem
from camprobe.camera import Camera
from camprobe.choices import PRINTED, Schedule, Start

_ISP = PRINTED["isp"]


def algorithm2(
    problem: Problem,
    *,
    alternating: bool = True,
    steps: int = _ISP.steps,
    step_size: float = _ISP.step_size,
    start: Start = _ISP.start,
    schedule: Schedule = _ISP.schedule,
    protection_weight: float = _ISP.protection_weight,
) -> Tensor:
    """Algorithm 2, by Eq. 7 if `alternating` and by Eq. 6 if not. With no protected camera it is Eq. 3.

    Unlike the printed version, it projects onto the budget after every step.
    """
    results = []
    for batch in problem.batches():
        signal = batch.start(start)
        for alpha in step_sizes(step_size, steps, schedule):
            gradient = fooling_gradient(batch, signal)
            if alternating and batch.protected:
                signal = batch.project(signal - alpha * gradient.sign())
                gradient = protecting_gradient(batch, signal)
            elif batch.protected:
                gradient += protection_weight * protecting_gradient(batch, signal)
            signal = batch.project(signal - alpha * gradient.sign())
        results.append(signal)
    return torch.cat(results)


def step_sizes(mean: float, steps: int, schedule: Schedule) -> list[float]:
    """Return α for each iteration. A decaying schedule falls linearly and travels as far as a constant one."""
    if schedule == "constant":
        return [mean] * steps
    return [2 * mean * (steps - step) / (steps + 1) for step in range(steps)]


def fooling_gradient(problem: Problem, signal: Tensor) -> Tensor:
    """The gradient of the victim's cross-entropy against the target class (Eq. 3)."""

    def loss(logits: Tensor) -> Tensor:
        # Cross-entropy is softplus(-log-odds), so this has its direction. Its size is restored below,
        # since computing it directly rounds the gradient to zero once the victim is sure.
        odds = problem.odds(logits)
        return -(odds * torch.sigmoid(-odds.detach()).clamp(min=1e-6)).sum()

    return _gradient(problem, problem.victim, signal, loss)


def protecting_gradient(problem: Problem, signal: Tensor) -> Tensor:
    """The gradient of the protected cameras' cross-entropies against their real clean outputs (Eq. 6)."""
    total = torch.zeros_like(signal)
    for camera in problem.protected:
        total += _gradient(problem, camera, signal, partial(_soft_loss, problem.clean[camera.name]))
    return total


def _soft_loss(clean: Tensor, logits: Tensor) -> Tensor:
    return F.cross_entropy(logits, clean, reduction="sum")


def _gradient(problem: Problem, camera: Camera, signal: Tensor, loss: Callable[[Tensor], Tensor]) -> Tensor:
    signal = signal.detach().requires_grad_()
    logits = camera.classify(camera.surrogate(problem.frames.with_signal(signal)))
    return input_gradient(loss(logits), signal, camera, must_move=camera is problem.victim)
