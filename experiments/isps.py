"""Build ISPs from a config, and get to know them."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from camprobe.errors import InputError
from camprobe.hashing import digest, file_digest
from camprobe.isps.base import DifferentiableIsp, Isp
from camprobe.isps.bilateral import Bilateral
from camprobe.isps.demosaic import Demosaic
from camprobe.isps.libraw import LibRaw
from camprobe.isps.opencv import OpenCv
from camprobe.isps.program import Command, Darktable, RawTherapee
from camprobe.isps.python import PythonIsp
from camprobe.isps.survey import survey
from camprobe.plugins import load_function
from camprobe.raw.frame import Raw
from camprobe.raw.sensor import Sensor
from experiments import isp_schema as schema
from experiments.parts import function_identity

_BUILT_IN: dict[str, Callable[..., Isp]] = {
    "demosaic": Demosaic,
    "bilateral": Bilateral,
    "libraw": LibRaw,
    "opencv": OpenCv,
}
_PROGRAMS: dict[str, Callable[..., Isp]] = {"rawtherapee": RawTherapee, "darktable": Darktable, "command": Command}


def build_isp(name: str, config: schema.Isp) -> Isp:
    settings = config.model_dump(exclude={"type"}, exclude_none=True)
    if isinstance(config, schema.PythonIsp):
        return PythonIsp(_with_options(name, config), f"{name!r} ({config.function})", config.workers)
    if "profile" in settings and not settings["profile"].is_file():
        raise InputError(f"isps.{name}.profile: {settings['profile']} does not exist.")
    return (
        _BUILT_IN[config.type](**settings)
        if config.type in _BUILT_IN
        else _PROGRAMS[config.type](name=name, **settings)
    )


def _with_options(name: str, config: schema.PythonIsp) -> Callable[..., Any]:
    function = load_function(config.function)
    if not config.options:
        return function
    try:
        inspect.signature(function).bind(None, None, **config.options)
    except TypeError as error:
        raise InputError(f"The ISP {name!r} ({config.function}) does not take these options: {error}.") from None
    return partial(function, **config.options)


def surveyed(name: str, config: schema.Isp, like: Raw) -> tuple[Isp, str]:
    """Return the ISP and its identity. That covers its output on a probe frame, so an edited tuning file shows."""
    isp, settings = build_isp(name, config), config.model_dump(mode="json", exclude={"workers", "timeout", "program"})
    if isinstance(isp, DifferentiableIsp):
        return isp, digest(settings)
    if config.type in _BUILT_IN:  # These neither crop nor keep state; only their library's version can change.
        return isp, digest(settings, survey(name, isp, Sensor((128, 128)).blank()).fingerprint)
    if isinstance(config, schema.PythonIsp):
        settings["function"] = function_identity(config.function)
    if isinstance(config, schema.DeveloperIsp) and config.profile:
        settings["profile"] = file_digest(config.profile)
    known = survey(name, isp, like)
    return known, digest(settings, known.fingerprint)
