"""Each shortcut against its plain version."""

import copy
from functools import partial
from unittest.mock import patch

import pytest
import timm
import torch
import torch.nn.functional as F
from helpers import ISPS, small_cameras, small_subjects
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from callbacks.cases import shown_pictures
from camprobe import frozen
from camprobe.attacks.anchored import anchored
from camprobe.attacks.softening import Softened
from camprobe.attempts import Attacker
from camprobe.camera import Camera
from camprobe.classifier import Classifier, load_classifier
from camprobe.frozen import freeze_convolutions
from camprobe.judge import judge
from camprobe.raw.sensor import Sensor
from datamodules.builtin import builtin_scenes


def value_and_gradient(function, maps):
    maps = maps.clone().requires_grad_()
    output = function(maps)
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(1))
    return output.detach(), torch.autograd.grad(output, maps, weights)[0]


def frozen_copy(plain):
    fast = copy.deepcopy(plain.requires_grad_(False))
    freeze_convolutions(fast)
    return fast


def assert_same_layer(fast, plain, maps):
    value, slope = exact = value_and_gradient(plain, maps)
    with patch.object(frozen, "_FAST_BFLOAT16", False):
        then_relu = [nn.Sequential(layer, nn.ReLU(inplace=True)) for layer in (fast, plain)]
        torch.testing.assert_close(*(layer(maps) for layer in then_relu), atol=1e-4, rtol=0)
        torch.testing.assert_close(value_and_gradient(fast, maps), exact, atol=1e-4, rtol=0)
    own_value, own_slope = value_and_gradient(fast, maps)  # in bfloat16, if this CPU has it
    torch.testing.assert_close(own_value, value, atol=1e-4, rtol=0)
    torch.testing.assert_close(own_slope, slope, atol=0.02 * float(slope.abs().max()), rtol=0)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@given(pairs(1, 20), pairs(1, 4), pairs(1, 3), pairs(0, 4), pairs(1, 2), st.booleans(), pairs(7, 12))
def test_a_frozen_convolution_is_the_plain_one_as_shapes_change(channels, size, stride, padding, gap, bias, sides):
    torch.manual_seed(0)
    plain = nn.Conv2d(*channels, size, stride, padding, gap, bias=bias)
    fast = frozen_copy(plain)
    for count, own in ((1, sides), (3, sides), (2, sides[::-1]), (1, sides[::-1])):
        assert_same_layer(fast, plain, torch.randn(count, channels[0], *own))


@given(st.integers(1, 2), pairs(1, 20))
def test_a_frozen_stem_is_the_plain_one(count, sides):
    torch.manual_seed(0)
    plain = nn.Conv2d(3, 8, 7, 2, 3)
    assert_same_layer(frozen_copy(plain), plain, torch.randn(count, 3, *sides))


def test_a_frozen_convolution_can_be_copied_and_differentiated_twice():
    torch.manual_seed(0)
    plain, maps = nn.Conv2d(3, 4, 3, 2), torch.randn(1, 3, 8, 8)
    fast = frozen_copy(plain)
    with torch.inference_mode():
        fast(maps)

    def slope(layer, own):
        return torch.autograd.grad(layer(own).pow(3).sum(), own, create_graph=True)[0]

    for layer in (fast, copy.deepcopy(fast)):
        assert_same_layer(layer, plain, maps)
        with patch.object(frozen, "_FAST_BFLOAT16", False):
            torch.testing.assert_close(*(value_and_gradient(partial(slope, own), maps) for own in (layer, plain)))


@pytest.mark.parametrize("geometry", [(3, 8, 7, 2, 3), (5, 8, 3, 2, 1)])
def test_a_frozen_convolution_follows_autocast_and_returns_to_fp32(geometry):
    torch.manual_seed(0)
    plain, maps = nn.Conv2d(*geometry), torch.randn(2, geometry[0], 12, 9)
    fast = frozen_copy(plain)
    with torch.autocast("cpu", torch.bfloat16):
        found = [value_and_gradient(layer, maps) for layer in (fast, plain)]
    torch.testing.assert_close(*found, atol=0.02, rtol=0.02)
    assert_same_layer(fast, plain, maps)


@pytest.mark.parametrize(("name", "count"), [("resnet18", 2), ("resnet14t", 1), ("ecaresnet26t", 1), ("seresnet18", 2)])
def test_an_accelerated_resnet_gives_the_stock_logits(name, count):
    torch.manual_seed(0)
    stock = Classifier(timm.create_model(name, zero_init_last=False), (64, 64))
    rgb = torch.rand(count, 3, 64, 64)
    (fast, fast_slope), (plain, slope) = (value_and_gradient(own, rgb) for own in (stock.accelerated(), stock))
    assert (fast - plain).norm() < 1e-4 * plain.norm() and (fast_slope - slope).norm() < 0.02 * slope.norm()


@pytest.mark.parametrize("inplace", [False, True])
def test_softening_keeps_the_values_and_gives_the_slope_of_softplus_a_little_ahead(inplace):
    maps = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))

    def softened(own):
        with Softened(torch.tensor([0, 0.5])):
            return nn.ReLU(inplace)(own * 1)

    width = 0.35 * (maps - maps.mean((2, 3), keepdim=True)).abs().mean((2, 3), keepdim=True)
    (value, slope), (plain, exact) = value_and_gradient(softened, maps), value_and_gradient(torch.relu, maps)
    _, pull = value_and_gradient(torch.clone, maps)
    ahead = maps + 0.2 * width * pull / pull.abs().mean(1, keepdim=True)
    _, smooth = value_and_gradient(lambda own: width * F.softplus(own / width), ahead)
    assert torch.equal(value, plain)
    torch.testing.assert_close(slope, torch.stack([exact[0], smooth[1]]))


@pytest.mark.slow
def test_quick_steps_succeed_as_often_with_fewer_passes():
    classifier, found = load_classifier("resnet18.a1_in1k"), []
    cameras = [Camera(name, ISPS[name], classifier) for name in ("libraw", "bilateral", "demosaic")]
    subjects = small_subjects(cameras, 3, Sensor(), builtin_scenes().scenes)
    for own in (anchored, partial(anchored, quick_steps=0)):
        attempts = Attacker(cameras, own, 0.1)(subjects, "libraw")
        hits = sum(each.targeted_success for each in judge(cameras, subjects, attempts, "libraw", 0.1))
        found.append((hits, sum(each.cost.forward_passes + each.cost.backward_passes for each in attempts)))
    (hits, passes), (plain_hits, plain_passes) = found
    assert hits >= plain_hits > 0 and passes < 0.8 * plain_passes


def test_pictures_for_the_report_are_those_of_single_frames():
    (camera,) = cameras = small_cameras(["libraw"])
    subjects = small_subjects(cameras, 3)
    for subject, picture in zip(subjects, shown_pictures(camera, [(s, s.frames, "a") for s in subjects]), strict=True):
        assert torch.equal(picture, camera.picture(subject.frames)[0])


@pytest.mark.parametrize("harmless", [nn.Module.eval, nn.Module.zero_grad, nn.Module.float, nn.Module.cpu])
def test_an_attack_may_call_what_leaves_a_folded_model_as_it_was(harmless):
    cameras = small_cameras(["demosaic"], timm.create_model("test_resnet"))

    def attack(problem):
        harmless(problem.victim.classifier.model)
        return problem.start("zero")

    assert Attacker(cameras, attack, 0.01)(small_subjects(cameras, 1), "demosaic")[0].status == "ok"
