"""The two proxy stages: global (section 3.1) and local (Algorithm 1)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from camprobe.attempts import accelerated
from camprobe.camera import Camera
from camprobe.files import safe_name
from camprobe.hashing import digest, seed_for, tensor_digest
from camprobe.pairs import PairFile
from camprobe.proxy import Proxy
from camprobe.store import StoredSubjects
from datamodules.pairs import PairDataModule
from experiments.cache import Cache, Trained
from experiments.inputs import content_key
from experiments.plan import Plan
from experiments.schema import PAPER_METHODS
from lightning_modules.local_proxy import Augmentation, LocalProxyModule
from lightning_modules.proxy import ProxyModule

_PAPER_STEP_SIZE = 50 / 65535
_MOST_HELD_OUT = 8


def global_proxy(plan: Plan, cache: Cache, name: str) -> Trained:
    settings = plan.config.proxy
    scenes = plan.inputs.training[: settings.images]
    unlabelled = [replace(scene, label=None, target=None) for scene in scenes]
    key = plan.key(plan.isp_keys[name], settings.model_dump(exclude={"kind", "local"}), content_key(unlabelled))

    def train(work: Path) -> Trained:
        files = [PairFile(work / f"{index}.safetensors") for index in range(len(scenes))]

        def record(index: int) -> None:
            raw = plan.sensor.expose(scenes[index].read(), seed_for(plan.config.seed, scenes[index].name))
            files[index].write(raw, plan.isps[name].develop(raw))

        cache.world.each(range(len(scenes)), record, f"Recording pairs of {name}")
        held_out = max(1, min(_MOST_HELD_OUT, len(files) // 8))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed_for(plan.config.seed, "proxy"))
            proxy = Proxy(settings.width)
        module = ProxyModule(proxy, settings.learning_rate, settings.coarse_weight, f"proxy/{name}")
        data = PairDataModule(files[held_out:], files[:held_out], settings.steps, seed=plan.config.seed)
        return _fit(cache, module, data, f"Training the proxy of {name}")

    return cache.obtain("proxy", key, train)


def local_proxy(plan: Plan, cache: Cache, camera: Camera, subjects: StoredSubjects) -> Trained:
    """Algorithm 1 for one camera, which must hold its global proxy."""
    config, settings, images = plan.config, plan.config.proxy.local, subjects.images
    assert isinstance(camera.proxy, Proxy)
    start = camera.proxy
    paper = config.attack.method in PAPER_METHODS
    step_size = settings.step_size or (plan.attack.keywords["step_size"] if paper else _PAPER_STEP_SIZE)
    scenes = {scene.name: scene for scene in plan.inputs.attacked}
    key = plan.key(
        plan.isp_keys[camera.name],
        digest(tensor_digest(start.state_dict()), tensor_digest(camera.classifier.state_dict())),
        content_key([scenes[image] for image in images]),
        (settings.model_dump(), config.proxy.coarse_weight, config.attack.epsilon, step_size),
    )

    def train(work: Path) -> Trained:
        augmentation = Augmentation(work, config.attack.epsilon, step_size, settings.attack_steps, settings.start)
        (fast,) = accelerated([camera])
        size, spare = config.data.batch_size, settings.copies + 1
        jobs = [
            (range(first, min(first + size, count)), number)
            for number, count in [
                *((n, len(images)) for n in range(spare)),
                (spare, min(len(images), _MOST_HELD_OUT)),
            ]
            for first in range(0, count, size)
        ]

        def record(job: tuple[Sequence[int], int]) -> None:
            augmentation.record(fast, [subjects[index] for index in job[0]], job[1])

        cache.world.each(jobs, record, f"Recording perturbed pairs of {camera.name}")
        by_change = settings.loss == "change"
        data = PairDataModule(
            [augmentation.file(image, number) for image in images for number in range(int(by_change), spare)],
            [augmentation.file(image, spare) for image in images[:_MOST_HELD_OUT]],
            settings.steps_per_image * len(images),
            with_clean=by_change,
            seed=config.seed,
        )
        label = f"local_proxy/{camera.name}"
        module = LocalProxyModule(start, fast.classifier, settings.learning_rate, config.proxy.coarse_weight, label)
        return _fit(cache, module, data, f"Training the local proxy of {camera.name}")

    return cache.obtain("local-proxy", key, train)


def _fit(cache: Cache, module: ProxyModule, data: PairDataModule, stage: str) -> Trained:
    with cache.world.trainer(stage, max_epochs=1) as trainer:
        trainer.fit(module, data)
    return Trained(module.proxy.state_dict(), module.report)


def load_proxy(trained: Trained, width: int) -> Proxy:
    proxy = Proxy(width)
    proxy.load_state_dict(trained.state_dict)
    return proxy.requires_grad_(False).eval()


def proxy_path(folder: Path, name: str, kind: str) -> Path:
    """Where a run folder keeps a camera's global or local proxy."""
    return folder / "proxies" / f"{safe_name(name)}.{kind}.pt"
