"""All that turns a ridge model's inputs into vectors, including its encoders' weights."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from odr_jax.catalogue import ENCODERS, FEATURES
from odr_jax.data.descriptors import CompressedBif, Descriptor
from odr_jax.data.image_format import Crops
from odr_jax.data.samples import FACE
from odr_jax.data.vectors import Extractor, Noise
from odr_jax.methods import trees


@dataclasses.dataclass
class Extraction:
    alignment: str
    mirror: bool
    encoders: dict[str, Any]
    """Each one's parameters."""
    digests: dict[str, str]
    """Of the files that those came from."""
    crops: Crops | None = None
    _descriptors: dict[str, Descriptor | None] = dataclasses.field(default_factory=dict)

    def extractors(
        self, names: Sequence[str], noise: Noise | None = None, screened: bool = False
    ) -> dict[str, Extractor]:
        for name in set(names) - self._descriptors.keys():
            self._descriptors[name] = self._descriptor(name)
        return {
            name: Extractor(
                FEATURES[name],
                self.alignment,
                noise,
                screened,
                self._descriptors[name],
                self.mirror,
                self.crops if FEATURES[name] == FACE else None,
            )
            for name in names
        }

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields = {name: getattr(self, name) for name in ("alignment", "mirror", "digests", "crops")}
        return fields, trees.to_arrays({"encoders": self.encoders})

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        encoders, crops = trees.from_arrays(arrays).get("encoders", {}), fields["crops"]
        settings = fields["alignment"], fields["mirror"]
        return cls(*settings, encoders, fields["digests"], crops and Crops(*crops))

    def _descriptor(self, name: str) -> Descriptor | None:
        if name not in ENCODERS:
            return CompressedBif(self.alignment) if name == "bif" else None
        from odr_jax.data.encoded import EncodedFaces, EncodedVoices  # brings Flax

        if FEATURES[name] == FACE:
            return EncodedFaces(self.encoders[name], self.digests[name], self.alignment)
        return EncodedVoices(self.encoders[name], self.digests[name])
