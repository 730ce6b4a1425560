"""Seconds per fooled image: a plain timm loop over the paper's grid against our two methods, in alternating rounds.

Every side reads the photos and classifies them clean. Ours also save their examples, and judge the saved files.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from torchvision.transforms.functional import normalize, to_tensor

from benchmarks.rounds import Lap, Setup, alternate, ratios
from callbacks.tables import Table
from camprobe.classifier import load_classifier
from camprobe.photos import Scene
from camprobe.zoom.attack import ZoomAttacker, ZoomSubject
from camprobe.zoom.lenses import DigitalZoom
from camprobe.zoom.paper import grid
from camprobe.zoom.search import search
from camprobe.zoom.selection import select
from camprobe.zoom.series import Series
from camprobe.zoom.store import ZoomStore
from datamodules.scenes import find_scenes
from lightning_modules.zoom_evaluation import ZoomEvaluation

_PER_ROUND = 24


@torch.inference_mode()
def plain(model: Any, scenes: Sequence[Scene]) -> int:
    def classify(picture: Image.Image) -> torch.Tensor:
        settings = model.pretrained_cfg
        return model(normalize(to_tensor(picture), settings["mean"], settings["std"])[None]).softmax(1)[0]

    fooled = 0
    for scene in scenes:
        clean = Image.open(scene.path).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
        if classify(clean).argmax() == scene.label:
            crops = (clean.crop((n, n, 224 - n, 224 - n)) for n in range(6, 61, 6))
            outputs = [classify(crop.resize((224, 224), Image.Resampling.BILINEAR)) for crop in crops]
            fooled += int(min(outputs, key=lambda output: float(output[scene.label])).argmax() != scene.label)
    return fooled


def ours(evaluation: ZoomEvaluation, scenes: Sequence[Scene]) -> int:
    (model,) = evaluation.models
    series = [Series.of(scene) for scene in scenes]
    seen = select(series, evaluation.models, evaluation.attacker.zoom).seen
    subjects = [ZoomSubject(each, item, frozenset([model])) for each, item in zip(series, seen, strict=True)]
    return sum(verdict.success for verdict in evaluation.work(subjects, model))


def measure(setup: Setup) -> Iterator[Table]:
    scenes, models = find_scenes(setup.photos).scenes, {setup.model: load_classifier(setup.model)}

    def lap(side: Callable[[Sequence[Scene]], int], turn: int) -> Lap:
        share, started = scenes[turn * _PER_ROUND : (turn + 1) * _PER_ROUND], time.perf_counter()
        fooled = side(share)
        return Lap(time.perf_counter() - started, fooled, len(share))

    with tempfile.TemporaryDirectory() as folder:
        sides = {}
        for name, method in (("zoom_search", search), ("zoom_grid", grid)):
            store = ZoomStore(Path(folder, name))
            sides[name] = partial(ours, ZoomEvaluation(models, ZoomAttacker(DigitalZoom(), method), store=store))
        sides["plain"] = partial(plain, timm.create_model(setup.model, pretrained=True).eval())
        laps = alternate({name: partial(lap, side) for name, side in sides.items()}, setup.rounds)
    yield ratios("Zoom, per fooled image", laps, f"{setup.model}, always on the CPU.")
