"""Build the library's objects from a config."""

import inspect
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from camprobe.attacks.anchored import anchored
from camprobe.attacks.few_looks import few_looks
from camprobe.attacks.offset import offset
from camprobe.attacks.paper import algorithm2
from camprobe.choices import BITS, PRINTED
from camprobe.classifier import Classifier, load_classifier
from camprobe.errors import InputError, describe
from camprobe.hashing import digest, file_digest, tensor_digest
from camprobe.plugins import load_function, split_reference
from camprobe.raw.dump import DumpFormat
from camprobe.raw.frame import RawInfo
from camprobe.raw.packing import Layout, row_bytes
from camprobe.raw.sensor import Sensor
from camprobe.raw.source import RawSource
from experiments import raw_schema, schema

_ATTACKS: dict[str, Callable[..., torch.Tensor]] = {
    "alternating": algorithm2,
    "joint": partial(algorithm2, alternating=False),
    "anchored": anchored,
    "few_looks": few_looks,
    "offset": offset,
}
_OUR_DISPLAY_STEP = 2.5 / 255


def build_sensor(config: raw_schema.Sensor) -> Sensor:
    info = RawInfo(config.cfa, config.black_level, 2**config.bit_depth - 1, config.white_balance, config.color_matrix)
    return Sensor(config.size, info, config.shot_noise, config.read_noise)


def build_source(config: schema.Config) -> RawSource:
    sensor, raw = build_sensor(config.sensor), config.data.raw
    if raw is None:
        return RawSource(sensor)
    row = row_bytes(raw.width, raw.packing)
    stride, (above, below) = raw.stride or row, raw.embedded_lines
    if stride < row:
        raise InputError(f"data.raw.stride: {stride} is less than one row's {row} bytes. It counts bytes, not pixels.")
    shift = BITS[raw.packing] - raw.bit_depth if raw.alignment == "high" else 0
    layout = Layout(raw.height, raw.width, raw.packing, stride, raw.header + above * stride, below * stride, shift)
    described = raw.model_dump(
        mode="json", include={"cfa", "black_level", "color_matrix", "companding", "quarter_turns"}
    )
    info = RawInfo.from_plain(described | {"white_level": raw.white})
    return RawSource(sensor, DumpFormat(layout, raw.bit_depth, info, raw.white_balance))


def build_classifier(config: schema.Classifier, name: str | None = None) -> Classifier:
    name, names = name or config.models[0], _class_names(config.class_names)
    overrides: dict[str, Any] = {"bgr": config.channel_order == "bgr", "names": names}
    if config.input_size:
        overrides["size"] = config.input_size
    for key, values in (("mean", config.mean), ("std", config.std)):
        if values:
            overrides[key] = tuple(value / config.input_range for value in values)
    checkpoint = config.checkpoint_of(name)
    return load_classifier(
        config.factory or name, checkpoint, config.classes or (len(names) or None if checkpoint else None), **overrides
    )


def classifier_identity(config: schema.Classifier, name: str, classifier: Classifier) -> str:
    model = function_identity(config.factory) if config.factory else name
    stated = config.model_dump(include={"input_size", "channel_order"}, exclude_defaults=True)
    return digest(model, tensor_digest(classifier.state_dict()), *stated.items())


def _class_names(given: list[str] | Path | None) -> list[str]:
    try:
        lines = given.read_text("utf-8-sig").splitlines() if isinstance(given, Path) else given or []
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"classifier.class_names: {given} is no UTF-8 file of one name a line ({describe(error)})."
        ) from error
    return [line.strip() for line in lines if line.strip()]


def function_identity(reference: str) -> str:
    """Identify a user's function by its file's content, wherever that file lies."""
    path, name = split_reference(reference)
    return digest(file_digest(path), name)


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
                PRINTED["optics"].step_size if config.method in schema.PAPER_METHODS else _OUR_DISPLAY_STEP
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
