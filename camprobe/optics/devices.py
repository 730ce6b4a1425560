"""A real rig's screen and camera."""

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
from camprobe.programs import quoted, run_program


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
            said = run_program([word.replace("{output}", str(output)) for word in self.argv], self.timeout)
            if not output.exists():
                raise InputError(f"the program {self.argv[0]!r} wrote no photo.{quoted(said)}")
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
