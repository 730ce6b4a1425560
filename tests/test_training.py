import copy
import shutil
from dataclasses import replace

import numpy as np
import pytest
import synthetic
import torch
from helpers import EPSILON, ISPS, TWO_KNOWN, small_cameras, small_subjects, summary
from pytorch_lightning import Trainer

from camprobe.classes import Classes
from camprobe.developed import DevelopedBatch, fit_colour_map
from camprobe.files import write_tensors
from camprobe.pairs import PairFile
from camprobe.photos import to_bytes, to_photo
from camprobe.proxy import Proxy
from camprobe.raw.sensor import Sensor
from datamodules.developed import DevelopedDataModule
from datamodules.pairs import PairDataModule
from experiments.config import load_config
from experiments.inputs import gather_inputs
from experiments.plan import training_need
from lightning_modules.classifier import FineTuneModule
from lightning_modules.local_proxy import Augmentation, LocalProxyModule
from lightning_modules.proxy import ProxyModule

ONE_BOX = "--isps={libraw: {type: libraw}}"


def fit(module, data):
    Trainer(max_epochs=1, devices=1, logger=False, enable_checkpointing=False, enable_progress_bar=False).fit(
        module, data
    )
    return module.cpu()


def entries(cache, kind):
    return len(list(cache.glob(f"{kind}-*.pt")))


def test_a_proxy_learns_its_isp_and_reports_the_true_psnr(tmp_path):
    raws = [Sensor((64, 64)).expose(to_photo(synthetic.picture(index % 4, index))) for index in range(9)]
    files = [PairFile(tmp_path / str(index)) for index in range(9)]
    for file, raw in zip(files, raws, strict=True):
        file.write(raw, ISPS["opencv"].develop(raw))

    def psnr(proxy):
        return -10 * (proxy(raws[0]).clamp(0, 1) - ISPS["opencv"].develop(raws[0])).square().mean().log10().item()

    torch.manual_seed(0)
    module = fit(ProxyModule(Proxy(8)), PairDataModule(files[1:], files[:1], 80, batch_size=8, crop=32))
    assert module.report["held_out_psnr"] == pytest.approx(psnr(module.proxy), abs=0.01)
    assert psnr(module.proxy) > psnr(Proxy(8)) + 1


@pytest.mark.parametrize("by_change", [False, True])
def test_algorithm_1_learns_from_real_outputs_and_leaves_its_inputs_alone(tmp_path, by_change):
    torch.manual_seed(0)
    camera = replace(small_cameras(["libraw"])[0], proxy=Proxy(8))
    subjects, augmentation = small_subjects([camera], 2), Augmentation(tmp_path, EPSILON, 50 / 65535, 2)
    networks = torch.nn.ModuleList([camera.classifier, camera.proxy])
    before = copy.deepcopy(networks.state_dict())
    for number in range(5):
        augmentation.record(camera, subjects, number)
    pair = augmentation.file(subjects[0].image, 1).read()
    assert 0 < np.abs(pair.frames.counts().astype(int) - subjects[0].frames.counts()).max() <= 2050
    torch.testing.assert_close(pair.rgb, camera.capture(pair.frames))
    train, held_out = ([augmentation.file(s.image, n) for s in subjects for n in part] for part in ((1, 2, 3), (4,)))
    data = PairDataModule(train, held_out, 60, batch_size=4, with_clean=by_change)
    report = fit(LocalProxyModule(camera.proxy, camera.classifier), data).report
    assert report["local_mean_change_error"] < report["global_mean_change_error"]
    assert not any(module.training for module in camera.classifier.modules())
    torch.testing.assert_close(networks.state_dict(), before, rtol=0, atol=0)


def test_a_new_budget_reuses_all_but_the_local_proxy(run, tmp_path):
    cache = tmp_path / "cache"
    for index, (extra, local) in enumerate(
        [("--seed=0", 1), ("--attack.steps=1", 1), ("--attack.epsilon=0.01", 2), ("--data.limit=1", 3)]
    ):
        run(ONE_BOX, f"--cache_dir={cache}", f"--output_dir={tmp_path / str(index)}", extra, config="local_proxy.yaml")
        assert [entries(cache, kind) for kind in ("proxy", "classifier", "local-proxy")] == [1, 1, local]


def test_an_edited_tuning_file_or_photo_never_gets_a_stale_proxy(run, tmp_path, training_photos):
    (tmp_path / "isp.py").write_text(
        "from pathlib import Path\nfrom camprobe.isps.libraw import LibRaw\n"
        "def develop(raw, info):\n"
        "    gain = float(Path(__file__).with_name('gain').read_text())\n"
        "    return (LibRaw().develop_frame(raw, info) * gain).astype('u1')\n"
    )
    root = shutil.copytree(training_photos, tmp_path / "training")
    own = f"--isps={{mine: {{type: python, function: '{tmp_path}/isp.py:develop'}}}}", f"--data.train_root={root}"
    for index, (gain, proxies) in enumerate([("1.0", 1), ("1.00", 1), ("0.9", 2), ("0.9", 3)]):
        (tmp_path / "gain").write_text(gain)
        if index == 3:
            shutil.rmtree(root)
            synthetic.save_photos(root, 40, first_seed=2000)
        run(*own, f"--cache_dir={tmp_path / 'cache'}", f"--output_dir={tmp_path / str(index)}")
        assert entries(tmp_path / "cache", "proxy") == proxies


