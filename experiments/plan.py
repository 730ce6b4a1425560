"""Everything that an ISP attack's run is made of before any training, each part with what identifies it."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from torch import Tensor

from camprobe.attacks.problem import budget_counts
from camprobe.classifier import Classifier
from camprobe.hashing import digest, tensor_digest
from camprobe.isps.base import DifferentiableIsp, Isp
from camprobe.raw.sensor import Sensor
from experiments.base_plan import BasePlan
from experiments.inputs import Inputs, Need, content_key, gather_inputs
from experiments.parts import build_attack, build_classifier, build_isp, build_sensor, function_identity, isp_identity
from experiments.schema import METHODS, Config


@dataclass(frozen=True)
class Plan(BasePlan):
    """`proxied` names the black-box ISPs whose gradients the attack needs from a trained proxy."""

    sensor: Sensor
    isps: dict[str, Isp]
    isp_keys: dict[str, str]
    proxied: list[str]
    classifier: Classifier
    classifier_key: str
    inputs: Inputs
    attack: partial[Tensor]

    @classmethod
    def of(cls, config: Config) -> Self:
        sensor = build_sensor(config.sensor)
        budget_counts(config.attack.epsilon, sensor.info.span)
        attack = build_attack(config.attack)
        isps = {name: build_isp(name, isp) for name, isp in config.isps.items()}
        isp_keys = {name: isp_identity(name, config.isps[name], isp, sensor) for name, isp in isps.items()}
        involved = list(isps) if config.attack.camera_specific else config.victims
        black_boxes = [name for name in involved if not isinstance(isps[name], DifferentiableIsp)]
        proxied = black_boxes if config.proxy.kind != "none" else []
        classifier = build_classifier(config.classifier)
        classifier_key = digest(config.classifier.model, tensor_digest(classifier.state_dict()))
        inputs = gather_inputs(config, classifier.classes, training_need(config, bool(proxied)))
        return cls(config, sensor, isps, isp_keys, proxied, classifier, classifier_key, inputs, attack)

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
            "isps": digest(list(self.isp_keys.items())),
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
