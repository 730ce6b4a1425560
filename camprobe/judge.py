"""The one judge: real cameras and fp32 classifiers on the rounded example. Every rate derives from it."""

import time
from collections.abc import Sequence

from torch import Tensor

from camprobe.attacks.problem import budget_counts
from camprobe.camera import Camera
from camprobe.cases import Attempt, Row, Status, Subject, Verdict, clean_path, example_path
from camprobe.raw.frame import Raw


def judge(
    cameras: Sequence[Camera],
    subjects: Sequence[Subject],
    attempts: Sequence[Attempt],
    victim: str,
    epsilon: float,
) -> list[Verdict]:
    """Score one batch of attempts on `victim`. The budget is measured again, in whole counts."""
    started = time.perf_counter()
    clean = Raw.stack([subject.raw for subject in subjects])
    examples = Raw.stack([attempt.example for attempt in attempts])
    moved = abs(examples.counts().astype(int) - clean.counts()).max((1, 2)).tolist()
    outputs = {camera.name: _look(camera, clean, examples) for camera in cameras}
    seconds = (time.perf_counter() - started) / len(subjects)
    verdicts = []
    for index, (subject, attempt) in enumerate(zip(subjects, attempts, strict=True)):
        span = subject.raw.infos[0].span
        status: Status = "over_budget" if moved[index] > budget_counts(epsilon, span) else attempt.status
        rows = (
            Row(
                image=subject.image,
                victim=victim,
                camera=name,
                label=subject.label,
                target=subject.target,
                clean_prediction=int(subject.clean[name].argmax()),
                prediction=int(probabilities[index].argmax()),
                clean_confidence=float(subject.clean[name][subject.label]),
                confidence=float(probabilities[index, subject.label]),
                linf=moved[index] / span,
                example=example_path(subject.image, victim),
                clean_example=clean_path(subject.image),
                prediction_confidence=float(probabilities[index].max()),
                rgb_mean=float(change[index].mean()),
                rgb_linf=float(change[index].max()),
                status=status,
            )
            for name, (probabilities, change) in outputs.items()
        )
        verdicts.append(Verdict(tuple(rows), seconds))
    return verdicts


def _look(camera: Camera, clean: Raw, examples: Raw) -> tuple[Tensor, Tensor]:
    """Return the class probabilities for the examples, and the change at the classifier's input."""
    before, after = camera.picture(clean), camera.picture(examples)
    return camera.probabilities(after).cpu(), (after - before).abs().cpu()
