"""One step of Eq. 6 on four cameras: ours, the same written plainly on stock parts, and the arithmetic alone."""

from collections.abc import Callable, Iterator
from functools import partial

import kornia
import segmentation_models_pytorch as smp
import timm
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.rounds import Lap, Setup, alternate, ratios
from callbacks.tables import Table
from camprobe.attacks.paper import algorithm2
from camprobe.attacks.problem import Problem
from camprobe.attempts import accelerated, pose
from camprobe.camera import Camera
from camprobe.classifier import load_classifier
from camprobe.isps.bilateral import Bilateral
from camprobe.isps.demosaic import Demosaic
from camprobe.isps.libraw import LibRaw
from camprobe.isps.opencv import OpenCv
from camprobe.proxy import Proxy
from camprobe.raw.sensor import Sensor
from camprobe.selection import select
from datamodules.scenes import find_scenes

_ALPHA, _EPSILON = 50 / 65535, 2000 / 65535
_REPEATS = 3  # turns per round: a step is short


def plain_step(problem: Problem, model: str) -> Callable[[], Tensor]:
    """What a researcher would write with the three libraries' defaults."""
    device, raw = problem.frames.signal.device, problem.frames.signal
    network = timm.create_model(model, pretrained=True).eval().to(device)
    unets = [smp.Unet("resnet18", encoder_weights=None, classes=3).eval().to(device) for _ in range(2)]
    gains, matrix = problem.frames.gather("white_balance")[..., None, None], problem.frames.gather("color_matrix")
    mean, std = problem.victim.classifier.mean, problem.victim.classifier.std
    isps: list[Callable[[Tensor], Tensor]] = [
        lambda rgb: rgb + unets[0](rgb),
        lambda rgb: rgb + unets[1](rgb),
        lambda rgb: kornia.filters.bilateral_blur(rgb, 5, 0.1, (1.5, 1.5), color_distance_type="l2"),
        lambda rgb: rgb,
    ]
    assert problem.targets is not None
    wanted = [problem.targets, *(problem.clean[camera.name] for camera in problem.protected)]

    def step() -> Tensor:
        signal = raw.clone().requires_grad_()
        balanced = (kornia.color.raw_to_rgb(signal, kornia.color.CFA.BG) * gains).clamp(max=1)
        rgb = kornia.color.linear_rgb_to_rgb(torch.einsum("bij,bjhw->bihw", matrix, balanced).clamp(0, 1))
        logits = [network((isp(rgb) - mean) / std) for isp in isps]
        losses = list(map(F.cross_entropy, logits, wanted, strict=True))
        (gradient,) = torch.autograd.grad(torch.stack(losses).sum(), signal)
        return (raw - _ALPHA * gradient.sign()).clamp(raw - _EPSILON, raw + _EPSILON).clamp(0, 1)

    return step


def measure(setup: Setup) -> Iterator[Table]:
    classifier, count = load_classifier(setup.model).to(setup.device), setup.batch_size
    proxies = [Proxy().requires_grad_(False).to(setup.device) for _ in range(2)]
    cameras = [
        Camera("libraw", LibRaw(), classifier, proxies[0]),
        Camera("opencv", OpenCv(), classifier, proxies[1]),
        Camera("bilateral", Bilateral(), classifier),
        Camera("demosaic", Demosaic(), classifier),
    ]
    subjects = list(select(find_scenes(setup.photos).scenes, cameras, Sensor(), limit=count))
    problem = pose(subjects, {camera.name: camera for camera in accelerated(cameras)}, "libraw", _EPSILON, True, count)
    ours, plain = (
        partial(algorithm2, problem, alternating=False, steps=1, start="zero"),
        plain_step(problem, setup.model),
    )
    with FlopCounterMode(display=False) as counter:
        classifier(torch.rand(1, 3, *classifier.size, device=setup.device))
    side = 8192 if setup.device.type == "cuda" else 2048
    square = torch.rand(side, side, device=setup.device)
    products = 2 * len(cameras) * counter.get_total_flops() / (2 * side**3)  # per image, forward and backward

    def limit(turn: int) -> Lap:
        # 1×1 convolutions take whatever arithmetic the classifier's own do, such as TF32.
        lap = Lap.timed(lambda: F.conv2d(square[None, :, :, None], square[..., None, None]), count)
        return Lap(min(lap.seconds, Lap.timed(lambda: square @ square, 1).seconds) * products * count, count, count)

    sides = {
        "camprobe": lambda turn: Lap.timed(ours, count),
        "plain": lambda turn: Lap.timed(plain, count),
        "matrix-multiply limit": limit,
    }
    alternate(sides, 2)  # to warm up
    caption = (
        f"Per image, in batches of {count}. The U-Nets are untrained, which does not change their cost. The limit "
        f"is the four classifier passes at the speed of a large matrix product. {setup.hardware()}"
    )
    yield ratios("One step of Eq. 6 on four cameras", alternate(sides, _REPEATS * setup.rounds), caption)
