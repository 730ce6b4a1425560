"""What a classifier is fine-tuned on: labelled photos as the cameras develop them, kept on disk."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from camprobe.camera import Camera
from camprobe.classifier import Classifier
from camprobe.files import read_tensors, write_tensors
from camprobe.frames import Frames, Source
from camprobe.photos import Scene, fit, to_bytes
from camprobe.raw.bilinear import plain_picture
from camprobe.raw.frame import Raw
from camprobe.raw.source import is_raw
from camprobe.waiting import Postponed


@dataclass(frozen=True)
class DevelopedBatch:
    """Pictures and their labels.

    Attributes:
        cameras: The index of each picture's camera.
        teacher: The starting model's output on the original photo.
        colours: A thumbnail of the original photo.
    """

    rgb: Tensor
    labels: Tensor
    cameras: Tensor
    teacher: Tensor
    colours: Tensor

    def to(self, device: torch.device | str) -> DevelopedBatch:
        return DevelopedBatch(*(tensor.to(device) for tensor in vars(self).values()))


@dataclass(frozen=True)
class SceneBatch:
    """Frames in groups of one layout, with their `reference_picture`s and labels (−1 for none) in that order."""

    frames: tuple[Frames, ...]
    references: Tensor
    labels: Tensor
    seed: int

    def to(self, device: torch.device | str) -> SceneBatch:
        frames = tuple(each.to(device) for each in self.frames)
        return SceneBatch(frames, self.references.to(device), self.labels.to(device), self.seed)


def reference_picture(scene: Scene, frames: Frames, classifier: Classifier) -> Tensor:
    """Return what a perfect camera would give the classifier: the photo, or failing that the plain development."""
    if isinstance(frames, Raw) and (is_raw(scene.path) or scene.region):
        return classifier.resize(plain_picture(frames))[0]
    size = frames.signal.shape[-2], frames.signal.shape[-1]
    return classifier.resize(fit(scene.read(size), size)[None])[0]


def record_developed(path: Path, scene: Scene, cameras: Sequence[Camera], source: Source, seed: int) -> None:
    """Store one photo as every camera sees it. With no label it takes the classifier's own prediction."""
    classifier = cameras[0].classifier
    frames, device = source.take(scene, seed), classifier.device
    original = reference_picture(scene, frames, classifier)
    teacher = cameras[0].probabilities(original[None].to(device))[0].cpu()
    developed = []
    with Postponed() as postponed:
        for camera in cameras:
            with postponed.step():
                developed.append(to_bytes(camera.picture(frames)))
    pictures = torch.cat(developed)
    label = teacher.argmax() if scene.label is None else torch.tensor(scene.label)
    write_tensors(path, {"pictures": pictures, "label": label, "teacher": teacher, "colours": _thumbnail(original)})


def read_developed(items: Sequence[tuple[Path, int]]) -> DevelopedBatch:
    """Read (file, camera index) items."""
    records = [(read_tensors(path), camera) for path, camera in items]
    return DevelopedBatch(
        torch.stack([record["pictures"][camera] for record, camera in records]) / 255,
        torch.stack([record["label"] for record, _ in records]),
        torch.tensor([camera for _, camera in records]),
        torch.stack([record["teacher"] for record, _ in records]),
        torch.stack([record["colours"] for record, _ in records]),
    )


def fit_colour_map(batches: Iterable[DevelopedBatch]) -> Tensor:
    """Return the affine map, 3×4, that takes the pictures' colours nearest to the photos'. It uses no label."""
    parts = [torch.cat([_thumbnail(batch.rgb), batch.colours], 1).cpu() for batch in batches]
    seen, wanted = torch.cat(parts).permute(0, 2, 3, 1).reshape(-1, 6).double().chunk(2, 1)
    seen = F.pad(seen, (0, 1), value=1)
    # A light pull towards the identity decides the colours that the photos lack, as grey ones do.
    ridge = 1e-5 * len(seen) * torch.eye(4)
    return torch.linalg.solve(seen.T @ seen + ridge, seen.T @ wanted + ridge[:, :3]).T.float().contiguous()


def _thumbnail(rgb: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(rgb, 16).contiguous()
