"""A camera and its two faces: `capture` is the deployed thing, `surrogate` is differentiable."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from camprobe.classifier import Classifier
from camprobe.frames import Frames
from camprobe.pipeline import Pipeline
from camprobe.waiting import Postponed


@dataclass
class Cost:
    """Work done. A query is one frame through a real ISP, a pass one image through one classifier."""

    seconds: float = 0.0
    isp_queries: int = 0
    forward_passes: int = 0
    backward_passes: int = 0

    @classmethod
    def of(cls, values: Tensor) -> Cost:
        seconds, *counts = values.tolist()
        return cls(seconds, *map(int, counts))

    def __add__(self, other: Cost) -> Cost:
        return Cost(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    def share(self, index: int, count: int) -> Cost:
        """Return one of `count` near-equal parts; together they add up to the whole."""
        seconds, *counts = astuple(self)
        return Cost(seconds / count, *((total + index) // count for total in counts))


@dataclass(frozen=True, eq=False)
class Camera:
    """An ISP or a rig in front of a classifier. Without a proxy, gradients come from the pipeline's `estimate`."""

    name: str
    pipeline: Pipeline
    classifier: Classifier
    proxy: Callable[[Any], Tensor] | None = None
    cost: Cost = field(default_factory=Cost)

    def capture(self, frames: Frames) -> Tensor:
        """Round to counts and run the real pipeline: B×3×H×W in [0, 1], with no gradient."""
        rgb = self.pipeline.run(frames)
        self.cost.isp_queries += len(frames)
        return frames.upright(rgb)

    def picture(self, frames: Frames) -> Tensor:
        """Return `capture` at the classifier's input size, on its device."""
        return self.classifier.resize(self.capture(frames.to(self.classifier.device)))

    def surrogate(self, frames: Frames) -> Tensor:
        """Approximate `capture` differentiably, with no query."""
        return frames.upright(self.pipeline.view.apply((self.proxy or self.pipeline.estimate)(frames.active())))

    def classify(self, rgb: Tensor) -> Tensor:
        """Return the logits for developed pictures."""
        self.cost.forward_passes += len(rgb)
        logits = self.classifier(rgb)
        if logits.requires_grad:
            logits.register_hook(self._count_backward)
        return logits

    def probabilities(self, rgb: Tensor) -> Tensor:
        """Classify in full fp32, whatever precision the caller runs in."""
        self.cost.forward_passes += len(rgb)
        return self.classifier.probabilities(rgb)

    def _count_backward(self, gradient: Tensor) -> None:
        self.cost.backward_passes += len(gradient)


@dataclass(frozen=True)
class Sighting:
    """One camera's N fresh captures of B frames, on the CPU: N×B×3×H×W pictures and N×B×K probabilities."""

    pictures: Tensor
    probabilities: Tensor

    def of(self, row: int) -> Sighting:
        """Return the captures of one frame, without the batch axis."""
        return Sighting(self.pictures[:, row], self.probabilities[:, row])


def observe(cameras: Sequence[Camera], frames: Frames, seeds: Sequence[int], *occasion: object) -> dict[str, Sighting]:
    """Capture and classify with every camera. One that must wait for a person does not hold up the others."""
    pictures: dict[str, list[Tensor]] = {camera.name: [] for camera in cameras}
    with Postponed() as postponed:
        for camera in cameras:
            for number in range(camera.pipeline.captures or 1):
                with postponed.step():
                    pictures[camera.name].append(camera.picture(frames.taken(seeds, *occasion, number)))
    return {
        camera.name: Sighting(torch.stack(captured).cpu(), torch.stack(list(map(camera.probabilities, captured))).cpu())
        for camera, captured in zip(cameras, pictures.values(), strict=True)
    }


def modules_of(cameras: Iterable[Camera]) -> nn.ModuleList:
    """Return the cameras' networks, each once, to move them between devices together."""
    parts = (part for camera in cameras for part in (camera.classifier, camera.proxy))
    return nn.ModuleList(dict.fromkeys(part for part in parts if isinstance(part, nn.Module)))
