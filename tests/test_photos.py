import numpy as np
import pytest
from PIL import Image, ImageCms
from skimage import data

from camprobe.errors import InputError
from camprobe.photos import Scene, fit, read_photo

ORANGE = Image.new("RGB", (16, 16), (204, 102, 51))


@pytest.mark.parametrize(
    ("name", "image", "format", "colour"),
    [
        ("cmyk.jpg", ORANGE.convert("CMYK"), "JPEG", (204, 102, 51)),
        ("grey.jpg", Image.new("L", (16, 16), 90), "JPEG", (90, 90, 90)),
        ("palette.png", ORANGE.convert("P"), "PNG", (204, 102, 51)),
        ("opaque.png", ORANGE.convert("RGBA"), "PNG", (204, 102, 51)),
        ("clear.png", Image.new("RGBA", (16, 16), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        ("deep.png", Image.fromarray(np.full((16, 16), 100 * 257, np.uint16)), "PNG", (100, 100, 100)),
        ("really_png.JPEG", ORANGE, "PNG", (204, 102, 51)),
    ],
)
def test_a_photo_is_read_as_a_viewer_shows_it(tmp_path, name, image, format, colour):
    image.save(tmp_path / name, format)
    assert read_photo(tmp_path / name).getpixel((8, 8)) == pytest.approx(colour, abs=3)


def test_exif_rotation_is_applied(tmp_path):
    image, exif = Image.new("RGB", (40, 20), "blue"), Image.Exif()
    image.paste("red", (0, 0, 20, 20))
    exif[0x0112] = 6
    image.save(tmp_path / "turned.jpg", exif=exif)
    photo = read_photo(tmp_path / "turned.jpg")
    assert photo.size == (20, 40) and photo.getpixel((10, 5))[0] > 240


@pytest.mark.parametrize("kept", [0, 0.1, 0.7])
@pytest.mark.parametrize("name", ["cut.jpg", "cut.png"])
def test_a_corrupt_photo_is_named(tmp_path, name, kept):
    path = tmp_path / name
    Image.effect_noise((128, 128), 60).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read_photo(path)


@pytest.mark.parametrize(
    ("sides", "crop", "factor"),
    [((1152, 768), None, 8), ((1202, 900), None, 2), ((1203, 900), None, 1), ((1152, 768), (0.5, 0.25, 1, 0.75), 4)],
)
@pytest.mark.parametrize("name", ["large.jpg", "large.png"])
def test_a_large_photo_read_small_gives_the_same_picture(tmp_path, name, sides, crop, factor):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[0x0112] = 6
    Image.fromarray(data.chelsea()).resize(sides).save(tmp_path / name, exif=exif, icc_profile=profile)
    scene, size = Scene(name, tmp_path / name, crop=crop), (24, 32)
    small, whole = scene.read(size), scene.read()
    assert (small.width * factor, small.height * factor) == whole.size
    assert (fit(small, size) - fit(whole, size)).abs().mean() < 0.6 / 255
