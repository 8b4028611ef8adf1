import csv
import json

import pytest

from odr_jax.experiments.tables.table import Table, cell

QUICK = [
    "--config.protocol.name=hold_out",
    "--config.data.age_intervals=20,40",
    "--config.svm.costs=4",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.fixture
def reproduce(odr, people, folder):
    def run(name, *flags):
        status, _, messages = odr(
            "reproduce", name, f"--data={people}", f"--workdir={folder}", *QUICK, *flags
        )
        assert status == 0, messages
        with (folder / f"{name}.csv").open(encoding="utf-8") as file:
            return [row for row in csv.reader(file) if len(row) > 1], messages

    return run


def test_the_age_table_has_the_five_settings_and_the_baselines(reproduce, folder):
    (_, *rows), _ = reproduce("fusion-2")
    assert [row[0] for row in rows] == ["random", *["PARAFAC2 + SVM"] * 5, *["SVM"] * 3]
    metrics = json.loads((folder / "runs/parafac2-both-seed0/metrics.json").read_text())
    assert rows[5][1:] == [
        "speech + face",
        str(metrics["count"]),
        f"{metrics['f1']:.3f}",
        "0.159",
        f"{metrics['f1_approx']:.3f}",
        "0.427",
    ]
    assert "published figures are for TCDSA" in (folder / "fusion-2.md").read_text("utf-8")

    (_, *rows), messages = reproduce("fusion-1")
    assert messages.count("already finished") == len(rows) == 9


def test_the_other_tables(reproduce, people):
    (_, *rows), _ = reproduce("fusion-3", f"--config.data.noise={people.parent / '0.wav'}")
    assert rows[5][-1] == "0.436"
    (_, *rows), _ = reproduce("fusion-4")
    assert [row[0] for row in rows] == ["high"] * 9 + ["low"] * 9
    (_, *rows), _ = reproduce("fusion-5")
    assert [row[0] for row in rows if row[1] == "measured"] == [
        "samples",
        "PARAFAC2 + SVM",
        "PARAFAC2 + SVR",
        "SVM",
        "SVR",
    ]
    assert rows[2][-1] == "7.77"


def test_what_a_table_lacks_is_named(odr, people, tmp_path):
    flags = f"--data={people}", f"--workdir={tmp_path}"
    assert "data.noise" in odr("reproduce", "fusion-3", *flags)[2]
    assert "Did you mean fusion-2" in odr("reproduce", "fusion2", *flags)[2]
    assert not list(tmp_path.iterdir())


def test_text_stays_text_in_every_format(tmp_path):
    Table("T", ["a", "b"], [["=1|<b>", r"\input{x}_50%"]], []).write(tmp_path / "t")
    assert r"=1\|\<b\>" in (tmp_path / "t.md").read_text()
    assert r"\textbackslash{}input\{x\}\_50\%" in (tmp_path / "t.tex").read_text()
    assert "'=1" in (tmp_path / "t.csv").read_text()
    assert cell([1.0, 3.0], 2) == "2.00 ± 1.41"


@pytest.mark.parametrize(
    ("flags", "how", "count"),
    [
        ([], "on the test part that it marks", "12"),
        (["--config.protocol.name=k_fold", "--config.protocol.folds=2"], "in folds that", "48"),
    ],
)
def test_a_table_names_the_protocol_that_ran(flags, how, count, odr, people, read_rows, tmp_path):
    lines = [
        f"{row['subject']},{row['age']},{people.parent / row['face']},{'test' * (n >= 36)}"
        for n, row in enumerate(read_rows(people))
    ]
    (data := tmp_path / "split.csv").write_text("\n".join(["subject,age,face,split", *lines]))
    command = "reproduce", "fusion-2", f"--data={data}", f"--workdir={tmp_path}"
    assert how in odr(*command, *QUICK[1:], *flags)[1]
    assert read_rows(tmp_path / "fusion-2.csv")[0]["samples"] == count
