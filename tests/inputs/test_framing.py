import dataclasses
import io
import json

import numpy as np
import pytest
from PIL import Image

import odr_jax
from odr_jax.inputs import Input
from odr_jax.inputs.gait import Gait
from odr_jax.inputs.silhouettes import Walk

PLAIN = Gait(128, 88)


def learn(geis):
    return PLAIN.fit([PLAIN.inspect(Input(gei)) for gei in geis])


def load(modality, gei):
    return modality.load(Input(gei)).values[..., 0]


@pytest.fixture(scope="module")
def geis(walkers):
    return np.stack([Image.open(file) for file in sorted(walkers.glob("GEI/*"))])


@pytest.fixture(scope="module")
def framed(geis):
    return Gait(**json.loads(json.dumps(dataclasses.asdict(learn(geis[:40])))))


@pytest.mark.parametrize(
    "change",
    [
        lambda gei: gei,
        lambda gei: np.pad(gei, [(20, 3), (0, 0)]),
        lambda gei: np.pad(gei, [(0, 0), (31, 0)]),
        lambda gei: gei[:, ::-1],
        lambda gei: np.pad(gei, [(50, 62), (10, 141)])[:, ::-1],
    ],
    ids=["as it is", "margins", "off centre", "mirrored", "all three"],
)
def test_unseen_geis_are_restored_exactly(framed, geis, change):
    for gei in geis[40:]:
        np.testing.assert_array_equal(load(framed, change(gei)), gei)


def test_stray_pixels_specks_and_jpeg_noise_do_not_move_the_frame(framed, geis):
    rng = np.random.default_rng(0)
    for gei in geis[40:]:
        padded = np.pad(gei, [(30, 21), (13, 50)])
        dirty, file = padded.copy(), io.BytesIO()
        dirty[rng.integers(28, size=9), rng.integers(151, size=9)] = 40
        dirty[165:169, 55:59] = dirty[20:34, 130:133] = 255
        np.testing.assert_array_equal(load(framed, dirty), gei)
        Image.fromarray(padded).save(file, "JPEG", quality=40)
        assert np.abs(load(framed, Image.open(file)) - gei.astype(int)).mean() < 4


def test_a_gei_of_another_size_with_margins(framed, geis):
    small = Image.fromarray(np.pad(geis[50], [(16, 16), (50, 22)])).resize((80, 80))
    assert np.abs(load(framed, small) - geis[50].astype(int)).mean() < 7
    assert np.abs(load(PLAIN, small) - geis[50].astype(int)).mean() > 30


def test_a_model_keeps_the_direction_that_it_was_trained_on(geis):
    np.testing.assert_array_equal(load(learn(geis[:40, :, ::-1]), geis[50]), geis[50, :, ::-1])
    both_ways = learn([*geis[:30], *geis[30:40, :, ::-1]])
    np.testing.assert_array_equal(load(both_ways, geis[50, :, ::-1]), geis[50, :, ::-1])


def test_nothing_is_reframed_where_training_pictures_show_stature_or_no_walker(geis):
    assert not learn([np.pad(gei, [(n, 0), (0, 0)]) for n, gei in enumerate(geis[:30])]).framing
    assert learn(255 - geis[:5]) == learn(0 * geis[:5]) == PLAIN


def test_simulated_walkers_teach_which_way_real_ones_face(framed, real_data):
    for folder in sorted(real_data.glob("casia_a/*/00_1")):
        gei = Walk(folder)()
        np.testing.assert_array_equal(load(framed, gei), gei)
        np.testing.assert_array_equal(load(framed, gei[:, ::-1]), gei)


def test_a_saved_model_gives_a_reframed_gei_the_same_answer(tiny_run, geis):
    model, moved = odr_jax.load(tiny_run), np.pad(geis, [(0, 0), (9, 30), (40, 0)])[..., ::-1]
    # Scaling to the tiny size sees a little more black at the sides.
    errors = np.abs(model.features(moved) - model.features(geis)).max(axis=1)
    assert np.percentile(errors, 90) < 0.01
