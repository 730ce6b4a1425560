"""A figure like the paper's Figure 5: one example per victim, as every camera develops and classifies it."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

from matplotlib.figure import SubFigure

from callbacks.cases import best_cases, case_title, shown_picture
from callbacks.plotting import FOOLED, PLAIN, drawing, mosaic_picture, panel, short
from camprobe.camera import Camera
from camprobe.cases import Verdict
from camprobe.store import RunStore

_MOST = 6
_GAIN = 3  # by which the change after an ISP is magnified


def draw_figure5(
    path: Path, store: RunStore, cameras: Sequence[Camera], victims: Mapping[str, Sequence[Verdict]], method: str
) -> None:
    # A large study shows its first cameras; the report's gallery has them all.
    victims = dict(islice(victims.items(), _MOST))
    cameras = [camera for place, camera in enumerate(cameras) if place < _MOST or camera.name in victims]
    chosen = best_cases(victims)
    with drawing(path, max(2.1 * (len(cameras) + 1), 8), 4.9 * len(victims)) as figure:
        for part, verdict in zip(figure.subfigures(len(victims), squeeze=False)[:, 0], chosen, strict=True):
            _draw_case(part, store, cameras, verdict, method)


def _draw_case(part: SubFigure, store: RunStore, cameras: Sequence[Camera], verdict: Verdict, method: str) -> None:
    victim_row, classes = verdict.victim_row, cameras[0].classifier.classes
    subject, example = store.subject(victim_row.image), store.attempt(victim_row.image, victim_row.victim).example
    part.suptitle(case_title(verdict, subject, method, classes), weight="bold")
    top, bottom = part.subplots(2, len(cameras) + 1)
    change = (example.signal - subject.frames.signal)[0]
    panel(top[0], mosaic_picture(example), "adversarial RAW")
    panel(bottom[0], 0.5 + change / (2 * max(victim_row.linf, 1e-9)), f"change in RAW, peak {victim_row.linf:.2%}")
    rows = {row.camera: row for row in verdict.rows}
    for camera, above, below in zip(cameras, top[1:], bottom[1:], strict=True):
        row = rows[camera.name]
        picture = shown_picture(camera, subject, example, victim_row.victim)
        says = f"{short(classes.name(row.prediction))} {row.prediction_confidence:.0%}"
        panel(above, picture, f"{short(camera.name)}\n{says}", PLAIN if row.prediction == row.label else FOOLED)
        panel(below, 0.5 + _GAIN * (picture - subject.pictures[camera.name] / 255), f"change in RGB ×{_GAIN}")
