import jax
import numpy as np
import pytest

from benchmarks import numpy_cortical
from odr_jax.errors import InputError
from odr_jax.features import constant_q, cortical, resample

RATE = 16_000
RATES = [-32, -16, -8, -4, -2, 2, 4, 8, 16, 32]
SCALES = [0.25, 0.5, 1, 2, 4, 8]


def voice(seconds, pitch=140):
    """Syllables of gliding harmonics, over a little noise."""
    time = np.arange(int(seconds * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(pitch * (1 + 0.2 * np.sin(5 * time))) / RATE
    harmonics = sum(np.sin(k * phase) / k for k in range(1, 30))
    noise = np.random.default_rng(0).normal(0, 0.02, len(time))
    return (0.2 * (harmonics * np.sin(9 * time) ** 2 + noise)).astype(np.float32)


def distance(ours, theirs):
    return np.linalg.norm(np.subtract(ours, theirs)) / np.linalg.norm(theirs)


@pytest.mark.parametrize("seconds", [0.25, 2.3])
def test_agrees_with_plain_numpy(seconds):
    features = cortical(voice(seconds), RATE)
    assert (features.shape, features.dtype) == ((7680,), np.float32)
    assert distance(features, numpy_cortical.cortical(voice(seconds), RATE)) < 0.03


@pytest.mark.parametrize("length", [5119, 5120, 5121, 40_000])  # around the end of a block
def test_the_spectrogram_has_no_seams(length):
    wave = np.random.default_rng(0).standard_normal(length, np.float32)
    expected = numpy_cortical.power_spectrogram(wave)
    np.testing.assert_allclose(constant_q.power_spectrogram(wave), expected, rtol=2e-3, atol=1e-5)


@pytest.mark.parametrize("channel", [0, 15, 16, 53, 90, 111, 126])
def test_a_tone_peaks_in_its_channel(channel):
    tone = np.sin(2 * np.pi * 44.9 * 2 ** (channel / 16) * np.arange(22_050) / 22_050)
    power = constant_q.power_spectrogram(tone.astype(np.float32))[130]
    assert power.argmax() == channel
    assert power.max() == pytest.approx(1, rel=0.01)
    assert np.reshape(cortical(tone, 22_050), (128, -1)).max(axis=1).argmax() == channel


@pytest.mark.parametrize(
    ("rate", "scale"), [(2, 0.25), (-2, 2), (-4, 1), (8, 4), (16, 2), (-16, 0.5), (32, 1), (-32, 2)]
)
def test_a_ripple_peaks_at_its_rate_direction_and_scale(rate, scale):
    time, octaves = np.arange(2 * RATE)[:, None] / RATE, np.arange(16 * 5) / 16
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, len(octaves))
    carriers = np.sin(2 * np.pi * 4 * 44.9 * 2**octaves * time + phases)
    envelopes = 1 + 0.9 * np.cos(2 * np.pi * (rate * time + scale * octaves))
    features = np.reshape(cortical((carriers * envelopes).sum(axis=1), RATE), (128, 10, 6))
    peak = np.unravel_index(features[80:104].sum(axis=0).argmax(), (10, 6))
    assert peak == (RATES.index(rate), SCALES.index(scale))


def test_loudness_offset_and_sample_type_do_not_matter():
    wave = voice(1)
    for same in (wave / 10, wave + 0.3, (wave * 32767).astype(np.int16), wave.tolist()):
        assert distance(cortical(same, RATE), cortical(wave, RATE)) < 1e-4


@pytest.mark.parametrize("rate", [8000, 22_050, 44_100, 48_000])
def test_the_sample_rate_does_not_matter(rate):
    wave = resample(resample(voice(1), RATE, 6000), 6000, RATE)
    assert distance(cortical(resample(wave, RATE, rate), rate), cortical(wave, RATE)) < 0.005


def test_the_place_in_a_block_does_not_matter():
    early, late = np.pad(voice(2), (0, 9001)), np.pad(voice(2), (9001, 0))
    assert distance(cortical(early, RATE), cortical(late, RATE)) < 0.015


def test_only_the_first_30_seconds_count():
    wave = np.tile(voice(1), 30)
    longer = np.append(wave, np.full(RATE, np.nan, np.float32))
    np.testing.assert_array_equal(cortical(longer, RATE), cortical(wave, RATE))


def test_a_new_length_compiles_nothing():
    cortical(voice(1), RATE)
    with jax.no_tracing(True):
        for seconds in (0.3, 1.01, 4.7):
            cortical(voice(seconds), RATE)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.zeros(RATE), RATE, "silent"),
        (np.full(RATE, 128, np.uint8), RATE, "silent"),
        (np.resize([-1, 0, 1], RATE) / 32768, RATE, "silent"),
        (np.append(voice(1), np.float32("nan")), RATE, "NaN"),
        (voice(0.1), RATE, "too short"),
        ([], RATE, "too short"),
        (voice(1), 7999, "from 8000 to 384000"),
        (voice(1), 384_001, "from 8000 to 384000"),
        (np.ones((RATE, 2)), RATE, "one channel"),
    ],
)
def test_refuses_what_is_not_usable_sound(samples, rate, cause):
    with pytest.raises(InputError, match=cause):
        cortical(samples, rate)
