"""Zoom runs through the command."""

import csv
import json
import shutil
from functools import partial

import numpy as np
import pytest
import synthetic
import timm
import torch
from helpers import rows, snapshot, summary
from PIL import Image

from experiments.config import SHIPPED
from experiments.run import main

CONFIGS = sorted(path.relative_to(SHIPPED).as_posix() for path in SHIPPED.rglob("zoom*.yaml"))
FEW = "--zoom.pixels={min: 20, max: 60, step: 20}"
SERIES = {
    ("sign", 6, 0): {0.8: 0, 0.9: 0, 1.0: 0, 1.1: 1, 1.2: 2, 1.3: 1, 1.4: 0, 1.5: 3},
    ("sign", 6, 45): {0.8: 0, 0.9: 0, 1.0: 0, 1.1: 0, 1.3: 0, 1.4: 0, 1.5: 0},
    ("sign", 12, 0): {0.8: 2, 0.9: 2, 1.0: 2, 1.1: 0, 1.2: 0, 1.3: 0, 1.4: 0, 1.5: 0},
}


@pytest.fixture(scope="session")
def tricky(tmp_path_factory):
    root = synthetic.save_photos(tmp_path_factory.mktemp("data") / "tricky", 8, draw=synthetic.with_another_centre)
    (root / "labels.csv").write_text((root / "labels.csv").read_text().replace('photo007.png",3', 'photo007.png",0'))
    return f"--data.root={root}", "--data.limit=null"


@pytest.fixture(scope="session")
def wide(tmp_path_factory):
    return synthetic.save_photos(tmp_path_factory.mktemp("data") / "wide", 4, draw=partial(synthetic.picture, side=128))


@pytest.fixture
def zoom(run):
    return partial(run, config="zoom.yaml")


@pytest.fixture(scope="session")
def stock(checkpoint):
    """The model and its preprocessing with nothing of camprobe."""
    model = timm.create_model(synthetic.MODEL, num_classes=synthetic.CLASSES, checkpoint_path=checkpoint).eval()
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    return lambda photo: model((torch.tensor(np.array(photo)).permute(2, 0, 1)[None] / 255 - mean) / std).softmax(1)[0]


