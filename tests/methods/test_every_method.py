"""One suite over all methods and modalities: `fit`, `predict` and saving mean the same for each."""

import csv
import io
import shutil
import wave

import numpy as np
import pytest
from PIL import Image, ImageOps

import odr_jax
from odr_jax import registry

SMALL = {"data__image_size": "24,16", "nystroem__landmarks": 12, "network__filters": "2,2,2"}
SMALL |= {"network__hidden": 8, "train__epochs": 1, "data__alignment": "none"}
ON_PIXELS = ("network", "svr", "gpr")
CASES = [
    (method, modalities)
    for method in registry.METHODS
    for modalities in ["gei", "face", *["speech", "gei,face,speech"] * (method not in ON_PIXELS)]
]
PEOPLE, TESTED = 24, 6


def reframed(gei, random):
    """With other margins, at another size, or facing the other way."""
    gei = ImageOps.expand(gei, tuple(random.integers(0, 30, 4).tolist()))
    gei = gei.resize([round(side * random.uniform(0.7, 1.3)) for side in gei.size])
    return ImageOps.mirror(gei) if random.random() < 0.5 else gei


def write_inputs(folder, name, gei, face, voice):
    gei.save(folder / f"{name}-gei.png")
    face.save(folder / f"{name}-face.png")
    samples, rate = voice
    with wave.open(str(folder / f"{name}.wav"), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return f"{name}-gei.png,{name}-face.png,{name}.wav"


@pytest.fixture(scope="module")
def mixed(real_data, walkers, people, tmp_path_factory):
    """Two manifests, whose test rows differ in every input and label.

    Faces have many sizes, and recordings many lengths and rates. Test rows also have GEIs that are
    framed otherwise, and faces in scenes.
    """
    folder, random = tmp_path_factory.mktemp("mixed"), np.random.default_rng(0)
    geis, faces = sorted(walkers.glob("GEI/*")), sorted(real_data.glob("utkface/*"))[40::300]
    lines = []
    for n in range(PEOPLE + TESTED):
        gei, tested = Image.open(geis[n]), n >= PEOPLE - TESTED
        face = Image.open(faces[n]).resize([int(random.integers(160, 240))] * 2)
        with wave.open(str(people.parent / f"{n}.wav")) as file:
            samples = np.frombuffer(file.readframes(random.integers(8000, 12000)), "<i2")
        if tested:
            gei, face = reframed(gei, random), ImageOps.expand(face, (n % 2 * 90, 0, 0, n % 2 * 40))
        rate = int(random.choice([8000, 16000]))
        files = write_inputs(folder, n, gei, face, (samples[:: 16000 // rate], rate))
        labels = f"{random.integers(5, 70)},{'FM'[random.integers(2)]}"
        lines.append(f"s{n},p{n},{labels},{files},{'test' if tested else 'train'}\n")
    header, trained = "id,subject,age,gender,gei,face,speech,split\n", lines[: PEOPLE - TESTED]
    (folder / "first.csv").write_text("".join([header, *lines[:PEOPLE]]))
    (folder / "other.csv").write_text("".join([header, *lines[PEOPLE:], *trained]))
    return folder


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def train(request, fusion, mixed, tmp_path_factory):
    method, modalities = request.param

    def run(manifest):
        data = {"data__path": mixed / manifest, "data__modalities": modalities}
        config = fusion(method=method, protocol__name="hold_out", **data, **SMALL)
        config.network.fast = modalities == "gei"  # the tuned kernels are slow to compile
        config.data.age_intervals, config.data.interval_count = None, 3
        return odr_jax.train(config, tmp_path_factory.mktemp("run"))

    return run


@pytest.fixture(scope="module")
def run(train):
    return train("first.csv")


def test_train_evaluate_predict_and_python_give_the_same_answers(
    run, mixed, tmp_path, read_rows, odr
):
    alone = shutil.copytree(run.folder / "model", tmp_path / "model")
    model, trained = odr_jax.load(alone), read_rows(run.folder / "predictions.csv")
    rows = read_rows(mixed / "first.csv")[-TESTED:]
    paths = {name: [mixed / row[name] for row in rows] for name in model.modalities}

    odr_jax.evaluate(alone, mixed / "first.csv", tmp_path / "again")
    status, output, messages = odr("predict", alone, mixed / "first.csv")
    assert status == 0, messages
    answers = model.predict(**paths)
    for table in (
        read_rows(tmp_path / "again/predictions.csv"),
        csv.DictReader(io.StringIO(output)),
    ):
        for ours, theirs in zip(trained, list(table)[-TESTED:], strict=True):
            assert float(theirs.pop("predicted_age")) == pytest.approx(
                float(ours["predicted_age"]), abs=1e-3
            )
            assert theirs.items() <= (ours | {"problem": ""}).items()
    np.testing.assert_allclose(answers.age, [float(r["predicted_age"]) for r in trained], atol=1e-3)
    one = model.predict(**{name: files[-1] for name, files in paths.items()})
    assert one.age[0] == pytest.approx(answers.age[-1], abs=1e-3)


def test_nothing_of_the_test_rows_reaches_the_saved_model(run, train):
    models = [folder / "model" for folder in (run.folder, train("other.csv").folder)]
    assert len({(model / "model.json").read_text() for model in models}) == 1
    np.testing.assert_equal(*(dict(np.load(model / "arrays.npz")) for model in models))


@pytest.fixture(scope="module", params=[*registry.METHODS, "regression"])
def config(request, fusion):
    if request.param == "regression":
        return fusion(protocol__folds=2, svm__years="regression")
    faces = {"data__modalities": "face"} if request.param in ON_PIXELS else {}
    plain = {"network__name": "cnn", "network__fast": False}
    # Pictures of the model's own size are crops, in which no face is searched for.
    small = SMALL | {"data__alignment": "eyes", "data__image_size": "60,60"}
    return fusion(protocol__folds=2, method=request.param, **plain, **faces, **small)


@pytest.fixture(scope="module")
def folded(config, tmp_path_factory):
    return odr_jax.train(config, tmp_path_factory.mktemp("folded"))


def test_cross_validation_answers_everyone_once_and_keeps_its_folds(config, folded, read_rows):
    folder, first = folded.folder, folded.metrics
    assert [r["id"] for r in read_rows(folder / "predictions.csv")] == [f"s{n}" for n in range(48)]
    assert (len(first["folds"]), first["parts"]["test"]) == (2, 0)

    written = (folder / "folds" / "1.npz").stat().st_mtime_ns
    for name in ("folds/2.npz", "metrics.json"):
        (folder / name).unlink()
    assert odr_jax.train(config, folder).metrics["mae"] == first["mae"]
    assert (folder / "folds" / "1.npz").stat().st_mtime_ns == written


def test_all_that_learn_give_a_validation_error_for_sweeps_to_rank(config, folded):
    errors = [fold.get("validation_mae") for fold in folded.metrics["folds"]]
    assert errors == [None, None] if config.method == "random" else all(0 < x < 30 for x in errors)


def test_it_can_be_timed(folded, odr):
    flags = ["--batch-sizes=2", "--seconds=0", "--no-training"]
    status, output, _ = odr("benchmark", folded.folder, *flags)
    assert status == 0
    assert float(output.splitlines()[-1].split()[1]) > 0
