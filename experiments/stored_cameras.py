"""Rebuild a finished ISP or optics run's cameras from its folder, and judge its saved examples again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from camprobe.camera import Camera, observe
from camprobe.cases import Subject, Verdict
from camprobe.errors import InputError
from camprobe.judge import judge
from camprobe.pipeline import Pipeline
from experiments.cache import Trained
from experiments.finetune import checkpoint_path, groups
from experiments.isps import build_isp
from experiments.lab import lab
from experiments.optics.bench import Bench
from experiments.optics.lenses import simulated_rigs
from experiments.parts import build_classifier
from experiments.plan import store_of
from experiments.proxies import load_proxy, proxy_path
from experiments.stored_run import StoredRun


def stored_cameras(run: StoredRun) -> dict[str, Camera]:
    """Return them without their proxies."""
    start = build_classifier(run.config.classifier)
    config = run.config
    pipelines: dict[str, Pipeline] = {**simulated_rigs(config), **Bench(config, run.folder, live=False).rigs()}
    if not config.lenses:
        with lab(config, run.folder, live=False) as recorded:
            pipelines = {name: recorded.get(name) or build_isp(name, isp) for name, isp in config.isps.items()}
    cameras = {name: Camera(name, pipelines[name], start) for name in run.config.cameras}
    for names in groups(run.config):
        tuned = Trained.load(checkpoint_path(run.folder, names)).on(start)
        cameras |= {name: replace(cameras[name], classifier=tuned) for name in names}
    return cameras


def with_proxy(run: StoredRun, camera: Camera) -> Camera:
    trained = Trained.load(proxy_path(run.folder, camera.name, run.config.proxy.kind))
    return replace(camera, proxy=load_proxy(trained, run.config))


def rescore(run: StoredRun) -> Iterator[Verdict | str]:
    store, config, cameras = store_of(run.config, run.folder), run.config, list(stored_cameras(run).values())
    for image in store.attacked():
        subject = None
        for victim in config.victims:
            try:
                subject = subject or _classified_again(store.subject(image), cameras)
                yield from judge(cameras, [subject], [store.attempt(image, victim)], victim, config.attack.epsilon)
            except (InputError, ValueError) as error:
                yield f"image {image!r}, victim {victim!r} cannot be scored: {error}"


def _classified_again(subject: Subject, cameras: Sequence[Camera]) -> Subject:
    seen = observe(cameras, subject.frames, [subject.seed], "clean")
    return replace(subject, clean={name: sighting.probabilities[:, 0].mean(0) for name, sighting in seen.items()})
