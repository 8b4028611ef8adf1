"""The published weights give PyTorch's results, to 1e-4 of the largest value."""

import jax
import numpy as np
import pytest

from odr_jax import features, models, pretrained
from odr_jax.errors import InputError

# From transformers: the first four values of the class token and of the last patch of `ripples`.
DINOV2_LAYER_2 = [
    [0.71189, -3.464368, -0.172637, -0.19566],
    [1.740985, 5.129411, 0.847551, -3.667002],
]
# The same, of the pooled output, and of the first and last state.
SIGLIP_POOLED = [0.18475, -0.423207, 0.776068, -0.65788]
WHISPER_LAYER_1 = [
    [0.43513, 0.154027, -0.320666, 0.563202],
    [-0.084907, -0.040063, 0.445517, 0.5747],
]


@pytest.fixture(scope="module")
def peer():
    pytest.importorskip("torch")
    return pytest.importorskip("benchmarks.torch_pretrained")


def published(name, depth=None):
    try:
        pretrained.locate(name)
    except InputError as error:
        pytest.skip(str(error))
    return pretrained.params(name, depth=depth)


def ripples(*shape):
    return np.sin(np.arange(np.prod(shape)) ** 1.5 / 1000).reshape(shape).astype(np.float32)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max(), rtol=0)


def states(params, layers, *inputs):
    encoder = pretrained.encoder(params, layers)
    return jax.device_get(jax.jit(encoder.apply)({"params": params}, *inputs))


def test_dinov2_gives_the_values_stored_from_transformers():
    found = states(published("dinov2", depth=3), [2], ripples(1, 70, 42, 3))
    assert_close(found[0, 0, [0, -1], :4], np.array(DINOV2_LAYER_2))


@pytest.mark.parametrize("size", [(154, 154), (14, 560)])
def test_dinov2_agrees_with_transformers(peer, size):
    params, images, layers = published("dinov2"), ripples(2, *size, 3), (6, 9, 12)
    assert_close(states(params, layers, images), peer.dinov2_states(peer.dinov2(), images, layers))


@pytest.mark.parametrize("size", [(224, 224), (160, 48)])
def test_siglip_agrees_with_transformers(peer, size):
    params, images, layers = published("siglip"), ripples(1, *size, 3), (10, 12)
    expected = peer.siglip_states(peer.siglip(), images, layers)
    for ours, theirs in zip(states(params, layers, images), expected, strict=True):
        assert_close(ours, theirs)


def test_whisper_and_its_spectrogram_agree_with_transformers(peer):
    samples = ripples(30 * 16_000) / 9
    found, _ = states(published("whisper", 2), (1, 2), features.log_mel(samples)[None])
    assert_close(found, peer.whisper_states(peer.whisper(depth=3), samples, (1, 2)))


def test_siglip_gives_the_values_stored_from_transformers():
    _, pooled = states(published("siglip"), [12], ripples(1, 32, 48, 3))
    assert_close(pooled[0, :4], np.array(SIGLIP_POOLED))


def test_whisper_gives_the_values_stored_from_transformers():
    spectra = features.log_mel(ripples(30 * 16_000) / 9)
    found, _ = states(published("whisper", depth=1), [1], spectra[None])
    assert_close(found[0, 0, [0, -1], :4], np.array(WHISPER_LAYER_1))


def test_padded_wav2vec2_agrees_with_unpadded_transformers(peer):
    params, samples, lengths = published("wav2vec2", 3), ripples(2, 16000) / 9, [16000, 9876]
    found, mask = states(params, (1, 3), samples, np.array(lengths))
    model = peer.wav2vec2(depth=3)
    for row, length in enumerate(lengths):
        expected = peer.wav2vec2_states(model, samples[row, None, :length], (1, 3))
        assert_close(found[:, row, mask[row]], expected[:, 0])


@pytest.mark.parametrize(
    ("shape", "fast"), [((128, 88, 1), True), ((256, 256, 3), True), ((64, 45, 3), False)]
)
def test_vgg16_agrees_with_pytorch(peer, shape, fast):
    age = {"kernel": np.zeros((4096, 1), np.float32), "bias": np.zeros(1, np.float32)}
    variables, images = {"params": published("vgg16") | {"age": age}}, ripples(1, *shape)
    module = models.VGG16(1, fast=fast)
    _, sown = jax.jit(lambda *inputs: module.apply(*inputs, mutable="intermediates"))(
        variables, images
    )
    expected = peer.vgg16_features(peer.vgg16_weights(), images).numpy()
    assert_close(sown["intermediates"]["features"][0], expected)
