"""The user's own classifier and files, through the command."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import synthetic
import torch
from helpers import ISPS, ROOT, rows, summary
from PIL import Image

from camprobe.errors import InputError
from camprobe.photos import Scene, to_photo
from camprobe.raw.dng import encode_dng, read_dng
from camprobe.raw.frame import RawInfo
from camprobe.raw.sensor import Sensor
from camprobe.raw.source import RawSource
from datamodules.scenes import find_scenes
from experiments.config import load_config
from experiments.parts import build_classifier
from experiments.run import main

MEANS = "import torch\ndef build(): return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())\n"


def test_a_factory_gets_its_own_size_order_and_scale(tmp_path):
    (tmp_path / "model.py").write_text(MEANS)
    (tmp_path / "names.txt").write_text("\ufeffBlue sky\r\n\r\ngrass\r\nrose\r\n", "utf-8")
    (tmp_path / "own.yaml").write_text(
        "classifier: {factory: 'model.py:build', class_names: names.txt, input_size: [8, 12], channel_order: BGR,"
        " input_range: 255, mean: [100, 110, 120], std: 2}"
    )
    classifier = build_classifier(load_config(tmp_path / "own.yaml").classifier)
    logits = classifier(torch.tensor([200.0, 150, 50]).view(1, 3, 1, 1).expand(1, 3, 20, 20) / 255)
    assert logits[0].tolist() == pytest.approx([-25, 20, 40], abs=1e-3) and classifier.size == (8, 12)
    assert classifier.classes.find("blue_sky") == [0] and classifier.classes.name(2) == "rose"


@pytest.mark.parametrize(
    ("code", "settings", "words"),
    [
        (MEANS, "", "a factory needs input_size, mean and std"),
        (MEANS, "input_size: 8, mean: 120, std: 60", "set input_range to 255"),
        (MEANS, "input_size: 8, mean: 0, std: 1, class_names: [a, b]", "2 names, but the model has 3"),
        ("def build(): return 7", "input_size: 8, mean: 0, std: 1", "returned int"),
        ("def build(): raise OSError('no weights')", "input_size: 8, mean: 0, std: 1", "no weights"),
        ("import torch\ndef build(): return torch.nn.Linear(5, 2)", "input_size: 8, mean: 0, std: 1", "fails on 3×8×8"),
        ("import torch\ndef build(): return torch.nn.Identity()", "input_size: 8, mean: 0, std: 1", "B×K logits"),
    ],
)
def test_a_classifier_that_cannot_work_is_named(refusal, tmp_path, code, settings, words):
    (tmp_path / "model.py").write_text(code)
    assert words in refusal(f"--classifier={{factory: '{tmp_path}/model.py:build', {settings}}}")


@pytest.mark.parametrize("region", [(60, 10, 90, 30), (0.5, 0.125, 0.75, 0.375)])
def test_a_box_is_in_the_pixels_of_the_upright_picture(tmp_path, region):
    rgb = torch.full((3, 80, 120), 0.2)
    rgb[:, 10:30, 60:90] = 0.8
    to_photo(rgb).save(tmp_path / "a.png")
    sideways = Sensor((120, 80)).expose(to_photo(rgb.rot90(-1, (1, 2))))
    (tmp_path / "a.dng").write_bytes(encode_dng(sideways.counts()[0], RawInfo(quarter_turns=1)))
    for name, size in (("a.png", (40, 60)), ("a.dng", (20, 30))):
        raw = RawSource(Sensor((160, 160))).take(Scene(name, tmp_path / name, region=region))
        seen = raw.upright(ISPS["libraw"].run(raw))
        assert seen.shape[-2:] == size and seen.mean() == pytest.approx(0.8, abs=0.04)


def test_files_of_any_size_order_and_name_share_a_folder(run, tmp_path):
    root, names = tmp_path / "mixed", ["-a b.DNG", 'it\'s "c".dng', "d.png"]
    root.mkdir()
    for label, (name, side, cfa) in enumerate(zip(names, (64, 70), ("GRBG", "BGGR"), strict=False)):
        raw = Sensor((side, side), RawInfo(cfa, 64, 4095)).expose(to_photo(synthetic.picture(label, label, side)))
        (root / name).write_bytes(encode_dng(raw.counts()[0], raw.infos[0]))
    synthetic.save(synthetic.picture(2, 2), root / "d.png")
    synthetic.save(synthetic.picture(3, 3), root / "-a b.JPG")
    (root / "labels.csv").write_text(
        'image;label;left;top;right;bottom\n-a b;north;;;;\nit\'s "c".dng;1;3;3;67;67\nd;EAST\n'
    )
    isps = "--isps={libraw: {type: libraw}, demosaic: {type: demosaic}}"
    own = f"--data.root={root}", "--data.limit=3", "--classifier.class_names=[north, rising, east, falling]"
    out = run(
        *own,
        isps,
        "--attack.steps=15",
        "--attack.camera_specific=false",
        "--proxy.kind=local",
        "--attack.victims=libraw",
    )
    assert summary(out)["success_rate"]["hits"] == 3 and "Real RAW files. Simulated" in summary(out)["caption"]
    assert {read_dng(out / row["example"]).signal.shape[-1] for row in rows(out)} == {64, 70}
    assert "rising" in (out / "report.html").read_text("utf-8") and main(["--verify", str(out)]) == 0


def test_the_preview_shows_a_wrong_bayer_order(tmp_path, capsys):
    raw = Sensor((64, 64), RawInfo("GRBG", 0, 1023)).expose(to_photo(synthetic.picture(0, 0)))
    (tmp_path / "a.raw").write_bytes(raw.counts()[0].astype("<u2").tobytes())
    for cfa, warned in (("GRBG", False), ("RGGB", True)):
        layout = f"--data.raw={{width: 64, height: 64, bit_depth: 10, cfa: {cfa}}}"
        assert main(["--preview", str(tmp_path / "a.raw"), layout, f"--output_dir={tmp_path}"]) == 0
        said = capsys.readouterr().out
        assert ("try GRBG or GBRG" in said) == warned and f"counts: {raw.counts().min()} to" in said
        assert Path(said.splitlines()[-1].removeprefix("picture: ")).exists()


@pytest.mark.slow
def test_the_how_to_works_as_written(tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "own_camera", tmp_path / "examples" / "own_camera")
    text = (ROOT / "docs" / "own-camera.md").read_text("utf-8")
    assert (folder / "camera.yaml").read_text() in text
    commands = "".join(re.findall(r"```sh\n(.*?)```", text, re.S))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    out = folder / "runs" / "first"
    assert (
        summary(out)["success_rate"]["hits"] == summary(out)["images"]["seen"] == 9 and (out / "report.html").exists()
    )

    # The written-back dump, through the user's program and model with nothing of camprobe.
    row, namespace = rows(out)[0], {}
    dump = (out / row["example"]).with_suffix(".raw")
    subprocess.run([sys.executable, folder / "vendor_isp.py", dump, tmp_path / "seen.png"], check=True)
    exec((folder / "model.py").read_text(), namespace)
    model = namespace["build"]().eval()
    model.load_state_dict(torch.load(folder / "weights.pt"))
    rgb = (
        torch.tensor(np.array(Image.open(tmp_path / "seen.png").resize((64, 64), Image.BILINEAR))).permute(2, 0, 1)
        / 255
    )
    assert model((rgb[None] - 0.5) / 0.25).argmax() == int(row["prediction"]) != int(row["label"])


def test_box_columns_are_read_or_refused_and_never_ignored(tmp_path):
    synthetic.save(synthetic.picture(0, 0), tmp_path / "a.png")
    for header in ("left,top,right,bottom", "XMIN,ymin,xmax,ymax", "x,y,w,h", "left,top,width,height"):
        (tmp_path / "labels.csv").write_text(f"image,label,{header}\na.png,1,2,3,40,50\n")
        if header.endswith(("bottom", "ymax")):
            assert find_scenes(tmp_path).scenes[0].region == (2, 3, 40, 50)
        else:
            with pytest.raises(InputError, match="looks like a box"):
                find_scenes(tmp_path)
