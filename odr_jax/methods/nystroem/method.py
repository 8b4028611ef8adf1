"""Reduces the pictures, places landmarks among them, and fits a kernel regression."""

import abc
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from odr_jax import console
from odr_jax.inputs.cache import PreparedPictures
from odr_jax.data.samples import Sample, ages_of
from odr_jax.errors import InputError
from odr_jax.evaluation.predictions import Predictions
from odr_jax.methods.interface import Fitted, Method, Rows
from odr_jax.methods.linear.forms import Settings
from odr_jax.methods.linear.head import Head
from odr_jax.methods.linear.svm import Inputs, Task
from odr_jax.methods.nystroem import regression
from odr_jax.methods.nystroem.model import CHUNK, NystroemModel, Reduction
from odr_jax.methods.nystroem.regression import Trial
from odr_jax.methods.nystroem.svr import WhitenedForm
from odr_jax.methods.pictures import inspect, picture_format
from odr_jax.parallel import chunks

_COMPONENTS = 256
_MOST_PICTURES, _MOST_PIXELS = 4096, 2**27  # from which the components are found
_CLUSTERING_PASSES = 5


class Pictured(NamedTuple):
    samples: Sequence[Sample]
    pictures: PreparedPictures


class Solved(NamedTuple):
    head: Head
    settings: Settings
    validation_mae: float


class NystroemMethod(Method[Pictured]):
    def __init__(self, config: Any, modalities: tuple[str, ...]) -> None:
        self._image = picture_format(config, modalities)
        super().__init__(config, (self._image.modality,))

    @abc.abstractmethod
    def solve(self, trial: Trial, ages: np.ndarray, train: Rows, validation: Rows) -> Solved:
        """Chooses what is left to choose on the validation rows, and fits on both parts."""

    def prepare(self, samples: Sequence[Sample]) -> Pictured:
        pictures = PreparedPictures(samples, self._image)
        self.faceless = pictures.faceless
        return Pictured(samples, pictures)

    def check(self, prepared: Pictured, train: Rows, validation: Rows) -> None:
        if np.ptp(ages_of(prepared.samples)[train]) == 0:
            raise InputError("All training ages are equal. Add people of other ages.")

    def fit(self, prepared: Pictured, train: Rows, validation: Rows, folder: Path) -> Fitted:
        rows = np.concatenate([train, validation])
        ages, reduction = ages_of(prepared.samples)[rows], self._reduction(prepared, train)
        parts = console.progress(chunks(rows, CHUNK), desc="Reducing", unit="batch")
        points = np.concatenate([reduction(prepared.pictures[part]) for part in parts])
        landmarks = self._landmarks(points[: len(train)])

        console.say(f"Fitting on {len(landmarks):,} landmarks")
        fitted, held_out = np.split(np.arange(len(rows)), [len(train)])
        trial = regression.best_process(points, landmarks, ages, fitted, held_out)
        solved = self.solve(trial, ages, fitted, held_out)
        model = NystroemModel(
            *inspect(self._image, *prepared, train),
            (float(ages.min()), float(ages.max())),
            reduction,
            trial.features.expansion(solved.head),
        )
        details: dict[str, Any] = {
            "nystroem": {"landmarks": len(landmarks), "components": len(reduction.axes)},
            "chosen": {"age": {"gamma": trial.features.gamma, **solved.settings}},
        }
        if len(validation):
            details["validation_mae"] = solved.validation_mae
        return Fitted(model, details)

    def predict(self, model: NystroemModel, prepared: Pictured, rows: Rows) -> Predictions:
        parts = (prepared.pictures[part] for part in chunks(rows, CHUNK))
        return Predictions.concatenate(list(map(model.predict_pixels, parts)))

    def _reduction(self, prepared: Pictured, train: Rows) -> Reduction:
        count = min(len(train), _MOST_PICTURES, _MOST_PIXELS // int(np.prod(self._image.shape)))
        drawn = np.random.default_rng(self.config.seed).choice(train, count, replace=False)
        pixels = prepared.pictures[np.sort(drawn)].reshape(count, -1).astype(np.float32)
        mean = pixels.mean(axis=0)
        pixels -= mean
        if not pixels.any():
            raise InputError("The training pictures are all the same. Check the data.")
        size = min(_COMPONENTS, count - 1, len(mean))
        _, _, axes = randomized_svd(pixels, size, n_iter=2, random_state=self.config.seed)
        return Reduction(mean, axes)

    def _landmarks(self, points: np.ndarray) -> np.ndarray:
        """Cluster centres cover the samples better than a draw of them does."""
        distinct, count = np.unique(points, axis=0), self.config.nystroem.landmarks
        if len(distinct) <= count:
            return distinct
        settings = {"n_init": 1, "max_iter": _CLUSTERING_PASSES, "random_state": self.config.seed}
        return KMeans(count, init="random", **settings).fit(distinct).cluster_centers_


class GprMethod(NystroemMethod):
    def solve(self, trial: Trial, ages: np.ndarray, train: Rows, validation: Rows) -> Solved:
        everyone = np.union1d(train, validation)
        head = regression.process_means(trial.features, ages, everyone, [trial.noise])
        return Solved(head, {"noise": trial.noise}, trial.error)


class SvrMethod(NystroemMethod):
    """It takes the kernel that suits the Gaussian process, which is far quicker to try."""

    def solve(self, trial: Trial, ages: np.ndarray, train: Rows, validation: Rows) -> Solved:
        task = Task(ages, self.config.svm.costs, self.config.svm.epsilons)
        form = WhitenedForm(trial.features.values)
        settings, answers = task.choose(Inputs(form, train), validation)
        head = task.fit(Inputs(form, np.union1d(train, validation)), settings)
        error = np.nan if answers is None else regression.error(answers, ages, train, validation)[0]
        return Solved(head, settings, float(error))
