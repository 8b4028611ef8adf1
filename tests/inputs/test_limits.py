"""Small files that claim to be huge, read in a process that has no room for them."""

import struct
import subprocess
import sys
import wave
import zlib
from pathlib import Path

import pytest
from PIL import Image

SCRIPT = """
import pathlib, resource, sys
from odr_jax.data import arguments
from odr_jax.inputs import Preprocessor
geis = Preprocessor.for_pictures("gei", (128, 88))
def attempt(path):
    if path.suffix == ".wav":
        return f"{len(audio.read_audio(path)[0])} samples"
    return geis(arguments.from_inputs(["gei"], path).inputs).problems or "done"
print(sorted({"av", "cv2", "scipy", "jax", "joblib"} & sys.modules.keys()))
from odr_jax.inputs import audio
taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (taken + 200 * 2**20,) * 2)
for name in sys.argv[1:]:
    try:
        print(attempt(pathlib.Path(name)))
    except ValueError as error:
        print(error)
"""


def claiming_png(path, width, height):
    Image.new("L", (8, 8)).save(path)
    content, header = (
        path.read_bytes(),
        b"IHDR" + struct.pack(">II5B", width, height, 8, 0, 0, 0, 0),
    )
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])


def sparse_wav(path, rate, channels, seconds):
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
    size = 2 * channels * int(rate * seconds)
    with path.open("r+b") as file:
        file.write(b"RIFF" + struct.pack("<I", size + 36))
        file.seek(40)
        file.write(struct.pack("<I", size))
        file.truncate(44 + size)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_input_past_a_limit_is_refused_in_little_memory(tmp_path):
    claiming_png(tmp_path / "vast.png", 60_000, 60_000)
    Image.new("L", (1, 200_000), 255).save(tmp_path / "tall.png")
    for folder, count in [("long", 10_001), ("wide", 2)]:
        (tmp_path / folder).mkdir()
        Image.new("L", (8, 8)).save(tmp_path / folder / "0.png")
        for number in range(1, count):
            (tmp_path / folder / f"{number}.png").hardlink_to(tmp_path / folder / "0.png")
    (tmp_path / "wide/1.png").unlink()
    claiming_png(tmp_path / "wide/1.png", 7000, 7000)
    sparse_wav(tmp_path / "hours.wav", 16_000, 1, 10 * 3600)
    sparse_wav(tmp_path / "choir.wav", 48_000, 64, 30)
    sparse_wav(tmp_path / "fast.wav", 99_999_989, 1, 1)
    with (tmp_path / "bytes.csv").open("wb") as file:
        file.truncate(10**9)
    (tmp_path / "lines.csv").write_text("gei\n" + "a\n" * 2_000_000)
    (tmp_path / "cells.csv").write_text("gei," + ",".join(map(str, range(9999))) + "\na" * 5000)
    expected = {
        "vast.png": "limit is 179 million",
        "tall.png": "done",
        "long": "10,001 frames, and the limit is 10,000",
        "wide": "limit is 36 million",
        "hours.wav": "480000 samples",
        "choir.wav": "1440000 samples",
        "fast.wav": "limit is 384,000",
        "bytes.csv": "limit is 256,000,000",
        "lines.csv": "limit is 2,000,000",
        "cells.csv": "limit is 40,000,000",
    }
    command = [sys.executable, "-c", SCRIPT, *(tmp_path / name for name in expected)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    heavy_imports, *answers = done.stdout.splitlines()
    assert heavy_imports == "[]"
    for answer, cause in zip(answers, expected.values(), strict=True):
        assert cause in answer
