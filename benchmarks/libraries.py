"""Targeted L∞ attacks from torchattacks, Foolbox and ART, behind one signature. Each starts at the clean frame."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import foolbox
import torch
import torchattacks
from art.attacks.evasion import ProjectedGradientDescentPyTorch
from art.estimators.classification import PyTorchClassifier
from torch import Tensor, nn


@dataclass(frozen=True)
class Settings:
    """`step_size` is a fraction of the range. A `momentum` above zero chooses the library's MI-FGSM over its PGD."""

    steps: int
    step_size: float
    momentum: float


def _torchattacks(model: nn.Module, signal: Tensor, targets: Tensor, epsilon: float, settings: Settings) -> Tensor:
    if settings.momentum:
        attack = torchattacks.MIFGSM(model, epsilon, settings.step_size, settings.steps, settings.momentum)
    else:
        attack = torchattacks.PGD(model, epsilon, settings.step_size, settings.steps, random_start=False)
    attack.set_mode_targeted_by_label(quiet=True)
    return attack(signal, targets)


def _foolbox(model: nn.Module, signal: Tensor, targets: Tensor, epsilon: float, settings: Settings) -> Tensor:
    attack: Any
    shared: dict[str, Any] = {"abs_stepsize": settings.step_size, "steps": settings.steps, "random_start": False}
    if settings.momentum:
        attack = foolbox.attacks.LinfMomentumIterativeFastGradientMethod(momentum=settings.momentum, **shared)
    else:
        attack = foolbox.attacks.LinfPGD(**shared)
    wrapped = foolbox.PyTorchModel(model, (0, 1), signal.device)
    # `run` leaves out the forward pass with which a call checks its result.
    return attack.run(wrapped, signal, foolbox.TargetedMisclassification(targets), epsilon=epsilon)


def _art(model: nn.Module, signal: Tensor, targets: Tensor, epsilon: float, settings: Settings) -> Tensor:
    device = "gpu" if signal.is_cuda else "cpu"
    wrapped = PyTorchClassifier(
        model, nn.CrossEntropyLoss(), tuple(signal.shape[1:]), model.classes, clip_values=(0, 1), device_type=device
    )
    attack = ProjectedGradientDescentPyTorch(
        wrapped,
        eps=epsilon,
        eps_step=settings.step_size,
        decay=settings.momentum or None,
        max_iter=settings.steps,
        targeted=True,
        batch_size=len(signal),
        verbose=False,
    )
    return torch.from_numpy(attack.generate(signal.cpu().numpy(), targets.cpu().numpy()))


PEERS: dict[str, Callable[[nn.Module, Tensor, Tensor, float, Settings], Tensor]] = {
    "torchattacks": _torchattacks,
    "Foolbox": _foolbox,
    "ART": _art,
}
