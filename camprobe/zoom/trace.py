"""What a classifier said along the zoom axis, and what can be read from that."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Look:
    """The prediction at one setting, and the confidence in the label."""

    setting: float
    prediction: int
    confidence: float


@dataclass(frozen=True)
class Trace:
    """The clean view and every setting that was tried."""

    label: int
    clean: Look
    tried: tuple[Look, ...]

    @property
    def looks(self) -> list[Look]:
        """All of them, from the widest view to the narrowest."""
        return sorted((self.clean, *self.tried), key=lambda look: look.setting)

    def fools(self, look: Look) -> bool:
        return look.prediction != self.label

    @property
    def lowest(self) -> Look:
        """The paper's choice."""
        return min(self.tried, key=lambda look: (look.confidence, look.setting))

    def fooling_neighbours(self, look: Look, settings: Sequence[float] = ()) -> int:
        """Count the two settings beside `look` that fool too. One of `settings` with no look does not."""
        fooling = {each.setting for each in self.tried if self.fools(each)}
        axis = sorted({*settings, *(each.setting for each in self.looks)})
        place = axis.index(look.setting)
        return len(fooling.intersection(axis[max(place - 1, 0) : place + 2]) - {look.setting})

    def steadiest(self, settings: Sequence[float] = ()) -> Look:
        """The setting to use on a real lens, which is never set exactly: one whose neighbours also fool."""
        fooling = [look for look in self.tried if self.fools(look)]
        return min(
            fooling, key=lambda look: (-self.fooling_neighbours(look, settings), look.confidence), default=self.lowest
        )

    @property
    def discontinuous(self) -> bool:
        """Going away from the clean view, an error is followed by the right answer again."""
        looks = self.looks
        centre = looks.index(self.clean)
        sides = ([self.fools(look) for look in side] for side in (looks[centre + 1 :], looks[:centre][::-1]))
        return any(side != sorted(side) for side in sides)
