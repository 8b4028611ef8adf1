"""The package's own model, on people whom it has not seen."""

import csv
import io
import shutil

import numpy as np
import pytest
from PIL import Image

import odr_jax
from odr_jax import data, pretrained
from odr_jax.errors import InputError
from odr_jax.features import resample
from odr_jax.inputs.audio import read_audio
from odr_jax.methods import saving
from tests.films import film


@pytest.fixture(scope="module")
def ready(real_data):
    model = odr_jax.load("ready")
    try:
        for pipeline in model.preprocessor.pipelines.values():
            pipeline.encoder.fetch()
    except InputError as error:
        pytest.skip(str(error))
    with pytest.MonkeyPatch.context() as patch:  # commands share it, and so its compiled encoders
        patch.setattr(saving, "load", lambda *_, **__: model)
        yield model


@pytest.fixture
def offline(monkeypatch):
    """The names of the weights that were asked for."""
    asked = []

    def refuse(name, *_, **__):
        asked.append(name)
        raise InputError("There is no network.")

    monkeypatch.setattr(pretrained, "params", refuse)
    return asked


def test_the_package_holds_under_3_mb_of_it():
    assert sum(file.stat().st_size for file in saving.READY_FOLDER.iterdir()) < 3e6


def test_only_the_encoder_that_an_input_needs_is_fetched(offline):
    model = odr_jax.load("ready")
    assert set(model.calibration) == {"face", "speech", "face+speech"} and not offline
    for given in (np.zeros((64, 64, 3), np.uint8), (np.zeros(16000), 16000)):
        with pytest.raises(InputError, match="no network"):
            model.predict(given)
    assert offline == ["siglip", "whisper"]


def test_a_run_that_is_named_ready_prevails(fusion_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ready").mkdir()
    assert odr_jax.load("ready").method == "ridge"
    shutil.copytree(fusion_run, "ready", dirs_exist_ok=True)
    assert odr_jax.load("ready").method == "parafac2"


def test_no_model_starts_from_it(tiny, tmp_path):
    with pytest.raises(InputError, match="ready is a ridge model"):
        odr_jax.train(tiny(train__init_from="ready"), tmp_path)


def test_faces_of_all_ages(ready, real_data):
    people = data.load(real_data / "all_age_faces")[::125]
    answers = ready.answer(people)
    assert np.abs(answers.age - people.ages).mean() < 9
    assert np.mean((answers.age_low <= people.ages) & (people.ages <= answers.age_high)) > 0.8
    assert np.mean(answers.gender == people.genders) > 0.8


def test_calls_are_answered_and_do_not_sound_old(ready, real_data):
    people = data.load(real_data / "crema_d/manifest.csv")[::12]
    sounds = [read_audio(x.inputs["speech"].source) for x in people]
    calls = ready.predict([(resample(samples, rate, 8000), 8000) for samples, rate in sounds])
    assert np.mean(calls.age - people.ages) < 5 and not any(calls.problem)


@pytest.mark.parametrize("photo", ["fgnet/images/002A07.JPG", "crema_d/faces/1002.jpg"])
def test_a_man_who_films_a_child_or_a_woman_is_not_heard(ready, real_data, tmp_path, photo):
    frame = Image.open(real_data / photo).convert("RGB")
    frame = frame.resize((frame.width // 2 * 2, frame.height // 2 * 2))
    voice = read_audio(real_data / "crema_d/speech/1001_DFA_NEU_XX.wav").samples
    answer = ready.predict(clip := film(tmp_path / "clip.mp4", [frame], voice))
    assert "someone else may be talking" in answer.problem[0]
    assert answer.over(18) == ready.predict(face=clip).over(18)


def test_a_photo_a_voice_and_a_video_of_both(ready, real_data, tmp_path, odr):
    photo = real_data / "crema_d/faces/1001.jpg"  # a man of 51
    voice = real_data / "crema_d/speech/1001_DFA_NEU_XX.wav"
    clip = film(tmp_path / "clip.mp4", [Image.open(photo)] * 3, read_audio(voice).samples)
    status, output, _ = odr("predict", "ready", photo, voice, clip, "--over=18")
    rows = list(csv.DictReader(io.StringIO(output)))
    assert status == 0 and [row["predicted_gender"] for row in rows] == ["male"] * 3
    for row in rows:
        assert float(row["age_low"]) <= 51 <= float(row["age_high"])
        assert float(row["probability_over_18"]) > 0.8
    both = ready.predict(face=photo, speech=voice)
    assert float(rows[2]["predicted_age"]) == pytest.approx(both.age[0], abs=3)


def test_what_shows_nobody_gets_no_age(ready):
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    for given, cause in {"face": noise, "speech": (noise.ravel() / 999, 48_000)}.items():
        with pytest.raises(InputError, match=f"no {given} was found"):
            ready.predict(cause)


def test_evaluating_it_on_its_own_corpus_says_so(ready, real_data, tmp_path):
    lines = (real_data / "fairface/labels.csv").read_text().splitlines()[:5]
    (tmp_path / "images").symlink_to(real_data / "fairface/images")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    results = odr_jax.evaluate("ready", tmp_path, tmp_path / "out", layout="fairface")
    assert results.metrics["seen_in_training"] == 4 and "no fair test" in str(results)
