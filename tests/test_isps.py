import io
from dataclasses import replace

import numpy as np
import pytest
import rawpy
import torch
from helpers import ISPS, small_cameras
from hypothesis import given
from hypothesis import strategies as st
from kornia.color import CFA, raw_to_rgb
from kornia.filters import bilateral_blur
from PIL import Image
from synthetic import picture

from camprobe.errors import InputError
from camprobe.isps.bilateral import Bilateral
from camprobe.isps.python import PythonIsp
from camprobe.photos import to_photo
from camprobe.proxy import Proxy
from camprobe.raw.bilinear import _Interpolate
from camprobe.raw.color import encode_srgb
from camprobe.raw.dng import encode_dng, read_dng
from camprobe.raw.frame import Raw, RawInfo
from camprobe.raw.sensor import Sensor

ORDERS = ["RGGB", "BGGR", "GRBG", "GBRG"]


def flat(colour, info, size=(48, 48)):
    return Sensor(size, info).expose(Image.new("RGB", (64, 64), colour))


@pytest.mark.parametrize("cfa", ORDERS)
@pytest.mark.parametrize("side", [32, 64, 100, 224])
@pytest.mark.parametrize("name", ISPS)
def test_a_red_scene_is_red(name, side, cfa):
    red, green, blue = ISPS[name].develop(flat("red", RawInfo(cfa), (side, side)))[0, :, 24, 24]
    assert red > 0.9 and green < 0.2 and blue < 0.2


@pytest.mark.parametrize("name", ["libraw", "bilateral", "demosaic"])
@pytest.mark.parametrize("info", [RawInfo(), RawInfo("GBRG", 64, 1023), RawInfo("BGGR", 256, 4095, (1.0, 1.0, 1.0))])
def test_developing_undoes_the_sensor(name, info):
    colour = ISPS[name].develop(flat((170, 110, 70), info))[0, :, 24, 24] * 255
    assert colour.tolist() == pytest.approx([170, 110, 70], abs=2.5)


@pytest.mark.parametrize("name", ISPS)
def test_margins_odd_sizes_and_counts_outside_the_range(name):
    info = RawInfo("GRBG", 256, 4000)
    active = flat((200, 40, 40), info, (45, 51)).counts()[0]
    active[4:12, 4:12], active[30:40, 36:46] = 100, 4095
    counts = np.pad(active, ((3, 1), (5, 2)), constant_values=250)
    raw = Raw.from_counts(counts, replace(info, margins=(3, 5, 1, 2)))
    assert np.array_equal(raw.rounded().counts()[0], counts)
    rgb = small_cameras([name])[0].capture(raw)[0]
    assert rgb.shape == (3, 45, 51)
    assert rgb[:, 7, 7].max() < 0.1 and rgb[:, 35, 41].min() > 0.9
    assert rgb[0, 22, 22] > 0.7 and rgb[1:, 22, 22].max() < 0.3


@pytest.mark.parametrize("level", [0.0, 1.0])
@pytest.mark.parametrize("develop", [ISPS["demosaic"], ISPS["bilateral"], Proxy(4)], ids=type)
def test_black_and_white_frames_have_useful_gradients(develop, level):
    signal = torch.full((1, 1, 32, 32), level, requires_grad=True)
    develop(Raw(signal, (RawInfo(),))).sum().backward()
    assert signal.grad.isfinite().all() and signal.grad.sum() > 0 and (signal.grad != 0).all()


def gradient_of(function, values):
    values = values.clone().requires_grad_()
    output = function(values)
    (output * torch.rand(output.shape, generator=torch.Generator().manual_seed(1))).sum().backward()
    return output.detach(), values.grad


@pytest.mark.parametrize("size", [3, 5, 7])
def test_the_bilateral_filter_and_its_gradient_are_kornias(size):
    rgb = picture(0, 0)[None, :, :20, :26] + 0.1 * torch.rand(1, 3, 20, 26, generator=torch.Generator().manual_seed(0))
    plain = gradient_of(lambda x: bilateral_blur(x, size, 0.1, (1.5, 1.5), color_distance_type="l2"), rgb)
    torch.testing.assert_close(gradient_of(Bilateral(size).filter, rgb), plain, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("ours", "theirs"), [*zip(ORDERS, [CFA.BG, CFA.RG, CFA.GB, CFA.GR], strict=True)])
def test_the_demosaicing_gradient_is_autograds(ours, theirs):
    mosaic = picture(1, 1)[None, :1, :12, :16]
    plain = gradient_of(lambda x: raw_to_rgb(x, theirs), mosaic)
    torch.testing.assert_close(gradient_of(lambda x: _Interpolate.apply(x, ours), mosaic), plain)


def test_the_srgb_curve_is_the_standards():
    linear = torch.linspace(1e-4, 0.999, 2000)
    plain = gradient_of(lambda x: torch.where(x < 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055), linear)
    torch.testing.assert_close(gradient_of(encode_srgb, linear), plain, atol=1e-4, rtol=1e-4)


@given(st.sampled_from(ORDERS), st.integers(8, 16), st.integers(0, 200), st.integers(32, 41), st.integers(0, 99))
def test_libraw_reads_back_any_dng(tmp_path_factory, cfa, bits, black, height, seed):
    info = RawInfo(cfa, black, 2**bits - 1)
    counts = np.random.default_rng(seed).integers(0, 2**bits, (height, 36), dtype=np.uint16)
    content = encode_dng(Raw.from_counts(counts, info).counts()[0], info)
    with rawpy.imread(io.BytesIO(content)) as file:
        assert np.array_equal(file.raw_image, counts)
        assert "".join("RGBG"[index] for index in file.raw_pattern.flat) == cfa
        assert (file.black_level_per_channel[0], file.white_level) == (black, 2**bits - 1)
    path = tmp_path_factory.getbasetemp() / "any.dng"
    path.write_bytes(content)
    assert read_dng(path).infos == (info,) and np.array_equal(read_dng(path).counts()[0], counts)


def test_sensor_noise_has_the_stated_variance():
    photo = to_photo(torch.full((3, 8, 8), 0.6))
    clean, noisy = (Sensor((256, 256), RawInfo(), *noise).expose(photo).signal for noise in ((0, 0), (1e-3, 1e-2)))
    assert (noisy - clean).var().item() == pytest.approx(1e-3 * clean.mean().item() + 1e-4, rel=0.03)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda raw, info: 1 / 0, "ZeroDivisionError"),
        (lambda raw, info: exit(3), "SystemExit"),
        (lambda raw, info: None, "NoneType"),
        (lambda raw, info: raw, r"shape \(48, 48\)"),
        (lambda raw, info: np.zeros((48, 48, 3)), "float64"),
    ],
)
def test_a_broken_python_isp_is_named(function, cause):
    with pytest.raises(InputError, match=f"mine.*{cause}"):
        PythonIsp(function, "mine").develop(flat("red", RawInfo()))


def test_a_python_isp_may_reuse_its_buffer_and_spoil_its_input():
    buffer = np.zeros((48, 48, 3), np.uint16)

    def develop(raw, info):
        buffer[:] = raw[..., None]
        raw[:] = 0
        return buffer

    raw = Raw.stack([flat("black", RawInfo()), flat("white", RawInfo())])
    torch.testing.assert_close(PythonIsp(develop).develop(raw)[:, :1], raw.signal)
    assert raw.signal[1].min() > 0.4
