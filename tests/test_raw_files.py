"""Camera files and sensor dumps, and frames too large to take whole."""

import io
import json
import struct
from dataclasses import replace

import numpy as np
import pytest
import rawpy
import tifffile
import torch
from helpers import ISPS, small_cameras, small_subjects
from hypothesis import given
from hypothesis import strategies as st
from synthetic import picture

from camprobe.attacks.paper import algorithm2
from camprobe.attempts import Attacker
from camprobe.errors import InputError
from camprobe.photos import Scene, to_photo
from camprobe.proxy import Proxy
from camprobe.raw import tiles
from camprobe.raw.bilinear import plain_picture
from camprobe.raw.camera_file import read_camera_file
from camprobe.raw.dng import encode_dng, read_dng
from camprobe.raw.frame import Raw, RawInfo
from camprobe.raw.sensor import Sensor
from camprobe.raw.source import RawSource
from experiments.config import load_config
from experiments.parts import build_source

BITS = {"uint8": 8, "mipi10": 10, "mipi12": 12, "uint16le": 16, "uint16be": 16}


def read_dump(path, content, **raw):
    path.write_bytes(content)
    settings = {"width": 32, "height": 32, "cfa": "RGGB", "bit_depth": 10} | raw
    return build_source(load_config("targeted_isp", [("data.raw", settings)])).take(Scene("dump", path))


