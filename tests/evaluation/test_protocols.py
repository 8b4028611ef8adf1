import numpy as np
import pytest

from odr_jax import InputError
from odr_jax.data.samples import Sample
from odr_jax.data.splits import Protocol


def sample(subject, age, file, split=None):
    return Sample(
        "", {"face": None}, str(subject), float(age), split=split, digests={"face": str(file)}
    )


def crowd(seed):
    """150 samples of up to 40 people, a few of which are copies of one file."""
    random = np.random.default_rng(seed)
    return [
        sample(random.integers(40), random.integers(80), random.integers(2000)) for _ in range(150)
    ]


def protocol(name="hold_out", seed=0, validation=0.2):
    return Protocol(name, test_fraction=0.25, validation_fraction=validation, folds=4, seed=seed)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", ["hold_out", "k_fold", "leave_one_out"])
def test_no_subject_or_file_is_in_two_parts(name, seed):
    samples = crowd(seed)
    folds, final = protocol(name, seed).splits(samples)
    for split in [*folds, final]:
        parts = split.parts().values()
        assert sorted(np.concatenate(list(parts))) == list(range(150))
        for key in (lambda s: s.subject, lambda s: s.digests["face"]):
            sets = [{key(samples[row]) for row in part} for part in parts]
            assert sum(map(len, sets)) == len(set().union(*sets))
    if folds:
        assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(150))
        assert len(final.test) == 0


def test_parts_have_their_share_of_people_from_every_age():
    samples = [sample(age, age, age) for age in range(80)]
    _, split = protocol().splits(samples)
    assert [len(part) for part in split.parts().values()] == [48, 12, 20]
    assert np.bincount(split.test // 20).tolist() == [5, 5, 5, 5]
    assert len(protocol("leave_one_out").splits(samples)[0]) == 80
    assert split.test.tolist() != protocol(seed=1).splits(samples)[1].test.tolist()


def test_the_datas_own_split_is_followed_without_its_leaks():
    samples = [sample(1, 5, "a", "train"), sample(2, 6, "b", "train"), sample(3, 7, "b", "test")]
    _, split = protocol(validation=0).splits(samples)
    assert (split.train.tolist(), split.test.tolist()) == ([0], [2])
    with pytest.raises(InputError, match='subject "1" is in test here and in train elsewhere'):
        protocol().splits([*samples, sample(1, 5, "c", "test")])


def test_too_few_people():
    with pytest.raises(InputError, match="Nobody is left to train on"):
        protocol().splits([sample(1, 5, "a"), sample(2, 6, "b")])
    with pytest.raises(InputError, match="2 people cannot fill 4 folds"):
        protocol("k_fold").splits([sample(1, 5, "a"), sample(2, 6, "b")])
