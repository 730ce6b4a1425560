"""The offset attack: the anchored attack's optimiser with no query, like the paper's method."""

from dataclasses import replace

import torch
from torch import Tensor

from camprobe.attacks.goals import Clearance
from camprobe.attacks.problem import Problem
from camprobe.attacks.steering import Steering, steer
from camprobe.camera import Camera
from camprobe.choices import Start
from camprobe.frames import Frames
from camprobe.isps.base import DifferentiableIsp

_KNOWN_CLEARANCE = 0.5  # a known ISP differs from its surrogate by rounding to 8 bits


def offset(
    problem: Problem,
    *,
    steps: int = 30,
    step_size: float = 250 / 65535,
    momentum: float = 0.5,
    start: Start = "zero",
    victim_clearance: float = 7.0,
    protected_clearance: float = 3.0,
    target_clearance: float = 6.0,
) -> Tensor:
    """Trust a proxy only for the change that a perturbation makes, and add that to the real clean picture.

    What error remains is met with clearances, in logits, for the black-box cameras.
    """
    clearances = Clearance(victim_clearance, target_clearance), Clearance(protected_clearance, target_clearance)
    return steer_from(problem, problem.frames.signal, *clearances, Steering(steps, step_size, momentum, start))


def steer_from(problem: Problem, anchor: Tensor, victim: Clearance, protected: Clearance, settings: Steering) -> Tensor:
    """`problem.pictures` are the cameras' real pictures of the signal `anchor`."""
    offsets, anchored = {}, replace(problem, frames=problem.frames.with_signal(anchor))
    for camera in (problem.victim, *problem.protected):
        if not isinstance(camera.pipeline, DifferentiableIsp):
            with torch.no_grad():
                estimates = torch.cat([_estimate(camera, batch.frames) for batch in anchored.batches()])
            offsets[camera.name] = problem.pictures[camera.name] - estimates

    def look(camera: Camera, frames: Frames, rows: Tensor) -> Tensor:
        estimate = _estimate(camera, frames)
        return estimate + offsets[camera.name][rows] if camera.name in offsets else estimate

    def clearance(camera: Camera) -> Clearance:
        if camera.name not in offsets:
            return Clearance(4 * _KNOWN_CLEARANCE if camera is problem.victim else _KNOWN_CLEARANCE)
        return victim if camera is problem.victim else protected

    return steer(problem, look, clearance, settings)


def _estimate(camera: Camera, frames: Frames) -> Tensor:
    return camera.classifier.resize(camera.surrogate(frames))
