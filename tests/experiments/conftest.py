import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pytest

HERE = Path(__file__).parent


class Ended(NamedTuple):
    status: int
    output: str


@pytest.fixture(scope="session")
def launch(tmp_path_factory, _private_caches):
    """Runs jobs at once, each in a process of its own. `run` in launcher.py lists their keys."""
    # gRPC would send even a loopback connection to a proxy.
    env = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    env |= {
        "PYTHONPATH": os.pathsep.join([str(HERE.parents[1]), env.get("PYTHONPATH", "")]),
        "JAX_COMPILATION_CACHE_DIR": jax.config.jax_compilation_cache_dir,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.05",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def run(*jobs):
        logs = [tmp_path_factory.mktemp("job") / "log" for _ in jobs]
        logged = [job | {"log": log} for job, log in zip(jobs, logs, strict=True)]
        print(json.dumps(logged, default=str), file=server.stdin, flush=True)
        statuses = json.loads(server.stdout.readline())
        return [Ended(s, log.read_text("utf-8")) for s, log in zip(statuses, logs, strict=True)]

    with subprocess.Popen([sys.executable, HERE / "launcher.py"], env=env, **pipes) as server:
        yield run


@pytest.fixture(scope="session")
def weights():
    def read(run):
        with np.load(run / "model" / "arrays.npz") as arrays:
            return {name: array.tobytes() for name, array in arrays.items()}

    return read


@pytest.fixture(scope="session")
def snapshot():
    return lambda folder: {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
