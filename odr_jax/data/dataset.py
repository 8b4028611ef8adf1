"""The table of samples that every layout is read into."""

import collections
import dataclasses
import functools
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self, overload

import numpy as np
from jaxtyping import Float, Integer, Shaped

from odr_jax import registry
from odr_jax.constants import MALE
from odr_jax.data import labels, splits
from odr_jax.errors import InputError, at, located, raise_if_any
from odr_jax.inputs import Input
from odr_jax.ordinal import bounds
from odr_jax.spreadsheets import without_zero_fraction

Column = Shaped[np.ndarray, " n"]


class Sample(NamedTuple):
    """A row of a `Dataset`: one observation of one person. Text that is not known is empty."""

    id: str
    inputs: Mapping[str, Input]
    subject: str = ""
    age_bounds: tuple[float, float] = (np.nan, np.nan)
    gender: str = ""
    part: str = ""
    weight: float = 1.0
    origin: str = ""
    columns: Mapping[str, str] = {}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Columns with a row for each sample.

    An integer index gives a `Sample`, and a slice, mask or array of rows a `Dataset`. `+` joins
    two, and takes subjects of the same name for the same person.
    """

    ids: Column
    subjects: Column
    age_bounds: Float[np.ndarray, "n 2"]
    """The least and the most that each age may be: equal if it is exact, NaN if unknown."""
    genders: Column
    parts: Column
    """The data's own split, if it has one: "train", "validation" or "test"."""
    weights: Float[np.ndarray, " n"]
    """Of each sample in its batch's loss."""
    origins: Column
    """Where a user would look for each sample: a line of a table, if it has one."""
    inputs: Mapping[str, Column]
    """By modality, an `Input` for each sample that has one, and None for the others."""
    columns: Mapping[str, Column]
    """A manifest's other cells."""
    simulated: bool = False
    identities_known: bool = True
    left_out: Mapping[str, int] = dataclasses.field(default_factory=dict)
    """How many rows were set aside, by reason."""

    @classmethod
    def from_samples(cls, samples: Iterable[Sample], **facts: Any) -> Self:
        """All spellings of one subject become the first."""
        rows = list(map(_checked, samples))
        spelling: dict[str, str] = {}
        modalities = {name: None for row in rows for name in row.inputs}
        ordered = [name for name in {**registry.MODALITIES, **modalities} if name in modalities]
        others = {name: None for row in rows for name in row.columns}
        return cls(
            ids=_column(row.id for row in rows),
            subjects=_column(spelling.setdefault(subject_key(r.subject), r.subject) for r in rows),
            age_bounds=np.array([row.age_bounds for row in rows], float).reshape(-1, 2),
            genders=_column(row.gender for row in rows),
            parts=_column(row.part for row in rows),
            weights=np.array([row.weight for row in rows], float),
            origins=_column(row.origin for row in rows),
            inputs={name: _column(row.inputs.get(name) for row in rows) for name in ordered},
            columns={name: _column(row.columns.get(name, "") for row in rows) for name in others},
            **facts,
        )

    @property
    def closed_bounds(self) -> Float[np.ndarray, "n 2"]:
        """What a model is fitted to: `age_bounds`, with any open end cut at a usual age."""
        return bounds.closed(self.age_bounds)

    @property
    def ages(self) -> Float[np.ndarray, " n"]:
        """In years: the middle of the closed bounds, which is the age itself if it is exact."""
        return self.closed_bounds.mean(axis=1)

    @property
    def males(self) -> Float[np.ndarray, " n"]:
        """1 for male, 0 for female, and NaN where the gender is not known."""
        return np.where(self.genders == "", np.nan, self.genders == MALE)

    @functools.cached_property
    def digests(self) -> list[list[str]]:
        """For each sample, hashes that it shares with another only if one holds a copy."""
        columns = self.inputs.values()
        return [[x[row].digest for x in columns if x[row]] for row in range(len(self))]

    @functools.cached_property
    def people(self) -> Integer[np.ndarray, " n"]:
        """A number for each person. Subjects who share a byte-identical file count as one."""
        return splits.linked([s or f"row {n}" for n, s in enumerate(self.subjects)], self.digests)

    @functools.cached_property
    def _present(self) -> dict[str, np.ndarray]:
        return {name: column.astype(bool) for name, column in self.inputs.items()}

    def has(self, *modalities: str) -> np.ndarray:
        """Which samples have an input of any of these."""
        columns = (self._present[name] for name in modalities if name in self.inputs)
        return functools.reduce(np.logical_or, columns, np.zeros(len(self), bool))

    def only(self, modalities: Sequence[str]) -> Self:
        """With a column of inputs for each of these, and no other."""
        inputs = {name: self.inputs.get(name, np.full(len(self), None)) for name in modalities}
        return dataclasses.replace(self, inputs=inputs)

    def without(self, modality: str, rows: Sequence[int]) -> Self:
        """With no such input in these rows."""
        column = self.inputs[modality].copy()
        column[list(rows)] = None
        return dataclasses.replace(self, inputs={**self.inputs, modality: column})

    def with_inputs(self, modality: str, change: Callable[[Input], Input]) -> Self:
        changed = _column(given and change(given) for given in self.inputs[modality])
        return dataclasses.replace(self, inputs={**self.inputs, modality: changed})

    def split(self, test_fraction: float = 0.2, seed: int = 0) -> tuple[Self, Self]:
        """A training and a test part with no person in both, as `odr train` would draw them.

        If the data marks a test part, that is the one.
        """
        if not 0 < test_fraction < 1:
            raise InputError(f"test_fraction must be above 0 and below 1, not {test_fraction}.")
        if "" in self.subjects:
            raise InputError(
                "Some samples have no subject, so one person could be on both sides. Add a subject "
                "column or, if every row is a different person, pass one_row_per_subject=True."
            )
        _, split = splits.Protocol("hold_out", test_fraction, 0, seed=seed).splits(self)
        used = np.isin(np.arange(len(self)), [*split.fitted, *split.test])
        left_out = self.keep(used, splits.LINKED).left_out
        return dataclasses.replace(self[split.fitted], left_out=left_out), self[split.test]

    def keep(self, wanted: np.ndarray, otherwise: str) -> Self:
        """The wanted rows. The others are counted in `left_out`, under that reason."""
        counts = collections.Counter(self.left_out) + collections.Counter(
            {otherwise: int(np.sum(~wanted))}
        )
        return dataclasses.replace(self[wanted], left_out=dict(counts))

    def problem(self, row: int, cause: object) -> str:
        """A message that names a sample's place, and what is wrong with it."""
        return located(self.origins[row] or self.ids[row], cause)

    def raise_for(self, causes: Mapping[int, str]) -> None:
        """One `InputError` that lists these rows, if there are any."""
        raise_if_any([self.problem(row, cause) for row, cause in sorted(causes.items())])

    @overload
    def __getitem__(self, rows: int | np.integer) -> Sample: ...
    @overload
    def __getitem__(self, rows: slice | np.ndarray | Sequence[int]) -> Self: ...

    def __getitem__(self, rows: Any) -> Any:
        picked = {name: getattr(self, name)[rows] for name in _PER_SAMPLE}
        inputs, columns = ({n: x[rows] for n, x in d.items()} for d in (self.inputs, self.columns))
        if not isinstance(rows, int | np.integer):
            return dataclasses.replace(self, **picked, inputs=inputs, columns=columns)
        id, subject, age, gender, part, weight, origin = picked.values()
        given = {name: x for name, x in inputs.items() if x is not None}
        labels = subject, tuple(age.tolist()), gender, part, float(weight)
        return Sample(id, given, *labels, origin, columns)

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(len(self)))

    def __add__(self, other: "Dataset") -> Self:
        left_out = collections.Counter(self.left_out) + collections.Counter(other.left_out)
        return self.from_samples(
            [*self, *other],
            simulated=self.simulated or other.simulated,
            identities_known=self.identities_known and other.identities_known,
            left_out=dict(left_out),
        )

    def __repr__(self) -> str:
        facts = [f"{len(self):,} {'simulated ' * self.simulated}samples"]
        if subjects := len(set(self.subjects) - {""}):
            facts.append(f"{subjects:,} subjects")
        if not np.isnan(ages := self.closed_bounds).all():
            facts.append(f"ages {np.nanmin(ages):g} to {np.nanmax(ages):g}")
        return f"<Dataset: {', '.join([*facts, *self.inputs])}>"


