"""Zoom series, as people save them."""

import pillow_heif
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from camprobe.errors import InputError
from datamodules.series import expected_settings, find_series, find_table
from datamodules.table import whole_number, zoom_factor

HEADER = "image,object,distance,angle,zoom\n"
CLEAN = HEADER + "a.jpg,street sign,6,30,1.0\nb.jpg,street sign,6,30,1.4\nc.jpg,street sign,12,0,0.5\n"


@pytest.fixture
def read(tmp_path):
    for name in "abc":
        Image.new("RGB", (8, 8)).save(tmp_path / f"{name}.jpg")

    def call(text):
        (tmp_path / "Shots.CSV").write_text(text, "utf-8")
        found = find_series(tmp_path, find_table(tmp_path))
        return [(s.name, s.label, {zoom: scene.name for zoom, scene in s.shots.items()}) for s in found.series]

    return call


@pytest.mark.parametrize("text", ["1.4", "1,4", "1.4x", "1,4 X", "×1.4", "x1.40", " 1.4× "])
def test_every_spelling_of_a_zoom_reads_the_same(text):
    assert zoom_factor(text) == 1.4


@pytest.mark.parametrize("text", ["", "x", "0", "-1.4", "1,400", "1.4.2", "nan", "inf", "1e9", "140%", "50mm"])
def test_what_is_no_zoom_factor_is_not_guessed(text):
    assert zoom_factor(text) is None


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("1.4", "1,4x").replace(";6;30;1.0", ";6,0 m;30°;1"),
        "\ufeffShots of May\n\n" + CLEAN.replace(",", "\t").replace(HEADER[:5], "IMAGE").replace("\n", "\r\n\r\n"),
        CLEAN.replace("street sign,6,30,1.4", "street\tsign\0,6.0E+00,3e1,1.400000e+00"),
        CLEAN.replace("b.jpg,street sign,6,30,1.4", 'B.JPG,Street  Sign,6m,30 deg,"1,4"'),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_series(read, text):
    assert read(text) == [
        ("street sign, 6 m, 30°", 919, {1.0: "a.jpg", 1.4: "b.jpg"}),
        ("street sign, 12 m, 0°", 919, {0.5: "c.jpg"}),
    ]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("1.4", "1x", "'street sign, 6 m, 30°' has the setting 1× twice: a.jpg and b.jpg"),
        ("1.4", "", "b.jpg has no zoom, though other photos"),
        ("0.5", "", "c.jpg has no zoom information"),
        ("1.4", "1,4", "line 3: 6 cells"),
        ("1.4", "tele", "line 3: the zoom 'tele' is not a factor"),
        ("c.jpg,street sign", "c.jpg,our van", "'our van' names no single class"),
        (",12,", ",n/a,", "line 4: the distance 'n/a' is not a number"),
        (",12,0,", ",12,,", "line 4: the angle '' is not a number"),
        ("c.jpg", "d.jpg", "line 4: 'd.jpg' is not a photo"),
        ("c.jpg", "a.jpg", "line 4: a.jpg is listed before"),
        ("zoom", "Zoom factor", "must be called just 'zoom'"),
        ("distance", "distance (m)", "must be called just 'distance'"),
        ("image", "file", "no header line with the columns image, object"),
    ],
)
def test_a_fault_in_the_table_is_named(read, old, new, words):
    with pytest.raises(InputError, match=words):
        read(CLEAN.replace(old, new))


def test_an_object_number_is_no_class_and_one_label_serves_its_object(read):
    assert {label for _, label, _ in read(CLEAN.replace("street sign", "7"))} == {None}
    labelled = CLEAN.replace("street sign", "bin").replace("zoom", "zoom,label").replace("1.4", "1.4,ashcan")
    assert {label for _, label, _ in read(labelled)} == {412}


