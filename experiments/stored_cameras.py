"""Rebuild a finished ISP or optics run's cameras from its folder, and judge its saved examples again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from camprobe.camera import Camera, observe
from camprobe.cases import Subject, Verdict
from camprobe.errors import InputError
from camprobe.judge import judge
from experiments.cache import Trained
from experiments.finetune import checkpoint_path, groups
from experiments.optics.bench import Bench
from experiments.parts import build_classifier
from experiments.plan import build_pipelines, store_of
from experiments.proxies import load_proxy, proxy_path
from experiments.stored_run import StoredRun


def stored_cameras(run: StoredRun) -> dict[str, Camera]:
    """Return them without their proxies."""
    start = build_classifier(run.config.classifier)
    pipelines = build_pipelines(run.config) | Bench(run.config, run.folder, live=False).rigs()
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
