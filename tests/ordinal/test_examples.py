import doctest

import pytest

from odr_jax.ordinal import losses, scale


@pytest.mark.parametrize("module", [losses, scale])
def test_the_docstring_examples_run(module):
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)
