"""The one way from inputs to arrays, for training, testing and prediction alike."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Shaped

from odr_jax import registry
from odr_jax.constants import ALIGNMENTS
from odr_jax.errors import InputError, at, raise_if_any, require_one_of
from odr_jax.inputs.descriptors import Encoder
from odr_jax.inputs.modality import Input, Modality, Signal
from odr_jax.inputs.pipeline import ENCODED_AT_ONCE, Pipeline, attempt
from odr_jax.parallel import usable_cores

Inputs = Mapping[str, Any]
"""A dataset's `inputs`: by modality, an `Input` or None for each row."""

_FEWEST_DECODERS, _MOST_DECODERS = 2, 16  # threads; more would only wait for the interpreter


class Prepared(NamedTuple):
    """Where a row lacks the modality or has a problem, its arrays are zero."""

    arrays: dict[str, Any]
    findings: dict[str, Shaped[np.ndarray, " n"]]
    """Beside each array, for each row: its `Findings`, why it has none, or None for no input."""

    @property
    def problems(self) -> dict[int, str]:
        """By row, why an input could not be read."""
        columns = reversed(self.findings.values())
        return {row: x for column in columns for row, x in enumerate(column) if isinstance(x, str)}


@dataclasses.dataclass(frozen=True)
class Preprocessor:
    """Fitted on training inputs, and saved with the model."""

    modalities: tuple[str, ...]
    pipelines: Mapping[str, Pipeline] = dataclasses.field(default_factory=dict)
    """By the name of the array that each gives."""

    @classmethod
    def for_pictures(cls, modality: str, size: Sequence[int], alignment: str = "eyes") -> Self:
        """Brings "gei" or "face" inputs to uint8 [height, width, channels].

        `alignment` is for faces, as the config's `data.alignment` is.
        """
        require_one_of("modality", modality, registry.MODALITIES)
        require_one_of("alignment", alignment, ALIGNMENTS)
        if np.shape(size) != (2,):
            raise InputError(f"The size is (height, width), not {size}.")
        kind = Modality.named(modality).of(height=size[0], width=size[1], alignment=alignment)
        if kind.shape is None:
            raise InputError(f"{modality} is no picture. Use Preprocessor.for_vectors.")
        return cls((modality,), {modality: Pipeline(kind)})

    @classmethod
    def for_vectors(
        cls,
        encoders: Iterable[str],
        alignment: str = "eyes",
        weights: Mapping[str, Any] | None = None,
        fourth_root: bool = False,
        **settings: Any,
    ) -> Self:
        """A vector from each named encoder.

        `weights` says where any pretrained ones are on disk, and `settings` are the modalities'.
        """
        require_one_of("alignment", alignment, ALIGNMENTS)
        pipelines, missing = {}, list[str]()
        for name in [encoders] if isinstance(encoders, str) else encoders:
            require_one_of("encoder", name, registry.ENCODERS)
            with at("", missing):
                encoder, digest = _encoder(name, (weights or {}).get(name))
                kind = Modality.named(registry.ENCODERS[name].modality)
                modality = kind.of(alignment=alignment, **settings, **encoder.settings(alignment))
                root = fourth_root and encoder.magnitudes
                pipelines[name] = Pipeline(modality, encoder, digest, root)
        raise_if_any(missing)
        used = {pipeline.modality.name for pipeline in pipelines.values()}
        return cls(tuple(name for name in registry.MODALITIES if name in used), pipelines)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one sample's array, where there is one pipeline."""
        (pipeline,) = self.pipelines.values()
        return pipeline.shape

    def fit(self, inputs: Inputs) -> Self:
        """With the framing of these inputs, which others are then brought to."""
        fitted = {
            n: p.fit(list(self._given(inputs, p).values())) for n, p in self.pipelines.items()
        }
        return type(self)(self.modalities, fitted)

    def treats_alike(self, other: Self, inputs: Inputs, arrays: Mapping[str, Any]) -> bool:
        """Whether this fit would give the `arrays` that another fit has cached for the inputs."""
        for name, ours in self.pipelines.items():
            if ours != (theirs := other.pipelines[name]):
                cached = inputs[ours.modality.name], arrays[name].entries
                if ours.placements(*cached) != theirs.placements(*cached):
                    return False
        return True

    def only(self, modalities: Sequence[str]) -> Self:
        kept = {n: p for n, p in self.pipelines.items() if p.modality.name in modalities}
        return type(self)(tuple(modalities), kept)

    def __call__(self, inputs: Inputs) -> Prepared:
        return self._prepare(inputs, Pipeline.__call__, _stack)

    def cached(self, inputs: Inputs) -> Prepared:
        """The same arrays, kept on disk by content, and read from there as they are indexed."""
        from odr_jax.inputs.cache import CachedArray

        return self._prepare(inputs, Pipeline.cached, CachedArray)

    def people(self, inputs: Inputs) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """A row for each person in each input, and the row that it came from.

        A row with several inputs is one person's and stays whole, unless they are all one file
        that is crowded. Each person then keeps the others, for screening to say why they go unused.
        """
        kinds = {pipeline.modality.name: pipeline.modality for pipeline in self.pipelines.values()}
        origins, rows = [], []
        for origin, row in enumerate(zip(*inputs.values(), strict=True)):
            given = {name: x for name, x in zip(inputs, row, strict=True) if x is not None}
            people = [given]
            for name in filter(kinds.__contains__, given):
                if len(found := _people(kinds[name], given)) > 1:
                    people = [given | {name: person} for person in found]
            origins += [origin] * len(people)
            rows += people
        return np.array(origins), {n: np.fromiter((x.get(n) for x in rows), object) for n in inputs}

    def reported(self, findings: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """The findings that are columns of the answers, such as a face's box. NaN for none."""
        return {
            column: np.array(
                [x.get(column) if isinstance(x, Mapping) else None for x in findings[name]], float
            )
            for name, pipeline in self.pipelines.items()
            for column in pipeline.modality.reported
        }

    def pace(self, most_rows: int) -> tuple[int, int]:
        """How many rows to prepare in one call, and on how many threads."""
        if any(pipeline.encoder for pipeline in self.pipelines.values()):
            return min(most_rows, ENCODED_AT_ONCE), usable_cores()
        threads = min(max(usable_cores(), _FEWEST_DECODERS), _MOST_DECODERS)
        # More threads take fewer rows each, so that no more rows wait in memory.
        return max(1, most_rows * _FEWEST_DECODERS // threads), threads

    def to_json(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its settings, and the weights of its encoders."""
        pipelines = {name: pipeline.to_json() for name, pipeline in self.pipelines.items()}
        weights = {n: p.encoder.params for n, p in self.pipelines.items() if p.encoder}
        fields = {"modalities": self.modalities, "pipelines": pipelines}
        return fields, {name: params for name, params in weights.items() if params}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any], weights: Mapping[str, Any]) -> Self:
        saved = fields["pipelines"].items()
        pipelines = {name: Pipeline.from_json(name, x, weights.get(name)) for name, x in saved}
        return cls(tuple(fields["modalities"]), pipelines)

    def _given(self, inputs: Inputs, pipeline: Pipeline) -> dict[int, Input]:
        """The pipeline's inputs, by row."""
        if not isinstance(inputs, Mapping) or inputs.keys().isdisjoint(self.modalities):
            wanted = " or ".join(self.modalities)
            raise InputError(f"This preprocessor takes dataset.inputs, of a dataset with {wanted}.")
        column = inputs.get(pipeline.modality.name, ())
        return {row: given for row, given in enumerate(column) if given is not None}

    def _prepare(self, inputs: Inputs, run: Callable, stack: Callable) -> Prepared:
        columns = {name: self._given(inputs, p) for name, p in self.pipelines.items()}
        count = max(map(len, inputs.values()), default=0)
        prepared = Prepared({}, {})
        for name, pipeline in self.pipelines.items():
            given, found = columns[name], {}
            findings = prepared.findings[name] = np.full(count, None)
            distinct = list(dict.fromkeys(given.values()))  # the people of a video share its sound
            results = dict(zip(distinct, run(pipeline, distinct), strict=True))
            for row in given:
                if isinstance(result := results[given[row]], str):
                    findings[row] = result
                else:
                    found[row], findings[row] = result, result.findings
            dtype = np.dtype(np.float32) if pipeline.encoder else pipeline.modality.dtype
            prepared.arrays[name] = stack(found, (count, *pipeline.shape), dtype)
        return prepared


def _people(kind: Modality, row: Mapping[str, Input]) -> list[Input]:
    """Those of one of a row's inputs, or none if the row stays whole."""
    others = [given for name, given in row.items() if name != kind.name]

    def find(given: Input) -> list[Input]:
        shared = all(other.is_whole_of(given) for other in others)
        return kind.people(given) if not others or (shared and kind.is_crowded(given)) else []

    (found,) = attempt(find, [row[kind.name]])
    return [] if isinstance(found, str) else found


def _encoder(name: str, source: Any) -> tuple[Encoder, str]:
    """And the digest of its weights' file."""
    entry = registry.ENCODERS[name]
    kind = registry.resolve(entry.place)
    if not entry.weights:
        return kind(), ""
    from odr_jax import pretrained

    params = pretrained.params(name, source, depth=max(kind.layers))
    return kind(params), pretrained.digest(name, source)


def _stack(signals: Mapping[int, Signal], shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    array = np.zeros(shape, dtype)
    for row, signal in signals.items():
        array[row] = signal.values
    return array
