"""A real camera in front of a real screen. Every capture is recorded, and none is taken twice."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from camprobe.errors import InputError
from camprobe.files import write_atomic
from camprobe.hashing import digest, tensor_digest
from camprobe.optics.display import Pictures
from camprobe.optics.pattern import Rgb
from camprobe.photos import encode_png, read_photo, to_batch, to_bytes
from camprobe.pipeline import Pipeline


@dataclass(frozen=True)
class RealRig(Pipeline):
    """`photograph` shows a picture and returns its capture. It raises `Waiting` while this lens is not mounted."""

    name: str
    folder: Path
    photograph: Callable[[Rgb], Rgb]
    repeats: int = 3

    @property
    def captures(self) -> int:
        return self.repeats

    def develop(self, frames: Pictures) -> Tensor:
        photos = []
        for shown, shot in zip(to_bytes(frames.signal.detach()), frames.infos, strict=True):
            path = self.folder / f"{digest(tensor_digest({'shown': shown}), shot.seed)[:24]}.png"
            if not path.exists():
                try:
                    capture = self.photograph(shown.permute(1, 2, 0).contiguous().numpy())
                except InputError as error:
                    raise InputError(f"lenses.{self.name}: {error}") from error
                write_atomic(path, encode_png(Image.fromarray(capture)))
            photos.append(read_photo(path))
        return to_batch(photos).to(frames.signal.device, torch.float32)

    def estimate(self, frames: Pictures) -> Tensor:
        """With no proxy, all that is known of the rig is that it roughly shows the picture."""
        return frames.signal