_LOOKALIKES = str.maketrans("’", "'", "\u200b\u200e\u200f\ufeff")  # and the invisible
_PER_SAMPLE = ("ids", "subjects", "age_bounds", "genders", "parts", "weights", "origins")


def subject_key(subject: str) -> str:
    """The same for spellings that differ in accents' encoding, case, spaces or a trailing ".0".

    Leading zeros stay: 007 and 7 are two people.
    """
    plain = unicodedata.normalize("NFKC", subject).translate(_LOOKALIKES)
    return without_zero_fraction(" ".join(plain.casefold().split()))


def _checked(sample: Sample) -> Sample:
    """In the columns' own forms. A sample may have been written by hand."""
    ends = np.ravel(sample.age_bounds).astype(float).tolist()
    with at(sample.origin or str(sample.id)):
        if len(ends) not in (1, 2) or ends[0] > ends[-1]:
            raise InputError(f"age_bounds is {sample.age_bounds}. Give the least and the most.")
        if not sample.weight > 0:
            raise InputError(f"its weight is {sample.weight}. Give more than 0, or leave it out.")
        gender, part = ("" if x is None else str(x) for x in (sample.gender, sample.part))
        return sample._replace(
            id=str(sample.id),
            inputs={n: x if isinstance(x, Input) else Input(x) for n, x in sample.inputs.items()},
            subject="" if sample.subject is None else str(sample.subject),
            age_bounds=(ends[0], ends[-1]),
            gender=gender and labels.gender(gender),
            part=part and labels.part(part),
        )


def _column(values: Iterable[Any]) -> Column:
    return np.fromiter(values, object)
