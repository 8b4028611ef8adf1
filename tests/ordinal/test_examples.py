import doctest

import pytest

from odr_jax.ordinal import distributions, losses, scale


@pytest.mark.parametrize("module", [distributions, losses, scale])
def test_the_docstring_examples_run(module):
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)
