"""SVR and the mean of a Gaussian process, as linear models on Nyström features of the pictures."""

import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from sklearn.cluster import KMeans
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import ridge_regression
from sklearn.utils.extmath import randomized_svd

from odr_jax import console
from odr_jax.data import Dataset, Examples
from odr_jax.data.splits import Rows, Split
from odr_jax.errors import InputError
from odr_jax.inputs import Preprocessor
from odr_jax.methods.interface import Fit, Method, picture_preprocessor
from odr_jax.methods.linear.spec import Head, within
from odr_jax.methods.linear.svm import Design, Task
from odr_jax.methods.nystroem.spec import NystroemSpec, reduced
from odr_jax.methods.solvers import Settings, WhitenedForm
from odr_jax.ordinal.bounds import validation_error
from odr_jax.parallel import chunks

WIDTHS = (0.125, 0.5, 2.0)
"""Values of gamma, times the mean squared distance between two samples."""
NOISES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0, 100.0)
"""The variance of the noise, over that of the process."""

_COMPONENTS = 256
_MOST_PICTURES, _MOST_PIXELS = 4096, 2**27  # from which the components are found
_REDUCED_AT_ONCE = 256
_CLUSTERING_PASSES = 5


class Trial(NamedTuple):
    """A kernel and a noise, with their validation MAE and answers as a Gaussian process."""

    kernel: Nystroem
    features: Float[np.ndarray, "n landmarks"]
    """Their products approximate the RBF kernel, and equal it at the landmarks."""
    noise: float
    error: float
    answers: np.ndarray | None = None


def check(config: Any, _: Preprocessor, dataset: Dataset, split: Split) -> None:
    if np.ptp(dataset.ages[split.train]) == 0:
        raise InputError("All training ages are equal. Add people of other ages.")


def fit(
    config: Any, _: Preprocessor, examples: Examples, split: Split, folder: Path, solve: Callable
) -> Fit:
    """`solve` chooses what is left to choose on the validation rows, and fits on both parts."""
    (pictures,), rows = examples.arrays.values(), np.concatenate([split.train, split.validation])
    ages, bounds = examples.dataset.ages[rows], examples.dataset.age_bounds[rows]
    mean, axes = _components(pictures, split.train, config.seed)
    parts = console.progress(chunks(rows, _REDUCED_AT_ONCE), desc="Reducing", unit="batch")
    points = np.concatenate([reduced(pictures[part], mean, axes) for part in parts])
    train, validation = np.split(np.arange(len(rows)), [len(split.train)])
    landmarks = _landmarks(points[train], config.nystroem.landmarks, config.seed)
    console.say(f"Fitting on {len(landmarks):,} landmarks")
    trial = best_process(points, landmarks, ages, train, validation)
    head, settings, answers = solve(config, trial, ages, train, validation)
    params = {
        "mean": mean,
        "axes": axes,
        "landmarks": trial.kernel.components_,
        "weights": trial.kernel.normalization_.T @ head.weights[:, 0],
        "gamma": np.array(trial.kernel.gamma),
        "bias": np.array(head.bias[0], float),
    }
    details: dict[str, Any] = {
        "nystroem": {"landmarks": len(landmarks), "components": len(axes)},
        "chosen": {"age": {"gamma": trial.kernel.gamma, **settings}},
    }
    if len(validation):
        details |= validation_error(bounds[validation], within(answers, ages[train]))
    return Fit(NystroemSpec((float(ages.min()), float(ages.max()))), {"params": params}, details)


def best_process(
    points: np.ndarray, landmarks: np.ndarray, ages: np.ndarray, train: Rows, validation: Rows
) -> Trial:
    """The kernel and noise with the lowest validation MAE; with no such rows, the middle ones."""
    distance = 2 * float(points[train].var(axis=0).sum())

    def attempt(width: float) -> Trial:
        kernel = Nystroem(gamma=width / distance, n_components=len(landmarks), random_state=0)
        features = kernel.fit(landmarks).transform(points)
        if not len(validation):
            return Trial(kernel, features, NOISES[len(NOISES) // 2], np.nan)
        answers = process_means(features, ages, train, NOISES).margins(features[validation])
        errors = np.abs(within(answers, ages[train]) - ages[validation, None]).mean(axis=0)
        best = errors.argmin()
        return Trial(kernel, features, NOISES[best], float(errors[best]), answers[:, best])

    widths = WIDTHS if len(validation) else [WIDTHS[len(WIDTHS) // 2]]
    return min(map(attempt, widths), key=lambda trial: trial.error)


def process_means(
    features: np.ndarray, ages: np.ndarray, rows: Rows, noises: Sequence[float]
) -> Head:
    """The posterior mean under each noise, as one output each. The prior is the mean age."""
    mean = ages[rows].mean()
    targets = np.tile(ages[rows, None] - mean, len(noises))
    weights = ridge_regression(features[rows], targets, np.array(noises), solver="cholesky")
    return Head(weights.reshape(len(noises), -1).T, np.full(len(noises), mean))


def _process(
    config: Any, trial: Trial, ages: np.ndarray, train: Rows, validation: Rows
) -> tuple[Head, Settings, np.ndarray | None]:
    head = process_means(trial.features, ages, np.union1d(train, validation), [trial.noise])
    return head, {"noise": trial.noise}, trial.answers


def _support_vectors(
    config: Any, trial: Trial, ages: np.ndarray, train: Rows, validation: Rows
) -> tuple[Head, Settings, np.ndarray | None]:
    """It takes the kernel that suits the Gaussian process, which is far quicker to try."""
    task, form = Task(ages, config.svm.costs, config.svm.epsilons), WhitenedForm(trial.features)
    settings, answers = task.choose(Design(form, train), validation)
    head = task.fit(Design(form, np.union1d(train, validation)), settings)
    return head, settings, answers


def _components(pictures: Any, train: Rows, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixels' mean and principal axes."""
    count = min(len(train), _MOST_PICTURES, _MOST_PIXELS // math.prod(pictures.shape[1:]))
    drawn = np.random.default_rng(seed).choice(train, count, replace=False)
    pixels = pictures[np.sort(drawn)].reshape(count, -1).astype(np.float32)
    mean = pixels.mean(axis=0)
    pixels -= mean
    if not pixels.any():
        raise InputError("The training pictures are all the same. Check the data.")
    size = min(_COMPONENTS, count - 1, len(mean))
    return mean, randomized_svd(pixels, size, n_iter=2, random_state=seed)[2]


def _landmarks(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Cluster centres cover the samples better than a draw of them does."""
    if len(distinct := np.unique(points, axis=0)) <= count:
        return distinct
    settings = {"n_init": 1, "max_iter": _CLUSTERING_PASSES, "random_state": seed}
    return KMeans(count, init="random", **settings).fit(distinct).cluster_centers_


GPR = Method(picture_preprocessor, functools.partial(fit, solve=_process), check)
SVR = Method(picture_preprocessor, functools.partial(fit, solve=_support_vectors), check)
