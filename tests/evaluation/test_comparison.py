import math

import numpy as np
import pytest

import odr_jax
from odr_jax import InputError
from odr_jax.evaluation.answers import interval
from odr_jax.evaluation.significance import bootstrap_difference, probability_better

RUN = """id,subject,age,predicted_age,predicted_interval,interval_cuts
'=a,1,5,7,"[0, 10)",[10 20]
b,2,15,7,"[0, 10)",[10 20]
c,3,25,7,"[0, 10)",[10 20]
"""


def test_the_paired_test_agrees_with_sampling_the_dirichlet():
    first = np.repeat([True, False, True, False], [9, 4, 50, 20])
    second = np.repeat([False, True, True, False], [9, 4, 50, 20])
    draws = np.random.default_rng(0).dirichlet([9.5, 4.5, 70.5], 200_000)
    assert probability_better(first, second) == pytest.approx(
        np.mean(draws[:, 0] > draws[:, 1]), abs=0.003
    )
    assert probability_better(first, first) == pytest.approx(0.5)


def test_the_bootstrap_counts_people_and_not_their_repeats():
    differences = np.random.default_rng(0).normal(0.3, 1, 200)
    result = bootstrap_difference(
        np.repeat(differences, 10), np.zeros(2000), np.repeat(np.arange(200), 10)
    )
    half_width = 1.96 * differences.std() / math.sqrt(200)
    assert result.mean == pytest.approx(differences.mean())
    assert (result.high - result.low) / 2 == pytest.approx(half_width, rel=0.05)
    assert result.first_better < 0.01


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[20, 30)", (20, 30)),
        ("20-29", (20, 30)),
        ("20 to 29", (20, 30)),
        ("60+", (60, math.inf)),
        ("<25", (0, 25)),
    ],
)
def test_intervals_as_people_write_them(text, expected):
    assert interval(text) == expected


def test_a_date_in_place_of_an_interval_is_refused():
    with pytest.raises(InputError, match="not an age interval"):
        interval("Oct-19")


def figures(output, name):
    return [
        line.removeprefix(name).split()[:3]
        for line in output.splitlines()
        if line.startswith(f"{name}  ")
    ]


def test_peoples_answers_are_averaged_by_sample_and_split_by_modality(odr, tmp_path):
    (tmp_path / "run.csv").write_text(RUN)
    answers = ["=a;face;0-9", "=a;face;20+", "b;face;10-19", "c;face;20+", "c;speech;10-19"]
    (tmp_path / "people.csv").write_text("\n".join(["ID;Modality;Predicted interval", *answers]))
    status, output, _ = odr("compare", tmp_path / "run.csv", tmp_path / "people.csv")
    assert status == 0
    assert figures(output, "F1") == [["3", "0.333", "0.833"], ["1", "0.000", "0.000"]]
    assert figures(output, "F1 within one interval") == [
        ["3", "0.667", "0.833"],
        ["1", "0.000", "1.000"],
    ]


def test_rows_are_paired_by_id_and_must_share_their_truth(odr, tmp_path):
    (tmp_path / "a.csv").write_text(RUN)
    (tmp_path / "b.csv").write_text("id,age,predicted_age\nc,25,24\nb,15,18\n")
    output = odr("compare", tmp_path / "a.csv", tmp_path / "b.csv")[1]
    assert figures(output, "MAE") == [["2", "13.000", "2.000"]]
    assert "only one side has them: 1" in output
    (tmp_path / "b.csv").write_text("id,age,predicted_age\nc,26,24\n")
    assert (
        "has the true age 25.0 in one row and 26.0"
        in odr("compare", tmp_path / "a.csv", tmp_path / "b.csv")[2]
    )


def test_a_perfect_answerer_scores_one_whatever_each_folds_cuts(odr, fusion, tmp_path, read_rows):
    odr_jax.train(fusion(method="random", data__age_intervals="none"), tmp_path / "run")
    rows = read_rows(tmp_path / "run" / "predictions.csv")
    assert len({row["interval_cuts"] for row in rows}) > 1
    for column in ("age", "interval"):
        lines = (f"{row['id']};{row[column]}" for row in rows)
        (tmp_path / "perfect.csv").write_text("\n".join([f"id;predicted_{column}", *lines]))
        f1 = f"{np.mean([row['interval'] == row['predicted_interval'] for row in rows]):.3f}"
        output = odr("compare", tmp_path / "run", tmp_path / "perfect.csv")[1]
        assert figures(output, "F1") == [["48", f1, "1.000"]]
