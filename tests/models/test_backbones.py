import jax
import numpy as np
import pytest

from odr_jax.errors import InputError
from odr_jax.models import (
    VGG16,
    DINOv2,
    DINOv2Encoder,
    SigLIP,
    Wav2Vec2Encoder,
    WhisperEncoder,
    vgg,
)


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def shapes(module, *inputs):
    return jax.eval_shape(module.init, jax.random.key(0), *inputs)["params"]


def some_weights(module, *inputs):
    return {"params": jax.tree.map(lambda x: noise(*x.shape) / 4, shapes(module, *inputs))}


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max(), rtol=0)


@pytest.mark.parametrize(
    ("module", "width", "gain"),
    [
        (DINOv2(5, gender_head=True, depth=1, width=16), 32, 30),
        (VGG16(5, gender_head=True, stage_filters=(4,) * 5, width=8), 8, 1),
    ],
)
def test_grey_is_repeated_and_gender_comes_last(module, width, gain):
    grey = noise(1, 56, 42, 1)
    variables = some_weights(module, grey)
    apply = jax.jit(lambda *inputs: module.apply(*inputs, mutable="intermediates"))
    logits, sown = jax.device_get(apply(variables, grey))
    assert_close(apply(variables, grey.repeat(3, axis=3))[0], logits)
    (features,) = sown["intermediates"]["features"]
    assert features.shape == (1, width) and features.any()
    for name, columns in {"age": logits[:, :5], "gender": logits[:, 5:]}.items():
        layer = variables["params"][name]
        assert_close(columns, gain * features @ layer["kernel"] + layer["bias"])


def test_the_published_sizes():
    def count(module):
        return sum(x.size for x in jax.tree.leaves(shapes(module, noise(1, 56, 56, 3))))

    assert count(VGG16(1000)) == 138_357_544
    # The file also has a mask token, and a position that is added to the class token on loading.
    assert count(DINOv2Encoder()) == 22_056_576 - 2 * 384


def test_adaptive_pooling_repeats_and_averages():
    assert (vgg._averaging(2) @ [0, 10]).tolist() == [0, 0, 0, 5, 10, 10, 10]
    assert (vgg._averaging(8) @ np.arange(8)).tolist() == [0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5]


def test_padding_does_not_change_a_recordings_states():
    encoder, samples = Wav2Vec2Encoder((1,), width=32, channels=8), noise(3, 2500)
    variables, apply = some_weights(encoder, samples), jax.jit(encoder.apply)
    (alone,), _ = apply(variables, 3 * samples[:1, :1360] + 1)
    samples[0, 1360:] = np.nan
    (states,), mask = jax.device_get(apply(variables, samples, np.array([1360, 1359, 0])))
    assert mask.sum(axis=1).tolist() == [4, 3, 0]
    assert_close(states[:1, :4], alone)
    assert not states[~mask].any()


def test_padding_does_not_change_a_spectrograms_states():
    encoder, spectra = WhisperEncoder((2,), width=16), noise(3, 12, 80)
    variables, apply = some_weights(encoder, spectra), jax.jit(encoder.apply)
    alone = [apply(variables, spectra[row, None, :end])[0][0, 0] for row, end in enumerate((7, 8))]
    spectra[0, 7:] = spectra[1, 8:] = np.nan
    (states,), mask = jax.device_get(apply(variables, spectra, np.array([7, 8, 12])))
    assert mask.sum(axis=1).tolist() == [4, 4, 6]
    assert_close(states[:2, :4], np.array(alone))


@pytest.mark.parametrize(
    ("module", "shape", "message"),
    [
        (DINOv2(3), (1, 128, 88, 1), "image_size=126,84"),
        (DINOv2(3), (1, 3, 28, 28), "channels last"),
        (DINOv2Encoder(layers=(0, 1)), (1, 28, 28, 3), "counting from 1"),
        (VGG16(3), (1, 64, 31, 3), "at least 32×32"),
        (SigLIP(3), (1, 154, 154, 3), "image_size=160,160"),
        (WhisperEncoder(), (1, 80, 3000), "features.log_mel"),
        (Wav2Vec2Encoder(), (1, 399), "at least 400"),
    ],
)
def test_unusable_inputs_are_refused(module, shape, message):
    with pytest.raises(InputError, match=message):
        shapes(module, noise(*shape))
