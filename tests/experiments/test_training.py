import json
import os
import shutil
import signal

import filelock
import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import odr_jax
from odr_jax import DivergedError, InputError
from odr_jax.experiments import split_file
from odr_jax.experiments.experiment import Experiment
from odr_jax.training.monitor import Monitor


def test_the_metrics_follow_from_the_predictions(tiny_run, read_rows, walkers):
    rows, metrics = (
        read_rows(tiny_run / "predictions.csv"),
        json.loads((tiny_run / "metrics.json").read_text()),
    )
    assert [row["id"] for row in rows] == (walkers / "GEI_IDList_test.txt").read_text().split()
    ages, predicted = (
        np.array([float(r[name]) for r in rows]) for name in ("age", "predicted_age")
    )
    median = np.median([int(row["Age"]) for row in read_rows(walkers / "Age_gender_info.csv")[::2]])
    assert metrics["count"] == 30
    assert metrics["mae"] == pytest.approx(np.abs(ages - predicted).mean())
    assert metrics["cs5"] == pytest.approx(np.mean(np.abs(ages - predicted) <= 5))
    assert metrics["baseline_mae"] == pytest.approx(np.abs(ages - median).mean())
    assert metrics["gender_accuracy"] == np.mean(
        [r["gender"] == r["predicted_gender"] for r in rows]
    )
    assert metrics["simulated"]
    assert "simulated" in (tiny_run / "report.html").read_text("utf-8")


def test_tensorboard_reads_the_log(tiny_run):
    log = EventAccumulator(str(tiny_run / "tensorboard")).Reload()
    history = json.loads((tiny_run / "metrics.json").read_text())["history"]
    logged = [event.value for event in log.Scalars("validation_mae")]
    assert logged == pytest.approx([epoch["validation_mae"] for epoch in history])


def test_a_small_network_learns_age_and_gender(quick, tmp_path):
    config = quick(
        data__path="none",
        data__simulated_subjects=700,
        data__image_size="32,22",
        network__filters="8,16,16",
        network__hidden=64,
        optimizer__schedule="one_cycle",
        optimizer__learning_rate=5e-3,
        train__epochs=15,
        train__batch_size=16,
    )
    metrics = odr_jax.train(config, tmp_path).metrics
    assert metrics["mae"] < 0.7 * metrics["baseline_mae"]
    assert metrics["gender_accuracy"] > 0.7


def test_the_model_is_that_of_the_best_validation_epoch(quick, tmp_path, read_rows, walkers):
    config = quick(
        train__epochs=8, optimizer__learning_rate=0.03, protocol__validation_fraction=0.3
    )
    errors = [
        epoch["validation_mae"] for epoch in odr_jax.train(config, tmp_path).metrics["history"]
    ]
    ids = [row["id"] for row in read_rows(tmp_path / "split.csv") if row["split"] == "validation"]
    ages = {int(row["ID"]): int(row["Age"]) for row in read_rows(walkers / "Age_gender_info.csv")}
    predicted = odr_jax.load(tmp_path).predict([walkers / "GEI" / f"{i}.png" for i in ids]).age
    assert len(set(errors)) > 1
    assert np.abs(predicted - [ages[int(i)] for i in ids]).mean() == pytest.approx(min(errors))


@pytest.mark.parametrize("parallel", ["jit", "pmap"])
def test_an_interrupted_run_equals_an_unbroken_one(quick, tmp_path, monkeypatch, parallel, weights):
    config = quick(train__parallel=parallel, augment__shift=0.1, train__epochs=3)
    unbroken = odr_jax.train(config, tmp_path / "unbroken")
    with monkeypatch.context() as patch:
        patch.setattr(Monitor, "epoch_done", lambda *_: signal.raise_signal(signal.SIGTERM))
        with pytest.raises(KeyboardInterrupt, match="Saved step 4"):  # in mid-epoch
            odr_jax.train(config, tmp_path / "broken")
    resumed = odr_jax.train(config, tmp_path / "broken")
    assert weights(resumed.folder) == weights(unbroken.folder)
    losses = [[epoch["loss"] for epoch in run.metrics["history"]] for run in (resumed, unbroken)]
    assert losses[0] == losses[1]


def test_more_epochs_continue_a_run(tiny, tiny_run, tmp_path, weights):
    shutil.copytree(tiny_run, tmp_path / "continued")
    for name in ("continued", "unbroken"):
        odr_jax.train(tiny(train__epochs=3), tmp_path / name)
    assert weights(tmp_path / "continued") == weights(tmp_path / "unbroken")


