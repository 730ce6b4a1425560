"""Train a proxy and evaluate an attack in your own Lightning Trainer, with camprobe's modules and metrics."""

from pathlib import Path
from tempfile import TemporaryDirectory

from pytorch_lightning import Trainer

from camprobe.attacks.anchored import anchored
from camprobe.camera import Camera
from camprobe.classifier import load_classifier
from camprobe.isps.demosaic import Demosaic
from camprobe.isps.libraw import LibRaw
from camprobe.pairs import PairFile
from camprobe.proxy import Proxy
from camprobe.raw.sensor import Sensor
from camprobe.selection import select
from datamodules.builtin import builtin_scenes
from datamodules.cases import CaseDataModule
from datamodules.pairs import PairDataModule
from lightning_modules.evaluation import AttackEvaluation
from lightning_modules.proxy import ProxyModule

scenes, sensor, isp, proxy = builtin_scenes().scenes, Sensor(), LibRaw(), Proxy()
trainer = Trainer(max_epochs=1, devices=1, logger=False, enable_checkpointing=False)

with TemporaryDirectory() as folder:
    files = [PairFile(Path(folder, scene.name)) for scene in scenes[4:]]
    for file, scene in zip(files, scenes[4:], strict=True):
        raw = sensor.expose(scene.read())
        file.write(raw, isp.develop(raw))
    trainer.fit(ProxyModule(proxy), PairDataModule(train=files[1:], held_out=files[:1], steps=50))

classifier = load_classifier("resnet18.a1_in1k")
cameras = [Camera("libraw", isp, classifier, proxy), Camera("demosaic", Demosaic(), classifier)]
subjects = list(select(scenes[:4], cameras, sensor, limit=2))
evaluation = AttackEvaluation(cameras, anchored, epsilon=2000 / 65535, victims=["libraw"])
trainer.test(evaluation, CaseDataModule(subjects, victims=["libraw"]))
print("targeted success:", evaluation.rates.targeted_success_rate)
