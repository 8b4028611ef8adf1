import base64
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from PIL import Image

from odr_jax import InputError, evaluate, figures
from odr_jax.data import Dataset, Sample
from odr_jax.evaluation.predictions import Predictions
from odr_jax.evaluation.report_data import ReportData, embedding_of, thumbnails
from odr_jax.experiments.results import write_results
from odr_jax.inputs import Input

pytestmark = pytest.mark.usefixtures("plots")

FACTS = {"simulated": True, "trained_on_simulated": True, "left_out": {}, "identities_known": True}
PHOTO = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)


def features_of(samples):
    noise = np.random.default_rng(0).normal(size=(len(samples), 5))
    return samples.ages[:, None] + noise


def aged(*ages):
    return Dataset.from_samples(Sample(f"s{n}", {}, "", (x, x)) for n, x in enumerate(ages))


def written(folder, tested, predictions, details=None, population=None):
    facts, settings = FACTS | (details or {}), {"objective.gamma": 2.5}
    options = {"population": population or tested, "threshold": 21, "coverage": 0.8}
    return write_results(
        folder, tested, predictions, 30.0, facts, settings, embed=features_of, **options
    )


def history(*losses):
    return [{"epoch": n, "loss": x, "validation_mae": 2 * x} for n, x in enumerate(losses, 1)]


