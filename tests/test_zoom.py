"""The zoom lenses, searches and traces, as a library."""

import math
from functools import partial

import numpy as np
import pytest
import timm
import torch
from helpers import ISPS, DrawnScene, small_network
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pytorch_lightning import Trainer

from camprobe.classifier import Classifier
from camprobe.errors import InputError
from camprobe.raw.sensor import Sensor
from camprobe.zoom.activation import activation_maps
from camprobe.zoom.attack import ZoomAttacker, ZoomSubject
from camprobe.zoom.axis import factor_of
from camprobe.zoom.lenses import DigitalZoom, FieldOfView
from camprobe.zoom.paper import grid
from camprobe.zoom.search import search
from camprobe.zoom.selection import Seen, ZoomSelection, select
from camprobe.zoom.series import Series
from camprobe.zoom.trace import Look, Trace
from datamodules.cases import CaseDataModule
from datamodules.zoomed import ZoomedDataModule, per_class
from lightning_modules.zoom_defence import ZoomDefenceModule
from lightning_modules.zoom_evaluation import ZoomEvaluation

SMALL = Classifier(small_network(), (32, 32))
QUIET = {"logger": False, "devices": 1, "enable_progress_bar": False, "enable_checkpointing": False}


def run_search(method, axis, confidence):
    known = {axis.clean: confidence(axis.clean)}
    while settings := method(axis, known):
        assert not set(settings) & set(known) and set(settings) <= set(axis.fine)
        known |= {setting: confidence(setting) for setting in settings}
    del known[axis.clean]
    return known


def trace(text, clean=0):
    """One letter per setting: x for a wrong prediction."""
    looks = [Look(place, int(letter == "x"), 0.5 - place / 100) for place, letter in enumerate(text)]
    return Trace(0, looks.pop(clean), tuple(looks))


def test_the_default_settings_are_the_papers():
    assert DigitalZoom().axis().grid == (6, 12, 18, 24, 30, 36, 42, 48, 54, 60)
    assert FieldOfView().axis().grid == tuple(tenths / 10 for tenths in range(5, 55) if tenths != 10)
    assert [factor_of(n, 6) for n in (0, 2, 3, 6, 24, 60)] == [1.0, 1.0, 1.1, 1.1, 1.4, 2.0]


@given(st.integers(10, 54), st.integers(1, 20))
def test_a_factor_survives_the_way_through_pixels(tenths, rho):
    assert factor_of(round(rho * (tenths - 10)), rho) == tenths / 10


@pytest.mark.parametrize(("crop", "deepest"), [("per_side", 15), ("total", 31)])
def test_the_last_crop_that_leaves_pixels_runs_and_the_next_is_refused(crop, deepest):
    series = Series.of(DrawnScene(0))
    zoom = DigitalZoom(crop, 1, deepest, 1)
    zoom.check(series, SMALL)
    assert zoom.open(series, SMALL)(deepest).size == (32, 32)
    with pytest.raises(InputError, match="leaves no pixels of the classifier's 32×32"):
        DigitalZoom(crop, 1, deepest + 1, 1).check(series, SMALL)


@pytest.mark.parametrize("camera", [None, (Sensor((64, 64)), ISPS["libraw"])])
@pytest.mark.parametrize("factor", [0.5, 1.0, 1.7, 3.0])
def test_an_object_grows_with_the_factor_and_no_background_is_invented(camera, factor):
    y, x = torch.meshgrid(torch.arange(400) - 199.5, torch.arange(600) - 299.5, indexing="ij")
    scene = DrawnScene(0, torch.where(x * x + y * y < 30**2, 0.8, 0.3).expand(3, -1, -1))
    picture = np.asarray(FieldOfView(camera=camera).open(Series.of(scene, 0.5), SMALL)(factor)) / 255
    radius = 32 * math.sqrt(((picture - 0.3) / 0.5).mean() / math.pi)
    assert radius == pytest.approx(30 / 400 * 32 * factor / 0.5, abs=0.4) and picture.min() > 0.22


@pytest.mark.parametrize(("low", "widest"), [(0.4, 0.5), (1.5, 1.2)])
def test_a_view_outside_the_scene_is_refused(low, widest):
    with pytest.raises(InputError, match=f"outside the scene 'scene0', whose widest photo is {widest}×"):
        FieldOfView(low).check(Series.of(DrawnScene(0), widest), SMALL)


@pytest.mark.parametrize(("dip", "extra"), [(31, {28, 29, 31, 32}), (1, {7, 8}), (99, {58, 59})])
def test_adjust_tries_the_neighbours_of_the_grids_best(dip, extra):
    tried = run_search(partial(grid, adjust=2), DigitalZoom().axis(), lambda n: abs(n - dip) / 100)
    assert set(tried) == set(range(6, 61, 6)) | extra


@given(
    st.integers(0, 10**6), st.integers(1, 70), st.sampled_from([DigitalZoom(), FieldOfView(), FieldOfView(0.5, 0.8)])
)
def test_the_search_keeps_its_budget_and_range_on_any_curve(seed, queries, zoom):
    source = np.random.default_rng(seed)
    tried = run_search(partial(search, queries=queries), zoom.axis(), lambda _: source.choice([0, 1, source.random()]))
    assert 1 <= len(tried) <= queries


def test_the_search_finds_a_dip_between_the_grids_settings_and_wastes_nothing_on_clear_cases():
    def dip(n):
        return min(0.9, 0.05 + 0.14 * abs(n - 45) ** 0.5)

    axis = DigitalZoom().axis()
    assert min(run_search(search, axis, dip).values()) < min(run_search(grid, axis, dip).values())
    assert len(run_search(search, axis, lambda n: 0.9999)) == 1
    assert len(run_search(search, axis, lambda n: 0.001 if n else 0.9)) == 1


