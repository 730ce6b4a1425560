"""Figures like the zoom paper's 6, 7 and 9."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch.nn.functional as F
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from callbacks.plotting import FOOLED, PLAIN, drawing, short
from callbacks.zoom.analysis import Analysis
from camprobe.classes import Classes
from camprobe.classifier import Classifier
from camprobe.photos import to_batch
from camprobe.zoom.activation import activation_maps
from camprobe.zoom.lenses import Zoom, Zoomed
from camprobe.zoom.trace import Look, Trace

_KINDS: dict[str, Callable[[Trace], bool]] = {
    "fooled from some setting on": lambda t: (
        not t.fools(t.clean) and any(map(t.fools, t.tried)) and not t.discontinuous
    ),
    "discontinuous errors": lambda t: not t.fools(t.clean) and t.discontinuous,
    "wrong when clean, corrected by a zoom": lambda t: t.fools(t.clean) and not all(map(t.fools, t.tried)),
    "never fooled": lambda t: not any(map(t.fools, t.looks)),
}


def draw_figure6(
    path: Path, traces: Mapping[str, Trace], view_of: Callable[[str], Zoomed], zoom: Zoom, classes: Classes, model: str
) -> bool:
    """Draw the first image of each kind along the zoom axis. Return whether there was any."""
    first = {
        kind: next((image for image, trace in traces.items() if test(trace)), None) for kind, test in _KINDS.items()
    }
    chosen = {kind: image for kind, image in first.items() if image is not None}
    if not chosen:
        return False
    with drawing(path, 13, 2 * len(chosen) + 0.3) as figure:
        figure.suptitle(f"{model}: the prediction, and the confidence in the label", weight="bold")
        for axes, (kind, image) in zip(figure.subplots(len(chosen), squeeze=False)[:, 0], chosen.items(), strict=True):
            trace, view = traces[image], view_of(image)
            looks = _telling(trace, 11)
            _strip(axes, [np.asarray(view(look.setting)) for look in looks], looks, trace, zoom, classes)
            axes.set_title(f"{classes.name(trace.label)}: {kind}", loc="left")
    return True


def draw_figure7(
    path: Path, traces: Mapping[str, Trace], view_of: Callable[[str], Zoomed], zoom: Zoom, classifier: Classifier
) -> bool:
    """Draw the label's activation map along the axis for up to three images, fooled ones first."""
    eligible = [image for image, trace in traces.items() if not trace.fools(trace.clean)]
    rows = []
    for image in sorted(eligible, key=lambda image: not traces[image].fools(traces[image].lowest))[:3]:
        trace, view = traces[image], view_of(image)
        looks = _telling(trace, 5)
        rgb = to_batch([view(look.setting) for look in looks])
        maps = activation_maps(classifier, rgb.to(classifier.device), trace.label)
        if maps is None:
            return False
        heat = F.interpolate(maps[:, None].float().cpu(), rgb.shape[-2:], mode="bicubic")[:, 0].clamp(min=0)
        colours = colormaps["inferno"]((heat / heat.max().clamp(min=1e-12)).numpy())[..., :3]
        rows.append((0.4 * rgb.mean(1)[..., None].numpy() + 0.6 * colours, looks, trace))
    if not rows:
        return False
    with drawing(path, 8, 2.35 * len(rows) + 0.3) as figure:
        figure.suptitle("Evidence for the label (class activation maps), on one scale in each row", weight="bold")
        for axes, (pictures, looks, trace) in zip(figure.subplots(len(rows), squeeze=False)[:, 0], rows, strict=True):
            _strip(axes, list(pictures), looks, trace, zoom, classifier.classes)
            axes.set_title(classifier.classes.name(trace.label), loc="left")
    return True


def draw_accuracy(path: Path, analyses: Mapping[str, Analysis], zoom: Zoom) -> None:
    """Figure 9: each model's accuracy at each setting, with its 95% interval."""
    with drawing(path, 7, 4) as figure:
        axes = figure.subplots()
        for model, analysis in analyses.items():
            settings, rates = list(analysis.accuracy), list(analysis.accuracy.values())
            label = f" {short(model, 48)}, {rates[0].total} images"  # matplotlib hides a label that starts with _
            axes.plot(settings, [rate.rate for rate in rates], marker="o", markersize=3, label=label)
            axes.fill_between(settings, [rate.low for rate in rates], [rate.high for rate in rates], alpha=0.12)
        axes.set(xlabel="zoom factor" if zoom.clean else "N, pixels cropped", ylabel="top-1 accuracy", ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend()


def _telling(trace: Trace, most: int) -> list[Look]:
    """Choose the clean view, the attack's choice, the ends, changes between right and wrong, then an even spread."""
    looks = trace.looks
    changes = [after for before, after in pairwise(looks) if trace.fools(before) != trace.fools(after)]
    spread = [looks[round(place)] for place in np.linspace(0, len(looks) - 1, most)]
    wanted = dict.fromkeys([trace.clean, trace.lowest, looks[0], looks[-1], *changes[: most // 2], *spread])
    return sorted(list(wanted)[:most], key=lambda look: look.setting)


def _strip(
    axes: Axes, pictures: Sequence[ArrayLike], looks: Sequence[Look], trace: Trace, zoom: Zoom, classes: Classes
) -> None:
    for place, picture in enumerate(map(np.asarray, pictures)):
        axes.imshow(picture, extent=(place - 0.48, place + 0.48, 0, 0.96 * picture.shape[0] / picture.shape[1]))
    says = [
        f"{zoom.name(look.setting)}, {look.confidence:.0%}\n{short(classes.name(look.prediction), 16)}"
        for look in looks
    ]
    axes.set(xlim=(-0.5, len(looks) - 0.5), yticks=[], frame_on=False, anchor="W")
    axes.set_xticks(range(len(looks)), says)
    axes.tick_params(length=0)
    for text, look in zip(axes.get_xticklabels(), looks, strict=True):
        text.set_color(FOOLED if trace.fools(look) else PLAIN)
