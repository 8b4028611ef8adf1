"""Answers one image soon on a CPU, by cutting a network's program into several.

XLA runs the branches of one program in turn, and transforms their kernels again in every call.
Here each branch has a core, and the transformed kernels are kept while the weights stay the same.
"""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn, jaxpr_as_fun
from jaxtyping import PyTree

from odr_jax.models.fast_branch import run_branch, transform_kernels
from odr_jax.training.devices import first_copy
from odr_jax.training.estimator import Variables

ON_ONE_CORE = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
"""Compiler options for when every core has a program: sharing out loops would only interrupt."""


class SideBySide:
    """`jax.jit(forward)` on the first copy of replicated variables."""

    def __init__(self, forward: Callable) -> None:
        self._programs = functools.cache(functools.partial(_Programs, forward))
        self._last: tuple[Any, ...] = (None,)

    def __call__(self, variables: Variables, image: np.ndarray) -> PyTree:
        leaves, structure = jax.tree.flatten(variables)
        key, last = (structure, image.shape, image.dtype, *map(id, leaves)), self._last
        if key != last[0]:
            weights = first_copy(leaves)
            programs = self._programs(structure, *map(jax.typeof, [*weights, image]))
            # While the leaves are kept, no other array can have the id of one of them.
            last = self._last = key, programs.given(weights, image), leaves
        return last[1](image)


class _Programs:
    """One for the kernels, one for each branch, and one for the rest."""

    def __init__(self, forward: Callable, structure: Any, *types: Any) -> None:
        traced = jax.jit(forward).trace(jax.tree.unflatten(structure, types[:-1]), types[-1])
        self._whole, self._results = traced.jaxpr, jax.tree.structure(traced.out_info)
        kernels = _calls(transform_kernels, _without_the_image(self._whole))
        branches = _calls(run_branch, self._whole.eqns)
        self._kernels = self._program([], _outputs(kernels)) if kernels else lambda *_: []
        options = ON_ONE_CORE if len(branches) > 1 else None
        self._branches = [self._program(kernels, one.outvars, options) for one in branches]
        self._rest = self._program(kernels + branches, self._whole.jaxpr.outvars)
        # A device queues the programs of one Python thread, but overlaps those of several.
        self._pool = ThreadPoolExecutor(max(1, len(branches) - 1))

    def given(self, weights: list[jax.Array], example: np.ndarray) -> Callable:
        """The function from an image to its results."""
        kernels = self._kernels(*weights, example)

        def run(image: np.ndarray) -> PyTree:
            inputs = [*weights, image, *kernels]
            started = [self._pool.submit(branch, *inputs) for branch in self._branches[:-1]]
            own = [branch(*inputs) for branch in self._branches[-1:]]
            maps = [array for part in [one.result() for one in started] + own for array in part]
            return jax.tree.unflatten(self._results, self._rest(*inputs, *maps))

        return run

    def _program(self, done: list[JaxprEqn], wanted: Sequence, options: Any = None) -> Callable:
        """Computes `wanted` from the arguments and the results of what is `done`."""
        jaxpr = self._whole.jaxpr
        needed, equations = set(map(id, wanted)), []
        for eqn in reversed(jaxpr.eqns):
            if eqn not in done and (eqn.effects or not needed.isdisjoint(map(id, eqn.outvars))):
                needed.update(map(id, eqn.invars))
                equations.append(eqn)
        # Every argument that is passed delays the start, even one that the program ignores.
        offered = [*jaxpr.invars, *_outputs(done)]
        taken = [id(variable) in needed for variable in offered]
        part = jaxpr.replace(
            invars=list(compress(offered, taken)),
            eqns=equations[::-1],
            outvars=wanted,
            debug_info=jaxpr.debug_info.with_unknown_names(),
        )
        run = jax.jit(jaxpr_as_fun(ClosedJaxpr(part, self._whole.consts)), compiler_options=options)
        return lambda *arrays: run(*compress(arrays, taken))


def _calls(function: Callable, equations: Sequence[JaxprEqn]) -> list[JaxprEqn]:
    return [eqn for eqn in equations if eqn.params.get("name") == function.__name__]


def _outputs(equations: Sequence[JaxprEqn]) -> list[Any]:
    return [result for eqn in equations for result in eqn.outvars]


def _without_the_image(whole: ClosedJaxpr) -> list[JaxprEqn]:
    """The equations that do not depend on the last argument."""
    dependent, free = {id(whole.jaxpr.invars[-1])}, []
    for eqn in whole.eqns:
        if dependent.isdisjoint(map(id, eqn.invars)):
            free.append(eqn)
        else:
            dependent.update(map(id, eqn.outvars))
    return free
