"""A timm classifier together with the preprocessing of its weights."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import timm
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse

from camprobe.errors import InputError, describe, suggestion
from camprobe.raw.color import apply_matrix


class Classifier(nn.Module):
    """Takes B×3×H×W RGB in [0, 1] at any size and returns logits.

    It holds a frozen copy of `model`, always in eval mode. Fine-tuning may put an affine `colour_map`,
    3×4, in front of it.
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
    ) -> None:
        super().__init__()
        self.model = copy.deepcopy(model).requires_grad_(False)
        self.size = size
        self.interpolation = interpolation
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(1, 3, 1, 1))
        self.register_buffer("colour_map", None)
        self.eval()
        with torch.no_grad():
            output = self.model(torch.zeros(1, 3, *size))
        self.classes = output.shape[1]
        # A softmax at the end would flatten every gradient, and be applied twice to the confidence.
        self.ends_in_softmax = bool((output >= 0).all() and abs(output.sum() - 1) < 1e-4)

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
        normalised = (rgb - self.mean) / self.std
        output = self.model(normalised.contiguous(memory_format=torch.channels_last)).float()
        return (output + 1e-30).log() if self.ends_in_softmax else output

    def adopt(self, tuned: Mapping[str, Tensor]) -> Self:
        """Take the tensors that fine-tuning changed: any `colour_map`, and the model's under their own names."""
        self.colour_map = tuned["colour_map"].to(self.mean.device) if "colour_map" in tuned else None
        self.model.load_state_dict(tuned, strict=False)
        return self

    def accelerated(self) -> Self:
        """Return an equal, faster copy for attacks: channels-last, and for ResNets with BatchNorm folded."""
        fast = copy.deepcopy(self)
        if isinstance(fast.model, timm.models.ResNet):
            fast.model = fuse(fast.model, inplace=True)
        return fast.requires_grad_(False).to(memory_format=torch.channels_last)


def load_classifier(name: str, checkpoint: Path | None = None, classes: int | None = None) -> Classifier:
    """Load a timm model by name and weight tag, with the weights of `checkpoint` if one is given."""
    architecture, _, tag = name.partition(".")
    if not timm.is_model(architecture):
        raise InputError(f"classifier.model: timm has no {name!r}.{suggestion(name, timm.list_pretrained())}")
    tagged = timm.list_pretrained(f"{architecture}.*")
    if name not in tagged and (tag or checkpoint is None):
        raise InputError(
            f"classifier.model: {name!r} names no weights. Use one of {', '.join(tagged) or 'another model'}."
        )
    if checkpoint is None and classes is not None:
        raise InputError("classifier.classes needs classifier.checkpoint: a new head would be random.")
    try:
        model = timm.create_model(name, pretrained=checkpoint is None, num_classes=classes)
    except Exception as error:  # The hub, its HTTP client and safetensors share no base class.
        raise InputError(
            f"classifier.model: the weights of {name!r} could not be downloaded ({describe(error)}). "
            "Give a local file as classifier.checkpoint, or name another model."
        ) from error
    if checkpoint is not None:
        weights = read_weights(checkpoint)
        _check_fit(model, weights, f"classifier.checkpoint: {checkpoint} does not fit {name!r}")
        model.load_state_dict(weights)
    data = timm.data.resolve_model_data_config(model)
    interpolation = "bilinear" if data["interpolation"] == "bilinear" else "bicubic"
    return Classifier(model, tuple(data["input_size"][1:]), data["mean"], data["std"], interpolation)


def read_weights(path: Path) -> dict[str, Tensor]:
    """Read a state dict, bare or inside a training checkpoint, without running any code in the file."""
    if not path.is_file():
        raise InputError(f"The checkpoint {path} does not exist.")
    try:
        safetensors = path.suffix.lower() == ".safetensors"
        content = load_file(path) if safetensors else torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # A damaged file fails in the zip, pickle or safetensors reader.
        raise InputError(
            f"The checkpoint {path} is truncated, damaged, or holds more than weights ({type(error).__name__})."
        ) from error
    for key in ("state_dict", "model"):
        if isinstance(content, Mapping) and isinstance(content.get(key), Mapping):
            content = content[key]
    if not isinstance(content, Mapping) or not all(isinstance(value, Tensor) for value in content.values()):
        raise InputError(f"The checkpoint {path} holds no state dict.")
    weights = dict(content)
    for prefix in ("module.", "model.", "_orig_mod."):
        if all(key.startswith(prefix) for key in weights):
            weights = {key.removeprefix(prefix): value for key, value in weights.items()}
    return weights


def _check_fit(model: nn.Module, weights: Mapping[str, Tensor], problem: str) -> None:
    expected = model.state_dict()
    odd = sorted(key for key in expected.keys() ^ weights.keys() if not key.endswith("num_batches_tracked"))
    if odd:
        raise InputError(f"{problem}: it is for another architecture ({len(odd)} tensors differ, such as {odd[0]}).")
    for key, tensor in weights.items():
        if tensor.shape == expected[key].shape:
            continue
        if key.startswith(model.pretrained_cfg["classifier"]) and tensor.shape[1:] == expected[key].shape[1:]:  # type: ignore[index,arg-type]
            raise InputError(
                f"{problem}: it has {len(tensor)} classes, not {len(expected[key])}. "
                f"If that is meant, set classifier.classes to {len(tensor)}."
            )
        raise InputError(f"{problem}: it is for another architecture ({key} has shape {tuple(tensor.shape)}).")