def test_no_photo_is_both_attacked_and_trained_on(photos, tmp_path):
    alone = load_config("targeted_isp.yaml", [("data.root", str(photos))])
    assert len(gather_inputs(alone, Classes(4), training_need(alone, False)).attacked) == 12
    split = gather_inputs(alone, Classes(4), training_need(alone, True))
    assert sorted(scene.name for scene in split.attacked + split.training) == sorted(
        p.name for p in photos.glob("*.png")
    )
    overlapping = synthetic.save_photos(tmp_path / "more", 8, first_seed=8)  # its first four are the last of `photos`
    both = load_config("targeted_isp.yaml", [("data.root", str(photos)), ("data.train_root", str(overlapping))])
    assert sorted(scene.name for scene in gather_inputs(both, Classes(4), training_need(both, True)).training) == [
        f"photo00{n}.png" for n in (4, 5, 6, 7)
    ]


def test_the_colour_map_undoes_a_known_one():
    photos = torch.rand(4, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    fitted = fit_colour_map([DevelopedBatch(0.5 * photos.flip(1) + 0.1, None, None, None, photos)])
    torch.testing.assert_close(
        fitted, torch.tensor([[0, 0, 2, -0.2], [0, 2, 0, -0.2], [2, 0, 0, -0.2]]), atol=0.01, rtol=0
    )


def test_fine_tuning_mends_a_dim_camera(run, tmp_path):
    (tmp_path / "isp.py").write_text(
        "from camprobe.isps.libraw import LibRaw\n"
        "def develop(raw, info): return LibRaw().develop_frame(raw, info) // 12"
    )
    isps = f"--isps={{dim: {{type: python, function: '{tmp_path}/isp.py:develop'}}}}"
    out = run(
        isps, "--classifier.training.images=40", "--classifier.finetune=per_isp", "--proxy.kind=none", "--data.limit=12"
    )
    stated = summary(out)
    assert stated["classifiers"]["dim"]["accuracy_before"] < 0.8 and stated["clean_accuracy"]["dim"]["rate"] == 1


def test_fine_tuning_learns_labels_and_leaves_the_starting_model_alone(tmp_path):
    files = [tmp_path / str(index) for index in range(30)]
    for index, path in enumerate(files):
        rgb = synthetic.picture(0, index)[:, :32, :32] / 2
        rgb[index % 3] += 0.4
        tensors = {
            "label": torch.tensor(index % 3),
            "teacher": torch.full((10,), 0.1),
            "colours": rgb[:, ::2, ::2].contiguous(),
        }
        write_tensors(path, {"pictures": to_bytes(rgb)[None], **tensors})
    start = small_cameras()[0].classifier
    before = copy.deepcopy(start.state_dict())
    module = FineTuneModule(start, ["a"], learning_rate=3e-3, stages=None, distillation=0)
    report = fit(module, DevelopedDataModule(files[9:], files[:9], 1, 40)).report
    assert report["accuracy_before"]["a"] < 0.7 and (report["accuracy_after"]["a"], report["kept_step"]) == (1, 40)
    assert torch.equal(module.classifier.model[1].running_mean, before["model.1.running_mean"])
    torch.testing.assert_close(start.state_dict(), before, rtol=0, atol=0)


def test_ruinous_fine_tuning_keeps_the_starting_weights(run, checkpoint):
    out = run(TWO_KNOWN, "--classifier.finetune=shared", "--classifier.training.learning_rate=10")
    assert summary(out)["classifiers"]["demosaic"]["kept_step"] == 0
    kept, start = torch.load(out / "classifiers" / "shared.tuned.pt")["state_dict"], torch.load(checkpoint)
    kept.pop("colour_map", None)
    assert kept and all(torch.equal(tensor, start[key]) for key, tensor in kept.items())


def test_training_data_that_cannot_teach_is_refused(refusal, tmp_path):
    root = synthetic.save_photos(tmp_path / "training", 24, first_seed=500)
    tuning = TWO_KNOWN, "--classifier.finetune=per_isp", f"--data.train_root={root}"
    (root / "labels.csv").write_text("image,label\n" + "".join(f"photo{index:03}.png,1\n" for index in range(24)))
    assert "two classes" in refusal(*tuning)
    (root / "labels.csv").write_text("image,label\n" + "".join(f"photo{n:03}.png,{(n + 1) % 4}\n" for n in range(24)))
    assert "1-based" in refusal(*tuning)
    (root / "labels.csv").unlink()
    assert "needs labels" in refusal(*tuning)
    assert "per_isp needs at least 20 photos" in refusal(*tuning, "--data.train_root=null")
