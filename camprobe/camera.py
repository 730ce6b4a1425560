"""A camera and its two faces: `capture` is the deployed thing, `surrogate` is differentiable."""

from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, field

from torch import Tensor, nn

from camprobe.classifier import Classifier
from camprobe.isps.base import DifferentiableIsp, Isp
from camprobe.isps.demosaic import bilinear
from camprobe.raw.frame import Raw


@dataclass
class Cost:
    """Work done. A query is one frame through a real ISP, a pass one image through one classifier."""

    seconds: float = 0.0
    isp_queries: int = 0
    forward_passes: int = 0
    backward_passes: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    def share(self, index: int, count: int) -> "Cost":
        """Return one of `count` near-equal parts; together they add up to the whole."""
        seconds, *counts = astuple(self)
        return Cost(seconds / count, *((total + index) // count for total in counts))


@dataclass(frozen=True, eq=False)
class Camera:
    """An ISP in front of a classifier. Without a proxy, a black box borrows the bilinear ISP's gradients."""

    name: str
    isp: Isp
    classifier: Classifier
    proxy: Callable[[Raw], Tensor] | None = None
    cost: Cost = field(default_factory=Cost)

    def capture(self, raw: Raw) -> Tensor:
        """Round to counts and run the real ISP: B×3×H×W in [0, 1], with no gradient."""
        self.cost.isp_queries += len(raw)
        return raw.upright(self.isp.develop(raw.active()))

    def picture(self, raw: Raw) -> Tensor:
        """Return `capture` at the classifier's input size, on its device."""
        return self.classifier.resize(self.capture(raw.to(self.classifier.device)))

    def surrogate(self, raw: Raw) -> Tensor:
        """Approximate `capture` differentiably, with no query."""
        develop = self.isp if isinstance(self.isp, DifferentiableIsp) else self.proxy or bilinear
        return raw.upright(develop(raw.active()))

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


def modules_of(cameras: Iterable[Camera]) -> nn.ModuleList:
    """Return the cameras' networks, each once, to move them between devices together."""
    parts = (part for camera in cameras for part in (camera.classifier, camera.proxy))
    return nn.ModuleList(dict.fromkeys(part for part in parts if isinstance(part, nn.Module)))
