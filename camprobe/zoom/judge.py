"""The judge of a zoom attack: the unchanged fp32 models on the saved 8-bit picture."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from camprobe.cases import Row, Verdict, example_path
from camprobe.classifier import Classifier
from camprobe.files import safe_name
from camprobe.zoom.attack import ZoomAttempt
from camprobe.zoom.lenses import Zoom
from camprobe.zoom.selection import Seen, classify


@dataclass(frozen=True)
class ZoomRow(Row):
    """`zoom` is the chosen setting and `factor` its T. Of the `tried` settings, `fooling` fooled the victim."""

    spares: ClassVar[bool] = False
    zoom: float
    factor: float
    tried: int
    fooling: int


def clean_view_path(image: str, victim: str) -> str:
    """Each model has its own clean picture, since their input sizes and filters differ."""
    return f"examples/clean/{safe_name(victim)}/{safe_name(image)}.png"


def judge(
    models: Mapping[str, Classifier], zoom: Zoom, seen: Sequence[Seen], attempts: Sequence[ZoomAttempt], victim: str
) -> list[Verdict]:
    """Give each attempt a row for `victim`, then one for each other model that is right on the clean view."""
    started = time.perf_counter()
    outputs = {}
    for name in dict.fromkeys([victim, *models]):
        if rows := [index for index, item in enumerate(seen) if name == victim or item.correct(name)]:
            outputs[name] = dict(zip(rows, classify(models[name], [attempts[i].example for i in rows]), strict=True))
    seconds = (time.perf_counter() - started) / len(seen)
    verdicts = []
    for index, (item, attempt) in enumerate(zip(seen, attempts, strict=True)):
        change = abs(np.asarray(attempt.example, np.int16) - np.asarray(attempt.clean_example))
        judged = (
            ZoomRow(
                image=item.image,
                victim=victim,
                camera=name,
                label=item.label,
                target=None,
                clean_prediction=item.predictions[name],
                prediction=int(output[index].argmax()),
                clean_confidence=item.confidences[name],
                confidence=float(output[index][item.label]),
                linf=int(change.max()) / 255,
                example=example_path(item.image, victim, ".png"),
                clean_example=clean_view_path(item.image, victim),
                prediction_confidence=float(output[index].max()),
                rgb_mean=float(change.mean()) / 255,
                rgb_linf=int(change.max()) / 255,
                status="ok",
                zoom=attempt.setting,
                factor=zoom.factor(attempt.setting),
                tried=len(attempt.trace.tried),
                fooling=sum(map(attempt.trace.fools, attempt.trace.tried)),
            )
            for name, output in outputs.items()
            if index in output
        )
        verdicts.append(Verdict(tuple(judged), seconds))
    return verdicts
