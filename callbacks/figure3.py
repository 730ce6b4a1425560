"""A figure like the paper's Figure 3: what a proxy promises for an example, beside what the real ISP does."""

from collections.abc import Mapping
from pathlib import Path

import torch

from callbacks.plotting import FOOLED, PLAIN, drawing, mosaic_picture, panel, short
from camprobe.camera import Camera
from camprobe.store import RunStore


def draw_figure3(path: Path, runs: Mapping[str, tuple[RunStore, Camera]]) -> None:
    """Draw a row for each named run with its victim, on the first shared image where they most disagree."""
    judged = [list(store.verdicts(camera.name)) for store, camera in runs.values()]
    outcomes = [{verdict.victim_row.image: verdict.success for verdict in run} for run in judged]
    aims = [{(verdict.victim_row.image, verdict.victim_row.target) for verdict in run} for run in judged]
    shared = sorted(image for image, _ in set.intersection(*aims))
    if not shared:
        return
    image = max(shared, key=lambda image: (len({run[image] for run in outcomes}), outcomes[0][image]))
    with drawing(path, 7.5, 2.9 * len(runs) + 0.3) as figure:
        grid = figure.subplots(len(runs), 3, squeeze=False)
        for (name, (store, camera)), run, axes in zip(runs.items(), outcomes, grid, strict=True):
            example, row = (
                store.attempt(image, camera.name).example,
                store.verdict(image, camera.name).victim_row,
            )
            with torch.no_grad():
                promised = camera.classifier.resize(camera.surrogate(example))
            confidence, prediction = camera.probabilities(promised)[0].max(0)
            score = f"{sum(run[image] for image in shared)} of {len(shared)} succeed"
            panel(axes[0], mosaic_picture(example), f"{short(name)}: adversarial RAW\n({score})")
            views = (
                ("its proxy", promised[0], int(prediction), float(confidence)),
                (
                    f"the real {short(camera.name)}",
                    camera.picture(example)[0],
                    row.prediction,
                    row.prediction_confidence,
                ),
            )
            for place, (source, picture, index, sure) in zip(axes[1:], views, strict=True):
                says = f"{source}\n{short(camera.classifier.classes.name(index))} {sure:.0%}"
                panel(
                    place,
                    picture,
                    says,
                    FOOLED if (index != row.label if row.target is None else index == row.target) else PLAIN,
                )
        classes = camera.classifier.classes
        label, target = classes.name(row.label), "any other class" if row.target is None else classes.name(row.target)
        figure.suptitle(f"Label: {label}. Target: {target}.", weight="bold")
