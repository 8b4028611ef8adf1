import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from odr_jax.inputs import Input, Preprocessor, cache
from odr_jax.inputs.gait import Gait
from odr_jax.inputs.modality import Signal

PIXELS = np.random.default_rng(0).integers(0, 256, (100, 8, 8, 1), np.uint8)
TINY = Preprocessor.for_pictures("gei", (8, 8))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ODR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def loads(monkeypatch):
    """The inputs that are loaded in this process."""
    loaded, load = [], Gait.load
    monkeypatch.setattr(Gait, "load", lambda self, x, **k: loaded.append(x) or load(self, x, **k))
    return loaded


def cached(sources, preprocessor=TINY):
    return preprocessor.cached({"gei": [None if x is None else Input(x) for x in sources]})


def test_pictures_prepared_by_several_processes_come_back_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "PART_SIZE", 40)
    files = [tmp_path / f"{place}.png" for place in range(100)]
    for file, image in zip(files, PIXELS, strict=True):
        Image.fromarray(image[..., 0]).save(file)
    order = np.random.default_rng(1).permutation(100)
    np.testing.assert_array_equal(cached(files).arrays["gei"][order], PIXELS[order])

    files[3].write_bytes(files[3].read_bytes()[:60])
    problems = cached([*files, tmp_path / "gone.png", tmp_path / "lost.png"]).problems
    assert list(problems) == [3, 100, 101]
    assert "gone.png" in problems[100] and "lost.png" in problems[101]


def test_only_new_content_is_computed(loads):
    cached(PIXELS[:60])
    arrays = cached([*PIXELS[70:40:-1], None, PIXELS[70]]).arrays["gei"]
    assert len(loads) == 60 + 11
    np.testing.assert_array_equal(arrays, [*PIXELS[70:40:-1], 0 * PIXELS[0], PIXELS[70]])


def test_rows_that_do_not_fit_in_memory_are_read_again(monkeypatch):
    monkeypatch.setattr(cache, "PART_SIZE", 15)
    monkeypatch.setattr(cache, "MEMORY_BYTES", 10 * PIXELS[0].nbytes)
    array, random = cached(PIXELS[:20]).arrays["gei"], np.random.default_rng(0)
    for rows in random.integers(0, 20, (30, 6)):
        np.testing.assert_array_equal(array[rows], PIXELS[rows])
        np.testing.assert_array_equal(array.take(rows[::-1]), PIXELS[rows[::-1]])


@pytest.mark.parametrize(("shape", "dtype"), [((256, 256, 3), "u1"), ((7,), "f4"), ((3, 2), "f8")])
def test_a_part_is_a_dataset_that_tfds_decodes_to_the_same_arrays(folder, shape, dtype):
    arrays = np.random.default_rng(0).uniform(0, 255, (3, *shape)).astype(dtype)
    inputs = list(map(Input, arrays))
    entries = cache.find_or_compute(
        "same", lambda xs: [Signal(x.source) for x in xs], inputs, "abc"
    )
    (info,) = folder.rglob("dataset_info.json")
    decoded = tfds.builder_from_directory(info.parent).as_data_source("rows")
    np.testing.assert_array_equal([record["values"] for record in decoded], arrays)
    read = np.array([entry.part.reader(entry.row) for entry in entries])
    np.testing.assert_array_equal(read, arrays, strict=True)


@pytest.mark.parametrize("damage", [lambda x: x[: len(x) // 2], lambda x: x[::-1], None])
def test_any_damaged_or_missing_file_is_rebuilt(folder, damage):
    cached(PIXELS[:5])
    for file in [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"]:
        file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
        np.testing.assert_array_equal(cached(PIXELS[:5]).arrays["gei"], PIXELS[:5])


def test_fits_share_all_the_arrays_that_their_framings_leave_alone(walkers, loads):
    geis = [np.asarray(Image.open(file)) for file in sorted(walkers.glob("GEI/*"))]
    sources = [*geis, geis[0][:, ::-1]]
    plain = Preprocessor.for_pictures("gei", (128, 88))
    first, second = (plain.fit({"gei": list(map(Input, x))}) for x in (geis[:30], geis[30:]))
    assert first != second
    loads.clear()
    for preprocessor in (first, second):
        np.testing.assert_array_equal(
            np.asarray(cached(sources, preprocessor).arrays["gei"])[-1, ..., 0], geis[0]
        )
    np.testing.assert_array_equal(np.asarray(cached(sources, plain).arrays["gei"])[..., 0], sources)
    assert len(loads) == 61 + 1


def test_a_walker_who_is_outside_the_unframed_crop_is_still_framed(walkers):
    geis = [np.asarray(Image.open(file)) for file in sorted(walkers.glob("GEI/*"))]
    fitted = Preprocessor.for_vectors(["pixels"]).fit({"gei": list(map(Input, geis))})
    prepared = cached([geis[0], np.pad(geis[0], [(9, 9), (0, 300)])], fitted)
    assert not prepared.problems
    np.testing.assert_array_equal(*np.asarray(prepared.arrays["pixels"]))


def test_a_file_that_is_edited_after_it_was_hashed_is_read_anew(tmp_path):
    Image.fromarray(PIXELS[0, ..., 0]).save(tmp_path / "a.png")
    inputs = {"gei": [Input(tmp_path / "a.png")]}
    assert inputs["gei"][0].digest
    Image.fromarray(PIXELS[1, ..., 0] // 64).save(tmp_path / "a.png")
    np.testing.assert_array_equal(TINY.cached(inputs).arrays["gei"], PIXELS[1:2] // 64)
    Image.fromarray(PIXELS[0, ..., 0]).save(tmp_path / "b.png")
    np.testing.assert_array_equal(cached([tmp_path / "b.png"]).arrays["gei"], PIXELS[:1])


def test_folds_share_the_crops_of_mixed_sizes_that_they_only_scale(real_data, tmp_path):
    random, files = np.random.default_rng(0), sorted(real_data.glob("utkface/*"))[::400]
    crops = [Input(Image.open(x).resize([int(random.integers(180, 220))] * 2)) for x in files]
    plain = Preprocessor.for_pictures("face", (24, 24), "none")
    unreadable = Input(tmp_path / "gone.jpg")
    first, second = (plain.fit({"face": [*x, unreadable]}) for x in (crops[:-4], crops[4:]))
    assert plain != first != second
    assert first.treats_alike(second, {"face": crops}, second.cached({"face": crops}).arrays)


def test_large_rows_are_read_by_several_threads_at_once(monkeypatch):
    monkeypatch.setattr(cache, "usable_cores", lambda: 3)
    monkeypatch.setattr(cache, "_BYTES_A_THREAD", 1)
    monkeypatch.setattr(cache, "MEMORY_BYTES", 30 * PIXELS[0].nbytes)
    array, random = cached([*PIXELS, None]).arrays["gei"], np.random.default_rng(0)
    expected = np.array([*PIXELS, 0 * PIXELS[0]])
    for count in (0, 1, 2, 100, 200):
        rows = random.integers(0, 101, count)
        np.testing.assert_array_equal(array[rows], expected[rows])


@pytest.mark.parametrize(("cost", "parts"), [(1, 1), (64, 4)])
def test_costly_inputs_are_split_into_parts_that_processes_can_share(monkeypatch, cost, parts):
    monkeypatch.setattr(Gait, "cost", lambda *_: cost)
    array = cached(PIXELS).arrays["gei"]
    assert len({entry.part for entry in array.entries.values()}) == parts
    np.testing.assert_array_equal(array, PIXELS)
