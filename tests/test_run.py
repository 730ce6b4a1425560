import csv
import json
import shutil
from pathlib import Path

import pytest
import synthetic
import timm
import torch
from helpers import ROOT, TWO_KNOWN, cases, rows, snapshot, summary

from experiments.config import SHIPPED
from experiments.run import main

CONFIGS = sorted(path.relative_to(SHIPPED).as_posix() for path in SHIPPED.rglob("*.yaml") if "zoom" not in path.name)
SEARCHES = ("min_epsilon.yaml", "tradeoff.yaml", "hardening.yaml")
MARKED = [pytest.param(name, marks=[pytest.mark.slow] * ("/" in name or name in SEARCHES)) for name in CONFIGS]


@pytest.mark.parametrize("config", [*MARKED, str(ROOT / "examples" / "own_isps.yaml")])
def test_every_shipped_config_runs_and_verifies(tiny, out, config):
    overrides = [word for word in tiny if "sensor_size" not in config or "sensor.size" not in word]
    overrides += ["--hardening.steps=2", "--hardening.batch_size=2"] * (config == "hardening.yaml")
    overrides += ["--min_epsilon={guard: false, low: 0.02}"] * (config in SEARCHES)
    assert main(["--config", config, *overrides, f"--output_dir={out}", "--data.limit=1"]) == 0
    for own in summary(out).get("variants", {"": summary(out)}).values():
        assert own["images"]["attacked"] == 1 and own["success_rate"]["total"] == len(own["victims"]) * own.get(
            "captures", 1
        )
        assert (own["method"] == "anchored") == any(entry["cost"]["isp_queries"] for entry in own["victims"].values())
    if "table1" in config:
        assert "Movidius Myriad 2 (published)" in (out / "tables" / "matrix.md").read_text()
    if "table2" in config:
        assert "Cooke Triplet (published)" in (out / "tables" / "matrix.md").read_text()
    if "figure3" in config:
        assert len(list(out.glob("figures/figure3-*.png"))) == 2
    assert main(["--verify", str(out)]) == 0


def test_the_summary_is_what_the_rows_say(finished):
    table, stated = rows(finished), summary(finished)
    assert len(table) == 3 * 4 * 4 == len(set(cases(finished))) and stated["format"] == 1
    for victim, entry in stated["victims"].items():
        own = [row for row in table if row["victim"] == victim]
        fooled = {row["image"] for row in own if row["camera"] == victim and row["prediction"] == row["target"]}
        disturbed = {
            row["image"]
            for row in own
            if row["camera"] != victim
            and (
                row["prediction"] != row["label"]
                or abs(float(row["confidence"]) - float(row["clean_confidence"])) >= 0.15
            )
        }
        assert (entry["success_rate"]["hits"], entry["targeted_success_rate"]["hits"]) == (
            len(fooled),
            len(fooled - disturbed),
        )
        for camera, transfer in entry["transfer"].items():
            wrong = [row for row in own if row["camera"] == camera and row["prediction"] != row["label"]]
            assert transfer["misclassified"]["hits"] == len(wrong)
    assert stated["success_rate"]["hits"] > 0
    for name in ("report.html", "figures/figure5.png", "tables/matrix.md", "tables/matrix.csv", "tables/matrix.tex"):
        assert (finished / name).stat().st_size > 100


def test_the_resolved_config_gives_the_same_rows(finished, out, tmp_path):
    assert main(["--config", str(finished / "config.yaml"), f"--output_dir={out}", f"--cache_dir={tmp_path}"]) == 0
    assert rows(out) == rows(finished)


def test_no_published_figure_stands_beside_the_anchored_attack(run):
    out = run(TWO_KNOWN, "--attack.method=anchored", "--classifier.finetune=none", config="paper/table1b.yaml")
    text = (out / "tables" / "matrix.md").read_text()
    assert "anchored" in text and "published" not in text.lower()


def test_the_caption_names_what_goes_beyond_the_printed_algorithm(run):
    out = run(TWO_KNOWN, "--attack.method=alternating", "--attack.alternating.schedule=decaying", "--attack.start=zero")
    assert "printed algorithm: steps=2, start=zero, schedule=decaying." in summary(out)["caption"]


