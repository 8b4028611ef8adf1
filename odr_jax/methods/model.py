"""A fitted model of any method: from inputs, through its preprocessor and spec, to predictions."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from odr_jax import console
from odr_jax.constants import UNLIKE
from odr_jax.data import Dataset, Examples, arguments
from odr_jax.errors import InputError
from odr_jax.evaluation.predictions import Predictions
from odr_jax.inputs import Preprocessor
from odr_jax.methods.calibration import Calibration
from odr_jax.methods.interface import Spec, rows_by_subset, subset_name
from odr_jax.methods.novelty import Novelty
from odr_jax.methods.screening import screen, unlearnt_ages, without_narrators
from odr_jax.ordinal.calibration import YEARS, distribution, on_years
from odr_jax.ordinal.scale import RankScale
from odr_jax.parallel import chunks, prefetch_map
from odr_jax.scores import Scores, Variables

_MOST_NOTES = 10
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
    novelty: Mapping[str, Novelty] = dataclasses.field(default_factory=dict)
    """By the preprocessor's names. A model that gives ranges has it."""

    def predict(
        self, inputs: Any = None, *, all_faces: bool = False, **by_modality: Any
    ) -> Predictions:
        """Answers for paths, pictures, (samples, rate) pairs or a `Dataset`: one, or many.

        Inputs of the same people in several modalities are named, as in `face=..., speech=...`.
        A video is one sample, with its face and its voice.
        With `all_faces`, a photo gives a row for each face, and `input_index` says whose it is.

        Raises:
            InputError: An input is unreadable or shows no person, or no row has an age. A row
                that is only unlike the training data gets NaN and a `problem`.
        """
        if (inputs is None) == (not by_modality):
            raise InputError("Give the inputs either as the first argument or by modality.")
        if by_modality:
            dataset = arguments.from_named(self.modalities, by_modality)
        else:
            dataset = arguments.from_inputs(self.modalities, inputs)
        answers = self.answer(dataset, screened=True, all_faces=all_faces)
        rows: Any = answers.input_index
        failures = answers.failures(tolerated=[UNLIKE] * bool(answers.answered.any()))
        dataset.raise_for(failures)
        notes = answers.problems() | answers.problems(answered=True)
        firsts = sorted({notes[row]: row for row in sorted(notes, reverse=True)}.values())
        for row in (said := firsts[:_MOST_NOTES]):
            console.say(dataset.problem(rows[row], notes[row]))
        if len(notes) > len(said):
            console.say(f"{len(notes) - len(said):,} more rows have a problem.")
        return answers

    def answer(
        self, dataset: Dataset, screened: bool = False, all_faces: bool = False
    ) -> Predictions:
        """A row for every sample. One that has no age has a `problem`.

        When `screened`, an input that is unreadable, shows no person or is unlike the training
        data is left out. Otherwise every readable input is used, as in training.
        """
        parts = list(self.stream(dataset, screened, all_faces))
        return Predictions.concatenate(parts or [self._unanswered(0)])

    def stream(self, dataset: Dataset, screened: bool, all_faces: bool) -> Iterator[Predictions]:
        """The same, a few rows at a time."""
        for rows, examples in self._prepare(dataset, all_faces):
            yield dataclasses.replace(self.predict_examples(examples, screened), input_index=rows)

    def predict_examples(self, examples: Examples, screened: bool = False) -> Predictions:
        """Answers for rows that the preprocessor has turned into arrays.

        The rows that have the same modalities are scored together, from those alone.
        """

        def scores(subset: Sequence[str], rows: np.ndarray) -> Scores:
            own = {n: examples.arrays[n][rows] for n in self.preprocessor.only(subset).pipelines}
            own |= {name: getattr(examples.dataset[rows], name) for name in self.spec.columns}
            return self.spec.predict(self.variables, own)

        found = screen(examples, self.preprocessor, self.novelty, screened)
        if screened:
            found = without_narrators(found, lambda name, rows: scores([name], rows))
        dataset, problem, doubt = found
        places = [np.flatnonzero(~dataset.has(*self.modalities))]
        parts = [self._unanswered(len(places[0]))]
        for subset, rows in rows_by_subset(dataset, self.modalities):
            if len(rows):
                places.append(rows)
                parts.append(self._predictions(scores(subset, rows), subset))
        answers = Predictions.concatenate(parts)[np.argsort(np.concatenate(places))]
        if screened:
            problem = np.strings.strip(
                problem + " " + unlearnt_ages(answers, self.card.learnt_ages)
            )
        reported = self.preprocessor.reported(examples.findings)
        answers = dataclasses.replace(answers, problem=problem, doubt=doubt, **reported)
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
        for _, examples in self._prepare(dataset) if self.spec.has_layers else ():
            usable, problem, _ = screen(examples, self.preprocessor, {}, screened)
            lost = np.flatnonzero(~usable.has(*self.modalities))
            usable.raise_for({row: problem[row] for row in lost.tolist()})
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

    def _prepare(
        self, dataset: Dataset, all_faces: bool = False
    ) -> Iterator[tuple[np.ndarray, Examples]]:
        """A few samples at a time, with the row of the dataset that each came from."""

        def prepare(rows: np.ndarray) -> tuple[np.ndarray, Examples]:
            part = dataset[rows].only(self.modalities)
            if all_faces:
                origins, inputs = self.preprocessor.people(part.inputs)
                rows, part = rows[origins], dataclasses.replace(part[origins], inputs=inputs)
            return rows, Examples(part, *self.preprocessor(part.inputs))

        for pipeline in self.preprocessor.pipelines.values():
            if pipeline.encoder and dataset.has(pipeline.modality.name).any():
                pipeline.encoder.fetch()
        size, threads = self.preprocessor.pace(self.spec.chunk_size)
        return prefetch_map(prepare, chunks(np.arange(len(dataset)), size), threads)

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
            "closed_range": (2,),
            "distribution": YEARS.shape,
        }
        blank: Any = {n: np.full((count, *x), np.nan, np.float32) for n, x in shapes.items()}
        return Predictions(np.full(count, np.nan), **(blank if self.calibration else {}))
