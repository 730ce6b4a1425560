"""What a camera costs when nobody attacks it: its clean accuracy, and how true its pictures are."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched

import torch
from kornia.metrics import ssim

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
    found = {camera.name: Quality([], [], [], False) for camera in cameras}
    for batch in batched(scenes, batch_size, strict=False):
        seeds = [seed_for(seed, scene.name) for scene in batch]
        frames = [source.take(scene, scene_seed) for scene, scene_seed in zip(batch, seeds, strict=True)]
        for rows in batch_rows(frames, batch_size):
            together = Frames.stack([frames[row] for row in rows]).taken([seeds[row] for row in rows], "clean", 0)
            truth = torch.stack([reference_picture(batch[row], frames[row], cameras[0].classifier) for row in rows])
            labels = [batch[row].label for row in rows]
            if unlabelled := None in labels:
                said = labeller.probabilities(truth.to(labeller.device)).argmax(1).tolist()
                labels = [guess if label is None else label for label, guess in zip(labels, said, strict=True)]
            for sharing in _by_pipeline(cameras):
                pictures = sharing[0].picture(together)
                error = (pictures - truth.to(pictures.device)).square().mean((1, 2, 3)).clamp(min=1e-10)
                similarity = ssim(pictures, truth.to(pictures.device), 11).mean((1, 2, 3))
                for camera in sharing:
                    quality, said = found[camera.name], camera.probabilities(pictures).argmax(1).tolist()
                    quality.model_labelled |= unlabelled
                    quality.correct += [each == label for each, label in zip(said, labels, strict=True)]
                    quality.psnr += (-10 * error.log10()).tolist()
                    quality.ssim += similarity.tolist()
    return found


def _by_pipeline(cameras: Sequence[Camera]) -> Iterable[list[Camera]]:
    """Cameras that differ in their classifier alone share their pictures."""
    groups = defaultdict(list)
    for camera in cameras:
        groups[id(camera.pipeline)].append(camera)
    return groups.values()
