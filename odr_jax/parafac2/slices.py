"""Slices as the caller gives them, and the checks that they must pass."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Bool, Float64
from numpy.typing import ArrayLike

from odr_jax.errors import InputError, at, raise_if_any


@dataclasses.dataclass(frozen=True, eq=False)
class Gram:
    """A slice X given as `matrix` = XᵀX in float64, with the number of `rows` of X."""

    matrix: ArrayLike = dataclasses.field(repr=False)
    rows: int

    @classmethod
    def of(cls, matrix: ArrayLike) -> "Gram":
        """The Gram matrix of a slice [rows, columns]."""
        values = checked_matrix(matrix, "The slice")
        return cls(values.T @ values, len(values))

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of X."""
        return int(self.rows), np.shape(self.matrix)[-1]


type Slice = np.ndarray | Gram


def checked_slices(slices: Iterable[ArrayLike | Gram]) -> list[Slice]:
    """The slices in float64, once they are known to be finite and to share their columns."""
    checked: list[Slice] = []
    problems: list[str] = []
    for index, given in enumerate(slices):
        with at(place := f"slices[{index}]", problems):
            checked.append(checked_slice(given, place))
    raise_if_any(problems)
    if not checked:
        raise InputError("slices is empty. Give a list of matrices, each [rows, columns].")
    columns = checked[0].shape[1]
    raise_if_any(
        [
            f"slices[{index}] has {given.shape[1]} columns, but slices[0] has {columns}. Give "
            "every slice one column for each sample; transpose one whose samples are rows."
            for index, given in enumerate(checked)
            if given.shape[1] != columns
        ]
    )
    return checked


def checked_slice(given: ArrayLike | Gram, place: str) -> Slice:
    if not isinstance(given, Gram):
        return checked_matrix(given, place)
    matrix = checked_matrix(given.matrix, place)
    cure = "Make it with Gram.of(X), or as X.T @ X in float64."
    dtype = np.asarray(given.matrix).dtype
    if dtype.kind == "f" and dtype.itemsize < 8:
        raise InputError(f"{place} is a Gram matrix in {dtype}, which loses weak factors. {cure}")
    if not _could_be_gram(matrix):
        raise InputError(
            f"{place} is not a Gram matrix, which is square and symmetric with no negative "
            f"value on its diagonal. {cure}"
        )
    return Gram(matrix, given.rows)


def checked_matrix(given: ArrayLike, place: str) -> Float64[np.ndarray, "rows columns"]:
    try:
        values = np.asarray(given)
        matrix = values.astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{place} is not an array of real numbers. Give a matrix [rows, columns]."
        ) from error
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(
            f"{place} has shape {matrix.shape}. Give a matrix [rows, columns], with at least "
            "one of each."
        )
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(
            f"{place} has {matrix[row, column]} at row {row}, column {column}. Replace every "
            "NaN and infinity, or remove those samples from all slices."
        )
    return matrix


def checked_mask(mask: ArrayLike | None, columns: int) -> Bool[np.ndarray, " columns"]:
    values = np.ones(columns, bool) if mask is None else np.array(mask)
    if values.dtype != bool or values.shape != (columns,):
        raise InputError(
            f"mask is {values.dtype} of shape {values.shape}. Give True or False for each of "
            f"the {columns} columns."
        )
    if not values.any():
        raise InputError("mask selects no column. Set it to True at the columns to fit.")
    return values


def check_rank(rank: int, slices: Sequence[Slice], columns: int) -> None:
    """U_n needs a row for each of its orthonormal columns, and so does an independent W."""
    rows = [given.shape[0] for given in slices]
    largest = min(*rows, columns)
    if rank > largest:
        limit = "columns to fit" if largest == columns else f"rows of slices[{np.argmin(rows)}]"
        raise InputError(
            f"rank {rank} is more than the {largest} {limit}. The largest rank possible is "
            f"{largest}."
        )


def _could_be_gram(matrix: Float64[np.ndarray, "rows columns"]) -> bool:
    if matrix.shape[0] != matrix.shape[1] or (matrix.diagonal() < 0).any():
        return False
    # Sums stand in for a comparison with the transpose, which would take a tenth of a fit.
    return bool(np.abs(matrix.sum(0) - matrix.sum(1)).max() <= 1e-8 * matrix.trace())