def test_a_run_moves_to_another_device_count(
    launch, quick, quick_flags, tmp_path, read_rows, walkers
):
    first = odr_jax.train(quick(), tmp_path / "first").folder
    moved = shutil.copytree(first, tmp_path / "moved")
    predict = ["predict", moved, walkers / "GEI", f"--out={tmp_path / 'one.csv'}"]
    launch({"arguments": predict, "devices": 1})
    on_one = [row["predicted_age"] for row in read_rows(tmp_path / "one.csv")[1::2]]
    assert on_one == [row["predicted_age"] for row in read_rows(first / "predictions.csv")]
    relative = f"--workdir={os.path.relpath(moved)}"
    longer = [
        "train",
        *quick_flags,
        "--config.network.name=cnn",
        "--config.train.epochs=3",
        relative,
    ]
    assert "Resuming from step 6" in launch({"arguments": longer, "devices": 1})[0].output
    assert len(json.loads((moved / "metrics.json").read_text())["history"]) == 3


def test_a_finished_run_is_left_alone(tiny, tiny_run, monkeypatch, snapshot):
    monkeypatch.setattr(Experiment, "examples", None)
    before = snapshot(tiny_run)
    assert odr_jax.train(tiny(), tiny_run).metrics["count"] == 30
    assert snapshot(tiny_run) == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"train__epochs": 1}, "train.epochs was 2 and is now 1"),
    ],
)
def test_another_config_is_refused(tiny, tiny_run, changes, message, snapshot):
    before = snapshot(tiny_run)
    with pytest.raises(InputError, match=message):
        odr_jax.train(tiny(**changes), tiny_run)
    assert snapshot(tiny_run) == before


def test_a_one_cycle_run_cannot_be_made_longer(quick, tmp_path):
    odr_jax.train(quick(optimizer__schedule="one_cycle"), tmp_path)
    with pytest.raises(InputError, match="constant learning rate"):
        odr_jax.train(quick(optimizer__schedule="one_cycle", train__epochs=3), tmp_path)


def test_changed_data_is_refused_by_the_old_run_and_used_by_a_new_one(
    tiny, tiny_run, walkers, tmp_path, read_rows, weights
):
    data = shutil.copytree(walkers, tmp_path / "data")
    assert odr_jax.train(tiny(data__path=data), tiny_run).metrics["count"] == 30  # only moved

    picture = data / "GEI" / "00000001.png"
    Image.open(picture).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(picture)
    with pytest.raises(InputError, match="other inputs: it differs in its files"):
        odr_jax.train(tiny(data__path=data), tiny_run)

    lines = (data / "Age_gender_info.csv").read_text().splitlines()
    (data / "Age_gender_info.csv").write_text("\n".join([*lines[:2], "2,120,F", *lines[3:]]))
    run = odr_jax.train(tiny(data__path=data), tmp_path / "run")
    assert weights(run.folder) != weights(tiny_run)
    assert read_rows(run.folder / "predictions.csv")[0]["age"] == "120"
    assert run.metrics["by_age"]["120-129"]["mae"] > 30  # above the scale, yet counted in full


def test_other_peoples_files_are_not_overwritten(tiny, tmp_path):
    (tmp_path / "metrics.json").write_text("mine")
    with pytest.raises(InputError, match="is not a run"):
        odr_jax.train(tiny(), tmp_path)


def test_a_second_process_is_refused(tiny, tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="Another process"):
        odr_jax.train(tiny(data__layout="utkface"), tmp_path)  # before the data is read


def test_divergence_stops_the_run_and_keeps_the_last_checkpoint(quick, tmp_path):
    config = quick(optimizer__learning_rate=1e30, train__checkpoint_seconds=0)
    with pytest.raises(DivergedError, match="The checkpoint of step 1 stays"):
        odr_jax.train(config, tmp_path)
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["1"]
    assert not (tmp_path / "model").exists()


def test_a_batch_larger_than_the_data_is_the_whole_data(quick, tmp_path, weights):
    for size in (27, 1000):
        odr_jax.train(quick(train__batch_size=size), tmp_path / str(size))
    assert weights(tmp_path / "27") == weights(tmp_path / "1000")


