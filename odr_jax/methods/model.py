"""A fitted model of any method: from inputs, through its preprocessor and spec, to predictions."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from odr_jax import console
from odr_jax.data import Dataset, Examples, arguments
from odr_jax.errors import InputError
from odr_jax.evaluation.predictions import Predictions
from odr_jax.inputs import Preprocessor
from odr_jax.methods.calibration import Calibration
from odr_jax.methods.interface import Spec, rows_by_subset, subset_name
from odr_jax.ordinal.calibration import YEARS, distribution, on_years
from odr_jax.ordinal.scale import RankScale
from odr_jax.parallel import chunks, prefetch_map
from odr_jax.scores import Scores, Variables

_RISE = 1e-3  # a smaller one is noise between two saturated outputs


@dataclasses.dataclass(frozen=True)
class Card:
    """What is known of a model's training data."""

    layout: str = "manifest"
    median_age: float = 0.0
    """Always answering it is the baseline."""
    simulated: bool = False
    age_intervals: Sequence[float] | None = None
    learnt_ages: Sequence[float] | None = None
    """The youngest and the oldest."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """It needs neither its config nor its training data."""

    method: str
    spec: Spec
    preprocessor: Preprocessor
    variables: Variables
    calibration: Mapping[str, Calibration] = dataclasses.field(default_factory=dict)
    """By the `subset_name` of the modalities that a sample has."""
    card: Card = dataclasses.field(default_factory=Card)

    def predict(self, inputs: Any = None, **by_modality: Any) -> Predictions:
        """Answers for paths, pictures, (samples, rate) pairs or a `Dataset`: one, or many.

        Inputs of the same people in several modalities are named, as in `face=..., speech=...`.
        """
        if (inputs is None) == (not by_modality):
            raise InputError("Give the inputs either as the first argument or by modality.")
        if by_modality:
            return self.answer(arguments.from_named(self.modalities, by_modality), screened=True)
        return self.answer(arguments.from_inputs(self.modalities, inputs), screened=True)

    def answer(self, dataset: Dataset, screened: bool = False) -> Predictions:
        """An answer for every sample, or one error that lists those that have none.

        When `screened`, an input that is unreadable or shows no person is left out if the sample
        has another. Otherwise every readable input is used, as in training.
        """
        parts = [answers for _, answers in self.stream(dataset, screened)]
        joined = Predictions.concatenate(parts or [self._unanswered(0)])
        dataset.raise_for(joined.problems())
        for row, cause in joined.problems(answered=True).items():
            console.say(dataset.problem(row, cause))
        return joined

    def stream(self, dataset: Dataset, screened: bool) -> Iterator[tuple[Dataset, Predictions]]:
        """A few rows at a time, in order. A row that gets no answer has a `problem`."""
        return ((x.dataset, self.predict_examples(x)) for x in self._prepare(dataset, screened))

    def predict_examples(self, examples: Examples) -> Predictions:
        """Answers for rows that the preprocessor has turned into arrays.

        The rows that have the same modalities are scored together, from those alone.
        """
        dataset, problems = examples.dataset, examples.problems
        places = [np.flatnonzero(~dataset.has(*self.modalities))]
        parts = [self._unanswered(len(places[0]))]
        for subset, rows in rows_by_subset(dataset, self.modalities):
            if len(rows):
                own = {
                    n: examples.arrays[n][rows] for n in self.preprocessor.only(subset).pipelines
                }
                own |= {name: getattr(dataset[rows], name) for name in self.spec.columns}
                places.append(rows)
                parts.append(self._predictions(self.spec.predict(self.variables, own), subset))
        answers = Predictions.concatenate(parts)[np.argsort(np.concatenate(places))]
        causes = np.array([problems.get(row, "") for row in range(len(dataset))])
        answers = dataclasses.replace(answers, problem=causes, located=examples.located)
        return answers.with_cuts(self.spec.cuts(self.variables))

    def predict_pixels(self, images: UInt8[np.ndarray, "n h w c"]) -> Predictions:
        """Answers for pictures that already have the model's size, and values in 0..255."""
        if tuple(self.preprocessor.pipelines) != self.modalities:
            raise InputError(f"A {self.method} model takes no bare pixels. Call predict.")
        images, shape = np.asarray(images), self.preprocessor.shape
        if images.shape[1:] != shape or not len(images):
            raise InputError(
                f"predict_pixels takes one or more pictures of shape {list(shape)}, not an array "
                f"of shape {list(images.shape)}. Call predict, which scales them."
            )
        if images.dtype != np.uint8:
            images = images.round().clip(0, 255).astype(np.uint8)
        scores = self.spec.predict(self.variables, {self.modalities[0]: images})
        return self._predictions(scores, self.modalities)

    def features(self, inputs: Any) -> Float[np.ndarray, "n features"]:
        """A network's last hidden layer, for paths or pictures."""
        features = self.layer("features", arguments.from_inputs(self.modalities, inputs), True)
        if features is None:
            raise InputError(
                "The model shows no features. A network does if its module calls "
                'self.sow("intermediates", "features", x).'
            )
        return features

    def outputs(self, inputs: Any) -> Float[np.ndarray, "n outputs"]:
        """What a network's objective decodes: under the ODL, a logit for each threshold."""
        outputs = self.layer("outputs", arguments.from_inputs(self.modalities, inputs), True)
        if outputs is None:
            raise InputError(f"A {self.method} model has no such outputs. A network has.")
        return outputs

    def layer(self, name: str, dataset: Dataset, screened: bool = False) -> np.ndarray | None:
        """A network's "features" or "outputs" for each sample. None if it has no such layer."""
        if not len(dataset):
            raise InputError("No pictures were given.")
        layers = []
        for examples in self._prepare(dataset, screened) if self.spec.has_layers else ():
            examples.dataset.raise_for(examples.problems)
            layers.append(getattr(self.spec.predict(self.variables, examples.arrays), name))
        return np.concatenate(layers) if layers and layers[0] is not None else None

    @property
    def modalities(self) -> tuple[str, ...]:
        """Any one of them is enough for an answer."""
        return self.preprocessor.modalities

    @property
    def params(self) -> Variables:
        """The weights, as nested dictionaries. A network's are Flax's."""
        return self.variables["params"]

    @property
    def module(self) -> Any:
        """A network's plain Flax module. It takes `variables`, and pixels that are scaled."""
        return self._plain.parts[0]

    @property
    def predict_step(self) -> Callable[[Variables, Any], Scores]:
        """`training.make_predict_step` of that module, which scales uint8 pixels as the run did."""
        return self._plain.predict_step

    @property
    def scale(self) -> RankScale:
        """Of a network or a ridge."""
        return self.spec.scale  # type: ignore[attr-defined]

    @property
    def coverage(self) -> float | None:
        """The share of true ages that its ranges should hold, if it gives ranges."""
        return next((calibration.coverage for calibration in self.calibration.values()), None)

    def __repr__(self) -> str:
        facts = [self.spec.describe(self.variables), " and ".join(self.modalities)]
        if self.card.learnt_ages:
            facts.append("ages {:g} to {:g}".format(*self.card.learnt_ages))
        return f"<{', '.join(facts)}>"

    @property
    def _plain(self) -> Any:
        if not self.spec.has_layers:
            raise InputError(f"A {self.method} model has no Flax module. A network has.")
        return self.spec.plain()  # type: ignore[attr-defined]

    def _prepare(self, dataset: Dataset, screened: bool) -> Iterator[Examples]:
        def prepare(rows: range) -> Examples:
            return self._examples(dataset[rows.start : rows.stop].only(self.modalities), screened)

        size, threads = self.preprocessor.pace(self.spec.chunk_size)
        return prefetch_map(prepare, chunks(range(len(dataset)), size), threads)

    def _examples(self, dataset: Dataset, screened: bool) -> Examples:
        """Without the inputs that gave no arrays."""
        lack = f"it has no {' or '.join(self.modalities)}, which the model needs."
        problems = dict.fromkeys(np.flatnonzero(~dataset.has(*self.modalities)).tolist(), lack)
        arrays: dict[str, Any] = {}
        located, faults = np.ones(len(dataset), bool), {}
        for name in self.modalities:
            prepared = self.preprocessor.only([name])(dataset.inputs, screened)
            arrays, located = arrays | prepared.arrays, located & prepared.located
            faults[name] = prepared.problems
        for name, causes in faults.items():
            for lost in [name] if screened else self.modalities:
                dataset = dataset.without(lost, list(causes))
        answerable = dataset.has(*self.modalities)
        for name, causes in faults.items():
            for row, cause in causes.items():
                cause = f"its {name} was left out: {cause}" if answerable[row] else cause
                problems[row] = f"{problems.get(row, '')} {cause}".strip()
        return Examples(dataset, arrays, located, problems)

    def _predictions(self, scores: Scores, subset: Sequence[str]) -> Predictions:
        answers = Predictions.of(scores.age, scores.male)
        if scores.exceedance is None:
            return answers
        at_least = on_years(scores.exceedance, self.scale)
        calibrate = self.calibration.get(subset_name(subset))
        columns = (
            calibrate(at_least, answers.age)
            if calibrate
            else {"distribution": distribution(at_least)}
        )
        rises = np.sum(np.diff(scores.exceedance, axis=1) > _RISE, axis=1).astype(float)
        return dataclasses.replace(answers, rises=rises, **columns)

    def _unanswered(self, count: int) -> Predictions:
        """With every column that calibration gives, so that all parts of a stream have them."""
        shapes = {
            "age_low": (),
            "age_high": (),
            "calibrated_ages": (2,),
            "distribution": YEARS.shape,
        }
        blank: Any = {n: np.full((count, *x), np.nan, np.float32) for n, x in shapes.items()}
        return Predictions(np.full(count, np.nan), **(blank if self.calibration else {}))
