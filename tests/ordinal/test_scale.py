import jax
import numpy as np
import pytest

from odr_jax import InputError
from odr_jax.ordinal import RankScale, class_probabilities


def round_trip(scale, ages):
    return np.asarray(scale.decode(scale.encode(np.array(ages)).astype(float)))


def test_ages_with_gaps_and_no_zero_come_back_unshifted():
    ages = [18, 19, 25, 60]
    scale = RankScale.from_ages(np.array(ages))
    assert (scale.first, scale.count) == (18, 43)
    assert round_trip(scale, ages).tolist() == ages
    assert scale.encode(np.array(19)).tolist() == [True] + [False] * 41


@pytest.mark.parametrize("step", [0.1, 0.25, 0.5, 1.0, 2.0, 5.0])
def test_any_age_is_decoded_within_half_a_step(step):
    ages = np.append(np.random.default_rng(0).uniform(0, 100, 300), 2.5)
    decoded = round_trip(RankScale.from_ages(ages, step), ages)
    assert np.abs(decoded - ages).max() <= step / 2 + 1e-4
    assert decoded.min() >= 0


def test_ages_beyond_the_scale_take_its_ends():
    scale = RankScale.from_ages(np.array([25, 30]), youngest=20.0, oldest=40.0)
    assert round_trip(scale, [3, 99]).tolist() == [20, 40]


def test_numpy_is_answered_exactly_and_without_a_device():
    scale, ages = RankScale(0.1, 0.1, 900), np.array([0.1, 70.15 - 1e-9, 70.15 + 1e-9])
    with jax.transfer_guard("disallow_explicit"):
        targets = scale.encode(ages)
        decoded = scale.decode(targets.astype(np.float32))
        assert scale.decode(targets[0].astype(float)) == 0.1
        assert type(scale.encode(ages[0])) is type(targets) is type(decoded) is np.ndarray
    np.testing.assert_array_equal(decoded, scale.ranks[[0, 700, 701]])


def test_jax_is_answered_by_jax_and_can_be_traced():
    scale, ages = RankScale(18.0, 0.5, 9), jax.numpy.array([[18.2, 19.3], [21.0, 40.0]])

    def decoded(ages):
        return scale.decode(scale.encode(ages).astype(float))

    for function in (decoded, jax.jit(decoded), jax.vmap(decoded)):
        assert isinstance(function(ages), jax.Array) and function(ages).dtype == np.float32
        assert function(ages).tolist() == [[18, 19.5], [21, 22]]


def test_equal_ages_are_refused():
    with pytest.raises(InputError, match=r"All training ages are equal \(30\)"):
        RankScale.from_ages(np.array([30, 30]))


def test_rising_exceedance_still_gives_a_distribution():
    np.testing.assert_allclose(class_probabilities(np.array([0.3, 0.6])), [0.4, 0.3, 0.3], 1e-6)


def test_the_median_of_the_distribution_is_the_decoded_age():
    scale = RankScale(10.0, 2.0, 12)
    exceedance = np.random.default_rng(1).random((200, 11))
    probabilities = np.asarray(class_probabilities(exceedance))
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)
    medians = scale.ranks[(probabilities.cumsum(axis=1) < 0.5).sum(axis=1)]
    np.testing.assert_array_equal(medians, scale.decode(exceedance))
