"""The command as users start it: nothing is imported yet, and several threads read the inputs."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
# Two threads that import one library at once can each find it half made. JAX, PyAV and Pillow,
# once imported, load their own parts on any thread.
WATCHED = """
import sys, threading
from odr_jax import cli

class Watcher:
    def find_spec(self, name, *_):
        library, _, part = name.partition(".")
        own_part = part and library in ("jax", "jaxlib", "av", "PIL")
        harmless = own_part or library in sys.stdlib_module_names
        if threading.current_thread() is not threading.main_thread() and not harmless:
            asked.append(name)

asked = []
sys.meta_path.insert(0, Watcher())
cli.main(sys.argv[1:])
print("Imported on threads:", sorted(set(asked) & sys.modules.keys()))
"""


def rows_and_imports(*arguments):
    command = [sys.executable, "-c", WATCHED, *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    _, *rows, imports = done.stdout.splitlines()
    return len(rows), imports


@pytest.fixture
def photos(people, tmp_path):
    photo = Image.open(people.parent / "0.png").resize((90, 70))
    for number in range(70):
        photo.save(tmp_path / f"{number:02}.png")
    pillow_heif.from_pillow(photo).save(tmp_path / "phone.heic")
    return tmp_path


def test_many_uncropped_photos_and_recordings(fusion_run, people, photos):
    found = rows_and_imports("predict", fusion_run, photos, people)
    assert found == (71 + 48, "Imported on threads: []")


def test_walks_among_many_geis(tiny_run, walkers, tmp_path):
    for frame, gei in enumerate(sorted(walkers.glob("GEI/*"))[:6]):
        Image.fromarray(np.array(Image.open(gei)) > 100).save(tmp_path / f"{frame}.png")
    found = rows_and_imports("predict", tiny_run, *[walkers / "GEI"] * 11, tmp_path)
    assert found == (11 * 60 + 1, "Imported on threads: []")
