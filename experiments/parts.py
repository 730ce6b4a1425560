"""Build the library's objects from a config."""

import inspect
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from camprobe.attacks.anchored import anchored
from camprobe.attacks.offset import offset
from camprobe.attacks.paper import algorithm2
from camprobe.classifier import Classifier, load_classifier
from camprobe.errors import InputError, describe
from camprobe.hashing import digest, file_digest, generator, tensor_digest
from camprobe.isps.base import DifferentiableIsp, Isp
from camprobe.isps.bilateral import Bilateral
from camprobe.isps.demosaic import Demosaic
from camprobe.isps.libraw import LibRaw
from camprobe.isps.opencv import OpenCv
from camprobe.isps.python import PythonIsp
from camprobe.photos import to_photo
from camprobe.plugins import load_function, split_reference
from camprobe.raw.frame import RawInfo
from camprobe.raw.sensor import Sensor
from experiments import schema

_ISPS: dict[str, Callable[..., Isp]] = {
    "demosaic": Demosaic,
    "bilateral": Bilateral,
    "libraw": LibRaw,
    "opencv": OpenCv,
}
_ATTACKS: dict[str, Callable[..., torch.Tensor]] = {
    "alternating": algorithm2,
    "joint": partial(algorithm2, alternating=False),
    "anchored": anchored,
    "offset": offset,
}
_OUR_DISPLAY_STEP = 2.5 / 255


def build_sensor(config: schema.Sensor) -> Sensor:
    info = RawInfo(config.cfa, config.black_level, 2**config.bit_depth - 1, config.white_balance, config.color_matrix)
    return Sensor(config.size, info, config.shot_noise, config.read_noise)


def build_classifier(config: schema.Classifier) -> Classifier:
    name = config.models[0]
    return load_classifier(name, config.checkpoint_of(name), config.classes)


def build_isp(name: str, config: schema.Isp) -> Isp:
    if isinstance(config, schema.PythonIsp):
        return PythonIsp(load_function(config.function), f"{name!r} ({config.function})", config.workers)
    return _ISPS[config.type](**config.model_dump(exclude={"type"}))


def function_identity(reference: str) -> str:
    """Identify a user's function by its file's content, wherever that file lies."""
    path, name = split_reference(reference)
    return digest(file_digest(path), name)


def isp_identity(name: str, config: schema.Isp, isp: Isp, sensor: Sensor) -> str:
    """Identify an ISP by its settings and its output on a probe frame, which notices an edited tuning file."""
    if isinstance(isp, DifferentiableIsp):
        return digest(config.model_dump())
    scales = [torch.rand(1, 3, side, side, generator=generator("probe", side)) for side in (4, 16, 128)]
    coarse, medium, fine = (torch.nn.functional.interpolate(scale, (128, 128))[0] for scale in scales)
    probe = sensor.expose(to_photo(1.1 * coarse + 0.3 * medium * fine - 0.15))
    first, second = (tensor_digest({"rgb": isp.develop(probe)}) for _ in range(2))
    if first != second:
        raise InputError(
            f"isps.{name} gave two different pictures for the same frame. Saved examples could not be "
            "scored again, so seed its noise and clear any state between frames."
        )
    settings = function_identity(config.function) if isinstance(config, schema.PythonIsp) else config.model_dump()
    return digest(settings, first)


def build_attack(config: schema.Attack, on_display: bool = False) -> partial[torch.Tensor]:
    """Bind the method's settings. `keywords` then holds them all, the method's own defaults included."""
    builtin = config.method in _ATTACKS
    function = _ATTACKS[config.method] if builtin else load_function(config.method)
    parameters = inspect.signature(function).parameters
    shared = config.model_dump(include={"steps", "step_size", "start"}, exclude_none=True)
    if builtin:
        defaults = {key: parameters[key].default for key in ("steps", "step_size", "start")}
        if on_display:
            defaults["step_size"] = (
                schema.PAPER_STEP_SIZES["optics"] if config.method in schema.PAPER_METHODS else _OUR_DISPLAY_STEP
            )
        return partial(function, **defaults | shared | getattr(config, config.method).model_dump())
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    settings = {key: value for key, value in shared.items() if takes_any or key in parameters} | config.options
    try:
        inspect.signature(function).bind(None, **settings)
    except TypeError as error:
        raise InputError(
            f"attack.method: {config.method} cannot be called with a problem and {settings}: {error}."
        ) from None

    def guarded(*arguments: Any, **keywords: Any) -> torch.Tensor:
        try:
            return function(*arguments, **keywords)
        except InputError:
            raise
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[1]
            raise InputError(f"The attack {config.method} raised {describe(error)} (line {place.lineno})") from error

    return partial(guarded, **settings)
