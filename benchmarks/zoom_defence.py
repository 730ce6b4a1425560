"""Why a zoom defence gains what it does: its accuracy on its own training photos, and under blur with no crop.

python benchmarks/zoom_defence.py RUN_FOLDER [PHOTOS_PER_SET]
"""

import sys
from pathlib import Path

from PIL import Image

from camprobe.zoom.selection import classify
from camprobe.zoom.series import Series
from datamodules.scenes import find_scenes
from experiments.cache import Trained
from experiments.stored_run import StoredRun
from experiments.zoom.defence import weights_path
from experiments.zoom.plan import build_zoom, load_models


def main(folder: str, count: str = "400") -> None:
    config = StoredRun.open(Path(folder)).config
    (start,), zoom, deepest = load_models(config).values(), build_zoom(config), config.zoom.pixels.max
    models = {"pretrained": start, "defended": Trained.load(weights_path(Path(folder), "defended")).on(start)}
    assert config.data.root and config.data.train_root
    for part, root in (("training", config.data.train_root), ("held-out", config.data.root)):
        scenes = find_scenes(root).scenes[: int(count)]
        for name, model in models.items():
            fast, correct = model.accelerated(), [0, 0, 0]
            for scene in scenes:
                view = zoom.open(Series.of(scene), model)
                clean = view(0)
                small = clean.resize((clean.width - 2 * deepest, clean.height - 2 * deepest), Image.Resampling.BICUBIC)
                outputs = classify(fast, [clean, small.resize(clean.size, Image.Resampling.BILINEAR), view(deepest)])
                correct = [n + int(output.argmax() == scene.label) for n, output in zip(correct, outputs, strict=True)]
            print(f"{part}, {name}, of {len(scenes)}: clean {correct[0]}, blur alone {correct[1]}, zoom {correct[2]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
