"""The cases of an evaluation: every chosen image against every victim."""

from collections.abc import Sequence
from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from camprobe.cases import CaseBatch
from datamodules.sharding import batch_loader, placement


class CaseDataModule(LightningDataModule):
    """Hands out `cases_per_step` images at a time, so an attack can refill its batch as cases finish.

    `subjects` may load lazily. Every case goes to exactly one rank.
    """

    def __init__(self, subjects: Sequence[Any], victims: Sequence[str], cases_per_step: int = 8) -> None:
        super().__init__()
        self.subjects = subjects
        self.victims = victims
        self.cases_per_step = cases_per_step

    def transfer_batch_to_device(self, batch: CaseBatch, device: torch.device, dataloader_idx: int) -> CaseBatch:
        return batch  # The attack and the judge move what they need.

    @property
    def own_cases(self) -> int:
        return len(self._own_images()) * len(self.victims)

    def _own_images(self) -> range:
        rank, world_size = placement(self)
        return range(rank, len(self.subjects), world_size)

    def test_dataloader(self) -> DataLoader[Any]:
        mine = self._own_images()
        # A rank with no image still takes a step; otherwise it would miss the metrics' final exchange.
        starts = range(0, max(len(mine), 1), self.cases_per_step)
        steps = [(mine[start : start + self.cases_per_step], victim) for start in starts for victim in self.victims]

        def make(step: int) -> CaseBatch:
            indices, victim = steps[step]
            return CaseBatch(tuple(self.subjects[index] for index in indices), victim)

        return batch_loader(make, len(steps))
