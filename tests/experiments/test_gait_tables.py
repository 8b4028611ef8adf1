"""Real runs where they are quick. The rows' configs are checked with training left out."""

import csv
import json

import pytest

from odr_jax.configuration.names import flatten
from odr_jax.data import layouts
from odr_jax.experiments import training
from odr_jax.experiments.results import Results


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("gait")


@pytest.fixture
def reproduce(odr, walkers):
    def run(name, folder, *flags):
        status, _, messages = odr(
            "reproduce", name, f"--data={walkers}", f"--workdir={folder}", *flags
        )
        assert status == 0, messages
        lines = list(csv.reader((folder / f"{name}.csv").read_text("utf-8").splitlines()))
        notes = " ".join(line[0] for line in lines if len(line) == 1)
        return [line for line in lines if len(line) > 1][1:], notes, messages

    return run


@pytest.fixture
def configs(monkeypatch):
    """The fields of each run by its name. Its MAE is its number, counted from 1."""
    seen = {}

    def train(config, folder):
        folder.mkdir(parents=True, exist_ok=True)
        seen[folder.name] = flatten(config)
        metrics = {"mae": len(seen), "cs5": 0.5, "gender_accuracy": 0.25, "left_out": {}}
        return Results(folder, metrics | {"simulated": True})

    monkeypatch.setattr(training, "train", train)
    return seen


def test_the_baselines_are_measured_and_then_tested_elsewhere(reproduce, shared, walkers):
    flags = "--rows=svr,gpr", "--config.data.image_size=16,12"
    rows, notes, _ = reproduce("gait-1", shared, *flags)
    metrics = json.loads((shared / "runs/svr-seed0/metrics.json").read_text())
    measured = f"{metrics['mae']:.2f}", f"{100 * metrics['cs5']:.2f}"
    assert rows[0] == ["SVR (Nyström)", measured[0], "7.66", measured[1], "41.40"]
    assert rows[1] == ["MLG (published only)", "–", "10.98", "–", "43.40"]
    assert rows[-1] == ["ODR-GLCNN (not run)", "–", "5.12", "–", "66.95"]
    assert metrics["parts"]["validation"] > 0
    assert all(
        words in notes for words in ("simulated data, with 60", "16,12 (recipe: 128,88)", "Nyström")
    )

    tests = "--test-data", walkers, walkers / "GEI" / ".."
    rows, _, messages = reproduce("gait-2", shared, "--rows=svr", flags[1], *tests)
    assert "already finished" in messages
    assert [row[2:4] for row in rows if "SVR" in row[1]] == [
        [measured[0], "8.21"],
        [measured[0], "7.83"],
    ]


def test_a_network_is_timed_and_its_run_shared(reproduce, shared, quick_flags, monkeypatch):
    monkeypatch.setattr("odr_jax.experiments.tables.gait._TIMING_SECONDS", 0)
    networks, notes, _ = reproduce("gait-3", shared, *quick_flags, "--rows=glcnn")
    assert float(networks[2][5]) > 0
    assert (networks[2][0], networks[2][6]) == ("GL-CNN", "0.0899")
    assert "shorter than the paper's" in notes

    losses, _, messages = reproduce("gait-4", shared, *quick_flags, "--rows=cross_entropy")
    assert "already finished" in messages
    assert losses[3] == ["cross-entropy", *networks[2][1:5]]
    assert "outside the paper's setting" in (shared / "gait-4.tex").read_text("utf-8")


def test_each_row_has_the_papers_recipe(reproduce, configs, tmp_path):
    rows, notes, _ = reproduce("gait-5", tmp_path)
    assert rows[2] == ["VGG16 + mean-variance", "5.00", "5.59", "6.00", "5.52", "25.00", "96.70"]
    assert "Departures" not in notes
    names = (
        "network.name",
        "objective.name",
        "network.gender_head",
        "optimizer.name",
        "train.epochs",
    )
    assert [tuple(map(fields.get, names)) for fields in configs.values()][3:7] == [
        ("cnn", "cross_entropy", True, "adam", 300),
        ("vgg16", "mean_variance", False, "sgd", 100),
        ("vgg16", "mean_variance", True, "sgd", 100),
        ("glcnn", "odl", False, "adam", 300),
    ]


def test_a_config_keeps_its_optimiser_from_vgg16_but_an_override_reaches_all(
    reproduce, configs, tmp_path
):
    flags = "--config=gait_demo", "--config.optimizer.weight_decay=0.5", "--seeds=2"
    rows, notes, _ = reproduce("gait-1", tmp_path, *flags)
    names = "optimizer.name", "optimizer.weight_decay", "train.epochs", "protocol.seed"
    assert tuple(map(configs["vgg16-mean_variance-seed1"].get, names)) == ("sgd", 0.5, 10, 1)
    assert tuple(map(configs["glcnn-odl-seed0"].get, names)) == ("adamw", 0.5, 10, 0)
    assert rows[-1][1] == "7.50 ± 0.71"
    assert "train.epochs=10 (recipe: 100)" in notes


def test_faces_run_under_both_splits(reproduce, configs, tmp_path):
    rows, _, _ = reproduce("gait-6", tmp_path)
    assert [row[:4] for row in rows[-3:-1]] == [
        ["VGG16 + ODL, λ = 0.25", "random", "2.00", "2.16"],
        ["VGG16 + ODL, λ = 0", "subjects", "3.00", "–"],
    ]
    names = "protocol.name", "objective.emd_weight", "protocol.folds", "data.image_size"
    assert [tuple(map(fields.get, names)) for fields in configs.values()] == [
        (protocol, weight, 5, (256, 256))
        for protocol in ("random_k_fold", "k_fold")
        for weight in (0, 0.25)
    ]
    assert not any(fields["protocol.own_split"] for fields in configs.values())


def test_a_table_replaces_its_own_files_and_no_others(odr, reproduce, configs, walkers, tmp_path):
    for flags in (["--seeds=2"], [], []):
        reproduce("gait-4", tmp_path, *flags)
    configs.clear()
    (tmp_path / "gait-4.tex").write_text("My paper")
    messages = odr("reproduce", "gait-4", f"--data={walkers}", f"--workdir={tmp_path}")[2]
    assert "gait-4.tex exists, and is not a table" in messages
    assert (configs, (tmp_path / "gait-4.tex").read_text()) == ({}, "My paper")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gait-2"], "--test-data=PATH"),
        (["gait-2", "--test-data=nowhere"], "nowhere does not exist"),
        (["gait-1", "--test-data=x"], "Only gait-2"),
        (["gait-4", "--rows=old"], "Did you mean odl"),
        (["gait-4", "--config.objective.name=mae"], "sets objective.name for each row"),
        (["gait-4", "--config.sweep.train.epochs=1,2"], "has its own rows"),
    ],
)
def test_a_faulty_request_starts_nothing(arguments, message, odr, walkers, tmp_path):
    assert message in odr("reproduce", *arguments, f"--data={walkers}", f"--workdir={tmp_path}")[2]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("subject_info_OUMVLP.csv", "ou_mvlp"),
        ("morph_2008_nonCommercial.csv", "morph2"),
        ("25_1_0_20170112213500903.jpg.chip.jpg", "utkface"),
        ("photo.jpg", "manifest"),
    ],
)
def test_layouts_are_recognised(name, layout, tmp_path):
    (tmp_path / name).touch()
    assert layouts.of(tmp_path) == layout
