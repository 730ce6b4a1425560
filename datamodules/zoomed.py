"""ImageNet-ZI: labelled photos at each of the paper's zoom settings, made on the fly."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from camprobe.classifier import Classifier
from camprobe.hashing import generator
from camprobe.photos import Scene, to_batch
from camprobe.zoom.batch import ZoomedBatch
from camprobe.zoom.lenses import DigitalZoom, Zoomed
from camprobe.zoom.series import Series
from datamodules.sharding import batch_loader, own_share, shuffled_steps

_REMEMBERED = 1000  # photos, each at the classifier's input size


def per_class(scenes: Iterable[Scene], most: int) -> list[Scene]:
    """Keep the first `most` photos of each class; the paper takes 50. Unlabelled photos are all kept."""
    counts, kept = Counter[int | None](), []
    for scene in scenes:
        counts[scene.label] += 1
        if scene.label is None or counts[scene.label] <= most:
            kept.append(scene)
    return kept


class ZoomedDataModule(LightningDataModule):
    """One epoch of `steps` shuffled batches, in which a picture is left unzoomed with probability `clean_share`.

    With a share of 1 it gives the control: the same photos in the same order, and no zoom.
    """

    def __init__(
        self,
        scenes: Sequence[Scene],
        zoom: DigitalZoom,
        classifier: Classifier,
        steps: int,
        *,
        batch_size: int = 8,
        clean_share: float = 0.0,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.scenes = scenes
        self.zoom = zoom
        self.classifier = classifier
        self.steps = steps
        self.batch_size = batch_size
        self.clean_share = clean_share
        self.seed = seed

    def train_dataloader(self) -> DataLoader[Any]:
        picks, grid = shuffled_steps(len(self.scenes), self.steps, self.batch_size, self.seed), self.zoom.axis().grid

        @lru_cache(_REMEMBERED)
        def opened(index: int) -> Zoomed:
            return self.zoom.open(Series.of(self.scenes[index]), self.classifier)

        def make(step: int) -> ZoomedBatch:
            draws = torch.rand(self.batch_size, 2, generator=generator(self.seed, "zoom", step)).tolist()
            settings = [0 if clean < self.clean_share else grid[int(which * len(grid))] for clean, which in draws]
            share = own_share(self, list(zip(picks[step].tolist(), settings, strict=True)))
            scenes = [self.scenes[index] for index, _ in share]
            views = [opened(index) for index, _ in share]
            return ZoomedBatch(
                to_batch([view(setting) for view, (_, setting) in zip(views, share, strict=True)]),
                to_batch([view(0) for view in views]),
                torch.tensor([-1 if scene.label is None else scene.label for scene in scenes]),
                tuple(scene.name for scene in scenes),
            )

        return batch_loader(make, self.steps)
