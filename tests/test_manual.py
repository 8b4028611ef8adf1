"""The manual's commands: all are checked, and those that need no large dataset are run."""

import argparse
import importlib.util
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from odr_jax import cli
from odr_jax.cli.options import read_config, split_overrides

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUN = ["README.md", "docs/commands.md", "docs/data.md", "docs/report.md"]


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    steps = (step for block in blocks for step in re.split(r"\n|&&", block.replace("\\\n", "")))
    return [words[1:] for step in steps if (words := shlex.split(step, True))[:1] == ["odr"]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_options_fields_and_links_exist(page):
    for command in commands(page):
        others, overrides = split_overrides(command)
        options = cli._parser().parse_args(others, argparse.Namespace(overrides=overrides))
        if options := getattr(options, "config", None) and options:
            options.config = "utkface" if options.config.endswith(".json") else options.config
            assert read_config(options).method
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}


@pytest.fixture
def stand_ins(tmp_path, monkeypatch, people, walkers, tiny_run, read_rows):
    """Simulated data under the names that the manual uses."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(people.parent, tmp_path, dirs_exist_ok=True)
    shutil.copytree(people.parent, "other")
    shutil.copy(people, "other/labels.csv")
    shutil.copytree(walkers, "OULP-Age")
    Path("UTKFace").mkdir()
    for number, row in enumerate(read_rows(people)):
        name = f"UTKFace/{row['age']}_{'MF'.index(row['gender'])}_0_{number}.jpg"
        Image.open(row["face"]).save(name)
    shutil.copytree("UTKFace", "more_photos")
    shutil.copy(name, "photo.jpg")
    Path("walks/anna/01").mkdir(parents=True)
    for frame, gei in enumerate(sorted(walkers.glob("GEI/*"))[:6]):
        Image.fromarray(np.array(Image.open(gei)) > 100).save(f"walks/anna/01/{frame}.png")
    for run in ("runs/a", "runs/b"):
        shutil.copytree(tiny_run, run)
    shutil.copy(tiny_run / "predictions.csv", "answers.csv")


def test_the_commands_run_in_order(stand_ins, tiny_flags, walkers, odr):
    small = [flag for flag in tiny_flags[1:] if "data.path" not in flag]
    smaller = {
        "--config=gait_demo": [f"--config.data.path={walkers}"],
        "--config=utkface": ["--config.protocol.validation_fraction=0.3"],
        "--config=bimodal_best": ["--config.ridge.features=bif", "--config.protocol.folds=2"],
        "train": small,
        "benchmark": [*small, "--config=gait_demo", "--seconds=0", "--no-training"],
        "--subjects=1000": ["--subjects=4"],
        "reproduce": [*small, "--rows=odl", "--seeds=1"],
    }
    for command in (command for page in RUN for command in commands(ROOT / page)):
        if command[0] == "export" and not importlib.util.find_spec("jax2onnx"):
            continue
        extra = [flag for word in command for flag in smaller.get(word, [])]
        status, _, messages = odr(*command, *extra, *["--batch-sizes=1"] * ("benchmark" in command))
        assert status == 0, (command, messages)
