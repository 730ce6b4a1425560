"""Real photos that ship with scikit-image, for a run with no data. They have no labels."""

from importlib.resources import files
from pathlib import Path

import torch

from camprobe.hashing import generator
from camprobe.labels import MODEL_LABELLED
from camprobe.photos import Scene
from datamodules.scenes import SceneSet

_FILES = (
    "astronaut.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "coins.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "motorcycle_left.png",
    "retina.jpg",
    "rocket.jpg",
)


def builtin_scenes() -> SceneSet:
    folder = Path(str(files("skimage") / "data"))
    return SceneSet(tuple(Scene(name, folder / name) for name in _FILES), MODEL_LABELLED)


def builtin_crops(each: int = 8) -> SceneSet:
    """Return fixed random crops of the built-in photos, of 45% to 95% of each side, to train on."""
    crops = []
    for scene in builtin_scenes().scenes:
        for index in range(each):
            side, x, y = torch.rand(3, generator=generator(scene.name, index)).tolist()
            side = 0.45 + 0.5 * side
            left, top = x * (1 - side), y * (1 - side)
            crops.append(Scene(f"{scene.name}#{index}", scene.path, crop=(left, top, left + side, top + side)))
    return SceneSet(tuple(crops), MODEL_LABELLED)
