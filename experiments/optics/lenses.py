"""Build the simulated rigs from a config."""

import math

from camprobe.errors import InputError
from camprobe.optics.display import Display
from camprobe.optics.lens import DESIGNS, Lens
from camprobe.optics.parametric import from_measurements, from_numbers
from camprobe.optics.simulated import SimulatedRig
from camprobe.optics.zemax import from_zemax
from experiments.isps import build_isp
from experiments.optics import schema
from experiments.parts import build_sensor
from experiments.schema import Config


def build_display(config: Config) -> Display:
    return Display(config.sensor.size, config.rig.gamma, config.rig.black_level)


def simulated_rigs(config: Config) -> dict[str, SimulatedRig]:
    """All lenses share one sensor and one ISP, as in section 5.4."""
    simulated = {name: lens for name, lens in config.lenses.items() if not isinstance(lens, schema.RealLens)}
    if not simulated:
        return {}
    sensor, isp, rig = build_sensor(config.sensor), build_isp(*next(iter(config.isps.items()))), config.rig
    rigs = {}
    for name, settings in simulated.items():
        try:
            lens = build_lens(settings, math.hypot(*sensor.size) / 2)
        except InputError as error:
            raise InputError(f"lenses.{name}: {error}") from error
        rigs[name] = SimulatedRig(
            name, lens, isp, sensor, build_display(config), rig.exposure, rig.jitter, rig.captures
        )
    return rigs


def build_lens(config: schema.Lens, radius: float) -> Lens:
    """`radius` is the sensor's half diagonal in pixels."""
    if isinstance(config, schema.ZemaxLens):
        return from_zemax(config.file, config.image_radius)
    if isinstance(config, schema.MeasuredLens):
        files = [(psf.height, psf.file) for psf in config.psfs]
        return from_measurements(radius, files, **config.model_dump(exclude={"type", "psfs"}))
    if isinstance(config, schema.SimpleLens):
        return from_numbers(radius, **config.model_dump(exclude={"type"}))
    return Lens.load(DESIGNS / f"{config.type}.npz")
