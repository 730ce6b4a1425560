"""Lenses and the renderer, against closed forms and against optiland."""

import math

import cv2
import numpy as np
import pytest
import torch
from helpers import ISPS, small_network
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import center_of_mass
from scipy.signal import resample
from synthetic import picture

from camprobe.camera import Camera
from camprobe.classifier import Classifier
from camprobe.errors import InputError
from camprobe.optics.display import Display, Pictures, Shot
from camprobe.optics.lens import DESIGNS, WAVELENGTHS, Lens
from camprobe.optics.parametric import from_measurements, from_numbers
from camprobe.optics.proxy import PathProxy
from camprobe.optics.render import Renderer
from camprobe.optics.simulated import SimulatedRig
from camprobe.optics.tracing import field_coordinates, image_radius, scale_to, trace
from camprobe.optics.zemax import from_zemax, read_design
from camprobe.raw.sensor import Sensor

slow = pytest.mark.slow
quiet = pytest.mark.filterwarnings("ignore:.*is not in scope")
RADIUS = 32 * math.sqrt(2)
FREQUENCIES = np.linspace(0, 0.25, 11)  # cycles per pixel, up to half of Nyquist


def first_zero(psf, pitch):
    profile = psf[len(psf) // 2, len(psf) // 2 :]
    place = np.argmax(np.diff(profile) > 0)
    amplitude = np.sqrt(profile[place - 1 : place + 2])  # it changes sign there, so it is nearly straight
    side = 1 if amplitude[2] < amplitude[0] else -1
    return pitch * (place + side * amplitude[1] / (amplitude[1] + amplitude[1 + side]))


def slanted_edge_mtf(lens, side, height=0.0, fine=4):
    """ISO 12233's method on green, for an edge 5° from horizontal, at `height` half diagonals below the axis."""
    slope, row = math.tan(math.radians(5)), side / 2 + height * side / math.sqrt(2)

    def distances(count):
        y, x = np.mgrid[:count, :count] * side / count + side / count / 2
        return ((y - row) - slope * (x - side / 2)) * math.cos(math.radians(5))

    edge = torch.tensor(0.2 + 0.6 * (distances(side * fine) * fine + 0.5).clip(0, 1)).float().expand(1, 3, -1, -1)
    render = Renderer(lens, (side, side), (side * fine,) * 2)
    seen = (render(edge) / render(torch.ones_like(edge)))[0, 1].numpy()
    near = (abs(distances(side)) < 12) & (abs(np.arange(side) - side / 2) < 18)
    bins = np.floor(4 * distances(side)[near] + 48).astype(int)
    spread = np.diff(np.bincount(bins, seen[near]) / np.bincount(bins))
    spectrum = abs(np.exp(-2j * np.pi * FREQUENCIES[:, None] * np.arange(len(spread)) / 4) @ spread)
    return spectrum / spectrum[0] / np.sinc(FREQUENCIES / 4) ** 2 / np.sinc(FREQUENCIES / fine)


def spot(lens, y, x, side=64):
    """Render a small spot, and return each colour's picture of it."""
    rows, columns = torch.meshgrid(torch.arange(side), torch.arange(side), indexing="ij")
    light = torch.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 2).expand(1, 3, -1, -1)
    return Renderer(lens, (side, side), (side, side))(light)[0].numpy()


def test_an_ideal_lens_has_the_airy_patterns_first_zero():
    lens = from_numbers(RADIUS, f_number=8, pixel_pitch=4)
    for psf, wavelength in zip(lens.psfs[0], WAVELENGTHS, strict=True):
        assert first_zero(psf, lens.pitch * RADIUS * 4) == pytest.approx(1.2197 * wavelength * 8, rel=0.03)


