"""`--preview`: show how a file is read, before any attack relies on that."""

from pathlib import Path

from callbacks.plotting import drawing, mosaic_picture, panel
from camprobe.errors import InputError
from camprobe.files import safe_name
from camprobe.hashing import digest
from camprobe.photos import Scene
from camprobe.raw.bilinear import plain_picture
from camprobe.raw.source import is_raw
from experiments.parts import build_source
from experiments.schema import Config


def preview(config: Config, path: Path) -> int:
    if not path.is_file():
        raise InputError(f"--preview: {path} is not a file.")
    raw = build_source(config).take(Scene(path.name, path))
    info, counts, active = raw.infos[0], raw.counts()[0], raw.active().signal
    facts = {
        "read as": "a photo, through the simulated sensor"
        if not is_raw(path)
        else "a dump"
        if info.dump
        else "a camera file",
        "active pixels": "{1}×{0}".format(*raw.active_size),
        "masked margins (top, left, bottom, right)": info.margins,
        "Bayer order": info.cfa,
        "black and white level": f"{info.black_level}, {info.white_level}",
        "counts": f"{counts.min()} to {counts.max()}",
        "at or below black": f"{(active <= 0).float().mean():.1%}",
        "at or above white": f"{(active >= 1).float().mean():.1%}",
        "white balance": [round(gain, 3) for gain in info.white_balance],
        "colour matrix": [[round(value, 3) for value in row] for row in info.color_matrix],
        "turned anticlockwise by": f"{90 * info.quarter_turns}°",
    }
    # The two greens of a cell see nearly the same, so they show which diagonal they are on.
    cells = [
        active[..., row : active.shape[-2] - 1 + row : 2, column : active.shape[-1] - 1 + column : 2]
        for row in (0, 1)
        for column in (0, 1)
    ]
    falling, rising = ((cells[a] - cells[b]).abs().mean() for a, b in ((0, 3), (1, 2)))
    stated, other = (falling, rising) if info.cfa[0] == "G" else (rising, falling)
    if other < 0.7 * stated:
        orders = "RGGB or BGGR" if info.cfa[0] == "G" else "GRBG or GBRG"
        facts["warning"] = f"the greens seem to lie on the other diagonal: try {orders}"
    name = f"{safe_name(path.name)}-{digest(facts)[:6]}.png"  # Each way to read a file keeps its own picture.
    output = (config.output_dir or Path("runs", ".previews").absolute()) / name
    with drawing(output, 12, 4.2) as figure:
        whole, detail, developed = figure.subplots(1, 3, width_ratios=(3, 2, 3))
        top, left = (side // 4 * 2 - 16 for side in active.shape[-2:])
        panel(whole, mosaic_picture(raw), "all counts")
        panel(
            detail,
            mosaic_picture(raw.with_signal(active[..., top : top + 32, left : left + 32])),
            "32×32 at the centre",
        )
        panel(developed, plain_picture(raw)[0], "developed plainly")
    print(*(f"{key}: {value}" for key, value in facts.items()), f"picture: {output}", sep="\n")
    return 0
