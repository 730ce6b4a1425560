"""A classifier together with the preprocessing of its weights."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from timm.models import group_parameters
from torch import Tensor, nn

from camprobe.classes import Classes
from camprobe.errors import InputError, describe
from camprobe.frozen import folded, freeze_convolutions
from camprobe.models import load_model
from camprobe.raw.color import apply_matrix


class Classifier(nn.Module):
    """Takes B×3×H×W RGB in [0, 1] at any size and returns logits.

    It holds a frozen copy of `model`, always in eval mode. Fine-tuning may put an affine `colour_map`,
    3×4, in front of it. With `bgr` the model gets blue first, and `mean` and `std` are in that order.
    """

    colour_map: Tensor | None
    mean: Tensor
    std: Tensor

    def __init__(
        self,
        model: nn.Module,
        size: tuple[int, int] = (224, 224),
        mean: tuple[float, ...] = (0.485, 0.456, 0.406),
        std: tuple[float, ...] = (0.229, 0.224, 0.225),
        interpolation: str = "bilinear",
        *,
        bgr: bool = False,
        names: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.model = copy.deepcopy(model).requires_grad_(False)
        self.size = size
        self.bgr = bgr
        self.interpolation = interpolation
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(1, 3, 1, 1))
        self.register_buffer("colour_map", None)
        self.eval()
        try:
            output = self._settle_layout()
        except Exception as error:  # The user's own network can fail in any way.
            raise InputError(
                f"classifier: the model fails on 3×{size[0]}×{size[1]} input ({describe(error)})."
            ) from error
        if not isinstance(output, Tensor) or output.ndim != 2 or output.shape[1] < 2:
            raise InputError("classifier: the model must return one tensor of B×K logits, for two classes or more.")
        if names and len(names) != output.shape[1]:
            raise InputError(
                f"classifier.class_names has {len(names)} names, but the model has {output.shape[1]} classes."
            )
        self.classes = Classes(output.shape[1], tuple(names))
        # A softmax at the end would flatten every gradient, and be applied twice to the confidence.
        self.ends_in_softmax = bool((output >= 0).all() and abs(output[0].sum() - 1) < 1e-4)

    @torch.no_grad()
    def _settle_layout(self) -> Any:
        """Channels-last is faster, but a model that calls `view` may not take it. Return the output on black frames."""

        def try_out(layout: torch.memory_format) -> Any:
            self.channels_last = layout == torch.channels_last
            for weight in self.model.parameters():
                if weight.ndim == 4:
                    weight.data = weight.data.to(memory_format=layout)
            return self.model(torch.zeros(2, 3, *self.size).contiguous(memory_format=layout))

        try:
            return try_out(torch.channels_last)
        except RuntimeError:
            return try_out(torch.contiguous_format)

    def train(self, mode: bool = True) -> Self:
        """Stay in eval mode whatever a parent module does, so BatchNorm statistics never move."""
        return super().train(False)

    def resize(self, rgb: Tensor) -> Tensor:
        """Resize the whole frame, antialiased as Pillow does it."""
        if rgb.shape[-2:] == self.size:
            return rgb
        return F.interpolate(rgb, self.size, mode=self.interpolation, antialias=True)

    def forward(self, rgb: Tensor) -> Tensor:
        rgb = self.resize(rgb)
        if self.colour_map is not None:
            rgb = apply_matrix(self.colour_map[:, :3], rgb) + self.colour_map[:, 3, None, None]
        normalised = ((rgb.flip(1) if self.bgr else rgb) - self.mean) / self.std
        layout = torch.channels_last if self.channels_last else torch.contiguous_format
        output = self.model(normalised.contiguous(memory_format=layout)).float()
        return (output + 1e-30).log() if self.ends_in_softmax else output

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def probabilities(self, rgb: Tensor) -> Tensor:
        """Classify in full fp32, whatever precision the caller runs in."""
        with (
            torch.no_grad(),
            torch.autocast(rgb.device.type, enabled=False),
            torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
        ):
            return self(rgb).softmax(1)

    def first_stages(self, stages: int | None) -> list[nn.Parameter]:
        """Return the parameters of so many stages, the stem counting as one, or of all."""
        if stages is None:
            return list(self.model.parameters())
        model: Any = self.model
        if hasattr(model, "group_matcher"):
            groups = group_parameters(model, model.group_matcher(coarse=True), return_values=True)
            parts = [groups[index] for index in sorted(groups)]
        else:
            parts = [held for child in model.children() if (held := list(child.parameters()))]
        return [parameter for part in parts[:stages] for parameter in part]

    def adopt(self, tuned: Mapping[str, Tensor]) -> Self:
        """Take the tensors that fine-tuning changed: any `colour_map`, and the model's under their own names."""
        self.colour_map = tuned["colour_map"].to(self.mean.device) if "colour_map" in tuned else None
        self.model.load_state_dict(tuned, strict=False)
        return self

    @torch.inference_mode(False)
    def accelerated(self) -> Self:
        """Return an equal, faster copy for weights that never change: see `camprobe.frozen`."""
        fast = copy.deepcopy(self)
        if self.channels_last:
            fast.model = folded(fast.model)
            freeze_convolutions(fast.model)
        return fast.eval().requires_grad_(False)


def load_classifier(
    name: str, checkpoint: Path | None = None, classes: int | None = None, **overrides: Any
) -> Classifier:
    """Load a timm model by name and weight tag, `torchvision/alexnet`, `torchvision/googlenet`, or `file.py:factory`.

    `overrides` are arguments of `Classifier`, in place of the weights' own. A factory needs `size`, `mean` and `std`.
    """
    model, preprocessing = load_model(name, checkpoint, classes)
    return Classifier(model, **preprocessing | overrides)
