"""The dense products against NumPy's in float64."""

import re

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


def test_a_sum_of_int8_products_may_exceed_int32():
    ones = np.ones((2, 2**18), np.float32)
    np.testing.assert_allclose(jax.jit(product("int8"))(ones, ones.T), 2**18, rtol=1e-4)


@pytest.mark.parametrize(
    ("precision", "narrow", "wide"), [("bfloat16", "bf16", "f32"), ("int8", "i8", "i32")]
)
def test_only_the_forms_that_xla_runs_fast_are_used(precision, narrow, wide):
    def types(rows):
        program = jax.jit(product(precision)).lower(INPUTS[:rows], KERNEL).as_text()
        lines = [line for line in program.splitlines() if "stablehlo.dot_general" in line]
        return {tuple(re.findall(r"x([a-z]+\d+)>", line)) for line in lines}

    assert types(4) == {(narrow, narrow, wide)}
    assert not types(1)