def page_of(results):
    return (results.folder / "report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def full(walkers, tmp_path_factory):
    """Results with everything that a report can show. Sample n is n years old, and n/10 off."""
    geis, ages = sorted(walkers.glob("GEI/*.png")), np.arange(60.0)
    samples = Dataset.from_samples(
        Sample(
            f"<i>{n}</i>", {"gei": Input(geis[n])}, f"p{n}", (n, n), ["female", "male", ""][n % 3]
        )
        for n in range(60)
    )
    guesses = (1.1 * ages).round(4)
    low = np.where(ages < 55, guesses - 3, np.nan)
    predictions = Predictions(
        guesses,
        gender_score=ages % 3 - 0.5,
        age_low=low,
        calibrated_ages=low[:, None] * 0 + [1, 90],
        age_high=low + 6,
        distribution=np.eye(126)[guesses.astype(int)],
        rises=ages % 4,
    )
    details = {
        "history": history(3, 2),
        "folds": [{"history": history(5, 4)}, {"history": history(7, 6)}],
        "test_subjects_seen": 0.75,
        "nystroem": {"landmarks": 2000, "components": 256},
        "chosen": {"<u>age": {"gamma": 0.5}},
        "fusion": {"face+speech": {"face": 0.87654321}},
    }
    folder = tmp_path_factory.mktemp("full")
    return written(folder, samples, predictions.with_cuts([20, 40]), details, samples + aged(70.5))


def test_the_page_is_whole_and_refers_to_nothing_outside_itself(full):
    page = page_of(full)
    assert set(re.findall(r'(?:src|href)="([^:"]*)', page)) == {"data"}
    assert not re.search(r"<script|@import|url\(|https?:", page)
    charts = [base64.b64decode(x).decode() for x in re.findall(r'svg\+xml;base64,([^"]+)', page)]
    assert len(charts) == 12
    assert not any(re.search(r'href="(?!#|data:)|url\((?!#)', chart) for chart in charts)
    assert all(">simulated<" in chart for chart in charts)
    assert page.count("data:image/png") == 16


def test_the_page_says_what_a_reader_must_know(full):
    page, (low, high) = page_of(full), full.metrics["confidence"]["mae"]
    assert f"95%: {low:.2f} to {high:.2f}" in page
    assert "75.0% of the test subjects were also seen" in page
    assert not re.search("not seen its subject|no subject in two parts", page)
    assert "has seen these samples in training" in page
    assert "approximated, by 2,000 Nyström landmarks" in page
    assert "Only 55 samples have a range" in page
    assert all(text in page for text in ("Promised: 80.0%", "Under or over 21", ">0.8765<"))
    assert ("&lt;u&gt;age: gamma" in page, "&lt;i&gt;59" in page) == (True, True)
    assert "<td>objective.gamma</td><td>2.5</td>" in page
    assert not re.search("<[iu]>", page)


def test_a_missing_range_is_an_empty_cell(full, read_rows):
    rows = read_rows(full.folder / "predictions.csv")
    assert (rows[10]["age_low"], rows[59]["age_low"]) == ("8", "")


def test_the_figures_draw_the_results(full):
    def lines(figure):
        return [line.get_xydata() for line in figure.axes[0].lines]

    dots = lines(figures.predicted_against_true(full))[-1]
    np.testing.assert_allclose(dots, np.arange(60)[:, None] * [1, 1.1])
    model, baseline = lines(figures.cumulative_score(str(full.folder)))
    assert (model[2, 1], baseline[2, 1]) == (21 / 60, 5 / 60)
    bars = [bar.get_height() for bar in figures.error_by_age(full).axes[0].patches]
    assert bars == pytest.approx(np.arange(6) + 0.45)
    stacked = figures.age_histogram(full).axes[0].patches[-1].get_data()
    assert (stacked.values.sum(), stacked.edges[-1]) == (61, 75)
    folds, saved = lines(figures.learning_curve(full, "loss"))
    np.testing.assert_equal(folds[:, 1], [5, 4, np.nan, 7, 6, np.nan])
    assert saved.tolist() == [[1, 3], [2, 2]]
    promised, measured = lines(figures.coverage(full))
    assert (promised[0, 1], measured[:6, 1].tolist()) == (0.8, [1, 1, 1, 0.1, 0, 0])
    assert figures.out_of_order(full).axes[0].patches[0].get_data().values.tolist() == [0.25] * 4


def test_the_examples_are_the_best_and_the_worst(full, walkers):
    panels, geis = figures.examples(full).axes, sorted(walkers.glob("GEI/*.png"))
    assert [panels[n].get_xlabel() for n in (0, 8)] == ["0, said 0", "59, said 64.9"]
    np.testing.assert_array_equal(panels[8].images[0].get_array(), Image.open(geis[59]))


def test_a_notebook_shows_a_figure_without_pyplot(full):
    shown, _ = DisplayFormatter().format(figures.features(full, "gender"))
    assert "image/png" in shown


def test_the_embedding_keeps_neighbours_together(full):
    places = ReportData.of(full).embedding
    distances = np.linalg.norm(places[:, None] - places, axis=-1) + np.diag([np.inf] * 60)
    assert np.abs(distances.argmin(axis=1) - np.arange(60)).max() <= 4


def test_a_model_is_asked_for_the_same_few_features_and_may_have_none():
    samples, asked = aged(*[30] * 5000), []
    for _ in range(2):
        assert embedding_of(samples, asked.append) is None
    assert (len(asked[0]), list(asked[0].ids)) == (400, list(asked[1].ids))
    for value in (0, np.nan):
        assert embedding_of(samples, lambda some, x=value: np.full((len(some), 8), x)) is None


def test_a_photo_is_shown_only_on_request_even_in_the_gei_column(tmp_path):
    inputs = [{"face": PHOTO}, {"gei": PHOTO}, {"gei": tmp_path / "gone.png"}, {}]
    samples = Dataset.from_samples(
        Sample("", {name: Input(x) for name, x in row.items()}) for row in inputs
    )
    assert thumbnails(samples, faces=False) == {}
    assert thumbnails(samples, faces=True).keys() == {0, 1}


def test_evaluate_shows_faces_on_request_and_takes_them_out_again(
    odr, fusion_run, people, tmp_path
):
    lines = [f"{n},{n},{10 + 5 * n},{people.parent}/{n}.png" for n in range(4)]
    (tmp_path / "few.csv").write_text("\n".join(["id,subject,age,face", *lines]))
    data, out = tmp_path / "few.csv", tmp_path / "out"
    odr("evaluate", fusion_run, f"--data={data}", f"--out={out}", "--faces", "--threshold=21")
    assert (out / "report.html").read_text("utf-8").count("data:image/png") == 4
    assert json.loads((out / "metrics.json").read_text())["threshold"]["minors"] == 3

    results = evaluate(fusion_run, data, out)
    assert ("data:image/png" in page_of(results), "--faces" in page_of(results)) == (False, True)
    assert ReportData.of(out).pictures == {}
    for bad, message in [({"threshold": 17.5}, "whole age"), ({"views": [90]}, "ou_mvlp")]:
        with pytest.raises(InputError, match=message):
            evaluate(fusion_run, data, out, **bad)


def test_evaluate_takes_the_views_of_the_run_unless_given_others(odr, tiny_run, walkers, tmp_path):
    run, data = shutil.copytree(tiny_run, tmp_path / "run"), tmp_path / "data"
    record = json.loads((run / "run.json").read_text())
    record["settings"]["data.views"] = [75]
    (run / "run.json").write_text(json.dumps(record))
    for view in ("060", "075", "090"):
        (data / f"GEI/{view}-00").mkdir(parents=True)
        shutil.copy(next(walkers.glob("GEI/*.png")), data / f"GEI/{view}-00/00001.png")
    (data / "subject_info_OUMVLP.csv").write_text("ID,gender,age\n00001,M,30\n")
    command = "evaluate", run, f"--data={data}", f"--out={tmp_path / 'out'}", "--layout=ou_mvlp"
    for flags, views in [([], ["075"]), (["--views=60,90"], ["060", "090"])]:
        assert odr(*command, *flags)[0] == 0
        assert [name[:3] for name in ReportData.of(tmp_path / "out").tested.ids] == views


def test_one_bare_sample_makes_a_report_and_says_why_a_figure_is_missing(tmp_path):
    results = written(tmp_path, aged(30), Predictions(np.array([30.0])))
    assert "too few subjects" in page_of(results)
    missing = {
        "calibration": "not calibrated",
        "confusion": "data.age_intervals",
        "coverage": "not calibrated",
        "examples": "report.faces",
        "features": "50 test samples",
        "learning_curve": "Only a network",
        "out_of_order": "no ordinal outputs",
    }
    for name, why in missing.items():
        with pytest.raises(InputError, match=why):
            getattr(figures, name)(results)
    with pytest.raises(InputError, match="folder of a finished run"):
        figures.confusion(tmp_path / "nowhere")


def test_a_key_that_a_run_lacks_is_named_with_the_cure(full, tmp_path):
    shutil.copy(full.folder / "predictions.csv", tmp_path)
    by_age = {name: {"mae": group["mae"]} for name, group in full.metrics["by_age"].items()}
    (tmp_path / "metrics.json").write_text(json.dumps(FACTS | {"by_age": by_age}))
    assert len(figures.error_by_age(ReportData.of(tmp_path)).axes[0].patches) == 6
    for name in set(figures.__all__) - {"error_by_age", "predicted_against_true"}:
        with pytest.raises(InputError, match=r"delete its report\.html, and repeat its command"):
            getattr(figures, name)(tmp_path)


def test_width_stands_beside_coverage(full):
    assert "inside their range (6.0 years wide on average)" in repr(full)
    assert "Promised: 80.0%<br>Mean width: 6.00 years" in page_of(full)
    widths = [bar.get_height() for bar in figures.coverage(full).axes[1].patches]
    assert widths == pytest.approx([6] * 8)


def test_a_report_explains_why_no_sample_has_a_range(tmp_path):
    none = np.full(2, np.nan)
    calibration = {
        "distribution": np.eye(126)[[12, 33]],
        "calibrated_ages": np.tile([5, 60], (2, 1)),
    }
    said = Predictions(np.array([12.0, 33]), age_low=none, age_high=none, **calibration)
    results = written(tmp_path, aged(10, 30), said)
    assert (results.metrics["no_range_count"], results.metrics["threshold"]["brier"]) == (2, 0)
    assert ("No sample has a range" in repr(results), "inside" in repr(results)) == (True, False)
    assert "There are none. To hold 80.0% of the true ages" in page_of(results)
    with pytest.raises(InputError, match="No sample has a range"):
        figures.coverage(results)


def test_a_row_without_an_answer_is_listed_and_not_scored(tmp_path, read_rows):
    said = Predictions(np.array([np.nan, 22, 34]), problem=np.array(["it is blank.", "", ""]))
    results = written(tmp_path, aged(10, 20, 30), said.with_cuts([25]))
    assert [results.metrics[key] for key in ("count", "unanswered", "mae")] == [2, 1, 3]
    assert "got no answer" in repr(results)
    first = read_rows(tmp_path / "predictions.csv")[0]
    assert (first["predicted_age"], first["problem"]) == ("", "it is blank.")
    assert ReportData.of(results).errors.tolist() == [2, 4]
    with pytest.raises(InputError, match="s0: it is blank"):
        written(tmp_path, aged(10), said[:1])


def test_matplotlib_and_scikit_learn_wait_until_a_report_is_drawn():
    script = "import sys, odr_jax.experiments.results; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"matplotlib", "sklearn"}.isdisjoint(modules)