def pack_row(values, packing):
    """One value at a time, from the CSI-2 description of RAW10 and RAW12."""
    if not packing.startswith("mipi"):
        return struct.pack(
            {"uint8": "{}B", "uint16le": "<{}H", "uint16be": ">{}H"}[packing].format(len(values)), *values
        )
    low, row = BITS[packing] - 8, b""
    for first in range(0, len(values), 8 // low):
        group = (values[first:] + [0] * 3)[: 8 // low]
        row += bytes(
            [*(value >> low for value in group), sum(value % 2**low << low * i for i, value in enumerate(group))]
        )
    return row


def developed(source, **settings):
    with rawpy.imread(source) as file:
        return file.raw_image.copy(), file.postprocess(
            use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, **settings
        )


@given(st.sampled_from(list(BITS)), st.integers(32, 39), st.integers(0, 5), st.integers(0, 2), st.booleans())
def test_any_dump_is_read_and_written_back_with_all_its_other_bytes(
    tmp_path_factory, packing, width, padding, lines, high
):
    depth = min(BITS[packing], 10)
    shift, source = (BITS[packing] - depth) * high, np.random.default_rng(width + padding)
    counts, changed = source.integers(0, 2**depth, (2, 32, width))
    stride = len(pack_row([0] * width, packing)) + padding
    header, embedded, spare = (source.bytes(size) for size in (7, lines * stride, padding))

    def file(values):
        return (
            header
            + embedded
            + b"".join(pack_row((row << shift).tolist(), packing) + spare for row in values)
            + embedded
        )

    layout = {"stride": stride, "header": 7, "embedded_lines": [lines, lines], "alignment": "high" if high else "low"}
    folder = tmp_path_factory.mktemp("dump")
    raw = read_dump(folder / "a.RAW", file(counts), width=width, packing=packing, bit_depth=depth, **layout)
    (folder / "saved.dng").write_bytes(encode_dng(raw.counts()[0], raw.infos[0]))
    assert np.array_equal(raw.counts()[0], counts)
    assert read_dng(folder / "saved.dng").infos[0].dump.pack(changed.astype(np.uint16)) == file(changed)


@pytest.mark.parametrize(
    ("content", "settings", "words"),
    [
        (bytes(32 * 40), {}, "1,280 bytes, but data.raw describes 2,048. These would fit: packing=mipi10"),
        (bytes(32 * 96), {}, "fit: width=48; .*packing=uint16le with stride=96"),
        (bytes(34 * 64), {}, "2 embedded_lines in all|stride=68"),
        (bytes(1920 * 1080 * 2), {}, "width=1920 and height=1080"),
        (bytes(1001), {}, "Or the file is truncated"),
        (b"", {}, "truncated"),
        (b"\x03\xff" * 1024, {}, "above data.raw.bit_depth=10. They fit with packing=uint16be"),
        (b"\xc0\xff" * 1024, {}, "alignment=high"),
        (b"\xff\x0f" * 1024, {}, "They need 12 bits"),
        (b"", {"cfa": "rccb"}, "rccb sensors are not supported"),
        (b"", {"cfa": "RCCC"}, "RCCC sensors"),
        (b"", {"cfa": "X-Trans"}, "X-Trans sensors"),
        (b"", {"width": 20000, "height": 20000}, "limit of 200 megapixels"),
        (b"", {"stride": 32}, "counts bytes, not pixels"),
        (b"", {"packing": "mipi10", "bit_depth": 12}, "cannot hold"),
        (b"", {"companding": [[0, 0], [500, 9]]}, "must cover"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_dump_that_does_not_fit_is_explained(tmp_path, content, settings, words):
    with pytest.raises(InputError, match=words):
        read_dump(tmp_path / "a.raw", content, **settings)


def test_grey_world_gains_and_companding_give_the_scenes_grey(tmp_path):
    knees = [[0, 0], [512, 512], [1023, 8000]]
    light = np.tile([[900, 1800], [1800, 1200]], (32, 32))
    stored = np.interp(light, *np.array(knees).T[::-1]).round().astype("<u2")
    raw = read_dump(tmp_path / "a.bin", stored.tobytes(), width=64, height=64, companding=knees)
    assert raw.infos[0].white_balance == pytest.approx((2, 1, 1.5), rel=0.01)
    expected = 1.055 * (1800 / 8000) ** (1 / 2.4) - 0.055
    _, by_libraw = developed(io.BytesIO(encode_dng(raw.counts()[0], raw.infos[0])), gamma=(2.4, 12.92))
    for rgb in (by_libraw / 255, plain_picture(raw).numpy(), *(isp.run(raw).numpy() for isp in ISPS.values())):
        assert np.median(rgb) == pytest.approx(expected, abs=0.02)
    assert np.array_equal(raw.counts()[0], stored)


@pytest.mark.parametrize("cfa", ["RGGB", "GRBG", "GBRG", "BGGR"])
def test_a_camera_file_keeps_its_order_margins_levels_colour_and_orientation(tmp_path, cfa):
    info = RawInfo(cfa, 200, 4000, (1.9, 1.0, 1.4))
    active = Sensor((48, 64), info).expose(to_photo(picture(1, 0))).counts()[0] + np.tile([[0, 9], [30, 4]], (24, 32))
    counts = np.pad(active, ((4, 2), (6, 0)), constant_values=77).astype(np.uint16)
    stored = replace(info, margins=(4, 6, 2, 0), quarter_turns=1, black_offsets=(0, 9, 30, 4))
    (tmp_path / "a.DNG").write_bytes(encode_dng(counts, stored))
    raw = RawSource(Sensor()).take(Scene("a", tmp_path / "a.DNG"))
    found = raw.infos[0]
    assert replace(found, white_balance=stored.white_balance, color_matrix=stored.color_matrix) == stored
    assert np.allclose(found.color_matrix, stored.color_matrix, atol=2e-3) and np.array_equal(raw.counts()[0], counts)
    expected = picture(1, 0)[:, 8:-8].rot90(1, (1, 2))
    assert (plain_picture(raw)[0] - expected).abs().mean() < 0.02

    cameras = small_cameras(["libraw"])
    (subject,) = small_subjects(cameras, 1, RawSource(Sensor()), [Scene("a", tmp_path / "a.DNG")])
    (attempt,) = Attacker(cameras, lambda problem: algorithm2(problem, steps=1), 0.03)([subject], "libraw")
    moved = attempt.example.counts()[0] != counts
    assert moved[4:-2, 6:].mean() > 0.9 and moved.sum() == moved[4:-2, 6:].sum()


def other_dng(path, shape, photometric, *tags):
    extra = [(50706, "B", 4, (1, 4, 0, 0), True), (50708, "s", 0, "test", True), *((*tag, True) for tag in tags)]
    layout = {"photometric": photometric, "planarconfig": "contig" if len(shape) == 3 else None}
    tifffile.imwrite(path, np.full(shape, 500, np.uint16), **layout, subfiletype=0, metadata=None, extratags=extra)
    return path


def test_other_mosaics_and_huge_or_cut_files_are_refused_by_name(tmp_path):
    x_trans = ["RGB".index(colour) for colour in "GGRGGBGGBGGRBRGRBGGGBGGRGGRGGBRBGBRG"]
    cyan = other_dng(
        tmp_path / "c.dng",
        (64, 64),
        "cfa",
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (3, 4, 5, 1)),
        (50710, "B", 4, (3, 4, 5, 1)),
    )
    (tmp_path / "cut.dng").write_bytes(encode_dng(np.zeros((64, 64), np.uint16), RawInfo())[:5000])
    (tmp_path / "huge.dng").write_bytes(encode_dng(np.zeros((64, 64), np.uint16), RawInfo()))
    with tifffile.TiffFile(tmp_path / "huge.dng", mode="r+") as file:
        for name, value in (("ImageWidth", 20000), ("ImageLength", 15000), ("ActiveArea", (0, 0, 15000, 20000))):
            file.pages.first.tags[name].overwrite(value)
    for path, words in (
        (other_dng(tmp_path / "x.dng", (66, 66), "cfa", (33421, "H", 2, (6, 6)), (33422, "B", 36, x_trans)), "X-Trans"),
        (other_dng(tmp_path / "l.dng", (64, 64, 3), "linear_raw"), "linear DNG"),
        (cyan, "mosaic. camprobe takes RGB Bayer"),
        (tmp_path / "cut.dng", "is truncated"),
        (tmp_path / "huge.dng", "limit of 200 megapixels"),
    ):
        with pytest.raises(InputError, match=words):
            read_camera_file(path)


@pytest.mark.slow
def test_real_files_keep_their_counts_and_develop_to_the_same_picture(real_photos):
    folder = real_photos.parent / "raw"
    for entry in json.loads((folder / "manifest.json").read_text()):
        path = folder / entry["file"]
        if entry["cfa"] == "linear":
            with pytest.raises(InputError, match="linear DNG"):
                read_camera_file(path)
        elif "packing" in entry:
            keys = "width", "height", "cfa", "bit_depth", "black_level", "white_level", "packing"
            config = load_config("targeted_isp", [("data.raw", {key: entry[key] for key in keys})])
            raw = build_source(config).take(Scene("dump", path))
            assert raw.infos[0].dump.pack(raw.rounded().counts()[0]) == path.read_bytes()
            assert (
                developed(io.BytesIO(encode_dng(raw.counts()[0], raw.infos[0])), half_size=True)[0].tobytes()
                == path.read_bytes()
            )
        else:
            raw = read_camera_file(path).rounded()
            (counts, rgb), (own_counts, own) = (
                developed(str(path)),
                developed(io.BytesIO(encode_dng(raw.counts()[0], raw.infos[0]))),
            )
            error = abs(own.astype(int) - rgb)
            print(f"{path.name}: mean difference {error.mean():.4f} levels, {(error > 1).mean():.4%} above 1")
            assert np.array_equal(counts, own_counts) and error.mean() < 0.1


@pytest.mark.parametrize("name", ["demosaic", "bilateral", "proxy"])
def test_tiles_give_the_whole_frames_picture_and_gradient(monkeypatch, name):
    torch.manual_seed(0)
    proxy = Proxy(4).requires_grad_(False)
    for parameter in (*proxy.filter.parameters(), *proxy.unet.segmentation_head.parameters()):
        parameter.normal_(0, 0.05)
    monkeypatch.setattr("camprobe.proxy.tone_context", lambda raw: torch.linspace(0, 1, 192).view(1, 3, 8, 8))
    raw, weights = Raw(0.4 * torch.rand(1, 1, 199, 167), (RawInfo("GBRG"),)), torch.randn(1, 3, 199, 167)

    def compute():
        signal = raw.signal.clone().requires_grad_()
        rgb = (proxy if name == "proxy" else ISPS[name].estimate)(raw.with_signal(signal))
        return rgb, *torch.autograd.grad(rgb, signal, weights)

    whole = compute()
    monkeypatch.setattr(tiles, "_MOST_WHOLE", 0)
    monkeypatch.setattr(tiles, "_TILE", 64)
    for ours, expected in zip(compute(), whole, strict=True):
        assert torch.allclose(ours, expected, atol=1e-4 * float(expected.detach().abs().max()))
