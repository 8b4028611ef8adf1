import re

import numpy as np
import pytest

from odr_jax import parafac2
from odr_jax.errors import InputError
from odr_jax.parafac2 import Gram

GOOD = np.arange(30.0).reshape(5, 6)


def refused(message):
    return pytest.raises(InputError, match=re.escape(message))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (GOOD[:2], "the 2 rows of slices[1]. The largest rank possible is 2."),
        (Gram.of(GOOD[:2]), "the 2 rows of slices[1]"),
        (np.where(GOOD == 8, np.nan, GOOD), "slices[1] has nan at row 1, column 2"),
        (np.where(GOOD == 8, np.inf, GOOD), "slices[1] has inf at row 1, column 2"),
        (GOOD.T, "slices[1] has 5 columns, but slices[0] has 6"),
        (GOOD[0], "slices[1] has shape (6,)"),
        (GOOD[:0], "slices[1] has shape (0, 6)"),
        (GOOD * 1j, "slices[1] is not an array of real numbers"),
        ([[1, 2], [3]], "slices[1] is not an array of real numbers"),
        (Gram(GOOD, rows=5), "slices[1] is not a Gram matrix"),
        (Gram(np.triu(GOOD.T @ GOOD), rows=5), "slices[1] is not a Gram matrix"),
        (Gram(np.float32(GOOD.T @ GOOD), rows=5), "slices[1] is a Gram matrix in float32"),
    ],
)
def test_a_bad_slice_is_named(second, message):
    with refused(message):
        parafac2.fit([GOOD, second], 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"slices": []}, "slices is empty"),
        ({"slices": [GOOD.T], "rank": 6}, "5 columns to fit. The largest rank possible is 5."),
        ({"mask": np.arange(6) < 2}, "2 columns to fit. The largest rank possible is 2."),
        ({"mask": np.arange(6)}, "Give True or False for each of the 6 columns"),
        ({"mask": [True] * 5}, "Give True or False for each of the 6 columns"),
        ({"mask": [False] * 6}, "mask selects no column"),
        ({"rank": 0}, "rank is 0"),
        ({"restarts": -1}, "restarts is -1"),
        ({"max_iterations": 0}, "max_iterations is 0"),
        ({"tolerance": np.nan}, "tolerance is nan"),
        ({"start": "randm"}, "Did you mean random?"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with refused(message):
        parafac2.fit(**{"slices": [GOOD], "rank": 3} | arguments)


def test_slices_of_zeros_are_refused(slices):
    with refused("all zero"):
        parafac2.fit([0 * x for x in slices], 3)


def test_bad_input_to_a_model_is_refused(model, slices):
    with refused("has shape (24, 60). Give [60] or [60, samples]"):
        model.sketch(0, slices[0].T)
    with refused("has nan"):
        model.sketch(0, np.full(60, np.nan))
    with refused("at least 3 rows, and the 24 columns"):
        model.project(GOOD)


def test_each_kind_of_slice_points_to_what_it_offers(slices):
    model = parafac2.fit([Gram.of(slices[0]), *slices[1:]], 3)
    with refused("Use sketch_coefficients(0)"):
        model.reconstruct()
    with refused("Call sketch"):
        model.sketch_coefficients(1)
