"""The dense products against NumPy's in float64."""

import jax
import numpy as np
import pytest

from odr_jax import kernels

RANDOM = np.random.default_rng(0)
# Columns and rows of very different sizes need their own scales, and zeros have none.
SIZES = np.array([[1e3, 1, 1e-3, 0]], np.float32)
KERNEL = RANDOM.standard_normal((4096, 4), np.float32) * SIZES
INPUTS = RANDOM.standard_normal((4, 4096), np.float32) * SIZES.T


def product(precision):
    if precision == "float32":
        return lambda x, kernel: kernels.dot_general(x, kernel, (((1,), (0,)), ((), ())))
    return lambda x, kernel: kernels.packed_product(x, kernels.pack(kernel, precision))


@pytest.mark.parametrize(("rows", "height"), [(1, 4096), (1, 768), (4, 768)])
@pytest.mark.parametrize(
    ("precision", "rounding"), [("float32", 2e-6), ("bfloat16", 1e-2), ("int8", 4e-2)]
)
def test_each_output_is_within_its_own_rounding(precision, rounding, rows, height):
    inputs, kernel = INPUTS[:rows, :height], KERNEL[:height]
    found = jax.jit(product(precision))(inputs, kernel)
    usual_size = np.sqrt(height) * SIZES.T[:rows] * SIZES
    assert found.dtype == np.float32
    assert (np.abs(found - inputs.astype(float) @ kernel) <= rounding * usual_size).all()


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_row_gets_the_same_alone_and_in_a_batch(precision):
    compiled = jax.jit(product(precision))
    alone, together = compiled(INPUTS[:1], KERNEL), compiled(INPUTS, KERNEL)[:1]
    np.testing.assert_allclose(alone, together, rtol=1e-4)
