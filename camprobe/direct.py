"""No camera at all: the attack changes the classifier's input itself, as an ordinary RGB attack does."""

from dataclasses import dataclass, replace

from torch import Tensor

from camprobe.camera import Camera
from camprobe.cases import Subject
from camprobe.frames import Frames
from camprobe.optics.display import Pictures, Shot
from camprobe.pipeline import Pipeline


@dataclass(frozen=True)
class Direct(Pipeline):
    def develop(self, frames: Frames) -> Tensor:
        return frames.signal

    def estimate(self, frames: Frames) -> Tensor:
        return frames.signal


def bypassed(camera: Camera) -> Camera:
    """Return the camera's classifier, under the same name, with nothing in front of it."""
    return Camera(camera.name, Direct(), camera.classifier)


def as_developed(subject: Subject, camera: Camera) -> Subject:
    """Return the subject with the camera's clean 8-bit picture as the frame to perturb."""
    picture = subject.pictures[camera.name]
    frames = Pictures(picture[None] / 255, (Shot(),))
    clean = camera.probabilities(frames.signal.to(camera.classifier.device))[0].cpu()
    return replace(subject, frames=frames, clean={camera.name: clean}, pictures={camera.name: picture})
