"""Play the lab for a run with `round_trip` ISPs named libraw and opencv: `python play_lab.py RUN_FOLDER`."""

import sys
from pathlib import Path

from PIL import Image

from camprobe.isps.libraw import LibRaw
from camprobe.isps.opencv import OpenCv
from camprobe.raw.dng import read_dng

for name, isp in (("libraw", LibRaw()), ("opencv", OpenCv())):
    folder = Path(sys.argv[1], "lab", name)
    for path in sorted(folder.glob("to_develop/*.dng")):
        raw = read_dng(path)
        Image.fromarray(isp.develop_frame(raw.counts()[0], raw.infos[0])).save(folder / "returned" / f"{path.stem}.png")
