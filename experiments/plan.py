"""Everything that an ISP or optics run is made of before any training, each part with what identifies it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from camprobe.attacks.problem import budget_counts
from camprobe.classifier import Classifier
from camprobe.errors import InputError
from camprobe.frames import Source
from camprobe.hashing import digest
from camprobe.optics.display import Pictures
from camprobe.pipeline import Pipeline
from camprobe.raw.frame import Raw
from camprobe.store import RunStore
from camprobe.view import View
from experiments.base_plan import BasePlan
from experiments.inputs import Inputs, Need, content_key, gather_inputs
from experiments.isp_schema import BilateralIsp, DemosaicIsp
from experiments.isps import surveyed
from experiments.optics.lenses import build_display, simulated_rigs
from experiments.parts import (
    build_attack,
    build_classifier,
    build_sensor,
    build_source,
    classifier_identity,
    function_identity,
)
from experiments.schema import METHODS, Config


@dataclass(frozen=True)
class Plan(BasePlan):
    """
    Attributes:
        source: Makes the frames to perturb: a sensor, or in an optics run the display.
        pipelines: By camera. Those of a real rig or a lab are added when the run folder, which records them, is known.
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
        source = build_display(config) if config.lenses else build_source(config)
        attack = build_attack(config.attack, on_display=bool(config.lenses))
        everyone = config.attack.camera_specific or "isp" in config.trainings
        isps = {} if config.lenses else config.tuned_isps
        known = {name for name, isp in isps.items() if isinstance(isp, DemosaicIsp | BilateralIsp)}
        proxied = [
            name
            for name in (config.cameras if everyone else config.victims)
            if config.pipeline_names[name] not in known and config.proxy.kind != "none"
        ]
        classifier = build_classifier(config.classifier)
        classifier_key = classifier_identity(config.classifier, config.classifier.models[0], classifier)
        inputs = gather_inputs(config, classifier.classes, training_need(config, bool(proxied)), source.suffixes)
        first = source.take(inputs.attacked[0])
        budget_counts(config.attack.epsilon, first.infos[0].span)
        if config.min_epsilon and config.min_epsilon.low:
            budget_counts(config.min_epsilon.low, first.infos[0].span, "min_epsilon.low")
        if config.hardening and "isp" in config.trainings:
            budget_counts(config.hardening.epsilon, first.infos[0].span, "hardening.epsilon")
        pipelines, keys = _isps(config, first) if isinstance(first, Raw) else _rigs(config)
        pipelines = {camera: pipelines[name] for camera, name in config.pipeline_names.items() if name in pipelines}
        keys = {camera: keys[name] for camera, name in config.pipeline_names.items()}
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
                config.attack.goal,
            ),
            "min_epsilon, hardening or amplification": digest(
                config.model_dump(include={"min_epsilon", "amplification"}),
                config.hardening and config.trainings and config.hardening.model_dump(),
                config.scored_photos,
            ),
        }


def training_need(config: Config, trains_proxy: bool) -> Need | None:
    proxy_images, finetune = config.proxy.images * trains_proxy, config.classifier.finetune
    if finetune != "none":
        images = max(proxy_images, config.classifier.training.images)
        return Need(images, f"classifier.finetune={finetune}", "classifier.finetune=none", labelled=True)
    if config.hardening and config.trainings:
        images = max(proxy_images, config.hardening.images)
        return Need(images, "Hardening", "hardening=null", labelled=config.hardening.distillation < 1)
    return Need(proxy_images, "Training a proxy", "proxy.kind=none") if trains_proxy else None


def store_of(config: Config, folder: Path) -> RunStore:
    return RunStore(folder, (Pictures if config.lenses else Raw).suffix)


def _isps(config: Config, like: Raw) -> tuple[dict[str, Pipeline], dict[str, str]]:
    found = {name: surveyed(name, isp, like) for name, isp in config.tuned_isps.items() if name not in config.lab_isps}
    keys = {
        name: found[name][1] if name in found else digest(name, config.lab_isps[name].input)
        for name in config.tuned_isps
    }
    return {name: isp for name, (isp, _) in found.items()}, keys


def _rigs(config: Config) -> tuple[dict[str, Pipeline], dict[str, str]]:
    """A real lens is known by its name and its picture sizes alone: its camera may come back under another number."""
    rigs, keys = (
        simulated_rigs(config),
        {
            name: digest(name, config.rig.captures, config.rig.screen, lens.size)
            for name, lens in config.real_lenses.items()
        },
    )
    if rigs:
        ((name, settings),) = config.isps.items()
        isp, isp_key = surveyed(name, settings, build_sensor(config.sensor).blank())
        if isp.view != View():
            raise InputError(f"isps.{name} {isp.view}. Behind a simulated lens it must keep the whole frame.")
        rig = config.rig.model_dump(include={"captures", "gamma", "black_level", "exposure", "jitter"})
        keys |= {name: digest(name, setup.lens.identity(), isp_key, rig) for name, setup in rigs.items()}
    return dict(rigs), keys
