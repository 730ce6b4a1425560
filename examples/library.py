"""Attack one camera and spare another from a script or a notebook, with no YAML and no Lightning."""

from pathlib import Path

import skimage

from camprobe.attacks.anchored import anchored
from camprobe.attempts import Attacker
from camprobe.camera import Camera
from camprobe.classifier import load_classifier
from camprobe.isps.demosaic import Demosaic
from camprobe.isps.libraw import LibRaw
from camprobe.judge import judge
from camprobe.photos import Scene
from camprobe.raw.sensor import Sensor
from camprobe.selection import select

epsilon = 2000 / 65535
classifier = load_classifier("resnet18.tv_in1k")
cameras = [Camera("libraw", LibRaw(), classifier), Camera("demosaic", Demosaic(), classifier)]
scenes = [Scene(name, Path(skimage.data_dir, name)) for name in ("chelsea.png", "coffee.png")]

subjects = list(select(scenes, cameras, Sensor()))  # those that both cameras agree on, with random targets
attempts = Attacker(cameras, anchored, epsilon)(subjects, victim="libraw")
for verdict in judge(cameras, subjects, attempts, "libraw", epsilon):
    said = {row.camera: classifier.classes.name(row.prediction) for row in verdict.rows}
    print(verdict.victim_row.image, verdict.outcome, said)