def test_with_no_data_it_says_built_in_and_model_labelled(run):
    stated = summary(run("--data={limit: 1}", "--attack.victims=libraw"))
    assert (stated["data"], stated["label_source"]) == ("built-in photos", "model-labelled")
    assert any("only demonstrates" in notice for notice in stated["notices"])


def test_the_default_folder_follows_what_decides_the_results(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for extra, count in [
        ("--seed=0", 1),
        ("--trainer.precision=32-true", 1),
        ("--data.batch_size=1", 1),
        ("--attack.joint.schedule=decaying", 1),
        ("--seed=1", 2),
    ]:
        assert main(["--config", "targeted_isp.yaml", *tiny, TWO_KNOWN, extra]) == 0
        assert len(list(tmp_path.glob("runs/targeted_isp-*/summary.json"))) == count


def test_resnet101_runs_from_a_local_checkpoint(run, tmp_path):
    torch.manual_seed(0)
    torch.save(timm.create_model("resnet101").state_dict(), tmp_path / "weights.pt")
    weights = f"--classifier={{checkpoint: {tmp_path / 'weights.pt'}}}"
    one_step = "--attack.method=joint", "--attack.steps=1"
    out = run(weights, "--isps={a: {type: demosaic}}", "--data.labels=model", "--data.limit=1", *one_step)
    assert summary(out)["model"] == "resnet101.tv_in1k" and float(rows(out)[0]["linf"]) > 0


def test_a_users_attack_goes_through_the_same_judge(run):
    method = f"--attack.method={ROOT / 'examples' / 'own_attack.py'}:momentum_pgd"
    stated = summary(run(TWO_KNOWN, method, "--attack.options={decay: 0.5}", "--attack.steps=12"))
    assert stated["method"] == "own_attack.py:momentum_pgd" and stated["method_settings"] == {"steps": 12, "decay": 0.5}
    assert stated["success_rate"]["hits"] > 0 and stated["victims"]["demosaic"]["cost"]["backward_passes"] == 2 * 12


def test_bad_input_names_its_cause_and_changes_no_result(run, refusal, tmp_path, photos):
    out = run(TWO_KNOWN)
    before = snapshot(out)
    (tmp_path / "empty").mkdir()
    (tmp_path / "user.py").write_text(
        "def fails(*arguments): raise KeyError('gain')\ndef flat(raw, info): return raw\n"
    )
    for extra, cause in [
        ("--attack.epsilon=0.01", "another experiment (it differs in: attack)"),
        ("--data.limit=3", "another experiment (it differs in: data)"),
        (f"--data.root={tmp_path / 'absent'}", "absent does not exist"),
        (f"--data.root={tmp_path / 'empty'}", "holds no photos"),
        ("--classifier.model=resnot", "classifier.model"),
        ("--trainer.devics=2", "'devices'"),
        ("--trainer.precision=16-true", "trainer.precision"),
        (f"--isps={{mine: {{type: python, function: '{tmp_path}/user.py:fails'}}}}", "KeyError: 'gain'"),
        (f"--isps={{mine: {{type: python, function: '{tmp_path}/user.py:flat'}}}}", "shape (64, 64)"),
        (f"--attack.method={tmp_path}/user.py:fail", "Did you mean 'fails'"),
        (f"--output_dir={photos / 'labels.csv'}", "is a file"),
        (f"--output_dir={photos}", "folder of photos"),
        ("stray", "not an override"),
    ]:
        assert cause in refusal(TWO_KNOWN, extra)
    assert snapshot(out) == before


def test_a_start_that_failed_on_its_data_does_not_block_the_folder(run, refusal, tmp_path, photos):
    root = shutil.copytree(photos, tmp_path / "photos")
    (root / "photo003.png").write_bytes(b"not a picture")
    assert "photo003.png" in refusal(TWO_KNOWN, f"--data.root={root}", "--data.limit=12")
    shutil.copy(photos / "photo003.png", root)
    (root / "labels.csv").write_text("image,label\nphoto000.png,2\nphoto001.png,3\n")
    assert "bilateral 0/2" in refusal(TWO_KNOWN, f"--data.root={root}")
    (tmp_path / "attack.py").write_text("def attack(problem): return 1 / 0")
    assert "ZeroDivisionError" in refusal(f"--attack.method={tmp_path}/attack.py:attack")
    assert summary(run(TWO_KNOWN))["images"]["attacked"] == 2


def test_every_photo_is_accounted_for(run):
    stated = summary(run("--isps={a: {type: libraw}}", "--data.train_root=null", "--data.limit=12"))
    assert stated["images"]["seen"] == 9 and any(
        "3 of the 12 photos were set aside" in text for text in stated["notices"]
    )


def test_variants_merge_into_the_base_and_need_share_no_case(run):
    variants = "--variants={a: {attack: {victims: [bilateral]}}, b: {attack.victims: [demosaic]}}"
    stated = summary(run(TWO_KNOWN, variants, config="untargeted_isp.yaml"))["variants"]
    assert [(list(own["victims"]), own["camera_specific"]) for own in stated.values()] == [
        (["bilateral"], False),
        (["demosaic"], False),
    ]


def test_other_peoples_files_are_not_overwritten(refusal, out):
    out.mkdir()
    (out / "results.csv").write_text("mine")
    assert "would be overwritten" in refusal(TWO_KNOWN)
    assert [path.name for path in out.iterdir()] == ["results.csv"]


def test_a_newer_format_is_refused_by_name(run, refusal, capsys):
    marker = run(TWO_KNOWN) / "camprobe-run.json"
    marker.write_text(json.dumps(json.loads(marker.read_text()) | {"format": 2}))
    assert "camprobe-run.json has format 2" in refusal(TWO_KNOWN)
    assert main(["--verify", str(marker.parent)]) == 2 and "has format 2" in capsys.readouterr().err


def test_names_stay_text_and_inside_the_run_folder(run, tmp_path):
    names = ["=1+1.png", "<script>.png", "a_b & 100%.png", "$x^$.png"]
    root = synthetic.save_photos(tmp_path / "photos", 4, names=names)
    cameras = ["../../escape", "=1+1", "<script>alert(1)</script>", "a_b & 100% $\\x$", "clean"]
    isps = json.dumps({name: {"type": "demosaic"} for name in cameras})
    out = run(f"--data.root={root}", "--data.limit=4", f"--isps={isps}", "--attack.steps=1")
    assert {path.name for path in tmp_path.iterdir()} == {"photos", "out"}
    assert {(root / row["image"]).name for row in rows(out)} == set(names)
    assert not any(cell.startswith("=") for row in rows(out) for cell in row.values())
    assert len({row["example"] for row in rows(out)} | {row["clean_example"] for row in rows(out)}) == 4 * 5 + 4
    assert "<script>alert" not in (out / "report.html").read_text() + (out / "tables" / "matrix.md").read_text()
    assert r"a\_b \& 100\% \$\textbackslash{}x\$" in (out / "tables" / "matrix.tex").read_text()
    assert main(["--verify", str(out)]) == 0


def test_the_terminal_names_what_a_newcomer_would_miss(run, photos, tmp_path, capsys):
    root = Path(shutil.copytree(photos, tmp_path / "photos"))
    (root / "labels.csv").rename(root / "labels - Sheet1.csv")
    own = f"--data.root={root}", "--isps={demosaic: {type: demosaic}}", "--data.limit=3"
    out, first = run(*own), capsys.readouterr()
    assert "'labels - Sheet1.csv' was not read" in first.err and "Attacking: 3/3 cases" in first.err
    assert "targeted success" not in first.out and "Camera-specific" not in first.out and "reused" not in first.err
    mean = 255 * sum(float(row["rgb_mean"]) for row in rows(out)) / 3
    assert f"changed by {mean:.1f} levels" in first.err
    (row,) = csv.DictReader((out / "tables" / "intervals.csv").read_text().splitlines())
    assert float(row["high"]) == pytest.approx(100 * summary(out)["success_rate"]["high"], abs=0.05)
    run(*own)
    assert "reused" in capsys.readouterr().err


def test_victims_with_commas_alone_get_the_list_to_write(refusal):
    assert "[libraw,opencv]" in refusal("--attack.victims=libraw,opencv")
