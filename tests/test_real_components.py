"""Real weights, real photos, and the installed program."""

import os
import subprocess
import sys
import sysconfig

import numpy as np
import pytest
import rawpy
import timm
import torch
from helpers import ROOT, finish, rows, start, summary

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("data", ["built-in", "real"])
def test_rawpy_and_stock_timm_find_the_reported_predictions_and_budget(request, tmp_path, out, data):
    """Nothing of camprobe is used here but its command."""
    command = ["--config", "targeted_isp.yaml", f"--output_dir={out}", f"--cache_dir={tmp_path}", "--data.limit=2"]
    if data == "real":
        photos = request.getfixturevalue("real_photos")
        command += [f"--data.root={photos / 'eval'}", f"--data.train_root={photos / 'train'}"]
    finish(start([*command, "--attack.victims=[libraw, demosaic]", "--proxy.steps=100"]))
    model = timm.create_model("resnet50.tv_in1k", pretrained=True).eval()
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))

    def look(name):
        with rawpy.imread(str(out / name)) as file:
            counts = file.raw_image.astype(int)
            rgb = file.postprocess(
                demosaic_algorithm=rawpy.DemosaicAlgorithm.AHD,
                fbdd_noise_reduction=rawpy.FBDDNoiseReductionMode.Full,
                median_filter_passes=1,
                use_camera_wb=True,
                no_auto_bright=True,
                adjust_maximum_thr=0,
                user_flip=0,
                gamma=(2.4, 12.92),
            )
        with torch.no_grad():
            return counts, model(((torch.from_numpy(rgb).permute(2, 0, 1) / 255 - mean) / std)[None]).softmax(1)[0]

    own = [row for row in rows(out) if row["camera"] == "libraw"]
    assert len(own) == 4
    for row in own:
        (clean_counts, clean), (counts, attacked) = look(row["clean_example"]), look(row["example"])
        label = int(row["label"])
        assert (clean.argmax(), attacked.argmax()) == (int(row["clean_prediction"]), int(row["prediction"]))
        assert row["prediction"] == row["target" if row["victim"] == "libraw" else "label"]
        reported = float(row["clean_confidence"]), float(row["confidence"])
        assert (clean[label].item(), attacked[label].item()) == pytest.approx(reported, abs=1e-3)
        assert np.abs(counts - clean_counts).max() == round(65535 * float(row["linf"])) <= 2000


@pytest.mark.parametrize(
    ("name", "words"), [("library", "targeted success {"), ("own_trainer", "targeted success: 100.0%")]
)
def test_an_example_script_finds_its_attack(tmp_path, name, words):
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / f"{name}.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0 and words in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_runs_from_any_folder(tiny, tmp_path, source):
    """A new environment holds camprobe alone, and borrows the dependencies of this one."""
    if not (ROOT / ".git").exists() and source == "git":
        pytest.skip("not a git checkout")
    environment, work = tmp_path / "environment", tmp_path / "work"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True, capture_output=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([environment / "bin" / "pip", "install", "--quiet", "--no-deps", package], check=True)
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (work / "callbacks").mkdir(parents=True)
    (work / "callbacks" / "__init__.py").write_text("raise ImportError('the user has a callbacks folder too')")
    command = [environment / "bin" / "camprobe", "--config", "targeted_isp.yaml", *tiny]
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, cwd=work, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (folder,) = work.glob("runs/targeted_isp-*")
    assert summary(folder)["success_rate"]["total"] == 8 and (folder / "report.html").exists()
