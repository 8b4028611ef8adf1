"""Slices of like size in one array, and the Procrustes step in each form of a slice.

With T_n = H diag(s_n), the best U_n is the orthonormal matrix nearest to X_n W T_nᵀ. Stacking
keeps the compiled program the same size for two slices or a thousand.
"""

import collections
import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from odr_jax.parafac2.slices import Gram, Slice

ROUNDING = 1e-13
"""A value below this share of the largest of its kind is taken for rounding error."""

_TYPICAL_ITERATIONS = 200


class DirectStack(NamedTuple):
    """The slices X_n themselves, padded with rows of zeros."""

    values: Float[Array, "slices rows columns"]

    def squared_norm(self) -> Float[Array, ""]:
        return jnp.sum(self.values**2)

    def gram_times(self, block: Float[Array, "columns width"]) -> Float[Array, "columns width"]:
        return jnp.einsum("nij,nik->jk", self.values, self.values @ block)

    def project(
        self, cores: Float[Array, "slices rank rank"], scores: Float[Array, "columns rank"]
    ) -> tuple[Float[Array, "slices rows rank"], Float[Array, "slices rank columns"]]:
        """The best U_n, and U_nᵀ X_n."""
        projections = _polar_factor(self.values @ scores @ cores.mT)
        return projections, projections.mT @ self.values


class GramStack(NamedTuple):
    """The products X_nᵀ X_n."""

    values: Float[Array, "slices columns columns"]

    def squared_norm(self) -> Float[Array, ""]:
        return jnp.sum(jnp.diagonal(self.values, axis1=1, axis2=2))

    def gram_times(self, block: Float[Array, "columns width"]) -> Float[Array, "columns width"]:
        return jnp.sum(self._times(block), axis=0)

    def project(
        self, cores: Float[Array, "slices rank rank"], scores: Float[Array, "columns rank"]
    ) -> tuple[Float[Array, "slices columns rank"], Float[Array, "slices rank columns"]]:
        """The C_n for which X_n C_n is the best U_n, and U_nᵀ X_n."""
        # Working in an orthonormal basis of X_n W squares the condition number once. The inverse
        # root of T_n Wᵀ X_nᵀ X_n W T_nᵀ would square it twice, and lose the weak components.
        gram_scores = self._times(scores)
        variances, axes = jnp.linalg.eigh(scores.T @ gram_scores)
        lengths = jnp.sqrt(jnp.abs(variances))[:, None, :]
        to_basis = jnp.where(_significant(variances)[:, None, :], axes / lengths, 0)
        mixing = to_basis @ _polar_factor((cores @ (to_basis * lengths**2)).mT)
        return scores @ mixing, (gram_scores @ mixing).mT

    def _times(self, block: Float[Array, "columns width"]) -> Float[Array, "slices columns width"]:
        # This product is most of an iteration, and is quickest on the CPU as one flat matrix
        # times a block that fills whole vector registers.
        columns, width = block.shape
        product = self.values.reshape(-1, columns) @ jnp.pad(block, ((0, 0), (0, -width % 4)))
        return product[:, :width].reshape(-1, columns, width)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class IndicatorStack:
    """Slices with at most one value in each column, by that value and its row."""

    values: Float[Array, "slices columns"]
    places: Int[Array, "slices columns"]
    rows: int = dataclasses.field(metadata={"static": True})

    def squared_norm(self) -> Float[Array, ""]:
        return jnp.sum(self.values**2)

    def gram_times(self, block: Float[Array, "columns width"]) -> Float[Array, "columns width"]:
        return jnp.sum(self._transposed_times(self._times(block)), axis=0)

    def project(
        self, cores: Float[Array, "slices rank rank"], scores: Float[Array, "columns rank"]
    ) -> tuple[Float[Array, "slices rows rank"], Float[Array, "slices rank columns"]]:
        """The best U_n, and U_nᵀ X_n."""
        projections = _polar_factor(self._times(scores) @ cores.mT)
        return projections, self._transposed_times(projections).mT

    def _times(self, block: Float[Array, "columns width"]) -> Float[Array, "slices rows width"]:
        add = jax.vmap(functools.partial(jax.ops.segment_sum, num_segments=self.rows))
        return add(self.values[:, :, None] * block[None], self.places)

    def _transposed_times(
        self, blocks: Float[Array, "slices rows width"]
    ) -> Float[Array, "slices columns width"]:
        return self.values[:, :, None] * jnp.take_along_axis(blocks, self.places[:, :, None], 1)


