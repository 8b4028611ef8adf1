import numpy as np
import pytest

from odr_jax.errors import InputError
from odr_jax.features import mix_noise, resample
from odr_jax.features.waveforms import bandwidth, without_long_pauses


def tone(frequency, rate):
    return np.sin(2 * np.pi * frequency * np.arange(rate) / rate)


@pytest.mark.parametrize("new_rate", [8000, 16_000, 22_050])
def test_resampling_keeps_a_tone(new_rate):
    wave = resample(tone(440, 16_000), 16_000, new_rate)
    assert wave.dtype == np.float32
    np.testing.assert_allclose(wave[100:-100], tone(440, new_rate)[100:-100], atol=1e-3)


def test_resampling_drops_what_the_new_rate_cannot_hold():
    assert np.abs(resample(tone(6000, 44_100), 44_100, 8000)[100:-100]).max() < 1e-3


@pytest.mark.parametrize("snr_db", [-5, 0, 20.5])
def test_noise_is_added_at_the_ratio_asked_for(snr_db):
    wave, noise = tone(440, 8000), np.random.default_rng(0).integers(-9000, 9000, 700, np.int16)
    added = mix_noise(wave, noise, snr_db, 3) - wave
    assert 10 * np.log10(np.mean(wave**2) / np.mean(added**2)) == pytest.approx(snr_db, abs=1e-3)


@pytest.mark.parametrize("offset", [1, 7])
def test_noise_starts_at_the_offset_and_loops(offset):
    added = mix_noise(np.ones(7), [1, 2, 3], 0, offset) - 1
    np.testing.assert_allclose(added / added.min(), [2, 3, 1, 2, 3, 1, 2], rtol=1e-5)


@pytest.mark.parametrize("noise", [[], np.zeros(5)])
def test_refuses_silent_noise(noise):
    with pytest.raises(InputError, match="noise is silent"):
        mix_noise(np.ones(7), noise, 10, 0)


@pytest.mark.parametrize("background", [0, 0.001, 0.03])
def test_half_a_second_of_each_pause_is_kept(background):
    word, pause = tone(220, 8000), np.random.default_rng(0).normal(0, background, 3 * 8000)
    assert len(without_long_pauses(np.r_[pause, word, pause, word], 8000)) == 3.5 * 8000
    assert len(without_long_pauses(np.r_[word, pause[:4000], word], 8000)) == 2.5 * 8000


@pytest.mark.parametrize("rate", [8000, 11_025, 16_000, 44_100])
def test_the_bandwidth_is_that_of_the_lowest_rate_that_a_sound_has_had(rate):
    hiss = np.random.default_rng(0).normal(size=rate)
    for samples, stored_at in (hiss, rate), (resample(hiss, rate, 48_000), 48_000):
        assert bandwidth(samples, stored_at) == pytest.approx(min(rate / 2, 8000), rel=0.15)
