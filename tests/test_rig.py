"""The real rig's code, with screens and cameras that the tests make."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import screen_camera
from helpers import finish, rows, snapshot, start, summary
from PIL import Image
from synthetic import picture

from camprobe.errors import InputError
from camprobe.optics.devices import CommandCamera, OpenCvCamera
from camprobe.optics.pattern import Pattern
from camprobe.optics.sitting import Sitting
from camprobe.photos import to_photo
from experiments.run import main

PATTERN = Pattern((480, 640), (64, 64))
PICTURES = [np.asarray(to_photo(picture(index, index))) for index in range(3)]


class Room:
    """A screen that fades to each new picture, and a camera that is some frames behind."""

    def __init__(self, delay=0, fade=1.0, gain=1.0):
        self.delay, self.fade, self.gain = delay, fade, gain
        self.wanted = self.lit = np.zeros((480, 640, 3))
        self.frames = []

    def show(self, rgb):
        self.wanted = rgb

    def grab(self):
        self.lit = self.lit + self.fade * (self.wanted - self.lit)
        self.frames.append(Image.fromarray((self.gain * self.lit).clip(0, 255).round().astype(np.uint8)))
        return np.asarray(screen_camera.photograph(self.frames[max(len(self.frames) - 1 - self.delay, 0)]))

    def sitting(self, folder, timeout=30):
        return Sitting(PATTERN, self.show, self, folder, settle=0, timeout=timeout)


@pytest.mark.parametrize("room", [{}, {"delay": 4}, {"fade": 0.5}], ids=str)
def test_a_capture_is_the_picture_despite_warp_delay_and_a_slow_display(tmp_path, room):
    sitting = Room(**room).sitting(tmp_path)
    for rgb in PICTURES:
        assert abs(sitting.capture(rgb).astype(int) - rgb).mean() < 1.5


def test_a_frame_torn_between_two_pictures_has_no_number():
    old, new = (PATTERN.draw(rgb, code) for rgb, code in zip(PICTURES, (5, 176), strict=False))
    assert [PATTERN.read(frame, np.eye(3)).code for frame in (old, new, np.r_[new[:240], old[240:]])] == [5, 176, None]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"delay": 10**6}, "stale frames"),
        ({"gain": 0}, "does not see the pattern"),
        ({"gain": 1.1}, r"exposure by \+10%"),
    ],
)
@pytest.mark.parametrize("same_sitting", [True, False])
def test_a_camera_that_goes_wrong_is_named(tmp_path, fault, words, same_sitting):
    room = Room()
    sitting = room.sitting(tmp_path, 0.2)
    sitting.capture(PICTURES[0])
    vars(room).update(fault)
    if not same_sitting:
        sitting, previous = room.sitting(tmp_path, 0.2), sitting
        sitting._code = previous._code
    with pytest.raises(InputError, match=words):
        sitting.capture(PICTURES[1])
    assert (tmp_path / "last-frame.png").exists()


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import time; time.sleep(60)", "timed out after 2 s"),
        ("raise SystemExit('lens cap on')", "exited with status 1. It said: lens cap on"),
        ("pass", "wrote no photo"),
        ("import sys; open(sys.argv[1], 'w').write('x')", "not a readable image"),
        (None, "cannot be run"),
    ],
)
def test_a_failing_camera_program_is_named(tmp_path, code, words):
    argv = [sys.executable, "-c", code] if code else [str(tmp_path / "absent")]
    with pytest.raises(InputError, match=words):
        CommandCamera([*argv, "{output}"], timeout=2).grab()


def test_opencv_gives_rgb_frames_and_says_when_it_has_none(tmp_path):
    Image.new("RGB", (32, 24), (200, 100, 0)).save(tmp_path / "frame0.png")
    camera = OpenCvCamera(str(tmp_path / "frame%d.png"))
    assert camera.grab()[0, 0].tolist() == [200, 100, 0]
    with pytest.raises(InputError, match="gave no frame"):
        camera.grab()
    with pytest.raises(InputError, match="is absent"):
        OpenCvCamera(str(tmp_path / "absent"))


@pytest.fixture
def screen():
    read, write = os.pipe()
    command = ["Xvfb", "-displayfd", str(write), "-screen", "0", "640x480x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, pass_fds=[write], stderr=subprocess.DEVNULL) as server, os.fdopen(read) as number:
        os.close(write)
        yield f":{number.readline().strip()}"
        server.terminate()


@pytest.mark.slow
def test_two_lenses_on_one_body_take_turns_under_xvfb(arguments, out, screen, tmp_path):
    argv = [sys.executable, "-s", screen_camera.__file__, str(tmp_path), "{output}"]
    lenses = {name: {"type": "real", "argv": argv, "suffix": ".ppm"} for name in ("sharp", "soft")}
    own = f"--lenses={json.dumps(lenses)}", "--rig={captures: 2, settle: 0}", "--data.batch_size=1", "--data.limit=1"
    attack = "--attack.method=alternating", "--attack.steps=20", "--attack.camera_specific=false", "--attack.start=zero"
    command = arguments(*own, *attack, "--proxy.images=2", config="targeted_optics.yaml")

    def sit(name, status, blur=None, **variables):
        (tmp_path / "lens").write_text(blur or {"sharp": "0.6", "soft": "1.6"}[name])
        return finish(start([*command, f"--rig.mounted={name}"], **{"DISPLAY": screen} | variables), status)

    assert "Mount the lens 'soft', and run the same command with --rig.mounted=soft" in sit("sharp", 1)
    first = snapshot(out / "captures" / "sharp")
    assert "lenses.soft: the program" in sit("soft", 2, blur="broken")
    assert "--rig.mounted=sharp" in sit("soft", 1) and not (out / "summary.json").exists()
    sit("sharp", 0)
    assert first.items() <= snapshot(out / "captures" / "sharp").items()
    assert (
        summary(out)["success_rate"] | {"hits": 4, "total": 4} == summary(out)["success_rate"] and len(rows(out)) == 8
    )

    with Image.open(out / rows(out)[0]["example"]) as shown:
        errors = [abs(np.asarray(Image.open(path), int) - shown).mean() for path in out.glob("captures/sharp/*.png")]
    assert min(errors) < 3
    calls = Path(tmp_path, "calls").read_text()
    assert main(["--verify", str(out)]) == 0 and Path(tmp_path, "calls").read_text() == calls
