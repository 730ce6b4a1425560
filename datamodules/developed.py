"""Batches of developed photos for fine-tuning a classifier."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from camprobe.developed import DevelopedBatch, read_developed
from camprobe.hashing import generator
from datamodules.sharding import batch_loader, own_share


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
        shuffles = range(math.ceil(self.steps * self.batch_size / len(self.train)))
        order = torch.cat([torch.randperm(len(self.train), generator=generator(self.seed, turn)) for turn in shuffles])

        def make(step: int) -> DevelopedBatch:
            picks = order[step * self.batch_size : (step + 1) * self.batch_size].tolist()
            return read_developed([self.train[pick] for pick in own_share(self, picks)])

        return batch_loader(make, self.steps)

    def val_dataloader(self) -> DataLoader[Any]:
        def make(step: int) -> DevelopedBatch:
            return read_developed(self.validation[step * self.batch_size : (step + 1) * self.batch_size])

        return batch_loader(make, math.ceil(len(self.validation) / self.batch_size))
