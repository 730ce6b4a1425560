"""The two proxy stages: global (section 3.1) and local (Algorithm 1)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from camprobe.attempts import accelerated
from camprobe.camera import Camera
from camprobe.choices import PRINTED
from camprobe.files import safe_name
from camprobe.frames import Frames, batch_rows
from camprobe.hashing import digest, seed_for, tensor_digest
from camprobe.optics.display import Pictures
from camprobe.optics.proxy import PathProxy, excited
from camprobe.pairs import PairFile
from camprobe.proxy import CellNetwork, Proxy
from camprobe.store import StoredSubjects
from camprobe.waiting import Postponed
from datamodules.pairs import PairDataModule
from experiments.cache import Cache, Trained
from experiments.inputs import content_key
from experiments.plan import Plan
from experiments.schema import PAPER_METHODS, Config
from lightning_modules.local_proxy import Augmentation, LocalProxyModule
from lightning_modules.proxy import ProxyModule

_MOST_HELD_OUT = 8


def global_proxy(plan: Plan, cache: Cache, name: str) -> Trained:
    settings = plan.config.proxy
    scenes = plan.inputs.training[: settings.images]
    unlabelled = [replace(scene, label=None, target=None, region=None) for scene in scenes]
    key = plan.key(plan.pipeline_keys[name], settings.model_dump(exclude={"kind", "local"}), content_key(unlabelled))

    def train(work: Path) -> Trained:
        files = [PairFile(work / f"{index}.safetensors") for index in range(len(scenes))]

        def take(index: int) -> Frames:
            seed = seed_for(plan.config.seed, scenes[index].name)
            frames = plan.source.take(scenes[index], seed)
            return excited(frames, seed) if isinstance(frames, Pictures) else frames

        def record(first: int) -> None:
            missing = [index for index in range(len(scenes))[first : first + size] if not files[index].path.exists()]
            frames = list(map(take, missing))
            with Postponed() as postponed:
                for rows in batch_rows(frames, size):
                    with postponed.step():
                        active, rgb = plan.pipelines[name].pair(Frames.stack([frames[row] for row in rows]))
                        for place, row in enumerate(rows):
                            files[missing[row]].write(active[[place]], rgb[[place]])

        size = plan.config.data.batch_size
        cache.world.each(range(0, len(scenes), size), record, f"Recording pairs of {name}")
        held_out = max(1, min(_MOST_HELD_OUT, len(files) // 8))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed_for(plan.config.seed, "proxy"))
            proxy = _untrained(plan.config)
        module = ProxyModule(proxy, settings.learning_rate, settings.coarse_weight, f"proxy/{name}")
        data = PairDataModule(
            files[held_out:],
            files[:held_out],
            settings.steps,
            batch_size=_batch_size(plan.config),
            seed=plan.config.seed,
        )
        return _fit(cache, module, data, f"Training the proxy of {name}")

    return cache.obtain("proxy", key, train)


def local_proxy(plan: Plan, cache: Cache, camera: Camera, subjects: StoredSubjects) -> Trained:
    """Algorithm 1 for one camera, which must hold its global proxy."""
    config, settings, images = plan.config, plan.config.proxy.local, subjects.images
    assert isinstance(camera.proxy, CellNetwork)
    start = camera.proxy
    paper = config.attack.method in PAPER_METHODS
    step_size = settings.step_size or (plan.attack.keywords["step_size"] if paper else PRINTED[config.kind].step_size)
    scenes = {scene.name: scene for scene in plan.inputs.attacked}
    key = plan.key(
        plan.pipeline_keys[camera.name],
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
            batch_size=_batch_size(config),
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


def _untrained(config: Config) -> CellNetwork:
    return (PathProxy if config.lenses else Proxy)(config.proxy.width)


def _batch_size(config: Config) -> int:
    """Whole pictures for a lens, and crops for an ISP."""
    return 2 if config.lenses else 16


def load_proxy(trained: Trained, config: Config) -> CellNetwork:
    proxy = _untrained(config)
    proxy.load_state_dict(trained.state_dict)
    return proxy.requires_grad_(False).eval()


def proxy_path(folder: Path, name: str, kind: str) -> Path:
    """Where a run folder keeps a camera's global or local proxy."""
    return folder / "proxies" / f"{safe_name(name)}.{kind}.pt"
