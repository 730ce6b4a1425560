"""The anchored attack: values from the real cameras, gradients from their surrogates (BPDA)."""

from torch import Tensor

from camprobe.attacks.goals import Clearance
from camprobe.attacks.problem import Problem, Start
from camprobe.attacks.steering import Steering, steer
from camprobe.camera import Camera
from camprobe.raw.frame import Raw

_CLEARANCE = Clearance(0.05)  # the judge's classifier differs from the attack's by rounding alone


def anchored(
    problem: Problem,
    *,
    steps: int = 60,
    step_size: float = 250 / 65535,
    momentum: float = 0.5,
    start: Start = "zero",
) -> Tensor:
    """Query every camera's ISP at every step, so that no proxy error can build up."""
    return steer(problem, _look, lambda camera: _CLEARANCE, Steering(steps, step_size, momentum, start))


def _look(camera: Camera, raw: Raw, rows: Tensor) -> Tensor:
    estimate = camera.classifier.resize(camera.surrogate(raw))
    return camera.picture(raw) + (estimate - estimate.detach())
