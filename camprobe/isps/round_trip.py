"""An ISP that we cannot call: frames go out in one folder, and a person puts the pictures into another."""

import hashlib
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from camprobe.choices import Input
from camprobe.errors import InputError
from camprobe.files import read_json, write_atomic, write_json
from camprobe.isps.base import Isp
from camprobe.isps.exchange import PICTURE_SUFFIXES, encode_input, read_output
from camprobe.isps.returns import Returns
from camprobe.raw.frame import Raw
from camprobe.view import View, find_view
from camprobe.waiting import Postponed, Waiting

_MOST_NAMED = 10
_REPEAT = "zz-repeat"  # the first frame once more, at the end of the list


@dataclass
class RoundTripIsp(Isp):
    """A file is named after its content, so a picture from an earlier trip can never answer a new frame.

    Without `live` it only reads what is recorded. Without `check` it takes returned pictures on trust.
    """

    name: str
    folder: Path
    input: Input = "dng"
    check: bool = True
    live: bool = True
    _asked: dict[str, bool] = field(default_factory=dict)  # in this sitting, and whether also in an earlier one
    _received: bool = False
    faults: dict[str, str] = field(default_factory=dict)  # returned pictures that were refused

    @cached_property
    def known(self) -> dict[str, Any]:
        """The finished `trips`, and once a picture is back its `view` and whether it `repeats` exactly."""
        path = self.folder / "known.json"
        return read_json(path) if path.exists() else {"trips": 0}

    @property
    def view(self) -> View:
        fields = self.known.get("view")
        return View(**fields | {"crop": tuple(fields["crop"])}) if fields else View()

    def run(self, frames: Raw) -> Tensor:
        return self.develop(frames)

    def develop(self, frames: Raw) -> Tensor:
        pictures = []
        with Postponed() as postponed:
            for index in range(len(frames)):
                with postponed.step():
                    pictures.append(self._picture(frames[[index]]))
        return torch.cat(pictures).to(frames.signal.device)

    def instruction(self) -> str | None:
        """End a sitting: leave only what is still wanted in `to_develop`, and say what the user must do."""
        for key, request in self._files("to_develop").items():
            if (self.known.get("first") if key == _REPEAT else key) not in self._asked:
                request.unlink()
        if not self._asked:
            return None
        again = [key for key, before in self._asked.items() if before and key not in self.faults]
        odd = [
            path.name
            for key, path in self._files("returned").items()
            if key != _REPEAT and not self._returns.knows(key)
        ]
        sentences = [
            *list(self.faults.values())[:_MOST_NAMED],
            self.faults
            and f"Replace the {len(self.faults)} refused; if they are right, set isps.{self.name}.check=false.",
            f"Develop the {len(self._files('to_develop'))} files in {self.folder / 'to_develop'} with the ISP "
            f"{self.name!r}, and put the pictures into {self.folder / 'returned'} under the same names, "
            "as .png or .tif.",
            again and f"{len(again)} of them are missing from the last trip, such as {again[0]}.",
            odd and f"{len(odd)} returned files answer no frame of this run, such as {odd[0]}.",
        ]
        return " ".join(sentence for sentence in sentences if sentence)

    @cached_property
    def _returns(self) -> Returns:
        return Returns(self.folder / "thumbnails")

    def _files(self, part: str) -> dict[str, Path]:
        """By the name up to its first dot, since programs may keep the input's suffix in front of their own."""
        found = sorted((self.folder / part).rglob("[!.]*"))
        wanted = (path for path in found if part == "to_develop" or path.suffix.lower() in PICTURE_SUFFIXES)
        return {path.name.partition(".")[0].lower(): path for path in wanted}

    @cached_property
    def _returned(self) -> dict[str, Path]:
        return self._files("returned")

    @cached_property
    def _kept(self) -> dict[str, Path]:
        return self._files("kept")

    def _picture(self, frame: Raw) -> Tensor:
        content, suffix = encode_input(frame, self.input)
        key = hashlib.sha256(content).hexdigest()[:16]
        if key in self._kept:
            return self._read(self._kept[key])
        if not self.live:
            raise InputError(f"isps.{self.name}: no picture of this frame was recorded.")
        with torch.no_grad():
            plain = self.estimate(frame.rounded().active()).cpu()
        self._returns.expect(key, plain)
        request = self.folder / "to_develop" / f"{key}{suffix}"
        if key in self._returned:
            try:
                return self._receive(key, plain)
            except InputError as error:
                self.faults[key] = str(error)  # The run goes on, so that one message can name them all.
        self._asked.setdefault(key, request.exists())
        write_atomic(request, content)
        (self.folder / "returned").mkdir(exist_ok=True)
        if "first" not in self.known:
            write_atomic(request.with_stem(_REPEAT), content)
            self._note(first=key)
        raise Waiting("Then run the same command again.")

    def _receive(self, key: str, plain: Tensor) -> Tensor:
        path = self._returned[key]
        picture = self._read(path)
        view = self.view if "view" in self.known else find_view(plain[0], picture[0])
        if view is None or picture.shape[-2:] != view.size_for(plain.shape[-2:]):
            raise InputError(
                f"{path} has {picture.shape[-1]}×{picture.shape[-2]} pixels, which does not fit its frame of "
                f"{plain.shape[-1]}×{plain.shape[-2]}: all must have the same crop and turn, and no scaling."
            )
        aligned = view.undo(picture, plain)
        if self.check and (doubt := self._returns.doubt(key, aligned)):
            raise InputError(f"{path} {doubt}.")
        self._returns.accept(key, aligned)
        if key == self.known.get("first") and _REPEAT in self._returned:
            self._note(repeats=torch.equal(picture, self._read(self._returned[_REPEAT])))
            self._returned[_REPEAT].unlink()
        self._note(view=asdict(view), trips=self.known["trips"] + (not self._received))
        self._received = True
        (self.folder / "kept").mkdir(exist_ok=True)
        self._kept[key] = path.replace(self.folder / "kept" / f"{key}{path.suffix}")
        return picture

    def _read(self, path: Path) -> Tensor:
        try:
            return read_output(path)
        except InputError as error:
            raise InputError(f"In {path.parent}, {error}.") from error

    def _note(self, **facts: object) -> None:
        self.known.update(facts)
        write_json(self.folder / "known.json", self.known)
