"""The optimiser's first steps, which spend a classifier pass only where it is needed and go as far as one can.

With cameras to protect, those are looked at only once the victim is fooled, and get a new gradient only if they
have drifted. With none, the steps are long, and their gradients softened to hold over that length.
"""

from dataclasses import replace

import torch
from torch import Tensor

from camprobe.attacks.goals import Reading
from camprobe.attacks.problem import Problem

_FAR = 10.0  # a miss, in logits, that one step seldom closes
_THREADS_PER_FRAME = 4
_HELD = 2.0  # the log-odds to which a fooled victim is steered while other cameras are mended
_DRIFTING = 1.0  # the need from which a camera that still meets its goal is steered too
_TEMPERATURE = 2.2  # of the logits in a long step, which then lowers the next rivals along with the label
_FADING = 0.8  # of the softness, per step


def rows_on_cpu(going: Tensor, least_miss: Tensor, batch_size: int) -> Tensor:
    """Choose the frames of the next step among those still `going`.

    A backward pass runs for a whole batch, even if one frame needs it. So on few cores, where a small batch is
    nearly as fast, frames that may be about to finish go apart.
    """
    far, apart = going & (least_miss > _FAR), max(1, torch.get_num_threads() // _THREADS_PER_FRAME)
    return far.nonzero()[:batch_size, 0] if far.any() else going.nonzero()[: min(apart, batch_size), 0]


def softness(problem: Problem, scale: Tensor, taken: Tensor) -> Tensor:
    """Return each frame's share of `Softened`: less after each step, and less where the budget shortens a step."""
    return _FADING**taken * (scale / problem.frames.step_scale()).mean((1, 2, 3))


def stride(taken: Tensor) -> Tensor:
    """Return how many times the usual length a softened step has."""
    return 1 + 0.5**taken


def _alone(problem: Problem, logits: Tensor, victim: Reading, quick: Tensor) -> Reading:
    """Return what to steer with no camera to protect. A softened gradient gives a direction, but not a distance."""
    value = victim.value if problem.targets is None else _TEMPERATURE * problem.odds(logits / _TEMPERATURE)
    return Reading(torch.where(quick, value, victim.value), torch.where(quick, torch.inf, victim.need), victim.miss)


def triage(problem: Problem, logits: Tensor, readings: list[Reading], quick: Tensor) -> list[tuple[Reading, Tensor]]:
    """Return what to steer for each camera, and which frames need a new gradient of it. `logits` are the victim's."""
    victim, *protected = readings
    fooled = victim.miss == 0
    if not protected:
        return [(_alone(problem, logits, victim, quick), ~quick | ~fooled)]
    # Lowering the label's logit carries over to other cameras, and raising the target's hardly does.
    label = logits.gather(1, problem.labels[:, None])[:, 0] - logits.mean(1)
    held = (_HELD - victim.value.detach()).clamp(min=0).minimum(victim.need)
    victim = Reading(victim.value + quick * label, torch.where(quick & fooled, held, victim.need), victim.miss)
    found = [(victim, ~quick | ~fooled)]
    for reading in protected:
        due = ~quick | (fooled & ((reading.miss > 0) | (reading.need.abs() > _DRIFTING)))
        found.append((replace(reading, need=reading.need * due), due))
    return found