def test_the_search_zooms_out_too():
    tried = run_search(search, FieldOfView().axis(), lambda factor: 0.01 if factor < 0.6 else 0.8)
    assert min(tried.values()) == 0.01


@pytest.mark.parametrize(
    ("text", "clean", "expected"),
    [("....", 0, False), ("..xx", 0, False), (".x.x", 0, True), ("xx..x", 2, False), (".x..x", 2, True)],
)
def test_errors_are_discontinuous_if_zooming_further_mends_them(text, clean, expected):
    assert trace(text, clean).discontinuous == expected


def test_the_steadiest_setting_has_fooling_neighbours():
    assert (trace(".xxx..x").lowest.setting, trace(".xxx..x").steadiest().setting) == (6, 2)
    assert trace(".xxx..x").steadiest([2.5]).setting == 2 and trace(".xxx..x").steadiest([1.5, 2.5]).setting == 6
    assert trace("....").steadiest() == trace("....").lowest


@given(st.lists(st.booleans(), max_size=12), st.none() | st.integers(1, 6))
def test_a_model_is_attacked_on_its_first_correct_images(correct, limit):
    selection = ZoomSelection([Seen(str(i), 1, {"m": int(right)}, {}) for i, right in enumerate(correct)], limit)
    expected = [str(i) for i, right in enumerate(correct) if right][:limit]
    assert [item.image for item in selection.attacked("m")] == expected
    assert len(selection.own("m")) == (int(expected[-1]) + 1 if len(expected) == limit else len(correct))


def test_activation_maps_are_zhous_for_a_pooled_linear_head():
    torch.manual_seed(0)
    model, rgb = timm.create_model("test_resnet", zero_init_last=False).eval(), torch.rand(2, 3, 96, 96)
    classifier = Classifier(model, (96, 96), (0, 0, 0), (1, 1, 1))
    with torch.inference_mode():
        expected = torch.einsum("c,bchw->bhw", model.fc.weight[7], model.forward_features(rgb))
        assert torch.allclose(activation_maps(classifier, rgb.clone(), 7), expected, atol=1e-4)
    assert activation_maps(Classifier(timm.create_model("test_vit"), (160, 160)), rgb, 7) is None


def test_the_evaluation_runs_under_a_plain_trainer_whatever_the_batch_size():
    zoom, series = DigitalZoom(low=2, high=12, step=2), [Series.of(DrawnScene(index)) for index in range(5)]
    seen = select(series, {"small": SMALL}, zoom).seen
    subjects = [ZoomSubject(each, item, frozenset(["small"])) for each, item in zip(series, seen, strict=True)]
    chosen = [[a.setting for a in ZoomAttacker(zoom, search, size)(subjects, "small", SMALL)] for size in (1, 3, 7)]
    assert chosen[0] == chosen[1] == chosen[2]
    module = ZoomEvaluation({"small": SMALL}, ZoomAttacker(zoom, grid))
    (logged,) = Trainer(**QUIET).test(module, CaseDataModule(subjects, ["small"], 2), verbose=False)
    assert module.rates.success_rate.total == 5 and logged["success_rate"] == module.rates.success_rate.rate > 0


def test_imagenet_zi_holds_every_setting_and_its_control_the_same_photos():
    scenes, zoom = [DrawnScene(index) for index in range(6)], DigitalZoom(low=3, high=9, step=3)
    zoomed, control = (
        list(ZoomedDataModule(scenes, zoom, SMALL, 9, batch_size=4, clean_share=share).train_dataloader())
        for share in (0, 1)
    )
    found = set()
    for batch, plain in zip(zoomed, control, strict=True):
        assert batch.names == plain.names and torch.equal(plain.zoomed, batch.clean)
        for picture, clean in zip(batch.zoomed, batch.clean, strict=True):
            photo, wanted = (np.uint8((rgb * 255).round().permute(1, 2, 0)) for rgb in (clean, picture))
            crops = {n: Image.fromarray(photo[n:-n, n:-n]).resize((32, 32), Image.BILINEAR) for n in range(1, 16)}
            (setting,) = (n for n, crop in crops.items() if np.array_equal(crop, wanted))
            found.add(setting)
    assert found == {3, 6, 9}
    for index, scene in enumerate(scenes):
        scene.label = min(index, 1)
    assert per_class(scenes, 2) == scenes[:3]


@pytest.mark.parametrize("update_statistics", [False, True])
def test_the_defence_learns_what_it_is_shown_and_leaves_the_original_alone(update_statistics):
    scenes, zoom = [DrawnScene(index) for index in range(4)], DigitalZoom(low=8, high=8)
    for index, scene in enumerate(scenes):
        scene.label = index
    before = {key: value.clone() for key, value in SMALL.state_dict().items()}
    module = ZoomDefenceModule(
        SMALL, learning_rate=0.01, stages=None, distillation=0, update_statistics=update_statistics
    )
    data = ZoomedDataModule(scenes, zoom, SMALL, 60, batch_size=4)
    Trainer(**QUIET, max_epochs=1, enable_model_summary=False).fit(module, data)
    batch = next(iter(data.train_dataloader()))
    hardened = Classifier(small_network(), (32, 32)).adopt(module.weights())
    assert torch.equal(hardened(batch.zoomed).argmax(1), batch.labels)
    assert not torch.equal(SMALL(batch.zoomed).argmax(1), batch.labels)
    assert torch.equal(hardened.model[1].running_mean, before["model.1.running_mean"]) != update_statistics
    assert all(torch.equal(value, before[key]) for key, value in SMALL.state_dict().items())
