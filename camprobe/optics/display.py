"""Pictures for a display, which is what an optics attack perturbs, and the light that a display makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from torch import Tensor

from camprobe.frames import Frames
from camprobe.hashing import seed_for
from camprobe.photos import SUFFIXES, Scene, fit, read_photo, to_tensor


@dataclass(frozen=True)
class Shot:
    """`seed` names one capture of a picture, and so decides its noise."""

    seed: int = 0
    span: ClassVar[int] = 255


@dataclass(frozen=True)
class Pictures(Frames):
    """`signal` is B×3×H×W, and a display shows it with 8 bits."""

    infos: tuple[Shot, ...]
    suffix: ClassVar[str] = ".png"

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(to_tensor(read_photo(path))[None], (Shot(),))

    @property
    def layout(self) -> tuple[object, ...]:
        return tuple(self.signal.shape[-2:])

    def taken(self, seeds: Sequence[int], *occasion: object) -> Self:
        return type(self)(self.signal, tuple(Shot(seed_for(seed, *occasion)) for seed in seeds))


@dataclass(frozen=True)
class Display:
    """`black_level` is the light of a black pixel, as a share of a white one's."""

    size: tuple[int, int] = (224, 224)
    gamma: float = 2.2
    black_level: float = 0.001

    @property
    def suffixes(self) -> frozenset[str]:
        return SUFFIXES

    def take(self, scene: Scene, seed: int = 0) -> Pictures:
        """Fit a photo to the display: a batch of one."""
        return Pictures(fit(scene.read(self.size), self.size)[None], (Shot(seed),))

    def emit(self, signal: Tensor) -> Tensor:
        """Return linear light. A black pixel keeps a small gradient, so that an attack can start there."""
        level = signal.detach().clamp(min=0)
        slope = self.gamma * level.clamp(min=0.02) ** (self.gamma - 1)
        light = level**self.gamma + slope * (signal - signal.detach())
        return self.black_level + (1 - self.black_level) * light
