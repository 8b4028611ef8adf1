"""The one way from inputs to arrays, for training, testing and prediction alike."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool

from odr_jax import registry
from odr_jax.constants import ALIGNMENTS
from odr_jax.errors import InputError, raise_if_any, suggest
from odr_jax.inputs.descriptors import Encoder
from odr_jax.inputs.modality import Input, Modality, Signal
from odr_jax.parallel import chunks, prefetch_map, usable_cores
from odr_jax.storage import combined_digest

Inputs = Mapping[str, Any]
"""A dataset's `inputs`: by modality, an `Input` or None for each row."""

_VERSION = 1  # raise it when the same input and settings would give another array
_INSPECTED = 100  # training inputs are enough to learn a framing from
_ENCODED_AT_ONCE = 16
_BLANK = "the picture is blank."
_DECODERS = 2  # threads; more would only wait for the interpreter


class Prepared(NamedTuple):
    """Where a row lacks the modality or has a problem, its arrays are zero."""

    arrays: dict[str, Any]
    located: Bool[np.ndarray, " n"]
    """False where the person was not found in an input, which was then used whole."""
    problems: dict[int, str]
    """Why a row has no arrays."""


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """One array for each input: its signal, or an encoder's vector of it at unit length."""

    modality: Modality
    encoder: Encoder | None = None
    weights_digest: str = ""
    fourth_root: bool = False
    """Evens out magnitudes as standardising would, with nothing to fit."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.encoder.length,) if self.encoder else self.modality.shape or ()

    def __call__(self, inputs: Sequence[Input], screened: bool = False) -> list[Signal | str]:
        """For each input its array, or the reason why it has none."""
        results = _each(functools.partial(self.modality.load, screened=screened), inputs)
        loaded = {row: x for row, x in enumerate(results) if isinstance(x, Signal)}
        if self.encoder and loaded:
            views = [view for x in loaded.values() for view in self.modality.views(x.values)]
            vectors = self.encoder(views).astype(np.float32).reshape(len(loaded), -1, *self.shape)
            vectors = (np.sqrt(np.sqrt(vectors)) if self.fourth_root else vectors).sum(axis=1)
            for (row, signal), vector in zip(loaded.items(), vectors, strict=True):
                length = np.linalg.norm(vector)
                results[row] = signal._replace(values=vector / length) if length else _BLANK
        return results

    def cached(self, inputs: Sequence[Input]) -> list[Any]:
        """The same, as places in the cache. Only what is not yet there is computed."""
        from odr_jax.inputs import cache  # brings TFDS, which prediction does without

        modality, encoder = self.modality, self.encoder
        settings = {n: x for n, x in vars(modality).items() if n not in modality.learnt}
        kind = _VERSION, modality.name, settings, type(encoder), self.weights_digest
        keys = [
            combined_digest([x.digest, x.hint_digests, placement])
            for x, placement in zip(inputs, self.placements(inputs), strict=True)
        ]
        if not encoder:
            return cache.find_or_compute(combined_digest(kind), self, inputs, keys)
        name = combined_digest([*kind, self.fourth_root])
        return cache.find_or_compute(name, self._threaded, inputs, keys, encoder.rows_a_part)

    def fit(self, inputs: Sequence[Input]) -> Self:
        sample = inputs[:: -(-len(inputs) // _INSPECTED) or 1]
        try:
            modality = self.modality.fit(sample) if sample else self.modality
        except InputError:  # an unreadable input is named when it is loaded
            checked = zip(sample, _each(self.modality.check, sample), strict=True)
            readable = [given for given, fault in checked if not fault]
            modality = self.modality.fit(readable) if readable else self.modality
        return dataclasses.replace(self, modality=modality)

    def placements(self, inputs: Sequence[Input]) -> list[Any]:
        """What the learnt framing does to each input."""
        from odr_jax.inputs import cache

        modality = self.modality
        if not modality.reframes:
            return [None] * len(inputs)

        @functools.cache
        def entries() -> list[Any]:
            locate = functools.partial(_each, functools.partial(_location, modality))
            name = combined_digest([_VERSION, modality.name, "locations"])
            return cache.find_or_compute(name, locate, inputs, [x.digest for x in inputs])

        def placement(row: int, given: Input) -> Any:
            # An input that cannot be located cannot be loaded either, and is reported then.
            with contextlib.suppress(InputError):
                location = given.remember("location", lambda: cache.read(entries()[row]))
                return modality.placement(given, location)
            return None

        return list(itertools.starmap(placement, enumerate(inputs)))

    def _threaded(self, inputs: Sequence[Input]) -> list[Signal | str]:
        parts = prefetch_map(self, chunks(inputs, _ENCODED_AT_ONCE), usable_cores())
        return [result for part in parts for result in part]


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
        _require_one_of("modality", modality, registry.MODALITIES)
        _require_one_of("alignment", alignment, ALIGNMENTS)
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
        _require_one_of("alignment", alignment, ALIGNMENTS)
        pipelines, missing = {}, []
        for name in [encoders] if isinstance(encoders, str) else encoders:
            _require_one_of("encoder", name, registry.ENCODERS)
            try:
                encoder, digest = _encoder(name, (weights or {}).get(name))
            except InputError as error:
                missing.append(str(error))
                continue
            kind = Modality.named(registry.ENCODERS[name].modality)
            modality = kind.of(alignment=alignment, **settings, **encoder.settings(alignment))
            pipelines[name] = Pipeline(
                modality, encoder, digest, fourth_root and encoder.magnitudes
            )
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

    def treats_alike(self, other: Self, inputs: Inputs) -> bool:
        """Whether another fit of this preprocessor gives the same arrays for these inputs."""
        for name, ours in self.pipelines.items():
            given, theirs = list(self._given(inputs, ours).values()), other.pipelines[name]
            if ours != theirs and ours.placements(given) != theirs.placements(given):
                return False
        return True

    def only(self, modalities: Sequence[str]) -> Self:
        kept = {n: p for n, p in self.pipelines.items() if p.modality.name in modalities}
        return type(self)(tuple(modalities), kept)

    def __call__(self, inputs: Inputs, screened: bool = False) -> Prepared:
        """With `screened`, an input that shows no person is a problem too."""
        return self._prepare(inputs, lambda pipeline, given: pipeline(given, screened), _stack)

    def cached(self, inputs: Inputs) -> Prepared:
        """The same arrays, kept on disk by content, and read from there as they are indexed."""
        from odr_jax.inputs.cache import CachedArray

        return self._prepare(inputs, Pipeline.cached, CachedArray)

    def pace(self, most_rows: int) -> tuple[int, int]:
        """How many rows to prepare in one call, and on how many threads."""
        if any(pipeline.encoder for pipeline in self.pipelines.values()):
            return min(most_rows, _ENCODED_AT_ONCE), usable_cores()
        return most_rows, _DECODERS

    def to_json(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its settings, and the weights of its encoders."""
        pipelines = {
            name: {
                "modality": {"name": p.modality.name, **vars(p.modality)},
                "encoded": p.encoder is not None,
                "weights_digest": p.weights_digest,
                "fourth_root": p.fourth_root,
            }
            for name, p in self.pipelines.items()
        }
        weights = {n: p.encoder.params for n, p in self.pipelines.items() if p.encoder}
        fields = {"modalities": self.modalities, "pipelines": pipelines}
        return fields, {name: params for name, params in weights.items() if params}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any], weights: Mapping[str, Any]) -> Self:
        pipelines = {}
        for name, saved in fields["pipelines"].items():
            modality = Modality.named(saved["modality"]["name"]).of(**saved["modality"])
            build = registry.resolve(registry.ENCODERS[name].place) if saved["encoded"] else None
            encoder = build and build(weights.get(name))
            pipelines[name] = Pipeline(
                modality, encoder, saved["weights_digest"], saved["fourth_root"]
            )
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
        prepared = Prepared({}, np.ones(count, bool), {})
        for name, pipeline in self.pipelines.items():
            given, found = columns[name], {}
            for row, result in zip(given, run(pipeline, list(given.values())), strict=True):
                if isinstance(result, str):
                    prepared.problems.setdefault(row, result)
                else:
                    found[row] = result
                    prepared.located[row] &= result.located
            dtype = np.dtype(np.float32) if pipeline.encoder else pipeline.modality.dtype
            prepared.arrays[name] = stack(found, (count, *pipeline.shape), dtype)
        return prepared


def _require_one_of(what: str, name: str, choices: Iterable[str]) -> None:
    if name not in choices:
        raise InputError(f'There is no {what} "{name}". {suggest(str(name), choices)}')


def _encoder(name: str, source: Any) -> tuple[Encoder, str]:
    """And the digest of its weights' file."""
    entry = registry.ENCODERS[name]
    kind = registry.resolve(entry.place)
    if not entry.weights:
        return kind(), ""
    from odr_jax import pretrained

    params = pretrained.params(name, source, depth=max(kind.layers))
    return kind(params), pretrained.digest(name, source)


def _each(load: Callable[[Input], Any], inputs: Sequence[Input]) -> list[Any]:
    """Collects the faults, where one would stop the rest."""
    results = []
    for given in inputs:
        try:
            results.append(load(given))
        except InputError as error:
            results.append(str(error))
    return results


def _location(modality: Modality, given: Input) -> Signal:
    return Signal(modality.locate(given))


def _stack(signals: Mapping[int, Signal], shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    array = np.zeros(shape, dtype)
    for row, signal in signals.items():
        array[row] = signal.values
    return array
