"""Targeted success (section 5.1) restated in logits, where a step's effect is nearly linear."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from camprobe.attacks.gradients import log_odds, margin
from camprobe.attacks.problem import Problem
from camprobe.camera import Camera
from camprobe.cases import CONFIDENCE_TOLERANCE

_OVERSHOOT = 8.0  # a step achieves less than its gradient promises, so it aims this far past the goal
_INSET = 1.0  # how much further inside its range than necessary a protected camera is steered


@dataclass(frozen=True)
class Clearance:
    """Room for what the attack cannot see of a camera, in logits.

    Attributes:
        inset: How far inside its goal the camera must be.
        target: For a protected camera, how much further than other rivals the target class must trail.
        overshoot: For the victim, how far past the goal a step aims.
        hold_both: For a protected camera with an upper bound, steer its confidence and its lead at once. That
            costs a second backward pass; taking turns overshoots when both goals are tight.
        by_lead: For the victim, whether it is enough that the wanted class leads, without half the probability.
    """

    inset: float
    target: float = 0.0
    overshoot: float = _OVERSHOOT
    hold_both: bool = False
    by_lead: bool = False


EXACT = Clearance(0.05, by_lead=True)  # the judge's classifier differs from the attack's by rounding alone


@dataclass(frozen=True)
class Reading:
    """One camera's state, per frame.

    Attributes:
        value: The differentiable number to steer.
        need: The change in it that the next step should aim for.
        miss: How far the goal is; zero once it is met.
        also: A second number and its need, for where steering the first alone would undo it.
    """

    value: Tensor
    need: Tensor
    miss: Tensor
    also: tuple[Tensor, Tensor] | None = None


def read_victim(problem: Problem, camera: Camera, logits: Tensor, clearance: Clearance) -> Reading:
    """The goal: the victim is fooled, with more than half of the probability unless `clearance.by_lead`."""
    odds = problem.odds(logits)
    short = clearance.inset - odds.detach()
    # The second term takes over only for a model whose logits are on a far larger scale than usual.
    overshoot = logits.detach().std(1).clamp(min=clearance.overshoot)
    miss = clearance.inset - problem.lead(logits.detach()) if clearance.by_lead else short
    return Reading(odds, (short + overshoot).clamp(min=0), miss.clamp(min=0))


def read_protected(problem: Problem, camera: Camera, logits: Tensor, clearance: Clearance) -> Reading:
    """The goal: the label still leads, with a confidence within the tolerance of the clean one."""
    clean = problem.clean[camera.name].gather(1, problem.labels[:, None])[:, 0]
    low = torch.maximum(clean - CONFIDENCE_TOLERANCE, clean / 4).logit()
    high = (clean + CONFIDENCE_TOLERANCE).clamp(max=1).logit()
    half = (high - low) / 2
    odds = log_odds(logits, problem.labels)
    handicap = 0 if problem.targets is None else clearance.target * F.one_hot(problem.targets, logits.shape[1])
    lead = margin(logits + handicap, problem.labels)

    def shortfalls(inset: Tensor) -> tuple[Tensor, Tensor]:
        to_range = odds.detach().clamp(low + inset, high - inset) - odds.detach()
        return to_range, (inset / 2 - lead.detach()).clamp(min=0)

    range_miss, lead_miss = shortfalls((0.7 * half).clamp(max=clearance.inset))
    range_need, lead_need = shortfalls(half.clamp(max=clearance.inset + _INSET))
    both = high.isfinite() & clearance.hold_both
    by_lead = (lead_need > range_need.abs()) & ~both
    # Only half of the target's clearance is then insisted on, since the range is what the judge measures.
    eased = margin(logits.detach() + handicap / 2, problem.labels)
    lead_miss = torch.where(both, (lead_miss - (eased - lead.detach())).clamp(min=0), lead_miss)
    tight = both & (lead.detach() < half + _INSET)
    return Reading(
        torch.where(by_lead, lead, odds),
        torch.where(by_lead, lead_need, range_need),
        range_miss.abs() + lead_miss,
        (lead * tight, lead_need * tight) if tight.any() else None,
    )
