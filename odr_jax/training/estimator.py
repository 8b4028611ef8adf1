"""A module joined to an objective: pixels to losses, and pixels to answers."""

import dataclasses
import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray, Real

from odr_jax.constants import GENDER_WEIGHT
from odr_jax.errors import InputError
from odr_jax.ordinal import Objective, RankScale
from odr_jax.ordinal.objectives import Distributional, Headed
from odr_jax.training.precision import narrowed

Variables = dict[str, Any]
"""Flax's collections: "params", and any others such as "batch_stats"."""

OBJECTIVE = "objective_head"
"""Where "params" holds an objective's own weights."""


class Answers(NamedTuple):
    """What a network says of a batch. `male` is a logit, and None without a gender head."""

    age: Float[Array, " n"]
    male: Float[Array, " n"] | None
    outputs: Float[Array, "n outputs"]
    exceedance: Float[Array, "n thresholds"] | None = None
    """The probability of being above each threshold, if the objective has one."""


@dataclasses.dataclass(frozen=True)
class Estimator:
    """Pure functions of a module's variables and of pixels in 0..255.

    With a gender head, the module's last output is the logit of being male.
    """

    module: nn.Module
    objective: Objective
    scale: RankScale
    gender_head: bool = False
    gender_weight: float = GENDER_WEIGHT
    pixel_mean: float | Sequence[float] = 0.0
    pixel_spread: float | Sequence[float] = 255.0
    """One for all channels, or one for each of three, to which grey is then repeated."""
    precision: str = "float32"
    """Of the module's arithmetic: also "bfloat16" or "auto". Weights and losses stay float32."""

    def init(self, key: PRNGKeyArray, image_shape: tuple[int, ...]) -> Variables:
        """Fresh variables for images of shape [height, width, channels]."""
        images = jnp.zeros((1, *image_shape))
        variables = dict(self.module.init(key, images, **self._mode(train=False)))
        if isinstance(self.objective, Headed):
            variables["params"] |= {OBJECTIVE: self.objective.head_params(self.scale)}
        return variables

    def shapes(self, image_shape: tuple[int, ...]) -> Variables:
        """What `init` gives, without the values."""
        return jax.eval_shape(lambda: self.init(jax.random.key(0), image_shape))

    def losses(
        self,
        variables: Variables,
        images: Real[Array, "n h w c"],
        ages: Float[Array, " n"],
        males: Float[Array, " n"],
        key: PRNGKeyArray,
    ) -> tuple[Float[Array, " n"], Variables]:
        """Each sample's training loss, and the updated collections other than "params".

        `males` is 1, 0, or NaN where the gender is unknown; such a sample still trains age.
        """
        outputs, statistics = self._apply(
            variables,
            images,
            train=True,
            rngs={"dropout": key, "params": jax.random.fold_in(key, 1)},
            mutable=[name for name in variables if name != "params"],
        )
        age_outputs, gender_logits = self.heads(variables, outputs)
        losses = self.objective.loss(age_outputs, ages, self.scale)
        if gender_logits is not None:
            gender = optax.sigmoid_binary_cross_entropy(gender_logits, jnp.nan_to_num(males))
            losses += self.gender_weight * jnp.where(jnp.isnan(males), 0, gender)  # Eq. 10
        return losses, dict(statistics)

    def outputs(self, variables: Variables, images: Real[Array, "n h w c"]) -> Any:
        """Whatever the module returns, with dropout off."""
        return self._apply(variables, images)

    def answer(self, variables: Variables, images: Real[Array, "n h w c"]) -> Answers:
        """Ages and genders."""
        outputs, gender_logits = self.heads(variables, self.outputs(variables, images))
        ages = self.objective.decode(outputs, self.scale)
        return Answers(ages, gender_logits, outputs, self._exceedance(outputs))

    def features(
        self, variables: Variables, images: Real[Array, "n h w c"]
    ) -> Float[Array, "n features"]:
        """What the module sows as "features"."""
        _, sown = self._apply(variables, images, mutable="intermediates")
        if "features" not in sown.get("intermediates", {}):
            raise InputError(
                'The module shows no features. Add self.sow("intermediates", "features", x) to it.'
            )
        return sown["intermediates"]["features"][-1].astype(jnp.float32)

    def heads(self, variables: Variables, outputs: Array) -> tuple[Array, Array | None]:
        """The module's outputs, as what the objective takes and the gender logit."""
        outputs = outputs.astype(jnp.promote_types(outputs.dtype, jnp.float32))
        ages, genders = (outputs[:, :-1], outputs[:, -1]) if self.gender_head else (outputs, None)
        if isinstance(self.objective, Headed):
            ages = self.objective.head(variables["params"][OBJECTIVE], ages)
        return ages, genders

    def _apply(
        self, variables: Variables, images: Array, train: bool = False, **options: Any
    ) -> Any:
        params, pixels = narrowed((variables["params"], self._normalise(images)), self.precision)
        variables = {**variables, "params": params}
        return self.module.apply(variables, pixels, **options, **self._mode(train))

    def _normalise(self, images: Array) -> Array:
        mean, spread = (
            np.array(x, np.float32, ndmin=4) if isinstance(x, Sequence) else x
            for x in (self.pixel_mean, self.pixel_spread)
        )
        return (images.astype(jnp.float32) - mean) / spread

    def _exceedance(self, outputs: Array) -> Array | None:
        if not isinstance(self.objective, Distributional):
            return None
        exceedance = self.objective.exceedance(outputs, self.scale)
        # A subclass may give its outputs another meaning, and yet inherit the method.
        return exceedance if exceedance.shape[-1] == self.scale.count - 1 else None

    def _mode(self, train: bool) -> dict[str, Any]:
        return mode_arguments(self.module, train)


def mode_arguments(module: nn.Module, train: bool) -> dict[str, Any]:
    """The keyword, if any, by which a module is told whether it is training."""
    spellings = dict.fromkeys(["train", "training", "is_training"], train)
    spellings |= dict.fromkeys(["deterministic", "use_running_average"], not train)
    accepted = inspect.signature(module.__call__).parameters
    return {name: value for name, value in spellings.items() if name in accepted}
