"""The optimiser behind our own attacks: move the victim while holding the other cameras still.

Each camera is reduced to one number, the log-odds of its target or label, and one gradient. A step serves all
of them at once, and therefore runs along what sets the victim apart, even from a camera that is nearly the same.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor

from camprobe.attacks.goals import Clearance, Reading, read_protected, read_victim
from camprobe.attacks.gradients import input_gradient, logits_of
from camprobe.attacks.problem import Problem
from camprobe.attacks.quick import rows_on_cpu, softness, stride, triage
from camprobe.attacks.softening import Softened
from camprobe.attacks.step import step
from camprobe.attacks.stillness import slopes
from camprobe.camera import Camera
from camprobe.choices import Start
from camprobe.frames import Frames

Sight = Callable[[Camera, Frames, Tensor], Tensor]
"""Given a camera, perturbed frames and their rows in the problem: a differentiable picture to classify."""

_DECAY = 0.96  # of the largest step, per step
_NEAR = 0.5  # the `_miss` of a fooled victim, with the others within one logit of their goals
_TIGHT = 0.7  # the largest step, as a share of the budget


@dataclass(frozen=True)
class Steering:
    """
    Attributes:
        step_size: The largest root-mean-square step at mid-grey, as a fraction of the signal range.
        momentum: The share of the victim's earlier directions that a step keeps.
        captures: Where captures are noisy, how many must meet the goals on average before a frame is finished.
        stillness: The share of each protected camera's `slopes` that a step removes.
        quick_steps: How many steps take the shortcuts of `camprobe.attacks.quick`.
    """

    steps: int
    step_size: float
    momentum: float
    start: Start
    captures: int = 1
    stillness: float = 0.0
    quick_steps: int = 0


def steer(problem: Problem, look: Sight, clearance: Callable[[Camera], Clearance], settings: Steering) -> Tensor:
    """Return each frame's first point that meets every goal, or else its nearest miss.

    Finished frames give their place in the batch to waiting ones.
    """
    signal = problem.start(settings.start)
    best, velocity = signal.clone(), torch.zeros_like(signal)
    least_miss = signal.new_full((len(problem),), torch.inf)
    taken = torch.zeros_like(problem.labels)
    cameras = (problem.victim, *problem.protected)
    latest = {camera: torch.zeros_like(signal) for camera in cameras}  # gradients
    scale = (_TIGHT * problem.epsilon / settings.step_size).clamp(max=problem.frames.step_scale())
    while len(rows := _next_rows(problem, settings, least_miss, taken)):
        batch, quick = problem[rows], taken[rows] < settings.quick_steps
        point = signal[rows].requires_grad_()
        frames, seeds = batch.frames.with_signal(point), (batch.seeds + taken[rows]).tolist()
        soft = quick * (not problem.protected) * softness(batch, scale[rows], taken[rows])
        logits = _logits(batch, frames.taken(seeds, "step"), rows, look, quick, soft, clearance(problem.victim))
        miss = _miss(readings := _read(batch, logits, clearance))
        if settings.captures > 1 and (near := miss < _NEAR).any():
            # One capture may have been lucky. More of them correct its values, and its gradients still serve.
            with torch.no_grad():
                again = [frames.taken(seeds, "step", number)[near] for number in range(1, settings.captures)]
                for scores, camera in zip(logits, cameras, strict=True):
                    others = (camera.classify(look(camera, each, rows[near])) for each in again)
                    scores[near] = sum(others, scores[near]) / settings.captures
            miss = _miss(readings := _read(batch, logits, clearance))
        closer = miss < least_miss[rows]
        best[rows[closer]], least_miss[rows[closer]] = point.detach()[closer], miss[closer]
        taken[rows] += 1
        if not (going := (miss > 0) & (taken[rows] <= settings.steps)).any():
            continue

        gradients, needs = [], []
        for camera, (reading, due) in zip(cameras, triage(batch, logits[0], readings, quick), strict=True):
            is_victim, gradient = camera is problem.victim, latest[camera][rows]
            # A warm start may fool the victim at once, which then needs a first gradient to be held.
            if (due := (due | (is_victim & (taken[rows] == 1))) & going).any():
                keep = bool(reading.also)
                fresh = input_gradient(reading.value.sum(), point, camera, must_move=is_victim, keep_graph=keep)
                gradient = latest[camera][rows] = torch.where(due.view(-1, 1, 1, 1), fresh, gradient)
            gradients.append(gradient)
            needs.append(reading.need)
            if reading.also:
                gradients.append(input_gradient(reading.also[0].sum(), point, camera, must_move=False))
                needs.append(reading.also[1])
            if settings.stillness and not is_victim:
                steepness, directions = slopes(point.detach(), gradient)
                gradients += directions.unbind(1)
                needs += (-settings.stillness * steepness).unbind(1)
        age = taken[rows] - 1 - settings.quick_steps * ~quick  # Full steps begin as long as the first quick one.
        length = torch.where(soft > 0, stride(age), 1) * _DECAY**age
        with torch.autocast(signal.device.type, enabled=False):
            signal[rows], velocity[rows] = step(
                batch,
                point.detach(),
                torch.stack(gradients, 1),
                torch.stack(needs, 1),
                settings.momentum * velocity[rows],
                settings.step_size * length,
                scale[rows],
            )
    return best


def _next_rows(problem: Problem, settings: Steering, least_miss: Tensor, taken: Tensor) -> Tensor:
    going = (least_miss > 0) & (taken <= settings.steps)
    if settings.quick_steps and going.is_cpu:
        return rows_on_cpu(going, least_miss, problem.batch_size)
    return going.nonzero()[: problem.batch_size, 0]


def _logits(
    batch: Problem, frames: Frames, rows: Tensor, look: Sight, quick: Tensor, soft: Tensor, clearance: Clearance
) -> list[Tensor]:
    """Return each camera's logits, victim first. A camera that is not looked at is taken to be as it was when clean."""
    picture = look(batch.victim, frames, rows)
    with Softened(soft) if soft.any() else nullcontext():
        logits = [batch.victim.classify(picture).clone()]
    watched = (~quick | (read_victim(batch, batch.victim, logits[0], clearance).miss == 0)).nonzero()[:, 0]
    for camera in batch.protected:
        logits.append(logits_of(batch.clean[camera.name]))
        if len(watched):
            logits[-1][watched] = camera.classify(look(camera, frames[watched], rows[watched]))
    return logits


def distance_to_goals(problem: Problem, logits: list[Tensor], clearance: Callable[[Camera], Clearance]) -> Tensor:
    """Take each camera's logits, victim first."""
    return _miss(_read(problem, logits, clearance))


def _read(problem: Problem, logits: list[Tensor], clearance: Callable[[Camera], Clearance]) -> list[Reading]:
    return [
        (read_victim if camera is problem.victim else read_protected)(problem, camera, scores, clearance(camera))
        for camera, scores in zip((problem.victim, *problem.protected), logits, strict=True)
    ]


def _miss(readings: list[Reading]) -> Tensor:
    """Zero where every goal is met. A fooled victim ranks before any that is not."""
    victim, *protected = (reading.miss for reading in readings)
    drift = sum(protected, torch.zeros_like(victim))
    return torch.where(victim > 0, 1 + victim, drift / (1 + drift))
