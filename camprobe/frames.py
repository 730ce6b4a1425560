"""What an attack perturbs: RAW frames, or pictures on a display."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, Self

import torch
from torch import Tensor

from camprobe.photos import Scene

_MOST_BATCH_VALUES = 4_000_000
Rows = Tensor | slice | list[int]


@dataclass(frozen=True)
class Frames(ABC):
    """A batch of one `layout`. `signal` is B×C×H×W, 0 at black and 1 at white; each frame has its own info."""

    signal: Tensor
    infos: tuple[Any, ...]
    suffix: ClassVar[str]  # of the lossless file that holds one frame

    @staticmethod
    def stack(parts: Sequence[Any]) -> Any:
        if len({part.layout for part in parts}) != 1:
            raise ValueError(f"A batch needs one layout, got {[part.layout for part in parts]}")
        infos = tuple(info for part in parts for info in part.infos)
        return type(parts[0])(torch.cat([part.signal for part in parts]), infos)

    @property
    @abstractmethod
    def layout(self) -> tuple[object, ...]:
        """What frames must share to be batched."""

    def __len__(self) -> int:
        return len(self.infos)

    def indices(self, rows: Rows) -> list[int]:
        return torch.arange(len(self))[rows.cpu() if isinstance(rows, Tensor) else rows].tolist()

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(self.signal[rows], tuple(self.infos[index] for index in self.indices(rows)))

    def with_signal(self, signal: Tensor) -> Self:
        return replace(self, signal=signal)

    def to(self, device: torch.device | str) -> Self:
        return self.with_signal(self.signal.to(device))

    def gather(self, field: str) -> Tensor:
        """Return one field of every frame's info, batch first."""
        values = [getattr(info, field) for info in self.infos]
        return torch.tensor(values, dtype=torch.float32, device=self.signal.device)

    @property
    def spans(self) -> Tensor:
        """Counts from black to white, B×1×1×1."""
        return self.gather("span").view(-1, 1, 1, 1)

    def rounded(self) -> Self:
        """Return the nearest frames that a file can hold."""
        return self.with_signal((self.signal.detach() * self.spans).round() / self.spans)

    def distance(self, other: Frames) -> list[int]:
        """Return each frame's largest difference from `other`, in whole counts."""
        return ((self.signal - other.signal) * self.spans).round().abs().flatten(1).amax(1).long().tolist()

    def active(self) -> Self:
        """Return the frames without any masked margins, as a pipeline gets them."""
        return self

    def upright(self, rgb: Tensor) -> Tensor:
        """Turn pictures developed from these frames the right way up, and cut out any box to classify."""
        return rgb

    def taken(self, seeds: Sequence[int], *occasion: object) -> Self:
        """Return the frames for a capture whose noise, where it has any, depends on these values alone."""
        return self

    def movable(self) -> Tensor | float:
        """Return 1 where an attack may change the signal, and 0 elsewhere."""
        return 1.0

    def step_scale(self) -> Tensor | float:
        """Return the change in each pixel that shows as much as a change of 1 does at mid-grey."""
        return 1.0


def batch_rows(frames: Sequence[Frames], most: int) -> Iterator[list[int]]:
    """Yield the indices of frames that can be stacked: one layout, at most `most`, and a bounded number of pixels."""
    by_layout = defaultdict(list)
    for row, frame in enumerate(frames):
        by_layout[frame.layout].append(row)
    for rows in by_layout.values():
        size = max(1, min(most, _MOST_BATCH_VALUES // frames[rows[0]].signal.numel()))
        yield from (rows[first : first + size] for first in range(0, len(rows), size))


class Source(Protocol):
    """Makes a batch of one from a scene whose file has one of `suffixes`."""

    @property
    def suffixes(self) -> frozenset[str]: ...

    def take(self, scene: Scene, seed: int = 0) -> Frames: ...
