"""A real rig's screen and camera."""

import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
from PIL import Image

from camprobe.errors import InputError, describe
from camprobe.optics.pattern import Rgb
from camprobe.photos import read_photo


class Grabber(Protocol):
    def grab(self) -> Rgb:
        """Return one frame, H×W×3 RGB. It may be stale."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class CommandCamera:
    """The user's program writes one photo to the path that replaces `{output}`. It runs with no shell."""

    argv: Sequence[str]
    timeout: float = 30
    suffix: str = ".png"

    def grab(self) -> Rgb:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, f"capture{self.suffix}")
            command, name = [word.replace("{output}", str(output)) for word in self.argv], self.argv[0]
            # A file, since a helper that the program leaves running would hold a pipe open.
            with (log := Path(folder, "log")).open("wb") as file:
                try:
                    done = subprocess.run(
                        command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, timeout=self.timeout
                    )
                    problem = f"exited with status {done.returncode}" if done.returncode else None
                except OSError as error:
                    raise InputError(f"The camera's program {name!r} cannot be run ({describe(error)}).") from error
                except subprocess.TimeoutExpired:
                    problem = f"timed out after {self.timeout:g} s"
            if problem or not output.exists():
                said = " ".join(log.read_text(errors="replace").split())[-300:]
                raise InputError(
                    f"The camera's program {name!r} {problem or 'wrote no photo'}.{f' It said: {said}' if said else ''}"
                )
            return np.asarray(read_photo(output))

    def close(self) -> None:
        pass


class OpenCvCamera:
    """A camera by OpenCV's number or device path. `size` asks for a height and width."""

    def __init__(self, device: int | str, size: tuple[int, int] | None = None) -> None:
        self.device = device
        self.video = cv2.VideoCapture(device)
        if not self.video.isOpened():
            raise InputError(f"The camera {device!r} is absent, or in use by another program.")
        self.video.set(cv2.CAP_PROP_BUFFERSIZE, 1)
        for key, side in zip((cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_WIDTH), size or (), strict=False):
            self.video.set(key, side)

    def grab(self) -> Rgb:
        arrived, frame = self.video.read()
        if not arrived:
            raise InputError(f"The camera {self.device!r} timed out or was unplugged: it gave no frame.")
        return np.ascontiguousarray(frame[..., ::-1], np.uint8)

    def close(self) -> None:
        self.video.release()


class Screen:
    """A window with no border, on top, over the whole screen or over `area`: left, top, width and height."""

    def __init__(self, area: tuple[int, int, int, int] | None = None) -> None:
        try:
            import tkinter

            self.window = tkinter.Tk()
        except Exception as error:  # Tk may be missing from Python, or find no display.
            raise InputError(f"A real rig needs a screen and Python's tkinter ({describe(error)}).") from error
        left, top, width, height = area or (0, 0, self.window.winfo_screenwidth(), self.window.winfo_screenheight())
        self.size = height, width
        self.window.overrideredirect(True)
        self.window.attributes("-topmost", True)
        self.window.geometry(f"{width}x{height}+{left}+{top}")
        self.label = tkinter.Label(self.window, borderwidth=0, highlightthickness=0, cursor="none")
        self.label.pack()
        self.shown: Any = None

    def show(self, rgb: Rgb) -> None:
        from PIL import ImageTk

        self.shown = ImageTk.PhotoImage(Image.fromarray(rgb), master=self.window)
        self.label.configure(image=self.shown)
        self.window.update()

    def close(self) -> None:
        self.shown = None
        self.window.destroy()
