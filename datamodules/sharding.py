"""Loaders of ready-made batches that Lightning does not pad with repeats."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from camprobe.hashing import generator


def placement(datamodule: LightningDataModule) -> tuple[int, int]:
    """Return this process's rank and the number of ranks."""
    trainer = datamodule.trainer
    return (0, 1) if trainer is None else (trainer.global_rank, trainer.world_size)


def own_share[Item](datamodule: LightningDataModule, batch: list[Item]) -> list[Item]:
    """Return this rank's part of a training batch; never nothing, since every rank must take the step."""
    rank, world_size = placement(datamodule)
    return batch[rank % len(batch) :: world_size]


def shuffled_steps(count: int, steps: int, batch_size: int, seed: int) -> Tensor:
    """Return `steps` × `batch_size` indices that go through `count` items again and again, each time shuffled."""
    turns = range(math.ceil(steps * batch_size / count))
    order = torch.cat([torch.randperm(count, generator=generator(seed, turn)) for turn in turns])
    return order[: steps * batch_size].view(steps, batch_size)


@dataclass
class _Batches(Dataset[Any]):
    make: Callable[[int], Any]
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        return self.make(index)


def _unchanged(batch: Any) -> Any:
    return batch


def batch_loader(make: Callable[[int], Any], count: int) -> DataLoader[Any]:
    """Load `make(0)` to `make(count - 1)` in order. `make` gives whole batches, already this rank's own."""
    batches = _Batches(make, count)
    # Lightning replaces any other sampler with one that shards again and pads the last round.
    in_order: DistributedSampler[int] = DistributedSampler(batches, num_replicas=1, rank=0, shuffle=False)
    return DataLoader(batches, batch_size=None, sampler=in_order, collate_fn=_unchanged)
