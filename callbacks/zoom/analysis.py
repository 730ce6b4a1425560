"""What the traces of a grid say: the numbers behind the zoom paper's Figures 6 and 9."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from camprobe.rates import Rate
from camprobe.zoom.trace import Trace


@dataclass(frozen=True)
class Analysis:
    """
    Attributes:
        discontinuous: Of the attacked images that some setting fools, those that a further zoom sets right again.
        corrected: Of the images left out as misclassified, those that some setting sets right.
        accuracy: At each setting that all images have, the clean one included, over attacked and left-out images.
    """

    discontinuous: Rate
    corrected: Rate
    accuracy: dict[float, Rate]

    @classmethod
    def of(cls, by_image: Mapping[str, Trace], shared: Collection[str]) -> Self:
        """Accuracy counts the `shared` images alone, so that models can be compared."""
        traces = by_image.values()
        fooled = [t for t in traces if not t.fools(t.clean) and any(map(t.fools, t.tried))]
        left_out = [t for t in traces if t.fools(t.clean)]
        right = defaultdict(list)
        for trace in map(by_image.__getitem__, shared):
            for look in trace.looks:
                right[look.setting].append(not trace.fools(look))
        return cls(
            Rate.of(sum(trace.discontinuous for trace in fooled), len(fooled)),
            Rate.of(sum(not all(map(trace.fools, trace.tried)) for trace in left_out), len(left_out)),
            {
                setting: Rate.of(sum(hits), len(hits))
                for setting, hits in sorted(right.items())
                if len(hits) == len(shared)
            },
        )
