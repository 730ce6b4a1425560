"""Everything that a run is made of before any training, each part with what identifies it."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from torch import Tensor

from camprobe.attacks.problem import budget_counts
from camprobe.classifier import Classifier, load_classifier
from camprobe.hashing import digest, tensor_digest
from camprobe.isps.base import DifferentiableIsp, Isp
from camprobe.raw.sensor import Sensor
from experiments.inputs import Inputs, content_key, gather_inputs
from experiments.parts import build_attack, build_isp, build_sensor, function_identity, isp_identity
from experiments.schema import METHODS, Config

# Raise this when a change to the code changes results: old cache entries and half-done runs then stay unused.
_RECIPE = 1
# These `trainer` keys, shown with their defaults, change numbers; the others only where and how fast.
_NUMERICAL = {"precision": 32, "gradient_clip_val": None, "gradient_clip_algorithm": None, "accumulate_grad_batches": 1}


@dataclass(frozen=True)
class Plan:
    """`proxied` names the black-box ISPs whose gradients the attack needs from a trained proxy."""

    config: Config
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
        """Check all input that can be checked before the run folder is touched."""
        sensor = build_sensor(config.sensor)
        budget_counts(config.attack.epsilon, sensor.info.span)
        attack = build_attack(config.attack)
        isps = {name: build_isp(name, isp) for name, isp in config.isps.items()}
        isp_keys = {name: isp_identity(name, config.isps[name], isp, sensor) for name, isp in isps.items()}
        involved = list(isps) if config.attack.camera_specific else config.victims
        black_boxes = [name for name in involved if not isinstance(isps[name], DifferentiableIsp)]
        proxied = black_boxes if config.proxy.kind != "none" else []
        classifier = load_classifier(config.classifier.model, config.classifier.checkpoint, config.classifier.classes)
        classifier_key = digest(config.classifier.model, tensor_digest(classifier.state_dict()))
        inputs = gather_inputs(config, classifier.classes, trains_proxy=bool(proxied))
        return cls(config, sensor, isps, isp_keys, proxied, classifier, classifier_key, inputs, attack)

    def key(self, *parts: object) -> str:
        """Hash `parts` with what every stage depends on."""
        numerical = {key: self.config.trainer.get(key, default) for key, default in _NUMERICAL.items()}
        numerical["precision"] = str(numerical["precision"]).partition("-")[0]
        return digest(_RECIPE, self.config.seed, self.config.sensor.model_dump(), numerical, *parts)

    def identity(self) -> dict[str, str]:
        """Return what decides the results, part by part, so that a message can say which part differs."""
        config, method = self.config, self.config.attack.method
        finetune = config.classifier.finetune
        return {
            "seed, sensor, precision or camprobe's methods": self.key(),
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
