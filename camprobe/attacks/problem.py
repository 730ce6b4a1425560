"""What an attack is given, and the budget that it must keep."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from camprobe.attacks.gradients import log_odds, margin
from camprobe.camera import Camera
from camprobe.choices import Start
from camprobe.errors import InputError
from camprobe.frames import Frames, Rows
from camprobe.hashing import generator


def budget_counts(epsilon: float, span: int, key: str = "attack.epsilon") -> int:
    """Return the whole counts that fit in `epsilon`, a fraction of `span`."""
    counts = int(epsilon * span + 1e-6)
    if counts < 1:
        count = f"1/{span}" if span in (255, 65535) else f"1/{span}, or {math.ceil(65535 / span)}/65535"
        raise InputError(f"{key}: {epsilon:g} is below one count of the input ({count}), so nothing could change.")
    return counts


def budgets(frames: Frames, epsilons: Sequence[float]) -> Tensor:
    """Round each frame's ε down to whole counts, so that rounding a frame keeps it in budget: B×1×1×1."""
    counts = [budget_counts(epsilon, info.span) for epsilon, info in zip(epsilons, frames.infos, strict=True)]
    return frames.signal.new_tensor(counts).view(-1, 1, 1, 1) / frames.spans


def allowed_range(frames: Frames, radius: Tensor) -> tuple[Tensor, Tensor]:
    """Return each pixel's lowest and highest legal signal, given `budgets`.

    A pixel that already lies below black or above white may stay there, but go no further out.
    """
    radius = radius * frames.movable()
    low = torch.maximum(frames.signal - radius, frames.signal.clamp(max=0))
    high = torch.minimum(frames.signal + radius, frames.signal.clamp(min=1))
    return low, high


@dataclass(frozen=True)
class Problem:
    """Several images to attack on one victim. There may be more of them than `batch_size`.

    Attributes:
        frames: The clean frames.
        targets: The class that the victim should give each frame; nothing if any wrong class will do.
        protected: Cameras whose output must not change; empty unless the attack is camera-specific.
        clean: Each camera's real class probabilities for the clean frames, by name, B×K.
        pictures: Each camera's real clean pictures at the classifier's input size, by name.
        epsilon: Each frame's L∞ budget in whole counts, as a fraction of its range; B×1×1×1.
        memory: For each frame, tensors that outlive an attack which has to wait for a person.
        seeds: One per frame, so that random draws do not depend on the batch.
        warm: Signals from an earlier attempt, which `start` then gives in place of its own.
    """

    frames: Frames
    labels: Tensor
    targets: Tensor | None
    victim: Camera
    protected: tuple[Camera, ...]
    clean: Mapping[str, Tensor]
    pictures: Mapping[str, Tensor]
    epsilon: Tensor
    seeds: Tensor
    batch_size: int = 4
    memory: tuple[dict[str, Tensor], ...] = ()
    warm: Tensor | None = None

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Rows) -> Self:
        return replace(
            self,
            frames=self.frames[rows],
            labels=self.labels[rows],
            targets=None if self.targets is None else self.targets[rows],
            clean={name: probabilities[rows] for name, probabilities in self.clean.items()},
            pictures={name: pictures[rows] for name, pictures in self.pictures.items()},
            epsilon=self.epsilon[rows],
            seeds=self.seeds[rows],
            memory=tuple(self.memory[row] for row in self.frames.indices(rows)) if self.memory else (),
            warm=None if self.warm is None else self.warm[rows],
        )

    def batches(self) -> Iterator[Self]:
        for first in range(0, len(self), self.batch_size):
            yield self[first : first + self.batch_size]

    @cached_property
    def bounds(self) -> tuple[Tensor, Tensor]:
        return allowed_range(self.frames, self.epsilon)

    def project(self, signal: Tensor) -> Tensor:
        """Return the nearest signal within the budget and the signal's range."""
        return signal.clamp(*self.bounds)

    def odds(self, logits: Tensor) -> Tensor:
        """Return the log-odds that a camera with these logits is fooled."""
        return -log_odds(logits, self.labels) if self.targets is None else log_odds(logits, self.targets)

    def lead(self, logits: Tensor) -> Tensor:
        """Return by how many logits it is fooled; below zero, it is not."""
        return -margin(logits, self.labels) if self.targets is None else margin(logits, self.targets)

    def start(self, kind: Start) -> Tensor:
        if self.warm is not None:
            return self.project(self.warm)
        signal = self.frames.signal
        if kind == "zero":
            return signal.clone()
        noise = [torch.rand(signal.shape[1:], generator=generator(seed, "start")) for seed in self.seeds.tolist()]
        return self.project(signal + self.epsilon * (2 * torch.stack(noise).to(signal.device) - 1))


Attack = Callable[[Problem], Tensor]
"""Returns the perturbed `problem.frames.signal`. Whether that succeeds is for the judge to say."""
