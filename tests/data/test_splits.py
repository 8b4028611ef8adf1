import numpy as np
import pytest

from odr_jax import InputError
from odr_jax.data import Dataset, Sample
from odr_jax.data.splits import Protocol
from odr_jax.inputs import Input


def sample(subject, age, file, part=""):
    return Sample("", {"face": Input(np.array(str(file)))}, str(subject), (age, age), part=part)


def crowd(seed):
    """150 samples of up to 40 people, a few of which are copies of one file."""
    random = np.random.default_rng(seed)
    return [
        sample(random.integers(40), random.integers(80), random.integers(2000)) for _ in range(150)
    ]


def splits(samples, name="hold_out", validation=0.2, **settings):
    return Protocol(name, 0.25, validation, 4, **settings).splits(Dataset.from_samples(samples))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", ["hold_out", "k_fold", "leave_one_out"])
def test_no_subject_or_file_is_in_two_parts(name, seed):
    samples = crowd(seed)
    folds, final = splits(samples, name, seed=seed)
    for split in [*folds, final]:
        parts = split.parts().values()
        assert sorted(np.concatenate(list(parts))) == list(range(150))
        for key in (lambda s: s.subject, lambda s: s.inputs["face"].digest):
            sets = [{key(samples[row]) for row in part} for part in parts]
            assert sum(map(len, sets)) == len(set().union(*sets))
    if folds:
        assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(150))
        assert len(final.test) == 0


def test_parts_have_their_share_of_people_from_every_age():
    samples = [sample(age, age, age) for age in range(80)]
    _, split = splits(samples)
    assert [len(part) for part in split.parts().values()] == [48, 12, 20]
    assert np.bincount(split.test // 20).tolist() == [5, 5, 5, 5]
    assert len(splits(samples, "leave_one_out")[0]) == 80
    assert split.test.tolist() != splits(samples, seed=1)[1].test.tolist()


def test_the_datas_own_split_is_followed_without_its_leaks():
    samples = [sample(1, 5, "a", "train"), sample(2, 6, "b", "train"), sample(3, 7, "b", "test")]
    _, split = splits(samples, validation=0)
    assert (split.train.tolist(), split.test.tolist()) == ([0], [2])
    with pytest.raises(InputError, match='subject "1" is in test here and in train at'):
        splits([*samples, sample(1, 5, "c", "test")])


def test_a_person_who_is_linked_to_a_test_subject_is_wholly_left_out_of_training():
    # Subject 2 shares a file with test subject 4, and subject 3 shares another with subject 2.
    trained = [(1, "a"), (2, "b"), (2, "c"), (3, "c"), (3, "d")]
    samples = [sample(who, 9, file, "train") for who, file in trained] + [sample(4, 9, "b", "test")]
    _, split = splits(samples, validation=0)
    assert (split.train.tolist(), split.test.tolist()) == ([0], [5])


@pytest.mark.parametrize("name", ["k_fold", "leave_one_out", "random_k_fold"])
def test_a_marked_test_part_can_take_the_place_of_folds(name):
    samples = [sample(n, n, n, "test" if n < 3 else "") for n in range(12)]
    folds, final = splits(samples, name, own_split=True)
    assert (folds, final.test.tolist()) == ([], [0, 1, 2])
    assert splits(samples, name)[0] and splits(samples[3:], name, own_split=True)[0]


def test_the_datas_own_test_rows_do_not_sway_who_validates():
    trained = [sample(n, 20 + n % 3, n, "train") for n in range(30)]
    drawn = {
        tuple(
            splits([*trained, *(sample(f"t{n}", age, (n, age), "test") for n in range(age))])[
                1
            ].validation
        )
        for age in (1, 21, 90)
    }
    assert [len(rows) for rows in drawn] == [6]


def test_too_few_people():
    with pytest.raises(InputError, match="Nobody is left to train on"):
        splits([sample(1, 5, "a"), sample(2, 6, "b")])
    with pytest.raises(InputError, match="2 people cannot fill 4 folds"):
        splits([sample(1, 5, "a"), sample(2, 6, "b")], "k_fold")
