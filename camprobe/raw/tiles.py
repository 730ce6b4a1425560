"""Run a local operation on a large frame piece by piece, so that its working memory does not grow with the frame."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import torch
from torch import Tensor

from camprobe.raw.frame import Raw

Window = tuple[slice, slice]
Develop = Callable[[Raw, Window], Tensor]
_MOST_WHOLE = 600_000  # pixels
_TILE = 512


def is_tiled(raw: Raw) -> bool:
    return raw.signal.shape[-2] * raw.signal.shape[-1] > _MOST_WHOLE


def in_tiles(develop: Develop, raw: Raw, halo: int) -> Tensor:
    """`develop` takes a window of the frame and where it lies. No output may depend on pixels beyond `halo`.

    Windows start on multiples of 8 if `halo` is one. The gradient is exact, and computes each tile again.
    """
    height, width = raw.signal.shape[-2:]
    if not is_tiled(raw):
        return develop(raw, (slice(0, height), slice(0, width)))
    return _Tiled.apply(raw.signal, raw, develop, halo)


def _tiles(size: tuple[int, ...], halo: int) -> Iterator[tuple[Window, Window, Window]]:
    """Yield each tile in the frame, the window around it, and the tile in that window."""

    def spans(side: int) -> Iterator[tuple[slice, slice, slice]]:
        for start in range(0, side, _TILE):
            stop, before = min(start + _TILE, side), max(start - halo, 0)
            yield slice(start, stop), slice(before, min(stop + halo, side)), slice(start - before, stop - before)

    for rows, columns in product(*map(spans, size)):
        yield (rows[0], columns[0]), (rows[1], columns[1]), (rows[2], columns[2])


class _Tiled(torch.autograd.Function):
    """Autograd's own slices would each allocate a gradient of the whole frame."""

    @staticmethod
    def forward(ctx: Any, signal: Tensor, raw: Raw, develop: Develop, halo: int) -> Tensor:
        ctx.job = raw.with_signal(signal.detach()), develop, halo
        rgb = signal.new_empty(len(signal), 3, *signal.shape[-2:])
        for tile, window, inner in _tiles(signal.shape[-2:], halo):
            rgb[..., *tile] = develop(raw.with_signal(signal[..., *window]), window)[..., *inner]
        return rgb

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        raw, develop, halo = ctx.job
        total = torch.zeros_like(raw.signal)
        for tile, window, inner in _tiles(total.shape[-2:], halo):
            if gradient[..., *tile].any():  # nothing outside a box reaches the classifier
                with torch.enable_grad():
                    part = raw.signal[..., *window].clone().requires_grad_()
                    rgb = develop(raw.with_signal(part), window)[..., *inner]
                total[..., *window] += torch.autograd.grad(rgb, part, gradient[..., *tile])[0]
        return total, None, None, None
