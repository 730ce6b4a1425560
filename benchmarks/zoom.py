"""Seconds per fooled image: a plain timm loop over the paper's grid against our two methods, in alternating rounds.

python benchmarks/zoom.py PHOTOS [ROUNDS] [PHOTOS_PER_ROUND]

Every side reads the photos and classifies them clean. Ours also save their examples, and judge the saved files.
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from torchvision.transforms.functional import normalize, to_tensor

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

MODEL = "resnet50.tv_in1k"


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
    series = [Series.of(scene) for scene in scenes]
    seen = select(series, evaluation.models, evaluation.attacker.zoom).seen
    subjects = [ZoomSubject(each, item, frozenset([MODEL])) for each, item in zip(series, seen, strict=True)]
    return sum(verdict.success for verdict in evaluation.work(subjects, MODEL))


def main(root: str, rounds: str = "5", size: str = "24") -> None:
    scenes, models, count = find_scenes(Path(root)).scenes, {MODEL: load_classifier(MODEL)}, int(size)
    with tempfile.TemporaryDirectory() as folder:
        sides = {"plain": partial(plain, timm.create_model(MODEL, pretrained=True).eval())}
        for name, method in (("zoom_grid", grid), ("zoom_search", search)):
            store = ZoomStore(Path(folder, name))
            sides[name] = partial(ours, ZoomEvaluation(models, ZoomAttacker(DigitalZoom(), method), store=store))
        results: dict[str, list[tuple[float, int]]] = {name: [] for name in sides}
        for turn in range(int(rounds)):
            for name, side in sides.items():
                started = time.perf_counter()
                fooled = side(scenes[turn * count : (turn + 1) * count])
                results[name].append((time.perf_counter() - started, fooled))
    each = {name: sum(seconds for seconds, _ in own) / sum(hits for _, hits in own) for name, own in results.items()}
    for name, own in results.items():
        ratios = [(a * m) / (b * n) for (a, n), (b, m) in zip(results["plain"], own, strict=True) if n]
        print(
            f"{name}: {sum(hits for _, hits in own)} fooled, {each[name]:.2f} s each, "
            f"{each['plain'] / each[name]:.2f}× as fast as plain (rounds: {min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
