"""The public way from a path to batches."""

import dataclasses

import numpy as np
import pytest
from PIL import Image

from odr_jax import InputError, data
from odr_jax.inputs import Input, Preprocessor


def sequences(count=10, shape=(3, 4, 4, 2)):
    """Each input is filled with its sample's age."""
    return data.Dataset.from_samples(
        data.Sample(f"s{n}", {"clip": Input(np.full(shape, n, "f4"))}, f"p{n // 2}", (n, n))
        for n in range(count)
    )


def test_a_folder_is_recognised_indexed_and_joined(walkers, people, read_rows):
    gait, others = data.load(walkers), data.load(people)
    assert repr(gait).startswith("<Dataset: 60 simulated samples, 60 subjects, ages")
    row = read_rows(people)[5]
    assert others[5][2:5] == (row["subject"], (float(row["age"]),) * 2, "female")
    assert others[-1].inputs["speech"].source == people.parent / "47.wav"
    assert list(others[others.columns["quality"] == "high"][:2].ids) == ["s1", "s3"]

    both = gait + others
    assert (len(both), both.simulated, list(both.inputs)) == (108, True, ["gei", "face", "speech"])
    assert both.has("gei").tolist() == [True] * 60 + [False] * 48
    np.testing.assert_array_equal(both.ages, [*gait.ages, *others.ages])


@pytest.mark.parametrize("seed", range(3))
def test_a_split_keeps_people_apart_even_across_joined_datasets(people, seed):
    first, second = data.load(people)[::2], data.load(people)[1::2]
    shouting = dataclasses.replace(second, subjects=np.array([s.upper() for s in second.subjects]))
    train, test = (first + shouting).split(0.25, seed)
    assert (len(train), len(test)) == (36, 12)
    assert set(train.subjects).isdisjoint(test.subjects)


def test_a_split_follows_the_datas_own_and_needs_subjects(walkers, tmp_path):
    assert list(data.load(walkers).split()[1].ids) == [f"{n:08}" for n in range(2, 61, 2)]
    files = sorted(walkers.glob("GEI/*"))[:10]
    (tmp_path / "m.csv").write_text("gei,age\n" + "".join(f"{file},30\n" for file in files))
    with pytest.raises(InputError, match="one_row_per_subject=True"):
        data.load(tmp_path / "m.csv").split()
    assert len(data.load(tmp_path / "m.csv", one_row_per_subject=True).split()[1]) == 2
    with pytest.raises(InputError, match="not recognised"):
        data.load(tmp_path)


def test_an_age_is_the_middle_of_its_bounds():
    dataset = data.Dataset.from_samples(data.Sample("", {}, "", x) for x in [(20, 29), (7, 7)])
    np.testing.assert_array_equal(dataset.ages, [24.5, 7])


@pytest.mark.parametrize(("size", "devices"), [(4, 1), (4, 3), (10, 4), (99, 1)])
def test_each_epoch_has_every_sample_once_in_batches_of_one_shape(size, devices):
    batches = data.batches(sequences(), None, size, epochs=2, seed=1, devices=devices)
    seen = np.concatenate([batch.ages[batch.mask] for batch in batches]).reshape(2, 10)
    assert (np.sort(seen) == np.arange(10)).all() and (seen[0] != seen[1]).any()
    for step, batch in enumerate(batches):
        assert batch.inputs.shape == (-(-min(size, 10) // devices) * devices, 3, 4, 4, 2)
        np.testing.assert_array_equal(batch.inputs[:, 0, 0, 0, 0], batch.ages)
        np.testing.assert_allclose(batch.weights, batch.mask / batch.mask.sum())
        np.testing.assert_equal(batches[step], batch)


def test_weights_share_out_a_batchs_loss():
    weighted = dataclasses.replace(sequences(3), weights=np.array([1.0, 3, 4]))
    assert data.batches(weighted, None, 2, seed=None)[0].weights.tolist() == [0.25, 0.75]


def test_batches_hold_the_files_pixels(walkers):
    dataset = data.load(walkers)[:5]
    batch = data.batches(dataset, Preprocessor.for_pictures("gei", (128, 88)), 5, seed=None)[0]
    files = [np.asarray(Image.open(given.source)) for given in dataset.inputs["gei"]]
    np.testing.assert_array_equal(batch.inputs[..., 0], files)
    with pytest.raises(InputError, match="Give a preprocessor"):
        data.batches(dataset, None, 5)
    with pytest.raises(InputError, match="no face"):
        data.batches(dataset, Preprocessor.for_pictures("face", (32, 32)), 5)


def test_samples_written_by_hand_are_read_as_a_manifest_is(walkers):
    file = walkers / "GEI/00000001.png"
    dataset = data.Dataset.from_samples(
        [
            data.Sample(1, {"gei": str(file)}, 7, 25, "Male", "Test"),
            data.Sample(2, {"gei": np.zeros((8, 8))}, "7.0", (30, 39), None, None),
        ]
    )
    assert [list(x) for x in (dataset.subjects, dataset.parts)] == [["7", "7"], ["test", ""]]
    np.testing.assert_array_equal([dataset.males, dataset.ages], [[1, np.nan], [25, 34.5]])
    assert dataset[0].inputs["gei"].source == file


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"gender": 1}, "ambiguous"),
        ({"part": "holdout"}, "unknown"),
        ({"age_bounds": (40, 30)}, "least and the most"),
        ({"weight": 0}, "weight is 0"),
        ({}, "no age to train on"),
    ],
)
def test_a_faulty_sample_is_named(fields, cause):
    with pytest.raises(InputError, match=f"anna: .*{cause}"):
        sample = data.Sample("anna", {"clip": np.ones(3)}, **fields)
        data.batches(data.Dataset.from_samples([sample]), None, 1)
