"""All that turns a ridge model's inputs into vectors, including its encoders' weights."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from odr_jax.registry import ENCODERS, FEATURES
from odr_jax.inputs.descriptors import Descriptor, FourthRoot, WithoutLongPauses, papers_descriptor
from odr_jax.data.image_format import ImageFormat
from odr_jax.data.samples import FACE, SPEECH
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
    images: dict[str, ImageFormat] = dataclasses.field(default_factory=dict)
    """For each kind of features, how pictures are made to look like the training ones."""
    _descriptors: dict[str, Descriptor] = dataclasses.field(default_factory=dict)

    def extractors(
        self, names: Sequence[str], noise: Noise | None = None, screened: bool = False
    ) -> dict[str, Extractor]:
        for name in set(names) - self._descriptors.keys():
            plain = self._descriptor(name)
            spoken = FEATURES[name] == SPEECH
            self._descriptors[name] = WithoutLongPauses(plain) if spoken else plain
        return {
            name: Extractor(
                FEATURES[name],
                self.alignment,
                noise,
                screened,
                self._descriptors[name],
                self.mirror,
                self.images.get(name),
            )
            for name in names
        }

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields = {name: getattr(self, name) for name in ("alignment", "mirror", "digests")}
        fields["images"] = {name: dataclasses.asdict(x) for name, x in self.images.items()}
        return fields, trees.to_arrays({"encoders": self.encoders})

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        encoders = trees.from_arrays(arrays).get("encoders", {})
        images = {name: ImageFormat(**image) for name, image in fields["images"].items()}
        return cls(fields["alignment"], fields["mirror"], encoders, fields["digests"], images)

    def _descriptor(self, name: str) -> Descriptor:
        if name not in ENCODERS:
            plain = papers_descriptor(FEATURES[name], self.alignment)
            return plain if name == "pixels" else FourthRoot(plain)
        from odr_jax.inputs.embeddings import EncodedFaces, EncodedVoices  # brings Flax

        if FEATURES[name] == FACE:
            return EncodedFaces(self.encoders[name], self.digests[name], self.alignment)
        return EncodedVoices(self.encoders[name], self.digests[name])
