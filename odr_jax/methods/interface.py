"""What a method is: a `fit` over arrays, and a spec whose `predict` takes the fitted parameters."""

import abc
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from odr_jax.data import Dataset, Examples
from odr_jax.data.splits import Rows, Split
from odr_jax.errors import InputError
from odr_jax.inputs import Modality, Preprocessor
from odr_jax.methods.calibration import Calibration
from odr_jax.scores import Scores, Variables


@dataclasses.dataclass(frozen=True, eq=False)
class Spec(abc.ABC):
    """All that a fitted method needs besides its variables, in values that JSON can hold."""

    has_layers: ClassVar[bool] = False
    """Whether its scores can hold `outputs` and `features`."""

    @abc.abstractmethod
    def predict(self, variables: Variables, arrays: Mapping[str, Any]) -> Scores:
        """For one or more rows that have the same modalities. `arrays` holds only those."""

    @abc.abstractmethod
    def describe(self, variables: Variables) -> str:
        """A few words, such as "Linear SVMs"."""

    def cuts(self, variables: Variables) -> Sequence[float] | None:
        """The ages that divide its intervals, if it classifies any."""
        return None

    def to_json(self, variables: Variables) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def restore(
        cls, fields: dict[str, Any], variables: Variables, **custom: Any
    ) -> tuple[Self, Variables]:
        """Ready for `predict`. `custom` holds the user's own `module` and `objective`."""
        return cls(**fields), variables

    def in_precision(self, precision: str) -> Self:
        """The same spec, to predict in one of `PRECISIONS`."""
        if precision != "auto":
            raise InputError("Only a network has a choice of precision. Leave it out.")
        return self

    @property
    def chunk_size(self) -> int:
        """How many rows are worth giving `predict` at once."""
        return 256

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of the `Dataset` that `predict` wants among its arrays. Labels never are."""
        return ()


class Fit(NamedTuple):
    spec: Spec
    variables: Variables
    details: dict[str, Any]
    """For metrics.json: the history of the epochs, or the settings that validation chose."""
    calibration: Mapping[str, Calibration] = {}
    """By the `subset_name` of the modalities that a sample has."""


class Method(NamedTuple):
    """Each function first takes a checked config. A `Split`'s test rows are none of its concern."""

    preprocessor: Callable[[Any, Sequence[str]], Preprocessor]
    """The arrays that it wants, not yet fitted, given the modalities that the data has."""
    fit: Callable[[Any, Preprocessor, Examples, Split, Path], Fit]
    """It gets the model's preprocessor. It may keep its progress in the folder, and carry on."""
    check: Callable[[Any, Preprocessor, Dataset, Split], Any] = lambda *_: None
    """Raises an `InputError` if such a fit could not start. Nothing is decoded yet."""
    fingerprint: Callable[[Any, Preprocessor, Dataset, Split], dict[str, Any]] = lambda *_: {}
    """By name, whatever else decides the result: digests, or lists of numbers from a probe."""
    takes: Callable[[Any, Sequence[str]], Sequence[str]] = lambda _, modalities: modalities
    """Of the modalities that it is fitted on, those that the model takes."""


def picture_preprocessor(config: Any, modalities: Sequence[str]) -> Preprocessor:
    """For the one modality of the data whose signals all have one shape."""
    size, alignment = config.data.image_size, config.data.alignment
    pictures = [
        name for name in modalities if Modality.named(name).of(height=size[0], width=size[1]).shape
    ]
    if len(pictures) != 1:
        taker = "A network" if config.method == "network" else f"The {config.method} method"
        raise InputError(
            f"{taker} takes either gei or face, and the data has {' and '.join(modalities)}. "
            "Choose with data.modalities, or use a config such as bimodal_parafac2."
        )
    return Preprocessor.for_pictures(pictures[0], size, alignment)


def subsets(modalities: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Each set of inputs that a sample may have, ending with all of them."""
    for size in range(1, len(modalities) + 1):
        yield from itertools.combinations(modalities, size)


def rows_by_subset(
    dataset: Dataset, modalities: Sequence[str]
) -> Iterator[tuple[tuple[str, ...], Rows]]:
    """Each subset of the modalities, with the rows that have just those."""
    present = np.transpose([dataset.has(name) for name in modalities])
    for subset in subsets(modalities):
        yield subset, np.flatnonzero((present == np.isin(modalities, subset)).all(axis=1))


def subset_name(modalities: Iterable[str]) -> str:
    return "+".join(modalities)
