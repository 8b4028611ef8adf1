"""The command as users start it: nothing is imported yet, and several threads read the inputs."""

import subprocess
import sys
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).parents[2]
# Holds OpenCV's loader where its bare extension stands in for the package, and a second thread
# that imports it finds no `cv2.data`. The first photo is late, to arrive just then.
SLOW_OPENCV = """
import importlib, sys, time
from odr_jax import cli
load = importlib.import_module
def slowly(name, package=None):
    module = load(name, package)
    time.sleep(2 * (name == "cv2"))
    return module
importlib.import_module = slowly
sys.addaudithook(lambda name, x: name == "open" and "/00.png" in str(x[0]) and time.sleep(1))
sys.exit(cli.main(sys.argv[1:]))
"""


def test_predict_has_a_row_for_each_of_many_uncropped_photos(fusion_run, people, tmp_path):
    photo = Image.open(people.parent / "0.png")
    for number in range(70):
        photo.resize((90, 70)).save(tmp_path / f"{number:02}.png")
    command = [sys.executable, "-c", SLOW_OPENCV, "predict", fusion_run, tmp_path, people]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    assert len(done.stdout.splitlines()) == 1 + 70 + 48