@pytest.mark.parametrize(("sigma", "f_number"), [(0, None), (0.8, None), (0, 11)])
def test_a_slanted_edge_gives_the_closed_form_mtf(sigma, f_number):
    ratio = FREQUENCIES * WAVELENGTHS[1] * (f_number or 0) / 5.86
    diffraction = 2 / np.pi * (np.arccos(ratio) - ratio * np.sqrt(1 - ratio**2))
    expected = diffraction * np.exp(-2 * (np.pi * sigma * FREQUENCIES) ** 2) * np.sinc(FREQUENCIES)
    assert slanted_edge_mtf(from_numbers(RADIUS, blur=sigma, f_number=f_number), 64) == pytest.approx(
        expected, abs=0.03
    )


@settings(max_examples=10)
@given(st.floats(-0.1, 0.1), st.floats(-2, 2), st.floats(0, 0.6), st.floats(0, 6.28))
def test_distortion_lateral_colour_and_vignetting_are_as_stated(distortion, lateral_color, vignetting, angle):
    lens = from_numbers(
        RADIUS, blur=0.5, corner_blur=1.5, distortion=distortion, lateral_color=lateral_color, vignetting=vignetting
    )
    direction, height = np.array([math.sin(angle), math.cos(angle)]), 0.5
    landed = [
        (np.array(center_of_mass(plane)) - 31.5) @ direction
        for plane in spot(lens, *(31.5 + direction * height * RADIUS))
    ]
    assert landed[1] == pytest.approx(RADIUS * height * (1 + distortion * height**2) / (1 + distortion), abs=0.2)
    assert landed[0] - landed[2] == pytest.approx(lateral_color * landed[1] / RADIUS, abs=0.11)
    flat = Renderer(lens, (64, 64), (64, 64))(torch.ones(1, 3, 64, 64))[0, 1]
    assert (flat[32, 32], flat[0, 0]) == pytest.approx((1, 1 - 0.97 * vignetting), abs=0.015)


@pytest.mark.parametrize("outwards", [(1, 0), (0, 1), (-0.6, 0.8), (-1, 0)])
def test_a_measured_psf_turns_with_its_place_in_the_frame(tmp_path, outwards):
    comet = np.zeros((41, 33))
    comet[20:36, 16], comet[20, 16] = 1, 12  # its tail points away from the axis
    np.save(tmp_path / "edge.npy", comet)
    cv2.imwrite(str(tmp_path / "centre.png"), np.pad([[60000]], 3).astype(np.uint16))
    lens = from_measurements(
        RADIUS, [(0.3, tmp_path / "edge.npy"), (0, tmp_path / "centre.png")], 1.0, sensor_pitch=3.0
    )
    seen = spot(lens, *(31.5 + 20 * np.array(outwards)))[1]
    y, x = np.mgrid[:64, :64] - np.array(center_of_mass(seen))[:, None, None]
    along, across = y * outwards[0] + x * outwards[1], y * outwards[1] - x * outwards[0]
    near = seen * (np.hypot(y, x) < 8) / seen.sum()
    offsets = (np.arange(41) - center_of_mass(comet)[0]) / 3
    stretch, skew = (comet.sum(1) @ offsets**power / comet.sum() for power in (2, 3))
    assert (near * (along**2 - across**2)).sum() == pytest.approx(stretch, rel=0.2)
    assert (near * along**3).sum() == pytest.approx(skew, rel=0.35)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (np.array([[0.0, 1], [-0.1, 0]]), "negative"),
        (np.zeros((5, 5)), "is empty"),
        (np.zeros((0, 0)), "is empty"),
        (np.ones((5, 5, 3)) * [1, 0, 1], "a colour has no light"),
        (np.full((5, 5), np.nan), "not finite"),
        (np.ones(5), "has shape"),
        (np.ones((600, 3)), "limit of 512"),
        (b"", "empty or cannot be read"),
        (np.array([{}]), "cannot be read"),
    ],
)
def test_a_bad_psf_is_named(tmp_path, content, words):
    path = tmp_path / "psf.npy"
    path.write_bytes(content) if isinstance(content, bytes) else np.save(path, content)
    with pytest.raises(InputError, match=f"psf.npy.*{words}"):
        from_measurements(RADIUS, [(0, path)], 1.0)


