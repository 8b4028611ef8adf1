import math

import numpy as np
import pytest
from scipy import stats

import odr_jax
from odr_jax import InputError
from odr_jax.data.labels import interval
from odr_jax.evaluation.significance import (
    bootstrap_difference,
    probability_better,
)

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
    with pytest.raises(InputError, match="looks like a date"):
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
        "has the true age 25 in one row and 26"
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


def test_twelve_photos_of_ten_people_count_as_ten(odr, tmp_path):
    """A is right about six people and B about the other four, in every figure."""
    spellings = ["José{}", "JOSE\u0301{}"]
    for name, right in {"a": range(6), "b": range(6, 10)}.items():
        lines = ["id,subject,age,gender,predicted_age,predicted_gender,interval_cuts"]
        for person, photo in np.ndindex(10, 12):
            said = "25,male" if person in right else "55,female"
            subject = spellings[photo % 2].format(person)
            lines.append(f"{person}-{photo},{subject},25,male,{said},[30 40 50]")
        (tmp_path / f"{name}.csv").write_text("\n".join(lines), "utf-8")
    output = odr("compare", tmp_path / "a.csv", tmp_path / "b.csv")[1]
    rows = [line.split()[-5:] for line in output.splitlines() if " 120 " in line]
    assert [row[-1] for row in rows] == ["10"] * 5
    assert [row[-2] for row in rows[1:]] == [f"{stats.beta(6.5, 4.5).sf(0.5):.3f}"] * 4
    assert float(rows[0][-2]) == pytest.approx(0.74, abs=0.02)


def test_with_one_sample_a_person_the_test_is_the_papers():
    first, second = np.random.default_rng(0).integers(0, 4, (2, 50)) / 3
    wins, losses = np.sum(first * (1 - second)), np.sum(second * (1 - first))
    expected = pytest.approx(stats.beta(wins + 0.5, losses + 0.5).sf(0.5))
    assert probability_better(first, second, np.arange(50)[::-1]) == expected
    assert probability_better(first, second) == expected


def test_equal_systems_are_seldom_told_apart_however_alike_a_persons_samples_are():
    random, subjects = np.random.default_rng(0), np.arange(30).repeat(12)
    sure = []
    for _ in range(400):
        right = random.random((2, 360)) < random.random((2, 30))[:, subjects]
        chances = probability_better(*right, subjects), probability_better(*right)
        sure.append(np.abs(np.array(chances) - 0.5) > 0.45)
    by_subject, by_sample = np.mean(sure, axis=0)
    assert (0.06 < by_subject < 0.14, by_sample > 0.25) == (True, True)


def test_samples_are_one_persons_if_either_side_says_so(odr, tmp_path):
    (tmp_path / "a.csv").write_text(RUN)
    (tmp_path / "b.csv").write_text("id,subject,predicted_age\n=a,x,5\nb,x,15\nc,,25\n")
    for sides in ("ab", "ba"):
        output = odr("compare", *(tmp_path / f"{side}.csv" for side in sides))[1]
        assert next(line for line in output.splitlines() if "MAE  " in line).split()[-1] == "2"


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("id,predicted_age,interval_cuts\nb,15,[12]", "F1 is left out"),
        ("id,predicted_interval\nb,5-14", "spans the cut at 10 years"),
        ("id,predicted_age\nz,15", "no id in common"),
        ("id,predicted_gender\nb,male", "Nothing can be scored"),
    ],
)
def test_what_cannot_be_compared_is_named(other, message, odr, tmp_path):
    (tmp_path / "a.csv").write_text(RUN)
    (tmp_path / "b.csv").write_text(other)
    _, output, messages = odr("compare", tmp_path / "a.csv", tmp_path / "b.csv")
    assert message in output + messages
    assert not figures(output, "F1")
