"""All that defines a network apart from its weights, in a form that JSON can hold."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from odr_jax.custom import require_recorded
from odr_jax.data.image_format import ImageFormat
from odr_jax.ordinal import RankScale

if TYPE_CHECKING:
    from odr_jax.training.estimator import Estimator


@dataclasses.dataclass(frozen=True)
class Blueprint:
    network: dict[str, Any]
    objective: dict[str, Any]
    """The config's sections of these names, with "custom" as a name."""
    scale: RankScale
    image: ImageFormat
    pixel_mean: float | Sequence[float]
    pixel_spread: float | Sequence[float]
    expects_gei: bool = False
    """Whether the training pictures were walkers on black, so that others can be refused."""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Blueprint":
        """From a saved model's description, which may hold more."""
        own = {field.name for field in dataclasses.fields(cls)}
        fields = {name: fields[name] for name in own & fields.keys()}
        fields["scale"] = RankScale(**fields["scale"])
        fields["image"] = ImageFormat(**fields["image"])
        return cls(**fields)

    @property
    def is_custom(self) -> bool:
        return bool(self.network["custom"] or self.objective["custom"])

    def estimator(self, module: Any = None, objective: Any = None) -> "Estimator":
        """Builds the network, given the user's own parts if it has any."""
        # These bring Flax, which a quick start does without.
        from odr_jax.methods.network.parts import build_module, build_objective
        from odr_jax.training.estimator import Estimator

        require_recorded("module", self.network["custom"], module)
        require_recorded("objective", self.objective["custom"], objective)
        objective = build_objective(self.objective, objective)
        gender_head = self.network["gender_head"]
        module = build_module(self.network, module, objective.num_outputs(self.scale), gender_head)
        return Estimator(
            module,
            objective,
            self.scale,
            gender_head,
            self.objective["gender_weight"],
            self.pixel_mean,
            self.pixel_spread,
            self.network.get("precision", "float32"),  # format 1 does not have it
        )
