"""Batches of developed photos for fine-tuning a classifier."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from camprobe.developed import DevelopedBatch, read_developed
from datamodules.sharding import batch_loader, own_share, shuffled_steps


class DevelopedDataModule(LightningDataModule):
    """One epoch of `steps` shuffled batches from files of `record_developed` with so many `cameras`."""

    def __init__(
        self,
        train: Sequence[Path],
        validation: Sequence[Path],
        cameras: int,
        steps: int,
        *,
        batch_size: int = 8,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.train = list(product(train, range(cameras)))
        self.validation = list(product(validation, range(cameras)))
        self.steps = steps
        self.batch_size = batch_size
        self.seed = seed

    def train_dataloader(self) -> DataLoader[Any]:
        order = shuffled_steps(len(self.train), self.steps, self.batch_size, self.seed)

        def make(step: int) -> DevelopedBatch:
            picks = order[step].tolist()
            return read_developed([self.train[pick] for pick in own_share(self, picks)])

        return batch_loader(make, self.steps)

    def val_dataloader(self) -> DataLoader[Any]:
        def make(step: int) -> DevelopedBatch:
            return read_developed(self.validation[step * self.batch_size : (step + 1) * self.batch_size])

        return batch_loader(make, math.ceil(len(self.validation) / self.batch_size))
