"""ISPs that are programs. They run with no shell, on files of our own naming in a temporary folder."""

import tempfile
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from camprobe.choices import Input
from camprobe.errors import InputError
from camprobe.isps.base import Isp
from camprobe.isps.exchange import encode_input, read_output
from camprobe.programs import quoted, run_program
from camprobe.raw.frame import Raw

RAWTHERAPEE_PROFILE = Path(__file__).with_name("rawtherapee.pp3")


@dataclass(frozen=True, kw_only=True)
class ProgramIsp(Isp):
    """A batch is shared among `workers` calls that run side by side. `timeout` is in seconds per frame."""

    name: str
    workers: int = 1
    timeout: float = 120
    input: Input = "dng"
    suffix: str = ".tif"
    _said: list[str] = field(default_factory=list, compare=False)

    @abstractmethod
    def commands(self, inputs: Sequence[Path], outputs: Sequence[Path]) -> list[list[str]]:
        """Return the calls that make `outputs`. Inputs have a folder of their own, and so have outputs."""

    def environment(self, scratch: Path) -> Mapping[str, str]:
        return {}

    def last_words(self) -> str:
        return quoted("".join(self._said[-1:]))

    def run(self, frames: Raw) -> Tensor:
        return self.develop(frames)

    def develop(self, frames: Raw) -> Tensor:
        shares = [frames[first :: self.workers] for first in range(min(self.workers, len(frames)))]
        with ThreadPoolExecutor(len(shares)) as pool:
            done = list(pool.map(self._develop_share, shares))
        pictures = [done[index % len(shares)][index // len(shares)] for index in range(len(frames))]
        if len({picture.shape for picture in pictures}) > 1:
            raise InputError(f"isps.{self.name} gave pictures of several sizes for frames of one.{self.last_words()}")
        return torch.cat(pictures).to(frames.signal.device)

    def _develop_share(self, frames: Raw) -> list[Tensor]:
        with tempfile.TemporaryDirectory() as folder:
            scratch, inputs, outputs = Path(folder), [], []
            for part in ("in", "out"):
                (scratch / part).mkdir()
            for index in range(len(frames)):
                content, suffix = encode_input(frames[[index]], self.input)
                inputs.append(scratch / "in" / f"frame{index:04}{suffix}")
                outputs.append(scratch / "out" / f"frame{index:04}{self.suffix}")
                inputs[-1].write_bytes(content)
            commands = self.commands(inputs, outputs)
            try:
                for command in commands:
                    self._said[:] = [
                        run_program(command, self.timeout * len(frames) / len(commands), self.environment(scratch))
                    ]
            except InputError as error:
                raise InputError(f"isps.{self.name}: {error}") from error
            try:
                return list(map(read_output, outputs))
            except FileNotFoundError:
                raise InputError(f"isps.{self.name} wrote no {self.suffix} picture.{self.last_words()}") from None
            except InputError as error:
                raise InputError(f"isps.{self.name}: its output {error}.{self.last_words()}") from error


@dataclass(frozen=True, kw_only=True)
class Command(ProgramIsp):
    """`argv` holds `{input}` and `{output}` for one file a call, or `{input_dir}` and `{output_dir}` for many.

    Each of `options` fills the place that has its name.
    """

    argv: Sequence[str]
    options: Mapping[str, str] = field(default_factory=dict)

    def commands(self, inputs: Sequence[Path], outputs: Sequence[Path]) -> list[list[str]]:
        def filled(**paths: Path) -> list[str]:
            words = list(self.argv)
            for key, path in {**paths, **self.options}.items():
                words = [word.replace(f"{{{key}}}", str(path)) for word in words]
            return words

        if any("{input_dir}" in word for word in self.argv):
            return [filled(input_dir=inputs[0].parent, output_dir=outputs[0].parent)]
        return [filled(input=source, output=goal) for source, goal in zip(inputs, outputs, strict=True)]


@dataclass(frozen=True, kw_only=True)
class RawTherapee(ProgramIsp):
    """Our default `profile` is RawTherapee's neutral one, with no border crop and no white balance by content."""

    profile: Path | None = None
    program: str = "rawtherapee-cli"

    def commands(self, inputs: Sequence[Path], outputs: Sequence[Path]) -> list[list[str]]:
        options = "-q", "-o", outputs[0].parent, "-p", self.profile or RAWTHERAPEE_PROFILE, "-t", "-b16", "-Y", "-c"
        return [list(map(str, (self.program, *options, *inputs)))]

    def environment(self, scratch: Path) -> Mapping[str, str]:
        """The user's own settings are neither read nor changed."""
        return {"RT_SETTINGS": str(scratch / "settings"), "RT_CACHE": str(scratch / "cache")}


@dataclass(frozen=True, kw_only=True)
class Darktable(ProgramIsp):
    """`profile` is an XMP sidecar. With none, darktable applies only the steps that every RAW needs."""

    profile: Path | None = None
    program: str = "darktable-cli"

    def commands(self, inputs: Sequence[Path], outputs: Sequence[Path]) -> list[list[str]]:
        folder, profile = inputs[0].parent, [self.profile] if self.profile else []
        isolated = (
            "--configdir",
            folder.parent / "settings",
            "--cachedir",
            folder.parent / "cache",
            "--library",
            ":memory:",
        )
        options = "--core", *isolated, "--disable-opencl", "--conf", "plugins/darkroom/workflow=none"
        return [list(map(str, (self.program, folder, *profile, outputs[0].parent / "$(FILE_NAME).tif", *options)))]

    def environment(self, scratch: Path) -> Mapping[str, str]:
        """Version 4.2 reads a little uninitialised memory on small frames. This has glibc clear it."""
        return {"MALLOC_PERTURB_": "255"}
