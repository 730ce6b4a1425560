"""Everything that an ISP or optics run is made of before any training, each part with what identifies it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from camprobe.attacks.problem import budget_counts
from camprobe.classifier import Classifier
from camprobe.frames import Source
from camprobe.hashing import digest, tensor_digest
from camprobe.isps.base import DifferentiableIsp, Isp
from camprobe.optics.display import Pictures, Shot
from camprobe.optics.simulated import SimulatedRig
from camprobe.pipeline import Pipeline
from camprobe.raw.frame import Raw
from camprobe.store import RunStore
from experiments.base_plan import BasePlan
from experiments.inputs import Inputs, Need, content_key, gather_inputs
from experiments.optics.lenses import build_display, simulated_rigs
from experiments.parts import build_attack, build_classifier, build_isp, build_sensor, function_identity, isp_identity
from experiments.schema import METHODS, Config


@dataclass(frozen=True)
class Plan(BasePlan):
    """
    Attributes:
        source: Makes the frames to perturb: a sensor, or in an optics run the display.
        pipelines: By camera. Those of a real rig are added when the run folder, which records them, is known.
        proxied: The cameras whose gradients the attack needs from a trained proxy.
    """

    source: Source
    pipelines: dict[str, Pipeline]
    pipeline_keys: dict[str, str]
    proxied: list[str]
    classifier: Classifier
    classifier_key: str
    inputs: Inputs
    attack: partial[Tensor]

    @classmethod
    def of(cls, config: Config) -> Self:
        source: Source = build_display(config) if config.lenses else build_sensor(config.sensor)
        budget_counts(config.attack.epsilon, span_of(config))
        attack = build_attack(config.attack, on_display=bool(config.lenses))
        pipelines = build_pipelines(config)
        keys = {name: _identity(config, name, pipelines.get(name)) for name in config.cameras}
        involved = config.cameras if config.attack.camera_specific else config.victims
        black_boxes = [name for name in involved if not isinstance(pipelines.get(name), DifferentiableIsp)]
        proxied = black_boxes if config.proxy.kind != "none" else []
        classifier = build_classifier(config.classifier)
        classifier_key = digest(config.classifier.models[0], tensor_digest(classifier.state_dict()))
        inputs = gather_inputs(config, classifier.classes, training_need(config, bool(proxied)))
        return cls(config, source, pipelines, keys, proxied, classifier, classifier_key, inputs, attack)

    def resolved(self) -> dict[str, Any]:
        return {
            f"attack.{key}": self.attack.keywords[key]
            for key in ("steps", "step_size", "start")
            if key in self.attack.keywords
        }

    def parts(self) -> dict[str, str]:
        config, method = self.config, self.config.attack.method
        finetune = config.classifier.finetune
        return {
            "data": digest(content_key(self.inputs.attacked), content_key(self.inputs.training), config.data.limit),
            "lenses, rig or isps" if config.lenses else "isps": digest(list(self.pipeline_keys.items())),
            "classifier": digest(
                self.classifier_key, finetune, finetune != "none" and config.classifier.training.model_dump()
            ),
            "proxy": digest(
                self.proxied and config.proxy.model_dump(exclude=None if config.proxy.kind == "local" else {"local"})
            ),
            "attack": digest(
                method if method in METHODS else function_identity(method),
                self.attack.keywords,
                config.attack.epsilon,
                config.attack.camera_specific,
                config.victims,
            ),
        }


def training_need(config: Config, trains_proxy: bool) -> Need | None:
    proxy_images, finetune = config.proxy.images * trains_proxy, config.classifier.finetune
    if finetune != "none":
        images = max(proxy_images, config.classifier.training.images)
        return Need(images, f"classifier.finetune={finetune}", "classifier.finetune=none", labelled=True)
    return Need(proxy_images, "Training a proxy", "proxy.kind=none") if trains_proxy else None


def span_of(config: Config) -> int:
    """Return the counts from black to white of what is perturbed."""
    return Shot.span if config.lenses else build_sensor(config.sensor).info.span


def store_of(config: Config, folder: Path) -> RunStore:
    return RunStore(folder, (Pictures if config.lenses else Raw).suffix)


def build_pipelines(config: Config) -> dict[str, Pipeline]:
    return (
        dict(simulated_rigs(config))
        if config.lenses
        else {name: build_isp(name, isp) for name, isp in config.isps.items()}
    )


def _identity(config: Config, name: str, pipeline: Pipeline | None) -> str:
    if isinstance(pipeline, Isp):
        return isp_identity(name, config.isps[name], pipeline, build_sensor(config.sensor))
    if isinstance(pipeline, SimulatedRig):
        isp = isp_identity(*next(iter(config.isps.items())), pipeline.isp, pipeline.sensor)
        rig = config.rig.model_dump(include={"captures", "gamma", "black_level", "exposure", "jitter"})
        return digest(name, pipeline.lens.identity(), isp, rig)
    # A real lens is known by its name alone: its camera may come back under another number.
    return digest(name, config.rig.captures)
