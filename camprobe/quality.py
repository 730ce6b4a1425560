"""What a camera costs when nobody attacks it: its clean accuracy, and how true its pictures are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from kornia.metrics import ssim
from torch import Tensor

from camprobe.camera import Camera
from camprobe.classifier import Classifier
from camprobe.developed import reference_picture
from camprobe.frames import Frames, Source, batch_rows
from camprobe.hashing import seed_for
from camprobe.photos import Scene


@dataclass
class Quality:
    """One entry per photo. PSNR, in dB, and SSIM are against `reference_picture`, at the classifier's input size."""

    correct: list[bool]
    psnr: list[float]
    ssim: list[float]
    model_labelled: bool


@torch.no_grad()
def score(
    scenes: Iterable[Scene],
    cameras: Sequence[Camera],
    source: Source,
    labeller: Classifier,
    seed: int = 0,
    batch_size: int = 4,
) -> dict[str, Quality]:
    """A scene with no label takes the `labeller`'s prediction on its reference, which favours no camera."""
    found, remaining = {camera.name: Quality([], [], [], False) for camera in cameras}, iter(scenes)
    while batch := list(islice(remaining, batch_size)):
        seeds = [seed_for(seed, scene.name) for scene in batch]
        frames = [source.take(scene, own) for scene, own in zip(batch, seeds, strict=True)]
        for rows in batch_rows(frames, batch_size):
            together = Frames.stack([frames[row] for row in rows]).taken([seeds[row] for row in rows], "clean", 0)
            truth = torch.stack([reference_picture(batch[row], frames[row], cameras[0].classifier) for row in rows])
            labels = [batch[row].label for row in rows]
            if unlabelled := None in labels:
                said = labeller.probabilities(truth.to(labeller.device)).argmax(1).tolist()
                labels = [own if label is None else label for label, own in zip(labels, said, strict=True)]
            pictures = {id(own.pipeline): own for own in cameras}  # cameras that differ in classifier alone share these
            developed = {pipeline: camera.picture(together) for pipeline, camera in pictures.items()}
            for camera in cameras:
                said = camera.probabilities(developed[id(camera.pipeline)]).argmax(1).tolist()
                found[camera.name].model_labelled |= unlabelled
                found[camera.name].correct.extend(own == label for own, label in zip(said, labels, strict=True))
                _add_fidelity(found[camera.name], developed[id(camera.pipeline)], truth.to(camera.classifier.device))
    return found


def _add_fidelity(quality: Quality, pictures: Tensor, truth: Tensor) -> None:
    error = (pictures - truth).square().mean((1, 2, 3)).clamp(min=1e-10)
    quality.psnr.extend((-10 * error.log10()).tolist())
    quality.ssim.extend(ssim(pictures, truth, 11).mean((1, 2, 3)).tolist())
