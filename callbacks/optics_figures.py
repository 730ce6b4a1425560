"""A figure like the paper's Figure 6, and each lens's MTF beside the spectrum of the perturbations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from callbacks.cases import best_cases, case_title, shown_picture
from callbacks.plotting import FOOLED, PLAIN, drawing, panel, short
from camprobe.camera import Camera
from camprobe.cases import Verdict
from camprobe.frames import Frames
from camprobe.optics.simulated import SimulatedRig
from camprobe.store import RunStore

_MOST_EXAMPLES = 50  # for each victim's spectrum
_BANDS = 16  # from 0 to half a cycle per pixel
_FREQUENCIES = (np.arange(_BANDS) + 0.5) / (2 * _BANDS)


def draw_figure6(
    path: Path, store: RunStore, cameras: Sequence[Camera], verdicts: Mapping[str, Sequence[Verdict]], method: str
) -> None:
    """For each victim: the displayed example and every camera's picture; below, the perturbation and two corners."""
    chosen, classes, columns = best_cases(verdicts), cameras[0].classifier.classes, max(3, len(cameras) + 1)
    with drawing(path, 2.5 * columns, 5.7 * len(chosen)) as figure:
        for part, verdict in zip(figure.subfigures(len(chosen), squeeze=False)[:, 0], chosen, strict=True):
            victim_row = verdict.victim_row
            subject, example = (
                store.subject(victim_row.image),
                store.attempt(victim_row.image, victim_row.victim).example,
            )
            part.suptitle(case_title(verdict, subject, method, classes), weight="bold")
            top, bottom = part.subplots(2, columns)
            for axes in (*top, *bottom):
                axes.set_axis_off()
            panel(top[0], example.signal[0], "on the display")
            for camera, row, axes in zip(cameras, verdict.rows, top[1:], strict=False):
                name = short(classes.name(row.prediction))
                says = f"{short(camera.name)}\n{name} {row.prediction_confidence:.0%}"
                panel(
                    axes,
                    shown_picture(camera, subject, example, victim_row.victim),
                    says,
                    PLAIN if row.prediction == row.label else FOOLED,
                )
            change = 0.5 + (example.signal - subject.frames.signal)[0] / (2 * max(victim_row.linf, 1e-9))
            side = min(change.shape[1:]) // 4
            panel(bottom[0], change, f"perturbation, peak {255 * victim_row.linf:.0f}/255")
            panel(bottom[1], change[:, :side, :side], f"its top left {side} px")
            panel(bottom[2], change[:, -side:, -side:], f"its bottom right {side} px")


def draw_spectra(
    path: Path, store: RunStore, cameras: Sequence[Camera], verdicts: Mapping[str, Sequence[Verdict]]
) -> dict[str, dict[str, float]]:
    """Test the paper's explanation, that an attack uses the bands in which the lenses' transfer differs.

    Returns each victim's mean frequency, in cycles per pixel, and the share of power above half of Nyquist.
    """
    found, colours = {}, {camera.name: f"C{index}" for index, camera in enumerate(cameras)}
    with drawing(path, 13, 4) as figure:
        transfer, contrast, spectrum = figure.subplots(1, 3)
        for camera in cameras:
            if isinstance(camera.pipeline, SimulatedRig):
                for place, style, curve in zip(("centre", "corner"), ("-", "--"), _mtf(camera.pipeline), strict=True):
                    transfer.plot(
                        _FREQUENCIES, curve, style, color=colours[camera.name], label=f" {short(camera.name)}, {place}"
                    )
        for victim, judged in verdicts.items():
            powers, apart = [], list[list[np.ndarray]]()
            for verdict in islice(judged, _MOST_EXAMPLES):
                image = verdict.victim_row.image
                subject, example = store.subject(image), store.attempt(image, victim).example
                powers.append(_power((example.signal - subject.frames.signal)[0]))
                if (
                    len(apart) < 8
                    and len(cameras) > 1
                    and all(c.proxy or isinstance(c.pipeline, SimulatedRig) for c in cameras)
                ):
                    pair = sorted(cameras, key=lambda camera: camera.name != victim)[:2]
                    first, second = (_expected(each, example) - _expected(each, subject.frames) for each in pair)
                    apart.append([_power(first - second), _power(first) + _power(second)])
            share = np.mean(powers, 0) / max(np.mean(powers, 0).sum(), 1e-30)
            spectrum.plot(_FREQUENCIES, share, color=colours[victim], label=f" against {short(victim)}")
            if apart:
                differing, both = np.mean(apart, 0)
                contrast.plot(
                    _FREQUENCIES,
                    differing / both.clip(min=1e-30),
                    color=colours[victim],
                    label=f" against {short(victim)}",
                )
            found[victim] = {
                "mean_frequency": float(share @ _FREQUENCIES),
                "above_half_nyquist": float(share[_BANDS // 2 :].sum()),
            }
        titles = {
            transfer: "MTF of a simulated lens and its pixels, in green",
            contrast: "How differently two lenses show the perturbation\n(0 alike, 1 unrelated; no noise)",
            spectrum: "Share of the perturbation's power",
        }
        for axes, title in titles.items():
            axes.set(title=title, xlabel="cycles per pixel", xlim=(0, 0.5), ylim=(0, None))
            if axes.lines:
                axes.legend()
    return found


@torch.no_grad()
def _expected(camera: Camera, frames: Frames) -> Tensor:
    """A capture with no noise, which would hide the difference: by the simulated lens, or a real one's proxy."""
    known = replace(camera, proxy=None) if isinstance(camera.pipeline, SimulatedRig) else camera
    return known.surrogate(frames.to(camera.classifier.device))[0].cpu()


def _mtf(rig: SimulatedRig) -> list[np.ndarray]:
    """On the axis and in the corner, as the mean of the radial and the tangential direction."""
    frequencies, zero = _FREQUENCIES * np.hypot(*rig.sensor.size) / 2, np.zeros(1)
    both = abs(rig.lens.otf(frequencies, zero))[:, 1, :, 0] + abs(rig.lens.otf(zero, frequencies))[:, 1, 0]
    return list(both[[0, -1]] / 2 * np.sinc(_FREQUENCIES))


def _power(change: Tensor) -> np.ndarray:
    """Sum the power spectrum in rings. The square's corners, beyond Nyquist, are left out."""
    down, across = (torch.fft.fftfreq(side) for side in change.shape[1:])
    rings = (torch.hypot(down[:, None], across) * 2 * _BANDS).long().flatten()
    return torch.bincount(rings, torch.fft.fft2(change).abs().square().sum(0).flatten())[:_BANDS].numpy()
