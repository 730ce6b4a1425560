"""Batches of RAW/RGB pairs for training a proxy."""

from collections.abc import Sequence
from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from camprobe.hashing import generator
from camprobe.pairs import PairBatch, PairFile, Pairs
from datamodules.sharding import batch_loader, own_share

_HELD_OUT = 672, (0.5, 0.5)  # of a larger frame, the centre


class PairDataModule(LightningDataModule):
    """One epoch of `steps` batches of random crops, and held-out frames.

    A step's crops depend on the seed alone and are split among the ranks, so more devices train the
    same proxy. With `with_clean`, half of each batch is the clean frames of the other half.
    """

    def __init__(
        self,
        train: Sequence[PairFile],
        held_out: Sequence[PairFile],
        steps: int,
        *,
        batch_size: int = 16,
        crop: int = 64,
        with_clean: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.train = train
        self.held_out = held_out
        self.steps = steps
        self.draws = batch_size // 2 if with_clean else batch_size
        self.crop = crop
        self.with_clean = with_clean
        self.seed = seed

    def train_dataloader(self) -> DataLoader[Any]:
        files = {file for pair in self.train for file in (pair, pair.clean or pair)}
        crop = min(self.crop, *(file.shorter_side // 2 * 2 for file in files))

        def make(step: int) -> PairBatch:
            draws = torch.rand(self.draws, 3, generator=generator(self.seed, "crops", step)).tolist()
            picks = [(self.train[int(pick * len(self.train))], (y, x)) for pick, y, x in own_share(self, draws)]
            pairs = Pairs.stack([file.read(crop, at) for file, at in picks])
            if not self.with_clean:
                return PairBatch(pairs)
            return PairBatch(pairs, Pairs.stack([(file.clean or file).read(crop, at) for file, at in picks]))

        return batch_loader(make, self.steps)

    def val_dataloader(self) -> DataLoader[Any]:
        def make(index: int) -> PairBatch:
            file = self.held_out[index]
            return PairBatch(file.read(*_HELD_OUT), file.clean.read(*_HELD_OUT) if file.clean else None)

        return batch_loader(make, len(self.held_out))
