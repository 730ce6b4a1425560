"""The differentiable stand-in for a black-box ISP (section 3.1): bilinear demosaicing, then a U-Net."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from segmentation_models_pytorch.base import SegmentationHead, SegmentationModel
from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoder
from torch import Tensor, nn

from camprobe.raw.bilinear import bilinear, pad_to_even
from camprobe.raw.color import encode_srgb
from camprobe.raw.frame import Raw
from camprobe.raw.tiles import Window, in_tiles, is_tiled

_CELL_CHANNELS = 4 * 4 + 3  # RGB and the mosaic at a cell's four pixels, then `tone_context`
_CONTEXT_GRID = 8
_REACH = 48  # pixels; the U-Net sees no further


def tone_context(raw: Raw) -> Tensor:
    """Return the frame's mean brightness, and the local mean and contrast on a grid: B×3×8×8.

    Exposure and tone mapping depend on far more of the frame than a small U-Net, or a training crop, sees.
    """
    brightness = encode_srgb(F.avg_pool2d(raw.signal, 2))
    mean, square = (
        F.avg_pool2d(F.adaptive_avg_pool2d(x, _CONTEXT_GRID), 3, 1, 1, count_include_pad=False)
        for x in (brightness, brightness.square())
    )
    contrast = ((square - mean.square()).clamp(min=0) + 1e-4).sqrt()
    return torch.cat([mean.mean((2, 3), keepdim=True).expand_as(mean), mean, 3 * contrast], 1)


def spread_context(context: Tensor, size: tuple[int, ...], window: Window) -> Tensor:
    """Resample `tone_context` to one value per Bayer cell of a window in a frame of `size` pixels."""
    y, x = (
        (torch.arange(part.start, part.stop, 2, device=context.device) + 1) / side * 2 - 1
        for part, side in zip(window, size, strict=True)
    )
    grid = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).expand(len(context), -1, -1, -1)
    return F.grid_sample(context, grid, padding_mode="border", align_corners=False)


class _Encoder(nn.Module):
    """Stock encoders open with a large stride, which discards the detail that sets an ISP apart."""

    def __init__(self, channels: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.out_channels = (channels, *widths)
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(before, width, 3, stride=2 if level else 1, padding=1),
                nn.ReLU(inplace=True),
                nn.Conv2d(width, width, 3, padding=1),
                nn.ReLU(inplace=True),
            )
            for level, (before, width) in enumerate(zip(self.out_channels, widths, strict=False))
        )

    def forward(self, cells: Tensor) -> list[Tensor]:
        features = [cells]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features


class _CellUnet(SegmentationModel):
    """A U-Net on Bayer cells, without BatchNorm, so a frame's output never depends on its batch."""

    requires_divisible_input_shape = False

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.encoder = _Encoder(channels, (width, width * 3 // 2, width * 2))
        self.decoder = UnetDecoder(self.encoder.out_channels, (width * 3 // 2, width), 2, use_norm=False)
        self.segmentation_head = SegmentationHead(width, 12, kernel_size=1)
        self.classification_head = None
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_uniform_(module.weight, a=1)
        for parameter in self.segmentation_head.parameters():
            nn.init.zeros_(parameter)


class CellNetwork(nn.Module):
    """What every proxy ends in: from so many `channels` per 2×2 cell to a correction of the picture, at first none."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.unet = _CellUnet(channels, width)
        # ISPs are largely linear filters, which a direct path learns far sooner than a stack of ReLUs.
        self.filter = nn.Conv2d(channels, 12, 3, padding=1)
        for parameter in self.filter.parameters():
            nn.init.zeros_(parameter)
        self.to(memory_format=torch.channels_last)

    def correct(self, cells: Tensor) -> Tensor:
        cells = (4 * cells - 2).contiguous(memory_format=torch.channels_last)
        return 0.1 * F.pixel_shuffle(self.unet(cells) + self.filter(cells), 2)


class Proxy(CellNetwork):
    """Predicts an ISP's output as a correction to the bilinear picture; untrained, it is that picture."""

    def __init__(self, width: int = 16) -> None:
        super().__init__(_CELL_CHANNELS, width)

    def forward(self, raw: Raw, context: Tensor | None = None) -> Tensor:
        """Return B×3×H×W. For a crop, pass its part of the whole frame's `spread_context`."""
        down, across = raw.red_corner
        if down or across:
            # It learns on RGGB cells alone; a reflected row or column makes any frame one.
            infos = tuple(replace(info, cfa="RGGB") for info in raw.infos)
            return self(Raw(F.pad(raw.signal, (across, 0, down, 0), "reflect"), infos))[..., down:, across:]
        if context is not None:
            return self._develop(raw, context)
        tones, size = tone_context(raw), raw.signal.shape[-2:]
        if is_tiled(raw):
            tones = tones.detach()
        return in_tiles(lambda part, window: self._develop(part, spread_context(tones, size, window)), raw, _REACH)

    def _develop(self, raw: Raw, context: Tensor) -> Tensor:
        height, width = raw.signal.shape[-2:]
        base = bilinear(raw)
        pixels = pad_to_even(torch.cat([base, encode_srgb(raw.signal)], 1))
        return base + self.correct(torch.cat([F.pixel_unshuffle(pixels, 2), context], 1))[..., :height, :width]
