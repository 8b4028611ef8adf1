"""From one modality's inputs to one kind of array, directly or through the cache."""

import dataclasses
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from odr_jax import registry
from odr_jax.errors import InputError
from odr_jax.inputs.descriptors import Encoder
from odr_jax.inputs.modality import Input, Modality, Signal
from odr_jax.parallel import chunks, prefetch_map, usable_cores
from odr_jax.storage import combined_digest

ENCODED_AT_ONCE = 16

_VERSION = 5  # raise it when the same input and settings would give another array
_INSPECTED = 100  # training inputs are enough to learn a framing from
_BLANK = "the picture is blank."


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """One array for each input: its signal, or an encoder's vector of it at unit length."""

    modality: Modality
    encoder: Encoder | None = None
    weights_digest: str = ""
    fourth_root: bool = False
    """Evens out magnitudes as standardising would, with nothing to fit."""
    varied: bool = False
    """Whether the encoder gets each signal's `variant`, which its content seeds."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.encoder.length,) if self.encoder else self.modality.shape or ()

    def unflattened(self, arrays: np.ndarray) -> np.ndarray:
        """Its arrays, as pictures if they are that laid flat."""
        grid = self.encoder.grid if self.encoder else None
        return arrays.reshape(len(arrays), *grid) if grid else arrays

    def __call__(self, inputs: Sequence[Input]) -> list[Signal | str]:
        """For each input its array, or the reason why it has none."""
        results = attempt(self._load, inputs)
        loaded = {row: x for row, x in enumerate(results) if isinstance(x, Signal)}
        if self.encoder and loaded:
            views = list(map(self._views, loaded.values()))
            vectors = self.encoder([view for own in views for view in own]).astype(np.float32)
            vectors = np.sqrt(np.sqrt(vectors)) if self.fourth_root else vectors
            parts = np.split(vectors, np.cumsum(list(map(len, views)))[:-1])
            for (row, signal), part in zip(loaded.items(), parts, strict=True):
                length = np.linalg.norm(vector := part.sum(axis=0))
                results[row] = (
                    signal._replace(values=vector / length, more=()) if length else _BLANK
                )
        return results

    def fit(self, inputs: Sequence[Input]) -> Self:
        sample = inputs[:: -(-len(inputs) // _INSPECTED) or 1]
        # An unreadable input is named when it is loaded.
        seen = [x for x in attempt(self.modality.inspect, sample) if not isinstance(x, str)]
        return dataclasses.replace(self, modality=self.modality.fit(seen)) if seen else self

    def cached(self, inputs: Sequence[Input]) -> list[Any]:
        """What a call gives, as places in the cache. Only what is not yet there is computed.

        Most inputs are left alone by any framing, so all fits share their arrays. Each input is
        therefore first prepared with none, which also locates it.
        """
        unframed = dataclasses.replace(self, modality=self.modality.unframed)
        found = unframed._entries(inputs, [None] * len(inputs))
        entries = {row: x for row, x in enumerate(found) if not isinstance(x, str)}
        moved = self.placements(inputs, entries)
        if self != unframed:  # a walker far off centre is blank until framed
            moved |= {row: str(self.modality) for row in range(len(found)) if row not in entries}
        if moved:
            again = self._entries([inputs[row] for row in moved], list(moved.values()))
            for row, entry in zip(moved, again, strict=True):
                found[row] = entry
        return found

    def placements(
        self, inputs: Sequence[Input], entries: Mapping[int, Any]
    ) -> dict[int, Hashable]:
        """By row, what the learnt framing does to the cached inputs that it changes."""
        if self.modality == self.modality.unframed:
            return {}
        found = {n: self.modality.placement(inputs[n], x.location) for n, x in entries.items()}
        return {row: placement for row, placement in found.items() if placement}

    def to_json(self) -> dict[str, Any]:
        modality = {"name": self.modality.name, **vars(self.modality)}
        settings = {"weights_digest": self.weights_digest, "fourth_root": self.fourth_root}
        return {"modality": modality, "encoded": self.encoder is not None, **settings}

    @classmethod
    def from_json(cls, name: str, fields: Mapping[str, Any], weights: Any) -> Self:
        modality = Modality.named(fields["modality"]["name"]).of(**fields["modality"])
        kind = registry.resolve(registry.ENCODERS[name].place) if fields["encoded"] else None
        return cls(
            modality, kind and kind(weights), fields["weights_digest"], fields["fourth_root"]
        )

    def _load(self, given: Input) -> Signal:
        signal = self.modality.load(given)
        return signal if self.encoder else signal._replace(more=())

    def _views(self, signal: Signal) -> list[Any]:
        """All that is averaged. A video's frames are varied alike, as another camera would."""
        captures = [signal.values, *signal.more]
        if self.varied:
            seed, variant = zlib.crc32(signal.values.tobytes()), self.modality.variant
            captures = [variant(values, np.random.default_rng(seed)) for values in captures]
        return [view for values in captures for view in self.modality.views(values)]

    def _entries(self, inputs: Sequence[Input], placements: Sequence[Hashable]) -> list[Any]:
        from odr_jax.inputs import cache  # brings TFDS, which prediction does without

        settings = self.modality.unframed, type(self.encoder), self.weights_digest, self.fourth_root
        name = combined_digest([_VERSION, self.varied, *settings])
        placed = zip(inputs, placements, strict=True)
        keys = [combined_digest([x.digest, x.hint_digests, placement]) for x, placement in placed]
        if self.encoder:
            return cache.find_or_compute(
                name, self._threaded, inputs, keys, self.encoder.rows_a_part
            )
        cost = max(map(self.modality.cost, inputs), default=1)
        return cache.find_or_compute(name, self, inputs, keys, cost=cost)

    def _threaded(self, inputs: Sequence[Input]) -> list[Signal | str]:
        parts = prefetch_map(self, chunks(inputs, ENCODED_AT_ONCE), usable_cores())
        return [result for part in parts for result in part]


def attempt(load: Callable[[Input], Any], inputs: Sequence[Input]) -> list[Any]:
    """For each input the result, or why there is none: a fault does not stop the rest."""
    results = []
    for given in inputs:
        try:
            results.append(load(given))
        except InputError as error:
            results.append(str(error))
        except MemoryError:
            results.append("it does not fit in memory. Make it smaller.")
    return results