def test_a_point_measured_at_the_sensors_pitch_is_an_ideal_lens_and_the_pitch_counts(tmp_path):
    np.save(tmp_path / "psf.npy", np.pad([[1.0]], 2))
    noise, measured = torch.rand(1, 3, 64, 64, generator=torch.Generator().manual_seed(0)), [(0, tmp_path / "psf.npy")]
    seen, ideal = (
        Renderer(lens, (64, 64), (64, 64))(noise)
        for lens in (from_measurements(RADIUS, measured, 5.86), from_numbers(RADIUS))
    )
    assert (seen - ideal).abs().max() < 0.02
    assert from_measurements(RADIUS, measured, 0.586).pitch * RADIUS == pytest.approx(0.1)


def rig(name="a", isp="demosaic", lens=None, **settings):
    sensor = Sensor((64, 64), shot_noise=1e-4, read_noise=1e-3)
    return SimulatedRig(
        name, lens or Lens.load(DESIGNS / "cooke_triplet.npz"), ISPS[isp], sensor, Display((64, 64)), **settings
    )


def shown(*pictures):
    return Pictures(torch.stack(pictures), (Shot(),) * len(pictures))


def test_a_capture_depends_on_its_seed_and_camera_and_not_on_its_batch():
    frames = shown(picture(0, 0), picture(1, 1)).taken([5, 6], "judge")
    both = rig().develop(frames)
    assert (both[1] - rig().develop(frames[[1]])[0]).abs().mean() < 1e-5
    for other in (rig("b").develop(frames), rig().develop(frames.taken([5, 6], "attack"))):
        assert 1e-3 < (both - other).abs().mean() < 0.02
    assert (both - rig().estimate(frames)).abs().mean() < 0.02


def test_grey_follows_the_displays_gamma_black_level_and_the_exposure():
    ideal = SimulatedRig("a", from_numbers(RADIUS), ISPS["libraw"], Sensor((64, 64)), Display((64, 64), 2.4, 0.01), 0.5)
    for level in (0, 0.4, 1):
        light = 0.5 * (0.01 + 0.99 * level**2.4)
        seen = ideal.develop(shown(torch.full((3, 64, 64), float(level))))
        assert seen.mean() == pytest.approx(1.055 * light ** (1 / 2.4) - 0.055, abs=0.006)


@pytest.mark.parametrize("level", [0.0, 1.0])
@pytest.mark.parametrize("proxy", [None, PathProxy(4)])
def test_a_black_or_white_picture_has_useful_gradients(level, proxy):
    camera = Camera("a", rig(), Classifier(small_network(), (32, 32)), proxy)
    frames = shown(torch.full((3, 64, 64), level))
    signal = frames.signal.requires_grad_()
    (gradient,) = torch.autograd.grad(camera.classify(camera.surrogate(frames))[0, 0], signal)
    assert gradient.isfinite().all() and (gradient != 0).float().mean() > 0.9


@slow
@quiet
@pytest.mark.parametrize("name", ["cooke_triplet", "double_gauss"])
def test_a_shipped_lens_is_its_trace_and_a_slanted_edge_gives_optilands_mtf(name):
    from optiland.mtf import FFTMTF

    from camprobe.optics.designs.make import designs

    optic, lens = designs()[name], Lens.load(DESIGNS / f"{name}.npz")
    for key, value in vars(trace(optic)).items():
        assert getattr(lens, key) == pytest.approx(value, rel=2e-3, abs=1e-7)
    for index in (0, 2):
        theirs = FFTMTF(optic, [(0, field_coordinates(optic)[index])], WAVELENGTHS[1], 128)
        tangential = np.interp(FREQUENCIES / 5.86e-3, np.ravel(theirs.freq), theirs.mtf[0][0])
        error = abs(slanted_edge_mtf(lens, 224, lens.heights[index]) - tangential * np.sinc(FREQUENCIES)).max()
        print(f"{name} at height {lens.heights[index]}: {100 * error:.1f} points")
        assert error < 0.05


