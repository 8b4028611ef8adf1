"""One suite over all methods: what `fit`, `predict` and saving mean is the same for each."""

import shutil

import numpy as np
import pytest

import odr_jax

NETWORK = {"data__image_size": "60,60", "network__filters": "2,2,2", "network__hidden": 8}
KERNEL = {"data__image_size": "60,60", "nystroem__landmarks": 12}
VARIANTS = {
    "parafac2": {},
    "parafac2-regression": {"svm__years": "regression"},
    "svm": {"method": "svm"},
    "ridge": {"method": "ridge"},
    "svr": {"method": "svr", **KERNEL},
    "gpr": {"method": "gpr", **KERNEL},
    "random": {"method": "random"},
    "network": {"method": "network", "train__epochs": 1, "network__fast": False, **NETWORK},
}


@pytest.fixture(scope="module", params=VARIANTS)
def variant(request):
    return VARIANTS[request.param]


@pytest.fixture(scope="module")
def run(variant, fusion, tmp_path_factory):
    return odr_jax.train(
        fusion(protocol__name="hold_out", **variant), tmp_path_factory.mktemp("run")
    )


def test_the_saved_model_alone_repeats_the_runs_predictions(run, people, tmp_path, read_rows):
    shutil.copytree(run.folder / "model", tmp_path / "model")
    odr_jax.evaluate(tmp_path / "model", people, tmp_path / "again")
    again = {row["id"]: row for row in read_rows(tmp_path / "again" / "predictions.csv")}
    for row in read_rows(run.folder / "predictions.csv"):
        repeated = again[row["id"]]
        assert float(repeated.pop("predicted_age")) == pytest.approx(
            float(row.pop("predicted_age")), abs=0.01
        )
        assert repeated == row


def test_test_labels_cannot_reach_the_model(variant, fusion, people, tmp_path):
    folder = shutil.copytree(people.parent, tmp_path / "data")
    header, *lines = people.read_text().splitlines()
    models = []
    for test_age in ("1", "99"):
        marked = [f"{line},train" for line in lines[:36]]
        marked += [
            ",".join([*x.split(",")[:2], test_age, *x.split(",")[3:], "test"]) for x in lines[36:]
        ]
        (folder / "marked.csv").write_text("\n".join([f"{header},split", *marked]))
        changes = {"data__path": folder / "marked.csv", "data__age_intervals": "none"}
        odr_jax.train(fusion(protocol__name="hold_out", **changes, **variant), tmp_path / test_age)
        models.append(odr_jax.load(tmp_path / test_age).export())
    np.testing.assert_equal(*models)


def test_cross_validation_answers_everyone_once_and_keeps_its_folds(
    variant, fusion, tmp_path, read_rows
):
    config = fusion(protocol__folds=2, **variant)
    first = odr_jax.train(config, tmp_path).metrics
    assert [row["id"] for row in read_rows(tmp_path / "predictions.csv")] == [
        f"s{n}" for n in range(48)
    ]
    assert (len(first["folds"]), first["parts"]["test"]) == (2, 0)

    written = (tmp_path / "folds" / "1.npz").stat().st_mtime_ns
    for name in ("folds/2.npz", "metrics.json"):
        (tmp_path / name).unlink()
    assert odr_jax.train(config, tmp_path).metrics["mae"] == first["mae"]
    assert (tmp_path / "folds" / "1.npz").stat().st_mtime_ns == written


def test_it_gives_a_validation_error_for_sweeps_to_rank(variant, run):
    if variant.get("method") != "random":
        assert 0 < run.metrics["validation_mae"] < 30


def test_it_can_be_timed(run, odr):
    status, output, _ = odr(
        "benchmark", run.folder, "--batch-sizes=2", "--seconds=0", "--no-training"
    )
    assert status == 0
    assert float(output.splitlines()[-1].split()[1]) > 0