def table(folder, name):
    with (folder / "tables" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("config", CONFIGS)
def test_every_shipped_zoom_config_runs_and_verifies(run, wide, tmp_path, config):
    own = ["--data.limit=1"]
    if "camera" in config or "plan" in config:
        own += [f"--data.root={wide}", "--zoom.factors.step=0.7"]
    if "defence" in config or "figure9" in config:
        own += ["--zoom.defence.steps=2", "--zoom.defence.batch_size=4", "--zoom.defence.learning_rate=1e-5", FEW]
    if "table2" in config:
        own += [f"--data.root={synthetic.save_series(tmp_path / 'series', SERIES)}"]
    out = run(*own, config=config)
    stated = summary(out)
    assert stated["victims"][synthetic.MODEL]["success_rate"]["total"] == 1
    assert all(entry.keys() == {"success_rate", "cost"} for entry in stated["victims"].values())
    assert ("camera" in config) == bool(stated["victims"][synthetic.MODEL]["cost"]["isp_queries"])
    assert ("table1" in config) == ("PUBLISHED" in (out / "tables" / "table1.md").read_text("utf-8"))
    assert (out / "figures" / "figure6.png").exists() and (out / "figures" / "figure7.png").exists()
    if stated["zoom"]["defence"]:
        assert [row["model"].split()[-1] for row in table(out, "defence")] == [synthetic.MODEL, "control", "defended"]
        assert (out / "figures" / "figure9.png").exists()
    assert main(["--verify", str(out)]) == 0


@pytest.mark.parametrize(("crop", "per_pixel"), [("per_side", 1), ("total", 0.5)])
def test_pillow_and_stock_timm_find_the_same_pictures_choices_and_rates(zoom, tricky, stock, crop, per_pixel):
    out = zoom(
        *tricky, f"--zoom.crop={crop}", f"--zoom.pixels={{min: {10 / per_pixel}, max: {50 / per_pixel}, step: 20}}"
    )
    found, some = rows(out), 0
    for row in found:
        with Image.open(f"{tricky[0].partition('=')[2]}/{row['image']}") as photo:
            clean = photo.resize((160, 160), Image.BILINEAR)
        margins = {n: int(n * per_pixel) for n in range(int(10 / per_pixel), int(50 / per_pixel) + 1, 20)}
        zoomed = {
            n: clean.crop((m, m, 160 - m, 160 - m)).resize((160, 160), Image.BILINEAR) for n, m in margins.items()
        }
        outputs, label = {n: stock(picture) for n, picture in zoomed.items()}, int(row["label"])
        best = min(outputs, key=lambda n: outputs[n][label])
        with Image.open(out / row["example"]) as saved, Image.open(out / row["clean_example"]) as saved_clean:
            assert np.array_equal(saved, zoomed[best]) and np.array_equal(saved_clean, clean)
        assert (int(row["zoom"]), int(row["prediction"]), row["target"]) == (best, outputs[best].argmax(), "")
        assert float(row["confidence"]) == pytest.approx(outputs[best][label].item(), abs=1e-4)
        some += any(output.argmax() != label for output in outputs.values())
    stated, wrong = summary(out), sum(row["prediction"] != row["label"] for row in found)
    assert 0 < wrong < len(found) < 8 and stated["images"] == {"seen": 8, "attacked": len(found)}
    assert (stated["success_rate"]["hits"], stated["any_setting_rate"][synthetic.MODEL]["hits"]) == (wrong, some)
    assert stated["victims"][synthetic.MODEL]["cost"]["forward_passes"] == len(margins) * len(found)
    assert stated["analysis"][synthetic.MODEL]["corrected"]["total"] == 8 - len(found)


def test_each_model_has_its_own_images_and_transfer_counts_those_they_share(zoom, tricky, checkpoint, tmp_path):
    # The second model calls everything class 1, on a smaller input.
    other = timm.create_model("test_vit.r160_in1k", num_classes=4)
    other.head.weight.data.zero_(), other.head.bias.data.copy_(torch.tensor([0.0, 3, 0, 0]))
    torch.save(other.state_dict(), tmp_path / "other.pt")
    out = zoom(
        *tricky,
        FEW,
        "--classifier.checkpoint=null",
        f"--classifier.model=[{synthetic.MODEL}, test_vit.r160_in1k]",
        f"--classifier.checkpoints={{{synthetic.MODEL}: {checkpoint}}}",
        f"--classifier.checkpoints.test_vit.r160_in1k={tmp_path / 'other.pt'}",
    )
    own = {name: {row["image"] for row in rows(out) if row["victim"] == name} for name in summary(out)["victims"]}
    assert own["test_vit.r160_in1k"] == {"photo001.png", "photo005.png"} and len(own[synthetic.MODEL]) > 2
    assert all(row["camera"] == row["victim"] for row in rows(out))
    transfer = summary(out)["transfer"][synthetic.MODEL]["test_vit.r160_in1k"]
    assert (transfer["hits"], transfer["total"]) == (0, len(set.intersection(*own.values()))) != (0, 0)
    assert main(["--verify", str(out)]) == 0


def test_a_series_gives_the_papers_grid_and_a_steady_setting(zoom, tmp_path, capsys):
    out = zoom(
        f"--data.root={synthetic.save_series(tmp_path / 'series', SERIES)}", "--zoom.mode=series", "--data.limit=9"
    )
    assert "'sign, 6 m, 45°' is missing 1.2×" in capsys.readouterr().err
    for row, (place, shots) in zip(table(out, "table2"), SERIES.items(), strict=True):
        assert (row["distance"], row["angle"]) == (f"{place[1]} m", f"{place[2]}°")
        cells = {float(key[:-1]): cell for key, cell in row.items() if key.endswith("×") and cell}
        assert cells == {zoom: f"{shown}{'*' * bool(shown)}" for zoom, shown in shots.items()}
    assert [row["setting to use"] for row in table(out, "settings")] == ["1.2×", "none fools", "left out: wrong at 1×"]
    analysis = summary(out)["analysis"][synthetic.MODEL]
    assert [(analysis[key]["hits"], analysis[key]["total"]) for key in ("discontinuous", "corrected")] == [(1, 1)] * 2
    assert (analysis["accuracy"]["1.1"]["hits"], analysis["accuracy"]["0.8"]["total"]) == (2, 3)
    assert rows(out)[0]["zoom"] == "1.2" and summary(out)["success_rate"]["rate"] == 0.5


def test_a_plan_starts_from_the_widest_shot_of_a_series(zoom, refusal, tmp_path):
    root = f"--data.root={synthetic.save_series(tmp_path / 'series', {('sign', 6, 0): {0.9: 0, 2.0: 1}})}"
    assert "0.5× lies outside the scene 'sign, 6 m, 0°'" in refusal(root, config="zoom_plan.yaml")
    assert "missing its 1× photo" in refusal(root, config="paper/zoom_table2.yaml")
    (row,) = table(zoom(root, "--zoom.mode=plan", "--zoom.factors={min: '0,9', max: 1.2x}"), "table2")
    assert [(key, cell) for key, cell in row.items() if "×" in key] == [(f"{t}×", "0") for t in (0.9, 1, 1.1, 1.2)]


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["--zoom.pixels.max=84"], "cropping 84 pixels per side leaves no pixels"),
        (["--zoom.pixels.min=70"], "zoom.pixels: min (70) is above max (60)"),
        (["--zoom.mode=plan", "--zoom.factors.min=0.3"], "0.3× lies outside the scene"),
        (["--zoom.factors={min: 1, max: 1}"], "only 1×"),
        (["--zoom.factors.max=500"], "limit of 1,000 settings"),
        (["--zoom.scene=wide"], "zoom.scene: 'wide' is not a zoom factor"),
        (["--zoom.factors.max=2"], "factors has no effect in the mode digital"),
        (["--zoom.mode=camera"], "takes one ISP"),
        (["--zoom.mode=series"], "has no zoom information"),
        (["--zoom.crop=total", "--attack.method=anchored"], "only a zoom run uses these keys"),
        (["--classifier.model=[a, b]"], "checkpoint serves one model"),
        (["--classifier.finetune=shared"], "zoom.defence"),
        (["--attack.victims=libraw"], "not among the models"),
    ],
)
def test_bad_input_is_named_before_a_folder_is_made(refusal, out, overrides, words):
    assert words in refusal(*overrides, config="zoom.yaml") and not out.exists()


