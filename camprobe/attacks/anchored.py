"""The anchored attack: values from the real cameras, gradients from their surrogates (BPDA)."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from camprobe.attacks.goals import EXACT, Clearance
from camprobe.attacks.problem import Problem
from camprobe.attacks.steering import Steering, steer
from camprobe.camera import Camera
from camprobe.choices import Start
from camprobe.frames import Frames

_NOISY_VICTIM, _NOISY_PROTECTED = Clearance(2.0, overshoot=3.0), Clearance(1.5, target=3.5, hold_both=True)
_BFLOAT16_INSET = 0.4  # its logits differ from the judge's by some tenths


def anchored(
    problem: Problem,
    *,
    steps: int = 60,
    step_size: float = 250 / 65535,
    momentum: float = 0.5,
    start: Start = "zero",
    captures: int = 4,
    stillness: float = 0.5,
    quick_steps: int = 24,
) -> Tensor:
    """Take every value from the real cameras, so that no proxy error can build up.

    The first `quick_steps` spend passes only where they are needed; later ones steer every camera at every step.

    On a rig, each step sees new noise and a new misalignment, and a frame is finished only when the mean of
    `captures` of them meets every goal with room to spare. `stillness` is the share of a protected camera's
    sensitivity to misalignment that a step removes.
    """
    noisy = problem.victim.pipeline.captures is not None

    device = problem.frames.signal.device.type
    coarse = torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) == torch.bfloat16
    exact = replace(EXACT, inset=_BFLOAT16_INSET) if coarse else EXACT

    def clearance(camera: Camera) -> Clearance:
        return (_NOISY_VICTIM if camera is problem.victim else _NOISY_PROTECTED) if noisy else exact

    options = {"captures": captures, "stillness": stillness} if noisy else {"quick_steps": quick_steps}
    return steer(problem, _look, clearance, Steering(steps, step_size, momentum, start, **options))


def _look(camera: Camera, frames: Frames, rows: Tensor) -> Tensor:
    return anchored_picture(camera, frames)


def anchored_picture(camera: Camera, frames: Frames) -> Tensor:
    """Return the real camera's picture, with its surrogate's gradient."""
    return _Anchor.apply(frames.signal, frames, camera)


class _Anchor(torch.autograd.Function):
    """The surrogate runs only when a gradient is wanted, and so for one camera at a time."""

    @staticmethod
    def forward(ctx: Any, signal: Tensor, frames: Frames, camera: Camera) -> Tensor:
        ctx.job = frames.with_signal(signal.detach()), camera
        return camera.picture(ctx.job[0]).clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        frames, camera = ctx.job
        with torch.enable_grad():
            signal = frames.signal.detach().requires_grad_()
            estimate = camera.classifier.resize(camera.surrogate(frames.with_signal(signal)))
        return torch.autograd.grad(estimate, signal, gradient)[0], None, None
