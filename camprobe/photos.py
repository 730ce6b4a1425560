"""Photos, read as a viewer shows them."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from pi_heif import register_heif_opener
from PIL import Image, ImageCms, ImageOps
from torch import Tensor

from camprobe.errors import InputError, describe

SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)

_SPARE = 3  # times the final size, from where on Pillow calls a resize in two steps indistinguishable from one

register_heif_opener()


@dataclass(frozen=True)
class Scene:
    """A photo with its class, and the class to aim at, where these are known.

    `crop` (left, top, right, bottom, as fractions of the photo) chooses a part of it. `region`, in pixels or
    fractions, is the part of the developed picture that the classifier gets. `path` may be a RAW file too.
    """

    name: str
    path: Path
    label: int | None = None
    target: int | None = None
    crop: tuple[float, float, float, float] | None = None
    region: tuple[float, float, float, float] | None = None

    def read(self, size: tuple[int, int] | None = None) -> Image.Image:
        """Give the `size` that the photo will be resized to, and a far larger one is read at a fraction of the cost."""
        left, top, right, bottom = self.crop or (0, 0, 1, 1)
        photo = read_photo(self.path, size and math.ceil(_SPARE * max(size) / min(right - left, bottom - top)))
        if self.crop is None:
            return photo
        left, top, right, bottom = (round(part * side) for part, side in zip(self.crop, photo.size * 2, strict=True))
        return photo.crop((left, top, right, bottom))


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Open a photo for the block, and name it if it cannot be read. Pillow refuses more than 178 megapixels."""
    try:
        with Image.open(path) as file:
            yield file
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable image ({describe(error)}).") from error


def photo_size(path: Path) -> tuple[int, int]:
    with opened(path) as file:
        return file.size


def read_photo(path: Path, least: int | None = None) -> Image.Image:
    """Return upright 8-bit sRGB, with any transparency over white. It may shrink down to sides of `least`."""
    with opened(path) as file:
        if (factor := _reduction(file, least)) > 1:
            file.draft(None, (file.width // factor, file.height // factor))
        image = ImageOps.exif_transpose(file)
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if (factor := _reduction(image, least)) > 1 and image.mode in ("RGB", "CMYK"):
        image = image.reduce(factor)
    if profile and image.mode in ("RGB", "CMYK"):
        try:
            return ImageCms.buildTransform(
                io.BytesIO(profile), ImageCms.createProfile("sRGB"), image.mode, "RGB"
            ).apply(image)
        except ImageCms.PyCMSError:
            pass  # Viewers ignore a broken profile too.
    return image.convert("RGB")


def _reduction(image: Image.Image, least: int | None) -> int:
    """Only a factor that divides both sides keeps the framing exact."""
    fitting = (f for f in (8, 4, 2) if least and math.gcd(*image.size) % f == 0 and min(image.size) >= f * least)
    return next(fitting, 1)


def fit(photo: Image.Image, size: tuple[int, int]) -> Tensor:
    """Crop the centre to the shape of `size` (height, width) and resize: 3×H×W in [0, 1]."""
    return to_tensor(ImageOps.fit(photo, size[::-1], Image.Resampling.BICUBIC))


def to_tensor(photo: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(photo)).permute(2, 0, 1) / 255


def to_batch(photos: Sequence[Image.Image]) -> Tensor:
    """Stack photos of one size: B×3×H×W in [0, 1], channels-last."""
    return torch.from_numpy(np.stack([np.asarray(photo) for photo in photos])).permute(0, 3, 1, 2) / 255


def encode_png(photo: Image.Image) -> bytes:
    content = io.BytesIO()
    photo.save(content, "PNG", compress_level=1)
    return content.getvalue()


def to_bytes(rgb: Tensor) -> Tensor:
    return (rgb.clamp(0, 1) * 255).round().byte().cpu().contiguous()


def to_photo(rgb: Tensor) -> Image.Image:
    """Turn 3×H×W in [0, 1] into an 8-bit image."""
    return Image.fromarray(to_bytes(rgb).permute(1, 2, 0).numpy())
