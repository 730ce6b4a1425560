"""ISPs that are programs, and what is found out about a black box before it is attacked."""

import json
import os
import shutil
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
import synthetic
import timm
import torch
from helpers import ISPS, ROOT, rows, small_cameras, snapshot, summary
from PIL import Image

from camprobe.camera import Camera
from camprobe.errors import InputError
from camprobe.frames import Frames
from camprobe.isps.program import RAWTHERAPEE_PROFILE, Command, Darktable, RawTherapee
from camprobe.isps.python import PythonIsp
from camprobe.isps.survey import survey
from camprobe.photos import to_photo
from camprobe.raw.sensor import Sensor
from camprobe.view import View, find_view
from experiments.run import main

SENSOR = Sensor((64, 80))
FRAMES = Frames.stack([SENSOR.expose(to_photo(synthetic.picture(index, index))) for index in range(3)])
GREY = """
import sys, pathlib, struct
def develop(source, goal, crop={crop}):
    dng = pathlib.Path(source).read_bytes()
    (start,) = struct.unpack_from("<I", dng, dng.index(struct.pack("<HHI", 273, 4, 1)) + 8)  # StripOffsets
    top_bytes = dng[start + 1 :: 2]
    rows = [top_bytes[y * {width} : (y + 1) * {width} - crop] for y in range({height})]
    pixels = bytes(min(255, 4 * value) for row in rows for value in row for _ in range(3))
    pathlib.Path(goal).write_bytes(b"P6 %d {height} 255\\n" % len(rows[0]) + pixels)
"""


def program(code, *words, **settings):
    script = GREY.format(height=64, width=80, crop=0) + code
    argv = [sys.executable, "-S", "-c", script, *(words or ("{input}", "{output}"))]
    return Command(name="mine", argv=argv, suffix=".ppm", **settings)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("develop(*sys.argv[1:])", ()),
        (
            "assert sys.argv[3] == '-a \"b\" $HOME; c'; develop(sys.argv[1][5:], sys.argv[2])",
            ("--in={input}", "{output}", '-a "b" $HOME; c'),
        ),
        (
            "for p in pathlib.Path(sys.argv[1]).iterdir(): develop(p, f'{sys.argv[2]}/{p.stem}.ppm')",
            ("{input_dir}", "{output_dir}"),
        ),
    ],
)
def test_a_program_gets_plain_arguments_and_its_pictures_come_back_in_order(code, words, workers):
    expected = (4 * (FRAMES.counts() >> 8)).clip(max=255)
    assert np.array_equal((255 * program(code, *words, workers=workers).run(FRAMES)[:, 1]).round(), expected)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("print('no licence'); sys.exit(3)", "exited with status 3. It said: no licence"),
        ("print('skipped')", "wrote no .ppm picture. It said: skipped"),
        ("print('oops'); open(sys.argv[2], 'w').write('P6 9')", "is truncated.* It said: oops"),
        ("print('halved'); develop(*sys.argv[1:], 50)", "gave 30×64 pixels for a frame of 80×64.* It said: halved"),
    ],
)
def test_a_failing_program_is_reported_in_its_own_words(code, words):
    with pytest.raises(InputError, match=f"isps.mine.*{words}"):
        survey("mine", program(code), SENSOR.blank())


def test_a_missing_program_is_named_and_a_hung_one_is_ended_with_its_children(tmp_path):
    with pytest.raises(InputError, match="'no-such-isp' is missing"):
        RawTherapee(name="a", program="no-such-isp").run(FRAMES)
    script = f"echo waiting; (sleep 1; touch {tmp_path}/alive) & sleep 60"
    with pytest.raises(InputError, match=r"timed out after 0\.3 s\. It said: waiting"):
        Command(name="a", argv=["sh", "-c", script], timeout=0.3).run(FRAMES[[0]])
    time.sleep(1.2)
    assert not (tmp_path / "alive").exists()


