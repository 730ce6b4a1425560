"""The optimiser behind our own attacks: move the victim while holding the other cameras still.

Each camera is reduced to one number, the log-odds of its target or label, and one gradient. A step is the
smallest change that, to first order, gives every number the change that it needs (a Gauss-Newton step).
It therefore runs along what sets the victim apart, even from a camera that is nearly the same.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from camprobe.attacks.goals import Clearance, Reading, read_protected, read_victim
from camprobe.attacks.gradients import input_gradient
from camprobe.attacks.problem import Problem, Start
from camprobe.attacks.stillness import slopes
from camprobe.camera import Camera
from camprobe.frames import Frames

Look = Callable[[Camera, Frames, Tensor], Tensor]
"""Given a camera, perturbed frames and their rows in the problem: a differentiable picture to classify."""

_DECAY = 0.96  # of the largest step, per step
_NEAR = 0.5  # the `_miss` of a fooled victim, with the others within one logit of their goals
_RIDGE = 0.005  # bounds the step when two cameras' gradients nearly coincide


@dataclass(frozen=True)
class Steering:
    """
    Attributes:
        step_size: The largest root-mean-square step at mid-grey, as a fraction of the signal range.
        momentum: The share of the victim's earlier directions that a step keeps.
        captures: Where captures are noisy, how many must meet the goals on average before a frame is finished.
        stillness: The share of each protected camera's `slopes` that a step removes.
    """

    steps: int
    step_size: float
    momentum: float
    start: Start | Tensor
    captures: int = 1
    stillness: float = 0.0


def steer(problem: Problem, look: Look, clearance: Callable[[Camera], Clearance], settings: Steering) -> Tensor:
    """Return each frame's first point that meets every goal, or else its nearest miss.

    Finished frames give their place in the batch to waiting ones.
    """
    signal = problem.start(settings.start)
    best, velocity = signal.clone(), torch.zeros_like(signal)
    least_miss = signal.new_full((len(problem),), torch.inf)
    taken = torch.zeros_like(problem.labels)
    cameras = (problem.victim, *problem.protected)
    while len(rows := ((least_miss > 0) & (taken <= settings.steps)).nonzero()[: problem.batch_size, 0]):
        batch = problem[rows]
        point = signal[rows].requires_grad_()
        frames = batch.frames.with_signal(point)
        seeds = (batch.seeds + taken[rows]).tolist()
        logits = [camera.classify(look(camera, frames.taken(seeds, "step"), rows)).clone() for camera in cameras]
        miss = _miss(readings := _read(batch, logits, clearance))
        if settings.captures > 1 and (near := miss < _NEAR).any():
            # One capture may have been lucky. More of them correct its values, and its gradients still serve.
            with torch.no_grad():
                again = [frames.taken(seeds, "step", number)[near] for number in range(1, settings.captures)]
                for own, camera in zip(logits, cameras, strict=True):
                    own[near] = sum((camera.classify(look(camera, each, rows[near])) for each in again), own[near])
                    own[near] /= settings.captures
            miss = _miss(readings := _read(batch, logits, clearance))
        closer = miss < least_miss[rows]
        best[rows[closer]], least_miss[rows[closer]] = point.detach()[closer], miss[closer]
        taken[rows] += 1
        if ((miss == 0) | (taken[rows] > settings.steps)).all():
            continue
        gradients, needs = _constraints(cameras, readings, point, settings.stillness)
        with torch.autocast(signal.device.type, enabled=False):
            signal[rows], velocity[rows] = _step(
                batch,
                point.detach(),
                torch.stack(gradients, 1),
                torch.stack(needs, 1),
                settings.momentum * velocity[rows],
                settings.step_size * _DECAY ** (taken[rows] - 1),
            )
    return best


def _constraints(
    cameras: tuple[Camera, ...], readings: list[Reading], point: Tensor, stillness: float
) -> tuple[list[Tensor], list[Tensor]]:
    """Return the gradient and the needed change of every number to steer, the victim's first."""
    gradients, needs = [], []
    for camera, reading in zip(cameras, readings, strict=True):
        is_victim = camera is cameras[0]
        own = input_gradient(reading.value.sum(), point, camera, must_move=is_victim, keep_graph=bool(reading.also))
        gradients.append(own)
        needs.append(reading.need)
        if reading.also:
            gradients.append(input_gradient(reading.also[0].sum(), point, camera, must_move=False))
            needs.append(reading.also[1])
        if stillness and not is_victim:
            steepness, directions = slopes(point.detach(), own)
            gradients += directions.unbind(1)
            needs += (-stillness * steepness).unbind(1)
    return gradients, needs


def distance_to_goals(problem: Problem, logits: list[Tensor], clearance: Callable[[Camera], Clearance]) -> Tensor:
    """Take each camera's logits, victim first."""
    return _miss(_read(problem, logits, clearance))


def _read(problem: Problem, logits: list[Tensor], clearance: Callable[[Camera], Clearance]) -> list[Reading]:
    return [
        (read_victim if camera is problem.victim else read_protected)(problem, camera, own, clearance(camera))
        for camera, own in zip((problem.victim, *problem.protected), logits, strict=True)
    ]


def _miss(readings: list[Reading]) -> Tensor:
    """Zero where every goal is met. A fooled victim ranks before any that is not."""
    victim, *protected = (reading.miss for reading in readings)
    drift = sum(protected, torch.zeros_like(victim))
    return torch.where(victim > 0, 1 + victim, drift / (1 + drift))


def _step(
    problem: Problem, signal: Tensor, gradients: Tensor, needs: Tensor, velocity: Tensor, limit: Tensor
) -> tuple[Tensor, Tensor]:
    """Take each frame's gradients and needed changes by camera, victim first. Return the next signal and velocity."""
    scale = problem.frames.step_scale()
    gradients = (gradients.transpose(0, 1) * scale).transpose(0, 1).flatten(2)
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
        step = (torch.linalg.solve(effects + ridge, wanted)[:, None] @ moves)[:, 0]
        return (step * (limit / _rms(step)).clamp(max=1)[:, None]).view_as(signal)

    low, high = problem.bounds
    step = solve(spread)
    blocked = ((signal <= low) & (step < 0)) | ((signal >= high) & (step > 0))
    return problem.project(signal + scale * solve(spread * ~blocked.flatten(1)[:, None])), velocity


def _rms(values: Tensor) -> Tensor:
    return values.square().mean(1).sqrt().clamp(min=1e-20)
