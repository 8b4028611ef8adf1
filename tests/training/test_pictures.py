import numpy as np
import pytest

from odr_jax.training.batches import Batches, Examples
from odr_jax.training.pictures import Remembered

PIXELS = np.random.default_rng(0).integers(0, 256, (20, 3, 2, 1), np.uint8)


class Counted:
    def __init__(self):
        self.read = []

    def __getitem__(self, rows):
        self.read += list(rows)
        return PIXELS[rows]


@pytest.mark.parametrize(("room", "read_again"), [(1000, 0), (7, 13)])
def test_pictures_are_read_once_as_far_as_they_fit(room, read_again):
    source = Counted()
    pictures = Remembered(source, len(PIXELS), most_bytes=room * PIXELS[0].nbytes)
    for rows in np.random.default_rng(1).integers(0, 20, (40, 6)):
        np.testing.assert_array_equal(pictures[rows], PIXELS[rows])
    source.read.clear()
    np.testing.assert_array_equal(pictures[np.arange(20)], PIXELS)
    assert len(source.read) == read_again


def test_the_parts_of_a_batch_make_up_the_whole_and_read_only_their_own_pictures():
    source, labels = Counted(), np.arange(20.0)
    batches = Batches(Examples(source, labels, labels % 2, np.arange(17)), 10, 12, seed=0)
    halves = [batches.part(1, places) for places in (slice(0, 6), slice(6, 12))]
    assert len(source.read) == 12
    for whole, *parts in zip(batches[1], *halves, strict=True):
        np.testing.assert_array_equal(np.concatenate(parts), whole)
