"""What a zoom attack looks at: one subject, in one photo or in several at known zoom factors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from camprobe.photos import Scene


@dataclass(frozen=True)
class Series:
    """
    Attributes:
        shots: The photos, by the zoom factor at which each was taken.
        place: Object, distance and angle as text, where the user gave them.
    """

    name: str
    label: int | None
    shots: Mapping[float, Scene]
    place: tuple[str, str, str] | None = None

    @classmethod
    def of(cls, scene: Scene, zoom: float = 1.0) -> Self:
        """Take one photo as the view at `zoom`."""
        return cls(scene.name, scene.label, {zoom: scene})

    @property
    def widest(self) -> float:
        return min(self.shots)
