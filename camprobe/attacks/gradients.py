"""Losses and gradients that do not fail in silence."""

import torch
from torch import Tensor
from torch.utils.checkpoint import CheckpointError

from camprobe.camera import Camera
from camprobe.errors import InputError


def logits_of(probabilities: Tensor) -> Tensor:
    return (probabilities + 1e-37).log()


def _split(logits: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
    return logits.gather(1, classes[:, None])[:, 0], logits.scatter(1, classes[:, None], -torch.inf)


def log_odds(logits: Tensor, classes: Tensor) -> Tensor:
    """Return log(p / (1 - p)) of one class per row. Unlike p, it does not saturate."""
    chosen, others = _split(logits, classes)
    return chosen - others.logsumexp(1)


def margin(logits: Tensor, classes: Tensor) -> Tensor:
    """Return how far one class per row leads its best rival."""
    chosen, others = _split(logits, classes)
    return chosen - others.amax(1)


def input_gradient(
    value: Tensor, signal: Tensor, camera: Camera, *, must_move: bool, keep_graph: bool = False
) -> Tensor:
    """Return d value / d signal. A camera whose gradients are broken must not pass for a robust one."""
    gradient = torch.zeros_like(signal)
    try:
        if value.requires_grad:
            (gradient,) = torch.autograd.grad(value, signal, retain_graph=keep_graph)
    except CheckpointError as error:  # It runs the layers again, and those are not softened.
        raise InputError(
            f"The model of camera {camera.name!r} uses activation checkpointing. Turn that off, "
            "or set attack.anchored.quick_steps=0."
        ) from error
    peak = gradient.flatten(1).abs().amax(1)
    if not (peak.isfinite() & ((peak > 0) | (not must_move))).all():
        raise InputError(
            f"The gradients through camera {camera.name!r} vanish or are not finite, so an attack on it would "
            "say nothing. Try trainer.precision=32, and check that the model is differentiable and returns logits."
        )
    return gradient