def test_a_run_resumes_verifies_and_compares(zoom, run, tricky, tmp_path, capsys):
    out = zoom(*tricky, FEW)
    before, kept = rows(out), snapshot(out / "examples")
    lost = sorted(out.glob("records/*/*.judge.json"))
    for path in (lost[0], lost[1], lost[1].with_name(lost[1].name.replace("judge", "attack")), out / "summary.json"):
        path.unlink()
    after = rows(zoom(*tricky, FEW))
    assert [(row["zoom"], row["prediction"]) for row in after] == [(row["zoom"], row["prediction"]) for row in before]
    assert sum(state != kept[path] for path, state in snapshot(out / "examples").items()) == 2

    run(*tricky, FEW, f"--output_dir={tmp_path / 'search'}", config="zoom_search.yaml")
    assert main(["--compare", str(out), str(tmp_path / "search"), f"--output_dir={tmp_path}"]) == 0
    grid, _ = table(tmp_path, "comparison")
    assert grid["queries"] == "3.0" and "targeted success" not in grid

    shutil.copy(out / before[1]["example"], out / before[0]["example"])
    capsys.readouterr()
    assert main(["--verify", str(out)]) == 1 and before[0]["image"] in capsys.readouterr().out


@pytest.mark.slow
def test_a_sweep_over_a_zoom_key(arguments, tricky, out, tmp_path):
    sweep = {
        "method": "grid",
        "metric": {"name": "success_rate"},
        "parameters": {"zoom.pixels.max": {"values": [6, 60]}},
    }
    (tmp_path / "sweep.yaml").write_text(json.dumps(sweep))
    assert main([*arguments(*tricky, config="zoom.yaml"), "--sweep", str(tmp_path / "sweep.yaml")]) == 0
    slight, deep = (float(row["success_rate"].partition("%")[0]) for row in table(out, "sweep"))
    assert slight < deep
