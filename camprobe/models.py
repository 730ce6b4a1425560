"""Networks and their weights, from timm, torchvision or the user's checkpoint. None ever stands in for another."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn

from camprobe.errors import InputError, describe, suggestion
from camprobe.plugins import load_function

# The zoom paper's models that timm lacks, built as their ImageNet weights expect.
_TORCHVISION: dict[str, dict[str, bool]] = {
    "torchvision/alexnet": {},
    "torchvision/googlenet": {"aux_logits": False, "transform_input": True, "init_weights": False},
}


def load_model(name: str, checkpoint: Path | None, classes: int | None) -> tuple[nn.Module, dict[str, Any]]:
    """Return the network, and its weights' preprocessing as arguments of `Classifier`."""
    if ".py:" in name.lower():
        return _from_factory(name, checkpoint), {}
    if checkpoint is None and classes is not None:
        raise InputError("classifier.classes needs classifier.checkpoint: a new head would be random.")
    return (_from_torchvision if name in _TORCHVISION else _from_timm)(name, checkpoint, classes)


def _from_timm(name: str, checkpoint: Path | None, classes: int | None) -> tuple[nn.Module, dict[str, Any]]:
    architecture, _, tag = name.partition(".")
    if not timm.is_model(architecture):
        similar = [known for known in _TORCHVISION if known.endswith(architecture.lower())]
        hint = suggestion(name, similar or [*timm.list_pretrained(), *_TORCHVISION])
        raise InputError(f"classifier.model: timm has no {name!r}.{hint}")
    tagged = timm.list_pretrained(f"{architecture}.*")
    if name not in tagged and (tag or checkpoint is None):
        raise InputError(
            f"classifier.model: {name!r} names no weights. Use one of {', '.join(tagged) or 'another model'}."
        )
    with _downloading(name):
        model = timm.create_model(name, pretrained=checkpoint is None, num_classes=classes)
    if checkpoint is not None:
        _load_into(model, read_weights(checkpoint), name, checkpoint)
    data = timm.data.resolve_model_data_config(model)
    interpolation = "bilinear" if data["interpolation"] == "bilinear" else "bicubic"
    return model, {
        "size": tuple(data["input_size"][1:]),
        "mean": data["mean"],
        "std": data["std"],
        "interpolation": interpolation,
    }


def _from_factory(reference: str, checkpoint: Path | None) -> nn.Module:
    factory = load_function(reference)
    try:
        model = factory()
    except Exception as error:
        raise InputError(f"classifier.factory: {reference} raised {describe(error)}") from error
    if not isinstance(model, nn.Module):
        raise InputError(f"classifier.factory: {reference} returned {type(model).__name__}, not a torch.nn.Module.")
    if checkpoint is not None:
        _load_into(model, read_weights(checkpoint), reference, checkpoint)
    return model


def _from_torchvision(name: str, checkpoint: Path | None, classes: int | None) -> tuple[nn.Module, dict[str, Any]]:
    architecture = name.removeprefix("torchvision/")
    published = torchvision.models.get_model_weights(architecture).IMAGENET1K_V1
    model = torchvision.models.get_model(architecture, num_classes=classes or 1000, **_TORCHVISION[name])
    if checkpoint is None:
        with _downloading(name):
            weights = published.get_state_dict(progress=False, check_hash=True, weights_only=True)
    else:
        weights = read_weights(checkpoint)
    # GoogLeNet's auxiliary heads serve only its training.
    _load_into(model, {key: value for key, value in weights.items() if not key.startswith("aux")}, name, checkpoint)
    preset = published.transforms()
    return model, {
        "size": tuple(preset.crop_size * 2),
        "mean": preset.mean,
        "std": preset.std,
        "interpolation": preset.interpolation.value,
    }


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hubs, their HTTP clients and safetensors share no base class.
        raise InputError(
            f"classifier.model: the weights of {name!r} could not be downloaded ({describe(error)}). "
            "Give a local file as classifier.checkpoint, or name another model."
        ) from error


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


def _load_into(model: nn.Module, weights: Mapping[str, Tensor], name: str, checkpoint: Path | None) -> None:
    expected, problem = model.state_dict(), f"classifier.checkpoint: {checkpoint} does not fit {name!r}"
    odd = sorted(key for key in expected.keys() ^ weights.keys() if not key.endswith("num_batches_tracked"))
    if odd:
        raise InputError(f"{problem}: it is for another architecture ({len(odd)} tensors differ, such as {odd[0]}).")
    head = list(expected)[-1].rpartition(".")[0]
    for key, tensor in weights.items():
        if tensor.shape == expected[key].shape:
            continue
        if key.rpartition(".")[0] == head and tensor.shape[1:] == expected[key].shape[1:]:
            raise InputError(
                f"{problem}: it has {len(tensor)} classes, not {len(expected[key])}. "
                f"If that is meant, set classifier.classes to {len(tensor)}."
            )
        raise InputError(f"{problem}: it is for another architecture ({key} has shape {tuple(tensor.shape)}).")
    model.load_state_dict(weights)
