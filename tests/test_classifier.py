import numpy as np
import pytest
import synthetic
import timm
import torch
import torchvision
from helpers import small_network
from PIL import Image
from safetensors.torch import save_file

from camprobe.classifier import Classifier, load_classifier
from camprobe.errors import InputError
from camprobe.photos import to_tensor


@pytest.mark.parametrize(("mode", "resampling"), [("bilinear", Image.BILINEAR), ("bicubic", Image.BICUBIC)])
def test_a_checkerboard_is_resized_as_pillow_does_it(mode, resampling):
    board = Image.fromarray((np.indices((512, 512)).sum(0) % 2 * 255).astype(np.uint8)).convert("RGB")
    classifier = Classifier(torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()), interpolation=mode)
    expected = to_tensor(board.resize((224, 224), resampling))
    torch.testing.assert_close(classifier.resize(to_tensor(board)[None])[0], expected, atol=1.01 / 255, rtol=0)


def test_a_model_with_mean_one_half_is_normalised_once(tmp_path):
    model = timm.create_model("test_vit.r160_in1k").eval()
    save_file(model.state_dict(), tmp_path / "vit.safetensors")
    rgb = torch.rand(2, 3, 160, 160)
    classifier = load_classifier("test_vit.r160_in1k", tmp_path / "vit.safetensors")
    torch.testing.assert_close(classifier(rgb), model(2 * rgb - 1))


def test_the_accelerated_copy_agrees(checkpoint):
    classifier = load_classifier(synthetic.MODEL, checkpoint, synthetic.CLASSES)
    fast, rgb = classifier.accelerated(), synthetic.picture(0, 0)[None]
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in fast.modules())
    torch.testing.assert_close(fast(rgb), classifier(rgb), atol=1e-3, rtol=1e-3)


def test_a_final_softmax_is_not_applied_twice():
    rgb = torch.rand(2, 3, 32, 32)
    plain, wrapped = (
        Classifier(torch.nn.Sequential(small_network(), end), (32, 32))
        for end in (torch.nn.Identity(), torch.nn.Softmax(1))
    )
    torch.testing.assert_close(wrapped(rgb).softmax(1), plain(rgb).softmax(1))


@pytest.mark.parametrize("prefix", ["", "module.", "model."])
def test_a_training_checkpoint_gives_its_weights(tmp_path, checkpoint, prefix):
    weights = torch.load(checkpoint)
    torch.save({"epoch": 3, "state_dict": {prefix + key: value for key, value in weights.items()}}, tmp_path / "a.ckpt")
    loaded = load_classifier(synthetic.MODEL, tmp_path / "a.ckpt", synthetic.CLASSES)
    assert torch.equal(loaded.model.fc.weight, weights["fc.weight"])


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_bad_checkpoints_name_the_cause(tmp_path, checkpoint):
    (tmp_path / "cut.pt").write_bytes(checkpoint.read_bytes()[:5000])
    torch.save({"state_dict": Payload(tmp_path / "ran")}, tmp_path / "code.pt")
    for model, path, cause in [
        ("resnet18.a1_in1k", checkpoint, "another architecture"),
        (synthetic.MODEL, checkpoint, "4 classes, not 1000"),
        (synthetic.MODEL, tmp_path / "cut.pt", "cut.pt is truncated"),
        (synthetic.MODEL, tmp_path / "code.pt", "more than weights"),
        (synthetic.MODEL, tmp_path / "none.pt", "does not exist"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_classifier(model, path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "cause"), [("resnot50.tv_in1k", "resnet50.tv_in1k"), ("resnet50", "names no weights")]
)
def test_an_unknown_or_untagged_model_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        load_classifier(name)


def test_a_failed_download_never_gives_other_weights(monkeypatch):
    def unreachable(*arguments, **keywords):
        raise ConnectionError("no route")

    monkeypatch.setattr("timm.models._hub.hf_hub_download", unreachable)
    with pytest.raises(InputError, match=r"could not be downloaded.*no route.*classifier\.checkpoint"):
        load_classifier(synthetic.MODEL)


@pytest.mark.parametrize("name", ["googlenet", pytest.param("alexnet", marks=pytest.mark.slow)])
@pytest.mark.parametrize("source", ["checkpoint", "download"])
def test_a_torchvision_model_gives_what_torchvision_builds_from_the_same_weights(tmp_path, monkeypatch, name, source):
    torch.manual_seed(0)
    weights = torchvision.models.get_model(
        name, **({"init_weights": False} if name == "googlenet" else {})
    ).state_dict()
    for value in weights.values():
        value *= 2.4 if value.ndim > 1 else 1  # so that the output depends on the input
    monkeypatch.setattr("torchvision.models._api.load_state_dict_from_url", lambda *_, **__: weights)
    stock, rgb = torchvision.models.get_model(name, weights="IMAGENET1K_V1").eval(), torch.rand(1, 3, 224, 224)
    if source == "checkpoint":
        torch.save(weights, tmp_path / "weights.pth")
    ours = load_classifier(f"torchvision/{name}", tmp_path / "weights.pth" if source == "checkpoint" else None)
    expected = stock(torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))(rgb))
    assert torch.allclose(ours.accelerated()(rgb), expected, atol=1e-3) and not torch.allclose(
        ours(1 - rgb), expected, atol=1e-2
    )
