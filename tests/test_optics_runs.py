"""Optics runs on the simulated rig, through the command."""

import numpy as np
import pytest
from helpers import rows, summary
from PIL import Image
from scipy.stats import norm

from camprobe.optics.simulated import SimulatedRig
from experiments.config import load_config
from experiments.run import main

APART = "--lenses={sharp: {type: simple}, soft: {type: simple, blur: 1.2, distortion: 0.08}}"


def test_rows_are_fresh_captures_and_intervals_count_images(run, monkeypatch):
    seeds, develop = [], SimulatedRig.develop
    monkeypatch.setattr(
        SimulatedRig,
        "develop",
        lambda rig, frames: seeds.extend((rig.name, shot.seed) for shot in frames.infos) or develop(rig, frames),
    )
    out = run(
        APART,
        "--proxy.kind=none",
        "--attack.steps=25",
        "--data.limit=3",
        "--attack.victims=sharp",
        config="targeted_optics.yaml",
    )
    table, stated = rows(out), summary(out)
    assert sorted((row["image"], row["camera"], row["capture"]) for row in table) == sorted(
        (image, camera, capture)
        for image in {row["image"] for row in table}
        for camera in ("sharp", "soft")
        for capture in "012"
    )
    assert len({row["confidence"] for row in table}) == len(table)
    cost = stated["victims"]["sharp"]["cost"]["isp_queries"]
    assert len(set(seeds)) == 2 * 3 * 4 + cost + len(table)  # selection, attack and judge share no noise

    def targeted(victim, other):
        drift = abs(float(other["confidence"]) - float(other["clean_confidence"]))
        return victim["prediction"] == victim["target"] and other["prediction"] == other["label"] and drift < 0.15

    rate = stated["victims"]["sharp"]["targeted_success_rate"]
    assert (rate["hits"], rate["total"]) == (sum(map(targeted, table[::2], table[1::2], strict=True)), 9)
    assert rate["hits"] >= 6
    # Wilson's ends are the rates from which the observed one is just significant, here with n = 3 images.
    assert (rate["rate"] - rate["low"]) / np.sqrt(rate["low"] * (1 - rate["low"]) / 3) == pytest.approx(norm.ppf(0.975))
    for row in table:
        with Image.open(out / row["example"]) as example, Image.open(out / row["clean_example"]) as clean:
            assert abs(np.asarray(example, int) - clean).max() == round(255 * float(row["linf"])) <= 20
    assert all((out / "figures" / name).exists() for name in ("figure6.png", "spectra.png"))


def test_identical_lenses_cannot_be_told_apart(run):
    stated = summary(run("--proxy.kind=none", "--attack.steps=12", config="ablations/same_lens.yaml"))
    assert stated["targeted_success_rate"]["hits"] == 0


def test_lens_files_are_found_beside_their_config_and_lenses_replace_the_base(tmp_path):
    (tmp_path / "own.yaml").write_text(
        """extends: targeted_optics.yaml
lenses:
  one: {type: measured, psfs: a.npy, pixel_pitch: 2}
  two: {type: measured, psfs: [{file: b.npy, height: 1}], pixel_pitch: 2}
  three: {type: zemax, file: c.zmx}
  four: {type: real, argv: [./shoot, "{output}"]}
"""
    )
    one, two, three, four = load_config(tmp_path / "own.yaml").lenses.values()
    found = one.psfs[0].file, two.psfs[0].file, three.file, four.argv[0]
    assert list(map(str, found)) == [str(tmp_path / name) for name in ("a.npy", "b.npy", "c.zmx", "shoot")]


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("--lenses={a: {type: measured, psfs: a.npy}}", "lenses.a: a PSF means nothing without its pixel_pitch"),
        ("--lenses={a: {type: measured, psfs: a.npy, pixel_pitch: 2}}", "lenses.a: The PSF"),
        ("--lenses={a: {type: zemax, file: a.zmx}}", "a.zmx cannot be read"),
        ("--lenses={a: {type: real}}", "either device"),
        ("--lenses={a: {type: real, argv: [shoot]}}", "needs {output}"),
        ("--lenses={a: {type: real, device: 0}, b: {type: real, device: 0}}", "a and b share one camera"),
        ("--rig.mounted=double_gauss", "not a lens of type real"),
        ("--isps={a: {type: libraw}, b: {type: opencv}}", "share one ISP"),
        ("--attack.epsilon=100/65535", "below one count"),
        ("--attack.victims=libraw", "not among the lenses"),
        ("--sensor.size=2000", "limited to 2.5 megapixels"),
    ],
)
def test_bad_input_is_named_before_a_folder_is_made(refusal, out, override, words):
    assert words in refusal(override, config="targeted_optics.yaml") and not out.exists()


def test_another_lens_is_another_experiment(run, refusal, tmp_path):
    np.save(tmp_path / "psf.npy", np.ones((2, 2)))
    lens = f"--lenses={{a: {{type: measured, psfs: {tmp_path / 'psf.npy'}, pixel_pitch: 1}}}}", "--data.limit=1"
    assert main(["--verify", str(run(*lens, config="targeted_optics.yaml"))]) == 0
    np.save(tmp_path / "psf.npy", np.ones((3, 3)))
    assert "differs in: lenses" in refusal(*lens, config="targeted_optics.yaml")
