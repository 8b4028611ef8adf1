"""The manual's Python and commands run on small stand-ins, and the names that it cites exist."""

import argparse
import importlib.util
import pkgutil
import re
import shlex
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

import odr_jax
from odr_jax import cli
from odr_jax.cli.options import read_config, split_overrides
from odr_jax.configuration.fields import FIELDS
from odr_jax.configuration.loading import overridden

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUN = ["README.md", "docs/commands.md", "docs/data.md", "docs/report.md"]
# A block that builds its own network has no config to shrink, so its text is changed.
ONE_STAGE = "filters=(4,), kernel_sizes=(3,), hidden=(16,)"
SMALLER = {
    "scale.count - 1)": f"scale.count - 1, {ONE_STAGE})",
    "filters=(8, 16, 32), hidden=(128,)": ONE_STAGE,
}


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    steps = (step for block in blocks for step in re.split(r"\n|&&", block.replace("\\\n", "")))
    return [words[1:] for step in steps if (words := shlex.split(step, True))[:1] == ["odr"]]


def python_blocks(page):
    """Each block's source, after enough blank lines that a traceback names the page's own line."""
    text = page.read_text("utf-8")
    for found in re.finditer(r"```python\n(.*?)```", text, re.DOTALL):
        yield "\n" * text.count("\n", 0, found.start(1)) + found[1]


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


def test_the_functions_that_the_methods_page_cites_exist():
    cited = set(re.findall(r"`(\w+(?:\.\w+)+)`", (ROOT / "docs/methods.md").read_text("utf-8")))
    assert {"ordinal.odl", "parafac2.fit"} <= cited
    for name in cited - FIELDS.keys():
        pkgutil.resolve_name(f"odr_jax.{name}")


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


def test_the_commands_run_in_order(stand_ins, quick_flags, walkers, odr):
    small = [flag for flag in quick_flags[1:] if "data.path" not in flag]
    smaller = {
        "--config=gait_demo": [f"--config.data.path={walkers}"],
        "--config=utkface": ["--config.protocol.validation_fraction=0.3"],
        "--config=bimodal_best": ["--config.ridge.features=bif", "--config.protocol.folds=2"],
        "train": [*small, "--config.network.name=cnn"],
        "benchmark": [
            *small,
            "--config=gait_demo",
            "--config.network.name=cnn",
            "--seconds=0",
            "--no-training",
        ],
        "--subjects=1000": ["--subjects=4"],
        "reproduce": [*small, "--config.network.name=cnn", "--rows=odl", "--seeds=1"],
    }
    for command in (command for page in RUN for command in commands(ROOT / page)):
        if "ready" in command:  # it refuses simulated faces, and has tests of its own
            continue
        if command[0] == "export" and not importlib.util.find_spec("jax2onnx"):
            continue
        extra = [flag for word in command for flag in smaller.get(word, [])]
        status, _, messages = odr(*command, *extra, *["--batch-sizes=1"] * ("benchmark" in command))
        assert status == 0, (command, messages)


@pytest.fixture
def python_stand_ins(stand_ins, monkeypatch, quick_flags, walkers, tiny_run, fusion_run):
    """Also what the commands would have left, a `train` that shrinks its config, and no Slurm."""
    copies = {"walkers": walkers, "runs/demo": tiny_run, "runs/people": fusion_run}
    for name, source in copies.items():
        shutil.copytree(source, name)
    geis = sorted(shutil.copytree(walkers / "GEI", Path("geis")).iterdir())
    rows = [f"{gei.stem},{age},{gei}" for age, gei in enumerate(geis[:40], 2)]
    Path("labels.csv").write_text("\n".join(["subject,age,gei", *rows]))
    files = {"a.png": geis[0], "b.png": geis[1], "anna.wav": "0.wav", "ben.wav": "2.wav"}
    for name, source in files.items():
        shutil.copy(source, name)

    train = odr_jax.train
    tiny = dict(flag.removeprefix("--config.").split("=") for flag in quick_flags[1:])
    # Enough validation subjects to calibrate on, and on both sides of 18.
    tiny |= {
        "data.path": "labels.csv",
        "protocol.validation_fraction": "0.5",
        "network.name": "cnn",
    }

    def train_small(config, workdir, **parts):
        config = odr_jax.config(config) if isinstance(config, str) else config
        config = overridden(config, tiny)
        if config.sweep.grid:
            config.sweep.grid = [(name, values[-1:]) for name, values in config.sweep.grid]
            config.sweep.seeds = config.sweep.seeds[:1]
        return train(config, workdir, **parts)

    monkeypatch.setattr(odr_jax, "train", train_small)
    shutil.copytree(fusion_run, "ready")  # which then stands in for the package's
    monkeypatch.setattr(jax.distributed, "initialize", lambda cluster_detection_method: None)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(python_blocks(page))], ids=lambda page: page.name
)
def test_the_python_blocks_run_in_order(page, python_stand_ins):
    namespace, unfetched = {"__name__": "__main__"}, None
    for source in python_blocks(page):
        for large, small in SMALLER.items():
            source = source.replace(large, small)
        try:
            exec(compile(source, page, "exec"), namespace)
        except odr_jax.InputError as error:
            if "could not be fetched" not in str(error):
                raise
            unfetched = str(error)
    if "get_config" in namespace:
        assert overridden(namespace["get_config"](), {}).method
    if unfetched:
        pytest.skip(f"The other blocks ran. {unfetched}")
