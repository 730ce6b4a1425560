import os
import sys

import pytest
from helpers import DrawnScene, small_cameras, small_subjects
from PIL import Image

from camprobe.errors import InputError
from datamodules.scenes import find_scenes


def folder_of(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(root / name, "PNG")
    return root


def labels(root):
    return {scene.name: scene.label for scene in find_scenes(root).scenes}


def test_class_folders_are_imagenet_indices_and_not_positions(tmp_path):
    assert labels(folder_of(tmp_path, "2/a.png", "10/a.png", "919/a.png")) == {
        "2/a.png": 2,
        "10/a.png": 10,
        "919/a.png": 919,
    }


@pytest.mark.parametrize("pattern", ["{}/x.JPEG", "{}_17.JPEG", "ILSVRC2012_val_00000001_{}.JPEG"])
def test_two_wordnet_ids_keep_their_indices(tmp_path, pattern):
    goldfish, tabby = pattern.format("n01443537"), pattern.format("n02123045")
    assert labels(folder_of(tmp_path, goldfish, tabby)) == {goldfish: 1, tabby: 281}


def test_other_files_are_ignored_and_unlabelled_photos_say_so(tmp_path):
    folder_of(tmp_path, "a.png", "._a.png", "__MACOSX/b.png")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    (tmp_path / "notes.txt").write_text("x")
    assert labels(tmp_path) == {"a.png": None}
    assert find_scenes(tmp_path).label_source == "model-labelled"


@pytest.mark.parametrize(
    "text",
    [
        "image,label\na.png,7\nb c.png,281\n",
        "\ufeffImage;Label\r\na.png;7\r\nb c.png;281\r\n",
        "LABEL\tIMAGE\n7\ta.png\n281\tb c.png",
        "My labels, 2026\n\nimage,label\n\na.png,7\n,\n# checked\nb c.png,281\n\n",
        '"image","label","note"\n"a.png", 7.0 ,"x, y"\n"B C.PNG",n02123045,\n',
        "image,label\ra,007\r./b c.png,tabby\ra.png,7\r",
    ],
)
def test_a_csv_as_people_save_it(tmp_path, text):
    folder_of(tmp_path, "a.png", "b c.png")
    (tmp_path / "Labels.CSV").write_bytes(text.encode())
    assert labels(tmp_path) == {"a.png": 7, "b c.png": 281}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"image,label\na.png,1000", "line 2: the label 1000 is outside.*1-based"),
        (b"image,label\na.png,-1", "outside"),
        (b"image,label\na.png,crane", "134 and 517"),
        (b"image,label\na.png,", "line 2: the label ''"),
        (b"image,label\nb.png,1", "'b.png' is not a photo"),
        (b"image,label\n../a.png,1", "is not a photo"),
        (b"image,label\na.png,1\na.png,2", "line 3.*listed before"),
        (b"image,label,target\na.png,1,1", "target equals the label"),
        (b"a.png,1", "no header"),
        (b"image,label\n", "lists no image"),
        ("image,label\na.png,1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_csv_names_the_cause(tmp_path, content, cause):
    (folder_of(tmp_path, "a.png") / "labels.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        find_scenes(tmp_path)


@pytest.mark.parametrize(("shift", "cause"), [(1, "1-based"), (5, "another model")])
def test_labels_that_are_not_the_models_stop_the_run(shift, cause):
    cameras = small_cameras(["demosaic"])
    scenes = [DrawnScene(index) for index in range(24)]
    for scene, subject in zip(scenes, small_subjects(cameras, 24), strict=True):
        scene.label = subject.label + shift
    with pytest.raises(InputError, match=f"demosaic 0/24.*{cause}"):
        small_subjects(cameras, 5, scenes=scenes)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf8_is_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match=r"caf.*not UTF-8"):
        find_scenes(folder_of(tmp_path, os.fsdecode(b"caf\xe9.png")))