def test_state_between_frames_is_told_from_noise():
    previous, noise = [0], np.random.default_rng(0)

    def temporal(counts, info):
        blend, previous[0] = (counts // 2 + previous[0] // 2).astype(np.uint16), counts
        return ISPS["libraw"].develop_frame(blend, info)

    def noisy(counts, info):
        return ISPS["libraw"].develop_frame(counts, info) | noise.integers(0, 2, (*counts.shape, 3), np.uint8)

    for function, words in ((temporal, "keeps state between frames"), (noisy, "is not deterministic")):
        with pytest.raises(InputError, match=words):
            survey("mine", PythonIsp(function), SENSOR.blank())


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_crop_turn_or_mirror_is_found_and_the_surrogate_follows_it(turns, mirrored):
    class Changing(type(ISPS["opencv"])):
        def develop_frame(self, counts, info):
            turned = np.rot90(super().develop_frame(counts, info)[3:-2, 1:-6], turns)
            return turned[:, ::-1] if mirrored else turned

    isp = survey("mine", Changing(), SENSOR.blank())
    assert isp.view == View((3, 1, 2, 6), turns, mirrored)
    camera = Camera("mine", isp, small_cameras()[0].classifier)
    plain = (ISPS["opencv"].run(FRAMES) - ISPS["opencv"].estimate(FRAMES)).abs()[..., 3:-2, 1:-6].mean()
    assert (camera.capture(FRAMES) - camera.surrogate(FRAMES)).abs().mean() == pytest.approx(plain.item(), rel=1e-3)
    assert torch.equal(isp.pair(FRAMES)[1][..., 3:-2, 1:-6], ISPS["opencv"].run(FRAMES)[..., 3:-2, 1:-6])


def test_a_scaled_picture_is_no_crop():
    plain = torch.rand(3, 64, 64, generator=torch.Generator().manual_seed(0))
    assert find_view(plain, torch.nn.functional.interpolate(plain[None], 48, mode="bilinear")[0]) is None


def test_finished_cases_stay_when_a_program_starts_to_fail(run, refusal, out, tmp_path):
    code = f"""import pathlib, sys
judged = list(pathlib.Path({str(out)!r}).glob("records/*/*.judge.json"))
if len(judged) >= 2 and not pathlib.Path({str(tmp_path)!r}, "mended").exists():
    sys.exit("out of licences")
"""
    script = code + GREY.format(height=64, width=64, crop=0) + "develop(*sys.argv[1:])"
    isps = {
        "grey": {
            "type": "command",
            "argv": [sys.executable, "-S", "-c", script, "{input}", "{output}"],
            "suffix": ".ppm",
        }
    }
    own = (
        f"--isps={json.dumps(isps)}",
        "--proxy.kind=none",
        "--data.labels=model",
        "--data.limit=4",
        "--data.batch_size=1",
    )
    assert "It said: out of licences" in refusal(*own)
    kept = snapshot(out / "examples" / "grey")
    (tmp_path / "mended").touch()
    assert len(rows(run(*own))) == 4 and len(kept) == 2 and kept.items() <= snapshot(out / "examples" / "grey").items()


@pytest.mark.slow
def test_the_two_developers_by_hand_give_the_reported_predictions(run, checkpoint, tmp_path):
    out = run(
        "--attack.steps=10",
        "--attack.camera_specific=false",
        "--sensor.size=224",
        config=ROOT / "examples" / "raw_developers.yaml",
    )
    model = timm.create_model(synthetic.MODEL, num_classes=4, checkpoint_path=checkpoint).eval()
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    checked = [row for row in rows(out) if row["camera"] == row["victim"] != "libraw"]
    for number, row in enumerate(checked):
        dng, tif = shutil.copy(out / row["example"], tmp_path / f"{number}.dng"), tmp_path / f"{number}.tif"
        core = (
            "--core",
            "--configdir",
            tmp_path / "dt",
            "--library",
            ":memory:",
            "--conf",
            "plugins/darkroom/workflow=none",
        )
        command = {
            "rawtherapee": [
                "rawtherapee-cli",
                "-q",
                "-o",
                tif,
                "-p",
                RAWTHERAPEE_PROFILE,
                "-t",
                "-b16",
                "-Y",
                "-c",
                dng,
            ],
            "darktable": ["darktable-cli", dng, tif, *core],
        }[row["camera"]]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"HOME": str(tmp_path)})
        image = cv2.imread(str(tif), cv2.IMREAD_UNCHANGED)[..., ::-1]
        planes = [Image.fromarray(np.float32(plane / np.iinfo(image.dtype).max)) for plane in image.transpose(2, 0, 1)]
        rgb = torch.tensor(np.array([plane.resize((160, 160), Image.BILINEAR) for plane in planes]))
        output = model(((rgb - mean) / std)[None]).softmax(1)[0]
        assert output.argmax() == int(row["prediction"]) == int(row["target"])
        assert output[int(row["label"])].item() == pytest.approx(float(row["confidence"]), abs=1e-3)
    assert len(checked) == 4 and not any("crops" in notice for notice in summary(out)["notices"])
    assert main(["--verify", str(out)]) == 0


@pytest.mark.slow
def test_the_users_own_profiles_are_used(tmp_path):
    (tmp_path / "-my own.pp3").write_text("[Exposure]\nCompensation=1\n")
    brighter = survey("a", RawTherapee(name="a", profile=tmp_path / "-my own.pp3"), SENSOR.blank())
    assert brighter.view == View((4, 4, 4, 4))
    assert brighter.run(FRAMES).mean() > RawTherapee(name="b").run(FRAMES).mean() + 0.1
    exposure = np.float32([0, 0, 1, 50, -4, 0]).tobytes().hex()  # mode, black, stops, and three unused
    (tmp_path / "my own.xmp").write_text(
        f"""<?xml version="1.0" encoding="UTF-8"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
xmlns:darktable="http://darktable.sf.net/" darktable:xmp_version="4" darktable:history_end="1"
darktable:iop_order_version="2"><darktable:history><rdf:Seq><rdf:li darktable:num="0" darktable:operation="exposure"
darktable:enabled="1" darktable:modversion="6" darktable:params="{exposure}" darktable:multi_name=""
darktable:multi_priority="0"/></rdf:Seq></darktable:history></rdf:Description></rdf:RDF></x:xmpmeta>"""
    )
    brighter = Darktable(name="a", profile=tmp_path / "my own.xmp").run(FRAMES).mean((1, 2, 3))
    assert (brighter > Darktable(name="b").run(FRAMES).mean((1, 2, 3)) + 0.1).all()
