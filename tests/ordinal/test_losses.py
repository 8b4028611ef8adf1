import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, softmax

from odr_jax.ordinal import cross_entropy, odl, squared_emd

RANDOM = np.random.default_rng(0)
LOGITS = RANDOM.normal(0, 2, 9)
TARGETS = np.arange(9) < 4


def test_odl_by_hand():
    # Outputs (1/2, 1/2) against targets (1, 0): the softmaxes start at 1/2 and e / (e + 1).
    expected = 2 * math.log(2) + 10 * (0.5 - math.e / (math.e + 1)) ** 2
    assert odl(jnp.zeros(2), jnp.array([1, 0])) == pytest.approx(expected)


def test_squared_emd_grows_with_distance():
    first, second, third = np.eye(3)
    assert (squared_emd(first, second), squared_emd(first, third)) == (1, 2)


def test_cross_entropy_gradient_is_equation_8():
    outputs = expit(LOGITS)
    gradient = jax.grad(lambda o: cross_entropy(jax.scipy.special.logit(o), TARGETS))(outputs)
    np.testing.assert_allclose(gradient, -(TARGETS / outputs - ~TARGETS / (1 - outputs)), 1e-4)


def equation_9(predicted, target):
    ranks = range(len(target))
    return [2 * sum((predicted - target)[: j + 1].sum() for j in ranks[k:]) for k in ranks]


def test_emd_gradient_is_equation_9():
    predicted, target = RANDOM.dirichlet(np.ones(9), 2)
    gradient = jax.grad(squared_emd)(predicted, target)
    np.testing.assert_allclose(gradient, equation_9(predicted, target), atol=1e-6)


def test_odl_gradient_is_the_chain_rule_through_both():
    outputs = expit(LOGITS)
    predicted, target = softmax(outputs), softmax(TARGETS.astype(float))
    through_softmax = (np.diag(predicted) - np.outer(predicted, predicted)) @ equation_9(
        predicted, target
    )
    expected = outputs - TARGETS + 3 * through_softmax * outputs * (1 - outputs)
    np.testing.assert_allclose(jax.grad(odl)(LOGITS, TARGETS, 3.0), expected, atol=1e-6)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_huge_logits_stay_finite(dtype):
    logits = jnp.array([1e4, -1e4, 1e4, -1e4], dtype)
    loss, gradient = jax.value_and_grad(odl)(logits, jnp.array([1, 1, 0, 0]))
    assert loss == pytest.approx(2e4, rel=0.01)
    assert gradient.tolist() == [0, -1, 1, 0]


def test_any_batch_shape_gives_a_loss_a_sample():
    logits, targets = RANDOM.normal(size=(2, 3, 5)), RANDOM.random((2, 3, 5)) > 0.5
    one_by_one = jax.jit(jax.vmap(jax.vmap(odl)))(logits, targets)
    np.testing.assert_allclose(odl(logits, targets), one_by_one, rtol=1e-5)
    assert one_by_one.shape == (2, 3)
