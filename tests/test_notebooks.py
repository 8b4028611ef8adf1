import os
from pathlib import Path

import nbclient
import nbformat
import pytest
from jupyter_client import KernelManager
from nbformat.v4 import new_code_cell

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One for all the notebooks, so that imports and compilations are paid for once."""
    folder, manager = tmp_path_factory.mktemp("notebooks"), KernelManager()
    settings = {
        "TMPDIR": str(folder),
        "OMP_NUM_THREADS": "1",
        "XLA_FLAGS": "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true",
        "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    manager.start_kernel(cwd=ROOT, env=os.environ | settings)
    yield manager
    manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_every_cell_runs_twice_and_draws_its_plot_each_time(path, kernel):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code), "clear the outputs before you commit"
    twice = [new_code_cell(cell.source) for cell in code for _ in range(2)]
    notebook.cells = [new_code_cell("%reset -f"), *twice]
    cells = nbclient.execute(notebook, km=kernel).cells[1:]
    plots = [sum("image/png" in out.get("data", {}) for out in cell.outputs) for cell in cells]
    assert plots[::2] == plots[1::2]
    assert max(plots) == 1
