"""Run a search over zoom settings on several images at once, and count what it costs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

from PIL import Image

from camprobe.camera import Cost
from camprobe.classifier import Classifier
from camprobe.zoom.lenses import Zoom
from camprobe.zoom.paper import Strategy
from camprobe.zoom.selection import Seen, classify
from camprobe.zoom.series import Series
from camprobe.zoom.trace import Look, Trace


@dataclass(frozen=True)
class ZoomSubject:
    """A series, what its clean view showed, and the models for which it counts."""

    series: Series
    seen: Seen
    models: frozenset[str]

    @property
    def image(self) -> str:
        return self.seen.image


@dataclass(frozen=True)
class ZoomAttempt:
    """The setting that an attack chose, and the pictures at that setting and at the clean one."""

    setting: float
    example: Image.Image
    clean_example: Image.Image
    trace: Trace
    cost: Cost


@dataclass(frozen=True)
class ZoomAttacker:
    """With `steady`, the answer is the setting whose neighbours also fool, and not just the lowest confidence.

    `settings` are then all that the lens has, where a series may lack some.
    """

    zoom: Zoom
    search: Strategy
    batch_size: int = 4
    steady: bool = False
    settings: tuple[float, ...] = ()

    def __call__(self, subjects: Sequence[ZoomSubject], victim: str, classifier: Classifier) -> list[ZoomAttempt]:
        """Each round asks every unfinished search for its next settings, so that they share batches."""
        started = time.perf_counter()
        views = [self.zoom.open(subject.series, classifier) for subject in subjects]
        axes = [self.zoom.axis(subject.series) for subject in subjects]
        looks = [[Look(self.zoom.clean, s.seen.predictions[victim], s.seen.confidences[victim])] for s in subjects]
        active = list(range(len(subjects)))
        while asked := [
            (row, setting)
            for row in active
            for setting in self.search(axes[row], {look.setting: look.confidence for look in looks[row]})
        ]:
            for batch in batched(asked, self.batch_size, strict=False):
                outputs = classify(classifier, [views[row](setting) for row, setting in batch])
                for (row, setting), output in zip(batch, outputs, strict=True):
                    looks[row].append(Look(setting, int(output.argmax()), float(output[subjects[row].seen.label])))
            active = sorted({row for row, _ in asked})
        seconds_per_query = (time.perf_counter() - started) / sum(len(taken) - 1 for taken in looks)
        attempts = []
        for subject, view, (clean, *tried) in zip(subjects, views, looks, strict=True):
            trace, queries = Trace(subject.seen.label, clean, tuple(tried)), len(tried)
            setting = (trace.steadiest(self.settings) if self.steady else trace.lowest).setting
            cost = Cost(seconds_per_query * queries, self.zoom.isp_queries * queries, queries)
            attempts.append(ZoomAttempt(setting, view(setting), view(clean.setting), trace, cost))
        return attempts
