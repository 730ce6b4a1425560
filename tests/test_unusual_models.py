"""Models as people write them go through every shortcut and stay the model that the judge has."""

import pytest
import timm
import torch
import torch.nn.functional as F
from helpers import small_cameras, small_subjects
from torch import nn
from torch.utils.checkpoint import checkpoint

from camprobe.attacks.anchored import anchored
from camprobe.attempts import Attacker
from camprobe.errors import InputError
from camprobe.judge import judge


class Written(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 4, 4, 4), nn.Conv2d(4, 4, 3, (1,), (1,))
        self.body, self.head = body, nn.Linear(256, 10)
        self.head.weight.data *= 20

    def forward(self, rgb):
        return self.head(self.body(self, rgb))


def in_place_residual(net, rgb):
    maps = net.first(rgb)
    maps += net.second(F.relu(maps))
    return maps.flatten(1)


def resnet(change=lambda network: None, kind=timm.models.ResNet):
    network = kind(timm.models.resnet.BasicBlock, (1, 1, 1, 1), 10, channels=(8,) * 4, zero_init_last=False)
    network.fc.weight.data *= 20
    change(network)
    return network


class Branching(timm.models.ResNet):
    def forward(self, rgb):
        return super().forward(rgb if rgb.shape[-1] > 8 else -rgb)


MODELS = {
    "view": lambda: Written(lambda net, rgb: net.first(rgb).view(len(rgb), -1)),
    "contiguous, then view": lambda: Written(lambda net, rgb: net.first(rgb.contiguous()).view(len(rgb), -1)),
    "keyword": lambda: Written(lambda net, rgb: net.first(input=rgb).relu().flatten(1)),
    "in-place residual": lambda: Written(in_place_residual),
    "hook on the whole": lambda: resnet(lambda net: net.register_forward_pre_hook(lambda _, given: 1 - given[0])),
    "hook on a norm": lambda: resnet(lambda net: net.bn1.register_forward_hook(lambda _, given, maps: -maps)),
    "subclass": lambda: resnet(kind=Branching),
}


def attack_alone(network):
    cameras = small_cameras(["demosaic"], network)
    subjects = small_subjects(cameras, 2, targeted=False)
    attempts = Attacker(cameras, lambda problem: anchored(problem, step_size=0.03), 0.3)(subjects, "demosaic")
    return [verdict.success for verdict in judge(cameras, subjects, attempts, "demosaic", 0.3)]


@pytest.mark.parametrize("kind", MODELS)
def test_the_attack_runs_the_model_that_it_was_given(kind):
    torch.manual_seed(0)
    network, rgb = MODELS[kind]().eval(), torch.rand(2, 3, 32, 32)
    classifier = small_cameras(["demosaic"], network)[0].classifier
    expected = network((rgb - classifier.mean) / classifier.std)
    for own in (classifier, classifier.accelerated()):
        torch.testing.assert_close(own(rgb), expected, atol=1e-3, rtol=1e-4)
    assert any(attack_alone(network))


@pytest.mark.parametrize("precision", [torch.float16, torch.bfloat16])
def test_softened_gradients_stay_finite_where_pooling_leaves_none(precision):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 2, 4, 4), nn.ReLU(), nn.MaxPool2d(4), nn.Flatten(), nn.Linear(8, 10))
    with torch.autocast("cpu", precision):
        assert any(attack_alone(network))


def test_activation_checkpointing_is_named_as_the_cause():
    def body(net, rgb):
        return checkpoint(lambda own: net.second(F.relu(net.first(own))), rgb, use_reentrant=False).flatten(1)

    with pytest.raises(InputError, match="checkpointing"):
        attack_alone(Written(body))


def test_an_attack_may_use_torch_func():
    classifier, rgb = small_cameras(["demosaic"])[0].classifier, torch.rand(1, 3, 32, 32)
    slopes = [torch.func.grad(lambda x, own=own: own(x)[0, 0])(rgb) for own in (classifier.accelerated(), classifier)]
    torch.testing.assert_close(*slopes)
