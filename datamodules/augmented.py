"""Training scenes as fresh frames: each time another crop, and other sensor noise."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from camprobe.classifier import Classifier
from camprobe.developed import SceneBatch, reference_picture
from camprobe.frames import Frames, Source, batch_rows
from camprobe.hashing import generator, seed_for
from camprobe.photos import Scene
from camprobe.raw.source import is_raw
from datamodules.sharding import batch_loader, own_share, shuffled_steps

_SMALLEST_CROP = 0.55  # of a side


@dataclass(eq=False)
class AugmentedDataModule(LightningDataModule):
    """One epoch of `steps` shuffled batches. RAW files, and scenes with a box to classify, are not cropped."""

    scenes: Sequence[Scene]
    source: Source
    classifier: Classifier
    steps: int
    batch_size: int = 16
    seed: int = 0

    def __post_init__(self) -> None:
        super().__init__()

    def train_dataloader(self) -> DataLoader[Any]:
        picks = shuffled_steps(len(self.scenes), self.steps, self.batch_size, self.seed)

        def make(step: int) -> SceneBatch:
            share = own_share(self, list(enumerate(picks[step].tolist())))
            seeds = [seed_for(self.seed, "augment", step, place) for place, _ in share]
            scenes = [_cropped(self.scenes[index], seed) for (_, index), seed in zip(share, seeds, strict=True)]
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                frames = list(pool.map(self.source.take, scenes, seeds))
                references = list(pool.map(partial(reference_picture, classifier=self.classifier), scenes, frames))
            groups = list(batch_rows(frames, len(frames)))
            order = [row for rows in groups for row in rows]
            return SceneBatch(
                tuple(Frames.stack([frames[row] for row in rows]) for rows in groups),
                torch.stack([references[row] for row in order]),
                torch.tensor([-1 if scenes[row].label is None else scenes[row].label for row in order]),
                seeds[0],
            )

        return batch_loader(make, self.steps)


def _cropped(scene: Scene, seed: int) -> Scene:
    if is_raw(scene.path) or scene.region:
        return scene
    size, across, down = torch.rand(3, generator=generator(seed, "crop")).tolist()
    size = _SMALLEST_CROP + (1 - _SMALLEST_CROP) * size
    left, top, right, bottom = scene.crop or (0, 0, 1, 1)
    width, height = right - left, bottom - top
    left, top = left + across * (1 - size) * width, top + down * (1 - size) * height
    return replace(scene, crop=(left, top, left + size * width, top + size * height))