Stack = DirectStack | GramStack | IndicatorStack


def stack_slices(
    slices: Sequence[Slice], mask: Bool[np.ndarray, " columns"], rank: int
) -> tuple[list[Stack], list[int]]:
    """Stacks in the cheaper form of each slice, and the index of each slice in their order.

    Columns outside the mask become zero. Those add nothing to the error, so shapes stay equal
    from fold to fold and the loop needs no mask.
    """
    groups = collections.defaultdict(list)
    for index, given in enumerate(slices):
        # Row counts in a padded stack differ less than eightfold, which bounds the padding.
        size_class = given.shape[0].bit_length() // 3
        if takes_gram_form(given, rank):
            groups[_gram_stack, 0].append(index)
        elif np.count_nonzero(given, axis=0).max() <= 1:
            groups[_indicator_stack, size_class].append(index)
        else:
            groups[_direct_stack, size_class].append(index)
    stacks = [
        stack([slices[index] for index in group], mask) for (stack, _), group in groups.items()
    ]
    return stacks, [index for group in groups.values() for index in group]


@jax.jit
def squared_norm(stacks: Sequence[Stack]) -> Float[Array, ""]:
    """The sum of the squares of every slice."""
    return jnp.stack([stack.squared_norm() for stack in stacks]).sum()


def takes_gram_form(given: Slice, rank: int) -> bool:
    """Whether XᵀX, made once and used once an iteration, costs less than X used twice."""
    rows, columns = given.shape
    vectors = _TYPICAL_ITERATIONS * rank
    return isinstance(given, Gram) or columns * (rows / 2 + vectors) < 2 * rows * vectors


def _direct_stack(slices: Sequence[Slice], mask: Bool[np.ndarray, " columns"]) -> Stack:
    values = np.zeros((len(slices), max(given.shape[0] for given in slices), len(mask)))
    for padded, given in zip(values, slices, strict=True):
        padded[: given.shape[0]] = given
    values[:, :, ~mask] = 0
    return DirectStack(jnp.asarray(values))


def _gram_stack(slices: Sequence[Slice], mask: Bool[np.ndarray, " columns"]) -> Stack:
    values = np.stack([x.matrix if isinstance(x, Gram) else x.T @ x for x in slices])
    values[:, ~mask, :] = values[:, :, ~mask] = 0
    return GramStack(jnp.asarray(values))


def _indicator_stack(slices: Sequence[Slice], mask: Bool[np.ndarray, " columns"]) -> Stack:
    values = np.array([np.sum(x, axis=0) * mask for x in slices])
    places = np.array([np.argmax(np.not_equal(x, 0), axis=0) for x in slices])
    rows = max(given.shape[0] for given in slices)
    return IndicatorStack(jnp.asarray(values), jnp.asarray(places), rows)


def _polar_factor(matrices: Float[Array, "slices rows rank"]) -> Float[Array, "slices rows rank"]:
    """The nearest orthonormal columns, less any direction that the matrix leaves undetermined."""
    left, strengths, right = jnp.linalg.svd(matrices, full_matrices=False)
    return (left * _significant(strengths)[:, None, :]) @ right


def _significant(spectra: Float[Array, "slices rank"]) -> Bool[Array, "slices rank"]:
    return spectra > ROUNDING * jnp.abs(spectra).max(axis=1, keepdims=True)
