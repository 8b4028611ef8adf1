from itertools import islice

import numpy as np
import pytest

from odr_jax.data.walkers import samples, simulate, simulate_frames
from odr_jax.errors import InputError
from odr_jax.features import gei


@pytest.fixture(scope="module")
def crowd():
    return list(simulate(1000, seed=0))


def mean_gei(age, gender="male"):
    return np.mean([gei(simulate_frames(age, gender, seed)) for seed in range(16)], axis=0)


def test_a_walker_has_plain_labels_and_an_8_bit_gei(crowd):
    walker = crowd[0]
    assert type(walker.age) is int
    assert walker.gender in ("female", "male")
    assert (walker.gei.dtype, walker.gei.shape) == (np.uint8, (128, 88))


def test_every_gei_is_centred_and_fills_the_height(crowd):
    images = np.stack([walker.gei for walker in crowd])
    assert (images[:, 30:60, 44] > 127).all()
    assert images[:, 0].any(axis=1).all()
    assert images[:, -1].any(axis=1).all()


def test_a_walker_depends_only_on_the_seed_and_its_place(crowd):
    for again, walker in zip(islice(simulate(10**12, seed=0), 5), crowd[:5], strict=True):
        assert (again.age, again.gender) == (walker.age, walker.gender)
        np.testing.assert_array_equal(again.gei, walker.gei)


def test_no_walker_repeats_within_a_seed_or_across_seeds(crowd):
    walkers = [*crowd, *simulate(5, seed=1)]
    assert len({walker.gei.tobytes() for walker in walkers}) == len(walkers)


def test_ages_and_genders_follow_oulp_age(crowd):
    ages = np.array([walker.age for walker in crowd])
    assert ages.min() == 2
    assert ages.max() <= 90
    shares = np.histogram(ages, [0, 10, 20, 30, 40, 50, 60, 91])[0] / len(ages)
    np.testing.assert_allclose(shares, [0.139, 0.238, 0.241, 0.154, 0.154, 0.043, 0.031], atol=0.03)
    assert np.mean([walker.gender == "male" for walker in crowd]) == pytest.approx(0.5, abs=0.05)


def test_frames_are_binary_and_repeatable():
    frames = simulate_frames(30, "female", seed=3)
    assert (frames.dtype, frames.shape[1:]) == (bool, (128, 88))
    np.testing.assert_array_equal(frames, simulate_frames(30, "female", seed=3))


@pytest.mark.parametrize(("age", "share"), [(3, 0.183), (7, 0.154), (11, 0.138), (25, 0.126)])
def test_the_head_takes_its_share_of_the_stature(age, share):
    front = mean_gei(age)[:32, :44].sum(axis=1)
    chin = np.diff(front).argmin() + 1  # where the profile falls back to the throat
    assert chin / 128 == pytest.approx(share, abs=0.012)


def test_the_old_are_stouter_stoop_and_take_shorter_steps():
    young, old = mean_gei(22), mean_gei(80)

    def head_column(image):
        return np.average(np.arange(88), weights=image[:14].sum(axis=0))

    def stride(image):
        return (image[-10:].max(axis=0) > 0.05).sum()

    assert old[40:60].sum() > 1.1 * young[40:60].sum()
    assert head_column(old) < head_column(young) - 3
    assert stride(old) < 0.9 * stride(young)


def test_ridge_learns_age_and_gender_but_adults_overlap(crowd):
    images = np.stack([walker.gei for walker in crowd]) / 255
    pixels = images.reshape(-1, 64, 2, 44, 2).mean(axis=(2, 4)).reshape(len(crowd), -1)
    labels = np.array([(walker.age, walker.gender == "male") for walker in crowd])
    (train, test), (known, truth) = (
        np.split(pixels - pixels.mean(0), [750]),
        np.split(labels, [750]),
    )

    weights = np.linalg.solve(train @ train.T + 10 * np.eye(len(train)), known - known.mean(0))
    age, male = (test @ train.T @ weights + known.mean(0)).T

    errors = abs(age - truth[:, 0])
    assert errors.mean() < 0.48 * abs(np.median(known[:, 0]) - truth[:, 0]).mean()
    assert errors[truth[:, 0] >= 20].mean() > 3.5
    assert ((male > 0.5) == truth[:, 1]).mean() > 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulate(-1, seed=0), "count"),
        (lambda: simulate(1, seed=-1), "seed"),
        (lambda: simulate_frames(120, "male", seed=0), "2 to 90"),
        (lambda: simulate_frames(30, "Female", seed=0), "Did you mean female"),
    ],
)
def test_impossible_requests_are_refused_at_once(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_walkers_made_in_crowds_are_the_same(monkeypatch):
    monkeypatch.setattr("odr_jax.data.walkers._CROWD", 2)
    for sample, walker in zip(samples(5, 3), simulate(5, 3), strict=True):
        np.testing.assert_array_equal(sample.inputs["gei"].source, walker.gei)