def photograph(path, make, focal_length, equivalent=None, digital=None):
    exif = Image.Exif()
    exif[Base.Make] = make
    tags = {Base.FocalLength: focal_length, Base.FocalLengthIn35mmFilm: equivalent, Base.DigitalZoomRatio: digital}
    exif.get_ifd(IFD.Exif).update({tag: value for tag, value in tags.items() if value is not None})
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".HEIC":
        pillow_heif.from_pillow(Image.new("RGB", (16, 16))).save(path, exif=exif.tobytes())
    else:
        Image.new("RGB", (16, 16)).save(path, exif=exif)


@pytest.mark.parametrize(
    ("make", "suffix", "shots"),
    [
        ("Canon", ".JPG", {1.0: (18,), 1.5: (27,), 3.1: (55,)}),
        ("Apple", ".jpg", {1.0: (4.15, 29), 1.4: (4.15, 41, 1.4), 2.0: (4.15, 58, 2.0)}),
        ("Apple", ".HEIC", {0.5: (2.2, 13), 1.0: (6.9, 24), 1.1: (6.9, 26, 1.1), 5.0: (9.0, 120, 1.56)}),
        ("samsung", ".jpg", {0.5: (2.2, 13, 1), 1.0: (5.4, 24, 1), 1.4: (5.4, 24, 1.4), 5.8: (7.0, 69, 2)}),
        ("Other", ".jpg", {1.0: (4.0, 26, 0), 2.0: (4.0, 52, 2)}),
        ("Old phone", ".jpg", {1.0: (3.5, 0, 1), 2.5: (3.5, 0, 2.5)}),
    ],
)
def test_zoom_comes_from_exif_whether_or_not_it_counts_digital_zoom(tmp_path, make, suffix, shots):
    for zoom, optics in shots.items():
        photograph(tmp_path / "919" / "far" / f"{zoom}{suffix}", make, *optics)
    found = find_series(tmp_path, None)
    (series,) = found.series
    assert (series.name, series.label) == ("919/far", 919) and "EXIF" in found.notices[0]
    assert {zoom: scene.path.stem for zoom, scene in series.shots.items()} == {zoom: str(zoom) for zoom in shots}
    assert series.shots[1.0].read().size == (16, 16)


def test_the_user_can_say_which_focal_length_is_1x_and_a_skipped_setting_is_noticed(tmp_path):
    for length in (40, 45, 50, 60, 65):
        photograph(tmp_path / f"{length}.jpg", "Canon", length)
    found = find_series(tmp_path, None, focal_length=50)
    assert list(found.series[0].shots) == [0.8, 0.9, 1.0, 1.2, 1.3]
    assert expected_settings(found.series) == (0.8, 0.9, 1.0, 1.1, 1.2, 1.3)


def test_whole_numbers_are_read_as_programs_write_them():
    assert {whole_number(text) for text in ("919", "0919", "919.0", "919,00", "9.190000000000000000e+02")} == {919}
    assert {whole_number(text) for text in ("7.000", "7,000", "7.5", "1e999", "9" * 400, "")} == {None}


def test_one_camera_has_one_1x_whatever_a_series_lacks_and_however_files_are_named(tmp_path):
    for name, length in {"a/1": 28, "a/2": 24, "a/3": 12, "b/1": 12, "b/2": 72}.items():
        photograph(tmp_path / f"{name}.jpg", "Apple", length / 6, length)
    assert [list(series.shots) for series in find_series(tmp_path, None).series] == [[0.5, 1, 1.2], [0.5, 3]]


def test_labels_csv_labels_a_series_and_a_lone_wide_shot_takes_the_given_zoom(read, tmp_path):
    (tmp_path / "labels.csv").write_text("image,label\na.jpg,5\n")
    assert {label for _, label, _ in read(CLEAN)} == {5}
    (tmp_path / "Shots.CSV").write_text("image,object\na.jpg,van\n")
    assert list(find_series(tmp_path, tmp_path / "Shots.CSV", lone_zoom=0.6).series[0].shots) == [0.6]
