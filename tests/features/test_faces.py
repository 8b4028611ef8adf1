import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from odr_jax.errors import OdrError
from odr_jax.features import detect, gei, yunet
from odr_jax.features.faces import Box


@pytest.fixture(scope="module")
def portrait(real_data):
    """A photo, and its pupils as FG-NET's makers marked them."""
    points = np.loadtxt(real_data / "fgnet/points/002a23.pts", skiprows=3, max_rows=68)
    return Image.open(real_data / "fgnet/images/002A23.JPG"), points[[31, 36]]


def gap(found, expected):
    """The larger error of the two eyes, in distances between them."""
    errors = np.linalg.norm(np.subtract(found, expected), axis=1)
    return errors.max() / np.linalg.norm(np.diff(expected, 1, 0))


def test_overlap_is_the_shared_area_over_the_covered():
    assert Box(0, 0, 4, 2).overlap(Box(2, 1, 4, 4)) == pytest.approx(2 / 22)
    assert Box(0, 0, 4, 2).overlap(Box(5, 3, 1, 1)) == 0


@pytest.mark.parametrize("zoom", [0.2, 1, 5])
def test_finds_the_eyes_in_the_pixels_of_the_picture_given(portrait, zoom):
    photo, pupils = portrait
    (face,) = detect(photo.resize([round(zoom * side) for side in photo.size]))
    assert gap(face.eyes, pupils * zoom) < 0.1


@pytest.mark.parametrize("degrees", [30, -45, 90, 150, 180, 270])
def test_finds_a_face_at_any_angle(portrait, degrees):
    photo, pupils = portrait
    turned = photo.rotate(degrees, Image.Resampling.BILINEAR, expand=True)
    points = (pupils @ [1, 1j] - complex(*photo.size) / 2) * np.exp(-1j * np.radians(degrees))
    points += complex(*turned.size) / 2
    (face,) = detect(turned)
    assert gap(face.eyes, np.c_[points.real, points.imag]) < 0.2


def test_finds_a_face_of_60_pixels_in_a_large_frame(portrait):
    photo, pupils = portrait
    zoom, frame = 24 / np.ptp(pupils[:, 0]), Image.new("RGB", (1920, 1080), "olive")
    frame.paste(photo.resize([round(zoom * side) for side in photo.size]), (1500, 200))
    (face,) = detect(frame)
    assert gap(face.eyes, pupils * zoom + [[1500, 200]]) < 0.15


def test_finds_the_faces_that_dlib_marked_in_group_photos(real_data, read_rows):
    boxes = read_rows(real_data / "group_photos/boxes.csv")
    for path in real_data.glob("group_photos/*.jpg"):
        marked = [Box(*map(int, [*x.values()][1:])) for x in boxes if x["photo"] == path.name]
        found = [face.box for face in detect(Image.open(path))]
        assert len(found) == len(marked)
        assert all(max(map(box.overlap, found)) > 0.4 for box in marked)


@pytest.mark.parametrize("degrees", [30, 45])
def test_finds_every_face_of_a_tilted_group(real_data, degrees):
    photo = Image.open(real_data / "group_photos/2008_001009.jpg")
    assert len(detect(photo.rotate(degrees, Image.Resampling.BICUBIC, expand=True))) == 2


def test_frames_fgnet_as_its_landmarks_do_on_any_thread(real_data):
    paths = sorted((real_data / "fgnet/images").iterdir())[::50]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(detect, map(Image.open, paths)))
    assert found[:3] == [detect(Image.open(path)) for path in paths[:3]]
    points = (real_data / f"fgnet/points/{path.stem.lower()}.pts" for path in paths)
    pupils = [np.loadtxt(file, skiprows=3, max_rows=68)[[31, 36]] for file in points]
    assert np.median([gap(x[0].eyes, y) for x, y in zip(found, pupils, strict=True)]) < 0.06


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (60, 60), (200, 240)])
def test_no_face_in_noise_or_a_blank_picture(size):
    noise = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    assert detect(Image.fromarray(noise)) == detect(Image.new("RGB", size, "grey")) == []


def test_no_face_in_a_flower_a_temple_or_a_gei(real_data):
    walk = min(real_data.glob("casia_a/*/*"))
    energy = gei([np.asarray(Image.open(x).convert("L")) for x in sorted(walk.glob("*.png"))])
    pictures = [*load_sample_images().images, (255 * energy).astype(np.uint8)]
    assert [detect(Image.fromarray(picture)) for picture in pictures] == [[]] * 3


def test_loading_the_detector_prints_nothing_and_keeps_opencvs_log_level(capfd):
    level = cv2.utils.logging.getLogLevel()
    yunet._detector.cache_clear()
    detect(Image.new("RGB", (9, 9)))
    assert (capfd.readouterr().err, cv2.utils.logging.getLogLevel()) == ("", level)


def test_a_wrong_file_of_weights_is_named(tmp_path, monkeypatch):
    (tmp_path / "page.onnx").write_text("<html>")
    monkeypatch.setenv("ODR_YUNET", str(tmp_path / "page.onnx"))
    with pytest.raises(OdrError, match=r"page.onnx does not hold .* set ODR_YUNET"):
        detect(Image.new("RGB", (9, 9)))


def test_a_failed_download_stops_a_command_once(fusion_run, people, odr, monkeypatch):
    asked = []

    def refuse(*_, **__):
        asked.append(1)
        raise ConnectionError("no network")

    monkeypatch.delenv("ODR_YUNET", raising=False)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("odr_jax.hub._download", refuse)
    yunet._detector.cache_clear()
    photo = people.parent / "0.png"
    status, rows, message = odr("predict", fusion_run, *[photo] * 5)
    assert (status, rows, len(asked)) == (1, "", 1)
    assert message.count("(no network). Download https://") == 1


def test_importing_loads_neither_opencv_nor_jax():
    imports = "import sys, odr_jax.features.gait_energy"
    check = "assert not {'cv2', 'jax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"{imports}; {check}"], check=True)
