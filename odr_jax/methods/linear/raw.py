"""The paper's baseline: SVMs on the features themselves, joined if there are several."""

from typing import Any

import numpy as np

from odr_jax.methods.interface import Rows
from odr_jax.methods.intervals import Intervals
from odr_jax.methods.linear.head import Head
from odr_jax.methods.linear.method import LinearMethod, Subset, Vectors, View
from odr_jax.methods.linear.svm import Standardised, Task


class RawSvmMethod(LinearMethod):
    def view(
        self, prepared: Vectors, rows: Rows, tasks: dict[str, Task], intervals: Intervals
    ) -> View:
        return _Features(prepared, rows)


class _Features:
    def __init__(self, prepared: Vectors, rows: Rows) -> None:
        self._prepared, self._rows = prepared, rows
        self._latest: dict[Subset, Standardised] = {}
        self.details: dict[str, Any] = {}

    def inputs(self, subset: Subset, task: str) -> Standardised:
        if subset not in self._latest:  # age and gender share one kernel
            joined = np.hstack([self._prepared.features[name] for name in subset])
            self._latest = {subset: Standardised(joined, self._prepared.having(subset, self._rows))}
        return self._latest[subset]

    def on_features(self, head: Head, subset: Subset, task: str) -> Head:
        return head
