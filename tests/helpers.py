"""Running the program, and reading what it leaves with the standard library alone."""

import csv
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import torch
from synthetic import picture
from torch import nn

from camprobe.camera import Camera
from camprobe.classifier import Classifier
from camprobe.isps.bilateral import Bilateral
from camprobe.isps.demosaic import Demosaic
from camprobe.isps.libraw import LibRaw
from camprobe.isps.opencv import OpenCv
from camprobe.photos import to_photo
from camprobe.raw.sensor import Sensor
from camprobe.selection import select

ROOT = Path(__file__).parent.parent
PROGRAM = [sys.executable, str(ROOT / "experiments" / "run.py")]
ISPS = {"libraw": LibRaw(), "opencv": OpenCv(), "bilateral": Bilateral(), "demosaic": Demosaic()}
TWO_KNOWN = "--isps={bilateral: {type: bilateral}, demosaic: {type: demosaic}}"
EPSILON = 2000 / 65535


def start(arguments, **variables):
    """Start the program in a process group of its own, with one thread."""
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | {key: str(value) for key, value in variables.items()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([*PROGRAM, *arguments], env=environment, start_new_session=True, **pipes)


def finish(process, status=0):
    try:
        output = process.communicate(timeout=600)[0]
    finally:
        process.kill()
    assert process.returncode == status, output
    return output


def rows(folder):
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def cases(folder):
    return [tuple(row[key] for key in ("image", "victim", "camera", "label", "target")) for row in rows(folder)]


def snapshot(folder, pattern="*"):
    """Content and modification time of every file."""
    files = (path for path in folder.rglob(pattern) if path.is_file() and path.name != ".lock")
    return {path: (hashlib.sha256(path.read_bytes()).digest(), path.stat().st_mtime_ns) for path in files}


def small_network(seed=0):
    """Random, ten classes, with BatchNorm, and sensitive enough to attack."""
    torch.manual_seed(seed)
    network = nn.Sequential(nn.Conv2d(3, 6, 3, 2), nn.BatchNorm2d(6), nn.Tanh(), nn.Flatten(), nn.Linear(1350, 10))
    network[-1].weight.data *= 24
    return network


def small_cameras(names=("bilateral", "demosaic"), network=None):
    classifier = Classifier(network or small_network(), (32, 32))
    return [Camera(name, ISPS[name], classifier) for name in names]


class DrawnScene:
    label = target = region = None

    def __init__(self, index, rgb=None):
        self.name, self.rgb = f"scene{index}", picture(index % 4, index) if rgb is None else rgb

    def read(self, size=None):
        return to_photo(self.rgb)


def small_subjects(cameras, count=3, sensor=None, scenes=None, **settings):
    scenes = scenes or map(DrawnScene, range(100))
    return list(select(scenes, cameras, sensor or Sensor((32, 32)), limit=count, **settings))