def test_without_gender_labels_no_gender_is_invented(quick, walkers, tmp_path):
    rows = (f"{path},{20 + number}" for number, path in enumerate(sorted(walkers.glob("GEI/*"))))
    (tmp_path / "ages.csv").write_text("\n".join(["gei,age", *rows]))
    with pytest.raises(InputError, match="one_row_per_subject"):
        odr_jax.train(quick(data__path=tmp_path / "ages.csv"), tmp_path / "run")
    assert not (tmp_path / "run").exists()
    config = quick(data__path=tmp_path / "ages.csv", data__one_row_per_subject=True)
    assert "gender_accuracy" not in odr_jax.train(config, tmp_path / "run").metrics
    assert odr_jax.load(tmp_path / "run").predict(walkers / "GEI").gender is None


def test_lost_results_come_back_without_training_again(tiny, tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    shutil.rmtree(run / "checkpoints")
    (run / "metrics.json").unlink()
    odr_jax.train(tiny(), run)
    assert (run / "metrics.json").read_text() == (tiny_run / "metrics.json").read_text()
    assert not (run / "checkpoints").exists()


def test_a_damaged_checkpoint_is_named_and_the_old_length_still_works(
    tiny, tiny_run, tmp_path, weights
):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    for file in run.glob("checkpoints/*/arrays/ocdbt.process_0/d/*"):
        file.write_bytes(b"")
    with pytest.raises(InputError, match=r"checkpoint in .* cannot be read"):
        odr_jax.train(tiny(train__epochs=300), run)
    shutil.rmtree(run / "checkpoints")
    assert weights(odr_jax.train(tiny(), run).folder) == weights(tiny_run)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_finished_folds_of_any_method(tiny, tmp_path, monkeypatch, number):
    config = tiny(method="random", protocol__name="k_fold", protocol__folds=3)
    fit, fitted = Experiment.fit, []

    def interrupted_fit(*arguments):
        folder = arguments[-1]
        fitted.extend([folder.name] if tmp_path in folder.parents else [])
        if folder.name == "2" and len(fitted) == 2:
            signal.raise_signal(number)
        return fit(*arguments)

    monkeypatch.setattr(Experiment, "fit", interrupted_fit)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with pytest.raises(KeyboardInterrupt, match="Finished work is kept"):
        odr_jax.train(config, tmp_path / "run")
    signal.signal(signal.SIGINT, usual)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert odr_jax.train(config, tmp_path / "run").metrics["count"] == 60
    assert fitted == ["1", "2", "2", "3", "run"]


def test_a_run_cannot_start_from_itself(tiny, tiny_run):
    with pytest.raises(InputError, match="own workdir"):
        odr_jax.train(tiny(train__init_from=tiny_run / "model"), tiny_run)


def test_a_fine_tuned_model_has_seen_what_its_parent_saw(quick, tiny_run, walkers, tmp_path):
    # The parent saw the odd walkers. Here 10 of them are tested, and the even ones train.
    files = sorted(shutil.copytree(walkers / "GEI", tmp_path / "mine").iterdir())
    rows = [f"{file},p{n},{20 + n},train" for n, file in enumerate(files) if n % 2]
    rows += [f"{file},q{n},{20 + n},test" for n, file in enumerate(files[:20:2])]
    (tmp_path / "mine.csv").write_text("\n".join(["gei,subject,age,split", *rows]))
    run = odr_jax.train(
        quick(network__name="glcnn", train__init_from=tiny_run, data__path=tmp_path / "mine.csv"),
        tmp_path / "run",
    )
    facts = run.metrics
    assert (facts["seen_in_training"], facts["subject_seen_in_training"]) == (10, 0)
    assert (facts["simulated"], facts["trained_on_simulated"]) == (False, True)
    assert odr_jax.load(run.folder).card.simulated
    seen = split_file.count_seen(split_file.read_seen(run.folder), odr_jax.data.load(walkers))
    assert seen["seen_in_training"] == 60

    moved = shutil.copytree(tiny_run, tmp_path / "moved")
    again = quick(network__name="glcnn", train__init_from=moved, data__path=tmp_path / "mine.csv")
    assert odr_jax.train(again, run.folder).metrics == json.loads(json.dumps(facts))
    with pytest.raises(InputError, match="init_from was"):
        odr_jax.train(quick(network__name="glcnn", data__path=tmp_path / "mine.csv"), run.folder)


def test_validation_samples_that_the_parent_saw_are_named(tiny, tiny_run, tmp_path):
    run = odr_jax.train(tiny(train__init_from=tiny_run, protocol__seed=1), tmp_path)
    assert (run.metrics["validation_seen_in_training"], run.metrics["seen_in_training"]) == (3, 0)
    assert "Validation samples" in repr(run)


@pytest.mark.parametrize("name", ["arrays.npz", "model.json"])
def test_a_truncated_model_is_written_again_from_the_checkpoint(
    tiny, tiny_run, tmp_path, weights, name, capsys
):
    file = shutil.copytree(tiny_run, tmp_path / "run") / "model" / name
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(InputError, match=name):
        odr_jax.load(tmp_path / "run")
    assert weights(odr_jax.train(tiny(), tmp_path / "run").folder) == weights(tiny_run)
    assert "Epoch" not in capsys.readouterr().err
    assert odr_jax.load(tmp_path / "run").modalities == ("gei",)


def test_the_choice_of_kernels_is_no_part_of_a_run(tiny, tiny_run, snapshot):
    before = snapshot(tiny_run)
    odr_jax.train(tiny(network__fast=False), tiny_run)
    assert snapshot(tiny_run) == before


def test_a_marked_test_part_is_held_out_unless_folds_are_asked_for(
    people, odr, tmp_path, read_rows
):
    header, *lines = people.read_text().splitlines()
    marked = [f"{line},{'test' if row < 12 else 'train'}" for row, line in enumerate(lines)]
    manifest = shutil.copytree(people.parent, tmp_path / "data") / "marked.csv"
    manifest.write_text("\n".join([f"{header},split", *marked]))
    train = ["train", "--config=bimodal_best", f"--config.data.path={manifest}"]
    train += ["--config.ridge.features=bif", "--config.protocol.folds=2"]

    output = odr(*train, f"--workdir={tmp_path / 'own'}")[1]
    parts = {row["id"]: row["split"] for row in read_rows(tmp_path / "own/split.csv")}
    assert [parts[f"s{row}"] for row in range(48)] == ["test"] * 12 + ["train"] * 36
    assert "On 12 test samples" in output and "protocol.own_split" in output

    asked = [*train, "--config.protocol.name=k_fold"]
    assert "On 48 test samples" in odr(*asked, f"--workdir={tmp_path / 'folds'}")[1]
    assert json.loads((tmp_path / "folds/metrics.json").read_text())["marked_test_trained_on"] == 12
    assert "differs in its split" in odr(*train, f"--workdir={tmp_path / 'folds'}")[2]


def test_the_random_split_says_how_many_test_subjects_it_trained_on(tiny, walkers, tmp_path):
    # With a fold for each sample, a subject is seen exactly if it has another sample.
    files = sorted(walkers.glob("GEI/*"))
    rows = [f"{files[n]},{subject},{20 + n}" for n, subject in enumerate("aaabbcde")]
    (tmp_path / "few.csv").write_text("\n".join(["gei,subject,age", *rows]))
    protocol = {"protocol__name": "random_k_fold", "protocol__folds": 8}
    changes = {"data__path": tmp_path / "few.csv", "protocol__validation_fraction": 0}
    config = tiny(method="random", **protocol, **changes)
    assert Experiment(config).facts()["test_subjects_seen"] == 5 / 8


def test_a_loaded_network_has_a_plain_module_that_gives_its_outputs(tiny_run, walkers):
    model, dataset = odr_jax.load(tiny_run), odr_jax.data.load(walkers)[:2]
    pixels = model.preprocessor(dataset.inputs).arrays["gei"] / np.float32(255)
    logits, seen = model.module.apply(model.variables, pixels, capture_intermediates=True)
    np.testing.assert_allclose(logits[:, :-1], model.outputs(dataset), atol=1e-4)
    assert "head_conv2" in seen["intermediates"]


def test_bare_pixels_of_any_type_get_the_same_answer_and_of_another_size_none(tiny_run):
    model = odr_jax.load(tiny_run)
    pixels = np.random.default_rng(0).integers(0, 256, (30, 16, 12, 1))
    scores = [model.predict_pixels(pixels.astype(x)).gender_score for x in ("u1", "f4", int)]
    np.testing.assert_array_equal(scores, [scores[0]] * 3)
    with pytest.raises(InputError, match=r"of shape \[16, 12, 1\]"):
        model.predict_pixels(pixels[:, 1:])
