import csv
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import odr_jax
from odr_jax.experiments import timing
from odr_jax.scores import Scores

pytestmark = pytest.mark.usefixtures("plots")


def test_train_ends_with_the_result_and_the_report(odr, tiny_flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, output, messages = odr(
        "train", *tiny_flags, "--config.train.epochs", "1", "--workdir=run"
    )
    mae = json.loads((tmp_path / "run/metrics.json").read_text())["mae"]
    assert (status, f"MAE {mae:.2f}" in output) == (0, True)
    assert output.endswith("Report: run/report.html\n")
    assert "Devices: 4 × cpu" in messages


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--config=oulp_age"], "This config needs data"),
        (["--config=utkface", "--config.data.path=nowhere"], "nowhere does not exist"),
        (["--config=gait_demo", "--config.train.epocs=1"], "Did you mean train.epochs"),
    ],
)
def test_bad_input_is_one_message_and_leaves_nothing(odr, tmp_path, flags, message):
    status, output, messages = odr("train", *flags, f"--workdir={tmp_path / 'run'}")
    assert (status, output, messages.count("\n")) == (1, "", 1)
    assert message in messages
    assert not (tmp_path / "run").exists()


def test_files_folders_manifests_and_arrays_get_the_same_answers(odr, tiny_run, walkers, tmp_path):
    files = sorted(walkers.glob("GEI/*"))
    (tmp_path / "list.csv").write_text(
        "\n".join(["gei,age", *(f"{file},unknown!" for file in files)])
    )
    outputs = {
        odr("predict", tiny_run, *inputs)[1]
        for inputs in (files, [walkers / "GEI"], [tmp_path / "list.csv"])
    }
    ((header, *rows),) = [[line.split(",") for line in text.splitlines()] for text in outputs]
    assert header == ["id", "predicted_age", "predicted_gender", "problem"]
    model, pixels = odr_jax.load(tiny_run), np.stack([Image.open(file) for file in files])
    answers = model.predict(pixels)
    assert rows == [
        [str(f), f"{a:g}", g, ""]
        for f, a, g in zip(files, answers.age, answers.gender, strict=True)
    ]
    assert model.predict(pixels[7]).age.tolist() == [answers.age[7]]
    assert model.features(pixels).shape == (60, 16)
    assert len(model.predict([])) == 0


def test_one_picture_is_answered_again_without_flax(odr, tiny_run, walkers):
    file = walkers / "GEI/00000008.png"
    in_a_batch = odr("predict", tiny_run, file, file)[1].splitlines()[:2]
    script = f"""
import sys
from odr_jax import cli
sys.argv[1:] = ["predict", {str(tiny_run)!r}, {str(file)!r}]
cli.main()
print("flax" in sys.modules)
"""
    for traced in (True, False):
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        assert done.stdout.splitlines() == [*in_a_batch, str(traced)], done.stderr


def test_predict_answers_what_it_can_and_names_the_rest(odr, tiny_run, walkers, tmp_path):
    Image.new("L", (88, 128)).save(tmp_path / "blank.png")
    Image.linear_gradient("L").rotate(180).save(tmp_path / "photo.png")
    inputs = [tmp_path / name for name in ("blank.png", "photo.png", "gone.png", "voice.wav")]
    status, output, messages = odr("predict", tiny_run, *inputs, walkers / "GEI/00000001.png")
    assert status == 1
    rows = list(csv.DictReader(output.splitlines()))
    assert [row["predicted_age"] == "" for row in rows] == [True] * 4 + [False]
    causes = ("is blank", "not look like a gait energy image", "does not exist", "has no gei")
    for cause, row in zip(causes, rows, strict=False):
        assert cause in messages and cause in row["problem"]


def test_outputs_replace_only_their_own_kind(odr, tiny_run, walkers, tmp_path):
    (tmp_path / "labels.csv").write_text("id,predicted_age,rater\n")
    assert odr("predict", tiny_run, walkers / "GEI", f"--out={tmp_path / 'labels.csv'}")[0] == 1
    assert (tmp_path / "labels.csv").read_text() == "id,predicted_age,rater\n"
    assert "already holds" in odr("evaluate", tiny_run, f"--data={walkers}", f"--out={tiny_run}")[2]
    assert "is in use" in odr("simulate", walkers, "--subjects=4")[2]
    for _ in range(2):
        assert (
            odr("predict", tiny_run, walkers / "GEI", f"--out={tmp_path / 'new/ages.csv'}")[0] == 0
        )
        assert (
            odr("evaluate", tiny_run, f"--data={walkers}", f"--out={tmp_path / 'scores'}")[0] == 0
        )


def test_evaluate_scores_the_test_part_and_owns_up_to_training_samples(
    odr, tiny_run, walkers, tmp_path
):
    odr("evaluate", tiny_run, f"--data={walkers}", f"--out={tmp_path}")
    assert (tmp_path / "predictions.csv").read_text() == (tiny_run / "predictions.csv").read_text()
    output = odr("evaluate", tiny_run, f"--data={walkers}", f"--out={tmp_path}", "--all-rows")[1]
    assert "trained or selected the model, and so flatter it: 30." in output


def test_users_text_stays_text(odr, tiny_run, walkers, tmp_path, read_rows):
    shutil.copy(walkers / "GEI/00000002.png", tmp_path / "a.png")
    (tmp_path / "odd.csv").write_text("id,age,gei,site\n=1+1,30,a.png,<script>x</script>\n")
    odr(
        "evaluate",
        tiny_run,
        f"--data={tmp_path / 'odd.csv'}",
        f"--out={tmp_path / '<b>'}",
        "--group-by=Site",
    )
    page = (tmp_path / "<b>/report.html").read_text("utf-8")
    assert read_rows(tmp_path / "<b>/predictions.csv")[0]["id"] == "'=1+1"
    assert "&lt;script&gt;" in page
    assert "<h1>&lt;b&gt;</h1>" in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}


def test_benchmark_covers_every_device_count_under_jit_and_pmap(odr, quick_flags, monkeypatch):
    sets = list(timing.device_sets())
    assert list(map(len, sets)) == [1, 2, 4]
    monkeypatch.setattr(timing, "device_sets", lambda: sets[1:2])  # each is compiled twice
    status, output, _ = odr(
        "benchmark", *quick_flags, "--config.network.name=cnn", "--batch-sizes=1,8", "--seconds=0"
    )
    rows = re.findall(r"^ +(\d) +(jit|pmap) ", output, re.MULTILINE)
    assert (status, rows) == (0, [("2", "jit"), ("2", "pmap")])


@pytest.mark.parametrize("command", ["predict", "benchmark"])
def test_a_stored_network_predicts_in_the_precision_asked_for(
    odr, tiny_run, walkers, monkeypatch, command
):
    used = set()

    def predict(spec, variables, arrays):
        used.add(spec.options["precision"])
        return Scores(np.full(len(arrays["gei"]), 30.0))

    monkeypatch.setattr("odr_jax.methods.network.spec.NetworkSpec.predict", predict)
    more = (
        [walkers / "GEI/00000001.png"] if command == "predict" else ["--no-training", "--seconds=0"]
    )
    assert odr(command, tiny_run, *more, "--precision=int8")[0] == 0
    assert used == {"int8"}
