"""A module joined to an objective: pixels to losses, and pixels to answers."""

import dataclasses
import inspect
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray, Real

from odr_jax.constants import GENDER_WEIGHT
from odr_jax.errors import InputError
from odr_jax.ordinal import Objective, RankScale

Variables = dict[str, Any]
"""Flax's collections: "params", and any others such as "batch_stats"."""


class Answers(NamedTuple):
    """What a network says of a batch. `male` is a logit, and None without a gender head."""

    age: Float[Array, " n"]
    male: Float[Array, " n"] | None
    outputs: Float[Array, "n outputs"]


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
    pixel_mean: float = 0.0
    pixel_spread: float = 255.0

    def init(self, key: PRNGKeyArray, image_shape: tuple[int, ...]) -> Variables:
        """Fresh variables for images of shape [height, width, channels]."""
        images = jnp.zeros((1, *image_shape))
        return dict(self.module.init(key, images, **self._mode(train=False)))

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
        outputs, statistics = self.module.apply(
            variables,
            self._normalise(images),
            rngs={"dropout": key, "params": jax.random.fold_in(key, 1)},
            mutable=[name for name in variables if name != "params"],
            **self._mode(train=True),
        )
        age_outputs, gender_logits = self._heads(outputs)
        losses = self.objective.loss(age_outputs, ages, self.scale)
        if gender_logits is not None:
            gender = optax.sigmoid_binary_cross_entropy(gender_logits, jnp.nan_to_num(males))
            losses += self.gender_weight * jnp.where(jnp.isnan(males), 0, gender)  # Eq. 10
        return losses, dict(statistics)

    def outputs(self, variables: Variables, images: Real[Array, "n h w c"]) -> Any:
        """Whatever the module returns, with dropout off."""
        return self.module.apply(variables, self._normalise(images), **self._mode(train=False))

    def answer(self, variables: Variables, images: Real[Array, "n h w c"]) -> Answers:
        """Ages and genders."""
        age_outputs, gender_logits = self._heads(self.outputs(variables, images))
        return Answers(self.objective.decode(age_outputs, self.scale), gender_logits, age_outputs)

    def features(
        self, variables: Variables, images: Real[Array, "n h w c"]
    ) -> Float[Array, "n features"]:
        """What the module sows as "features"."""
        _, sown = self.module.apply(
            variables, self._normalise(images), mutable="intermediates", **self._mode(train=False)
        )
        if "features" not in sown.get("intermediates", {}):
            raise InputError(
                'The module shows no features. Add self.sow("intermediates", "features", x) to it.'
            )
        return sown["intermediates"]["features"][-1]

    def _normalise(self, images: Array) -> Array:
        return (images.astype(jnp.float32) - self.pixel_mean) / self.pixel_spread

    def _heads(self, outputs: Any) -> tuple[Array, Array | None]:
        return (outputs[:, :-1], outputs[:, -1]) if self.gender_head else (outputs, None)

    def _mode(self, train: bool) -> dict[str, Any]:
        return mode_arguments(self.module, train)


def mode_arguments(module: nn.Module, train: bool) -> dict[str, Any]:
    """The keyword, if any, by which a module is told whether it is training."""
    spellings = dict.fromkeys(["train", "training", "is_training"], train)
    spellings |= dict.fromkeys(["deterministic", "use_running_average"], not train)
    accepted = inspect.signature(module.__call__).parameters
    return {name: value for name, value in spellings.items() if name in accepted}