def zemax_file(path, unit="MM", per_unit=1.0, glass="N-BK7 0 0 1.5 40", aperture=1.0, encoding="utf-16"):
    """An aspheric singlet of about 20 mm, behind its stop and in focus."""
    surfaces = [
        "CURV 0\n  DISZ INFINITY",
        f"STOP\n  CURV 0\n  DISZ {1 / per_unit}",
        f"TYPE EVENASPH\n  CURV {per_unit / 10.4}\n  PARM 1 0\n  PARM 2 {-2e-5 * per_unit**3}\n"
        f"  DISZ {2 / per_unit}\n  GLAS {glass}",
        f"CURV 0\n  DISZ {18.67 / per_unit}",
        "CURV 0\n  DISZ 0",
    ]
    head = f"MODE SEQ\nUNIT {unit} X W X CM MR CPMM\nENPD {aperture / per_unit}\nGCAT SCHOTT\nFTYP 0 0 2 1 0 0 0\n"
    head += "XFLN 0 0\nYFLN 0 8\nWAVM 1 0.55 1\nPWAV 1\n"
    path.write_text(head + "".join(f"SURF {number}\n  {text}\n" for number, text in enumerate(surfaces)), encoding)
    return path


@slow
@quiet
def test_a_traced_lens_stopped_far_down_has_the_airy_patterns_first_zero(tmp_path):
    lens = from_zemax(zemax_file(tmp_path / "lens.zmx"))
    radius = 1000 * 20.03 * math.tan(math.radians(8))
    size = lens.psfs.shape[-1]
    row = np.roll(resample(lens.psfs[0, 1, size // 2], 7 * size), 3).clip(min=0)
    zero = first_zero(np.tile(row, (len(row), 1)), lens.pitch * radius / 7)
    print(f"first zero at {zero:.2f} µm")
    assert zero == pytest.approx(1.2197 * WAVELENGTHS[1] * 20.03, rel=0.04)


@slow
@quiet
def test_a_zemax_file_gives_the_same_lens_in_any_unit_and_its_coma_points_as_its_rays_do(tmp_path):
    metric = from_zemax(zemax_file(tmp_path / "mm.zmx", aperture=4))
    inches = from_zemax(zemax_file(tmp_path / "in.zmx", "IN", 25.4, aperture=4, encoding="ascii"))
    for key, value in vars(metric).items():
        assert getattr(inches, key) == pytest.approx(value, rel=1e-3, abs=1e-7)
    rays = read_design(tmp_path / "mm.zmx").trace(0, 1, WAVELENGTHS[1], 12, "hexapolar")
    offset = (center_of_mass(metric.psfs[-1, 1])[0] - metric.psfs.shape[-1] // 2) * metric.pitch
    assert offset == pytest.approx(rays.y.mean() / rays.y[0] - 1, rel=0.3)


@slow
@pytest.mark.parametrize("fields", [("FTYP 0", "YFLN 0 8"), ("FTYP 2", "YFLN 0 2.8")])
def test_scaling_keeps_the_field_of_view_however_fields_are_given(tmp_path, fields):
    path = zemax_file(tmp_path / "lens.zmx", encoding="ascii")
    path.write_text(path.read_text().replace("FTYP 0", fields[0]).replace("YFLN 0 8", fields[1]))
    scale_to(optic := read_design(path), 0.93)
    assert image_radius(optic) == pytest.approx(0.93, rel=1e-3)


@slow
def test_a_glass_is_the_one_named_or_the_run_stops(tmp_path):
    model = read_design(zemax_file(tmp_path / "lens.zmx", glass="___BLANK 1 0 1.62 55"))
    assert model.surfaces[2].material_post.n(0.5876) == pytest.approx(1.62, abs=1e-3)
    for name in ("N-BK77", "UNOBTAINIUM"):
        with pytest.raises(InputError, match=f"lens.zmx: the glass '{name}' of surface 2"):
            from_zemax(zemax_file(tmp_path / "lens.zmx", glass=f"{name} 0 0 1.5 40"))
    (tmp_path / "lens.zmx").write_text("no lens")
    with pytest.raises(InputError, match="cannot be read or traced"):
        from_zemax(tmp_path / "lens.zmx")
