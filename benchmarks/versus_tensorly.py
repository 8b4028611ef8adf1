"""Times PARAFAC2 against TensorLy's, on FG-NET's leave-one-person-out folds and on random slices.

    ODR_DATA=FOLDER python -m benchmarks.versus_tensorly [--all-folds] [--only=fgnet]

FOLDER holds `fgnet/`. Both sides run in float64 with their default start and tolerance, and
their errors are printed. TensorLy runs plain and on slices compressed by SVD; the faster
one counts.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import tensorly
from tensorly.decomposition import parafac2 as tensorly_parafac2
from tensorly.preprocessing import svd_compress_tensor_slices

from benchmarks import timing
from odr_jax import data, parafac2
from odr_jax.inputs import Preprocessor

DECADES = 7
SAMPLED_FOLDS = 3
Slices = Sequence[np.ndarray]


class Run(NamedTuple):
    """Seconds, and the relative error."""

    seconds: float
    error: float


def run_once(decompose: Callable[[], float]) -> Run:
    start = time.perf_counter()
    error = decompose()
    return Run(time.perf_counter() - start, error)


def product(slices: Slices, rank: int) -> float:
    return parafac2.fit(slices, rank).relative_error


def plain(slices: Slices, rank: int) -> float:
    _, errors = tensorly_parafac2(slices, rank, random_state=0, return_errors=True)
    return float(errors[-1])


def compressed(slices: Slices, rank: int) -> float:
    return plain(svd_compress_tensor_slices(slices)[0], rank)


def compare(name: str, slices: Slices, rank: int) -> tuple[Callable[[Slices, int], float], Run]:
    """Prints the row of one problem, once compiled. Returns TensorLy's faster mode and its run."""
    task = partial(product, slices, rank)
    first = run_once(task)
    ours = Run(timing.seconds(task), first.error)
    runs = {mode: run_once(partial(mode, slices, rank)) for mode in (plain, compressed)}
    mode = min(runs, key=lambda mode: runs[mode].seconds)
    report(name, ours, runs[mode], f"{mode.__name__}; our first call {first.seconds:.1f} s")
    return mode, runs[mode]


def compare_folds(folder: Path, all_folds: bool) -> None:
    faces, decades, subjects = read_fgnet(folder)
    masks = [subjects != subject for subject in np.unique(subjects)]

    def fold(index: int) -> Slices:
        return [faces[:, masks[index]], decades[:, masks[index]]]

    mode, first_fold = compare("FG-NET, one fold", fold(0), DECADES)

    jax.clear_caches()
    start = time.perf_counter()
    slices: list[np.ndarray | parafac2.Gram] = [parafac2.Gram.of(faces), decades]
    errors = np.array([parafac2.fit(slices, DECADES, mask=mask).relative_error for mask in masks])
    seconds = time.perf_counter() - start

    timed = np.linspace(0, len(masks) - 1, len(masks) if all_folds else SAMPLED_FOLDS, dtype=int)
    runs = np.array([first_fold] + [run_once(partial(mode, fold(i), DECADES)) for i in timed[1:]])
    mean = Run(*runs.mean(axis=0))
    report(
        f"FG-NET, {len(masks)} folds",
        Run(seconds, errors[timed].mean()),
        Run(mean.seconds * len(masks), mean.error),
        f"{mode.__name__}; ours includes compiling",
    )
    if not all_folds:
        print(f"  TensorLy's time is extrapolated from {len(timed)} folds; --all-folds times all.")
    excess = (errors[timed] - runs[:, 1]).max()
    print(f"  Errors are means of {len(timed)} folds. Ours less theirs is at most {excess:+.1e}.")


def read_fgnet(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """BIF of unit length and one-hot decades, a column for each photo, and each photo's subject."""
    dataset = data.load(folder, "fgnet")
    prepared = Preprocessor.for_vectors(["bif"])(dataset.inputs)
    dataset.raise_for(prepared.problems)
    faces = prepared.arrays["bif"].astype(np.float64).T
    decades = np.eye(DECADES)[:, dataset.ages.astype(int) // 10]
    return faces, decades, dataset.people


def random_problems() -> Iterator[tuple[str, Slices, int]]:
    """Models with known factors, under noise of a tenth of their size."""
    generator = np.random.default_rng(0)
    for name, rows, columns, rank in [
        ("200 slices of 10–60 × 20", generator.integers(10, 61, 200), 20, 3),
        ("8 slices of 20–80 × 2,000", generator.integers(20, 81, 8), 2000, 4),
    ]:
        shared, scores = generator.normal(size=(rank, rank)), generator.normal(size=(columns, rank))
        slices = []
        for count in rows:
            projection = np.linalg.qr(generator.normal(size=(count, rank))).Q
            signal = projection @ (shared * generator.uniform(0.5, 2, rank)) @ scores.T
            slices.append(signal + generator.normal(0, 0.1 * signal.std(), signal.shape))
        yield name, slices, rank


def report(name: str, ours: Run, theirs: Run, note: str) -> None:
    times = f"{ours.seconds:.3f}", f"{theirs.seconds:.2f}", f"{theirs.seconds / ours.seconds:.1f}×"
    print_row(name, *times, f"{ours.error:.6f}", f"{theirs.error:.6f}", note=note)
    if not ours.error < theirs.error + 1e-4:
        raise SystemExit(f"{name}: our fit is worse than TensorLy's, so the times do not compare.")


def print_row(name: str, *cells: str, note: str) -> None:
    print(f"{name:<26}{''.join(f'{cell:>12}' for cell in cells)}  {note}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--all-folds", action="store_true", help="time TensorLy on every fold")
    parser.add_argument("--only", choices=("fgnet", "random"), help="one kind of problem")
    options = parser.parse_args()
    folder = Path(os.environ.get("ODR_DATA", ""), "fgnet")
    if options.only != "random" and not folder.is_dir():
        parser.error(f"{folder} is missing. Set ODR_DATA to its parent, or pass --only=random.")

    print(f"{timing.processor()}, jax {jax.__version__}, TensorLy {tensorly.__version__}")
    headings = "odr-jax, s", "TensorLy, s", "speed-up", "our error", "their error"
    print_row("", *headings, note="TensorLy's faster mode")
    if options.only != "random":
        compare_folds(folder, options.all_folds)
    if options.only != "fgnet":
        for problem in random_problems():
            compare(*problem)


if __name__ == "__main__":
    main()
