"""What a classifier is fine-tuned on: labelled photos as the cameras develop them, kept on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from camprobe.camera import Camera
from camprobe.files import read_tensors, write_tensors
from camprobe.photos import Scene, fit, to_bytes
from camprobe.raw.sensor import Sensor


@dataclass(frozen=True)
class DevelopedBatch:
    """Pictures, their labels, the index of each one's camera, and the starting model's output on the photo."""

    rgb: Tensor
    labels: Tensor
    cameras: Tensor
    teacher: Tensor

    def to(self, device: torch.device | str) -> "DevelopedBatch":
        return DevelopedBatch(*(tensor.to(device) for tensor in vars(self).values()))


def record_developed(path: Path, scene: Scene, cameras: Sequence[Camera], sensor: Sensor, seed: int) -> None:
    """Store one photo as every camera sees it. With no label it takes the classifier's own prediction."""
    classifier = cameras[0].classifier
    photo, device = scene.read(), classifier.mean.device
    raw = sensor.expose(photo, seed).to(device)
    teacher = cameras[0].probabilities(fit(photo, sensor.size)[None].to(device))[0].cpu()
    pictures = torch.cat([to_bytes(classifier.resize(camera.capture(raw))) for camera in cameras])
    label = teacher.argmax() if scene.label is None else torch.tensor(scene.label)
    write_tensors(path, {"pictures": pictures, "label": label, "teacher": teacher})


def read_developed(items: Sequence[tuple[Path, int]]) -> DevelopedBatch:
    """Read (file, camera index) items."""
    records = [(read_tensors(path), camera) for path, camera in items]
    return DevelopedBatch(
        torch.stack([record["pictures"][camera] for record, camera in records]) / 255,
        torch.stack([record["label"] for record, _ in records]),
        torch.tensor([camera for _, camera in records]),
        torch.stack([record["teacher"] for record, _ in records]),
    )
