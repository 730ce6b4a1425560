"""The one judge: real cameras and fp32 classifiers on the rounded example. Every rate derives from it."""

import time
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from camprobe.attacks.problem import budget_counts
from camprobe.camera import Camera, observe
from camprobe.cases import Attempt, Bound, Row, Status, Subject, Verdict, clean_path, example_path
from camprobe.frames import Frames
from camprobe.photos import to_bytes


def judge(
    cameras: Sequence[Camera],
    subjects: Sequence[Subject],
    attempts: Sequence[Attempt],
    victim: str,
    epsilon: float,
) -> list[Verdict]:
    """Score one batch of attempts on `victim`. The budget is measured again, in whole counts.

    Where captures differ, the judge takes its own, with noise that no attack has seen.
    """
    started = time.perf_counter()
    clean = Frames.stack([subject.frames for subject in subjects])
    examples = Frames.stack([attempt.example for attempt in attempts])
    moved = clean.distance(examples)
    seen = observe(cameras, examples, [subject.seed for subject in subjects], "judge", victim)
    changes = {camera.name: picture_change(seen[camera.name].pictures, camera, subjects).abs() for camera in cameras}
    seconds = (time.perf_counter() - started) / len(subjects)
    captures = cameras[0].pipeline.captures
    verdicts = []
    for index, (subject, attempt) in enumerate(zip(subjects, attempts, strict=True)):
        span = subject.frames.infos[0].span
        budget = (attempt.bound and attempt.bound.epsilon) or subject.epsilon or epsilon
        status: Status = "over_budget" if moved[index] > budget_counts(budget, span) else attempt.status
        rows = (
            Row(
                image=subject.image,
                victim=victim,
                camera=name,
                label=subject.label,
                target=subject.target,
                clean_prediction=int(subject.clean[name].argmax()),
                prediction=int(sighting.probabilities[number, index].argmax()),
                clean_confidence=float(subject.clean[name][subject.label]),
                confidence=float(sighting.probabilities[number, index, subject.label]),
                linf=moved[index] / span,
                example=example_path(subject.image, victim, clean.suffix),
                clean_example=clean_path(subject.image, clean.suffix),
                prediction_confidence=float(sighting.probabilities[number, index].max()),
                rgb_mean=float(changes[name][number, index].mean()),
                rgb_linf=float(changes[name][number, index].max()),
                status=status,
                capture=number if captures else None,
            )
            for number in range(captures or 1)
            for name, sighting in seen.items()
        )
        verdict = Verdict(tuple(rows), seconds)
        verdicts.append(_bounded(verdict, attempt.bound) if attempt.bound else verdict)
    return verdicts


def _bounded(verdict: Verdict, bound: Bound) -> Verdict:
    """A smallest budget stands only if the saved example succeeds."""
    stands = bound.epsilon and verdict.meets(bound.camera_specific)
    epsilon, found_by = (bound.epsilon, bound.found_by) if stands else (None, "nothing")
    return replace(verdict, rows=tuple(replace(row, epsilon=epsilon, found_by=found_by) for row in verdict.rows))


def picture_change(pictures: Tensor, camera: Camera, subjects: Sequence[Subject]) -> Tensor:
    """Compare with the 8-bit clean pictures that selection recorded, so that no ISP is asked for those twice.

    Both sides are rounded, or else the rounding itself would count as a change.
    """
    return (to_bytes(pictures).float() - torch.stack([subject.pictures[camera.name] for subject in subjects])) / 255
