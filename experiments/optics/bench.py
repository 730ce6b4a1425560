"""The screen and the cameras of a run on a real rig. Nothing is opened until a capture is really needed."""

import shlex
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path

from camprobe.errors import InputError
from camprobe.files import safe_name
from camprobe.optics.devices import CommandCamera, Grabber, OpenCvCamera, Screen
from camprobe.optics.pattern import Pattern, Rgb
from camprobe.optics.real import RealRig
from camprobe.optics.sitting import Sitting
from camprobe.waiting import Waiting
from experiments.schema import Config


class Bench(ExitStack):
    """A context that closes what it opened. Without `live`, it only reads the recorded captures."""

    def __init__(self, config: Config, folder: Path, *, live: bool = True) -> None:
        super().__init__()
        self.config = config
        self.folder = folder
        self.live = live
        self._sittings: dict[str, Sitting] = {}

    def rigs(self) -> dict[str, RealRig]:
        return {
            name: RealRig(name, self._captures(name), partial(self._photograph, name), self.config.rig.captures)
            for name in self.config.real_lenses
        }

    def _captures(self, name: str) -> Path:
        return self.folder / "captures" / safe_name(name)

    @cached_property
    def _screen(self) -> Screen:
        return self.enter_context(closing(Screen(self.config.rig.screen)))

    def _photograph(self, name: str, rgb: Rgb) -> Rgb:
        config, lens, rig = self.config, self.config.real_lenses[name], self.config.rig
        if not self.live:
            raise InputError("no capture of this picture was recorded.")
        if name != rig.mounted and name in config.swapped_lenses:
            raise Waiting(f"Mount the lens {name!r}, and run the same command with --rig.mounted={shlex.quote(name)}.")
        if name not in self._sittings:
            camera: Grabber = (
                CommandCamera(lens.argv, rig.timeout, lens.suffix)
                if lens.argv
                else OpenCvCamera(lens.device or 0, lens.size)
            )
            self.callback(camera.close)
            pattern = Pattern(self._screen.size, config.sensor.size)
            self._sittings[name] = Sitting(
                pattern, self._screen.show, camera, self._captures(name), rig.settle, rig.timeout, rig.drift
            )
        return self._sittings[name].capture(rgb)
