"""The networks' architecture, fields and refusals."""

import jax
import numpy as np
import pytest
from scipy.signal import correlate

from odr_jax.models import CNN, GLCNN
from odr_jax.models.glcnn import split_bands

KEY = jax.random.key(0)
SMALL = {"num_outputs": 5, "filters": (4, 6, 8), "hidden": (16, 12)}
IMAGES = np.random.default_rng(0).random((3, 32, 12, 1), np.float32)


def shapes(module, *image_shape):
    images = np.zeros((2, *image_shape), np.float32)
    logits, variables = jax.eval_shape(module.init_with_output, KEY, images)
    return logits.shape, variables["params"]


def count(params):
    return sum(leaf.size for leaf in jax.tree.leaves(params))


@pytest.fixture(scope="module")
def variables():
    return jax.jit(GLCNN(**SMALL, gender_head=True).init)(KEY, IMAGES)


def test_parameter_counts():
    first, second, third = 7 * 7 * 32 + 32, 5 * 5 * 32 * 64 + 64, 3 * 3 * 64 * 128 + 128
    branch_to_hidden = 16 * 11 * 128 * 1024
    rest = 1024 + (1024 + 1) * 1024 + (1024 + 1) * 88
    cnn, glcnn = (count(shapes(network(88), 128, 88, 1)[1]) for network in (CNN, GLCNN))
    assert cnn == first + second + third + branch_to_hidden + rest
    assert glcnn == 4 * (first + second) + 2 * third + 2 * branch_to_hidden + rest


def test_parameter_names_are_those_in_saved_models(variables):
    assert set(variables) == {"params"}
    assert set(variables["params"]) == {
        *("global_conv1", "global_conv2", "global_conv3"),
        *("head_conv1", "head_conv2", "body_conv1", "body_conv2", "feet_conv1", "feet_conv2"),
        *("local_conv3", "hidden1", "hidden2", "age", "gender"),
    }
    assert all(set(layer) == {"kernel", "bias"} for layer in variables["params"].values())


@pytest.mark.parametrize(
    ("height", "rows"), [(128, [22, 48, 58]), (64, [11, 24, 29]), (8, [1, 3, 4])]
)
def test_bands_cover_the_image_in_the_papers_proportions(height, rows):
    images = jax.numpy.arange(float(height)).reshape(1, height, 1, 1)
    bands = split_bands(images)
    assert [band.shape[1] for band in bands] == rows
    np.testing.assert_array_equal(np.concatenate(bands, axis=1), images)


def test_the_network_is_section_3_2_written_out_in_scipy():
    module = GLCNN(5, filters=(2, 3, 4), hidden=(6, 7))
    image = np.random.default_rng(0).random((128, 88, 1), np.float32)
    logits, variables = jax.device_get(jax.jit(module.init_with_output)(KEY, image[None]))
    params = variables["params"]

    def leaky(units):
        return np.maximum(units, 0.01 * units)

    def stages(maps, *names):
        for kernel, bias in ((params[name]["kernel"], params[name]["bias"]) for name in names):
            padded = np.pad(maps, [(len(kernel) // 2,) * 2] * 2 + [(0, 0)])
            maps = np.dstack([correlate(padded, k, "valid") for k in np.moveaxis(kernel, 3, 0)])
            maps = np.pad(leaky(maps + bias), [(0, len(maps) % 2), (0, 0), (0, 0)], "edge")
            maps = maps.reshape(len(maps) // 2, 2, -1, 2, len(bias)).max(axis=(1, 3))
        return maps

    whole = stages(image, "global_conv1", "global_conv2", "global_conv3")
    bands = {"head": image[:22], "body": image[22:70], "feet": image[70:]}
    local = np.vstack([stages(x, f"{name}_conv1", f"{name}_conv2") for name, x in bands.items()])
    units = np.dstack([whole, stages(local, "local_conv3")[:16]]).ravel()
    for name in ("hidden1", "hidden2"):
        units = leaky(units @ params[name]["kernel"] + params[name]["bias"])
    expected = units @ params["age"]["kernel"] + params["age"]["bias"]
    np.testing.assert_allclose(logits[0], expected, atol=1e-4 * np.abs(expected).max())


def test_a_band_sees_only_its_own_rows(variables):
    module = GLCNN(**SMALL)
    capture = jax.jit(lambda x: module.apply(variables, x, capture_intermediates=True)[1])
    other_body = IMAGES.copy()
    other_body[:, 6:18] += 1
    before, after = (capture(images)["intermediates"] for images in (IMAGES, other_body))
    changed = {
        branch
        for branch in ("global", "head", "body", "feet")
        if not np.array_equal(*(seen[f"{branch}_conv2"]["__call__"] for seen in (before, after)))
    }
    assert changed == {"global", "body"}


@pytest.mark.parametrize("network", [CNN, GLCNN])
@pytest.mark.parametrize("image_shape", [(8, 8, 1), (9, 13, 2), (65, 47, 3), (224, 224, 3)])
def test_any_image_size(network, image_shape):
    assert shapes(network(**SMALL), *image_shape)[0] == (2, 5)


@pytest.mark.parametrize("stages", [1, 2, 4])
def test_any_number_of_stages(stages):
    module = GLCNN(5, filters=(4,) * stages, kernel_sizes=(3,) * stages)
    assert shapes(module, 21, 10, 1)[0] == (2, 5)


def test_an_empty_batch_gives_no_rows(variables):
    module = GLCNN(**SMALL | {"fast": True})
    assert jax.jit(module.apply)(variables, IMAGES[:0]).shape == (0, 5)


def test_both_heads_read_the_sown_features_and_gender_comes_last(variables):
    module = GLCNN(**SMALL, gender_head=True)
    logits, sown = module.apply(variables, IMAGES, mutable="intermediates")
    (features,) = sown["intermediates"]["features"]
    heads = [jax.device_get(variables["params"][name]) for name in ("age", "gender")]
    expected = np.hstack([np.asarray(features) @ head["kernel"] + head["bias"] for head in heads])
    np.testing.assert_allclose(logits, expected, atol=1e-6)


def test_dropout_acts_only_in_training_and_follows_its_key(variables):
    def logits(seed, train):
        rngs = {"dropout": jax.random.key(seed)}
        return GLCNN(**SMALL).apply(variables, IMAGES, train, rngs=rngs)

    assert np.array_equal(logits(0, False), logits(1, False))
    assert np.array_equal(logits(0, True), logits(0, True))
    assert not np.array_equal(logits(0, True), logits(1, True))


def test_activate_outputs_changes_the_age_logits_only(variables):
    module = GLCNN(**SMALL, gender_head=True)
    literal = module.clone(activate_outputs=True)
    expected = np.array(module.apply(variables, IMAGES))
    expected[:, :-1] = np.maximum(expected[:, :-1], module.slope * expected[:, :-1])
    np.testing.assert_allclose(literal.apply(variables, IMAGES), expected, rtol=1e-6)
    assert np.any(literal.apply(variables, IMAGES, True, rngs={"dropout": KEY})[:, :-1] == 0)


@pytest.mark.parametrize(
    ("fields", "image_shape", "message"),
    [
        ({}, (7, 20, 1), "at least 8×8"),
        ({}, (1, 128, 88), "channels last"),
        ({}, (128, 88), "height, width, channels"),
        ({"filters": (4, 6)}, (16, 16, 1), "one entry each"),
        ({"slope": -0.1}, (16, 16, 1), "negative"),
    ],
)
def test_refusals_say_what_to_change(fields, image_shape, message):
    with pytest.raises(ValueError, match=message):
        shapes(GLCNN(5, **fields), *image_shape)
