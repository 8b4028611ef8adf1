import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage
from sklearn.datasets import load_sample_images

from odr_jax.errors import InputError
from odr_jax.features import Eyes, align, detect, gei

DRAWN_EYES = Eyes((118.0, 140.0), (182.0, 140.0))


def drawn_face():
    image = Image.new("L", (300, 320), 90)
    draw = ImageDraw.Draw(image)
    draw.ellipse((70, 55, 230, 265), 190)
    for x, y in DRAWN_EYES[:2]:
        draw.ellipse((x - 22, y - 16, x + 22, y + 12), 140)
        draw.rectangle((x - 22, y - 24, x + 22, y - 18), 70)
        draw.ellipse((x - 16, y - 7, x + 16, y + 7), 180)
        draw.ellipse((x - 8, y - 8, x + 8, y + 8), 20)
    draw.ellipse((135, 178, 165, 188), 120)
    draw.ellipse((122, 207, 178, 221), 90)
    return image.filter(ImageFilter.GaussianBlur(2.5))


def gap(found, expected):
    """The larger error of the two eyes, in distances between them."""
    found, expected = np.array(found[:2]), np.array(expected[:2])
    return np.linalg.norm(found - expected, axis=1).max() / np.linalg.norm(np.diff(expected, 1, 0))


@pytest.mark.parametrize("zoom", [0.5, 1, 10])
def test_finds_the_eyes_in_the_pixels_of_the_picture_given(zoom):
    eyes = detect(drawn_face().resize((int(300 * zoom), int(320 * zoom))))
    assert not eyes.from_box
    assert gap(eyes, np.array(DRAWN_EYES[:2]) * zoom) < 0.1


def test_takes_the_largest_face():
    scene = Image.new("L", (560, 320), 90)
    scene.paste(drawn_face().resize((210, 224)), (0, 0))
    scene.paste(drawn_face(), (250, 0))
    assert gap(detect(scene), np.add(DRAWN_EYES[:2], (250, 0))) < 0.1


def test_hidden_eyes_are_placed_by_the_box():
    image = drawn_face()
    for x, y in DRAWN_EYES[:2]:
        ImageDraw.Draw(image).rectangle((x - 24, y - 24, x + 24, y + 12), 100)
    eyes = detect(image)
    assert eyes.from_box
    assert gap(eyes, DRAWN_EYES) < 0.25


def test_threads_get_the_same_answers():
    images = [drawn_face().rotate(angle) for angle in (-6, 0, 6)] * 2
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(detect, images)) == list(map(detect, images))


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (60, 60), (200, 240)])
def test_no_face_in_noise_or_a_blank_picture(size):
    noise = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    assert detect(Image.fromarray(noise)) is None
    assert detect(Image.new("RGB", size, "grey")) is None


@pytest.mark.parametrize(
    "eyes",
    [Eyes((150, 200), (250, 200)), Eyes((120.5, 260), (300, 170.5)), Eyes((90, 80), (110, 84))],
)
@pytest.mark.parametrize("size", [(60, 60), (100, 140)])
def test_eyes_land_in_fixed_places(eyes, size):
    y, x = np.mgrid[:400, :450]
    width = np.linalg.norm(np.subtract(*eyes[:2])) / 12
    left, right = (np.exp(-((x - a) ** 2 + (y - b) ** 2) / (2 * width**2)) for a, b in eyes[:2])
    photo = Image.fromarray((255 * np.dstack([left, right, 0 * x])).astype(np.uint8))
    crop = np.asarray(align(photo, eyes, size))
    centre = (np.array(size) - 1) / 2
    for band, side in enumerate((-0.21, 0.21)):
        expected = centre + min(size) * np.array([side, -0.18])
        np.testing.assert_allclose(
            ndimage.center_of_mass(crop[..., band])[::-1], expected, atol=0.1
        )


def test_fine_stripes_do_not_alias():
    stripes = Image.fromarray(np.tile(np.uint8([0, 255]), (600, 300)))
    crop = align(stripes, Eyes((220, 250), (383, 270)), (60, 60))
    assert np.abs(np.asarray(crop) - 127.5).max() < 3


def test_the_edge_is_repeated_outside_the_photo():
    crop = align(Image.new("RGB", (80, 80), (200, 150, 100)), Eyes((5, 5), (70, 25)), (60, 60))
    assert crop.getcolors() == [(3600, (200, 150, 100))]


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "CMYK", "P", "1", "I", "F"])
def test_the_mode_is_kept(mode):
    crop = align(drawn_face().convert("RGB").convert(mode), DRAWN_EYES, (50, 60))
    assert (crop.mode, crop.size) == (mode, (50, 60))
    expected = align(drawn_face(), DRAWN_EYES, (50, 60))
    assert mode == "1" or np.abs(np.asarray(crop.convert("L"), int) - expected).mean() < 15


@pytest.mark.parametrize("right", [(10, 10), (900, 10), (np.nan, 10)])
def test_refuses_impossible_eyes(right):
    with pytest.raises(InputError, match="landmarks of this picture"):
        align(drawn_face(), Eyes((10, 10), right), (60, 60))


def test_importing_loads_neither_opencv_nor_jax():
    imports = "import sys, odr_jax.features.gait_energy"
    check = "assert not {'cv2', 'jax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"{imports}; {check}"], check=True)


def test_detection_frames_fgnet_as_its_landmarks_do(real_data):
    paths = sorted((real_data / "fgnet" / "images").iterdir())[::20]
    pairs = []
    for path in paths:
        points = real_data / "fgnet" / "points" / f"{path.stem.lower()}.pts"
        if eyes := detect(Image.open(path)):
            pairs.append((eyes[:2], np.loadtxt(points, skiprows=3, max_rows=68)[[31, 36]]))
    assert len(pairs) >= 0.94 * len(paths)
    assert np.median([gap(*pair) for pair in pairs]) < 0.06
    bias = [(found - pupils) / np.linalg.norm(pupils[1] - pupils[0]) for found, pupils in pairs]
    assert np.abs(np.median(bias, axis=0)).max() < 0.02


@pytest.mark.parametrize(("folder", "step"), [("crema_d/faces", 8), ("utkface", 800)])
def test_finds_small_faces_and_tight_crops(real_data, folder, step):
    assert all(
        detect(Image.open(path)) for path in sorted((real_data / folder).glob("*.jpg"))[::step]
    )


def test_no_face_in_an_enlarged_gei(real_data):
    walks = sorted({path.parent for path in (real_data / "casia_a").rglob("*.png")})
    for walk in walks[4], walks[21], walks[44]:  # the cascades fire on these
        energy = gei(
            [np.asarray(Image.open(path).convert("L")) for path in sorted(walk.glob("*.png"))]
        )
        assert detect(Image.fromarray((255 * energy).astype(np.uint8)).resize((264, 384))) is None


def test_a_flower_and_a_temple_show_no_face():
    assert [detect(Image.fromarray(photo)) for photo in load_sample_images().images] == [None] * 2
