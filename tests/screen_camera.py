"""A camera for tests: it reads the real screen, warps and blurs it, and hands over the frame before.

python screen_camera.py STATE_FOLDER OUTPUT. The file `lens` in that folder holds the mounted lens's blur.
"""

import sys
from pathlib import Path

from PIL import Image, ImageFilter, ImageGrab

WARP = (1.13, 0.05, -45, -0.03, 1.1, -15, 4e-5, 6e-5)


def photograph(screen, blur=0.6):
    return screen.transform((640, 480), Image.Transform.PERSPECTIVE, WARP, Image.Resampling.BILINEAR).filter(
        ImageFilter.GaussianBlur(blur)
    )


if __name__ == "__main__":
    state, output = map(Path, sys.argv[1:])
    if not (state / "delayed.ppm").exists():
        Image.new("RGB", (640, 480)).save(state / "delayed.ppm")
    (state / "delayed.ppm").replace(output)
    photograph(ImageGrab.grab().convert("RGB"), float((state / "lens").read_text())).save(state / "delayed.ppm")
    with (state / "calls").open("a") as calls:
        calls.write("x")
