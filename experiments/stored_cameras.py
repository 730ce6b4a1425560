"""Rebuild a finished ISP or optics run's cameras from its folder, and judge its saved examples again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from camprobe.camera import Camera, observe
from camprobe.cases import Subject, Verdict
from camprobe.direct import bypassed
from camprobe.errors import InputError
from camprobe.judge import judge
from camprobe.pipeline import Pipeline
from camprobe.store import RunStore
from experiments.cache import Trained
from experiments.finetune import checkpoint_path, groups
from experiments.hardening import hardened_path
from experiments.isps import build_isp
from experiments.lab import lab
from experiments.optics.bench import Bench
from experiments.optics.lenses import simulated_rigs
from experiments.parts import build_classifier
from experiments.plan import store_of
from experiments.proxies import load_proxy, proxy_path
from experiments.schema import Config
from experiments.stored_run import StoredRun


def stored_cameras(run: StoredRun) -> dict[str, Camera]:
    """Return them without their proxies."""
    start = build_classifier(run.config.classifier)
    config = run.config
    pipelines: dict[str, Pipeline] = {**simulated_rigs(config), **Bench(config, run.folder, live=False).rigs()}
    if not config.lenses:
        with lab(config, run.folder, live=False) as recorded:
            pipelines = {name: recorded.get(name) or build_isp(name, isp) for name, isp in config.tuned_isps.items()}
    cameras = {name: Camera(name, pipelines[pipeline], start) for name, pipeline in config.pipeline_names.items()}
    files = [(checkpoint_path(run.folder, names), names) for names in groups(config)]
    files += [(hardened_path(run.folder, training), list(names)) for training, names in config.trained_cameras.items()]
    for path, names in files:
        tuned = Trained.load(path).on(start)
        cameras |= {name: replace(cameras[name], classifier=tuned) for name in names}
    return cameras


def with_proxy(run: StoredRun, camera: Camera) -> Camera:
    trained = Trained.load(proxy_path(run.folder, camera.name, run.config.proxy.kind))
    return replace(camera, proxy=load_proxy(trained, run.config))


def rescore(run: StoredRun) -> Iterator[Verdict | str]:
    return _rescore(
        run.config, store_of(run.config, run.folder), list(stored_cameras(run).values()), run.config.victims
    )


def rescore_direct(run: StoredRun, victim: str) -> Iterator[Verdict | str]:
    store = store_of(run.config, run.folder).direct(victim)
    return _rescore(run.config, store, [bypassed(stored_cameras(run)[victim])], [victim])


def _rescore(config: Config, store: RunStore, cameras: list[Camera], victims: list[str]) -> Iterator[Verdict | str]:
    for image in store.attacked():
        subject = None
        for victim in victims:
            try:
                subject = subject or _classified_again(store.subject(image), cameras)
                yield from judge(cameras, [subject], [store.attempt(image, victim)], victim, config.attack.epsilon)
            except (InputError, ValueError) as error:
                yield f"image {image!r}, victim {victim!r} cannot be scored: {error}"


def _classified_again(subject: Subject, cameras: Sequence[Camera]) -> Subject:
    seen = observe(cameras, subject.frames, [subject.seed], "clean")
    return replace(subject, clean={name: sighting.probabilities[:, 0].mean(0) for name, sighting in seen.items()})
